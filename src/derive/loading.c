#include "derive/loading.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>

/* A launch or a copy that has just been made needs a moment to end. New code is given about as long
 * as loading it takes. After that, looks are short and far between. */
#define FIRST_PATIENCE_MS 0.5
#define PATIENCE_MS 0.02
#define PAUSE_MS 2.0

atomic_uint gt_wanted_count;

static _Atomic(gt_kept_code *) newest;

static bool takes(_Atomic(const void *) *place, const void *owner)
{
    const void *present = NULL;
    return !owner || atomic_compare_exchange_strong(place, &present, owner) || present == owner;
}

/* There is no lock, so two threads may add one image at once. That only wastes a little memory. */
const gt_kept_code *gt_want_code(uint64_t context, const void *owner, gt_span image,
                                 const char *symbol)
{
    gt_kept_code *kept = newest;
    while (kept &&
           !(kept->context == context && kept->size == image.size &&
             memcmp(kept->image, image.data, image.size) == 0 && takes(&kept->owner, owner)))
        kept = kept->older;
    if (kept || !(kept = calloc(1, sizeof *kept + image.size + 1 + strlen(symbol) + 1)))
        return kept;
    *kept = (gt_kept_code){.older = newest, .context = context, .owner = owner, .size = image.size};
    memcpy(kept->image, image.data, image.size);
    stpcpy(kept->image + image.size + 1, symbol);
    gt_wanted_count++;
    while (!atomic_compare_exchange_weak(&newest, &kept->older, kept))
        continue;
    return kept;
}

/* A copy of constants is safe on one stream only, and cudaStreamPerThread differs by thread. */
bool gt_code_takes_stream(const gt_kept_code *code, cudaStream_t stream)
{
    return stream != cudaStreamPerThread &&
           takes(&((gt_kept_code *)code)->stream, stream ? stream : cudaStreamLegacy);
}

/* It always looks twice, so that a thread that was not running still gets its chance. */
static gt_idleness hold_when_idle(const gt_idle_watch *watch, cudaStream_t stream, double limit_ms)
{
    double deadline = gt_now_ms() + limit_ms;
    gt_idleness idleness = watch->hold_if_idle(stream);
    for (bool is_late = false; idleness == GT_BUSY && !is_late;) {
        is_late = gt_now_ms() >= deadline;
        idleness = watch->hold_if_idle(stream);
    }
    return idleness;
}

gt_idleness gt_await_idleness(const gt_idle_watch *watch, cudaStream_t next_to_launch,
                              double limit_ms)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&mode);
    gt_idleness idleness = hold_when_idle(watch, next_to_launch, limit_ms);
    if (idleness == GT_IDLE && watch->release)
        watch->release();
    gt_gpu_swap_capture_mode(&mode);
    return idleness;
}

static bool load_one(gt_kept_code *kept, const gt_idle_watch *watch, cudaStream_t stream,
                     double patience_ms)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&mode);
    bool is_idle = hold_when_idle(watch, stream, patience_ms) == GT_IDLE;
    if (is_idle) {
        kept->error =
            gt_gpu_load_function(kept->image, kept->image + kept->size + 1, &kept->function);
        if (watch->release)
            watch->release();
        kept->is_settled = true;
        gt_wanted_count--;
    }
    gt_gpu_swap_capture_mode(&mode);
    return is_idle;
}

void gt_load_if_idle(const gt_idle_watch *watch, cudaStream_t next_to_launch, bool is_chance)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static _Thread_local const gt_kept_code *newest_seen;
    static _Thread_local double next_look_ms;
    gt_kept_code *kept = newest;
    bool is_new = is_chance || kept != newest_seen;
    if ((!is_new && gt_now_ms() < next_look_ms) || pthread_mutex_trylock(&lock) != 0)
        return;
    newest_seen = kept;
    for (uint64_t context = gt_gpu_context_id(); kept; kept = kept->older)
        if (!kept->is_settled && kept->context == context &&
            !load_one(kept, watch, next_to_launch, is_new ? FIRST_PATIENCE_MS : PATIENCE_MS))
            break;
    pthread_mutex_unlock(&lock);
    next_look_ms = gt_now_ms() + PAUSE_MS;
}
