#include "engine/baseline.h"

#include "engine/checks.h"

/* In log time, where 0.01 is 1%: what a candidate must win by, and what it may lose in a cold
 * cache, which is about the least that can be told from nothing. */
#define MARGIN 0.01
#define COLD_TOLERANCE 0.015
#define COLD_TOLERANCE_MS 1.2e-4 /* if that is more */

#define LEAST_NOISE_MS 1.5e-4 /* of one sample, assumed because a few may agree by chance */
#define CONFIRMED 2.0         /* standard errors */

/* Refilling the L2 cache is no part of a longer kernel's time that matters. */
#define LONGEST_COLD_MS 2.0

enum { MAX_OWN_SAMPLES = 6, MAX_BASELINE_SAMPLES = 12, RUNNERS_UP = 32, MAX_COLD_SAMPLES = 64 };

/* The baseline's samples serve for several candidates in turn. Set `sampling` and zero the rest. */
typedef struct comparison {
    gt_sampling sampling;
    double baseline_ms[MAX_BASELINE_SAMPLES];
    size_t baseline_count, samples;
} comparison;

/* Samples the candidate, between two samples of the baseline while more of those are of use. */
static gridtune_status take_sample(gt_loop *loop, comparison *state, uint32_t candidate,
                                   double *time_ms)
{
    gt_trial *baseline = &loop->problem->trials[GT_BASELINE];
    gt_trial *const order[] = {baseline, &loop->problem->trials[candidate], baseline};
    double times_ms[GT_COUNT(order)];
    bool is_alone = state->baseline_count == MAX_BASELINE_SAMPLES;
    size_t count = is_alone ? 1 : GT_COUNT(order);
    gt_task task = {.kind = GT_SAMPLE, .racing = true, .sampling = state->sampling};
    GT_TRY(gt_run_task(loop, &task, order + is_alone, count, times_ms + is_alone));
    state->samples += count;
    *time_ms = times_ms[1];
    if (!is_alone) {
        state->baseline_ms[state->baseline_count++] = times_ms[0];
        state->baseline_ms[state->baseline_count++] = times_ms[2];
    }
    return GRIDTUNE_OK;
}

/* Takes samples until it is clear whether the candidate beats the baseline, or in a cold cache
 * keeps up with it. One that is rejected meanwhile does neither. */
static gridtune_status compare(gt_loop *loop, comparison *state, uint32_t candidate, bool *passes)
{
    double own_ms[MAX_OWN_SAMPLES];
    for (size_t count = 1; count <= MAX_OWN_SAMPLES; count++) {
        GT_TRY(take_sample(loop, state, candidate, &own_ms[count - 1]));
        *passes = gt_problem_is_open(loop->problem, candidate);
        if (!*passes)
            break;
        gt_summary baseline = gt_summarize(state->baseline_ms, state->baseline_count);
        double gap = log(gt_summarize(own_ms, count).median / baseline.median);
        /* A normal variable's spread is 2.56 standard deviations. */
        double noise = fmax(baseline.spread / 2.56, LEAST_NOISE_MS / baseline.median);
        double error = noise * sqrt(1 / (double)count + 1 / (double)baseline.count);
        double limit = state->sampling == GT_SAMPLING_COLD
                           ? fmax(COLD_TOLERANCE, COLD_TOLERANCE_MS / baseline.median)
                           : -MARGIN;
        *passes = gap < limit;
        if (fabs(gap - limit) > CONFIRMED * error || loop->stopped)
            break;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_beats_baseline(gt_loop *loop, uint32_t candidate, bool *wins)
{
    return compare(loop, &(comparison){.sampling = GT_SAMPLING_FINE}, candidate, wins);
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

static gridtune_status replace_winner(gt_loop *loop, comparison *cold)
{
    uint32_t listed[RUNNERS_UP];
    size_t count = loop->stopped ? 0 : list_runners_up(loop, listed);
    loop->winner = GT_BASELINE;
    for (size_t i = 0; i < count && cold->samples < MAX_COLD_SAMPLES; i++) {
        bool passes;
        GT_TRY(compare(loop, cold, listed[i], &passes));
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
    comparison cold = {.sampling = GT_SAMPLING_COLD};
    GT_TRY(compare(loop, &cold, loop->winner, &holds_up));
    if (holds_up)
        return GRIDTUNE_OK;
    gt_config_text text;
    gt_log(problem->options.logger, GRIDTUNE_LOG_INFO,
           "%s: %s is fastest with its data in the L2 cache, but loses to the baseline otherwise; "
           "set GRIDTUNE_WARM_L2 if launches find their data there",
           problem->options.name, gt_problem_text(problem, loop->winner, &text));
    return replace_winner(loop, &cold);
}
