/* Describes a texture object so that another process can make one like it. */
#ifndef GT_GPU_TEXTURE_H
#define GT_GPU_TEXTURE_H

#include "gpu/gpu.h"

#include <cuda.h>

/* Captures hold this struct. */
typedef struct gt_gpu_texture {
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
    CUDA_ARRAY3D_DESCRIPTOR array; /* zeros unless it reads one */
} gt_gpu_texture;

/* cudaErrorNotSupported for one with mipmaps, a view or a packed format. */
cudaError_t gt_gpu_describe_texture(uint64_t handle, gt_gpu_texture *texture);

/* The memory that it reads, or NULL if it reads an array. */
void *gt_gpu_texture_memory(const gt_gpu_texture *texture);

/* Of its array's elements, or 0. */
size_t gt_gpu_texture_bytes(const gt_gpu_texture *texture);

/* Queues a copy of those to the host. */
cudaError_t gt_gpu_read_texture(const gt_gpu_texture *texture, void *elements, cudaStream_t stream);

/* With a new array that holds the elements, if it reads one. Neither is ever freed. */
cudaError_t gt_gpu_make_texture(const gt_gpu_texture *texture, const void *elements,
                                uint64_t *handle);

#endif
