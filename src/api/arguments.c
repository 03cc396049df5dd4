/* What a program can ask about a kernel's function. */
#include "base/input.h"
#include "binary/mangled.h"
#include "handle/source.h"

int gridtune_device(const gridtune_kernel *kernel)
{
    return kernel ? kernel->device->ordinal : GT_NO_ORDINAL;
}

static gridtune_status find_kinds(const gridtune_kernel *kernel, cudaKernel_t function,
                                  gt_argument_kinds *kinds)
{
    const char *symbol, *typed_symbol = "";
    if (kernel->builds)
        gt_compiled_symbols(kernel->builds->loaded[0]->compiled, &symbol, &typed_symbol);
    else
        GT_TRY(gt_cuda(gt_gpu_function_name(function, &typed_symbol), "get its function's name"));
    *kinds = gt_argument_kinds_of(typed_symbol);
    return GRIDTUNE_OK;
}

static gridtune_status describe(const gridtune_kernel *kernel, gridtune_argument *arguments,
                                size_t capacity, size_t *count, gt_heap *heap)
{
    cudaKernel_t function = kernel->space.variants[kernel->space.baseline.variant].function.kernel;
    gt_gpu_parameter *sizes = gt_heap_array(heap, capacity, sizeof *sizes);
    if (!sizes)
        return gt_no_memory();
    GT_TRY(gt_cuda(gt_gpu_function_parameters(function, sizes, capacity, count),
                   "list its arguments"));
    gt_argument_kinds kinds;
    GT_TRY(find_kinds(kernel, function, &kinds));
    for (size_t i = 0; i < capacity && i < *count; i++) {
        gridtune_argument argument = {.size = sizes[i].size};
        argument.kind = kinds.count == *count ? kinds.of[i] : GRIDTUNE_ARGUMENT_UNKNOWN;
        /* Only the first element need have been started. */
        gt_element(arguments, i)->struct_size = arguments->struct_size;
        gt_copy_out(gt_element(arguments, i), &argument);
    }
    return GRIDTUNE_OK;
}

gridtune_status gridtune_arguments(const gridtune_kernel *kernel, gridtune_argument *arguments,
                                   size_t capacity, size_t *count)
{
    GT_TRY(gt_check_given(kernel));
    GT_TRY(gt_check_given(count));
    if (capacity)
        GT_TRY(gt_check_sized(arguments, "GRIDTUNE_ARGUMENT_INIT"));
    gt_heap heap = {0};
    gridtune_status status = describe(kernel, arguments, capacity, count, &heap);
    gt_heap_free(&heap);
    return gt_about(kernel->identity.kernel, status);
}
