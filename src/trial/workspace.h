/* The memory that a session works with. All of it is given back at once, when the session ends. */
#ifndef GT_TRIAL_WORKSPACE_H
#define GT_TRIAL_WORKSPACE_H

#include "kernel/kernel.h"

#define GT_WORKSPACE_PINNED_BYTES (32u << 10)

typedef struct gt_workspace_block {
    struct gt_workspace_block *next;
    void *data;
    size_t bytes;
    gt_memory kind;
    bool is_lent; /* by the program's allocator */
} gt_workspace_block;

/* Starts as zeros. */
typedef struct gt_workspace {
    void *pinned; /* GT_WORKSPACE_PINNED_BYTES that the device can reach, for results */
    gt_heap heap;
    bool stops_borrowing; /* once it is set, the program's allocator is not asked again */
    gt_workspace_block *blocks;
} gt_workspace;

gridtune_status gt_workspace_open(gt_workspace *workspace);

/* Memory for work on the session's stream: on the device if it has room, else on the host. */
gridtune_status gt_workspace_allocate(gt_workspace *workspace, size_t bytes, void **data);

/* Call it once the stream is done with the memory. The workspace need not have opened. */
void gt_workspace_close(gt_workspace *workspace);

#endif
