/* Watches memory of the program's own for the writes of a launch, where there can be no copy.
 *
 * Other streams and threads may write there too, and that must never be undone. So a change counts
 * as the launch's only if it comes during the launch, does not go on by itself, and comes again
 * with another launch. Memory that others change is watched no longer. */
#ifndef GT_VERIFY_WATCH_H
#define GT_VERIFY_WATCH_H

#include "verify/ranges.h"
#include "verify/scanner.h"

/* Set the first four fields, and the rest to zeros. */
typedef struct gt_watch {
    const gt_trial_options *options;
    gt_workspace *workspace;
    cudaStream_t stream;
    gt_holes holes;

    gt_ranges ranges; /* each with its snapshot */
    gt_ranges own;    /* what the latest launch wrote; undone, and watched again unless taken */

    gt_ranges foreign, suspects, retried;
    bool has_run, is_unsettled;
    gt_scanner scanner;
    gt_stretch *table, *table_on_device;
    size_t table_capacity;
    gt_heap heap;
} gt_watch;

/* `run` restores the inputs, launches and waits. It is called once, or twice if memory changes. */
gridtune_status gt_watch_run(gt_watch *watch, gridtune_status (*run)(void *user), void *user);

/* Queues the undoing of whatever a run that failed has left. */
gridtune_status gt_watch_finish(gt_watch *watch);

void gt_watch_close(gt_watch *watch);

#endif
