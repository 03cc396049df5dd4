#include "engine/problem.h"

#include "engine/fault_filter.h"
#include "kernel/lookup.h"

#include <stdlib.h>
#include <time.h>

static const char *keep_config(gt_heap *heap, const gt_space *space, const gridtune_config *config)
{
    gt_config_text text;
    return gt_heap_string(heap, gt_config_write(space, config, &text));
}

static gt_trial_record trial_of(gt_heap *heap, const gt_space *space, const gt_candidate *candidate)
{
    const gt_function_limits *limits = &space->variants[candidate->config.variant].limits;
    return (gt_trial_record){.config = keep_config(heap, space, &candidate->config),
                             .reason = "",
                             .registers = limits->registers,
                             .local_bytes = limits->local_bytes,
                             .occupancy = candidate->occupancy};
}

static gridtune_status refuse(gt_contest *contest, const gridtune_call *call,
                              const gt_candidate *candidate)
{
    const gt_space *space = &contest->kernel->space;
    gt_trial_record trial = trial_of(&contest->heap, space, candidate);
    trial.outcome = GT_TRIAL_FAULTED;
    trial.reason = "skipped: it, or one like it, faulted in an earlier tune";
    if (candidate->refusal != GT_LEGAL) {
        gt_shape shape = gt_shape_of(space, &candidate->config);
        gt_reason reason;
        trial.outcome = GT_TRIAL_ILLEGAL;
        trial.reason = gt_heap_string(
            &contest->heap, gt_refusal_reason(space, &shape, call, candidate->refusal, &reason));
    }
    contest->refused[contest->refused_count++] = trial;
    return trial.config && trial.reason ? GRIDTUNE_OK : gt_no_memory();
}

static gridtune_status admit_entrants(gt_contest *contest, const gridtune_call *call)
{
    const gt_candidates *list = &contest->list;
    gt_heap *heap = &contest->heap;
    float *promise = gt_heap_array(heap, list->legal_count, sizeof *promise);
    contest->entrants = gt_heap_array(heap, list->legal_count, sizeof *contest->entrants);
    contest->listed_at = gt_heap_array(heap, list->legal_count, sizeof *contest->listed_at);
    contest->refused = gt_heap_array(heap, list->count, sizeof *contest->refused);
    if (!promise || !contest->entrants || !contest->listed_at || !contest->refused)
        return gt_no_memory();
    gt_suspects suspects = gt_suspects_of(contest);
    uint32_t count = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        const gt_candidate *candidate = &list->items[i];
        if (candidate->refusal != GT_LEGAL ||
            (i != GT_BASELINE && gt_is_suspect(contest, &suspects, &candidate->config))) {
            GT_TRY(refuse(contest, call, candidate));
            continue;
        }
        promise[count] = candidate->promise;
        contest->listed_at[count] = i;
        contest->entrants[count++] = gt_trial_of(&contest->kernel->space, &candidate->config);
    }
    contest->problem.candidate_count = count;
    contest->problem.promise = promise;
    return GRIDTUNE_OK;
}

static gridtune_status describe_axis(gt_contest *contest, unsigned axis, gt_search_axis *described)
{
    const gt_space *space = &contest->kernel->space;
    const gt_values *values = &contest->list.values[axis];
    *described =
        (gt_search_axis){.name = gt_axis_name(space, axis), .count = (uint32_t)values->count};
    if (!gt_axis_is_ordered(space, axis))
        return GRIDTUNE_OK;
    double *numbers = gt_heap_array(&contest->heap, values->count, sizeof *numbers);
    if (!numbers)
        return gt_no_memory();
    for (size_t i = 0; i < values->count; i++)
        numbers[i] = values->items[i];
    described->values = numbers;
    return GRIDTUNE_OK;
}

static uint16_t place_on(const gt_values *values, int value)
{
    const int *found = bsearch(&value, values->items, values->count, sizeof value, gt_order_ints);
    return (uint16_t)(found - values->items);
}

static gridtune_status lay_out_axes(gt_contest *contest)
{
    gt_search_problem *problem = &contest->problem;
    unsigned used[GT_AXIS_COUNT];
    size_t width = 0;
    for (unsigned axis = 0; axis < GT_AXIS_COUNT; axis++)
        if (gt_axis_exists(&contest->kernel->space, axis))
            used[width++] = axis;
    gt_search_axis *axes = gt_heap_array(&contest->heap, width, sizeof *axes);
    uint16_t *rows = gt_heap_array(&contest->heap, problem->candidate_count * width, sizeof *rows);
    if (!axes || !rows)
        return gt_no_memory();
    for (size_t a = 0; a < width; a++) {
        GT_TRY(describe_axis(contest, used[a], &axes[a]));
        for (size_t c = 0; c < problem->candidate_count; c++)
            rows[c * width + a] = place_on(&contest->list.values[used[a]],
                                           gt_axis_value(&contest->entrants[c].config, used[a]));
    }
    problem->axes = axes;
    problem->axis_count = width;
    problem->coordinates = rows;
    return GRIDTUNE_OK;
}

uint32_t gt_contest_find(const gt_contest *contest, const gridtune_config *config)
{
    for (uint32_t i = 0; i < contest->problem.candidate_count; i++)
        if (gt_config_equal(&contest->entrants[i].config, config))
            return i;
    return GT_NO_CANDIDATE;
}

