#include "search/explore.h"

#include <math.h>
#include <string.h>

/* A space of PIVOT_SPACE candidates has a budget of PIVOT_BUDGET first samples. */
#define PIVOT_SPACE 256.0
#define PIVOT_BUDGET 36.0
#define MOST_BUDGET 2800.0
#define LARGE_EXP 0.7
#define SMALL_EXP 0.35
#define PACE 0.3
#define BUILD_BASE 14.0
#define BUILD_EXP 0.25
#define BUILD_ROUNDS 1.5
#define QUICK_SHARE 0.4

/* The 32 block sizes and a baseline. Times jump from block to block, and it is only a few more. */
#define SAMPLED_WHOLE 33

/* In budgets: the least and the most that is explored, and how long to go on after news. */
#define FLOOR 0.8
#define CEILING 2.0
#define PATIENCE 0.4
#define NEWS 0.01 /* a gain in log time */

#define GRADES 32 /* of the first guess, from -1 to 3 standard deviations */
#define BATCH 6
#define POINTS_A_FILL 64 /* when the focus holds only a part of the space */

#define SOFTNESS 0.12  /* in log time: gaps to the leader beyond this are compressed */
#define FAILED 0.6f    /* the slowness that a rejected candidate counts as */
#define BOLDNESS 2.75f /* a candidate is judged as if this many standard deviations faster */

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

bool gt_explorer_init(gt_explorer *explorer, const gt_search_problem *problem, gt_ledger *ledger)
{
    size_t count = problem->candidate_count;
    explorer->news_log_time = INFINITY;
    gt_traits_init(&explorer->traits, problem);
    return gt_focus_init(&explorer->focus, problem, ledger) &&
           gt_model_init(&explorer->model, &explorer->traits, least(count, GT_FOCUS_MAX_SLOTS),
                         least(count, GT_MODEL_MAX_POINTS));
}

void gt_explorer_free(gt_explorer *explorer)
{
    gt_focus_free(&explorer->focus);
    gt_model_free(&explorer->model);
}

/* Small spaces get a larger share: their few samples tell less of each other. */
static double budget_of(uint32_t count, gridtune_effort effort)
{
    double size = count / PIVOT_SPACE;
    double budget = fmin(MOST_BUDGET, PIVOT_BUDGET * pow(size, size > 1 ? LARGE_EXP : SMALL_EXP));
    if (effort == GRIDTUNE_EFFORT_QUICK)
        return QUICK_SHARE * budget;
    return count <= SAMPLED_WHOLE ? INFINITY : budget;
}

static void note_news(gt_explorer *explorer)
{
    const gt_ledger *ledger = explorer->focus.ledger;
    double fastest = gt_ledger_best_log_time(ledger);
    if (fastest < explorer->news_log_time - NEWS || ledger->wrong != explorer->news_wrong) {
        explorer->news_log_time = fastest;
        explorer->news_timed = ledger->timed;
        explorer->news_builds = explorer->focus.builds.working;
        explorer->news_wrong = ledger->wrong;
    }
}

static bool wants_more(uint32_t spent, uint32_t spent_at_news, double budget)
{
    return spent < fmin(fmax(FLOOR * budget, spent_at_news + PATIENCE * budget), CEILING * budget);
}

/* Parallel compiles are free, so more cores get more builds. */
static double build_budget_of(const gt_focus *focus)
{
    const gt_search_problem *problem = focus->problem;
    double budget =
        BUILD_BASE * pow(focus->builds.count, BUILD_EXP) + BUILD_ROUNDS * problem->builds.parallel;
    return problem->effort == GRIDTUNE_EFFORT_QUICK ? QUICK_SHARE * budget : budget;
}

static bool builds_are_costly(const gt_focus *focus)
{
    const gt_search_builds *builds = &focus->problem->builds;
    return builds->of &&
           (focus->ledger->timed == 0 ||
            builds->cost > builds->parallel * exp(gt_ledger_best_log_time(focus->ledger)));
}

static gt_scope next_scope(gt_explorer *explorer)
{
    const gt_ledger *ledger = explorer->focus.ledger;
    gt_builds *builds = &explorer->focus.builds;
    gridtune_effort effort = explorer->focus.problem->effort;
    bool is_costly = builds_are_costly(&explorer->focus);
    if (is_costly)
        gt_builds_update(builds, ledger);
    note_news(explorer);
    double budget = budget_of(ledger->count, effort);
    bool samples = wants_more(ledger->timed, explorer->news_timed, budget);
    if (!is_costly)
        return samples && ledger->turns < ledger->count ? GT_SCOPE_ALL : GT_SCOPE_NONE;

    double build_budget = build_budget_of(&explorer->focus);
    bool compiles = builds->available < ledger->count &&
                    wants_more(builds->working, explorer->news_builds, build_budget);
    double samples_a_build = PACE * fmin(budget, ledger->count) / fmin(build_budget, builds->count);
    if (samples && ledger->turns < builds->available &&
        (!compiles || ledger->timed < samples_a_build * builds->working))
        return GT_SCOPE_COMPILED;
    return compiles ? GT_SCOPE_UNCOMPILED : GT_SCOPE_NONE;
}

static bool refill(gt_explorer *explorer, gt_scope scope)
{
    gt_focus *focus = &explorer->focus;
    if (!gt_focus_fill(focus, scope))
        return false;
    gt_model_reset(&explorer->model, focus->members, focus->count);
    explorer->open_count = 0;
    for (uint32_t slot = 0; slot < focus->count; slot++) {
        if (slot < focus->known)
            gt_model_add_point(&explorer->model, slot);
        else
            explorer->open[explorer->open_count++] = slot;
    }
    bool partial = focus->ledger->count > GT_FOCUS_MAX_SLOTS;
    explorer->point_limit = partial ? focus->known + POINTS_A_FILL : GT_MODEL_MAX_POINTS;
    return true;
}

