#include "derive/tune.h"

#include "base/clock.h"
#include "derive/serve.h"
#include "engine/baseline.h"
#include "engine/checks.h"
#include "engine/record.h"
#include "store/derived.h"

#include <stdio.h>
#include <stdlib.h>

#define TRIAL_LIMIT_MS 10000.0

/* A variant must beat the original by this much, which pays for checking each launch. */
#define LEAST_GAIN 1.02

/* Constants narrow what a variant serves, so they must beat the general one by this much. */
#define LEAST_GAIN_OF_CONSTANTS 1.01

/* Overlapping saves about a microsecond, which a trial shows only if it repeats the launch. So a
 * variant of a short kernel need only be about as fast as the original. */
#define SHORT_KERNEL_MS 0.05
#define OVERLAP_ALLOWANCE_MS 0.0002

enum { FINALISTS = 5 };

typedef struct stage {
    gt_derived_provider provider;
    gt_problem problem;
    gt_loop loop;
} stage;

typedef struct deriving {
    const gt_derivation *given;
    gridtune_call call;
    gt_runner *runner;
    double started_ms;
    stage shapes, bounds;
} deriving;

static const gt_derived_build *build_of(const stage *searched, uint32_t candidate)
{
    return searched->provider.details[searched->problem.notes[candidate].build];
}

static int should_stop(void *user)
{
    const deriving *state = user;
    const gt_derivation *given = state->given;
    return (given->cancel && given->cancel(given->user)) ||
           (given->budget_ms > 0 && gt_now_ms() >= state->started_ms + given->budget_ms);
}

/* The search soon needs every one of these builds, so they are compiled together while the worker
 * starts. */
static gridtune_status compile_pending(deriving *state, gt_provider *provider)
{
    uint32_t pending[GT_MAX_DERIVED_BUILDS];
    size_t count = 0;
    for (uint32_t b = 0; b < provider->build_count; b++)
        if (provider->builds[b].state == GT_BUILD_PENDING)
            pending[count++] = b;
    GT_TRY(provider->compile(provider, pending, count, should_stop, state));
    for (uint32_t b = 0; b < provider->build_count; b++)
        if (provider->builds[b].state == GT_BUILD_FAILED)
            provider->builds[b].state = GT_BUILD_LEFT_OUT;
    return GRIDTUNE_OK;
}

static gridtune_status search(deriving *state, stage *next, gridtune_effort effort)
{
    const gt_derivation *given = state->given;
    gt_problem_options options = {.name = given->source->symbol,
                                  .logger = &given->tuner->settings.logger,
                                  .provider = &next->provider.provider,
                                  .effort = effort,
                                  .seed = given->tuner->settings.seed,
                                  .survives_faults = true};
    GT_TRY(compile_pending(state, options.provider));
    GT_TRY(gt_problem_open(&next->problem, &options, &state->call));
    next->loop = (gt_loop){.problem = &next->problem,
                           .runner = state->runner,
                           .call = &state->call,
                           .started_ms = state->started_ms,
                           .budget_ms = given->budget_ms,
                           .cancel = given->cancel,
                           .progress = given->progress,
                           .user = given->user};
    return gt_loop_run(&next->loop);
}

typedef enum wanted { ANY_VARIANT, GENERAL, SAME_BLOCK, OTHER_BLOCK, OTHER_PARTS } wanted;

/* GT_NO_CANDIDATE if none has a time. `other` is what the last two kinds must differ from. */
static uint32_t fastest(const stage *searched, wanted kind, uint32_t other)
{
    const gt_problem *problem = &searched->problem;
    uint32_t best = GT_NO_CANDIDATE;
    double best_ms = INFINITY;
    for (uint32_t i = GT_BASELINE + 1; i < problem->count; i++) {
        const gt_recipe *recipe = &build_of(searched, i)->recipe;
        const unsigned *block = problem->trials[i].config.block;
        if (!problem->notes[i].tried || !gt_problem_is_open(problem, i) ||
            (kind == GENERAL && recipe->constants) ||
            (kind == SAME_BLOCK && recipe->arrangement != GT_SAME_BLOCK) ||
            (kind == OTHER_PARTS &&
             memcmp(recipe->coarsen, build_of(searched, other)->recipe.coarsen,
                    sizeof recipe->coarsen) == 0) ||
            (kind == OTHER_BLOCK &&
             memcmp(block, problem->trials[other].config.block, 3 * sizeof *block) == 0))
            continue;
        double time_ms = gt_median_of(problem, i);
        best = time_ms < best_ms ? i : best;
        best_ms = fmin(time_ms, best_ms);
    }
    return best;
}

