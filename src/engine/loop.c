#include "engine/loop.h"

#include "base/clock.h"
#include "engine/baseline.h"
#include "engine/checks.h"
#include "engine/record.h"

/* Samples are taken in runs of about this long, between which a tune can be stopped. */
#define RUN_MS 2.0

/* Of a budget, so much is left for checking the winner and committing it to the cache. */
#define ENDING_MS 2.5
#define MOST_FOR_ENDING 0.5

/* A leader is verified at once if it is this far ahead of all that were: were it wrong, it would
 * draw the search after it. Smaller leads wait for the end. */
#define LEAD_TO_VERIFY 0.95

/* Once samples have taken this long, a search that has gained less than this much ends early. */
#define COSTLY_MS 250.0
#define LITTLE_GAIN 1.05

enum {
    CLOSE_RACE_ROUNDS = 4,       /* a race that outlasts these is worth sharper samples */
    CHECKS_AFTER_STOPPING = 4,   /* before falling back on what is verified already */
    LAUNCHES_AFTER_STOPPING = 3, /* about what it takes to verify the winner and restore the data */
    FEWEST_SAMPLES = 3,
    MAX_RUN = 2048
};

static double remaining_ms(const gt_loop *loop)
{
    if (loop->budget_ms == 0)
        return INFINITY;
    double ending_ms = LAUNCHES_AFTER_STOPPING * loop->problem->trials[GT_BASELINE].estimate_ms;
    ending_ms += fmin(ENDING_MS, MOST_FOR_ENDING * loop->budget_ms);
    return loop->started_ms + loop->budget_ms - gt_now_ms() - ending_ms;
}

static int should_stop(void *user)
{
    gt_loop *loop = user;
    if (!loop->stopped && loop->cancel && loop->cancel(loop->user))
        loop->stopped = loop->cancelled = true;
    if (remaining_ms(loop) <= 0)
        loop->stopped = true;
    return loop->stopped;
}

static void report_progress(gt_loop *loop)
{
    uint32_t leader = loop->progress ? gt_search_leader(loop->problem->search) : GT_NO_CANDIDATE;
    if (leader == GT_NO_CANDIDATE)
        return;
    loop->winner = leader;
    loop->progress(loop->user, loop);
}

static gt_sampling sampling_of(const gt_loop *loop, bool racing)
{
    if (loop->race_rounds > CLOSE_RACE_ROUNDS)
        return GT_SAMPLING_FINEST;
    bool is_exhaustive = loop->problem->options.effort == GRIDTUNE_EFFORT_EXHAUSTIVE;
    return racing || is_exhaustive ? GT_SAMPLING_FINE : GT_SAMPLING_ROUGH;
}

/* Takes a sample of each candidate that is still open. */
static gridtune_status sample(gt_loop *loop, const uint32_t *candidates, size_t count, bool racing)
{
    gt_problem *problem = loop->problem;
    gt_trial *trials[MAX_RUN];
    double times_ms[MAX_RUN];
    size_t open = 0;
    for (size_t i = 0; i < count; i++)
        if (gt_problem_is_open(problem, candidates[i]))
            trials[open++] = &problem->trials[candidates[i]];
    if (open == 0)
        return GRIDTUNE_OK;
    gt_task task = {.kind = GT_SAMPLE, .racing = racing, .sampling = sampling_of(loop, racing)};
    GT_TRY(gt_run_task(loop, &task, trials, open, times_ms));
    loop->is_contended = loop->is_contended || task.contended;
    for (size_t i = 0; i < open; i++) {
        uint32_t candidate = (uint32_t)(trials[i] - problem->trials);
        if (!gt_problem_is_open(problem, candidate))
            continue;
        gt_search_tell(problem->search, candidate, times_ms[i]);
        loop->sampled_ms += times_ms[i];
        if (loop->sampled)
            loop->sampled(loop->user, candidate, times_ms[i]);
    }
    return GRIDTUNE_OK;
}

