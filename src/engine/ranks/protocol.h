/* The messages between the ranks that tune one key on one model of GPU.
 *
 * The leader's cache decides, and it alone runs the loop, verifies, races the finalists and writes.
 * The others take the samples that it asks for. All of them make every exchange, whatever has
 * failed on any, so none is ever left waiting. */
#ifndef GT_ENGINE_RANKS_PROTOCOL_H
#define GT_ENGINE_RANKS_PROTOCOL_H

#include "engine/ranks/schedule.h"
#include "trial/runner.h"

typedef struct gt_group gt_group;

/* This rank's side of a group, if it is able to take part. It makes no exchange. Free it. */
gridtune_status gt_group_new(const gridtune_team *team, gridtune_kernel *kernel,
                             const gridtune_call *call, gt_group **group);

/* At the start of its round, once the team has been regrouped. */
void gt_group_assign(gt_group *group, const gt_schedule *schedule);

/* On the leader: shares samples among the group's GPUs, and gives times as this GPU would have
 * them. */
gt_runner *gt_group_runner(gt_group *group);

/* On the leader: ends the tune with its status and `answer`, which is plain bytes. */
gridtune_status gt_group_send_answer(gt_group *group, gridtune_status status, void *answer,
                                     size_t size);

/* On the others: takes samples until the tune ends. OK means that the leader's answer has come;
 * `own` is how this rank's trials went. */
gridtune_status gt_group_follow(gt_group *group, gridtune_status *own, void *answer, size_t size);

#endif
