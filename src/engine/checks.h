/* Inside the loop: verification, and what follows from a candidate's failure. */
#ifndef GT_ENGINE_CHECKS_H
#define GT_ENGINE_CHECKS_H

#include "engine/loop.h"

/* Infinite if the candidate has no sample. */
double gt_median_of(const gt_problem *problem, uint32_t candidate);

/* Has the runner carry out the task, and rejects the candidates that failed in it. */
gridtune_status gt_run_task(gt_loop *loop, gt_task *task, gt_trial *const *trials, size_t count,
                            double *times_ms);

/* Afterwards the candidate is verified or rejected. */
gridtune_status gt_verify(gt_loop *loop, uint32_t candidate);

/* Likewise, with the further checks that a winner must pass. */
gridtune_status gt_verify_winner(gt_loop *loop, uint32_t winner);

#endif
