#include "verify/footprint.h"

#include "binary/kept_ptx.h"
#include "binary/loaded.h"
#include "ptx/writes.h"
#include "verify/buffers.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of a call whose layout is unknown, so many arguments and words of its user data are searched. */
enum { GUESSED_ARGUMENTS = 32, USER_WORDS = 32 };

enum { FEW_READS = 64 };

/* ---- Parameters ---- */

static gridtune_status keep_layout(gt_footprint *footprint, gt_argument_layout known)
{
    gt_heap *heap = &footprint->reach.heap;
    known.next = footprint->layouts;
    known.args = gt_heap_array(heap, known.count, sizeof *known.args);
    for (size_t i = 0; known.args && i < known.count; i++)
        if (!(known.args[i] = gt_heap_array(heap, known.parameters[i].size, 1)))
            return gt_no_memory();
    gt_argument_layout *kept = known.args ? gt_heap_copy(heap, &known, 1, sizeof known) : NULL;
    if (!kept)
        return gt_no_memory();
    footprint->layouts = kept;
    return GRIDTUNE_OK;
}

/* The driver is asked last: it tells the number of parameters only by failing a call, which
 * compute-sanitizer reports. */
gridtune_status gt_footprint_layout(gt_footprint *footprint, const void *kernel,
                                    const gt_argument_layout **layout)
{
    for (*layout = footprint->layouts; *layout; *layout = (*layout)->next)
        if ((*layout)->kernel == kernel)
            return GRIDTUNE_OK;
    gt_argument_layout asked = {.kernel = kernel};
    cudaError_t error = gt_gpu_function_parameters((cudaKernel_t)kernel, NULL, 0, &asked.count);
    if (error != cudaErrorCallRequiresNewerDriver && error != cudaErrorNotSupported) {
        gt_gpu_parameter *parameters =
            gt_heap_array(&footprint->reach.heap, asked.count, sizeof *parameters);
        if (!(asked.parameters = parameters))
            return gt_no_memory();
        if (error == cudaSuccess)
            error = gt_gpu_function_parameters((cudaKernel_t)kernel, parameters, asked.count,
                                               &asked.count);
        GT_TRY(gt_cuda(error, "list the kernel's parameters"));
    }
    GT_TRY(keep_layout(footprint, asked));
    *layout = footprint->layouts;
    return GRIDTUNE_OK;
}

static gridtune_status read_code(gt_heap *heap, const gridtune_function *function, int arch,
                                 const char **symbol, gt_code *code)
{
    if (!function->host)
        return GRIDTUNE_ERROR_INVALID;
    cudaError_t error = gt_gpu_function_name(function->kernel, symbol);
    if (error == cudaErrorCallRequiresNewerDriver)
        GT_TRY(gt_loaded_symbol(heap, function->host, arch, symbol));
    else
        GT_TRY(gt_cuda(error, "get the kernel's name"));
    return gt_loaded_describe(heap, function->host, *symbol, arch, code);
}

/* Adds the variables of the function's module, and its layout. */
static gridtune_status add_function(gt_footprint *footprint, const gridtune_function *function)
{
    gt_reach *reach = &footprint->reach;
    const gt_space *space = footprint->options->space;
    int arch = gt_arch_of(&space->device);
    gt_argument_layout layout = {.kernel = function->kernel};
    gt_code code;
    gridtune_status status = read_code(&reach->heap, function, arch, &layout.symbol, &code);
    if (status == GRIDTUNE_ERROR_NO_MEMORY || status == GRIDTUNE_ERROR_CUDA)
        return status;
    if (status != GRIDTUNE_OK) {
        gt_reach_note(reach, GT_UNLISTED_VARIABLES);
        return GRIDTUNE_OK;
    }
    code.variable_count = code.image.data == footprint->latest_image.data ? 0 : code.variable_count;
    footprint->latest_image = code.image;
    GT_TRY(gt_reach_add_code(reach, function->kernel, &code));
    if (code.parameter_count == 0 && footprint->call->args)
        return GRIDTUNE_OK;
    layout.parameters = reach->parameters;
    layout.count = reach->parameter_count;
    if (!space->launcher && gt_kept_ptx(code.image, arch, &layout.ptx) == GRIDTUNE_ERROR_NO_MEMORY)
        return GRIDTUNE_ERROR_NO_MEMORY;
    return keep_layout(footprint, layout);
}

/* ---- Arguments ---- */

/* The system refuses an address that a copy would crash on. The C library's `write` would not do,
 * since sanitizers check its argument. */
