/* The control flow of one function, and which of its registers are live where. */
#ifndef GT_PTX_FLOW_GRAPH_H
#define GT_PTX_FLOW_GRAPH_H

#include "ptx/body.h"

/* One statement, or a group in braces, such as a call or inline assembly. Control enters a group at
 * its start and leaves at its end. */
typedef struct gt_flow_node {
    const gt_ptx_statement *first, *end;
    size_t next, taken; /* they differ only for a conditional branch */
    size_t join;        /* of such a branch: the first node that all its paths reach */
    uint64_t *live;     /* the names that may be read, from here on, before they are written */
    uint64_t *written;
} gt_flow_node;

typedef struct gt_flow_graph {
    const gt_ptx_body *body;
    gt_flow_node *nodes; /* in the order of the text, and then an empty one */
    size_t exit;         /* that one's index */
    bool *is_inner;      /* for each token: it means what its group declares */
} gt_flow_graph;

/* GRIDTUNE_ERROR_ILLEGAL for a jump table, a jump out of a group, or a group that declares memory
 * or a range of registers. Time and memory grow with the square of the body's length. */
gridtune_status gt_flow_graph_of(gt_heap *heap, const gt_ptx_body *body, gt_flow_graph *graph);

/* For each node, whether it is the branch or lies between that and its join. NULL when memory is
 * short. */
const bool *gt_flow_region(gt_heap *heap, const gt_flow_graph *graph, size_t branch);

/* A branch, a return or an exit. */
bool gt_is_jump(const gt_ptx_statement *statement);

static inline bool gt_set_has(const uint64_t *set, size_t member)
{
    return set[member / 64] >> member % 64 & 1;
}

#endif
