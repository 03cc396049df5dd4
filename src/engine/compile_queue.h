/* Stands between the search and the loop, and holds back candidates until their builds are
 * compiled. The search is asked for more in the meantime, so that every core has a compile to run.
 */
#ifndef GT_ENGINE_COMPILE_QUEUE_H
#define GT_ENGINE_COMPILE_QUEUE_H

#include "engine/problem.h"

#define GT_MAX_WAITING 256

/* Starts as zeros. */
typedef struct gt_compile_queue {
    gt_search_batch rest; /* of the search's latest batch */
    uint32_t waiting[GT_MAX_WAITING], builds[GT_MAX_WAITING], released[GT_MAX_WAITING];
    size_t waiting_count, build_count;
} gt_compile_queue;

/* The next candidates to sample. The batch is valid until the next call, and is empty when the
 * search is over or `cancel` has returned nonzero. */
gridtune_status gt_compile_queue_next(gt_compile_queue *queue, gt_problem *problem,
                                      const gridtune_call *call, int (*cancel)(void *user),
                                      void *user, gt_search_batch *batch);

#endif
