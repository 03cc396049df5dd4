/* From a configuration and a call to a grid, or to the reason why there is none. */
#ifndef GT_SPACE_GEOMETRY_H
#define GT_SPACE_GEOMETRY_H

#include "space/space.h"

typedef enum gt_refusal {
    GT_LEGAL,
    GT_REFUSED_BLOCK, /* its threads or its shared memory */
    GT_REFUSED_BLOCK_SIDE,
    GT_REFUSED_THREADS_PER_ITEM,
    GT_REFUSED_SIZE_MULTIPLE,
    GT_REFUSED_PARTIAL_BLOCK,
    GT_REFUSED_SPLIT_OF_ROWS,
    GT_REFUSED_GRID,
    GT_REFUSED_MAX_BLOCKS,
    GT_REFUSED_CLUSTER,
    GT_REFUSED_COOPERATIVE,
    GT_REFUSED_BY_PREPARE,
    GT_REFUSED_AFTER_PREPARE,
    GT_REFUSED_FEW_RESIDENT,
    GT_REFUSED_RAGGED_EDGE
} gt_refusal;

/* All that follows from a configuration alone, worked out once so that serving is quick. */
typedef struct gt_shape {
    gridtune_config config;
    const gt_variant *variant;
    gt_refusal refusal;         /* whatever the call */
    bool plain;                 /* legal, and with no rule beyond covering and striding */
    uint64_t items[3];          /* that one block covers */
    uint64_t most[3];           /* blocks; a larger grid is cut to this where the kernel strides */
    unsigned slices;            /* grid.y of a split 1-D kernel, else 0 */
    size_t shared, shared_room; /* its own dynamic bytes, and how many a call may add */
} gt_shape;

/* The configuration is normal, and admitted by the space. */
gt_shape gt_shape_of(const gt_space *space, const gridtune_config *config);

static inline bool gt_call_is_empty(const gridtune_call *call)
{
    return !call->extent[0] || !call->extent[1] || !call->extent[2];
}

/* The parts of gt_shape_plan. The common case is inline, because every launch takes it. */

static inline bool gt_shape_strides(const gt_shape *shape, int dimension)
{
    static const unsigned flag[3] = {GRIDTUNE_GRID_STRIDE, GRIDTUNE_Y_SPLIT, 0};
    return shape->variant->flags & flag[dimension];
}

/* The blocks along one dimension, or 0 if the extent needs more than a grid holds. */
static inline unsigned gt_blocks_along(const gt_shape *shape, const gridtune_call *call,
                                       int dimension)
{
    uint64_t last = call->extent[dimension] - 1;
    if (last == 0)
        return 1;
    uint64_t blocks = last / shape->items[dimension] + 1;
    if (blocks <= shape->most[dimension])
        return (unsigned)blocks;
    return gt_shape_strides(shape, dimension) ? (unsigned)shape->most[dimension] : 0;
}

static inline void gt_shape_fill(const gt_shape *shape, const gridtune_call *call, dim3 grid,
                                 gridtune_plan *plan)
{
    const unsigned *block = shape->config.block;
    plan->function = shape->variant->function.kernel;
    plan->grid = grid;
    plan->block = (dim3){block[0], block[1], block[2]};
    plan->shared_bytes = shape->shared + call->shared_bytes;
    plan->args = call->args;
    plan->config = &shape->config;
}

static inline gt_refusal gt_shape_cover(const gt_shape *shape, const gridtune_call *call,
                                        gridtune_plan *plan)
{
    dim3 grid = {gt_blocks_along(shape, call, 0),
                 shape->slices ? shape->slices : gt_blocks_along(shape, call, 1),
                 gt_blocks_along(shape, call, 2)};
    gt_shape_fill(shape, call, grid, plan);
    if (call->shared_bytes > shape->shared_room)
        return GT_REFUSED_BLOCK;
    if (shape->slices && call->extent[1] > 1)
        return GT_REFUSED_SPLIT_OF_ROWS;
    return grid.x && grid.y && grid.z ? GT_LEGAL : GT_REFUSED_GRID;
}

gt_refusal gt_shape_plan_fully(const gt_space *space, const gt_shape *shape,
                               const gridtune_call *call, gridtune_plan *plan);

/* Sets all of the plan but struct_size, origin and ticket. The call is not empty. */
static inline gt_refusal gt_shape_plan(const gt_space *space, const gt_shape *shape,
                                       const gridtune_call *call, gridtune_plan *plan)
{
    if (shape->plain && call->attribute_count == 0)
        return gt_shape_cover(shape, call, plan);
    return gt_shape_plan_fully(space, shape, call, plan);
}

/* The items in a block, or in a cluster. An extent that this does not divide leaves a ragged edge.
 */
uint64_t gt_shape_step(const gt_shape *shape, const gridtune_call *call, int dimension);

/* Halves a grid that covers this call's extent, but that a larger extent would have to stride. */
void gt_shape_force_strides(gt_shape *shape, const gridtune_call *call);

/* What a plan's block amounts to on one SM. */
unsigned gt_plan_resident(const gt_space *space, const gt_shape *shape, const gridtune_plan *plan);
double gt_plan_occupancy(const gt_space *space, const gt_shape *shape, const gridtune_plan *plan);

typedef struct gt_reason {
    char text[512];
} gt_reason;

/* Fails with "`subject` cannot launch" and the reason, if that holds whatever the call. */
gridtune_status gt_shape_check(const gt_space *space, const gridtune_config *config,
                               const char *subject);

/* `call` may be NULL for the shape's own refusal. */
const char *gt_refusal_reason(const gt_space *space, const gt_shape *shape,
                              const gridtune_call *call, gt_refusal refusal, gt_reason *reason);

#endif
