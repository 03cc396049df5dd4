/* A derived variant may have copies of the program's __constant__ variables. Those change in the
 * order of a stream, so they are copied there before each launch. */
#ifndef GT_GPU_CONSTANTS_H
#define GT_GPU_CONSTANTS_H

#include "gpu/gpu.h"
#include "space/space.h"

/* Adds a copy to the list if the variant has this variable of the original's too. */
cudaError_t gt_gpu_add_constant_copy(gt_heap *heap, cudaKernel_t original, const char *symbol,
                                     gt_variant *variant);

cudaError_t gt_gpu_copy_constants(const gt_constant_copy *copies, cudaStream_t stream);

#endif
