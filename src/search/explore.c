#include "search/explore.h"

#include "search/budget.h"

#include <math.h>
#include <string.h>

#define GRADES 32 /* of the prior, from -1 to 3 standard deviations */
#define BATCH 8
#define POINTS_A_FILL 64 /* when the pool holds only a part of the space */

#define LINEAR_GAP 0.04          /* in log time: gaps to the leader beyond this are compressed */
#define LINEAR_GAP_OF_BUILDS 0.3 /* which differ far more than launch shapes do */
#define FAILED 0.6f              /* the slowness that a rejected candidate counts as */
#define OPTIMISM 2.75f /* a candidate is judged as if this many standard deviations faster */

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

bool gt_explorer_init(gt_explorer *explorer, const gt_search_problem *problem, gt_history *history)
{
    size_t count = problem->candidate_count;
    gt_features_init(&explorer->features, problem);
    return gt_pool_init(&explorer->pool, problem, history) &&
           gt_model_init(&explorer->model, &explorer->features, least(count, GT_POOL_MAX_SLOTS),
                         least(count, GT_MODEL_MAX_POINTS));
}

void gt_explorer_free(gt_explorer *explorer)
{
    gt_pool_free(&explorer->pool);
    gt_model_free(&explorer->model);
}

static bool refill(gt_explorer *explorer, gt_pool_scope scope)
{
    gt_pool *pool = &explorer->pool;
    if (!gt_pool_fill(pool, scope))
        return false;
    gt_model_reset(&explorer->model, pool->members, pool->count);
    explorer->open_count = 0;
    for (uint32_t slot = 0; slot < pool->count; slot++) {
        if (slot < pool->known)
            gt_model_add_point(&explorer->model, slot);
        else if (slot >= pool->known + pool->waiting)
            explorer->open[explorer->open_count++] = slot;
    }
    bool partial = pool->history->count > GT_POOL_MAX_SLOTS;
    explorer->point_limit =
        least(GT_MODEL_MAX_POINTS, partial ? pool->known + POINTS_A_FILL : SIZE_MAX);
    return true;
}

_Static_assert(GT_POOL_MAX_BUILDS < GT_MODEL_MAX_POINTS, "a fill must leave room for a pick");

/* The model sees slowness: the gap to the leader, compressed so that a candidate 20 times slower
 * does not hide differences of 2% among the fast ones, and scaled to a standard deviation of 1. */
static void fit(gt_explorer *explorer)
{
    const gt_model *model = &explorer->model;
    const gt_history *history = explorer->pool.history;
    float slowness[GT_MODEL_MAX_POINTS];
    double linear_gap = explorer->features.are_builds ? LINEAR_GAP_OF_BUILDS : LINEAR_GAP;
    double sum = 0, squares = 0, timed = 0;
    for (size_t p = 0; p < model->point_count; p++) {
        const gt_record *record = &history->records[explorer->pool.members[model->slots[p]]];
        slowness[p] = NAN;
        if (!gt_record_is_timed(record))
            continue;
        double gap = record->log_time - gt_history_best_log_time(history);
        slowness[p] = logf((float)(1 + gap / linear_gap));
        sum += slowness[p];
        squares += slowness[p] * slowness[p];
        timed++;
    }
    /* One imagined sample keeps the scale above 0 while the real ones are few or all alike. */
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
        float bound = model->mean[slot] - OPTIMISM * sqrtf(fabsf(model->variance[slot]));
        if (bound < lowest) {
            lowest = bound;
            chosen = i;
        }
    }
    uint32_t slot = explorer->open[chosen];
    explorer->open[chosen] = explorer->open[--explorer->open_count];
    gt_model_add_point(model, slot);
    return explorer->pool.members[slot];
}

static bool can_pick(const gt_explorer *explorer)
{
    return explorer->open_count && explorer->model.point_count < explorer->point_limit;
}

static size_t grade_of(const gt_explorer *explorer, uint32_t candidate)
{
    float positions[GT_MAX_FEATURES];
    double slowness = gt_features_describe(&explorer->features, candidate, positions);
    return (size_t)fmin(GRADES - 1, fmax(0, (slowness + 1) * GRADES / 4));
}

/* Everything that is left, sorted coarsely by the prior and shuffled within that. A pass that
 * is cut short has then seen the likeliest, and one that is dealt out spreads the slow ones. */
static size_t list_all(gt_explorer *explorer, uint32_t *batch)
{
    gt_history *history = explorer->pool.history;
    size_t first = history->asked_count;
    size_t count = gt_pool_take_random(&explorer->pool, batch, history->count);
    uint32_t *asked = history->asked + first;
    size_t starts[GRADES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[grade_of(explorer, asked[i]) + 1]++;
    for (size_t grade = 1; grade < GRADES; grade++)
        starts[grade] += starts[grade - 1];
    for (size_t i = 0; i < count; i++)
        batch[starts[grade_of(explorer, asked[i])]++] = asked[i];
    memcpy(asked, batch, count * sizeof *batch); /* resampling goes by the order of sampling */
    return count;
}

/* A pick compiles its build, so the rest of the batch must come from others. */
static void close_build(gt_explorer *explorer, uint32_t candidate)
{
    gt_pool *pool = &explorer->pool;
    gt_builds_note(&pool->builds, pool->history, candidate);
    size_t kept = 0;
    for (size_t i = 0; i < explorer->open_count; i++)
        if (gt_pool_admits(pool, pool->members[explorer->open[i]]))
            explorer->open[kept++] = explorer->open[i];
    explorer->open_count = kept;
}

static size_t pick_batch(gt_explorer *explorer, uint32_t *batch)
{
    gt_pool *pool = &explorer->pool;
    bool compiles = pool->scope == GT_POOL_UNCOMPILED;
    size_t count = 0;
    size_t most = compiles ? pool->problem->builds.parallel - pool->builds.waited_for
                           : least(BATCH, gt_budget_batch_limit(pool));
    fit(explorer);
    /* Builds that are being compiled have no time yet, but the picks should keep away from them. */
    for (size_t i = 0; i < pool->waiting; i++)
        gt_model_add_point(&explorer->model, (uint32_t)(pool->known + i));
    while (count < most && can_pick(explorer)) {
        uint32_t candidate = batch[count] = take_most_promising(explorer);
        count += gt_history_mark_asked(pool->history, candidate);
        if (compiles)
            close_build(explorer, candidate);
    }
    return count;
}

size_t gt_explorer_next(gt_explorer *explorer, uint32_t *batch)
{
    gt_pool *pool = &explorer->pool;
    if (pool->problem->effort == GRIDTUNE_EFFORT_EXHAUSTIVE)
        return list_all(explorer, batch);

    size_t count = 0;
    for (gt_pool_scope scope; count == 0 && (scope = gt_budget_next_scope(pool)) != GT_POOL_NONE;) {
        bool is_stale = scope != pool->scope || scope == GT_POOL_UNCOMPILED || !can_pick(explorer);
        /* Fills run out only when nearly all is rejected, and then the model is of little use. */
        if (is_stale && !refill(explorer, scope))
            return gt_pool_take_random(pool, batch, POINTS_A_FILL);
        count = pick_batch(explorer, batch);
    }
    return count;
}
