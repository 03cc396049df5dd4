/* Streams: the legacy stream's rules, captures, and waiting. */
#include "stand_in/driver/model.h"

static atomic_long captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/* The last gate that this thread queued. */
static _Thread_local struct {
    const queue *stream;
    gt_gate *memory;
    unsigned ticket;
} gate;

void note_gate(queue *stream, gt_gate *memory, unsigned ticket)
{
    gate.stream = stream;
    gate.memory = memory;
    gate.ticket = ticket;
}

void forget_gate(const void *memory)
{
    if (memory == gate.memory)
        gate.memory = NULL;
}

bool is_gate_closed(const queue *stream)
{
    return gate.memory && stream == gate.stream && (int)(gate.memory->opened - gate.ticket) < 0;
}

/* The thread that waits is the one that would have opened the gate. */
static void wait_for(queue *stream)
{
    if (is_gate_closed(stream)) {
        gate.memory->timed_out = 1;
        tally(&fake.gate_timeouts, 1);
    }
    if (stream == gate.stream)
        gate.memory = NULL;
    tally(&fake.stalls, is_held_up(stream));
    run_until(end_of(stream));
}

void wait_for_device(void)
{
    tally(&fake.device_waits, 1);
    for (queue *stream = next_queue(NULL); stream; stream = next_queue(stream))
        wait_for(stream);
}

static bool is_captured(const queue *stream)
{
    return stream->capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult invalidate(queue *stream, CUresult error)
{
    stream->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return error;
}

CUresult check_captures(void)
{
    if (tally(&captures, 0) == 0 || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    for (queue *stream = next_queue(NULL); stream; stream = next_queue(stream)) {
        bool forbids = pthread_equal(stream->capturer, pthread_self())
                           ? stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                           : stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                 thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (is_captured(stream) && forbids)
            return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult break_captures(void)
{
    CUresult result = CUDA_SUCCESS;
    for (queue *stream = next_queue(NULL); stream; stream = next_queue(stream))
        if (is_captured(stream))
            result = invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

static queue *next_blocking(queue *previous)
{
    do
        previous = next_queue(previous);
    while (previous && !previous->is_blocking);
    return previous;
}

/* The legacy stream waits for every blocking one, and they wait for it. */
static CUresult join_implicitly(queue *stream)
{
    if (stream->is_blocking)
        depend_on(stream, end_of(queue_of(NULL)));
    if (!is_legacy(stream))
        return CUDA_SUCCESS;
    for (queue *other = next_blocking(NULL); other; other = next_blocking(other)) {
        if (is_captured(other))
            return invalidate(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        depend_on(stream, end_of(other));
    }
    return CUDA_SUCCESS;
}

queue *accept_work(CUstream handle, CUresult *result)
{
    queue *stream = queue_of(handle);
    if (!is_captured(stream)) {
        *result = join_implicitly(stream);
        return *result == CUDA_SUCCESS ? stream : NULL;
    }
    bool is_valid = stream->capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    tally(&fake.captured, is_valid);
    *result = is_valid ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return NULL;
}

CUresult submit(CUstream handle, work *item)
{
    CUresult result = enter_context();
    queue *stream = result == CUDA_SUCCESS ? accept_work(handle, &result) : NULL;
    if (stream)
        append(stream, item);
    else
        free(item);
    return result;
}

static CUresult check_waitable(queue *stream)
{
    if (is_captured(stream))
        return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(check_captures());
    return join_implicitly(stream);
}

/* The scripted failure comes after the wait, as a fault does. */
CUresult cuStreamSynchronize(CUstream handle)
{
    queue *stream = queue_of(handle);
    TRY(check_waitable(stream));
    tally(&fake.waits, 1);
    wait_for(stream);
    return enter_context();
}

/* Work that was found pending is done by the next query. */
CUresult cuStreamQuery(CUstream handle)
{
    queue *stream = queue_of(handle);
    TRY(enter_context());
    TRY(check_waitable(stream));
    if (is_held_up(stream) || is_gate_closed(stream))
        return CUDA_ERROR_NOT_READY;
    bool was_idle = has_run(end_of(stream));
    run_until(end_of(stream));
    return was_idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    TRY(enter_context());
    queue *stream = queue_open(NULL, !(flags & CU_STREAM_NON_BLOCKING));
    stream->context = current_context();
    *handle = stream->handle;
    tally(&fake.live_streams, 1);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle)
{
    queue_of(handle)->handle = NULL;
    tally(&fake.live_streams, -1);
    return CUDA_SUCCESS;
}

CUcontext context_of(CUstream stream)
{
    CUcontext own = queue_of(stream)->context;
    return own ? own : current_context();
}

/* As the header of CUDA 12.6 has it. */
CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    *context = context_of(handle);
    if (*context == green_context() && fake.driver_version < 12080)
        return CUDA_ERROR_NOT_SUPPORTED;
    return *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamGetGreenCtx(CUstream handle, struct CUgreenCtx_st **green)
{
    *green = context_of(handle) == green_context() ? (struct CUgreenCtx_st *)green_context() : NULL;
    return CUDA_SUCCESS;
}

CUresult create_green(struct CUgreenCtx_st **green, void *resources, CUdevice device,
                      unsigned flags) __asm__("cuGreenCtxCreate");
CUresult create_green(struct CUgreenCtx_st **green, void *resources, CUdevice device,
                      unsigned flags)
{
    (void)resources, (void)device, (void)flags;
    *green = (struct CUgreenCtx_st *)green_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, struct CUgreenCtx_st *green)
{
    *context = (CUcontext)green;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12040
CUresult cuGreenCtxGetDevResource(CUgreenCtx green, CUdevResource *resource, CUdevResourceType type)
{
    (void)green;
    *resource = (CUdevResource){.type = type, .sm.smCount = 2};
    return CUDA_SUCCESS;
}
#endif

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
    queue *stream = queue_of(handle);
    TRY(enter_context());
    for (queue *other = next_blocking(NULL); other; other = next_blocking(other))
        if (is_legacy(stream) && is_captured(other))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = fake.capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : stream->capture;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode earlier = thread_mode;
    thread_mode = *mode;
    *mode = earlier;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode)
{
    fake_begin_capture(handle, (enum cudaStreamCaptureMode)mode);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
    *graph = NULL;
    return fake_end_capture(handle) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

cudaStream_t fake_stream_new(fake_stream_kind kind)
{
    queue *stream = queue_open(NULL, kind == FAKE_BLOCKING);
    stream->context = kind == FAKE_GREEN ? green_context() : NULL;
    return stream->handle;
}

void fake_set_busy(cudaStream_t stream, bool busy)
{
    queue_of(stream)->is_busy = busy;
}

void fake_begin_capture(cudaStream_t handle, enum cudaStreamCaptureMode mode)
{
    queue *stream = queue_of(handle);
    stream->capturer = pthread_self();
    stream->capture_mode = (CUstreamCaptureMode)mode;
    stream->capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    tally(&captures, 1);
    count_graph();
}

bool fake_end_capture(cudaStream_t handle)
{
    tally(&captures, -1);
    return atomic_exchange(&queue_of(handle)->capture, CU_STREAM_CAPTURE_STATUS_NONE) ==
           CU_STREAM_CAPTURE_STATUS_ACTIVE;
}
