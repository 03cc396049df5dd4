/* The session's life: it takes a snapshot of the program's buffers, and always puts it back. */
#include "trial/session_parts.h"

#include "base/input.h"
#include "gpu/helpers.h"
#include "verify/buffers.h"

#include <stdlib.h>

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

/* While any thread captures a blocking stream, all work on the legacy stream fails, and ruins that
 * capture. A blocking stream of our own is ordered with the legacy one, but is not affected. */
static gridtune_status leave_legacy_stream(gt_session *session)
{
    if (session->call->stream && session->call->stream != cudaStreamLegacy)
        return GRIDTUNE_OK;
    cudaStream_t stream;
    GT_TRY(gt_cuda(gt_gpu_stream_create(GT_BLOCKING_STREAM, &stream), "create a stream"));
    gt_copy_in(&session->own_call, session->call);
    session->own_call.stream = stream;
    session->call = &session->own_call;
    return GRIDTUNE_OK;
}

static gridtune_status set_up(gt_session *session)
{
    /* So that a fault in the program's own earlier work is not blamed on a candidate. */
    GT_TRY(gt_session_wait(session, NULL));
    /* Registration has done this, unless the device has been reset since. */
    GT_TRY(gt_cuda(gt_gpu_load_helpers(), "load the library's own kernels"));
    GT_TRY(leave_legacy_stream(session));
    GT_TRY(gt_workspace_open(&session->workspace));
    GT_TRY(gt_stopwatch_open(session));
    return gt_snapshots_open(&session->snapshots, &session->options, session->call,
                             &session->workspace);
}

gridtune_status gt_session_open_by(const gt_trial_options *options, const gridtune_call *call,
                                   double deadline_ms, gt_session **opened)
{
    *opened = NULL;
    GT_TRY(gt_session_check(options, call));
    gt_session *session = calloc(1, sizeof *session);
    if (!session)
        return gt_no_memory();
    session->options = *options;
    session->call = call;
    session->workspace = (gt_workspace){
        .allocator = options->allocator, .stream = call->stream, .deadline_ms = deadline_ms};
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
    gridtune_status status = gt_snapshots_restore_all(&session->snapshots);
    if (session->snapshots.has_written)
        gt_undeclared_report(&session->snapshots.undeclared);
    gridtune_status waited = gt_session_wait(session, NULL);
    /* The copies are about to be freed, so the stream must be done with them. */
    if (waited == GRIDTUNE_ERROR_CUDA)
        waited = gt_session_wait(session, NULL);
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
    gt_snapshots_close(&session->snapshots);
    gt_stopwatch_close(&session->stopwatch);
    gt_workspace_close(&session->workspace);
    gt_gpu_stream_destroy(session->own_call.stream);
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
