/* The work that each stream holds until something waits for it. */
#include "stand_in/driver/model.h"

enum { MAX_QUEUES = 1024 };

/* A slot is never reused, so a mark stays valid and the array is read without a lock. */
static queue queues[MAX_QUEUES];
static atomic_long opened;
static _Thread_local queue *legacy, *per_thread;

queue *queue_open(CUstream handle, bool is_blocking)
{
    long index = tally(&opened, 1) - 1;
    if (index >= MAX_QUEUES)
        abort();
    queue *stream = &queues[index];
    stream->is_blocking = is_blocking;
    stream->handle = handle ? handle : (CUstream)stream;
    return stream;
}

queue *next_queue(queue *previous)
{
    queue *next = previous ? previous + 1 : queues;
    return next - queues < tally(&opened, 0) ? next : NULL;
}

/* Any other value that a test passes as a stream is taken for a non-blocking one. */
queue *queue_of(CUstream stream)
{
    if (!stream || stream == CU_STREAM_LEGACY)
        return legacy ? legacy : (legacy = queue_open(CU_STREAM_LEGACY, false));
    if (stream == CU_STREAM_PER_THREAD)
        return per_thread ? per_thread : (per_thread = queue_open(stream, true));
    if ((uintptr_t)stream - (uintptr_t)queues < sizeof queues) {
        if (!((queue *)stream)->handle)
            abort();
        return (queue *)stream;
    }
    for (queue *known = next_queue(NULL); known; known = next_queue(known))
        if (known->handle == stream)
            return known;
    return queue_open(stream, false);
}

bool is_legacy(const queue *stream)
{
    return stream == legacy;
}

bool is_held_up(const queue *stream)
{
    const queue *other = stream->held_up_by;
    return stream->is_busy || (other && other->is_busy);
}

void append(queue *stream, work *item)
{
    pthread_mutex_lock(&stream->lock);
    *(stream->first ? &stream->last->next : &stream->first) = item;
    stream->last = item;
    stream->queued++;
    pthread_mutex_unlock(&stream->lock);
}

mark end_of(queue *stream)
{
    return (mark){stream, stream->queued};
}

bool has_run(mark place)
{
    return !place.stream || place.stream->done >= place.position;
}

void depend_on(queue *stream, mark earlier)
{
    if (earlier.stream && is_held_up(earlier.stream))
        stream->held_up_by = earlier.stream->is_busy ? earlier.stream : earlier.stream->held_up_by;
    if (has_run(earlier))
        return;
    work *item = zeroed(sizeof *item);
    item->after = earlier;
    append(stream, item);
}

/* Runs the stream's first item, unless that waits for another stream: then gives what for. */
static mark run_one(mark place)
{
    queue *stream = place.stream;
    mark needed = {0};
    pthread_mutex_lock(&stream->lock);
    work *item = has_run(place) ? NULL : stream->first;
    if (item && !has_run(item->after)) {
        needed = item->after;
    } else if (item) {
        if (item->run && !fake.faulted)
            item->run(item);
        stream->first = item->next;
        stream->done++;
        free(item);
    }
    pthread_mutex_unlock(&stream->lock);
    return needed;
}

void run_until(mark place)
{
    while (!has_run(place))
        for (mark next = place; next.stream;)
            next = run_one(next);
}

void fake_synchronize(void)
{
    for (queue *stream = next_queue(NULL); stream; stream = next_queue(stream))
        run_until(end_of(stream));
}
