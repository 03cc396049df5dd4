/* A derivation from a capture's file, in a thread of its own. It reads, proves and compiles at
 * once, and uses the GPU only when it is given its turn. So the next kernels are made ready while
 * this one is timed. */
#ifndef GT_RUN_JOB_H
#define GT_RUN_JOB_H

#include "derive/tune.h"

typedef struct gt_tune_job gt_tune_job;

/* It copies the derivation, its device and its path, and first brings the file up to date with
 * `facts`. Nothing goes on past the deadline. NULL if it cannot start. */
gt_tune_job *gt_job_start(const gt_derivation *derivation, const gt_launch_facts *facts,
                          double deadline_ms);

/* These two end the job. The first gives it its turn, and replaces `found` with what gt_derive
 * finds. */
gridtune_status gt_job_finish(gt_tune_job *job, double budget_ms, gt_contents *found);
void gt_job_abandon(gt_tune_job *job); /* NULL is harmless */

#endif
