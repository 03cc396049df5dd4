/* The memory that a call can reach but does not declare, as a list of ranges. */
#ifndef GT_VERIFY_RANGES_H
#define GT_VERIFY_RANGES_H

#include "base/text.h"
#include "verify/reach.h"
#include "verify/workspace.h"

/* An allocation is cut wherever a pointer leads into it, so that in a pool each range belongs
 * to one argument. */
typedef struct gt_range {
    char *start;
    size_t bytes;
    const gt_reached *region;
    const gt_reach_pointer *pointer; /* the last at or before it, else the region's first */
    bool holds_declared;             /* the rows of a pitched buffer, with the gaps between them */

    char *snapshot;                       /* NULL if it is only checksummed */
    size_t written_offset, written_bytes; /* what is restored before each trial */
} gt_range;

/* Starts as {0}. Free `items`. */
typedef struct gt_ranges {
    gt_range *items;
    size_t count, capacity;
} gt_ranges;

/* Leaves out the call's buffers, the workspace, constants and foreign memory. What the arguments
 * point at comes first. */
gridtune_status gt_ranges_list(gt_ranges *ranges, const gt_reach *reach, const gridtune_call *call,
                               const gt_workspace *workspace);

/* Names the place that is `offset` bytes into the range: "argument 2 + 4000 bytes". */
void gt_range_write_place(const gt_range *range, size_t offset, gt_text *text);

#endif
