#include "engine/baseline.h"

#include "engine/checks.h"

/* In log time, where 0.01 is 1%: what a candidate must win by. */
#define MARGIN 0.01

#define LEAST_NOISE_MS 1.5e-4 /* of one sample, assumed because a few may agree by chance */
#define CONFIRMED 2.0         /* standard errors */

/* What a candidate may lose in a cold cache: a share of the baseline's time, or a time if that is
 * more. One launch after an eviction differs by about so much from a loop over cold data. */
#define COLD_TOLERANCE 0.015
#define COLD_TOLERANCE_MS 2e-4

/* Refilling the L2 cache is no part of a longer kernel's time that matters. */
#define LONGEST_COLD_MS 2.0

enum { MAX_ROUNDS = 6, RUNNERS_UP = 32 };
enum { COLD_ATTEMPTS = 2, MAX_COLD_SAMPLES = 32 };

/* Samples the candidate between two samples of the baseline, until it is clear which is faster. */
gridtune_status gt_beats_baseline(gt_loop *loop, uint32_t candidate, bool *wins)
{
    gt_trial *trials = loop->problem->trials;
    gt_trial *const order[] = {&trials[GT_BASELINE], &trials[candidate], &trials[GT_BASELINE]};
    double own_ms[MAX_ROUNDS], baseline_ms[2 * MAX_ROUNDS], times_ms[GT_COUNT(order)];
    for (size_t rounds = 1; rounds <= MAX_ROUNDS; rounds++) {
        gt_task task = {.kind = GT_SAMPLE, .racing = true, .sampling = GT_SAMPLING_FINE};
        GT_TRY(gt_run_task(loop, &task, order, GT_COUNT(order), times_ms));
        *wins = gt_problem_is_open(loop->problem, candidate);
        if (!*wins)
            break;
        baseline_ms[2 * rounds - 2] = times_ms[0];
        own_ms[rounds - 1] = times_ms[1];
        baseline_ms[2 * rounds - 1] = times_ms[2];
        gt_summary baseline = gt_summarize(baseline_ms, 2 * rounds);
        double lead = log(baseline.median / gt_summarize(own_ms, rounds).median);
        /* A normal variable's spread is 2.56 standard deviations. */
        double noise = fmax(baseline.spread / 2.56, LEAST_NOISE_MS / baseline.median);
        *wins = lead > MARGIN;
        if (fabs(lead - MARGIN) > CONFIRMED * noise * sqrt(1.5 / (double)rounds) || loop->stopped)
            break;
    }
    return GRIDTUNE_OK;
}

/* The baseline's time, 0 until it is needed, serves for several candidates in turn. */
typedef struct cold_check {
    double baseline_ms;
    double own_ms; /* of the latest candidate */
    unsigned samples;
} cold_check;

static gridtune_status sample_cold(gt_loop *loop, cold_check *cold, uint32_t candidate,
                                   double *time_ms)
{
    gt_trial *trial = &loop->problem->trials[candidate];
    gt_task task = {.kind = GT_SAMPLE, .racing = true, .sampling = GT_SAMPLING_COLD};
    cold->samples++;
    return gt_run_task(loop, &task, &trial, 1, time_ms);
}

/* A median, since one lucky sample would fail every candidate. */
static gridtune_status time_cold_baseline(gt_loop *loop, cold_check *cold)
{
    double times_ms[3];
    for (size_t i = 0; i < GT_COUNT(times_ms); i++)
        GT_TRY(sample_cold(loop, cold, GT_BASELINE, &times_ms[i]));
    cold->baseline_ms = gt_summarize(times_ms, GT_COUNT(times_ms)).median;
    return GRIDTUNE_OK;
}

/* Whether the candidate keeps up with the baseline in a cold cache. A slow sample may be a
 * disturbance, so it gets another. One that is rejected meanwhile fails. */
