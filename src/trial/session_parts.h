/* Inside the session: guard.c protects the buffers, stopwatch.c times and verify.c checks. */
#ifndef GT_TRIAL_SESSION_PARTS_H
#define GT_TRIAL_SESSION_PARTS_H

#include "trial/guard.h"
#include "trial/session.h"
#include "trial/workspace.h"

/* Spans that are queued before the host waits for them. */
#define GT_MAX_SPANS 32

typedef struct gt_stopwatch {
    gt_gate *gate;
    gt_region l2_filler;
    cudaEvent_t events[GT_MAX_SPANS][2];
    unsigned ticket;
    unsigned timeouts_left; /* at 0, timing goes on without the gate */
    bool may_repeat, has_long_spans;
    double pace_ms; /* the fastest trial's time, which sets the repeats of all that are near it */
    double busy_ms; /* of the GPU so far, for the warm-up */
    const void *launched[GRIDTUNE_MAX_VARIANTS]; /* functions whose first launch is behind them */
    size_t launched_count;
} gt_stopwatch;

struct gt_session {
    gt_trial_options options;
    const gridtune_call *call;
    gt_heap heap;
    enum cudaStreamCaptureMode capture_mode; /* the thread's own, to be put back */
    gt_workspace workspace;
    gt_guard guard;
    bool cuts_grids; /* so that a kernel must stride, even if its grid covers this extent */
    uint64_t launches;
    gt_stopwatch stopwatch;
};

/* Queues the clearing and the launch. If the trial cannot launch it gets an outcome. */
gridtune_status gt_session_launch(gt_session *session, gt_trial *trial, unsigned repeats);

/* Waits for the stream. A fault is laid on `suspect`, which may be NULL. */
gridtune_status gt_session_wait(gt_session *session, gt_trial *suspect);
gridtune_status gt_session_fault(gt_session *session, gt_trial *suspect, cudaError_t error);

void gt_session_reject(gt_session *session, gt_trial *trial, gt_trial_outcome outcome,
                       const char *reason);

/* An NVTX range that names the trial; gt_gpu_range_end closes it. */
void gt_session_begin_range(const gt_session *session, const char *purpose, const gt_trial *trial);

gridtune_status gt_stopwatch_open(gt_session *session);
void gt_stopwatch_close(gt_stopwatch *stopwatch);

/* Runs the trial once, alone and with no gate, and waits for it. */
gridtune_status gt_stopwatch_run_plainly(gt_session *session, gt_trial *trial);

#endif
