/* Launches trials, waits for them, and tells a trial's failure from the device's or the stream's.
 */
#include "trial/session_parts.h"

#include "gpu/constants.h"
#include "gpu/overlap.h"
#include "space/axes.h"
#include "verify/buffers.h"

#include <stdio.h>

void gt_session_reject(gt_session *session, gt_trial *trial, gt_trial_outcome outcome,
                       const char *reason)
{
    gt_config_text text;
    trial->outcome = outcome;
    trial->reason = gt_heap_string(&session->heap, reason);
    /* It may have been fast only because it did not do the work. */
    session->stopwatch.pace_ms = 0;
    gt_log(session->options.logger, GRIDTUNE_LOG_DEBUG, "%s: rejected %s: %s",
           session->options.name, gt_config_write(trial->space, &trial->config, &text), reason);
}

static gridtune_status report_fault(gt_session *session, gt_trial *suspect, cudaError_t error)
{
    if (!suspect)
        return gt_fail(GRIDTUNE_ERROR_DEVICE_FAULT,
                       "the device has faulted (%s); the process must restart",
                       gt_gpu_error_text(error));
    gt_config_text text;
    gt_session_reject(session, suspect, GT_TRIAL_FAULTED, gt_gpu_error_text(error));
    return gt_fail(GRIDTUNE_ERROR_DEVICE_FAULT,
                   "%s faulted (%s); the buffers are lost and the process must restart",
                   gt_config_write(suspect->space, &suspect->config, &text),
                   gt_gpu_error_text(error));
}

static bool is_due_to_a_capture(cudaError_t error)
{
    return error >= cudaErrorStreamCaptureUnsupported && error <= cudaErrorCapturedEvent;
}

static gridtune_status report_capture(void)
{
    return gt_fail(GRIDTUNE_ERROR_CAPTURING,
                   "a stream capture began during the tune; tune again once it has ended");
}

gridtune_status gt_session_wait(gt_session *session, gt_trial *suspect)
{
    cudaError_t error = gt_gpu_wait(session->call->stream);
    if (gt_gpu_is_fault(error))
        return report_fault(session, suspect, error);
    if (is_due_to_a_capture(error))
        return report_capture();
    return gt_cuda(error, "wait for the stream");
}

void gt_session_begin_range(const gt_session *session, const char *purpose, const gt_trial *trial)
{
    gt_config_text text;
    char name[512];
    snprintf(name, sizeof name, "gridtune %s: %s %.200s", purpose, session->options.name,
             gt_config_write(trial->space, &trial->config, &text));
    gt_gpu_range_begin(name);
}

static const void *function_of(const gt_trial *trial)
{
    return trial->space->variants[trial->config.variant].function.kernel;
}

bool gt_session_has_launched(const gt_session *session, const gt_trial *trial)
{
    for (size_t i = 0; i < session->launched_count && i < GT_COUNT(session->launched); i++)
        if (session->launched[i] == function_of(trial))
            return true;
    return false;
}

static gridtune_status launch_once(gt_session *session, gt_trial *trial, const gridtune_plan *plan)
{
    GT_TRY(gt_buffers_clear_zeroed(&session->snapshots.call));
    const gt_variant *variant = &trial->space->variants[trial->config.variant];
    GT_TRY(
        gt_cuda(gt_gpu_copy_constants(variant->copies, session->call->stream), "copy constants"));
    cudaError_t error = variant->overlaps ? gt_gpu_launch_overlapping(plan, session->call->stream)
                                          : gt_launch_plan(trial->space, session->call, plan);
    if (is_due_to_a_capture(error))
        return report_capture();
    /* A fault is an earlier launch's. But a launcher may return such an error of its own accord. */
    if (gt_gpu_is_fault(error) && gt_gpu_is_fault(gt_gpu_stream_query(session->call->stream)))
        return gt_cuda(error, "launch");
    if (error == cudaSuccess)
        session->launches++;
    else
        gt_session_reject(session, trial, GT_TRIAL_LAUNCH_FAILED, gt_gpu_error_text(error));
    return GRIDTUNE_OK;
}

