/* Which ranks tune together, and when, so that no two time anything on one GPU at once.
 *
 * Ranks with the same GPU model and key are a group, which the lowest of them leads. Groups whose
 * leaders share a GPU tune in different rounds. In a round, a GPU is used by the leader that is on
 * it, or else by its lowest rank. */
#ifndef GT_ENGINE_RANKS_SCHEDULE_H
#define GT_ENGINE_RANKS_SCHEDULE_H

#include "handle/kernel.h"

typedef struct gt_schedule {
    int leader;    /* of this rank's group; -1 if it has nothing to tune */
    int round;     /* its group's, from 0; -1 likewise */
    int rounds;    /* the same on every rank */
    bool owns_gpu; /* during that round */
} gt_schedule;

/* Every rank calls this before the team is regrouped. One with nothing to tune passes no kernel. */
gridtune_status gt_schedule_make(const gridtune_team *team, const gridtune_kernel *kernel,
                                 const gridtune_call *call, gt_schedule *schedule);

#endif
