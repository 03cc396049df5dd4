/* How much is explored, and how that is shared between compiling and sampling. */
#ifndef GT_SEARCH_BUDGET_H
#define GT_SEARCH_BUDGET_H

#include "search/pool.h"

/* Where the next batch comes from; GT_POOL_NONE once the budgets are spent. Only candidates and
 * builds that work count, so however many are rejected, the rest get the whole budget. */
gt_pool_scope gt_budget_next_scope(gt_pool *pool);

/* The most candidates that the next batch of samples may hold; at least 1. */
size_t gt_budget_batch_limit(const gt_pool *pool);

#endif