static bool read_if_mapped(void *to, const void *from, size_t bytes)
{
    int ends[2];
    if (!from || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    bool is_read = syscall(SYS_write, ends[1], from, bytes) == (long)bytes &&
                   read(ends[0], to, bytes) == (ssize_t)bytes;
    close(ends[0]);
    close(ends[1]);
    return is_read;
}

/* A launcher may lay its arguments out in its own way, and keep more pointers in its user data. */
static gridtune_status guess_arguments(gt_footprint *footprint, const gt_argument_layout *layout,
                                       void *const *args)
{
    void *words[GUESSED_ARGUMENTS], *guessed[GUESSED_ARGUMENTS], *value;
    gt_gpu_parameter sizes[GUESSED_ARGUMENTS];
    for (size_t i = 0; i < GUESSED_ARGUMENTS; i++) {
        guessed[i] = &words[i];
        sizes[i] = (gt_gpu_parameter){.size = sizeof words[i]};
    }
    gt_argument_layout tried = layout->parameters ? *layout
                                                  : (gt_argument_layout){.parameters = sizes,
                                                                         .count = GUESSED_ARGUMENTS,
                                                                         .args = guessed};
    size_t count = 0;
    while (args && count < tried.count && read_if_mapped(&value, args + count, sizeof value) &&
           read_if_mapped(tried.args[count], value, tried.parameters[count].size))
        count++;
    GT_TRY(gt_reach_add_arguments(&footprint->reach, tried.args, tried.parameters, count));

    void **user = footprint->call->user;
    if (!user || !footprint->options->space->launcher)
        return GRIDTUNE_OK;
    GT_TRY(gt_reach_add_pointer(&footprint->reach, user, "call->user"));
    bool is_on_the_host = !gt_reach_region_of(&footprint->reach, user);
    for (size_t i = 0; is_on_the_host && i < USER_WORDS; i++)
        if (read_if_mapped(&value, user + i, sizeof value))
            GT_TRY(gt_reach_add_pointer(&footprint->reach, value, "a pointer in call->user"));
    return GRIDTUNE_OK;
}

gridtune_status gt_footprint_add_plan(gt_footprint *footprint, const gridtune_plan *plan)
{
    const gt_argument_layout *layout;
    GT_TRY(gt_footprint_layout(footprint, plan->function, &layout));
    if (layout->parameters && !footprint->options->space->launcher && plan->args)
        return gt_reach_add_arguments(&footprint->reach, plan->args, layout->parameters,
                                      layout->count);
    footprint->is_opaque = true;
    return guess_arguments(footprint, layout, plan->args);
}

static gridtune_status add_buffers(gt_footprint *footprint)
{
    for (size_t i = 0; i < footprint->call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(footprint->call, i);
        if (buffer.count == 0)
            continue;
        char name[32];
        snprintf(name, sizeof name, "buffer %zu", i);
        GT_TRY(gt_reach_add_pointer(&footprint->reach, buffer.data, name));
        gt_reached *region = gt_reach_region_of(&footprint->reach, buffer.data);
        if (region)
            region->holds_declared = true;
        else
            footprint->is_opaque = true;
    }
    return GRIDTUNE_OK;
}

/* The kernel gets to such a buffer in a way that is not known: by a pointer that is encoded, or
 * that lies outside its allocation. */
static bool has_stray_buffer(const gt_reach *reach)
{
    for (const gt_reached *region = reach->regions; region < reach->regions + reach->count;
         region++)
        if (region->holds_declared && !region->has_argument && !region->is_reached_indirectly &&
            !region->variable)
            return true;
    return false;
}

/* ---- What the PTX shows ---- */

typedef struct evidence {
    const gt_footprint *footprint;
    const gt_argument_layout *layout; /* the baseline's */
    void *const *args;
} evidence;

static char *word_at(const evidence *given, size_t parameter, size_t offset)
{
    char *word = NULL;
    if (parameter < given->layout->count &&
        offset + sizeof word <= given->layout->parameters[parameter].size)
        memcpy(&word, (const char *)given->args[parameter] + offset, sizeof word);
    return word;
}

/* Some GPUs reach any memory of the host. */
static bool is_pointer(const void *user, size_t parameter, size_t offset)
{
    const evidence *given = user;
    char *word = word_at(given, parameter, offset), byte;
    return gt_reach_region_of(&given->footprint->reach, word) ||
           ((uintptr_t)word >> 32 && read_if_mapped(&byte, word, 1));
}

static bool is_in_a_buffer(const gridtune_call *call, const char *word)
{
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        gt_region region = gt_buffer_region(&buffer);
        if ((uintptr_t)word - (uintptr_t)region.data < gt_region_extent(&region))
            return true;
    }
    return false;
}

