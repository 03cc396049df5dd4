#include "binary/code.h"

#include "binary/cubin.h"
#include "binary/fingerprint.h"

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
    struct {
        uint32_t unused;
        uint16_t ordinal, offset;
        uint32_t size;
    } record;
    size_t most = records.size / sizeof record;
    gt_code_parameter *parameters = gt_heap_array(heap, most, sizeof *parameters);
    if (!(code->parameters = parameters))
        return gt_no_memory();
    for (gt_cubin_attribute attribute; gt_cubin_next_attribute(&records, &attribute);) {
        bool large = attribute.kind == GT_ATTRIBUTE_LARGE_PARAMETER;
        if (!large && attribute.kind != GT_ATTRIBUTE_PARAMETER)
            continue;
        if (!gt_span_read(attribute.value, 0, &record, sizeof record) || record.ordinal >= most)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "its cubin is damaged");
        parameters[record.ordinal] =
            (gt_code_parameter){record.offset, large ? record.size & 0xffff : record.size >> 18};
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

static gridtune_status check_not_relocatable(const gt_image_entry *source)
{
    static const char option[] = "--compile-only";
    if (memmem(source->options.data, source->options.size, option, strlen(option)))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "is relocatable code, whose PTX the device link drops; build without -rdc");
    return GRIDTUNE_OK;
}

static gridtune_status read_origin(const gt_image_entry *entry, int *arch, bool *linked)
{
    gt_heap heap = {0};
    gt_span contents;
    gt_elf cubin;
    gridtune_status status = gt_image_unpack(&heap, entry, &contents);
    if (status == GRIDTUNE_OK)
        status = gt_cubin_open(contents, &cubin);
    *arch = status == GRIDTUNE_OK ? gt_cubin_source_arch(&cubin) : 0;
    *linked = status == GRIDTUNE_OK && gt_cubin_is_linked(&cubin);
    gt_heap_free(&heap);
    return status;
}

gridtune_status gt_code_ptx(gt_span image, const gt_image_entry *running, gt_image_entry *source)
{
    *source = *running;
    if (running->ptx)
        return check_not_relocatable(source);
    int arch;
    bool linked;
    GT_TRY(read_origin(running, &arch, &linked));
    if (!arch)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "has a cubin that does not name its PTX");

    /* PTX for another architecture may have taken other __CUDA_ARCH__ branches. */
    const char *suffix = running->suffix;
    bool others = false;
    for (gt_image_cursor cursor = {0}; gt_image_next(image, &cursor, source);) {
        if (source->ptx && source->arch == arch && source->suffix[0] == suffix[0])
            return check_not_relocatable(source);
        others |= source->ptx;
    }
    return gt_fail(GRIDTUNE_ERROR_INVALID,
                   "has %s; build %swith -gencode arch=compute_%d%s,code=compute_%d%s",
                   others ? "PTX only for other architectures" : "no PTX",
                   linked ? "without -rdc and " : "", arch, suffix, arch, suffix);
}

gridtune_status gt_code_running(gt_span image, int arch, gt_image_entry *running)
{
    if (!gt_image_running(image, arch, running))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "it has no device code for sm_%d", arch);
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

static gridtune_status read_source(gt_heap *heap, int arch, gt_code *code)
{
    gt_image_entry running, source;
    gt_span text;
    GT_TRY(gt_code_running(code->image, arch, &running));
    GT_TRY(gt_code_ptx(code->image, &running, &source));
    GT_TRY(gt_image_unpack(heap, &source, &text));
    code->ptxas_options = gt_span_string(heap, source.options);
    code->ptx = gt_span_string(heap, text);
    return code->ptxas_options && code->ptx ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status gt_code_read(gt_heap *heap, gt_span image, const char *symbol, int arch,
                             gt_code *code)
{
    GT_TRY(gt_code_describe(heap, image, symbol, arch, code));
    gridtune_status status = read_source(heap, arch, code);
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
