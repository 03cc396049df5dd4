/* Stands in for src/binary/loaded.c, since a scripted kernel's host function is its script. */
#include "stand_in/stand_in.h"

#include "base/hash.h"
#include "binary/loaded.h"

#include <stdio.h>

static gridtune_status check_readable(const fake_kernel *kernel)
{
    return kernel->code ? GRIDTUNE_OK
                        : gt_fail(GRIDTUNE_ERROR_CACHE, "cannot read the device code");
}

gridtune_status gt_loaded_binary_hash(const void *host, uint64_t *hash)
{
    *hash = ((const fake_kernel *)host)->code;
    return check_readable(host);
}

gridtune_status gt_loaded_fingerprint(const void *host, const char *symbol, int arch,
                                      uint64_t *hash)
{
    const fake_kernel *kernel = host;
    (void)arch;
    *hash =
        kernel->fingerprint ? kernel->fingerprint : gt_hash(symbol, strlen(symbol), kernel->code);
    return check_readable(kernel);
}

gridtune_status gt_loaded_symbol(gt_heap *heap, const void *host, int arch, const char **symbol)
{
    (void)heap, (void)arch;
    *symbol = ((const fake_kernel *)host)->name;
    return check_readable(host);
}

gridtune_status gt_loaded_describe(gt_heap *heap, const void *host, const char *symbol, int arch,
                                   gt_code *code)
{
    const fake_kernel *kernel = host;
    GT_TRY(check_readable(kernel));
    if (kernel->ptx)
        return gt_code_describe(heap, gt_span_of(kernel->ptx), symbol, arch, code);
    *code =
        (gt_code){.image = gt_span_of(kernel->name), .ptxas_options = "", .no_ptx = "has no PTX"};
    snprintf(code->target, sizeof code->target, "sm_%d", arch);
    while (kernel->variables && kernel->variables[code->variable_count].name)
        code->variable_count++;
    gt_code_variable *variables = gt_heap_array(heap, code->variable_count, sizeof *variables);
    gt_code_parameter *parameters = gt_heap_array(heap, FAKE_MAX_PARAMETERS, sizeof *parameters);
    if (!(code->variables = variables) || !(code->parameters = parameters))
        return gt_no_memory();
    for (size_t i = 0; kernel->variables && i < code->variable_count; i++)
        variables[i] = (gt_code_variable){.name = kernel->variables[i].name,
                                          .size = kernel->variables[i].bytes};
    for (size_t i = 0, end = 0; i < FAKE_MAX_PARAMETERS && kernel->parameters[i]; i++) {
        size_t size = kernel->parameters[i];
        gt_ptx_variable declared = {.size = size, .align = size < 8 ? size : 8};
        parameters[code->parameter_count++] =
            (gt_code_parameter){gt_ptx_place(&declared, &end), size};
    }
    return GRIDTUNE_OK;
}