_Static_assert(GT_FOCUS_MAX_KNOWN + POINTS_A_FILL <= GT_MODEL_MAX_POINTS, "a fill must fit");

/* The model sees slowness: the gap to the leader, compressed so that a candidate 20 times slower
 * does not drown differences of 2% among the fast ones, and scaled to a standard deviation of 1. */
static void fit(gt_explorer *explorer)
{
    const gt_model *model = &explorer->model;
    const gt_ledger *ledger = explorer->focus.ledger;
    float slowness[GT_MODEL_MAX_POINTS];
    double sum = 0, squares = 0, timed = 0;
    for (size_t p = 0; p < model->point_count; p++) {
        const gt_record *record = &ledger->records[explorer->focus.members[model->slots[p]]];
        slowness[p] = NAN;
        if (!gt_record_is_timed(record))
            continue;
        double gap = record->log_time - gt_ledger_best_log_time(ledger);
        slowness[p] = logf((float)(1 + gap / SOFTNESS));
        sum += slowness[p];
        squares += slowness[p] * slowness[p];
        timed++;
    }
    /* One imagined sample keeps the scale sane while the real ones are few or all alike. */
    const double imagined_square = 0.15;
    double mean = sum / fmax(timed, 1);
    double deviation = sqrt((squares - sum * mean + imagined_square) / (timed + 1));
    for (size_t p = 0; p < model->point_count; p++)
        slowness[p] = isnan(slowness[p]) ? FAILED : (float)((slowness[p] - mean) / deviation);
    gt_model_fit(&explorer->model, slowness);
}

/* Removes the open slot with the lowest optimistic slowness, and makes it a point of the model. */
static uint32_t take_most_promising(gt_explorer *explorer)
{
    gt_model *model = &explorer->model;
    size_t chosen = 0;
    float lowest = INFINITY;
    for (size_t i = 0; i < explorer->open_count; i++) {
        uint32_t slot = explorer->open[i];
        float hope = model->mean[slot] - BOLDNESS * sqrtf(fabsf(model->variance[slot]));
        if (hope < lowest) {
            lowest = hope;
            chosen = i;
        }
    }
    uint32_t slot = explorer->open[chosen];
    explorer->open[chosen] = explorer->open[--explorer->open_count];
    gt_model_add_point(model, slot);
    return explorer->focus.members[slot];
}

static bool can_pick(const gt_explorer *explorer)
{
    return explorer->open_count && explorer->model.point_count < explorer->point_limit;
}

static size_t grade_of(const gt_explorer *explorer, uint32_t candidate)
{
    float positions[GT_MAX_TRAITS];
    double slowness = gt_traits_describe(&explorer->traits, candidate, positions);
    return (size_t)fmin(GRADES - 1, fmax(0, (slowness + 1) * GRADES / 4));
}

/* Everything that is left, sorted coarsely by the first guess and shuffled within that. A pass that
 * is cut short has then seen the likeliest, and one that is dealt out spreads the slow ones. */
static size_t list_all(gt_explorer *explorer, uint32_t *batch)
{
    gt_ledger *ledger = explorer->focus.ledger;
    size_t first_turn = ledger->turns;
    size_t count = gt_focus_sweep(&explorer->focus, batch, ledger->count);
    uint32_t *turns = ledger->history + first_turn;
    size_t starts[GRADES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[grade_of(explorer, turns[i]) + 1]++;
    for (size_t grade = 1; grade < GRADES; grade++)
        starts[grade] += starts[grade - 1];
    for (size_t i = 0; i < count; i++)
        batch[starts[grade_of(explorer, turns[i])]++] = turns[i];
    memcpy(turns, batch, count * sizeof *batch); /* retakes go by the order of sampling */
    return count;
}

/* A pick compiles its build, so the rest of the batch must come from others. */
static void close_build(gt_explorer *explorer, uint32_t candidate)
{
    gt_focus *focus = &explorer->focus;
    gt_builds_note(&focus->builds, focus->ledger, candidate);
    size_t kept = 0;
    for (size_t i = 0; i < explorer->open_count; i++)
        if (gt_focus_admits(focus, focus->members[explorer->open[i]]))
            explorer->open[kept++] = explorer->open[i];
    explorer->open_count = kept;
}

static size_t pick_batch(gt_explorer *explorer, uint32_t *batch)
{
    gt_focus *focus = &explorer->focus;
    bool compiles = focus->scope == GT_SCOPE_UNCOMPILED;
    size_t count = 0, most = compiles ? focus->problem->builds.parallel : BATCH;
    fit(explorer);
    while (count < most && can_pick(explorer)) {
        uint32_t candidate = batch[count] = take_most_promising(explorer);
        count += gt_ledger_claim(focus->ledger, candidate);
        if (compiles)
            close_build(explorer, candidate);
    }
    return count;
}

size_t gt_explorer_next(gt_explorer *explorer, uint32_t *batch)
{
    gt_focus *focus = &explorer->focus;
    if (focus->problem->effort == GRIDTUNE_EFFORT_EXHAUSTIVE)
        return list_all(explorer, batch);

    size_t count = 0;
    for (gt_scope scope; count == 0 && (scope = next_scope(explorer)) != GT_SCOPE_NONE;) {
        bool is_stale =
            scope != focus->scope || scope == GT_SCOPE_UNCOMPILED || !can_pick(explorer);
        /* Fills run out only when nearly all is rejected, and then the model is of little use. */
        if (is_stale && !refill(explorer, scope))
            return gt_focus_sweep(focus, batch, POINTS_A_FILL);
        count = pick_batch(explorer, batch);
    }
    return count;
}