/* The best register bound depends on the block, so more than one block gets its bounds. */
static gridtune_status provide_finalists(deriving *state)
{
    const stage *shapes = &state->shapes;
    uint32_t leader =
        shapes->loop.winner != GT_BASELINE ? shapes->loop.winner : fastest(shapes, ANY_VARIANT, 0);
    gt_provide_original(&state->bounds.provider, &shapes->provider);
    if (leader == GT_NO_CANDIDATE)
        return GRIDTUNE_OK;
    uint32_t finalists[FINALISTS] = {leader, fastest(shapes, OTHER_BLOCK, leader),
                                     fastest(shapes, OTHER_PARTS, leader),
                                     fastest(shapes, GENERAL, 0), fastest(shapes, SAME_BLOCK, 0)};
    for (size_t i = 0; i < FINALISTS; i++) {
        bool is_new = finalists[i] != GT_NO_CANDIDATE;
        for (size_t earlier = 0; earlier < i; earlier++)
            is_new = is_new && finalists[earlier] != finalists[i];
        if (is_new)
            GT_TRY(gt_provide_bounds(&state->bounds.provider, build_of(shapes, finalists[i]),
                                     &shapes->problem.trials[finalists[i]].config));
    }
    return GRIDTUNE_OK;
}

static bool beats(const gt_problem *problem, uint32_t candidate, uint32_t other, double gain)
{
    return gt_problem_is_open(problem, candidate) &&
           gain * gt_median_of(problem, candidate) < gt_median_of(problem, other);
}

static bool gains_by_overlapping(const stage *last)
{
    return last->provider.source->conditions.overlaps &&
           gt_median_of(&last->problem, GT_BASELINE) <= SHORT_KERNEL_MS;
}

static bool is_worth_serving(const stage *last, uint32_t candidate)
{
    const gt_problem *problem = &last->problem;
    if (candidate == GT_BASELINE || candidate == GT_NO_CANDIDATE)
        return false;
    if (!gains_by_overlapping(last))
        return beats(problem, candidate, GT_BASELINE, LEAST_GAIN);
    return gt_problem_is_open(problem, candidate) &&
           gt_median_of(problem, candidate) <
               gt_median_of(problem, GT_BASELINE) + OVERLAP_ALLOWANCE_MS;
}

/* The fastest variant without constants, verified; GT_BASELINE if that is not worth serving. */
static gridtune_status find_general(stage *last, uint32_t *general)
{
    *general = fastest(last, GENERAL, 0);
    if (*general != GT_NO_CANDIDATE)
        GT_TRY(gt_loop_measure(&last->loop, *general));
    if (!is_worth_serving(last, *general))
        *general = GT_BASELINE;
    return GRIDTUNE_OK;
}

/* Settles the winner, and the variant that serves when its constants do not suit a launch. */
static gridtune_status choose(stage *last, uint32_t *general)
{
    gt_loop *loop = &last->loop;
    if (loop->winner == GT_BASELINE && !loop->stopped && gains_by_overlapping(last)) {
        GT_TRY(find_general(last, &loop->winner));
        GT_TRY(gt_avoid_cold_loss(loop));
    }
    if (!is_worth_serving(last, loop->winner))
        loop->winner = GT_BASELINE;
    *general = loop->winner;
    if (!build_of(last, loop->winner)->recipe.constants)
        return GRIDTUNE_OK;
    GT_TRY(find_general(last, general));
    if (*general != GT_BASELINE &&
        !beats(&last->problem, loop->winner, *general, LEAST_GAIN_OF_CONSTANTS))
        loop->winner = *general;
    /* Under GRIDTUNE_BITWISE, a general variant that is wrong rules out other shapes. */
    if (!gt_problem_is_open(&last->problem, loop->winner))
        loop->winner = *general;
    return GRIDTUNE_OK;
}

static gt_stored_code code_of(const stage *last, uint32_t candidate)
{
    const gt_image *image = &build_of(last, candidate)->space.variants[0].image;
    return (gt_stored_code){.bytes = image->bytes, .size = image->size};
}

