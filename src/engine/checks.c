#include "engine/checks.h"

#include "engine/fault_filter.h"

/* Under GRIDTUNE_BITWISE, other launch shapes that must give the same bits as the winner's. */
enum { OTHER_SHAPES_CHECKED = 8 };

double gt_median_of(const gt_problem *problem, uint32_t candidate)
{
    gt_summary summary = gt_search_summary(problem->search, candidate);
    return summary.count ? summary.median : INFINITY;
}

static bool ended_the_worker(const gt_loop *loop, uint32_t candidate)
{
    gt_trial_outcome outcome = loop->problem->trials[candidate].outcome;
    return loop->runner->survives_faults &&
           (outcome == GT_TRIAL_FAULTED || outcome == GT_TRIAL_TIMED_OUT);
}

static gridtune_status note_outcome(gt_loop *loop, uint32_t candidate)
{
    gt_problem *problem = loop->problem;
    const gt_trial *trial = &problem->trials[candidate];
    if (problem->notes[candidate].rejected)
        return GRIDTUNE_OK;
    gt_problem_note_tried(problem, candidate);
    if (gt_problem_is_open(problem, candidate))
        return GRIDTUNE_OK;
    const char *reason = gt_heap_string(&problem->heap, trial->reason ? trial->reason : "");
    if (!reason)
        return gt_no_memory();
    /* The baseline ran for the reference, so the cause is not its configuration. */
    if (candidate == GT_BASELINE)
        return gt_fail(GRIDTUNE_ERROR_CUDA, "the baseline %s: %s",
                       trial->outcome <= GT_TRIAL_LAUNCH_FAILED ? "cannot launch" : "failed",
                       reason);
    gt_problem_reject(problem, candidate, trial->outcome, reason);
    return GRIDTUNE_OK;
}

gridtune_status gt_run_task(gt_loop *loop, gt_task *task, gt_trial *const *trials, size_t count,
                            double *times_ms)
{
    gt_problem *problem = loop->problem;
    gridtune_status status = loop->runner->run(loop->runner, task, trials, count, times_ms);
    loop->launches += task->launches;
    GT_TRY(status);
    for (size_t i = 0; i < count; i++)
        GT_TRY(note_outcome(loop, (uint32_t)(trials[i] - problem->trials)));
    for (size_t i = 0; i < count; i++)
        if (ended_the_worker(loop, (uint32_t)(trials[i] - problem->trials)))
            gt_skip_after_fault(problem, (uint32_t)(trials[i] - problem->trials));
    if (!gt_problem_is_open(problem, loop->best_verified))
        loop->best_verified = GT_BASELINE;
    return GRIDTUNE_OK;
}

static gridtune_status compare(gt_loop *loop, uint32_t candidate)
{
    gt_problem *problem = loop->problem;
    if (problem->notes[candidate].verified || !gt_problem_is_open(problem, candidate))
        return GRIDTUNE_OK;
    gt_trial *trial = &problem->trials[candidate];
    GT_TRY(gt_run_task(loop, &(gt_task){.kind = GT_VERIFY}, &trial, 1, NULL));
    problem->notes[candidate].verified = gt_problem_is_open(problem, candidate);
    return GRIDTUNE_OK;
}

/* The configuration with the launch shape of its space's baseline. */
static gridtune_config with_usual_shape(const gt_trial *trial)
{
    const gridtune_config *baseline = &trial->space->baseline;
    gridtune_config config = trial->config;
    memcpy(config.block, baseline->block, sizeof config.block);
    config.grid_multiple = baseline->grid_multiple;
    config.y_split = baseline->y_split;
    return config;
}

static bool has_usual_shape(const gt_trial *trial)
{
    gridtune_config usual = with_usual_shape(trial);
    return gt_config_equal(&usual, &trial->config);
}

/* Whether two candidates differ in their launch shape alone. */
static bool run_the_same_code(const gt_trial *a, const gt_trial *b)
{
    gridtune_config one = with_usual_shape(a), other = with_usual_shape(b);
    return a->space == b->space && gt_config_equal(&one, &other);
}

/* If one launch shape changes the bits, another that matches does so by chance, and would not with
 * other input. The shape is to blame unless the same code is wrong with the baseline's shape too.
 */
static gridtune_status keep_shape_if_to_blame(gt_loop *loop, uint32_t wrong)
{
    gt_problem *problem = loop->problem;
    const gt_trial *culprit = &problem->trials[wrong];
    gridtune_config config = with_usual_shape(culprit);
    uint32_t usual = gt_problem_find(problem, problem->notes[wrong].build, &config);
    if (usual != GT_NO_CANDIDATE)
        GT_TRY(compare(loop, usual));
    bool blames_code = usual != GT_NO_CANDIDATE && problem->trials[usual].outcome == GT_TRIAL_WRONG;
    for (uint32_t i = 0; i < problem->count; i++) {
        const gt_trial *trial = &problem->trials[i];
        if (!has_usual_shape(trial) && (!blames_code || run_the_same_code(trial, culprit)))
            gt_problem_skip(problem, i, GT_TRIAL_ILLEGAL,
                            "another launch shape changed the bits, so it could match only by "
                            "chance");
    }
    if (!gt_problem_is_open(problem, loop->best_verified))
        loop->best_verified = GT_BASELINE;
    return GRIDTUNE_OK;
}

static bool is_bitwise(const gt_trial *trial)
{
    return trial->space->flags & GRIDTUNE_BITWISE;
}

gridtune_status gt_verify(gt_loop *loop, uint32_t candidate)
{
    gt_problem *problem = loop->problem;
    const gt_trial *trial = &problem->trials[candidate];
    if (!gt_problem_is_open(problem, candidate))
        return GRIDTUNE_OK;
    GT_TRY(compare(loop, candidate));
    if (trial->outcome == GT_TRIAL_WRONG && is_bitwise(trial))
        return keep_shape_if_to_blame(loop, candidate);
    /* The baseline's shape tells whether the whole build is at fault. */
    if (ended_the_worker(loop, candidate))
        return compare(loop, problem->ranges[problem->notes[candidate].build].first);
    if (gt_problem_is_open(problem, candidate) &&
        gt_median_of(problem, candidate) < gt_median_of(problem, loop->best_verified))
        loop->best_verified = candidate;
    return GRIDTUNE_OK;
}

/* Gives a winner that matched by chance the opportunity to be found out. */
static gridtune_status verify_other_shapes(gt_loop *loop, uint32_t winner)
{
    gt_problem *problem = loop->problem;
    gt_build_range range = problem->ranges[problem->notes[winner].build];
    unsigned checked = 0;
    for (uint32_t i = range.first; i < range.end && checked < OTHER_SHAPES_CHECKED; i++) {
        if (!problem->notes[i].tried || has_usual_shape(&problem->trials[i]) || i == winner ||
            !run_the_same_code(&problem->trials[i], &problem->trials[winner]))
            continue;
        checked++;
        GT_TRY(gt_verify(loop, i));
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_verify_winner(gt_loop *loop, uint32_t winner)
{
    const gt_trial *trial = &loop->problem->trials[winner];
    /* A second check gives a race condition another chance to show. */
    if (loop->verifies_all)
        loop->problem->notes[winner].verified = false;
    GT_TRY(gt_verify(loop, winner));
    if (gt_problem_is_open(loop->problem, winner) && is_bitwise(trial) && !has_usual_shape(trial))
        return verify_other_shapes(loop, winner);
    return GRIDTUNE_OK;
}
