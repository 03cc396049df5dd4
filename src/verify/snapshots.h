/* Protects the program's memory during a tune: gives trials copies where it can, and elsewhere
 * takes snapshots and puts them back. */
#ifndef GT_VERIFY_SNAPSHOTS_H
#define GT_VERIFY_SNAPSHOTS_H

#include "verify/sandbox.h"
#include "verify/undeclared.h"

/* A declared buffer that is neither empty nor SCRATCH. Its snapshot and its reference have no gaps
 * between rows. */
typedef struct gt_saved_buffer {
    gridtune_buffer buffer; /* as the program gave it */
    size_t index;           /* in the call */
    gt_region region;       /* where trials have it */
    char *snapshot;
    char *reference; /* for the baseline's output */
} gt_saved_buffer;

/* Starts as zeros. */
typedef struct gt_snapshots {
    const gt_trial_options *options;
    gridtune_call call; /* with the buffers where trials have them */
    gt_workspace *workspace;
    gt_heap heap;
    gt_saved_buffer *buffers;
    size_t count;
    gt_footprint footprint;
    gt_sandbox sandbox;
    gt_undeclared undeclared;
    struct gt_outputs *outputs; /* once the reference has been taken */
    bool has_written;           /* set by whoever launches: the buffers need restoring */
    bool doubts_sandbox;        /* see gt_snapshots_test_sandbox */
} gt_snapshots;

/* Queues the snapshots. The options, the call and the workspace must outlive the snapshots. */
gridtune_status gt_snapshots_open(gt_snapshots *snapshots, const gt_trial_options *options,
                                  const gridtune_call *call, gt_workspace *workspace);

gridtune_status gt_snapshots_allocate(gt_snapshots *snapshots, size_t bytes, char **data);

/* Before a trial's first launch: protects the undeclared memory that it may write. From then on the
 * program's allocator may not be asked. */
gridtune_status gt_snapshots_admit(gt_snapshots *snapshots, const gt_space *space,
                                   const gridtune_config *config);

/* Without PTX, only a first launch shows whether the kernel has other ways to the declared buffers
 * than its arguments. If it has, this restores them, and trials go on without the sandbox. */
gridtune_status gt_snapshots_test_sandbox(gt_snapshots *snapshots, bool *has_left);

/* Queues the restoring of what a launch both reads and writes. */
gridtune_status gt_snapshots_restore_inputs(gt_snapshots *snapshots);

/* The same for a run whose output is compared: it also undoes what earlier candidates should not
 * have written, and fills the OUT buffers with the poison. */
gridtune_status gt_snapshots_prepare_check(gt_snapshots *snapshots, unsigned char poison);

/* At the end of the tune: queues the restoring of all that is the program's. */
gridtune_status gt_snapshots_restore_all(gt_snapshots *snapshots);

/* Call it once the stream is idle. They need not have opened. */
void gt_snapshots_close(gt_snapshots *snapshots);

#endif