static gridtune_status plant_seeds(gt_contest *contest, const gt_seeds *given)
{
    gt_seeds seeds = *given;
    const gt_shape *neighbour =
        gt_winners_nearest(&contest->kernel->winners, &contest->key, GT_MAX_BUCKET);
    if (neighbour)
        gt_seeds_add(&seeds, &neighbour->config, 0);
    uint32_t *planted = gt_heap_array(&contest->heap, seeds.count, sizeof *planted);
    if (!planted)
        return gt_no_memory();
    for (size_t i = 0; i < seeds.count; i++) {
        uint32_t entrant = gt_contest_find(contest, &seeds.configs[i]);
        /* At this size, its grid may be the covering one. */
        seeds.configs[i].grid_multiple = 0;
        if (entrant == GT_NO_CANDIDATE)
            entrant = gt_contest_find(contest, &seeds.configs[i]);
        if (entrant != GT_NO_CANDIDATE)
            planted[contest->problem.seed_count++] = entrant;
    }
    contest->problem.seeds = planted;
    return GRIDTUNE_OK;
}

static gridtune_status start_record(gt_contest *contest, const gridtune_call *call)
{
    const gt_space *space = &contest->kernel->space;
    gt_winner_record *record = &contest->record;
    record->identity = contest->kernel->identity;
    memcpy(record->extent, call->extent, sizeof record->extent);
    memcpy(record->keys, call->keys, sizeof record->keys);
    record->baseline_config = keep_config(&contest->heap, space, &space->baseline);

    gridtune_config choice;
    record->occupancy_config = gt_occupancy_choice(space, call, &choice) == GRIDTUNE_OK
                                   ? keep_config(&contest->heap, space, &choice)
                                   : "";
    gt_text text = gt_text_in(NULL, 0);
    gt_candidates_write_axes(space, &contest->list, &text);
    char *axes = gt_heap_array(&contest->heap, text.length + 1, 1);
    if (!axes || !record->baseline_config || !record->occupancy_config)
        return gt_no_memory();
    text = gt_text_in(axes, text.length + 1);
    gt_candidates_write_axes(space, &contest->list, &text);
    record->axes = axes;
    return GRIDTUNE_OK;
}

gridtune_status gt_contest_open(gt_contest *contest, gridtune_kernel *kernel,
                                const gridtune_call *call, const gt_seeds *seeds,
                                gridtune_effort effort)
{
    *contest = (gt_contest){.kernel = kernel,
                            .key = gt_key_of(call->extent, call->keys),
                            .problem = {.baseline = GT_BASELINE,
                                        .effort = effort,
                                        .seed = kernel->tuner->settings.seed}};
    gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
    GT_TRY(gt_plan_exactly(kernel, &kernel->baseline, call, &plan));
    GT_TRY(gt_candidates_list(&kernel->space, call, &contest->list));
    if (contest->list.items[GT_BASELINE].refusal != GT_LEGAL)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "prepare accepted the baseline, then rejected it");
    GT_TRY(start_record(contest, call));
    GT_TRY(admit_entrants(contest, call));
    GT_TRY(lay_out_axes(contest));
    GT_TRY(plant_seeds(contest, seeds));
    return gt_search_create(&contest->problem, &contest->search);
}

void gt_contest_free(gt_contest *contest)
{
    gt_search_destroy(contest->search);
    gt_candidates_free(&contest->list);
    gt_heap_free(&contest->heap);
    *contest = (gt_contest){0};
}

gt_finding gt_contest_finding(const gt_contest *contest, uint32_t winner, gt_winner_state state,
                              bool verified)
{
    gt_summary summary = gt_search_summary(contest->search, winner);
    return (gt_finding){.config = contest->entrants[winner].config,
                        .state = state,
                        .verified = verified,
                        .effort = contest->problem.effort,
                        .time_ms = summary.median,
                        .spread = summary.spread,
                        .baseline_ms = gt_search_summary(contest->search, GT_BASELINE).median,
                        .candidates = contest->problem.candidate_count};
}

static gridtune_status record_trials(const gt_contest *contest, gt_heap *heap,
                                     gt_winner_record *record)
{
    gt_trial_record *trials = gt_heap_array(heap, contest->list.count, sizeof *trials);
    if (!trials)
        return gt_no_memory();
    record->trials = trials;
    for (uint32_t i = 0; i < contest->problem.candidate_count; i++) {
        const gt_trial *entrant = &contest->entrants[i];
        gt_summary summary = gt_search_summary(contest->search, i);
        if (entrant->outcome == GT_TRIAL_MEASURED && summary.count == 0)
            continue;
        gt_trial_record trial =
            trial_of(heap, &contest->kernel->space, &contest->list.items[contest->listed_at[i]]);
        trial.outcome = entrant->outcome;
        trial.reason = entrant->reason ? gt_heap_string(heap, entrant->reason) : "";
        if (!trial.config || !trial.reason)
            return gt_no_memory();
        if (entrant->outcome == GT_TRIAL_MEASURED) {
            trial.time_ms = summary.median;
            trial.spread = summary.spread;
            trial.samples = (unsigned)summary.count;
        }
        trials[record->trial_count++] = trial;
    }
    for (size_t i = 0; i < contest->refused_count; i++)
        trials[record->trial_count++] = contest->refused[i];
    return GRIDTUNE_OK;
}

gridtune_status gt_contest_record(const gt_contest *contest, const gt_finding *finding,
                                  double elapsed_ms, gt_heap *heap, gt_winner_record *record)
{
    *record = contest->record;
    record->config = keep_config(heap, &contest->kernel->space, &finding->config);
    record->state = finding->state;
    record->verified = finding->verified;
    record->effort = finding->effort;
    record->time_ms = finding->time_ms;
    record->spread = finding->spread;
    record->baseline_ms = finding->baseline_ms;
    record->candidates = finding->candidates;
    record->tune_ms = elapsed_ms;
    record->tuned_at = time(NULL);
    return record->config ? record_trials(contest, heap, record) : gt_no_memory();
}
