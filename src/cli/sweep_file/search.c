/* Drives the search over the compile-time and run-time axes together. */
#include "cli/sweep_file/sweep.h"

#include "base/clock.h"
#include "cli/interrupt.h"

#include <math.h>
#include <string.h>

enum { FEWEST_SAMPLES = 3 }; /* of the two baselines that the results are compared with */

static int by_value(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* Makes an axis of the distinct numbers in `column`, one for each trial, and their coordinates. */
static void add_axis(const cli_file_sweep *sweep, gt_search_axis *axis, const double *column,
                     uint16_t *coordinates, size_t stride)
{
    double *values = gt_must_array(sweep->heap, sweep->trial_count, sizeof *values);
    memcpy(values, column, sweep->trial_count * sizeof *values);
    qsort(values, sweep->trial_count, sizeof *values, by_value);
    for (uint32_t i = 0; i < sweep->trial_count; i++)
        if (!axis->count || values[axis->count - 1] != values[i])
            values[axis->count++] = values[i];
    for (uint32_t i = 0; i < sweep->trial_count; i++) {
        const double *found = bsearch(&column[i], values, axis->count, sizeof *values, by_value);
        coordinates[i * stride] = (uint16_t)(found - values);
    }
    axis->values = values;
}

static bool is_ordered(const cli_axis *axis)
{
    for (size_t i = 0; i < axis->count; i++)
        if (isnan(axis->values[i].number))
            return false;
    return true;
}

static void set_axes(const cli_file_sweep *sweep, gt_search_problem *problem)
{
    const cli_file_options *options = &sweep->options;
    const gt_space *space = &sweep->builds[0].space;
    size_t stride = options->axis_count;
    for (unsigned axis = 0; axis < GT_AXIS_USER; axis++)
        stride += gt_axis_exists(space, axis);
    gt_search_axis *axes = gt_must_array(sweep->heap, stride, sizeof *axes);
    uint16_t *coordinates =
        gt_must_array(sweep->heap, sweep->trial_count * stride, sizeof *coordinates);
    double *column = gt_must_array(sweep->heap, sweep->trial_count, sizeof *column);
    size_t count = 0;
    for (; count < options->axis_count; count++) {
        bool ordered = is_ordered(&options->axes[count]);
        for (uint32_t i = 0; i < sweep->trial_count; i++) {
            size_t index = cli_value_index(options, sweep->trials[i].build, count);
            column[i] = ordered ? options->axes[count].values[index].number : (double)index;
        }
        axes[count].name = options->axes[count].name;
        add_axis(sweep, &axes[count], column, coordinates + count, stride);
        if (!ordered)
            axes[count].values = NULL;
    }
    for (unsigned axis = 0; axis < GT_AXIS_USER; axis++) {
        if (!gt_axis_exists(space, axis))
            continue;
        for (uint32_t i = 0; i < sweep->trial_count; i++)
            column[i] = gt_axis_value(&sweep->trials[i].config, axis);
        axes[count].name = gt_axis_name(space, axis);
        add_axis(sweep, &axes[count], column, coordinates + count, stride);
        count++;
    }
    problem->axes = axes;
    problem->axis_count = count;
    problem->coordinates = coordinates;
}

static gridtune_status create_search(cli_file_sweep *sweep)
{
    float *promise = gt_must_array(sweep->heap, sweep->trial_count, sizeof *promise);
    for (uint32_t i = 0; i < sweep->trial_count; i++)
        promise[i] = sweep->trials[i].promise;
    gt_search_problem *problem = gt_must_array(sweep->heap, 1, sizeof *problem);
    *problem = (gt_search_problem){.candidate_count = sweep->trial_count,
                                   .baseline = 0,
                                   .promise = promise,
                                   .effort = sweep->options.effort,
                                   .seed = sweep->options.seed};
    set_axes(sweep, problem);
    GT_TRY(gt_search_create(problem, &sweep->search));
    for (uint32_t i = 0; i < sweep->trial_count; i++)
        if (sweep->trials[i].reason)
            gt_search_reject(sweep->search, i);
    return GRIDTUNE_OK;
}

static int must_stop(void *user)
{
    const cli_file_sweep *sweep = user;
    double budget_ms = sweep->options.budget_ms;
    return cli_interrupted(NULL) || (budget_ms && gt_now_ms() - sweep->started_ms >= budget_ms);
}

/* Compiles the next builds that the batch needs, as many as run side by side. */
static int compile_ahead(cli_file_sweep *sweep, const uint32_t *candidates, size_t count)
{
    size_t room = sweep->options.toolchain.parallel, chosen = 0;
    size_t *builds = gt_must_array(sweep->heap, room, sizeof *builds);
    for (size_t i = 0; i < count && chosen < room; i++) {
        const cli_trial *trial = &sweep->trials[candidates[i]];
        bool needed = !trial->reason && !sweep->builds[trial->build].attempted;
        for (size_t earlier = 0; needed && earlier < chosen; earlier++)
            needed = builds[earlier] != trial->build;
        if (needed)
            builds[chosen++] = trial->build;
    }
    return cli_compile_builds(sweep, builds, chosen);
}

/* A candidate is checked before it is timed, so whatever leads at any moment is right. */
static int take_sample(cli_file_sweep *sweep, cli_trial *trial)
{
    int status = trial->tried ? CLI_DONE : cli_run_trial(sweep, trial, CLI_VERIFY);
    if (status == CLI_DONE)
        status = cli_run_trial(sweep, trial, CLI_SAMPLE);
    /* After a fault, the baseline's shape tells whether the whole build is at fault. */
    cli_trial *first = &sweep->trials[sweep->builds[trial->build].first];
    if (status == CLI_DONE && !sweep->worker.process && !first->tried)
        status = cli_run_trial(sweep, first, CLI_VERIFY);
    return status;
}

static void show_progress(cli_file_sweep *sweep)
{
    sweep->result.elapsed_ms = gt_now_ms() - sweep->started_ms;
    if (sweep->result.elapsed_ms < sweep->progress.next_ms)
        return;
    uint32_t leader = gt_search_leader(sweep->search);
    gt_config_text text;
    if (leader != GT_NO_CANDIDATE)
        sweep->result.time_ms = gt_search_summary(sweep->search, leader).median;
    cli_progress_update(
        &sweep->progress, &sweep->result,
        leader == GT_NO_CANDIDATE ? NULL : cli_trial_text(sweep, &sweep->trials[leader], &text));
}

/* Sets the outcome to unfinished if it has to stop. */
static int run_batch(cli_file_sweep *sweep, gt_search_batch batch)
{
    for (size_t i = 0; i < batch.count; i++) {
        cli_trial *trial = &sweep->trials[batch.candidates[i]];
        int status = CLI_DONE;
        if (!trial->reason && !sweep->builds[trial->build].attempted && !must_stop(sweep))
            status = compile_ahead(sweep, batch.candidates + i, batch.count - i);
        if (must_stop(sweep)) {
            sweep->result.outcome = GRIDTUNE_OUTCOME_UNFINISHED;
            return status;
        }
        if (status != CLI_DONE || (!trial->reason && (status = take_sample(sweep, trial))))
            return status;
        if (!trial->reason)
            gt_search_tell(sweep->search, batch.candidates[i],
                           trial->times_ms[trial->time_count - 1]);
        show_progress(sweep);
    }
    return CLI_DONE;
}

/* The winner is checked a second time, which gives a race condition another chance to show. */
static int find_winner(cli_file_sweep *sweep)
{
    int status = CLI_DONE;
    gt_verdict verdict;
    do {
        gt_search_batch batch;
        while (status == CLI_DONE && sweep->result.outcome == GRIDTUNE_OUTCOME_TUNED &&
               (batch = gt_search_ask(sweep->search)).count)
            status = run_batch(sweep, batch);
        verdict = gt_search_verdict(sweep->search);
        sweep->winner = verdict.winner == GT_NO_CANDIDATE ? 0 : verdict.winner;
        if (status == CLI_DONE)
            status = cli_run_trial(sweep, &sweep->trials[sweep->winner], CLI_VERIFY);
    } while (status == CLI_DONE && sweep->trials[sweep->winner].reason);
    if (verdict.noisy && sweep->result.outcome == GRIDTUNE_OUTCOME_TUNED)
        sweep->result.outcome = GRIDTUNE_OUTCOME_NOISY;
    return status;
}

static int make_sure_of_time(cli_file_sweep *sweep, cli_trial *trial)
{
    int status = CLI_DONE;
    while (status == CLI_DONE && !trial->reason && trial->time_count < FEWEST_SAMPLES)
        status = take_sample(sweep, trial);
    return status;
}

static void summarize(cli_file_sweep *sweep)
{
    for (uint32_t i = 0; i < sweep->trial_count; i++) {
        cli_trial *trial = &sweep->trials[i];
        if (trial->reason)
            continue;
        trial->summary = gt_search_summary(sweep->search, i);
        if (!trial->summary.count)
            trial->summary = gt_summarize(trial->times_ms, trial->time_count);
    }
    sweep->result.time_ms = sweep->trials[sweep->winner].summary.median;
    sweep->result.elapsed_ms = gt_now_ms() - sweep->started_ms;
}

int cli_search_trials(cli_file_sweep *sweep)
{
    sweep->result.outcome = GRIDTUNE_OUTCOME_TUNED;
    sweep->options.toolchain.cancel = must_stop;
    sweep->options.toolchain.user = sweep;
    int status;
    if ((status = cli_exit_status(create_search(sweep))) ||
        (status = make_sure_of_time(sweep, sweep->trials)))
        return status;
    sweep->started_ms = gt_now_ms();
    if ((status = find_winner(sweep)))
        return status;
    /* The header's baseline is the user's launch shape, unless the winning build fails with it. */
    cli_trial *winner = &sweep->trials[sweep->winner];
    cli_trial *usual = &sweep->trials[sweep->builds[winner->build].first];
    if (usual != winner)
        status = make_sure_of_time(sweep, usual);
    sweep->anchor = usual->reason ? winner : usual;
    summarize(sweep);
    return status;
}
