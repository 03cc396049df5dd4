#include "search/budget.h"

#include <math.h>

/* The 32 block sizes and a baseline. Times jump from block to block, and it is only a few more. */
#define SAMPLED_WHOLE 33

/* In candidates. Beyond SMALL_SPACE the budget grows with a power of the space's size. */
#define SMALL_SPACE 256.0
#define LEAST_BUDGET 30.0
#define MOST_BUDGET 2800.0
#define BUDGET_POWER 0.67

/* The model learns only between batches. */
#define FEWEST_BATCHES 3

/* In builds: a multiple of the fourth root of their number, and more for each core, since compiles
 * that run side by side take no longer than one. */
#define BUILD_BUDGET 14.0
#define BUILDS_A_CORE 1.5

/* This share of the samples is taken between compiles, to show which builds are good. The rest
 * comes after the last compile. */
#define SHARE_BETWEEN_COMPILES 0.3

/* Samples that together take no longer than one compile are worth taking, up to this many times the
 * usual number. One takes about so many times the leader's launch. */
#define MOST_BESIDE_COMPILES 4.0
#define LAUNCHES_A_SAMPLE 8.0

/* At quick effort. A large space has several regions that look good at first, and a search that
 * sees too few of them ends far from the best; so what a space's size adds is cut less. */
#define QUICK_SHARE 0.4
#define QUICK_SHARE_OF_GROWTH 0.75

/* In a rough space a lone fast candidate may lie anywhere, so if samples are cheap the budget grows
 * with the share of contenders that differ from their nearest neighbour, beyond a usual share.
 * Online samples are costly, and so noisy that a smooth space would look rough. */
#define SHORT_LAUNCH_MS 0.2
#define CONTENDING 0.04  /* in log time, behind the leader */
#define DISAGREEING 0.02 /* likewise, from the neighbour */
#define NEAR (1 / 16.0)  /* of an axis */
#define USUAL_ROUGHNESS 0.25
#define BUDGETS_IF_ROUGH 10.0
enum { MOST_CONTENDERS = 32, LARGEST_ROUGH_SPACE = 1024 };

static double effort_share(const gt_pool *pool)
{
    return pool->problem->effort == GRIDTUNE_EFFORT_QUICK ? QUICK_SHARE : 1;
}

static double samples_in_a_compile(const gt_pool *pool)
{
    const gt_search_builds *builds = &pool->problem->builds;
    if (!builds->of || pool->history->timed == 0)
        return 0;
    return builds->cost / (LAUNCHES_A_SAMPLE * exp(gt_history_best_log_time(pool->history)));
}

/* The share of contenders whose time differs from their nearest neighbour's. The count starts at 2,
 * so that one or two comparisons cannot make it large. */
static double roughness(const gt_pool *pool)
{
    const gt_record *records = pool->history->records;
    uint32_t top[MOST_CONTENDERS];
    size_t count = gt_history_top(pool->history, top, MOST_CONTENDERS);
    double compared = 2, disagreeing = 0;
    for (size_t i = 0; i < count; i++) {
        double own = records[top[i]].log_time;
        if (own > records[top[0]].log_time + CONTENDING)
            break;
        uint32_t other = gt_nearest_timed(pool->problem, pool->history, top[i], NEAR);
        compared += other != GT_NO_CANDIDATE;
        disagreeing +=
            other != GT_NO_CANDIDATE && fabs(records[other].log_time - own) > DISAGREEING;
    }
    return disagreeing / compared;
}

static double with_roughness(const gt_pool *pool, double budget)
{
    const gt_history *history = pool->history;
    if (pool->problem->builds.of || pool->problem->is_online || history->timed < budget ||
        history->count > LARGEST_ROUGH_SPACE ||
        gt_history_best_log_time(history) > log(SHORT_LAUNCH_MS))
        return budget;
    return budget * (1 + BUDGETS_IF_ROUGH * fmax(roughness(pool) - USUAL_ROUGHNESS, 0));
}

static double sample_budget(const gt_pool *pool)
{
    double count = pool->history->count;
    double budget =
        fmin(MOST_BUDGET, LEAST_BUDGET * pow(fmax(1, count / SMALL_SPACE), BUDGET_POWER));
    if (pool->problem->effort != GRIDTUNE_EFFORT_QUICK)
        return count <= SAMPLED_WHOLE
                   ? count
                   : fmax(with_roughness(pool, budget),
                          fmin(samples_in_a_compile(pool), MOST_BESIDE_COMPILES * budget));
    return fmin(count,
                QUICK_SHARE * LEAST_BUDGET + QUICK_SHARE_OF_GROWTH * (budget - LEAST_BUDGET));
}

static double build_budget(const gt_pool *pool)
{
    return effort_share(pool) * (BUILD_BUDGET * pow(pool->builds.count, 0.25) +
                                 BUILDS_A_CORE * pool->problem->builds.parallel);
}

/* Whether a compile takes longer than a sample. That is assumed until there is one. */
static bool builds_are_costly(const gt_pool *pool)
{
    const gt_search_builds *builds = &pool->problem->builds;
    return builds->of && (pool->history->timed == 0 ||
                          builds->cost > exp(gt_history_best_log_time(pool->history)));
}

gt_pool_scope gt_budget_next_scope(gt_pool *pool)
{
    const gt_history *history = pool->history;
    double samples_spent = history->timed / sample_budget(pool);
    gt_builds *builds = &pool->builds;
    if (!builds_are_costly(pool))
        return samples_spent < 1 && history->asked_count < history->count && !builds->waited_for
                   ? GT_POOL_ALL
                   : GT_POOL_NONE;
    gt_builds_update(builds, history);
    double budget = fmin(build_budget(pool), builds->count);
    bool may_compile =
        builds->working + builds->waited_for < budget && builds->available < history->count;
    bool is_compiling = may_compile || builds->waited_for > 0;
    if (history->asked_count + builds->held_back < builds->available &&
        samples_spent < (is_compiling ? SHARE_BETWEEN_COMPILES * builds->working / budget : 1))
        return GT_POOL_COMPILED;
    return may_compile && builds->waited_for < pool->problem->builds.parallel ? GT_POOL_UNCOMPILED
                                                                              : GT_POOL_NONE;
}

size_t gt_budget_batch_limit(const gt_pool *pool)
{
    double budget = sample_budget(pool);
    return (size_t)fmax(1, ceil(fmin(budget / FEWEST_BATCHES, budget - pool->history->timed)));
}
