/* A launch as the program makes it. */
#ifndef GT_GPU_LAUNCH_H
#define GT_GPU_LAUNCH_H

#include <gridtune.h>

/* A kernel with more parameters gets no variants. */
#define GT_MAX_DERIVED_PARAMETERS 126

/* What its attributes say. Captures hold this struct. */
typedef struct gt_launch_attributes {
    uint32_t demands; /* see ptx/contract.h */
    uint32_t is_cooperative, cluster[3];
} gt_launch_attributes;

typedef struct gt_launch {
    uint32_t grid[3], block[3];
    size_t shared_bytes;
    void **args;
    cudaStream_t stream;
    const gt_launch_attributes *attributes; /* NULL if they demand nothing */
} gt_launch;

static inline unsigned gt_launch_demands(const gt_launch *launch)
{
    return launch->attributes ? launch->attributes->demands : 0;
}

/* The threads of the whole launch along each side. */
static inline void gt_launch_extent(const uint32_t grid[3], const uint32_t block[3],
                                    uint64_t extent[3])
{
    for (int d = 0; d < 3; d++)
        extent[d] = (uint64_t)grid[d] * block[d];
}

#endif
