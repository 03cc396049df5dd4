/* Events, and the clock that they read. */
#include "stand_in/driver/model.h"

#define EVENT_MS 0.002 /* as measured on real GPUs */
enum { MAX_EVENTS = 1 << 16 };

/* Atomic, because a slot passes from one thread to another without a lock. */
struct CUevent_st {
    _Atomic unsigned long long life; /* reset_count() + 1 when it was created; 0 if destroyed */
    _Atomic(CUcontext) context;
    _Atomic(queue *) stream; /* of its last record */
    _Atomic uint64_t position;
    _Atomic double time_ms;
    atomic_long launches, waits;
};

_Thread_local double fake_clock_ms;

/* Not malloc'ed, so that a reset frees them all and a stale handle can be recognised. */
static struct CUevent_st events[MAX_EVENTS];
static atomic_long cursor;

static void require_alive(CUevent event)
{
    if (event->life != reset_count() + 1)
        abort();
}

static mark mark_of(CUevent event)
{
    require_alive(event);
    return (mark){event->stream, event->position};
}

CUresult cuEventCreate(CUevent *created, unsigned flags)
{
    (void)flags;
    TRY(enter_context());
    unsigned long long life = reset_count() + 1;
    for (int tries = 0; tries < MAX_EVENTS; tries++) {
        CUevent event = &events[tally(&cursor, 1) % MAX_EVENTS];
        if (atomic_exchange(&event->life, life) == life)
            continue;
        event->context = current_context();
        event->stream = NULL;
        tally(&fake.live_events, 1);
        *created = event;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventDestroy(CUevent event)
{
    require_alive(event);
    event->life = 0;
    tally(&fake.live_events, -1);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle)
{
    CUresult result;
    require_alive(event);
    TRY(enter_context());
    if (context_of(handle) != event->context)
        return CUDA_ERROR_INVALID_HANDLE;
    queue *stream = accept_work(handle, &result);
    if (!stream)
        return result;
    tally(&fake.events_recorded, 1);
    event->stream = stream;
    event->position = end_of(stream).position;
    event->time_ms = fake_clock_ms += EVENT_MS;
    event->launches = tally(&fake.launches, 0);
    event->waits = tally(&fake.waits, 0);
    return CUDA_SUCCESS;
}

/* It stands for the first stream that is held up, and the work of the others is done. */
CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    (void)context;
    TRY(enter_context());
    TRY(break_captures());
    queue *stream = next_queue(NULL);
    for (; stream && !is_held_up(stream); stream = next_queue(stream))
        run_until(end_of(stream));
    event->stream = stream;
    event->waits = tally(&fake.waits, 0);
    return CUDA_SUCCESS;
}

static bool has_passed(CUevent event)
{
    mark place = mark_of(event);
    if (!place.stream || tally(&fake.waits, 0) != event->waits)
        return true;
    return !is_held_up(place.stream) && tally(&fake.launches, 0) >= event->launches + fake.lag;
}

CUresult cuEventQuery(CUevent event)
{
    TRY(check_captures());
    bool passed = has_passed(event);
    if (passed)
        run_until(mark_of(event));
    TRY(enter());
    return passed ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent stop)
{
    TRY(enter());
    if (!mark_of(start).stream || !mark_of(stop).stream)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!has_run(mark_of(start)) || !has_run(mark_of(stop)))
        return CUDA_ERROR_NOT_READY;
    *ms = (float)(stop->time_ms - start->time_ms);
    return CUDA_SUCCESS;
}
