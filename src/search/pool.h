/* The candidates that the model considers at one time. A small space fits whole. Of a large one the
 * pool holds the surroundings of a fast candidate and a random share of the rest, so that the cost
 * of choosing a sample does not grow with the space. */
#ifndef GT_SEARCH_POOL_H
#define GT_SEARCH_POOL_H

#include "search/builds.h"

#define GT_POOL_MAX_SLOTS 640
#define GT_POOL_MAX_KNOWN 48
#define GT_POOL_MAX_BUILDS 96 /* known and waiting, when builds are being chosen */
#define GT_POOL_MAX_FILLS 96

/* Which of the candidates that have not been asked for may enter. */
typedef enum gt_pool_scope {
    GT_POOL_NONE,
    GT_POOL_ALL,
    GT_POOL_COMPILED,
    GT_POOL_UNCOMPILED
} gt_pool_scope;

typedef struct gt_pool {
    const gt_search_problem *problem;
    gt_history *history;
    gt_builds builds;
    uint64_t random;
    gt_pool_scope scope;

    uint32_t members[GT_POOL_MAX_SLOTS];
    size_t count;
    size_t known;   /* this many members, the first, were asked for before the pool was filled */
    size_t waiting; /* and the next this many too, but their builds are still being compiled */

    uint32_t centres[GT_POOL_MAX_FILLS];
    size_t fills;

    uint32_t *order;      /* every candidate, shuffled */
    uint32_t next_random; /* all before this place in `order` have been asked for */
    uint8_t *distances;   /* of every candidate */
    uint32_t measured_from;
} gt_pool;

bool gt_pool_init(gt_pool *pool, const gt_search_problem *problem, gt_history *history);
void gt_pool_free(gt_pool *pool);

/* Takes time in proportion to the space, so it gives false after GT_POOL_MAX_FILLS times with no
 * compile between them. */
bool gt_pool_fill(gt_pool *pool, gt_pool_scope scope);

/* Whether the candidate is within the scope, and has not been asked for. */
bool gt_pool_admits(const gt_pool *pool, uint32_t candidate);

/* Asks for up to `most` candidates of the whole space, at random. Returns how many. */
size_t gt_pool_take_random(gt_pool *pool, uint32_t *batch, size_t most);

/* Lists up to `most` timed candidates that are one step from `centre` along one ordered axis. */
size_t gt_adjacent(const gt_search_problem *problem, const gt_history *history, uint32_t centre,
                   uint32_t *candidates, size_t most);

/* `reach` is a share of an ordered axis. GT_NO_CANDIDATE if none is within it. */
uint32_t gt_nearest_timed(const gt_search_problem *problem, const gt_history *history,
                          uint32_t centre, double reach);

static inline bool gt_contains(const uint32_t *candidates, size_t count, uint32_t candidate)
{
    for (size_t i = 0; i < count; i++)
        if (candidates[i] == candidate)
            return true;
    return false;
}

#endif
