/* The memory that a call may write but does not declare, as lists of ranges. */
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
    const char *pointer; /* the last at or before it, else its region's first */
    gt_reach_origin origin;
    bool holds_declared; /* the rows of a pitched buffer, with the gaps between them */
    bool is_copy;
    bool is_variable, is_written; /* as its region's */

    char *snapshot;
    char *seen;                           /* a later copy, for watch.c */
    size_t written_offset, written_bytes; /* what is restored before each trial */
} gt_range;

/* Starts as {0}. Free `items`. */
typedef struct gt_ranges {
    gt_range *items;
    size_t count, capacity;
} gt_ranges;

/* An empty range is left out. */
gridtune_status gt_ranges_add(gt_ranges *ranges, gt_range range);

/* Moves all of them. */
gridtune_status gt_ranges_move(gt_ranges *from, gt_ranges *to);

/* Adds the region, or its copy with the margins, but for the call's buffers and the workspace. */
gridtune_status gt_ranges_add_region(gt_ranges *ranges, const gt_reached *region,
                                     const gridtune_call *call, const gt_workspace *workspace);

gt_range gt_range_part(const gt_range *range, size_t offset, size_t bytes);

/* Names the place that is `offset` bytes into the range: "argument 2 + 4000 bytes". */
void gt_range_write_place(const gt_range *range, size_t offset, gt_text *text);

/* "the 40 bytes at argument 2, and ...", for the written part of each. Gives their number. */
size_t gt_ranges_write_places(const gt_ranges *ranges, gt_text *text);

/* Queues the copying of the whole range from `copy`. */
gridtune_status gt_range_restore(const gt_range *range, const char *copy, cudaStream_t stream);

/* The same for each from its snapshot, unless it is a copy. It goes on after a failure. */
gridtune_status gt_ranges_put_back(const gt_ranges *ranges, cudaStream_t stream);

/* The room that gt_ranges_copy needs for those from `first` on. */
size_t gt_ranges_room(const gt_ranges *ranges, size_t first);

/* Queues the copying into `memory`, and sets their `snapshot`, or else their `seen`. */
gridtune_status gt_ranges_copy(gt_ranges *ranges, size_t first, char *memory, cudaStream_t stream);

#endif
