/* The tuning loop. It asks the search for candidates, has the provider compile them and the runner
 * time them, and verifies what leads. */
#ifndef GT_ENGINE_LOOP_H
#define GT_ENGINE_LOOP_H

#include "engine/compile_queue.h"
#include "trial/runner.h"

typedef struct gt_loop {
    gt_problem *problem;
    gt_runner *runner;
    const gridtune_call *call;
    double started_ms, budget_ms; /* a budget of 0 is no limit */

    /* Every candidate is compared before it is timed, and the winner once more. Otherwise only
     * those that lead are. */
    bool verifies_all;

    double
        enough_ms; /* a baseline that takes no longer ends the search, unless that is exhaustive */

    /* Each may be NULL. */
    int (*cancel)(void *user);
    void (*progress)(void *user, const struct gt_loop *loop); /* `winner` is the leader so far */
    void (*sampled)(void *user, uint32_t candidate, double time_ms);
    void *user;

    /* Results. They start as zeros. */
    uint32_t winner;
    gt_winner_state state;
    bool verifiable, stopped, cancelled;
    uint64_t launches;

    /* The loop's own. */
    gt_compile_queue queue;
    uint32_t best_verified;
    unsigned race_rounds;
    double sampled_ms; /* the sum of the samples */
    bool is_contended; /* other work competes for the GPU */
    bool has_little_to_win;
    gt_cold_times cold; /* those that the winner's check took */
} gt_loop;

/* The caller finishes the runner afterwards, whatever the status. */
gridtune_status gt_loop_run(gt_loop *loop);

/* After the loop: verifies a candidate of a build that is ready, and sees that it has a few
 * samples, unless it is rejected. */
gridtune_status gt_loop_measure(gt_loop *loop, uint32_t candidate);

gt_finding gt_loop_finding(const gt_loop *loop);

/* As the public API reports it. */
gridtune_result gt_loop_result(const gt_loop *loop);

#endif
