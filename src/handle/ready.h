/* A plan that lacks only its grid and arguments, so that a lookup is a copy and a multiplication.
 */
#ifndef GT_HANDLE_READY_H
#define GT_HANDLE_READY_H

#include "space/geometry.h"

#include <stdatomic.h>
#include <string.h>

typedef struct gt_ready_plan {
    gridtune_plan plan;     /* with the grid for a single item */
    uint64_t reciprocal[3]; /* (2^64 - 1) / the items that a block covers */
    unsigned most[3];       /* blocks */

    /* A bit for each side on which it may have a ragged edge only if the baseline has one. */
    atomic_uint doubts;
} gt_ready_plan;

/* The plan points at the shape's configuration. */
static inline gt_ready_plan gt_ready_plan_of(const gt_shape *shape, gridtune_origin origin)
{
    gt_ready_plan ready = {.plan = {.origin = origin}};
    if (!shape->plain)
        return ready;
    gt_shape_cover(shape, &(gridtune_call){.extent = {1, 1, 1}}, &ready.plan);
    for (int d = 0; d < 3; d++) {
        ready.reciprocal[d] = UINT64_MAX / shape->items[d];
        ready.most[d] = (unsigned)shape->most[d];
    }
    return ready;
}

/* For an extent from 1 to 2^32. The high half of the product is exactly (extent - 1) / items. */
static inline unsigned gt_ready_blocks(const gt_ready_plan *ready, int dimension, uint64_t extent)
{
    __extension__ typedef unsigned __int128 product;
    unsigned others = (unsigned)((product)ready->reciprocal[dimension] * extent >> 64);
    return others < ready->most[dimension] ? others + 1 : ready->most[dimension];
}

static inline unsigned gt_ready_doubts(const gt_ready_plan *ready)
{
    return atomic_load_explicit(&ready->doubts, memory_order_relaxed);
}

/* For the same extents. The low half of this product is the remainder, as a share of the items. */
static inline bool gt_ready_is_ragged(const gt_ready_plan *ready, int dimension, uint64_t extent)
{
    return (ready->reciprocal[dimension] + 1) * extent > ready->reciprocal[dimension];
}

static inline void gt_ready_fill(const gt_ready_plan *ready, const uint64_t extent[3], void **args,
                                 gridtune_plan *plan)
{
    const size_t first = offsetof(gridtune_plan, function);
    const size_t end = offsetof(gridtune_plan, ticket) + sizeof plan->ticket;
    memcpy((char *)plan + first, (const char *)&ready->plan + first, end - first);
    plan->args = args;
    plan->grid.x = gt_ready_blocks(ready, 0, extent[0]);
    if (extent[1] != 1)
        plan->grid.y = gt_ready_blocks(ready, 1, extent[1]);
    if (extent[2] != 1)
        plan->grid.z = gt_ready_blocks(ready, 2, extent[2]);
}

#endif
