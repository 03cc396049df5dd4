/* Protects the program's memory during a tune: takes snapshots, and puts them back. */
#ifndef GT_TRIAL_GUARD_H
#define GT_TRIAL_GUARD_H

#include "kernel/kernel.h"

typedef struct gt_allocation {
    gt_memory kind;
    gt_region region;
} gt_allocation;

/* A buffer that is neither empty nor SCRATCH. */
typedef struct gt_guarded {
    gridtune_buffer buffer;
    size_t index; /* in the call */
    gt_region region;
    gt_allocation snapshot, reference;
    double rms, rms_of_update;
    uint64_t unwritten;    /* elements that the baseline leaves alone */
    bool resembles_poison; /* some that it writes have the poison's value */
} gt_guarded;

/* Starts as zeros. */
typedef struct gt_guard {
    const gt_trial_options *options;
    const gridtune_call *call;
    gt_heap heap;
    gt_guarded *buffers;
    size_t count;
    bool has_written; /* set by whoever launches: the buffers need restoring */
    gt_allocation tally;
} gt_guard;

/* Dense memory for the rows of `like`: on the device if it has room, else on the host. */
gridtune_status gt_guard_allocate(const gt_region *like, gt_allocation *allocation);

/* Queues the snapshots. The options and the call must outlive the guard. */
gridtune_status gt_guard_open(gt_guard *guard, const gt_trial_options *options,
                              const gridtune_call *call);

/* Queues the restoring of what a launch both reads and writes. */
gridtune_status gt_guard_restore_inputs(gt_guard *guard);

/* Queues the restoring of everything, at the end of the tune. */
gridtune_status gt_guard_restore_all(gt_guard *guard);

/* Frees the copies, once the stream is done with them. The guard need not have opened. */
void gt_guard_close(gt_guard *guard);

#endif