static gridtune_status refuse(const gt_footprint *footprint, const char *what)
{
    if (footprint->options->space->flags & GRIDTUNE_UNCHECKED)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                   "the kernel may write %s, which a tune cannot protect; tune it online, or set "
                   "GRIDTUNE_UNCHECKED",
                   what);
}

static gridtune_status mark_base(gt_footprint *footprint, const evidence *given, gt_base base)
{
    gt_reach *reach = &footprint->reach;
    if (base.variable.size) {
        for (gt_reached *each = reach->regions; each < reach->regions + reach->count; each++)
            each->is_written |= each->variable && gt_span_is(base.variable, each->variable);
        return GRIDTUNE_OK;
    }
    char *word = word_at(given, base.parameter, base.offset);
    gt_reached *region = gt_reach_region_of(reach, word);
    if (!region)
        return refuse(footprint, "pageable memory of the host");
    region->is_written = true;
    footprint->is_declared &= is_in_a_buffer(footprint->call, word);
    return GRIDTUNE_OK;
}

static gridtune_status read_evidence(gt_footprint *footprint, const gridtune_plan *plan)
{
    evidence given = {footprint, .args = plan->args};
    GT_TRY(gt_footprint_layout(footprint, plan->function, &given.layout));
    footprint->is_complete = footprint->is_declared = true;
    for (const gt_argument_layout *layout = footprint->layouts; layout; layout = layout->next) {
        gt_writes writes = {0};
        if (layout->ptx && layout->count == given.layout->count)
            gt_ptx_find_writes(layout->ptx, layout->symbol, is_pointer, &given, &writes);
        if (writes.has_surfaces)
            GT_TRY(refuse(footprint, "a surface"));
        for (size_t i = 0; i < writes.count; i++)
            GT_TRY(mark_base(footprint, &given, writes.bases[i]));
        footprint->is_complete &= writes.is_complete;
    }
    return GRIDTUNE_OK;
}

/* ---- All of it ---- */

static gridtune_status add_variants(gt_footprint *footprint)
{
    const gt_space *space = footprint->options->space;
    /* A source's builds are compiled later, and their variables are none of the program's. */
    for (size_t i = 0; !space->source && i < space->variant_count; i++) {
        const gt_argument_layout *layout;
        GT_TRY(add_function(footprint, &space->variants[i].function));
        GT_TRY(gt_footprint_layout(footprint, space->variants[i].function.kernel, &layout));
        footprint->is_opaque |= !layout->parameters;
    }
    if (footprint->is_opaque && space->flags & GRIDTUNE_FIND_BUFFERS)
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "GRIDTUNE_FIND_BUFFERS needs a driver for CUDA 12.4 to search this kernel's "
                       "arguments; declare the buffers instead");
    return GRIDTUNE_OK;
}

gridtune_status gt_footprint_find(gt_footprint *footprint, const gt_trial_options *options,
                                  const gridtune_call *call)
{
    *footprint = (gt_footprint){.options = options, .call = call};
    gt_reach *reach = &footprint->reach;
    const gt_space *space = options->space;
    gt_shape shape = gt_shape_of(space, &space->baseline);
    gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
    if (gt_shape_plan(space, &shape, call, &plan) != GT_LEGAL)
        plan = (gridtune_plan){.function = shape.variant->function.kernel,
                               .args = space->prepare ? NULL : call->args};
    GT_TRY(add_variants(footprint));
    GT_TRY(gt_footprint_add_plan(footprint, &plan));
    GT_TRY(add_buffers(footprint));
    if (!footprint->is_opaque && !has_stray_buffer(reach))
        GT_TRY(read_evidence(footprint, &plan));
    footprint->is_declared &= footprint->is_complete;
    /* A pointer that is only read may still be compared with an argument, or subtracted from one.
     */
    GT_TRY(gt_reach_follow(reach, footprint->is_complete ? FEW_READS : GT_REACH_MAX_READS,
                           call->stream));
    footprint->is_opaque |= has_stray_buffer(reach);
    for (gt_reached *region = reach->regions; region < reach->regions + reach->count; region++)
        region->is_left_alone =
            region->is_constant ||
            (footprint->is_complete && !region->is_written && !region->holds_declared);
    if (reach->is_cut_short && !footprint->is_complete &&
        (!space->launcher || space->flags & GRIDTUNE_FIND_BUFFERS))
        return refuse(footprint, "behind more pointers than can be followed");
    return GRIDTUNE_OK;
}

void gt_footprint_free(gt_footprint *footprint)
{
    gt_reach_free(&footprint->reach);
}
