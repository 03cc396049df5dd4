/* The control flow of one function: its edges, joins and loops, and what is live where. Each result
 * holds until the function is changed. */
#ifndef GT_PTX_FLOW_H
#define GT_PTX_FLOW_H

#include "ptx/uses.h"

typedef struct gt_edge {
    struct gt_edge *next;
    struct gt_node *from;
} gt_edge;

typedef struct gt_live {
    struct gt_live *next;
    gt_symbol *symbol;
} gt_live;

typedef struct gt_node {
    gt_ir_block *block;
    struct gt_node *next, *taken; /* they differ only after a conditional branch */
    gt_edge *entries;
    bool may_repeat;      /* it may lie in a loop */
    struct gt_node *join; /* the first that all its paths to the exit reach; see gt_find_joins */
    gt_live *live;        /* the registers that may be read from its start on; see gt_find_live */
} gt_node;

typedef struct gt_flow {
    gt_ir *ir;
    gt_node *nodes, *exit; /* in the order of the blocks, and then one without a block */
    gt_node **of_block;    /* by a block's id */
    size_t steps_left;     /* for gt_flow_spend */
} gt_flow;

/* The edges of a jump table are missing. All that comes before one may repeat. */
gt_flow gt_find_flow(gt_ir *ir, const gt_ir_function *function);

/* Post-dominators. A node from which no path leads to the exit has that as its join. */
void gt_find_joins(gt_flow *flow);

void gt_find_live(gt_flow *flow, const gt_ir_function *function, const gt_uses *uses);

/* Work that could grow faster than the function counts its steps here. Past a fixed number, this
 * gives up with GRIDTUNE_ERROR_ILLEGAL. */
void gt_flow_spend(gt_flow *flow, size_t steps);

/* The nodes from a branch up to its join, the branch first. */
typedef struct gt_flow_region {
    gt_node **nodes;
    size_t count, instructions;
    uint32_t *marks, mark;
} gt_flow_region;

/* Start `region` from zeros. It can be used again for the same flow. */
void gt_find_region(gt_flow *flow, gt_node *branch, gt_flow_region *region);

static inline bool gt_region_has(const gt_flow *flow, const gt_flow_region *region,
                                 const gt_node *node)
{
    return region->marks[node - flow->nodes] == region->mark;
}

#endif
