/* From a call to the plan that is served for it. The common case is inline. */
#ifndef GT_HANDLE_LOOKUP_H
#define GT_HANDLE_LOOKUP_H

#include "base/input.h"
#include "handle/kernel.h"

/* Lays the code out so that a 1-D lookup takes no jump. */
#define GT_RARELY(condition) __builtin_expect((condition) != 0, 0)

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

/* The buckets of the sizes from 1 to 2^32 - 1, which are those that a ready plan can take. */
enum { GT_SMALL_BUCKETS = 64 };

/* gt_bucket for those sizes, in fewer instructions: a double's exponent and first bit. Any other
 * size, 0 too, gives GT_SMALL_BUCKETS or more. */
static inline size_t gt_small_bucket(uint64_t size)
{
    double real = (double)(int64_t)size;
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return (bits >> 51) - UINT64_C(2) * 1023;
}

/* Serves the ready plan or the baseline's. It is out of line, so that the rest saves no registers.
 */
gridtune_status gt_serve_by_edges(const gridtune_kernel *kernel, const gridtune_call *call,
                                  gridtune_plan *plan, const gt_ready_plan *ready);

/* A plan with doubts is not served, but left in `doubted`. */
static inline bool gt_serve_memo(gridtune_kernel *kernel, uint64_t x, uint64_t y, uint64_t z,
                                 void **args, gridtune_plan *plan, const gt_ready_plan **doubted)
{
    size_t bucket_x = gt_small_bucket(x), bucket_y = gt_small_bucket(y),
           bucket_z = gt_small_bucket(z);
    if (GT_RARELY((bucket_x | bucket_y | bucket_z) >= GT_SMALL_BUCKETS))
        return false;
    gt_memo memo = *gt_memo_of(&kernel->winners, bucket_x, bucket_y, bucket_z);
    uint16_t mismatch = (uint16_t)memo ^ gt_memo_tag(bucket_y, bucket_z);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const gt_ready_plan *ready = (const gt_ready_plan *)(uintptr_t)(memo >> GT_MEMO_TAG_BITS);
    if (GT_RARELY(mismatch)) {
        *doubted = mismatch == GT_MEMO_DOUBTS ? ready : NULL;
        return false;
    }
    gt_ready_fill(ready, (uint64_t[]){x, y, z}, args, plan);
    return true;
}

/* The common case: a call with nothing but an extent, in buckets that have been served before. */
static inline bool gt_lookup_quickly(gridtune_kernel *kernel, const gridtune_call *call,
                                     gridtune_plan *plan, const gt_ready_plan **doubted)
{
    const int64_t *keys = call->keys;
    uint64_t x = call->extent[0], y = call->extent[1], z = call->extent[2];
    if (GT_RARELY(call->attribute_count | call->shared_bytes |
                  (uint64_t)(keys[0] | keys[1] | keys[2] | keys[3])))
        return false;
    /* With constants, the compiler leaves out the work for the sides that are 1. */
    if (GT_RARELY(z != 1))
        return gt_serve_memo(kernel, x, y, z, call->args, plan, doubted);
    if (GT_RARELY(y != 1))
        return gt_serve_memo(kernel, x, y, 1, call->args, plan, doubted);
    return gt_serve_memo(kernel, x, 1, 1, call->args, plan, doubted);
}

static inline gridtune_status gt_lookup(gridtune_kernel *kernel, const gridtune_call *call,
                                        gridtune_plan *plan)
{
    const gt_ready_plan *doubted = NULL;
    if (GT_RARELY(!kernel) || GT_RARELY(!gt_is_sized(call)) || GT_RARELY(!gt_is_sized(plan)) ||
        !gt_lookup_quickly(kernel, call, plan, &doubted))
        return doubted ? gt_serve_by_edges(kernel, call, plan, doubted)
                       : gt_lookup_fully(kernel, call, plan);
    return GRIDTUNE_OK;
}

#endif
