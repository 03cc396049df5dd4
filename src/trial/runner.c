#include "trial/runner.h"

static gridtune_status perform(gt_session *session, gt_task *task, gt_trial *const *trials,
                               size_t count, double *times_ms)
{
    switch (task->kind) {
    case GT_TAKE_REFERENCE:
        return gt_session_take_reference(session, &task->verifiable);
    case GT_VERIFY:
        return gt_session_verify(session, trials[0]);
    default:
        gt_session_set_sampling(session, task->sampling);
        return gt_session_sample(session, trials, count, times_ms);
    }
}

static gridtune_status run(gt_runner *runner, gt_task *task, gt_trial *const *trials, size_t count,
                           double *times_ms)
{
    gt_local_runner *local = (gt_local_runner *)runner;
    if (!local->session)
        GT_TRY(gt_session_open_by(local->options, local->call, task->deadline_ms, &local->session));
    uint64_t before = gt_session_launches(local->session);
    gridtune_status status = perform(local->session, task, trials, count, times_ms);
    task->launches += gt_session_launches(local->session) - before;
    task->contended = gt_session_is_contended(local->session);
    return status;
}

static gridtune_status finish(gt_runner *runner, gridtune_status status)
{
    gt_local_runner *local = (gt_local_runner *)runner;
    status = gt_session_close(local->session, status);
    local->session = NULL;
    return status;
}

gt_local_runner gt_local_runner_of(const gt_trial_options *options, const gridtune_call *call)
{
    return (gt_local_runner){{.run = run, .finish = finish}, options, call, NULL};
}
