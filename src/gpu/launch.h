/* A launch as the program makes it. */
#ifndef GT_GPU_LAUNCH_H
#define GT_GPU_LAUNCH_H

#include <gridtune.h>

/* A kernel with more parameters gets no variants. */
#define GT_MAX_DERIVED_PARAMETERS 126

typedef struct gt_launch {
    uint32_t grid[3], block[3];
    size_t shared_bytes;
    void **args;
    cudaStream_t stream;
} gt_launch;

/* The threads of the whole launch along each side. */
static inline void gt_launch_extent(const uint32_t grid[3], const uint32_t block[3],
                                    uint64_t extent[3])
{
    for (int d = 0; d < 3; d++)
        extent[d] = (uint64_t)grid[d] * block[d];
}

#endif
