/* Protects the program's memory during a tune: takes snapshots, and puts them back. */
#ifndef GT_TRIAL_GUARD_H
#define GT_TRIAL_GUARD_H

#include "trial/watch.h"

/* A declared buffer that is neither empty nor SCRATCH. Its copies have no gaps between rows. */
typedef struct gt_guarded {
    gridtune_buffer buffer;
    size_t index; /* in the call */
    gt_region region;
    char *snapshot;
    char *reference; /* the baseline's output, once there is one */
} gt_guarded;

/* Starts as zeros. */
typedef struct gt_guard {
    const gt_trial_options *options;
    const gridtune_call *call;
    gt_workspace *workspace;
    gt_heap heap;
    gt_guarded *buffers;
    size_t count;
    gt_watch watch;             /* over the undeclared memory */
    struct gt_outputs *outputs; /* once the reference has been taken */
    bool has_written;           /* set by whoever launches: the buffers need restoring */
} gt_guard;

/* Queues the snapshots. The options, the call and the workspace must outlive the guard. */
gridtune_status gt_guard_open(gt_guard *guard, const gt_trial_options *options,
                              const gridtune_call *call, gt_workspace *workspace);

gridtune_status gt_guard_allocate(gt_guard *guard, size_t bytes, char **data);

/* Queues the restoring of what a launch both reads and writes. It must precede the first launch
 * too, and may then allocate. */
gridtune_status gt_guard_restore_inputs(gt_guard *guard);

/* The same for a run whose output is compared: it also undoes what earlier candidates should not
 * have written, and fills the OUT buffers with the poison. */
gridtune_status gt_guard_prepare_check(gt_guard *guard, unsigned char poison);

/* At the end of the tune: queues the restoring of everything, and reports undeclared writes. Under
 * the audit those give GRIDTUNE_ERROR_UNDECLARED. */
gridtune_status gt_guard_restore_all(gt_guard *guard);

/* Call it once the stream is idle. The guard need not have opened. */
void gt_guard_close(gt_guard *guard);

#endif
