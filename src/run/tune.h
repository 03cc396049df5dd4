/* After the program has ended: tunes its captured launches, the costliest first. */
#ifndef GT_RUN_TUNE_H
#define GT_RUN_TUNE_H

#include "derive/tune.h"
#include "run/groups.h"

typedef struct gt_run_tuning {
    gt_derivation each; /* its budget is for all together, and it must have `cancel` */
    void (*announce)(void *user, gt_heap *heap, const gt_group *next); /* and NULL after each */
    double most_each_ms;                                               /* for one kernel, or 0 */
    const char *folder;
    int64_t retunes_before; /* winners from before this time are tuned again */
} gt_run_tuning;

/* Sets the `capture` of each group that has not been tuned on one, and makes those files whole. */
void gt_choose_captures(gt_groups *groups, const char *folder);

/* What goes wrong becomes a group's reason. */
void gt_tune_groups(gt_groups *groups, const gt_run_tuning *tuning);

/* Afterwards: sets each group's outlook. */
void gt_look_ahead(gt_groups *groups, const gt_run_tuning *tuning);

#endif