static gridtune_status record_code(const deriving *state, const stage *last, uint32_t general,
                                   gt_winner_record *record)
{
    gt_derived_kernel *source = state->given->source;
    gt_conditions conditions = source->conditions;
    gt_config_text text;
    if (last->loop.winner != general)
        record->code[GT_SPECIALISED] = code_of(last, last->loop.winner);
    if (general != GT_BASELINE) {
        record->code[GT_GENERAL] = code_of(last, general);
        conditions.general = gt_problem_text(&last->problem, general, &text);
    }
    record->kind = GT_DERIVED;
    record->code[GT_SPECIALISED].contract = record->code[GT_GENERAL].contract =
        gt_conditions_write(&source->heap, &conditions);
    record->identity = state->given->identity;
    record->identity.space =
        gt_heap_string(&source->heap, gt_derived_space_of(conditions.block).text);
    record->family = record->identity.kernel;
    return record->code[GT_GENERAL].contract && record->identity.space ? GRIDTUNE_OK
                                                                       : gt_no_memory();
}

/* The first stage's winner is checked again in the second, and may be among these. */
static bool has_wrong(const gt_problem *problem)
{
    for (uint32_t i = 0; i < problem->count; i++)
        if (problem->trials[i].outcome == GT_TRIAL_WRONG)
            return true;
    return false;
}

/* A search that was cut short may not have got as far as an earlier one. */
static bool gains_less_than_stored(gridtune *tuner, const gt_winner_record *record,
                                   const gt_conditions *conditions)
{
    gt_model model = {0};
    snprintf(model.name, sizeof model.name, "%s", record->identity.device);
    gt_contents found = {0};
    const gt_winner_record *stored =
        gt_store_read_derived(&tuner->store, &model, &record->identity, &found) == GRIDTUNE_OK
            ? gt_derived_winner_in(&found, conditions->block,
                                   gt_derived_buckets(conditions->grid, conditions->block))
            : NULL;
    bool gains_less =
        stored && gt_derived_has_code(stored) &&
        record->baseline_ms * stored->time_ms <= stored->baseline_ms * record->time_ms;
    gt_contents_free(&found);
    return gains_less;
}

static gridtune_status derive(deriving *state, gt_winner_record *record)
{
    const gt_derivation *given = state->given;
    stage *last = &state->shapes;
    GT_TRY(gt_provide_shapes(&last->provider, given->source));
    GT_TRY(search(state, last, given->effort));
    if (!last->loop.stopped) {
        GT_TRY(provide_finalists(state));
        GT_TRY(search(state, &state->bounds, GRIDTUNE_EFFORT_EXHAUSTIVE));
        if (!state->bounds.loop.stopped || has_wrong(&state->bounds.problem))
            last = &state->bounds;
        else if (last->loop.state == GT_FINAL)
            last->loop.state = GT_UNFINISHED;
    }
    uint32_t general;
    GT_TRY(choose(last, &general));
    gt_finding finding = gt_loop_finding(&last->loop);
    finding.effort = given->effort;
    GT_TRY(gt_record_builds(&last->problem, &state->shapes.problem, last->loop.winner, &finding,
                            gt_now_ms() - state->started_ms, &given->source->heap, record));
    GT_TRY(record_code(state, last, general, record));
    if (record->state == GT_NOISY ||
        (record->state == GT_UNFINISHED &&
         gains_less_than_stored(given->tuner, record, &given->source->conditions)))
        return GRIDTUNE_OK;
    return gt_store_put_with_code(&given->tuner->store, record, record->state == GT_FINAL);
}

gridtune_status gt_derive(const gt_derivation *derivation, gt_winner_record *record)
{
    const gt_conditions *conditions = &derivation->source->conditions;
    deriving *state = calloc(1, sizeof *state);
    if (!state)
        return gt_no_memory();
    state->given = derivation;
    state->started_ms = gt_now_ms();
    state->call = gridtune_call_1d(0, NULL, NULL, 0, NULL);
    state->call.shared_bytes = conditions->shared_bytes;
    gt_launch_extent(conditions->grid, conditions->block, state->call.extent);
    state->runner = gt_worker_runner(derivation->worker, &state->call, TRIAL_LIMIT_MS);
    gridtune_status status = gt_worker_add_derived(
        derivation->worker, conditions->grid, conditions->variables, conditions->variable_count);
    if (status == GRIDTUNE_OK)
        status = derive(state, record);
    gt_problem_free(&state->shapes.problem);
    gt_problem_free(&state->bounds.problem);
    free(state);
    return status;
}
