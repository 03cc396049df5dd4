/* Times launches with events.
 *
 * A sample is one span: an event, one or more launches, an event. The span waits behind a gate
 * until the host has queued all of it, so that the host's speed is not measured. An event costs the
 * device about 2 us, so short kernels are repeated until that is a small part of the span. */
#include "trial/session_parts.h"

#include "base/input.h"

#include <stdlib.h>

#define SPAN_MS 0.1
#define LONG_SPAN_MS 0.33
#define WARM_UP_MS 1.0
#define NEAR_THE_PACE 1.5
#define SHORTEST_MS 1e-6 /* events can read 0, and a time must be positive */
enum { MAX_REPEATS = 48, MAX_WARM_UP_SPANS = 32, TIMEOUTS_ALLOWED = 2 };

typedef struct span {
    gt_trial *trial;
    unsigned repeats;
    double *time_ms;
} span;

static gt_gate *gate_of(const gt_stopwatch *stopwatch)
{
    return stopwatch->gate;
}

static bool has_inout(const gridtune_call *call)
{
    for (size_t i = 0; i < call->buffer_count; i++)
        if (gt_element(call->buffers, i)->role == GRIDTUNE_INOUT)
            return true;
    return false;
}

gridtune_status gt_stopwatch_open(gt_session *session)
{
    gt_stopwatch *stopwatch = &session->stopwatch;
    unsigned flags = session->options.space->flags;
    stopwatch->may_repeat = !(flags & GRIDTUNE_COLD_L2) &&
                            ((flags & GRIDTUNE_REPEATABLE) ||
                             !((flags & GRIDTUNE_FIND_BUFFERS) || has_inout(session->call)));

    /* A blocking launch of the gate would keep the host from opening it. With no pinned memory
     * there is no gate either, and the timing is only less sharp. */
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    if (!(blocking && strcmp(blocking, "1") == 0) &&
        gt_gpu_allocate(GT_PINNED_MEMORY, sizeof(gt_gate), (void **)&stopwatch->gate) ==
            cudaSuccess) {
        *gate_of(stopwatch) = (gt_gate){0};
        stopwatch->timeouts_left = TIMEOUTS_ALLOWED;
    }
    if (!(flags & GRIDTUNE_COLD_L2))
        return GRIDTUNE_OK;
    size_t bytes = 2 * session->options.space->device.l2_bytes;
    stopwatch->l2_filler = (gt_region){NULL, bytes, 1, bytes};
    cudaError_t error = gt_gpu_allocate(GT_DEVICE_MEMORY, bytes, &stopwatch->l2_filler.data);
    if (error == cudaErrorMemoryAllocation)
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM, "GRIDTUNE_COLD_L2 needs %zu bytes on the device",
                       bytes);
    return gt_cuda(error, "allocate memory to evict the L2 cache");
}

void gt_stopwatch_close(gt_stopwatch *stopwatch)
{
    for (size_t i = 0; i < GT_MAX_SPANS; i++) {
        gt_gpu_event_destroy(stopwatch->events[i][0]);
        gt_gpu_event_destroy(stopwatch->events[i][1]);
    }
    gt_gpu_free(GT_PINNED_MEMORY, stopwatch->gate);
    gt_gpu_free(GT_DEVICE_MEMORY, stopwatch->l2_filler.data);
}

static gridtune_status queue_launches(gt_session *session, const span *timed, cudaEvent_t events[2])
{
    cudaStream_t stream = session->call->stream;
    GT_TRY(gt_cuda(gt_gpu_event_record(events[0], stream), "record an event"));
    GT_TRY(gt_session_launch(session, timed->trial, timed->repeats));
    return gt_cuda(gt_gpu_event_record(events[1], stream), "record an event");
}

static gridtune_status queue_span(gt_session *session, const span *timed, cudaEvent_t events[2],
                                  bool gated)
{
    gt_stopwatch *stopwatch = &session->stopwatch;
    cudaStream_t stream = session->call->stream;
    for (int i = 0; i < 2; i++)
        if (!events[i])
            GT_TRY(gt_cuda(gt_gpu_event_create(&events[i]), "create an event"));
    GT_TRY(gt_guard_restore_inputs(&session->guard));
    if (stopwatch->l2_filler.data)
        GT_TRY(gt_cuda(gt_gpu_fill(&stopwatch->l2_filler, 0, stream), "evict the L2 cache"));
    if (!gated)
        return queue_launches(session, timed, events);

    gt_gate *gate = gate_of(stopwatch);
    gridtune_status status =
        gt_cuda(gt_gpu_gate(gate, ++stopwatch->ticket, stream), "queue the gate");
    if (status == GRIDTUNE_OK)
        status = queue_launches(session, timed, events);
    gate->opened = stopwatch->ticket;
    return status;
}

