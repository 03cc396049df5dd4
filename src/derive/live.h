/* Derives variants from a program's own launches, when a tune is due. */
#ifndef GT_DERIVE_LIVE_H
#define GT_DERIVE_LIVE_H

#include "derive/serve.h"

/* Adds a kernel of this process to the tuner, in the current context. NULL after a failure. */
gt_original *gt_live_original(gridtune *tuner, const void *handle,
                              const gridtune_function *function);

/* Whether gt_derive_live may have something to do. Cheap enough for every launch. */
static inline bool gt_derive_may_be_due(gt_derived_entry *entry)
{
    int64_t left = atomic_load_explicit(&entry->launches_to_wait, memory_order_relaxed);
    if (left == GT_UNTIL_MISMATCHES)
        return gt_derived_wants_another(entry);
    if (left > 0 && left != GT_FOR_EVER)
        atomic_store_explicit(&entry->launches_to_wait, left - 1, memory_order_relaxed);
    return left == 0;
}

/* Captures the launch, which has not been made yet, and tunes on the copy, unless other streams
 * have work: that may be waiting for this launch. It fails in no way that the program need know of:
 * the kernel is then launched as it is. The caller holds the device's lock. `options` has the
 * effort and the budget, and may have `cancel`. */
void gt_derive_live(gt_derived_entry *entry, const gt_launch *launch, unsigned flags,
                    const gridtune_tune_options *options);

#endif
