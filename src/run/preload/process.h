/* The state of this process's part in a `gridtune run`. Nothing of it is ever freed: the program
 * may launch until its very end. */
#ifndef GT_RUN_PRELOAD_PROCESS_H
#define GT_RUN_PRELOAD_PROCESS_H

#include "handle/kernel.h"
#include "run/profile.h"
#include "store/derived.h"

typedef struct gt_process_state {
    /* NULL while everything passes through: the run is over, or this is a fork of a process that
     * has used CUDA, in which CUDA no longer works. */
    gt_profile *profile;
    gridtune *tuner;
    const gt_preloaded *preloaded; /* of the caches at the start; NULL if they are too large */
    char folder[PATH_MAX];
} gt_process_state;

extern gt_process_state gt_process __attribute__((visibility("hidden")));

/* Sets the above, once. Returns whether the process takes part. */
bool gt_process_start(void);

/* Whether the caches held a derived winner that matters for a kernel of this name, at the start. */
bool gt_process_has_winner(const char *symbol);

/* How many launches of such a kernel go straight to the driver, before the first is looked at. */
#define GT_ALL_LAUNCHES UINT_MAX
unsigned gt_process_launches_to_pass(const char *symbol);

/* How many launches the original makes before this winner's variants are loaded. */
unsigned gt_process_launches_before_loading(const gt_winner_record *winner);

/* Subtracts one, unless the count is 0 or GT_ALL_LAUNCHES, and returns whether it was above 0. An
 * update that is lost between threads does no harm. */
static inline bool gt_count_down(atomic_uint *launches)
{
    unsigned left = *launches;
    if (left && left != GT_ALL_LAUNCHES)
        atomic_store_explicit(launches, left - 1, memory_order_relaxed);
    return left != 0;
}

/* A zeroed row, or NULL if there is no room. */
gt_profile_row *gt_process_add_row(void);

#endif
