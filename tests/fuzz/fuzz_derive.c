/* PTX through the reader, the analysis and the rewriter. A variant must be readable PTX with the
 * kernel's parameters and its own. */
#include "ptx/derive.h"

#include <stdlib.h>

static void check_variant(gt_heap *heap, const gt_derivable *derivable, gt_span symbol,
                          const gt_derive_request *request)
{
    char *ptx;
    gt_ptx_module module;
    gridtune_status status = gt_derive_write(derivable, request, &ptx);
    if (status != GRIDTUNE_OK && gt_derive_parts(request) > 1)
        return;
    if (status != GRIDTUNE_OK || gt_ptx_read(heap, gt_span_of(ptx), &module) != GRIDTUNE_OK)
        abort();
    const gt_ptx_function *kernel = gt_ptx_function_named(&module, symbol);
    if (!kernel ||
        kernel->parameter_count != derivable->parameter_count + 1 + !!derivable->variable_count)
        abort();
    free(ptx);
}

static void derive(gt_heap *heap, const gt_ptx_module *module, gt_span symbol)
{
    static char zeros[4096];
    gt_derivable derivable;
    if (gt_derive_analyze(heap, module, gt_span_string(heap, symbol), &derivable) != GRIDTUNE_OK ||
        !derivable.allowed)
        return;
    void **args = gt_heap_array(heap, derivable.parameter_count, sizeof *args);
    for (size_t i = 0; i < derivable.parameter_count; i++)
        args[i] = zeros;
    gt_scalar scalars[GT_MAX_SCALARS];
    gt_derive_request request = {.block = {32, 4, 1},
                                 .dimensions = 2,
                                 .reshape = derivable.reshape != GT_RESHAPE_NONE,
                                 .loop = derivable.loops,
                                 .constants = scalars,
                                 .constant_count = gt_derive_scalars(&derivable, args, scalars)};
    check_variant(heap, &derivable, symbol, &request);
    request.loop = false;
    request.coarsen[1] = 2;
    request.overlaps = derivable.can_overlap;
    check_variant(heap, &derivable, symbol, &request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gt_heap heap = {0};
    gt_ptx_module module;
    if (gt_ptx_read(&heap, (gt_span){(const char *)data, size}, &module) == GRIDTUNE_OK) {
        for (size_t i = 0; i < module.function_count; i++)
            derive(&heap, &module, module.functions[i].name);
    }
    gt_heap_free(&heap);
    return 0;
}
