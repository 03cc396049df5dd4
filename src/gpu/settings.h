/* What a program has set for a kernel and its context, and a variant must run with too. */
#ifndef GT_GPU_SETTINGS_H
#define GT_GPU_SETTINGS_H

#include "gpu/gpu.h"

/* Captures hold this struct. */
typedef struct gt_gpu_settings {
    uint64_t stack_bytes; /* the context's limit for a thread */
    uint32_t local_bytes; /* of the kernel */
    int32_t carveout; /* percent, or -1. A cache preference counts as the carve-out that it gives */
} gt_gpu_settings;

cudaError_t gt_gpu_read_settings(cudaKernel_t kernel, gt_gpu_settings *settings);

/* The stack limit is only ever raised, which waits for the whole context. */
cudaError_t gt_gpu_apply_settings(cudaKernel_t kernel, const gt_gpu_settings *settings);

/* A launch with more local memory would make the driver wait for the whole context, and take more
 * memory for every thread of the GPU. */
static inline bool gt_gpu_fits_stack(const gt_gpu_settings *original, uint64_t local_bytes)
{
    return local_bytes <= original->stack_bytes || local_bytes <= original->local_bytes;
}

/* Those that a program can set: the limit on dynamic shared memory, the carve-out and clusters. */
cudaError_t gt_gpu_copy_attributes(cudaKernel_t to, cudaKernel_t from);

/* The device's free memory, and about how much a context like the current one takes. */
cudaError_t gt_gpu_read_room(uint64_t *free_bytes, uint64_t *context_bytes);

#endif
