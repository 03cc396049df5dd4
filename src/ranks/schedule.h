/* Which ranks tune together, and when, so that no two time anything on one GPU at once.
 *
 * Ranks with the same GPU model and key are a crew. Crews whose leaders share a GPU work in
 * different shifts. In a shift, a GPU belongs to the leader that is on it, or else to its lowest
 * rank. */
#ifndef GT_RANKS_SCHEDULE_H
#define GT_RANKS_SCHEDULE_H

#include "kernel/kernel.h"

typedef struct gt_schedule {
    int leader;    /* of this rank's crew; -1 if it sits out */
    int shift;     /* its crew's, from 0; -1 if it sits out */
    int shifts;    /* the same on every rank */
    bool owns_gpu; /* during that shift */
} gt_schedule;

/* Every rank calls this before the team is regrouped. One that passes no kernel sits out. */
gridtune_status gt_schedule_draw(const gridtune_team *team, const gridtune_kernel *kernel,
                                 const gridtune_call *call, gt_schedule *schedule);

#endif
