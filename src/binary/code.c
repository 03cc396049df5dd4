#include "binary/code.h"

#include "binary/cubin.h"
#include "binary/fingerprint.h"
#include "binary/sources.h"

#include <stdio.h>

static gridtune_status no_kernel(const char *symbol)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "its device code has no kernel %s", symbol);
}

static gridtune_status read_cubin_variables(gt_heap *heap, const gt_elf *cubin, gt_code *code)
{
    gt_code_variable *variables = gt_heap_array(heap, cubin->symbol_count, sizeof *variables);
    if (!(code->variables = variables))
        return gt_no_memory();
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        gt_elf_symbol symbol = gt_elf_symbol_at(cubin, i);
        gt_span section = gt_elf_section_at(cubin, symbol.entry.st_shndx).name;
        bool constant = gt_span_is(section, ".nv.constant3");
        if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_SECTION ||
            gt_is_compiler_data(symbol.name) ||
            (!constant && !gt_span_starts(section, ".nv.global")))
            continue;
        const char *name = gt_span_string(heap, symbol.name);
        if (!name)
            return gt_no_memory();
        variables[code->variable_count++] =
            (gt_code_variable){name, symbol.entry.st_size, constant, gt_cubin_is_managed(&symbol)};
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_cubin_parameters(gt_heap *heap, gt_span records, gt_code *code)
{
    enum { RECORD_BYTES = 12 };
    size_t most = records.size / RECORD_BYTES;
    gt_code_parameter *parameters = gt_heap_array(heap, most, sizeof *parameters);
    if (!(code->parameters = parameters))
        return gt_no_memory();
    for (gt_cubin_attribute attribute; gt_cubin_next_attribute(&records, &attribute);) {
        gt_cubin_parameter parameter;
        if (!gt_cubin_read_parameter(&attribute, &parameter))
            continue;
        if (parameter.ordinal >= most)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "its cubin is damaged");
        parameters[parameter.ordinal] = (gt_code_parameter){parameter.offset, parameter.size};
        code->parameter_count++;
    }
    return GRIDTUNE_OK;
}

static gridtune_status describe_cubin(gt_heap *heap, gt_span bytes, const char *symbol,
                                      gt_code *code)
{
    static const char prefix[] = ".nv.info.";
    gt_elf cubin;
    GT_TRY(gt_cubin_open(bytes, &cubin));
    for (size_t i = 0; i < cubin.section_count; i++) {
        gt_elf_section section = gt_elf_section_at(&cubin, i);
        if (gt_span_starts(section.name, prefix) &&
            gt_span_is(gt_span_after(section.name, strlen(prefix)), symbol)) {
            GT_TRY(read_cubin_parameters(heap, section.bytes, code));
            return read_cubin_variables(heap, &cubin, code);
        }
    }
    return no_kernel(symbol);
}

static gridtune_status variable_of(gt_heap *heap, const gt_ptx_variable *declared,
                                   gt_code_variable *variable)
{
    *variable = (gt_code_variable){gt_span_string(heap, declared->name), declared->size,
                                   declared->space == GT_PTX_CONST, declared->managed};
    return variable->name ? GRIDTUNE_OK : gt_no_memory();
}

static gridtune_status describe_ptx(gt_heap *heap, gt_span text, const char *symbol, gt_code *code)
{
    gt_ptx_module module;
    GT_TRY(gt_ptx_read(heap, text, &module));
    const gt_ptx_function *kernel = gt_ptx_function_named(&module, gt_span_of(symbol));
    if (!kernel || !kernel->kernel)
        return no_kernel(symbol);
    gt_code_parameter *parameters =
        gt_heap_array(heap, kernel->parameter_count, sizeof *parameters);
    gt_code_variable *variables = gt_heap_array(heap, module.variable_count, sizeof *variables);
    if (!(code->parameters = parameters) || !(code->variables = variables))
        return gt_no_memory();

    for (size_t i = 0, end = 0; i < kernel->parameter_count; i++) {
        size_t offset = gt_ptx_place(&kernel->parameters[i], &end);
        parameters[code->parameter_count++] =
            (gt_code_parameter){offset, kernel->parameters[i].size};
    }
    for (size_t i = 0; i < module.variable_count; i++) {
        const gt_ptx_variable *variable = &module.variables[i];
        if ((variable->space == GT_PTX_GLOBAL || variable->space == GT_PTX_CONST) &&
            !gt_is_compiler_data(variable->name))
            GT_TRY(variable_of(heap, variable, &variables[code->variable_count++]));
    }
    if (module.target.size && module.target.data[module.target.size - 1] == 'a')
        snprintf(code->target, sizeof code->target, "%.*s", GT_SPAN(module.target));
    return GRIDTUNE_OK;
}

