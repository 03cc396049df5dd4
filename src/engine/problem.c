/* Opens a problem: lists the candidates of its builds, and admits those that can launch. */
#include "engine/problem.h"

#include "engine/fault_filter.h"
#include "engine/layout.h"
#include "handle/lookup.h"
#include "handle/source.h"
#include "space/candidates.h"

#include <stdlib.h>

/* More than the fault filter ever lets a program meet. */
enum { MAX_FAULTS_READ = 256 };

static const char *refusal_text(gt_problem *problem, const gt_trial *trial,
                                const gridtune_call *call, gt_refusal refusal)
{
    gt_shape shape = gt_shape_of(trial->space, &trial->config);
    gt_reason reason;
    const char *text = gt_refusal_reason(trial->space, &shape, call, refusal, &reason);
    return text == reason.text ? gt_heap_string(&problem->heap, text) : text;
}

/* How many blocks are resident depends on the registers, which only a compiled build knows. */
static bool may_launch(const gt_build *build, gt_refusal refusal)
{
    return refusal == GT_LEGAL ||
           (refusal == GT_REFUSED_FEW_RESIDENT && build->state == GT_BUILD_PENDING);
}

/* A candidate takes under a microsecond to list, so this spends about a sixth of the budget. */
static gt_subset affordable(const gt_problem_options *options)
{
    enum { FEWEST = 1024, EACH_MS = 200 };
    double most = fmax(FEWEST, EACH_MS * options->budget_ms);
    bool is_limited = options->budget_ms > 0 && most < GRIDTUNE_MAX_CANDIDATES;
    return (gt_subset){is_limited ? (size_t)most : 0, options->seeds.configs, options->seeds.count,
                       options->seed};
}

/* There is one for each space. */
static uint32_t list_count(const gt_provider *provider)
{
    return provider->builds_are_variants ? 1 : provider->build_count;
}

static uint32_t build_of(const gt_provider *provider, uint32_t list, const gt_candidate *item)
{
    return provider->builds_are_variants ? item->config.variant : list;
}

static gridtune_status list_builds(gt_problem *problem, const gridtune_call *call,
                                   gt_candidates *lists)
{
    const gt_provider *provider = problem->options.provider;
    for (uint32_t b = 0; b < list_count(provider); b++) {
        if (provider->builds[b].state == GT_BUILD_LEFT_OUT)
            continue;
        GT_TRY(gt_candidates_list_some(provider->builds[b].space, call,
                                       affordable(&problem->options), &lists[b]));
        problem->is_partial = problem->is_partial || lists[b].is_partial;
        problem->listed += (uint32_t)lists[b].count;
        /* A baseline outside the space is one more. */
        if (problem->listed > GRIDTUNE_MAX_CANDIDATES + 1)
            return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                           "there are more than %d candidates; narrow an axis",
                           GRIDTUNE_MAX_CANDIDATES);
        for (size_t i = 0; i < lists[b].count; i++) {
            const gt_candidate *item = &lists[b].items[i];
            problem->count +=
                may_launch(&provider->builds[build_of(provider, b, item)], item->refusal);
        }
    }
    return GRIDTUNE_OK;
}

static gridtune_status number_candidates(gt_problem *problem, const gridtune_call *call,
                                         const gt_candidates *lists)
{
    const gt_provider *provider = problem->options.provider;
    problem->trials = gt_heap_array(&problem->heap, problem->listed, sizeof *problem->trials);
    problem->notes = gt_heap_array(&problem->heap, problem->listed, sizeof *problem->notes);
    problem->ranges = gt_heap_array(&problem->heap, provider->build_count, sizeof *problem->ranges);
    if (!problem->trials || !problem->notes || !problem->ranges)
        return gt_no_memory();
    uint32_t next_legal = 0, next_refused = problem->count;
    for (uint32_t list = 0; list < list_count(provider); list++) {
        for (size_t i = 0; i < lists[list].count; i++) {
            const gt_candidate *item = &lists[list].items[i];
            uint32_t b = build_of(provider, list, item);
            gt_build_range *range = &problem->ranges[b];
            range->first = range->end > range->first ? range->first : next_legal;
            bool is_legal = may_launch(&provider->builds[b], item->refusal);
            uint32_t number = is_legal ? next_legal++ : next_refused++;
            range->end = next_legal;
            gt_trial *trial = &problem->trials[number];
            *trial = gt_trial_of(provider->builds[b].space, &item->config);
            problem->notes[number] =
                (gt_notes){.build = b, .occupancy = item->occupancy, .promise = item->promise};
            if (is_legal)
                continue;
            trial->outcome = GT_TRIAL_ILLEGAL;
            if (!(trial->reason = refusal_text(problem, trial, call, item->refusal)))
                return gt_no_memory();
        }
    }
    problem->candidates = problem->count;
    return GRIDTUNE_OK;
}

static gridtune_status list_candidates(gt_problem *problem, const gridtune_call *call)
{
    uint32_t builds = list_count(problem->options.provider);
    gt_candidates *lists = calloc(builds, sizeof *lists);
    if (!lists)
        return gt_no_memory();
    gridtune_status status = list_builds(problem, call, lists);
    if (status == GRIDTUNE_OK)
        status = number_candidates(problem, call, lists);
    if (status == GRIDTUNE_OK && lists[0].count > 0 && lists[0].items[0].refusal != GT_LEGAL)
        status = gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the baseline cannot launch: %s",
                         problem->trials[problem->count].reason);
    for (uint32_t b = 0; b < builds; b++)
        gt_candidates_free(&lists[b]);
    free(lists);
    return status;
}

