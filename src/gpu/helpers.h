/* More of the library's own kernels, from trial/helpers.cu. */
#ifndef GT_GPU_HELPERS_H
#define GT_GPU_HELPERS_H

#include "gpu/gpu.h"

/* Loads every helper into the current context. Otherwise each loads at its first launch, which then
 * waits for the kernels of all other streams. It is cheap once they are loaded. */
cudaError_t gt_gpu_load_helpers(void);

/* For a launch that gt_gpu_launch_helper cannot make. */
cudaError_t gt_gpu_find_helper(const char *name, cudaKernel_t *kernel);

/* As gt_gpu_copy, but where it can, it keeps the source from pushing other data out of the L2
 * cache. The device must be able to reach both regions. */
cudaError_t gt_gpu_copy_streaming(const gt_region *to, const gt_region *from, cudaStream_t stream);

/* Fills the L2 cache with this memory, which is aligned to 16 bytes and keeps its contents. */
cudaError_t gt_gpu_evict(void *data, size_t bytes, cudaStream_t stream);

#endif
