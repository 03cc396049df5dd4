/* What a GPU can hold, from plain numbers: no CUDA call is made. */
#ifndef GT_SPACE_LIMITS_H
#define GT_SPACE_LIMITS_H

#include "base/text.h"

#define GT_WARP 32u

typedef struct gt_device_limits {
    int major, minor;
    unsigned sm_count;
    unsigned max_threads_per_block, max_threads_per_sm;
    unsigned max_block[3], max_grid[3];
    unsigned registers_per_block, registers_per_sm;
    size_t shared_per_block; /* without opting in */
    size_t shared_per_block_optin, shared_per_sm, shared_reserved_per_block;
    size_t l2_bytes;
} gt_device_limits;

/* 90 for sm_90. */
static inline int gt_arch_of(const gt_device_limits *device)
{
    return 10 * device->major + device->minor;
}

/* The driver's attributes of a compiled function. */
typedef struct gt_function_limits {
    unsigned registers;
    unsigned max_threads; /* maxThreadsPerBlock: registers and __launch_bounds__ both lower it */
    size_t static_shared, max_dynamic_shared, local_bytes;
    int shared_carveout; /* percent, or -1 for the driver's choice */
    unsigned cluster[3]; /* __cluster_dims__, or zeros */
    unsigned barriers;   /* only the compiler's report has this; 0 counts as 1 */
} gt_function_limits;

typedef enum gt_resource {
    GT_BY_REGISTERS,
    GT_BY_SHARED,
    GT_BY_WARPS,
    GT_BY_BLOCKS,
    GT_BY_BARRIERS,
    GT_RESOURCE_COUNT
} gt_resource;

/* How blocks of one size fit on an SM, with each step of the arithmetic. */
typedef struct gt_fit {
    unsigned blocks;                       /* resident; 0 if the block cannot launch */
    unsigned blocks_by[GT_RESOURCE_COUNT]; /* if only that counted; UINT_MAX if it is not used */
    unsigned warps;                        /* of the block */
    unsigned register_unit, registers_per_warp; /* the second is a multiple of the first */
    unsigned partitions;                        /* of an SM; a warp's registers lie within one */
    unsigned shared_unit;
    size_t shared_per_block; /* static + dynamic + reserved, rounded up to the unit */
} gt_fit;

gt_fit gt_fit_of(const gt_device_limits *device, const gt_function_limits *function,
                 unsigned threads, size_t dynamic_shared);

/* The largest multiple of 32 with `resident` blocks on each SM, or 0. A block's dynamic shared
 * memory is shared_fixed + shared_per_thread * threads. */
unsigned gt_largest_resident_block(const gt_device_limits *device,
                                   const gt_function_limits *function, unsigned resident,
                                   size_t shared_fixed, size_t shared_per_thread);

/* Blocks on one SM at once, as the occupancy API counts them; 0 if the block cannot launch. */
unsigned gt_resident_blocks(const gt_device_limits *device, const gt_function_limits *function,
                            unsigned threads, size_t dynamic_shared);

/* Resident warps / the most that an SM holds. */
double gt_occupancy(const gt_device_limits *device, const gt_function_limits *function,
                    unsigned threads, size_t dynamic_shared);

/* One sentence on why a block cannot launch, with the arithmetic. `gridtune explain` and the
 * library's messages share it. */
void gt_explain_refusal(const gt_device_limits *device, const gt_function_limits *function,
                        unsigned threads, size_t dynamic_shared, gt_text *reason);

#endif