/* How many of these go into the next run. */
static size_t run_length(const gt_loop *loop, const uint32_t *candidates, size_t count, bool racing)
{
    const gt_problem *problem = loop->problem;
    size_t shared = racing ? 0 : loop->runner->shared_limit, length = 0;
    size_t most = !shared ? GT_TASK_TRIALS : shared < MAX_RUN ? shared : MAX_RUN;
    double unknown_ms = problem->trials[GT_BASELINE].estimate_ms, expected_ms = 0;
    double run_ms = fmin(RUN_MS, remaining_ms(loop));
    while (length < count && length < most && (shared || length == 0 || expected_ms < run_ms)) {
        uint32_t candidate = candidates[length++];
        double known_ms = problem->trials[candidate].estimate_ms;
        expected_ms += known_ms > 0 ? known_ms : unknown_ms > 0 ? unknown_ms : RUN_MS;
        /* Its check may take as long as the time limit. */
        if (loop->verifies_all && !problem->notes[candidate].verified)
            break;
    }
    return length;
}

static gridtune_status run_next(gt_loop *loop, gt_search_batch *batch)
{
    size_t length = run_length(loop, batch->candidates, batch->count, batch->racing);
    if (loop->verifies_all)
        GT_TRY(gt_verify(loop, batch->candidates[length - 1]));
    GT_TRY(sample(loop, batch->candidates, length, batch->racing));
    batch->candidates += length;
    batch->count -= length;
    report_progress(loop);
    return GRIDTUNE_OK;
}

static gridtune_status verify_leaders(gt_loop *loop)
{
    while (!should_stop(loop)) {
        uint32_t leader = gt_search_leader(loop->problem->search);
        if (leader == GT_NO_CANDIDATE || loop->problem->notes[leader].verified ||
            gt_median_of(loop->problem, leader) >
                LEAD_TO_VERIFY * gt_median_of(loop->problem, loop->best_verified))
            break;
        GT_TRY(gt_verify(loop, leader));
    }
    return GRIDTUNE_OK;
}

/* Whether more samples would not pay. In a long race, once it is settled whether the baseline
 * stays, the finalists that are left hardly differ. And a slow kernel makes every sample costly,
 * so its search ends if a fair share of the space has shown next to no gain. */
static bool has_little_to_win(const gt_loop *loop)
{
    const gt_problem *problem = loop->problem;
    if (problem->options.effort == GRIDTUNE_EFFORT_EXHAUSTIVE)
        return false;
    if (gt_median_of(problem, GT_BASELINE) <= loop->enough_ms)
        return true;
    bool is_costly = loop->sampled_ms > COSTLY_MS;
    uint32_t leader = gt_search_leader(problem->search);
    if (loop->race_rounds > CLOSE_RACE_ROUNDS + 1) {
        gt_verdict verdict = gt_search_verdict(problem->search);
        return is_costly || (verdict.winner == leader && !verdict.noisy);
    }
    return is_costly && loop->race_rounds == 0 &&
           problem->tried * problem->tried >= 2 * problem->candidates &&
           gt_median_of(problem, GT_BASELINE) < LITTLE_GAIN * gt_median_of(problem, leader);
}

/* The first run goes ahead whatever the budget, so that the baseline has a time. */
static gridtune_status run_batch(gt_loop *loop, gt_search_batch batch)
{
    while (batch.count > 0 && !(loop->problem->tried > 0 && should_stop(loop))) {
        GT_TRY(run_next(loop, &batch));
        loop->has_little_to_win = !batch.racing && has_little_to_win(loop);
        if (loop->has_little_to_win || loop->is_contended)
            break;
    }
    return GRIDTUNE_OK;
}

/* Runs at the start, and again after each winner that has been rejected. */
static gridtune_status run_search(gt_loop *loop)
{
    loop->race_rounds = 0;
    loop->has_little_to_win = false;
    while (!loop->stopped && !loop->is_contended && !loop->has_little_to_win) {
        gt_search_batch batch;
        GT_TRY(gt_compile_queue_next(&loop->queue, loop->problem, loop->call, should_stop, loop,
                                     &batch));
        if (batch.count == 0)
            break;
        uint64_t rejected = loop->problem->rejected;
        loop->race_rounds = batch.racing ? loop->race_rounds + 1 : 0;
        /* Asking is what makes the race judge its last round. */
        loop->has_little_to_win = batch.racing && has_little_to_win(loop);
        if (!loop->has_little_to_win)
            GT_TRY(run_batch(loop, batch));
        GT_TRY(verify_leaders(loop));
        /* A rejection may have started the race afresh. */
        if (loop->problem->rejected != rejected) {
            loop->race_rounds = 0;
            loop->has_little_to_win = false;
        }
    }
    return GRIDTUNE_OK;
}

