/* Picks the candidates that get a first sample. */
#ifndef GT_SEARCH_EXPLORE_H
#define GT_SEARCH_EXPLORE_H

#include "search/model.h"
#include "search/pool.h"

typedef struct gt_explorer {
    gt_pool pool;
    gt_features features;
    gt_model model;
    size_t point_limit; /* the pool is filled anew when the model has this many */

    uint32_t open[GT_POOL_MAX_SLOTS]; /* the slots that are not yet points of the model */
    size_t open_count;
} gt_explorer;

/* The explorer starts as all zeros, and must not move afterwards. */
bool gt_explorer_init(gt_explorer *explorer, const gt_search_problem *problem, gt_history *history);
void gt_explorer_free(gt_explorer *explorer);

/* `batch` has room for every candidate. Returns its size, or 0 once the budget is
 * spent; a rejection may change that. */
size_t gt_explorer_next(gt_explorer *explorer, uint32_t *batch);

#endif
