/* Lets the program's own launches settle a close race. Once a run has judged a winner, the finalist
 * that was about as fast is stored in its place for the next run, and the better of the two stays.
 */
#ifndef GT_RUN_RIVALS_H
#define GT_RUN_RIVALS_H

#include "run/groups.h"

/* Starts as zeros, and lasts for all the runs of a command. */
typedef struct gt_rivals {
    gt_contents waiting; /* as gt_derivation.rival gets them */
    gt_contents parked;  /* the winners that their rivals have replaced for now */
} gt_rivals;

/* After a run's winners have been confirmed or withdrawn, and before more are tuned. */
gridtune_status gt_rivals_advance(gt_rivals *rivals, gt_groups *groups);

/* A race that was not run leaves the first winner in place. */
void gt_rivals_close(gt_rivals *rivals, gridtune *tuner);

#endif
