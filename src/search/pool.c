#include "search/pool.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

#define KNOWN_FAST 32  /* of the known members; the others show the model where it is slow */
#define MAX_WAITING 32 /* the latest */

bool gt_pool_init(gt_pool *pool, const gt_search_problem *problem, gt_history *history)
{
    uint32_t count = problem->candidate_count;
    *pool = (gt_pool){.problem = problem,
                      .history = history,
                      .random = problem->seed,
                      .measured_from = GT_NO_CANDIDATE};
    pool->order = calloc(count, sizeof *pool->order);
    pool->distances = calloc(count, sizeof *pool->distances);
    if (!pool->order || !pool->distances || !gt_builds_init(&pool->builds, problem))
        return false;
    for (uint32_t c = 0; c < count; c++)
        pool->order[c] = c;
    gt_shuffle(&pool->random, pool->order, count);
    return true;
}

void gt_pool_free(gt_pool *pool)
{
    gt_builds_free(&pool->builds);
    free(pool->order);
    free(pool->distances);
}

size_t gt_pool_take_random(gt_pool *pool, uint32_t *batch, size_t most)
{
    size_t count = 0;
    for (; count < most && pool->next_random < pool->history->count; pool->next_random++)
        if (gt_history_mark_asked(pool->history, pool->order[pool->next_random]))
            batch[count++] = pool->order[pool->next_random];
    return count;
}

static const uint16_t *row_of(const gt_search_problem *problem, uint32_t candidate)
{
    return problem->coordinates + candidate * problem->axis_count;
}

/* The number of axes on which two candidates differ. */
static uint8_t distance(const gt_search_problem *problem, uint32_t a, uint32_t b)
{
    uint8_t differing = 0;
    for (size_t axis = 0; axis < problem->axis_count; axis++)
        differing += row_of(problem, a)[axis] != row_of(problem, b)[axis];
    return differing;
}

size_t gt_adjacent(const gt_search_problem *problem, const gt_history *history, uint32_t centre,
                   uint32_t *candidates, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < history->asked_count && count < most; i++) {
        uint32_t c = history->asked[i];
        int steps = 0;
        for (size_t axis = 0; axis < problem->axis_count; axis++) {
            int apart = abs(row_of(problem, c)[axis] - row_of(problem, centre)[axis]);
            steps += problem->axes[axis].values ? apart : 2 * apart;
        }
        if (steps == 1 && gt_record_is_timed(&history->records[c]))
            candidates[count++] = c;
    }
    return count;
}

/* Summed over the axes, each of which is 1 long. Unordered values are infinitely far apart. */
static double way_between(const gt_search_problem *problem, uint32_t a, uint32_t b)
{
    double way = 0;
    for (size_t axis = 0; axis < problem->axis_count; axis++) {
        double apart = abs(row_of(problem, a)[axis] - row_of(problem, b)[axis]);
        if (apart > 0)
            way += problem->axes[axis].values ? apart / problem->axes[axis].count : INFINITY;
    }
    return way;
}

uint32_t gt_nearest_timed(const gt_search_problem *problem, const gt_history *history,
                          uint32_t centre, double reach)
{
    uint32_t nearest = GT_NO_CANDIDATE;
    for (size_t i = 0; i < history->asked_count; i++) {
        uint32_t c = history->asked[i];
        double way = way_between(problem, c, centre);
        if (c != centre && way <= reach && gt_record_is_timed(&history->records[c])) {
            nearest = c;
            reach = way;
        }
    }
    return nearest;
}

bool gt_pool_admits(const gt_pool *pool, uint32_t candidate)
{
    if (pool->history->records[candidate].is_asked)
        return false;
    if (pool->scope == GT_POOL_ALL)
        return true;
    const gt_build_record *build = gt_build_of(&pool->builds, candidate);
    return !build->is_waited_for && build->compiled == (pool->scope == GT_POOL_COMPILED);
}

/* When builds are being chosen, each one that is compiled is represented by its fastest candidate.
 * The many samples of the leader's build would otherwise crowd the others out. */
static bool informs_model(const gt_pool *pool, uint32_t candidate)
{
    bool is_asked = pool->history->records[candidate].is_asked;
    if (!is_asked || pool->scope == GT_POOL_ALL)
        return is_asked;
    const gt_build_record *build = gt_build_of(&pool->builds, candidate);
    return !build->is_waited_for &&
           (pool->scope != GT_POOL_UNCOMPILED || build->fastest == candidate);
}