/* Without a race the search trusts only a wide lead, so a narrow one is tested here. */
static gridtune_status take_verdict(gt_loop *loop, gt_verdict *verdict)
{
    *verdict = gt_search_verdict(loop->problem->search);
    uint32_t leader = gt_search_leader(loop->problem->search);
    bool wins = false;
    if (loop->has_little_to_win && loop->race_rounds == 0 && leader != verdict->winner)
        GT_TRY(gt_beats_baseline(loop, leader, &wins));
    if (wins)
        verdict->winner = leader;
    if (loop->is_contended)
        *verdict = (gt_verdict){GT_BASELINE, .noisy = true};
    return GRIDTUNE_OK;
}

/* A winner that fails its check sends the search on. */
static gridtune_status find_winner(gt_loop *loop, gt_verdict *verdict)
{
    for (unsigned late = 0; late < CHECKS_AFTER_STOPPING; late += loop->stopped) {
        GT_TRY(run_search(loop));
        GT_TRY(take_verdict(loop, verdict));
        if (verdict->winner == GT_NO_CANDIDATE)
            break;
        GT_TRY(gt_verify_winner(loop, verdict->winner));
        if (gt_problem_is_open(loop->problem, verdict->winner))
            return GRIDTUNE_OK;
    }
    *verdict = (gt_verdict){.winner = loop->best_verified};
    return GRIDTUNE_OK;
}

gridtune_status gt_loop_run(gt_loop *loop)
{
    gt_problem *problem = loop->problem;
    gt_trial *baseline = &problem->trials[GT_BASELINE];
    gt_task task = {.kind = GT_TAKE_REFERENCE,
                    .candidate_count = problem->count,
                    .deadline_ms = loop->budget_ms > 0 ? loop->started_ms + loop->budget_ms : 0};
    loop->state = GT_UNFINISHED;
    gridtune_status status = loop->runner->run(loop->runner, &task, &baseline, 1, NULL);
    loop->launches += task.launches;
    if (status == GT_OUT_OF_TIME) {
        gt_log(problem->options.logger, GRIDTUNE_LOG_WARNING, "%s: the baseline stays: %s",
               problem->options.name, gridtune_last_error());
        loop->stopped = true;
        return GRIDTUNE_OK;
    }
    GT_TRY(status);
    loop->verifiable = task.verifiable;
    problem->notes[GT_BASELINE].verified = true;

    gt_verdict verdict;
    GT_TRY(find_winner(loop, &verdict));
    loop->winner = verdict.winner;
    GT_TRY(gt_avoid_cold_loss(loop));
    bool is_unfinished = loop->stopped || problem->is_partial;
    loop->state = is_unfinished ? GT_UNFINISHED : verdict.noisy ? GT_NOISY : GT_FINAL;
    return GRIDTUNE_OK;
}

gridtune_status gt_loop_measure(gt_loop *loop, uint32_t candidate)
{
    GT_TRY(gt_verify(loop, candidate));
    for (size_t i = gt_search_summary(loop->problem->search, candidate).count; i < FEWEST_SAMPLES;
         i++)
        GT_TRY(sample(loop, &candidate, 1, true));
    return GRIDTUNE_OK;
}

gridtune_result gt_loop_result(const gt_loop *loop)
{
    static const gridtune_outcome outcomes[] = {[GT_FINAL] = GRIDTUNE_OUTCOME_TUNED,
                                                [GT_UNFINISHED] = GRIDTUNE_OUTCOME_UNFINISHED,
                                                [GT_NOISY] = GRIDTUNE_OUTCOME_NOISY};
    const gt_problem *problem = loop->problem;
    gt_finding finding = gt_loop_finding(loop);
    gridtune_result result = {.struct_size = sizeof result,
                              .outcome = outcomes[loop->state],
                              .elapsed_ms = gt_now_ms() - loop->started_ms,
                              .tried = problem->tried,
                              .rejected = problem->rejected,
                              .launches = loop->launches};
    gt_result_describe(&result, &finding);
    return result;
}

gt_finding gt_loop_finding(const gt_loop *loop)
{
    return gt_problem_finding(loop->problem, loop->winner, loop->state,
                              loop->verifiable && loop->problem->notes[loop->winner].verified);
}
