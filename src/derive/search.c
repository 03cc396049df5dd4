#include "derive/search.h"

#include "base/clock.h"
#include "derive/policy.h"
#include "derive/shapes.h"
#include "engine/baseline.h"
#include "engine/checks.h"
#include "engine/record.h"

#include <stdlib.h>

#define TRIAL_LIMIT_MS 10000.0

enum { FINALISTS = 5 };

typedef struct stage {
    gt_derived_provider provider;
    gt_problem problem;
    gt_loop loop;
} stage;

typedef struct deriving {
    const gt_derivation *given;
    gt_derived_kernel *kernel;
    const char *seed;
    gridtune_call call;
    gt_runner *runner;
    double started_ms;
    stage shapes, finals;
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

static void add_seed(const deriving *state, gt_problem_options *options)
{
    const gt_derived_provider *provider = &state->shapes.provider;
    gt_recipe recipe = gt_recipe_of(state->seed);
    gridtune_config shape = gt_shape_in(state->seed);
    for (int pass = 0; pass < GT_PASS_COUNT; pass++)
        recipe.levels[pass] = gt_passes[pass]->is_for_finalists ? 0 : recipe.levels[pass];
    for (uint32_t b = 1; b < provider->provider.build_count; b++) {
        if (memcmp(provider->details[b]->recipe.levels, recipe.levels, sizeof recipe.levels) != 0)
            continue;
        options->seed_build = b;
        gt_seeds_add(&options->seeds, &shape, 0);
    }
}

static gridtune_status search(deriving *state, stage *next, gridtune_effort effort)
{
    const gt_derivation *given = state->given;
    gt_problem_options options = {.name = state->kernel->symbol,
                                  .logger = &given->tuner->settings.logger,
                                  .provider = &next->provider.provider,
                                  .effort = effort,
                                  .seed = given->tuner->settings.seed,
                                  .survives_faults = true};
    if (state->seed && next == &state->shapes)
        add_seed(state, &options);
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

static const gt_contract *contract_of(const stage *searched, uint32_t candidate)
{
    return &build_of(searched, candidate)->ptx.contract;
}

/* It serves any arguments, and other grids. */
static bool is_general(const gt_contract *contract)
{
    return !contract->constant_count && contract->least_grid[0] < contract->most_grid[0];
}

static bool is_wanted(const stage *searched, uint32_t candidate, wanted kind, uint32_t other)
{
    const gt_trial *trials = searched->problem.trials;
    const gt_contract *contract = contract_of(searched, candidate);
    return kind == GENERAL      ? is_general(contract)
           : kind == SAME_BLOCK ? !gt_recipe_reshapes(&build_of(searched, candidate)->recipe)
           : kind == OTHER_BLOCK
               ? !gt_same_sides(trials[candidate].config.block, trials[other].config.block)
           : kind == OTHER_PARTS
               ? !gt_same_sides(contract->items, contract_of(searched, other)->items)
               : true;
}

/* GT_NO_CANDIDATE if none has a time. `other` is what the last two kinds must differ from. */
static uint32_t fastest(const stage *searched, wanted kind, uint32_t other)
{
    const gt_problem *problem = &searched->problem;
    uint32_t best = GT_NO_CANDIDATE;
    double best_ms = INFINITY;
    for (uint32_t i = GT_BASELINE + 1; i < problem->count; i++) {
        if (!problem->notes[i].tried || !gt_problem_is_open(problem, i) ||
            !is_wanted(searched, i, kind, other))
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
    GT_TRY(gt_provide_original(&state->finals.provider, state->kernel));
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
            GT_TRY(gt_provide_finalist(&state->finals.provider, build_of(shapes, finalists[i]),
                                       &shapes->problem.trials[finalists[i]].config));
    }
    return GRIDTUNE_OK;
}

static bool is_worth_serving(const stage *last, uint32_t candidate)
{
    const gt_problem *problem = &last->problem;
    return candidate != GT_BASELINE && candidate != GT_NO_CANDIDATE &&
           gt_problem_is_open(problem, candidate) &&
           gt_is_worth_serving(gt_median_of(problem, GT_BASELINE), gt_median_of(problem, candidate),
                               contract_of(last, candidate)->overlaps);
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
    if (loop->winner == GT_BASELINE && !loop->stopped && last->provider.kernel->occasion.overlaps &&
        gt_gains_by_overlapping(gt_median_of(&last->problem, GT_BASELINE))) {
        GT_TRY(find_general(last, &loop->winner));
        GT_TRY(gt_avoid_cold_loss(loop));
    }
    if (!is_worth_serving(last, loop->winner))
        loop->winner = GT_BASELINE;
    *general = loop->winner;
    if (is_general(contract_of(last, loop->winner)))
        return GRIDTUNE_OK;
    GT_TRY(find_general(last, general));
    if (*general != GT_BASELINE && !gt_constants_pay(gt_median_of(&last->problem, *general),
                                                     gt_median_of(&last->problem, loop->winner)))
        loop->winner = *general;
    /* Under GRIDTUNE_BITWISE, a general variant that is wrong rules out other shapes. */
    if (!gt_problem_is_open(&last->problem, loop->winner))
        loop->winner = *general;
    return GRIDTUNE_OK;
}

static gridtune_status record_code(const stage *last, uint32_t candidate, gt_stored_code *code)
{
    const gt_image *image = &build_of(last, candidate)->space.variants[0].image;
    gt_contract contract = *contract_of(last, candidate);
    gt_contract_set_shape(&contract, &last->problem.trials[candidate].config);
    *code = (gt_stored_code){.contract = gt_contract_write(&last->provider.kernel->heap, &contract),
                             .bytes = image->bytes,
                             .size = image->size};
    return code->contract ? GRIDTUNE_OK : gt_no_memory();
}

/* The first stage's winner is checked again in the second, and may be among these. */
static bool has_wrong(const gt_problem *problem)
{
    for (uint32_t i = 0; i < problem->count; i++)
        if (problem->trials[i].outcome == GT_TRIAL_WRONG)
            return true;
    return false;
}

static gridtune_status derive(deriving *state, gt_worker *worker, gt_winner_record *record)
{
    const gt_derivation *given = state->given;
    stage *last = &state->shapes;
    GT_TRY(gt_provide_original(&last->provider, state->kernel));
    GT_TRY(gt_provide_recipes(&last->provider));
    /* Every variant takes the same variables. */
    const gt_contract *any =
        &last->provider.details[last->provider.provider.build_count - 1]->ptx.contract;
    GT_TRY(gt_worker_add_derived(worker, given->launch->grid, any->variables, any->variable_count,
                                 state->kernel->derivable.runs_all));
    GT_TRY(search(state, last, given->effort));
    if (!last->loop.stopped) {
        GT_TRY(provide_finalists(state));
        GT_TRY(search(state, &state->finals, GRIDTUNE_EFFORT_EXHAUSTIVE));
        if (!state->finals.loop.stopped || has_wrong(&state->finals.problem))
            last = &state->finals;
        else if (last->loop.state == GT_FINAL)
            last->loop.state = GT_UNFINISHED;
    }
    uint32_t general;
    GT_TRY(choose(last, &general));
    gt_finding finding = gt_loop_finding(&last->loop);
    finding.effort = given->effort;
    GT_TRY(gt_record_builds(&last->problem, &state->shapes.problem, last->loop.winner, &finding,
                            gt_now_ms() - state->started_ms, &state->kernel->heap, record));
    if (last->loop.winner != general)
        GT_TRY(record_code(last, last->loop.winner, &record->code[GT_SPECIALISED]));
    return general == GT_BASELINE ? GRIDTUNE_OK
                                  : record_code(last, general, &record->code[GT_GENERAL]);
}

gridtune_status gt_search_variants(const gt_derivation *given, gt_derived_kernel *kernel,
                                   gt_worker *worker, const char *seed, gt_winner_record *record)
{
    deriving *state = calloc(1, sizeof *state);
    if (!state)
        return gt_no_memory();
    state->given = given;
    state->kernel = kernel;
    state->seed = seed;
    state->started_ms = gt_now_ms();
    state->call = gridtune_call_1d(0, NULL, NULL, 0, NULL);
    state->call.shared_bytes = given->launch->shared_bytes;
    gt_launch_extent(given->launch->grid, given->launch->block, state->call.extent);
    state->runner = gt_worker_runner(worker, &state->call, TRIAL_LIMIT_MS);
    gridtune_status status = derive(state, worker, record);
    gt_problem_free(&state->shapes.problem);
    gt_problem_free(&state->finals.problem);
    free(state);
    return status;
}
