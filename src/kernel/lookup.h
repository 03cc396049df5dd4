/* From a call to the plan that is served for it. The common case is inline. */
#ifndef GT_KERNEL_LOOKUP_H
#define GT_KERNEL_LOOKUP_H

#include "base/input.h"
#include "kernel/kernel.h"

/* What every entry point asks of its first two arguments. */
static inline gridtune_status gt_check_call(const gridtune_kernel *kernel,
                                            const gridtune_call *call)
{
    GT_TRY(gt_check_given(kernel));
    GT_TRY(gt_check_sized(call, "gridtune_call_1d, _2d or _3d"));
    if (call->attribute_count && !call->attributes)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "the call counts attributes, but they are NULL");
    return GRIDTUNE_OK;
}

/* Plans a call that is not empty, or fails with GRIDTUNE_ERROR_ILLEGAL and the reason. */
gridtune_status gt_plan_exactly(const gridtune_kernel *kernel, const gt_shape *shape,
                                const gridtune_call *call, gridtune_plan *plan);

gridtune_status gt_lookup_fully(gridtune_kernel *kernel, const gridtune_call *call,
                                gridtune_plan *plan);

/* The commonest case on its own: a 1-D extent and nothing else, for a shape with no special rule.
 * Whatever it declines goes the whole way. */
static inline bool gt_lookup_quickly(gridtune_kernel *kernel, const gridtune_call *call,
                                     gridtune_plan *plan)
{
    const int64_t *keys = call->keys;
    uint64_t size = call->extent[0];
    uint64_t unusual = (call->extent[1] ^ 1) | (call->extent[2] ^ 1) | call->attribute_count |
                       call->shared_bytes | (uint64_t)(keys[0] | keys[1] | keys[2] | keys[3]);
    if (unusual || size == 0 || !kernel->serves_plainly || kernel->pin)
        return false;
    gt_choice choice = kernel->winners.by_size[gt_bucket(size)];
    const gt_shape *shape = choice ? gt_choice_shape(choice) : &kernel->baseline;
    unsigned blocks = shape->plain ? gt_blocks_along(shape, call, 0) : 0;
    if (blocks == 0)
        return false;
    gt_shape_fill(shape, call, (dim3){blocks, shape->slices ? shape->slices : 1, 1}, plan);
    plan->origin = !choice                        ? GRIDTUNE_ORIGIN_BASELINE
                   : gt_choice_is_nearest(choice) ? GRIDTUNE_ORIGIN_NEAREST
                                                  : GRIDTUNE_ORIGIN_EXACT;
    plan->ticket = NULL;
    return true;
}

static inline gridtune_status gt_lookup(gridtune_kernel *kernel, const gridtune_call *call,
                                        gridtune_plan *plan)
{
    if (kernel && gt_is_sized(call) && gt_is_sized(plan) && gt_lookup_quickly(kernel, call, plan))
        return GRIDTUNE_OK;
    return gt_lookup_fully(kernel, call, plan);
}

#endif
