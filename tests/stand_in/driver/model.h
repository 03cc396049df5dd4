/* What the files of the scripted driver share. None of it is exported. */
#ifndef GT_TESTS_DRIVER_MODEL_H
#define GT_TESTS_DRIVER_MODEL_H

#include "gpu/driver.h"
#include "stand_in/stand_in.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Older headers lack these. */
/* NOLINTBEGIN(readability-redundant-declaration) */
CUresult cuFuncGetName(const char **name, CUfunction function);
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size);
CUresult cuCtxRecordEvent(CUcontext context, CUevent event);
CUresult cuStreamGetGreenCtx(CUstream handle, struct CUgreenCtx_st **green);
CUresult cuCtxFromGreenCtx(CUcontext *context, struct CUgreenCtx_st *green);
/* NOLINTEND(readability-redundant-declaration) */

#pragma GCC visibility push(hidden)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried_ = (call);                                                                  \
        if (tried_ != CUDA_SUCCESS)                                                                \
            return tried_;                                                                         \
    } while (0)

/* Relaxed, so that counting orders no threads and hides no race from ThreadSanitizer. */
static inline long tally(atomic_long *counter, long change)
{
    return atomic_fetch_add_explicit(counter, change, memory_order_relaxed) + change;
}

static inline void *zeroed(size_t bytes)
{
    void *data = calloc(1, bytes);
    if (!data)
        abort();
    return data;
}

/* ---- devices.c ---- */

/* A counted call starts with one of these, and fails if it is the scripted one or after a fault. */
CUresult enter(void);
CUresult enter_context(void); /* also if the thread has no live context */

void raise_fault(CUresult error);
CUcontext current_context(void); /* NULL if there is none */
CUcontext green_context(void);
unsigned long long reset_count(void);

/* ---- queue.c ---- */

typedef struct queue queue;

/* Everything that a stream held at one moment. */
typedef struct mark {
    queue *stream; /* NULL for nothing */
    uint64_t position;
} mark;

/* The head of a malloc'ed piece of work. */
typedef struct work {
    struct work *next;
    void (*run)(struct work *self); /* NULL if it only waits */
    mark after;
} work;

struct queue {
    pthread_mutex_t lock;
    work *first, *last;
    _Atomic uint64_t queued, done;
    _Atomic(CUstream) handle;    /* NULL once it is destroyed */
    _Atomic(CUcontext) context;  /* NULL for a default stream, which follows the thread's */
    _Atomic(queue *) held_up_by; /* a busy stream that this one has been made to wait for */
    atomic_bool is_blocking, is_busy;

    _Atomic CUstreamCaptureStatus capture;
    _Atomic CUstreamCaptureMode capture_mode;
    _Atomic pthread_t capturer;
};

queue *queue_of(CUstream stream);
queue *queue_open(CUstream handle, bool is_blocking); /* NULL gives it a handle of its own */
queue *next_queue(queue *previous);                   /* the first, given NULL; then NULL */
bool is_legacy(const queue *stream);
bool is_held_up(const queue *stream);

void append(queue *stream, work *item);
void depend_on(queue *stream, mark earlier);
mark end_of(queue *stream);
bool has_run(mark place);
void run_until(mark place);

/* ---- streams.c ---- */

/* Before work is given to a stream. It applies the legacy stream's rules, and gives NULL if the
 * work is not to be done: it is being captured, or `*result` is an error. */
queue *accept_work(CUstream stream, CUresult *result);

/* Accepts and appends, and takes the item over. */
CUresult submit(CUstream stream, work *item);

/* For a call that an ongoing capture may forbid. */
CUresult check_captures(void);

/* For one that any capture forbids, in any mode. */
CUresult break_captures(void);

CUcontext context_of(CUstream stream);

void wait_for_device(void);
void note_gate(queue *stream, gt_gate *gate, unsigned ticket);
void forget_gate(const void *memory);
bool is_gate_closed(const queue *stream);

/* ---- graphs.c ---- */

long count_graph(void); /* gives its number */

/* ---- memory.c ---- */

void release_allocations(void);

/* ---- helpers.c ---- */

const fake_kernel *helper_named(const char *symbol); /* NULL if it is none of helpers.cu */
bool is_helper(const fake_kernel *kernel);
void load_if_helper(const fake_kernel *kernel);
void note_helper_launch(const gridtune_plan *plan, queue *stream);

#pragma GCC visibility pop

#endif
