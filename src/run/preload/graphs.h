/* Variants in graphs. The program's graph keeps its own kernels, so it answers queries as ever.
 * Variants take their place only while it is being instantiated. An update of the executable graph
 * then puts the program's kernel back, as a change of function. */
#ifndef GT_RUN_PRELOAD_GRAPHS_H
#define GT_RUN_PRELOAD_GRAPHS_H

#include "run/preload/real.h"

typedef struct gt_seen_graph gt_seen_graph;

/* Around an instantiation. The first may give NULL, and `executable` is NULL after a failure. */
gt_seen_graph *gt_graph_substitute(CUgraph graph, uint64_t flags);
void gt_graph_restore(gt_seen_graph *seen, CUgraphExec executable);

/* The program now holds pointers into the node, which a change of its kernel would free. */
void gt_graph_note_query(CUgraphNode node);

/* Before the launch: counts its kernels, and captures them with the memory as it is then. */
void gt_graph_note_launch(CUgraphExec executable, cudaStream_t stream);

/* After an update of one node, or with NULL of all. They are still counted, but no longer served.
 */
void gt_graph_note_update(CUgraphExec executable, CUgraphNode node);
void gt_graph_forget(CUgraphExec executable);

#endif