gridtune_status gt_code_describe(gt_heap *heap, gt_span image, const char *symbol, int arch,
                                 gt_code *code)
{
    gt_image_entry entry;
    gt_span contents;
    *code = (gt_code){.image = image, .ptxas_options = ""};
    GT_TRY(gt_code_running(image, arch, &entry));
    snprintf(code->target, sizeof code->target, "sm_%d%s", arch, entry.suffix);
    bool runs_cubin = !entry.ptx;
    GT_TRY(gt_unpack_preferring_cubin(heap, image, &entry, &contents));
    if (runs_cubin)
        GT_TRY(gt_cubin_open(contents, &code->cubin));
    return (entry.ptx ? describe_ptx : describe_cubin)(heap, contents, symbol, code);
}

/* As they follow the image in a capture's file. */
static gridtune_status join_objects(gt_heap *heap, const gt_linked *linked, gt_code *code)
{
    size_t size = 0;
    if (!linked->object_count || linked->objects[0].data == code->image.data)
        return GRIDTUNE_OK;
    for (size_t i = 0; i < linked->object_count; i++)
        size += linked->objects[i].size;
    char *end = gt_heap_array(heap, size, 1);
    code->objects = (gt_span){end, size};
    for (size_t i = 0; end && i < linked->object_count; i++)
        end = mempcpy(end, linked->objects[i].data, linked->objects[i].size);
    return end ? GRIDTUNE_OK : gt_no_memory();
}

static gridtune_status read_source(gt_heap *heap, const char *symbol, int arch, gt_code *code)
{
    gt_sources sources;
    gt_linked linked = {0};
    GT_TRY(gt_sources_open(heap, code->image, arch, &code->cubin, &sources));
    if (sources.kind == GT_OWN_PTX) {
        gt_span text;
        GT_TRY(gt_image_unpack(heap, &sources.own, &text));
        linked.options =
            gt_whole_program_options(heap, sources.own.options, &linked.origin.is_relocatable);
        if (!linked.options || !(linked.ptx = gt_span_string(heap, text)))
            return gt_no_memory();
    } else {
        gt_objects objects = {.heap = heap, .arch = sources.running.arch};
        if (sources.kind == GT_PTX_OF_OBJECTS)
            GT_TRY(gt_section_images(gt_objects_of(code->image), gt_objects_add, &objects));
        GT_TRY(gt_sources_link(heap, &sources, &objects, gt_span_of(symbol), &linked));
        GT_TRY(join_objects(heap, &linked, code));
    }
    code->ptx = linked.ptx;
    code->ptxas_options = linked.options;
    code->origin = linked.origin;
    return GRIDTUNE_OK;
}

gridtune_status gt_code_read(gt_heap *heap, gt_span image, const char *symbol, int arch,
                             gt_code *code)
{
    GT_TRY(gt_code_describe(heap, image, symbol, arch, code));
    gridtune_status status = read_source(heap, symbol, arch, code);
    if (status != GRIDTUNE_ERROR_INVALID)
        return status;
    snprintf(code->no_ptx, sizeof code->no_ptx, "%s", gridtune_last_error());
    return GRIDTUNE_OK;
}

typedef struct wanted_kernel {
    const char *symbol;
    uint64_t hash;
    bool found;
} wanted_kernel;

static gridtune_status add_if_wanted(gt_span symbol, uint64_t hash, void *user)
{
    wanted_kernel *wanted = user;
    if (gt_span_is(symbol, wanted->symbol)) {
        wanted->hash += hash;
        wanted->found = true;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_code_fingerprint(gt_span image, const char *symbol, int arch, uint64_t *hash)
{
    wanted_kernel wanted = {.symbol = symbol};
    GT_TRY(gt_fingerprint_image(image, arch, add_if_wanted, &wanted));
    *hash = wanted.hash;
    return wanted.found ? GRIDTUNE_OK : no_kernel(symbol);
}
