#include "compile/ptx.h"

#include "ptx/module.h"

#include <ctype.h>
#include <string.h>

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$';
}

/* `text` is part of a string, so the character after it can be read. */
static bool mentions(gt_span text, gt_span word)
{
    if (!text.data || !word.size)
        return false;
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), word.data, word.size));
         at++)
        if ((at == text.data || !is_word_character(at[-1])) && !is_word_character(at[word.size]))
            return true;
    return false;
}

/* The functions behind dynamic parallelism. They come from a library, and fit in 32 registers,
 * which is the smallest budget that bounds can give. */
static bool is_device_runtime(gt_span name)
{
    return gt_span_starts(name, "__cuda") || gt_span_starts(name, "cuda");
}

static bool is_known_to_ptxas(gt_span name)
{
    return gt_span_is(name, "vprintf") || gt_span_is(name, "malloc") || gt_span_is(name, "free") ||
           (gt_span_starts(name, "__") && !is_device_runtime(name));
}

/* For each function: NULL, or the name of one in another file that it calls, however indirectly. */
static const char **find_undefined_callees(gt_heap *heap, const gt_ptx_module *module, gt_ptx *ptx)
{
    const gt_ptx_function *functions = module->functions;
    const char **callees = gt_must_array(heap, module->function_count, sizeof *callees);
    size_t *marked = gt_must_array(heap, module->function_count, sizeof *marked), count = 0;
    for (size_t i = 0; i < module->function_count; i++) {
        gt_span name = functions[i].name;
        if (functions[i].body.data || functions[i].kernel || is_known_to_ptxas(name))
            continue;
        ptx->needs_linking = true;
        if (!is_device_runtime(name)) {
            callees[i] = gt_demangle(heap, gt_must_copy(heap, name.data, name.size));
            marked[count++] = i;
        }
    }
    for (size_t next = 0; next < count; next++) {
        const gt_ptx_function *callee = &functions[marked[next]];
        for (size_t i = 0; i < module->function_count && !callee->kernel; i++) {
            if (!callees[i] && mentions(functions[i].body, callee->name)) {
                callees[i] = callees[marked[next]];
                marked[count++] = i;
            }
        }
    }
    return callees;
}

static gt_ptx_entry entry_of(gt_heap *heap, const gt_ptx_function *kernel)
{
    gt_ptx_entry entry = {
        .symbol = gt_must_copy(heap, kernel->name.data, kernel->name.size),
        .body = kernel->body.data - 1,
        .parameters = gt_must_array(heap, kernel->parameter_count, sizeof *entry.parameters),
        .parameter_count = kernel->parameter_count,
        .max_threads = kernel->max_threads,
        .has_bounds = kernel->max_threads || mentions(kernel->directives, gt_span_of(".maxnreg"))};
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        char type = kernel->parameters[i].type;
        entry.parameters[i].size = kernel->parameters[i].size;
        entry.parameters[i].kind = type == 'b'   ? GT_PARAMETER_BYTES
                                   : type == 'f' ? GT_PARAMETER_FLOAT
                                                 : GT_PARAMETER_INTEGER;
    }
    return entry;
}

gridtune_status gt_ptx_parse(gt_heap *heap, const char *text, gt_ptx *ptx)
{
    *ptx = (gt_ptx){.text = text};
    gt_ptx_module module;
    GT_TRY(gt_ptx_read(heap, gt_span_of(text), &module));
    const char **undefined_callees = find_undefined_callees(heap, &module, ptx);
    ptx->entries = gt_must_array(heap, module.function_count, sizeof *ptx->entries);
    for (size_t i = 0; i < module.function_count; i++) {
        const gt_ptx_function *function = &module.functions[i];
        if (function->kernel && function->body.data) {
            ptx->entries[ptx->count] = entry_of(heap, function);
            ptx->entries[ptx->count++].undefined_callee = undefined_callees[i];
        }
    }
    gt_ptx_name_entries(heap, ptx);
    return GRIDTUNE_OK;
}