static gridtune_status read_span(gt_stopwatch *stopwatch, const span *timed, cudaEvent_t events[2])
{
    *timed->time_ms = 0;
    if (timed->trial->outcome != GT_TRIAL_MEASURED)
        return GRIDTUNE_OK;
    double span_ms;
    GT_TRY(gt_cuda(gt_gpu_elapsed(events[0], events[1], &span_ms), "read an event"));
    stopwatch->busy_ms += span_ms;
    *timed->time_ms = fmax(span_ms / timed->repeats, SHORTEST_MS);
    return GRIDTUNE_OK;
}

/* A fault makes every call after it fail, so it beats whatever else went wrong. Only the last gate
 * that was passed tells which of several spans it was in. */
static gridtune_status finish_spans(gt_session *session, const span *spans, size_t count,
                                    unsigned first_ticket, gridtune_status queued)
{
    gridtune_status status = gt_session_wait(session, count == 1 ? spans[0].trial : NULL);
    if (status == GRIDTUNE_ERROR_DEVICE_FAULT && count > 1) {
        unsigned running = gate_of(&session->stopwatch)->passed - first_ticket;
        return gt_session_wait(session, running < count ? spans[running].trial : NULL);
    }
    return status == GRIDTUNE_OK ? queued : status;
}

/* There are several spans only if they are gated. */
static gridtune_status run_spans(gt_session *session, const span *spans, size_t count, bool gated)
{
    gt_stopwatch *stopwatch = &session->stopwatch;
    unsigned first_ticket = stopwatch->ticket + 1;
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; i < count && status == GRIDTUNE_OK; i++) {
        gt_session_begin_range(session, "trial", spans[i].trial);
        status = queue_span(session, &spans[i], stopwatch->events[i], gated);
        gt_gpu_range_end();
        if (gated && gate_of(stopwatch)->timed_out)
            break;
    }
    GT_TRY(finish_spans(session, spans, count, first_ticket, status));
    if (gated && gate_of(stopwatch)->timed_out)
        return GRIDTUNE_OK;
    for (size_t i = 0; i < count; i++)
        GT_TRY(read_span(stopwatch, &spans[i], stopwatch->events[i]));
    return GRIDTUNE_OK;
}

/* One time-out may be a host thread that was put aside. More mean that something waits for the
 * device while the gate is closed: a launcher that synchronizes, or a module that loads. */
static gridtune_status time_spans(gt_session *session, const span *spans, size_t count)
{
    gt_stopwatch *stopwatch = &session->stopwatch;
    while (stopwatch->timeouts_left > 0) {
        GT_TRY(run_spans(session, spans, count, true));
        if (!gate_of(stopwatch)->timed_out)
            return GRIDTUNE_OK;
        gate_of(stopwatch)->timed_out = 0;
        if (--stopwatch->timeouts_left == 0)
            gt_log(session->options.logger, GRIDTUNE_LOG_INFO,
                   "%s: its launches wait for the device, so they are timed without the gate",
                   session->options.name);
    }
    for (size_t i = 0; i < count; i++)
        GT_TRY(run_spans(session, &spans[i], 1, false));
    return GRIDTUNE_OK;
}

static void note_times(gt_stopwatch *stopwatch, const span *spans, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double time_ms = *spans[i].time_ms;
        if (time_ms == 0)
            continue;
        spans[i].trial->estimate_ms = time_ms;
        if (stopwatch->pace_ms == 0 || time_ms < stopwatch->pace_ms)
            stopwatch->pace_ms = time_ms;
    }
}

