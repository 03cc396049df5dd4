#include "derive/handle.h"

#include "derive/live.h"

gt_derived_entry *gt_derived_entry_for(gridtune_kernel *kernel, const gridtune_call *call,
                                       const gridtune_plan *plan, gt_launch *launch)
{
    /* A pin means that very launch, and a variant is tuned without attributes. A stored variant may
     * come from a tune that allowed atomics another order, and so other bits. */
    if (kernel->pin || call->attribute_count || (kernel->space.flags & GRIDTUNE_BITWISE) ||
        kernel->tuner->settings.mode == GRIDTUNE_MODE_OFF)
        return NULL;
    const gridtune_function *function = &kernel->space.variants[plan->config->variant].function;
    gt_original *original = function->host ? gt_original_find(kernel->tuner, function->host) : NULL;
    if (function->host && !original)
        original = gt_live_original(kernel->tuner, function->host, function);
    *launch = (gt_launch){.grid = {plan->grid.x, plan->grid.y, plan->grid.z},
                          .block = {plan->block.x, plan->block.y, plan->block.z},
                          .shared_bytes = plan->shared_bytes,
                          .args = plan->args,
                          .stream = call->stream};
    gt_derived_entry *entry = original ? gt_derived_entry_of(original, launch) : NULL;
    /* gridtune_tune says when. */
    if (entry && !entry->could_repay_tuning)
        entry->could_repay_tuning = true;
    return entry;
}
