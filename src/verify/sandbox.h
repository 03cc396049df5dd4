/* Copies of the allocations that trials may write, and arguments that lead to them. The program's
 * own memory is then only read, whatever a candidate does and whoever else uses it.
 *
 * A copy has a margin on each side that shows an overrun. Beyond that lies room for the overrun to
 * end in, since a fault would ruin the process, and then nothing. */
#ifndef GT_VERIFY_SANDBOX_H
#define GT_VERIFY_SANDBOX_H

#include "gpu/mapping.h"
#include "verify/footprint.h"

/* Starts as zeros, which stand for no copies. */
typedef struct gt_sandbox {
    gt_footprint *footprint;
    gt_fenced *blocks;
    size_t count;
} gt_sandbox;

/* Queues the copying, and notes each copy in its region. Variables, what a pointer in memory leads
 * to, and what there is no room for get no copy, which is no failure. */
gridtune_status gt_sandbox_open(gt_sandbox *sandbox, gt_footprint *footprint);

/* Where trials find what the program has at this address. */
void *gt_sandbox_address(const gt_sandbox *sandbox, void *address);

/* The plan's new arguments last until the next call. */
gridtune_status gt_sandbox_redirect(const gt_sandbox *sandbox, gridtune_plan *plan);

/* Call it once the stream is idle. */
void gt_sandbox_close(gt_sandbox *sandbox);

#endif
