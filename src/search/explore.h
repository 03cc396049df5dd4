/* Picks the candidates that get a first sample, and decides when enough have had one. */
#ifndef GT_SEARCH_EXPLORE_H
#define GT_SEARCH_EXPLORE_H

#include "search/focus.h"
#include "search/model.h"

typedef struct gt_explorer {
    gt_focus focus;
    gt_traits traits;
    gt_model model;
    size_t point_limit; /* the focus is filled anew when the model has this many */

    uint32_t open[GT_FOCUS_MAX_SLOTS]; /* the slots that are not yet points of the model */
    size_t open_count;

    /* The last news: a faster leader, or one that turned out wrong. */
    double news_log_time;
    uint32_t news_timed;
    uint32_t news_builds;
    uint32_t news_wrong;
} gt_explorer;

/* The explorer starts as all zeros, and must not move afterwards. */
bool gt_explorer_init(gt_explorer *explorer, const gt_search_problem *problem, gt_ledger *ledger);
void gt_explorer_free(gt_explorer *explorer);

/* `batch` has room for every candidate. Returns its size, or 0 if exploring more is not worth its
 * cost; a rejection may change that. */
size_t gt_explorer_next(gt_explorer *explorer, uint32_t *batch);

#endif
