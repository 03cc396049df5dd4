/* Protects the program's memory during a tune: takes snapshots, and puts them back. */
#ifndef GT_VERIFY_SNAPSHOTS_H
#define GT_VERIFY_SNAPSHOTS_H

#include "verify/undeclared.h"

/* A declared buffer that is neither empty nor SCRATCH. Its copies have no gaps between rows. */
typedef struct gt_saved_buffer {
    gridtune_buffer buffer;
    size_t index; /* in the call */
    gt_region region;
    char *snapshot;
    char *reference; /* the baseline's output, once there is one */
} gt_saved_buffer;

/* Starts as zeros. */
typedef struct gt_snapshots {
    const gt_trial_options *options;
    const gridtune_call *call;
    gt_workspace *workspace;
    gt_heap heap;
    gt_saved_buffer *buffers;
    size_t count;
    gt_undeclared undeclared;   /* over the undeclared memory */
    struct gt_outputs *outputs; /* once the reference has been taken */
    bool has_written;           /* set by whoever launches: the buffers need restoring */
} gt_snapshots;

/* Queues the snapshots. The options, the call and the workspace must outlive the snapshots. */
gridtune_status gt_snapshots_open(gt_snapshots *snapshots, const gt_trial_options *options,
                                  const gridtune_call *call, gt_workspace *workspace);

gridtune_status gt_snapshots_allocate(gt_snapshots *snapshots, size_t bytes, char **data);

/* Queues the restoring of what a launch both reads and writes. It must precede the first launch
 * too, and may then allocate. */
gridtune_status gt_snapshots_restore_inputs(gt_snapshots *snapshots);

/* The same for a run whose output is compared: it also undoes what earlier candidates should not
 * have written, and fills the OUT buffers with the poison. */
gridtune_status gt_snapshots_prepare_check(gt_snapshots *snapshots, unsigned char poison);

/* At the end of the tune: queues the restoring of everything, and reports undeclared writes. Under
 * the audit those give GRIDTUNE_ERROR_UNDECLARED. */
gridtune_status gt_snapshots_restore_all(gt_snapshots *snapshots);

/* Call it once the stream is idle. They need not have opened. */
void gt_snapshots_close(gt_snapshots *snapshots);

#endif