static gridtune_status find_seeds(gt_problem *problem)
{
    gt_seeds seeds = problem->options.seeds;
    uint32_t build = problem->options.seed_build;
    uint32_t *found = gt_heap_array(&problem->heap, seeds.count, sizeof *found);
    if (!found)
        return gt_no_memory();
    for (size_t i = 0; i < seeds.count; i++) {
        uint32_t candidate = gt_problem_find(problem, build, &seeds.configs[i]);
        /* At this size, its grid may be the covering one. */
        seeds.configs[i].grid_multiple = 0;
        if (candidate == GT_NO_CANDIDATE)
            candidate = gt_problem_find(problem, build, &seeds.configs[i]);
        if (candidate != GT_NO_CANDIDATE)
            found[problem->layout.seed_count++] = candidate;
    }
    problem->layout.seeds = found;
    return GRIDTUNE_OK;
}

static gridtune_status admit_ready(gt_problem *problem, uint32_t build, const gridtune_call *call)
{
    const gt_space *space = problem->options.provider->builds[build].space;
    gridtune_config choice;
    gt_skip_stored_faults(problem, build);
    if (gt_occupancy_choice(space, call, &choice) != GRIDTUNE_OK)
        return GRIDTUNE_OK;
    problem->ranges[build].occupancy_choice =
        gt_heap_copy(&problem->heap, &choice, 1, sizeof choice);
    return problem->ranges[build].occupancy_choice ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status gt_problem_admit(gt_problem *problem, uint32_t build, const gridtune_call *call)
{
    const gt_build *compiled = &problem->options.provider->builds[build];
    for (uint32_t i = problem->ranges[build].first; i < problem->ranges[build].end; i++) {
        if (compiled->state == GT_BUILD_FAILED) {
            gt_problem_note_tried(problem, i);
            gt_problem_reject(problem, i, GT_TRIAL_COMPILE_FAILED, compiled->failure);
            continue;
        }
        gt_candidate assessed = gt_candidate_of(compiled->space, call, &problem->trials[i].config);
        problem->notes[i].occupancy = assessed.occupancy;
        if (assessed.refusal == GT_LEGAL)
            continue;
        const char *reason = refusal_text(problem, &problem->trials[i], call, assessed.refusal);
        if (!reason)
            return gt_no_memory();
        gt_problem_reject(problem, i, GT_TRIAL_ILLEGAL, reason);
    }
    return compiled->state == GT_BUILD_READY ? admit_ready(problem, build, call) : GRIDTUNE_OK;
}

/* The heap may hold the provider already. */
static gridtune_status set_up(gt_problem *problem, const gt_problem_options *options,
                              const gridtune_call *call)
{
    problem->options = *options;
    problem->layout = (gt_search_problem){.baseline = GT_BASELINE,
                                          .effort = options->effort,
                                          .is_online = options->is_online,
                                          .seed = options->seed};
    memcpy(problem->extent, call->extent, sizeof problem->extent);
    memcpy(problem->keys, call->keys, sizeof problem->keys);
    GT_TRY(list_candidates(problem, call));
    GT_TRY(gt_lay_out(problem));
    GT_TRY(find_seeds(problem));
    GT_TRY(gt_search_create(&problem->layout, &problem->search));
    for (uint32_t b = 0; b < options->provider->build_count; b++)
        if (options->provider->builds[b].state == GT_BUILD_READY)
            GT_TRY(admit_ready(problem, b, call));
    return GRIDTUNE_OK;
}

gridtune_status gt_problem_open(gt_problem *problem, const gt_problem_options *options,
                                const gridtune_call *call)
{
    *problem = (gt_problem){0};
    return set_up(problem, options, call);
}

/* All of a handle's precompiled variants are one build, which is ready. */
static gt_provider *provider_of_kernel(gt_heap *heap, gridtune_kernel *kernel)
{
    gridtune_config faults[MAX_FAULTS_READ];
    size_t count = gt_winners_faults(&kernel->winners, faults, MAX_FAULTS_READ);
    gt_build build = {.label = "",
                      .space = &kernel->space,
                      .faults = gt_heap_copy(heap, faults, count, sizeof *faults),
                      .fault_count = count};
    if (!build.faults)
        return NULL;
    if (kernel->builds)
        return gt_source_provider(heap, kernel, &build);
    gt_provider provider = {gt_heap_copy(heap, &build, 1, sizeof build), .build_count = 1};
    return provider.builds ? gt_heap_copy(heap, &provider, 1, sizeof provider) : NULL;
}

gridtune_status gt_problem_of_kernel(gt_problem *problem, gridtune_kernel *kernel,
                                     const gridtune_call *call, gt_problem_options options)
{
    *problem = (gt_problem){0};
    gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
    GT_TRY(gt_plan_exactly(kernel, &kernel->baseline, call, &plan));
    options.name = kernel->identity.kernel;
    options.logger = gt_kernel_logger(kernel);
    options.provider = provider_of_kernel(&problem->heap, kernel);
    options.seed = kernel->tuner->settings.seed;
    gt_key key = gt_key_of(call->extent, call->keys);
    const gt_shape *neighbour = gt_winners_nearest(&kernel->winners, &key, GT_MAX_BUCKET);
    if (neighbour)
        gt_seeds_add(&options.seeds, &neighbour->config, 0);
    return options.provider ? set_up(problem, &options, call) : gt_no_memory();
}

void gt_problem_free(gt_problem *problem)
{
    gt_search_destroy(problem->search);
    gt_heap_free(&problem->heap);
    *problem = (gt_problem){0};
}
