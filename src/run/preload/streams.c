#include "run/preload/streams.h"

#include "base/heap.h"
#include "run/preload/process.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct known_stream {
    cudaStream_t handle;
    uint64_t context;
} known_stream;

/* For a driver that cannot tell of a whole context whether it has work. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_stream *streams;
static size_t stream_count, stream_capacity;

static atomic_bool has_green_context;
static atomic_int open_captures;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

void gt_streams_add(cudaStream_t stream)
{
    if (gt_gpu_sees_all_streams())
        return;
    pthread_mutex_lock(&lock);
    known_stream *grown = gt_with_room(streams, stream_count, &stream_capacity, sizeof *grown);
    if (grown) {
        streams = grown;
        streams[stream_count++] = (known_stream){stream, gt_gpu_context_id()};
    }
    pthread_mutex_unlock(&lock);
}

void gt_streams_remove(cudaStream_t stream)
{
    pthread_mutex_lock(&lock);
    for (size_t i = stream_count; i-- > 0;)
        if (streams[i].handle == stream)
            streams[i] = streams[--stream_count];
    pthread_mutex_unlock(&lock);
}

void gt_streams_note_green_context(void)
{
    has_green_context = true;
}

bool gt_streams_may_be_green(void)
{
    return has_green_context;
}

void gt_streams_count_captures(int change)
{
    open_captures += change;
}

/* The driver is asked even if no capture was seen to begin, since a later one may have more ways.
 */
bool gt_stream_is_captured(cudaStream_t stream)
{
    bool captured;
    return (stream || open_captures) &&
           (gt_gpu_is_capturing(stream, &captured) != cudaSuccess || captured);
}

bool gt_work_begin(void)
{
    return gt_process.profile && pthread_rwlock_rdlock(&gate) == 0;
}

void gt_work_end(bool from_begin)
{
    if (from_begin)
        pthread_rwlock_unlock(&gate);
}

static bool a_known_stream_is_busy(void)
{
    uint64_t context = gt_gpu_context_id();
    bool is_busy = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < stream_count && !is_busy; i++)
        is_busy =
            streams[i].context == context && gt_gpu_stream_query(streams[i].handle) != cudaSuccess;
    pthread_mutex_unlock(&lock);
    return is_busy;
}

/* A stream that is being captured may still have earlier work, and cannot be asked. */
static gt_idleness look(void)
{
    if (open_captures || (has_green_context && !gt_gpu_sees_all_streams()))
        return GT_CANNOT_TELL;
    return a_known_stream_is_busy() ? GT_BUSY : gt_gpu_context_idleness();
}

gt_idleness gt_streams_hold_if_idle(cudaStream_t unused)
{
    (void)unused;
    if (pthread_rwlock_trywrlock(&gate) != 0)
        return GT_BUSY;
    gt_idleness idleness = look();
    if (idleness != GT_IDLE)
        gt_streams_release();
    return idleness;
}

void gt_streams_release(void)
{
    pthread_rwlock_unlock(&gate);
}
