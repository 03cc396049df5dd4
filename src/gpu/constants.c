#include "gpu/constants.h"

#include "gpu/driver.h"

cudaError_t gt_gpu_add_constant_copy(gt_heap *heap, cudaKernel_t original, const char *symbol,
                                     gt_variant *variant)
{
    gt_constant_copy copy = {.next = variant->copies};
    size_t room;
    cudaError_t error = gt_gpu_find_variable(variant->function.kernel, symbol, &copy.to, &room);
    if (error != cudaSuccess)
        return error == cudaErrorSymbolNotFound ? cudaSuccess : error;
    GT_CUDA_TRY(gt_gpu_find_variable(original, symbol, &copy.from, &copy.bytes));
    if (room != copy.bytes)
        return cudaErrorInvalidSymbol;
    variant->copies = gt_heap_copy(heap, &copy, 1, sizeof copy);
    return variant->copies ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t gt_gpu_copy_constants(const gt_constant_copy *copies, cudaStream_t stream)
{
    for (const gt_constant_copy *copy = copies; copy; copy = copy->next)
        GT_CUDA_TRY(gt_gpu_copy(&(gt_region){copy->to, copy->bytes, 1, copy->bytes},
                                &(gt_region){copy->from, copy->bytes, 1, copy->bytes}, stream));
    return cudaSuccess;
}
