/* A runner carries out the tuning loop's tasks: in this process, in a worker process
 * (capture/worker.h), or across ranks (engine/ranks/protocol.h). */
#ifndef GT_TRIAL_RUNNER_H
#define GT_TRIAL_RUNNER_H

#include "trial/session.h"

/* Trials in one task, unless the runner has a `shared_limit`. */
#define GT_TASK_TRIALS 32

typedef enum gt_task_kind {
    GT_TAKE_REFERENCE, /* comes first; its one trial is the baseline */
    GT_SAMPLE,         /* one sample of each trial, in order; a trial may recur */
    GT_VERIFY          /* of one trial */
} gt_task_kind;

/* It holds no pointer, so that it can be sent to a worker and back. */
typedef struct gt_task {
    gt_task_kind kind;
    uint32_t
        candidate_count; /* with the reference: its trial is the first of an array of so many */
    bool racing;         /* the samples must all come from one GPU */
    gt_sampling sampling;
    double deadline_ms; /* of the first task, as gt_session_open_by takes it */

    /* Results. */
    bool verifiable, contended;
    uint64_t launches;
} gt_task;

typedef struct gt_runner {
    /* Afterwards each trial has its time, or an outcome that says why not. That is no failure. */
    gridtune_status (*run)(struct gt_runner *runner, gt_task *task, gt_trial *const *trials,
                           size_t count, double *times_ms);

    /* Restores the program's data. Returns `status`, unless that fails. The trials' reasons end. */
    gridtune_status (*finish)(struct gt_runner *runner, gridtune_status status);

    bool survives_faults; /* a fault is one trial's outcome, and not the end of the tune */
    size_t shared_limit;  /* samples that it can share among several GPUs at once, or 0 */
} gt_runner;

typedef struct gt_local_runner {
    gt_runner runner;
    const gt_trial_options *options;
    const gridtune_call *call;
    gt_session *session;
} gt_local_runner;

/* Runs trials in this process. It touches nothing until its first task. */
gt_local_runner gt_local_runner_of(const gt_trial_options *options, const gridtune_call *call);

#endif