/* Close rivals get the same repeats, so that the events' cost is the same part of each. */
static unsigned repeats_of(const gt_stopwatch *stopwatch, const gt_trial *trial)
{
    if (!stopwatch->may_repeat)
        return 1;
    bool is_near = trial->estimate_ms < NEAR_THE_PACE * stopwatch->pace_ms;
    double span_ms = stopwatch->has_long_spans ? LONG_SPAN_MS : SPAN_MS;
    double repeats = span_ms / (is_near ? stopwatch->pace_ms : trial->estimate_ms);
    return (unsigned)fmin(fmax(repeats, 1), MAX_REPEATS);
}

void gt_session_lengthen_spans(gt_session *session, bool lengthen)
{
    session->stopwatch.has_long_spans = lengthen;
}

static bool was_launched(const gt_stopwatch *stopwatch, const gt_trial *trial)
{
    const void *function = trial->space->variants[trial->config.variant].function.kernel;
    for (size_t i = 0; i < stopwatch->launched_count && i < GT_COUNT(stopwatch->launched); i++)
        if (stopwatch->launched[i] == function)
            return true;
    return false;
}

gridtune_status gt_stopwatch_run_plainly(gt_session *session, gt_trial *trial)
{
    gt_stopwatch *stopwatch = &session->stopwatch;
    double time_ms;
    GT_TRY(run_spans(session, &(span){trial, 1, &time_ms}, 1, false));
    if (trial->outcome == GT_TRIAL_MEASURED && !was_launched(stopwatch, trial))
        stopwatch->launched[stopwatch->launched_count++ % GT_COUNT(stopwatch->launched)] =
            trial->space->variants[trial->config.variant].function.kernel;
    return GRIDTUNE_OK;
}

/* An idle GPU runs its first launches slowly. */
static gridtune_status warm_up(gt_session *session, gt_trial *trial)
{
    gt_stopwatch *stopwatch = &session->stopwatch;
    double time_ms;
    span warming = {trial, repeats_of(stopwatch, trial), &time_ms};
    for (int i = 0; i < MAX_WARM_UP_SPANS && stopwatch->busy_ms < WARM_UP_MS; i++)
        GT_TRY(run_spans(session, &warming, 1, false));
    stopwatch->busy_ms = fmax(stopwatch->busy_ms, WARM_UP_MS);
    return GRIDTUNE_OK;
}

/* Alone, so that a fault names it. The time counts as a sample if a span would hold no more. */
static gridtune_status launch_first(gt_session *session, gt_trial *trial, double *time_ms)
{
    gt_stopwatch *stopwatch = &session->stopwatch;
    /* A function's first launch may load code or grow the local memory, and either waits for the
     * device. A launcher may use other functions for each candidate. */
    if (trial->space->launcher || !was_launched(stopwatch, trial))
        GT_TRY(gt_stopwatch_run_plainly(session, trial));
    if (trial->outcome != GT_TRIAL_MEASURED)
        return GRIDTUNE_OK;
    bool was_warm = stopwatch->busy_ms >= WARM_UP_MS;
    span first = {trial, 1, time_ms};
    GT_TRY(time_spans(session, &first, 1));
    note_times(stopwatch, &first, 1);
    if (trial->outcome != GT_TRIAL_MEASURED)
        return GRIDTUNE_OK;
    if (!was_warm || repeats_of(stopwatch, trial) > 1)
        *time_ms = 0;
    return was_warm ? GRIDTUNE_OK : warm_up(session, trial);
}

gridtune_status gt_session_sample(gt_session *session, gt_trial *const *trials, size_t count,
                                  double *times_ms)
{
    for (size_t i = 0; i < count; i++) {
        times_ms[i] = 0;
        if (trials[i]->outcome == GT_TRIAL_MEASURED && trials[i]->estimate_ms == 0)
            GT_TRY(launch_first(session, trials[i], &times_ms[i]));
    }
    for (size_t next = 0; next < count;) {
        span spans[GT_MAX_SPANS];
        size_t queued = 0;
        for (; next < count && queued < GT_MAX_SPANS; next++)
            if (trials[next]->outcome == GT_TRIAL_MEASURED && times_ms[next] == 0)
                spans[queued++] = (span){
                    trials[next], repeats_of(&session->stopwatch, trials[next]), &times_ms[next]};
        if (queued > 0)
            GT_TRY(time_spans(session, spans, queued));
        note_times(&session->stopwatch, spans, queued);
    }
    return GRIDTUNE_OK;
}