static gridtune_status check_cold(gt_loop *loop, cold_check *cold, uint32_t candidate, bool *passes)
{
    *passes = false;
    for (int attempt = 0; attempt < COLD_ATTEMPTS && !*passes; attempt++) {
        double own_ms;
        GT_TRY(sample_cold(loop, cold, candidate, &own_ms));
        if (!gt_problem_is_open(loop->problem, candidate))
            break;
        cold->own_ms = own_ms;
        /* The baseline is no faster cold than warm, which may spare its samples. */
        *passes = own_ms < gt_median_of(loop->problem, GT_BASELINE);
        if (*passes)
            break;
        if (cold->baseline_ms == 0)
            GT_TRY(time_cold_baseline(loop, cold));
        *passes = own_ms - cold->baseline_ms <
                  fmax(COLD_TOLERANCE * cold->baseline_ms, COLD_TOLERANCE_MS);
    }
    return GRIDTUNE_OK;
}

/* The fastest of those that seemed to beat the baseline, in order, but for the winner. */
static size_t list_runners_up(const gt_loop *loop, uint32_t listed[RUNNERS_UP])
{
    const gt_problem *problem = loop->problem;
    double limit_ms = exp(-MARGIN) * gt_median_of(problem, GT_BASELINE), times_ms[RUNNERS_UP];
    size_t count = 0;
    for (uint32_t c = 0; c < problem->count; c++) {
        if (!problem->notes[c].tried || !gt_problem_is_open(problem, c) || c == loop->winner)
            continue;
        double time_ms = gt_median_of(problem, c);
        if (time_ms >= (count < RUNNERS_UP ? limit_ms : times_ms[RUNNERS_UP - 1]))
            continue;
        size_t place = count < RUNNERS_UP ? count++ : RUNNERS_UP - 1;
        for (; place > 0 && times_ms[place - 1] > time_ms; place--) {
            times_ms[place] = times_ms[place - 1];
            listed[place] = listed[place - 1];
        }
        times_ms[place] = time_ms;
        listed[place] = c;
    }
    return count;
}

static gridtune_status replace_winner(gt_loop *loop, cold_check *cold)
{
    const gt_problem *problem = loop->problem;
    gt_config_text text;
    gt_log(problem->options.logger, GRIDTUNE_LOG_INFO,
           "%s: %s is fastest with its data in the L2 cache, but loses to the baseline otherwise; "
           "set GRIDTUNE_WARM_L2 if launches find their data there",
           problem->options.name, gt_problem_text(problem, loop->winner, &text));
    uint32_t listed[RUNNERS_UP];
    size_t count = loop->stopped ? 0 : list_runners_up(loop, listed);
    loop->winner = GT_BASELINE;
    for (size_t i = 0; i < count && cold->samples < MAX_COLD_SAMPLES; i++) {
        bool passes;
        GT_TRY(check_cold(loop, cold, listed[i], &passes));
        if (passes)
            GT_TRY(gt_beats_baseline(loop, listed[i], &passes));
        if (passes)
            GT_TRY(gt_verify_winner(loop, listed[i]));
        if (passes && gt_problem_is_open(loop->problem, listed[i])) {
            loop->winner = listed[i];
            break;
        }
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_avoid_cold_loss(gt_loop *loop)
{
    const gt_problem *problem = loop->problem;
    unsigned flags = problem->trials[GT_BASELINE].space->flags;
    if (loop->winner == GT_BASELINE || loop->cancelled ||
        (flags & (GRIDTUNE_COLD_L2 | GRIDTUNE_WARM_L2)) ||
        gt_median_of(problem, loop->winner) > LONGEST_COLD_MS)
        return GRIDTUNE_OK;
    bool holds_up;
    cold_check cold = {0};
    GT_TRY(check_cold(loop, &cold, loop->winner, &holds_up));
    if (!holds_up)
        GT_TRY(replace_winner(loop, &cold));
    if (loop->winner != GT_BASELINE)
        loop->cold = (gt_cold_times){cold.own_ms, cold.baseline_ms};
    return GRIDTUNE_OK;
}

gridtune_status gt_time_cold(gt_loop *loop, uint32_t baseline, gt_cold_times *times)
{
    *times = (gt_cold_times){0};
    if (loop->winner == baseline || loop->cold.winner_ms == 0)
        return GRIDTUNE_OK;
    double baseline_ms = baseline == GT_BASELINE ? loop->cold.baseline_ms : 0;
    if (baseline_ms == 0)
        GT_TRY(sample_cold(loop, &(cold_check){0}, baseline, &baseline_ms));
    if (gt_problem_is_open(loop->problem, baseline))
        *times = (gt_cold_times){loop->cold.winner_ms, baseline_ms};
    return GRIDTUNE_OK;
}
