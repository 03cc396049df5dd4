/* A session runs trials for one call: it guards the program's buffers, times launches and checks
 * their output. It lives for one tune. It runs any kernel that takes the call's arguments, so that
 * a file sweep can compare builds that it registers one by one.
 *
 * A function that returns GRIDTUNE_ERROR_DEVICE_FAULT leaves a session that can only be closed. */
#ifndef GT_TRIAL_SESSION_H
#define GT_TRIAL_SESSION_H

#include "store/cache.h"
#include "verify/workspace.h"

#define GT_REASON_SIZE 512

typedef struct gt_session gt_session;

/* A candidate, and what the session has learnt of it. Start from gt_trial_of. */
typedef struct gt_trial {
    const gt_space *space;
    gridtune_config config;
    gt_trial_outcome outcome; /* stays GT_TRIAL_MEASURED while nothing is wrong with it */
    const char *reason;       /* otherwise why, or NULL; the session owns it until it closes */
    double estimate_ms;       /* 0 until its first launch */
    bool compared;            /* its output has been compared with the reference */
    int writes; /* of a wrong one: above 0 if it wrote more than the baseline, below 0 if less */
} gt_trial;

static inline gt_trial gt_trial_of(const gt_space *space, const gridtune_config *config)
{
    gt_trial trial = {.space = space, .config = *config};
    return trial;
}

/* Whether trials may run for this call now. Touches nothing. */
gridtune_status gt_session_check(const gt_trial_options *options, const gridtune_call *call);

/* Checks the call and takes a snapshot of its buffers. The call must outlive the session. If its
 * copies alone would take it past the deadline (of gt_now_ms; 0 for none), this or a later function
 * fails with GT_OUT_OF_TIME. */
gridtune_status gt_session_open_by(const gt_trial_options *options, const gridtune_call *call,
                                   double deadline_ms, gt_session **session);

static inline gridtune_status gt_session_open(const gt_trial_options *options,
                                              const gridtune_call *call, gt_session **session)
{
    return gt_session_open_by(options, call, 0, session);
}

/* Restores the buffers and frees the session. Returns `status`, unless restoring fails. NULL is
 * harmless. */
gridtune_status gt_session_close(gt_session *session, gridtune_status status);

/* Runs the baseline of the session's kernel to get the reference. `verifiable` comes back false
 * only for a GRIDTUNE_UNCHECKED kernel. */
gridtune_status gt_session_take_reference(gt_session *session, bool *verifiable);

/* Takes one sample of each trial, in order; a trial may recur. A trial that cannot launch
 * gets an outcome and a time of 0, which is no failure. One that faults gets GT_TRIAL_FAULTED. */
gridtune_status gt_session_sample(gt_session *session, gt_trial *const *trials, size_t count,
                                  double *times_ms);

/* The more precise a sample of a short kernel is, the more launches it averages. */
typedef enum gt_sampling {
    GT_SAMPLING_ROUGH,
    GT_SAMPLING_FINE,
    GT_SAMPLING_FINEST, /* a new session's */
    GT_SAMPLING_COLD    /* one launch after evicting the L2 cache; 0 if there is no room for that */
} gt_sampling;

void gt_session_set_sampling(gt_session *session, gt_sampling sampling);

/* Whether other work has been seen to compete for the GPU while samples were taken. */
bool gt_session_is_contended(const gt_session *session);

/* Runs the trial twice more, and marks it GT_TRIAL_WRONG if its output is not the reference. */
gridtune_status gt_session_verify(gt_session *session, gt_trial *trial);

/* Kernel launches so far. */
uint64_t gt_session_launches(const gt_session *session);

#endif
