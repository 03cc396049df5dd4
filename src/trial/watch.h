/* Notices writes to memory that a call does not declare, by checksums from before the first launch
 * and after the last. With the audit or GRIDTUNE_FIND_BUFFERS it also keeps copies to undo them. */
#ifndef GT_TRIAL_WATCH_H
#define GT_TRIAL_WATCH_H

#include "trial/ranges.h"
#include "trial/scanner.h"

typedef enum gt_watch_mode {
    GT_WATCH_OFF,
    GT_WATCH_WARN,  /* within limits that keep it cheap */
    GT_WATCH_AUDIT, /* a write is undone, and fails the tune */
    GT_WATCH_FIND   /* a write is undone, and is output to compare */
} gt_watch_mode;

/* Starts as zeros. */
typedef struct gt_watch {
    const gt_trial_options *options;
    const gridtune_call *call;
    gt_watch_mode mode;
    bool has_started;
    gt_reach reach;
    gt_ranges ranges;
    gt_scanner checksums; /* two slots for each range */
    gt_heap heap;
} gt_watch;

/* Finds what the call reaches. Call it before allocating, or a stale pointer may lead to that. */
gridtune_status gt_watch_open(gt_watch *watch, const gt_trial_options *options,
                              const gridtune_call *call);

/* Queues the first checksums and the copies, unless it has done so. */
gridtune_status gt_watch_start(gt_watch *watch, gt_workspace *workspace);

/* With GT_WATCH_FIND, these queue the restoring of what the baseline writes, or of everything. */
gridtune_status gt_watch_restore_written(gt_watch *watch);
gridtune_status gt_watch_restore_found(gt_watch *watch);

/* After the declared buffers have been restored: reports what changed, and undoes what it can. */
gridtune_status gt_watch_finish(gt_watch *watch);

void gt_watch_close(gt_watch *watch);

#endif