gridtune_status gt_session_launch(gt_session *session, gt_trial *trial, unsigned repeats)
{
    gt_shape shape = gt_shape_of(trial->space, &trial->config);
    if (session->cuts_grids)
        gt_shape_force_strides(&shape, session->call);
    gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
    gt_refusal refusal = gt_shape_plan(trial->space, &shape, session->call, &plan);
    if (refusal != GT_LEGAL) {
        gt_reason reason;
        gt_session_reject(session, trial, GT_TRIAL_ILLEGAL,
                          gt_refusal_reason(trial->space, &shape, session->call, refusal, &reason));
    } else {
        GT_TRY(gt_sandbox_redirect(&session->snapshots.sandbox, &plan));
    }
    session->snapshots.has_written = true;
    for (unsigned i = 0; i < repeats && trial->outcome == GT_TRIAL_MEASURED; i++)
        GT_TRY(launch_once(session, trial, &plan));
    if (trial->outcome == GT_TRIAL_MEASURED && !gt_session_has_launched(session, trial))
        session->launched[session->launched_count++ % GT_COUNT(session->launched)] =
            function_of(trial);
    return GRIDTUNE_OK;
}

static gridtune_status judge_writes(gt_session *session, gt_trial *trial)
{
    gt_snapshots *snapshots = &session->snapshots;
    const gt_space *space = session->options.space;
    char places[GT_REASON_SIZE / 2], reason[GT_REASON_SIZE];
    gt_text text = gt_text_in(places, sizeof places);
    if (gt_ranges_write_places(&snapshots->undeclared.watch.own, &text) == 0)
        return GRIDTUNE_OK;
    /* A launcher may write more than the watch can see, so it is not trusted with another launch.
     */
    bool fails =
        (space->launcher || session->options.audit) && !(space->flags & GRIDTUNE_FIND_BUFFERS);
    if (!fails && !snapshots->outputs)
        return gt_ranges_move(&snapshots->undeclared.watch.own, &snapshots->undeclared.owned);
    gt_config_text config;
    if (fails || gt_config_equal(&trial->config, &space->baseline))
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "%s changed memory that the call does not declare: %s. That has been "
                       "restored. Declare what the kernel writes there, as INOUT if it reads it "
                       "too, or if it overran its scratch, declare max_blocks",
                       gt_config_write(trial->space, &trial->config, &config), places);
    snprintf(reason, sizeof reason, "it writes what the baseline leaves alone: %s", places);
    trial->writes = 1;
    gt_session_reject(session, trial, GT_TRIAL_WRONG, reason);
    return GRIDTUNE_OK;
}

gridtune_status gt_session_watch(gt_session *session, gt_trial *trial,
                                 gridtune_status (*run)(void *user), void *user)
{
    GT_TRY(gt_snapshots_admit(&session->snapshots, trial->space, &trial->config));
    GT_TRY(gt_watch_run(&session->snapshots.undeclared.watch, run, user));
    return judge_writes(session, trial);
}

typedef struct plain_run {
    gt_session *session;
    gt_trial *trial;
} plain_run;

static gridtune_status run_plainly(void *user)
{
    const plain_run *run = user;
    GT_TRY(gt_snapshots_restore_inputs(&run->session->snapshots));
    gridtune_status queued = gt_session_launch(run->session, run->trial, 1);
    GT_TRY(gt_session_wait(run->session, run->trial));
    return queued;
}

gridtune_status gt_session_run(gt_session *session, gt_trial *trial)
{
    plain_run run = {session, trial};
    bool has_left = false;
    GT_TRY(gt_session_watch(session, trial, run_plainly, &run));
    if (session->snapshots.doubts_sandbox && trial->outcome == GT_TRIAL_MEASURED)
        GT_TRY(gt_snapshots_test_sandbox(&session->snapshots, &has_left));
    return has_left ? gt_session_watch(session, trial, run_plainly, &run) : GRIDTUNE_OK;
}
