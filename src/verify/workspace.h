/* The memory that a session works with. All of it is given back at once, when the session ends.
 *
 * CUDA's usual ways to free memory wait for every stream, and so for ever beside a persistent
 * kernel. Small needs are therefore met from two blocks that each context keeps until it ends, and
 * larger ones from memory that can be unmapped without waiting. */
#ifndef GT_VERIFY_WORKSPACE_H
#define GT_VERIFY_WORKSPACE_H

#include "verify/elements.h"
#include "verify/options.h"

#define GT_WORKSPACE_KEPT_BLOCKS 2
#define GT_WORKSPACE_DEVICE_BYTES ((size_t)64 << 20)

/* The status of a session that gives up because it could not meet its deadline. */
#define GT_OUT_OF_TIME GRIDTUNE_ERROR_NOT_TUNED

typedef struct gt_workspace_block {
    struct gt_workspace_block *next;
    void *data;
    size_t bytes;
    gt_memory kind;
    bool is_lent; /* by the program's allocator */
    bool is_mapped;
    bool is_kept; /* by the context */
} gt_workspace_block;

/* Set the first three fields, and the rest to zeros. */
typedef struct gt_workspace {
    gridtune_allocator allocator;
    cudaStream_t stream; /* the program's, for its allocator */
    double deadline_ms;  /* as gt_now_ms counts; 0 for none */

    gt_gate *gate;              /* pinned, and cleared */
    bool stops_borrowing;       /* once it is set, the program's allocator is not asked again */
    gt_workspace_block *blocks; /* all the memory that the session may write */

    struct gt_kept_memory *kept;
    size_t kept_bytes_used;
    gt_heap heap;
} gt_workspace;

gridtune_status gt_workspace_open(gt_workspace *workspace);

/* Memory for work on the session's stream: on the device if it has room, else on the host. */
gridtune_status gt_workspace_allocate(gt_workspace *workspace, size_t bytes, void **data);

/* `*data` is NULL if the device has no room. */
gridtune_status gt_workspace_allocate_on_device(gt_workspace *workspace, size_t bytes, void **data);

/* Device memory for gt_gpu_evict, which may be in other use too. `*data` is NULL if there is no
 * room. */
gridtune_status gt_workspace_find_filler(gt_workspace *workspace, size_t bytes, void **data);

/* Call it once the stream is done with the memory. The workspace need not have opened. */
void gt_workspace_close(gt_workspace *workspace);

#endif