/* Keeps the members sorted, and drops the slowest beyond KNOWN_FAST. */
static void add_if_fast(gt_pool *pool, uint32_t candidate)
{
    const gt_record *records = pool->history->records;
    size_t place = pool->count;
    for (; place && records[candidate].log_time < records[pool->members[place - 1]].log_time;
         place--)
        pool->members[place] = pool->members[place - 1];
    pool->members[place] = candidate;
    pool->count += pool->count < KNOWN_FAST;
}

/* Returns how many of them, the first, are the fastest so far. */
static size_t add_known(gt_pool *pool, size_t most)
{
    const gt_history *history = pool->history;
    pool->count = 0;
    for (uint32_t i = 0; i < history->asked_count; i++) {
        uint32_t c = history->asked[i];
        if (gt_record_is_timed(&history->records[c]) && informs_model(pool, c))
            add_if_fast(pool, c);
    }
    size_t fast = pool->count;
    /* The others are a reservoir sample. */
    for (uint32_t i = 0, seen = 0; i < history->asked_count; i++) {
        uint32_t c = history->asked[i];
        if (!informs_model(pool, c) || gt_contains(pool->members, fast, c))
            continue;
        seen++;
        size_t place =
            pool->count < most ? pool->count++ : fast + gt_random_below(&pool->random, seen);
        if (place < most)
            pool->members[place] = c;
    }
    pool->known = pool->count;
    return fast;
}

/* The fastest that has not been a centre yet, so that a search which is stuck moves on. */
static uint32_t choose_centre(const gt_pool *pool, size_t fast)
{
    for (size_t i = 0; i < fast; i++)
        if (!gt_contains(pool->centres, pool->fills, pool->members[i]))
            return pool->members[i];
    return GT_NO_CANDIDATE;
}

/* While builds are being chosen the pool is filled after each compile, mostly around one centre. */
static void measure_distances(gt_pool *pool, uint32_t centre)
{
    for (uint32_t c = 0; centre != pool->measured_from && c < pool->history->count; c++)
        pool->distances[c] = centre == GT_NO_CANDIDATE ? 0 : distance(pool->problem, c, centre);
    pool->measured_from = centre;
}

static void add_fresh(gt_pool *pool, uint32_t centre)
{
    /* Half of the room goes to the nearest, and half to any. */
    size_t any = GT_POOL_MAX_SLOTS - pool->count;
    size_t near = any / 2;
    uint32_t count = pool->history->count;
    size_t quotas[GT_SEARCH_MAX_AXES + 1] = {0}; /* by distance */
    measure_distances(pool, centre);
    for (uint32_t c = 0; c < count; c++)
        if (quotas[pool->distances[c]] < near)
            quotas[pool->distances[c]] += gt_pool_admits(pool, c);
    for (size_t d = 0; d <= GT_SEARCH_MAX_AXES; d++) {
        quotas[d] = quotas[d] < near ? quotas[d] : near;
        near -= quotas[d];
        any -= quotas[d];
    }
    uint32_t start = gt_random_below(&pool->random, count);
    for (uint32_t i = 0; i < count && pool->count < GT_POOL_MAX_SLOTS; i++) {
        uint32_t c = pool->order[start + i < count ? start + i : start + i - count];
        size_t *quota = quotas[pool->distances[c]] ? &quotas[pool->distances[c]] : &any;
        if (*quota && gt_pool_admits(pool, c)) {
            --*quota;
            pool->members[pool->count++] = c;
        }
    }
}

bool gt_pool_fill(gt_pool *pool, gt_pool_scope scope)
{
    if (scope == GT_POOL_UNCOMPILED || scope != pool->scope)
        pool->fills = 0;
    pool->scope = scope;
    if (pool->fills == GT_POOL_MAX_FILLS)
        return false;
    const gt_builds *builds = &pool->builds;
    bool compiles = scope == GT_POOL_UNCOMPILED;
    size_t waiting = compiles ? builds->waiting_count : 0;
    pool->waiting = waiting < MAX_WAITING ? waiting : MAX_WAITING;
    size_t most_known = compiles ? GT_POOL_MAX_BUILDS - pool->waiting : GT_POOL_MAX_KNOWN;
    uint32_t centre = choose_centre(pool, add_known(pool, most_known));
    pool->centres[pool->fills++] = centre;
    for (size_t i = waiting - pool->waiting; i < waiting; i++)
        pool->members[pool->count++] = builds->waiting[i];
    add_fresh(pool, centre);
    return true;
}
