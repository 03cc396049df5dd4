/* Finds the values that can differ between the original threads of a coarsened variant. The threads
 * that one real thread runs are its parts. */
#ifndef GT_PTX_DIVERGENCE_H
#define GT_PTX_DIVERGENCE_H

#include "ptx/flow_graph.h"

/* Stands in a variant's text for the number of the part, from 0. */
#define GT_PART "%__gt_part"

enum {
    GT_DIFFERS_BY_PART = 1,
    GT_DIFFERS_IN_WARP = 2,
    GT_DIFFERS_IN_BLOCK = 4,
    GT_DIFFERS_IN_TIME = 8 /* it may come from another thread, with no barrier between */
};

typedef struct gt_divergence {
    unsigned char *names, *nodes; /* the bits above */
    const bool **regions;         /* for each node that is a conditional branch; otherwise NULL */
} gt_divergence;

/* `row` is the real block's side in x, or 0 if that is not known. Each part has shared and local
 * memory of its own. A register that parts share is the same for them all at each point where they
 * are together, and holds nothing across the code that they may run apart. */
gridtune_status gt_find_divergence(gt_heap *heap, const gt_ptx_module *module,
                                   const gt_flow_graph *graph, uint32_t row, gt_divergence *found);

#endif
