/* Notices writes to memory that a call does not declare, by checksums from before the first launch
 * and after the last. With the audit or GRIDTUNE_FIND_BUFFERS it also keeps copies to undo them. */
#ifndef GT_VERIFY_UNDECLARED_H
#define GT_VERIFY_UNDECLARED_H

#include "verify/ranges.h"
#include "verify/scanner.h"

typedef enum gt_undeclared_mode {
    GT_WATCH_OFF,
    GT_WATCH_WARN,  /* within limits that keep it cheap */
    GT_WATCH_AUDIT, /* a write is undone, and fails the tune */
    GT_WATCH_FIND   /* a write is undone, and is output to compare */
} gt_undeclared_mode;

/* Starts as zeros. */
typedef struct gt_undeclared {
    const gt_trial_options *options;
    const gridtune_call *call;
    gt_undeclared_mode mode;
    bool has_started;
    gt_reach reach;
    gt_ranges ranges;
    gt_scanner checksums; /* two slots for each range */
    gt_heap heap;
} gt_undeclared;

/* Finds what the call reaches. Call it before allocating, or a stale pointer may lead to that. */
gridtune_status gt_undeclared_open(gt_undeclared *undeclared, const gt_trial_options *options,
                                   const gridtune_call *call);

/* Queues the first checksums and the copies, unless it has done so. */
gridtune_status gt_undeclared_start(gt_undeclared *undeclared, gt_workspace *workspace);

/* With GT_WATCH_FIND, these queue the restoring of what the baseline writes, or of everything. */
gridtune_status gt_undeclared_restore_written(gt_undeclared *undeclared);
gridtune_status gt_undeclared_restore_found(gt_undeclared *undeclared);

/* After the declared buffers have been restored: reports what changed, and undoes what it can. */
gridtune_status gt_undeclared_finish(gt_undeclared *undeclared);

void gt_undeclared_close(gt_undeclared *undeclared);

#endif
