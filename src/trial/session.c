/* The session's life: it takes a snapshot of the program's buffers, and always puts it back. */
#include "trial/session_parts.h"

#include "base/input.h"
#include "space/axes.h"
#include "trial/buffers.h"

#include <stdio.h>
#include <stdlib.h>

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

gridtune_status gt_session_fault(gt_session *session, gt_trial *suspect, cudaError_t error)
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

gridtune_status gt_session_wait(gt_session *session, gt_trial *suspect)
{
    cudaError_t error = gt_gpu_wait(session->call->stream);
    /* A fault fails every later call too, which tells it from any other error. */
    if (error != cudaSuccess && gt_gpu_wait(session->call->stream) != cudaSuccess)
        return gt_session_fault(session, suspect, error);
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
    }
    session->guard.has_written = true;
    for (unsigned i = 0; i < repeats && trial->outcome == GT_TRIAL_MEASURED; i++) {
        GT_TRY(gt_buffers_clear_zeroed(session->call));
        cudaError_t error = gt_launch_plan(trial->space, session->call, &plan);
        if (error == cudaSuccess)
            session->launches++;
        else
            gt_session_reject(session, trial, GT_TRIAL_LAUNCH_FAILED, gt_gpu_error_text(error));
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_session_check(const gt_trial_options *options, const gridtune_call *call)
{
    GT_TRY(gt_buffers_check(call));
    if (call->buffer_count == 0 &&
        !(options->space->flags & (GRIDTUNE_UNCHECKED | GRIDTUNE_FIND_BUFFERS)))
        return gt_fail(
            GRIDTUNE_ERROR_UNDECLARED,
            "the call declares no buffer, so trials would overwrite the program's data; "
            "declare what the kernel writes, or set GRIDTUNE_FIND_BUFFERS or GRIDTUNE_UNCHECKED");
    cudaError_t pending = gt_pending_error(options->space);
    if (pending != cudaSuccess)
        return gt_fail(GRIDTUNE_ERROR_PENDING,
                       "an earlier CUDA error is pending (%s); handle it with cudaGetLastError",
                       gt_gpu_error_text(pending));
    GT_TRY(gt_check_device(options->device));
    bool capturing;
    GT_TRY(gt_cuda(gt_gpu_is_capturing(call->stream, &capturing), "use the call's stream"));
    if (capturing)
        return gt_fail(GRIDTUNE_ERROR_CAPTURING,
                       "a stream cannot be timed during a capture; tune before it begins");
    return GRIDTUNE_OK;
}

static gridtune_status set_up(gt_session *session)
{
    /* So that a fault in the program's own earlier work is not laid on a candidate. */
    GT_TRY(gt_session_wait(session, NULL));
    GT_TRY(gt_workspace_open(&session->workspace));
    GT_TRY(gt_stopwatch_open(session));
    return gt_guard_open(&session->guard, &session->options, session->call, &session->workspace);
}

gridtune_status gt_session_open(const gt_trial_options *options, const gridtune_call *call,
                                gt_session **opened)
{
    *opened = NULL;
    GT_TRY(gt_session_check(options, call));
    gt_session *session = calloc(1, sizeof *session);
    if (!session)
        return gt_no_memory();
    session->options = *options;
    session->call = call;
    session->capture_mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&session->capture_mode);
    gt_gpu_range_begin("gridtune tuning");
    gridtune_status status = set_up(session);
    if (status != GRIDTUNE_OK)
        return gt_session_close(session, status);
    *opened = session;
    return GRIDTUNE_OK;
}

static gridtune_status restore_all(gt_session *session)
{
    gridtune_status status = gt_guard_restore_all(&session->guard);
    gridtune_status waited = gt_session_wait(session, NULL);
    return waited == GRIDTUNE_OK ? status : waited;
}

gridtune_status gt_session_close(gt_session *session, gridtune_status status)
{
    if (!session)
        return status;
    if (status != GRIDTUNE_ERROR_DEVICE_FAULT) {
        /* Lost data is worse news than whatever ended the tune. */
        gridtune_status restored = restore_all(session);
        status = restored == GRIDTUNE_OK ? status : restored;
    }
    gt_guard_close(&session->guard);
    gt_stopwatch_close(&session->stopwatch);
    gt_workspace_close(&session->workspace);
    gt_gpu_range_end();
    gt_gpu_swap_capture_mode(&session->capture_mode);
    gt_heap_free(&session->heap);
    free(session);
    return status;
}

uint64_t gt_session_launches(const gt_session *session)
{
    return session->launches;
}
