/* Puts variants' code into a context, but only while that is idle: see gpu/idle.h. Until then the
 * code is wanted, and any launch may find the moment. It stays loaded as long as its context, since
 * a graph or a queued launch may use it after its tuner has closed. */
#ifndef GT_DERIVE_LOADING_H
#define GT_DERIVE_LOADING_H

#include "base/span.h"
#include "gpu/idle.h"

#include <stdatomic.h>

typedef struct gt_kept_code {
    struct gt_kept_code *older;
    uint64_t context;
    _Atomic(const void *) owner;
    /* If it has copies of constants, two streams would write them at once, so the first keeps it.
     */
    _Atomic(const void *) stream;
    atomic_bool is_settled; /* and then the next two are set */
    cudaKernel_t function;
    cudaError_t error;
    size_t size;
    char image[]; /* and after it a NUL and the symbol */
} gt_kept_code;

/* The context's copy of the image's one kernel, which is wanted if it is new. A function's
 * attributes are shared by all who launch it, so an owner is whatever decides those; with NULL, the
 * first to ask will be. NULL when memory is short. */
const gt_kept_code *gt_want_code(uint64_t context, const void *owner, gt_span image,
                                 const char *symbol);

/* Whether code that has copies of constants may run on this stream. */
bool gt_code_takes_stream(const gt_kept_code *code, cudaStream_t stream);

extern atomic_uint gt_wanted_count __attribute__((visibility("hidden")));

/* Cheap enough for every launch. */
static inline bool gt_code_is_wanted(void)
{
    return atomic_load_explicit(&gt_wanted_count, memory_order_relaxed) != 0;
}

/* How to find the current context idle. */
typedef struct gt_idle_watch {
    gt_idleness (*hold_if_idle)(cudaStream_t next_to_launch);
    void (*release)(void); /* after GT_IDLE. NULL if other threads cannot be held off */
} gt_idle_watch;

/* Loads what is wanted in the current context, if that is idle or about to be. For code that it has
 * tried before it looks only now and then, unless this is a good or a last chance. */
void gt_load_if_idle(const gt_idle_watch *watch, cudaStream_t next_to_launch, bool is_chance);

/* Looks again and again while the answer is GT_BUSY, and holds nothing in the end. */
gt_idleness gt_await_idleness(const gt_idle_watch *watch, cudaStream_t next_to_launch,
                              double limit_ms);

#endif
