#include "run/preload/streams.h"

#include "base/clock.h"
#include "base/heap.h"

#include <pthread.h>
#include <stdatomic.h>

#define WAIT_LIMIT_MS 1000.0
enum { MOST_WAITS_IN_VAIN = 3 };

typedef struct known_stream {
    cudaStream_t handle;
    uint64_t context;
} known_stream;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_stream *streams;
static size_t stream_count, stream_capacity;
static atomic_bool has_captured;
static atomic_uint waits_in_vain;

void gt_streams_add(cudaStream_t stream)
{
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

void gt_streams_note_capture(void)
{
    has_captured = true;
}

bool gt_stream_is_captured(cudaStream_t stream)
{
    bool captured;
    return has_captured && (gt_gpu_is_capturing(stream, &captured) != cudaSuccess || captured);
}

/* Asking a captured stream would break its capture. */
static bool is_busy(cudaStream_t stream)
{
    return !gt_stream_is_captured(stream) && gt_gpu_stream_query(stream) == cudaErrorNotReady;
}

static bool any_is_busy(cudaStream_t unused)
{
    (void)unused;
    uint64_t context = gt_gpu_context_id();
    bool busy = is_busy(cudaStreamLegacy) || is_busy(cudaStreamPerThread);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < stream_count && !busy; i++)
        busy = streams[i].context == context && is_busy(streams[i].handle);
    pthread_mutex_unlock(&lock);
    return busy;
}

static bool wait_while(bool (*condition)(cudaStream_t), cudaStream_t stream)
{
    double deadline = gt_now_ms() + (waits_in_vain < MOST_WAITS_IN_VAIN ? WAIT_LIMIT_MS : 0);
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&mode);
    bool busy;
    while ((busy = condition(stream)) && gt_now_ms() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    gt_gpu_swap_capture_mode(&mode);
    if (busy && waits_in_vain < MOST_WAITS_IN_VAIN)
        waits_in_vain++;
    return !busy;
}

bool gt_stream_becomes_idle(cudaStream_t stream)
{
    return wait_while(is_busy, stream);
}

bool gt_context_becomes_idle(void)
{
    return wait_while(any_is_busy, NULL);
}
