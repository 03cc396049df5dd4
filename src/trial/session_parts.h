/* Inside the session: verify/snapshots.c protects the buffers, launch.c launches, stopwatch.c times
 * and verify.c checks. */
#ifndef GT_TRIAL_SESSION_PARTS_H
#define GT_TRIAL_SESSION_PARTS_H

#include "trial/contention.h"
#include "trial/session.h"
#include "verify/snapshots.h"
#include "verify/workspace.h"

/* Spans that are queued before the host waits for them. */
#define GT_GROUP_SPANS 11

typedef struct gt_stopwatch {
    gt_sampling sampling;
    gt_gpu_context context; /* the stream's */
    cudaEvent_t events[GT_GROUP_SPANS][2];
    unsigned ticket;
    unsigned timeouts_left; /* at 0, timing goes on without the gate */
    bool is_calibrated;
    double event_ms; /* what a span with nothing in it reads */
    double pace_ms;  /* the fastest trial's time, which sets the repeats of all that are near it */
    void *l2_filler;
    size_t filler_bytes; /* 0 until a filler has been looked for */
    gt_contention contention;

    /* The space that was last asked about, and whether its launches may follow each other without
     * a restore. */
    const gt_space *examined;
    bool may_repeat;
} gt_stopwatch;

struct gt_session {
    gt_trial_options options;
    const gridtune_call *call; /* the program's, or `own_call` */
    gridtune_call own_call;    /* on a stream of the session's own */
    gt_heap heap;
    enum cudaStreamCaptureMode capture_mode; /* the thread's own, to be put back */
    gt_workspace workspace;
    gt_snapshots snapshots;
    bool cuts_grids; /* so that a kernel must stride, even if its grid covers this extent */
    uint64_t launches;
    const void *launched[GRIDTUNE_MAX_VARIANTS]; /* the latest functions that have been launched */
    size_t launched_count;
    gt_stopwatch stopwatch;
};

/* ---- launch.c ---- */

/* Queues the clearing and the launch. If the trial cannot launch it gets an outcome. After a
 * failure, wait for the stream: that tells whether it was a fault. */
gridtune_status gt_session_launch(gt_session *session, gt_trial *trial, unsigned repeats);

/* Whether the trial's function has been launched, and so is loaded. */
bool gt_session_has_launched(const gt_session *session, const gt_trial *trial);

/* Waits for the stream. A fault is blamed on `suspect`, which may be NULL. */
gridtune_status gt_session_wait(gt_session *session, gt_trial *suspect);

/* Calls `run` as gt_watch_run does, and acts on what the trial wrote in the watched memory: before
 * there is a reference that becomes output, and afterwards it makes the trial wrong. */
gridtune_status gt_session_watch(gt_session *session, gt_trial *trial,
                                 gridtune_status (*run)(void *user), void *user);

/* Whether a trial's first launch must be one of gt_session_run. It has been admitted. */
static inline bool gt_session_is_wary(const gt_session *session)
{
    return session->snapshots.undeclared.watch.ranges.count > 0 ||
           session->snapshots.doubts_sandbox;
}

/* Runs the trial on restored inputs, under the watch, and waits for it. */
gridtune_status gt_session_run(gt_session *session, gt_trial *trial);

void gt_session_reject(gt_session *session, gt_trial *trial, gt_trial_outcome outcome,
                       const char *reason);

/* An NVTX range that names the trial; gt_gpu_range_end closes it. */
void gt_session_begin_range(const gt_session *session, const char *purpose, const gt_trial *trial);

/* ---- stopwatch.c ---- */

gridtune_status gt_stopwatch_open(gt_session *session);
void gt_stopwatch_close(gt_stopwatch *stopwatch);

#endif
