/* The header that `gridtune bounds` writes. */
#ifndef GT_CLI_BOUNDS_HEADER_H
#define GT_CLI_BOUNDS_HEADER_H

#include "compile/solver.h"

/* Starts the name of a macro that, set to a path, makes a header include that file instead. The
 * source's #include cannot be led elsewhere by nvcc's flags. */
#define CLI_BOUNDS_HOOK "GRIDTUNE_TRY_"

/* It names no folder and no register count, so that it changes only when a bound does. A template
 * gets macros of its own only with `whole_templates`, which says that no instance was left out. */
const char *cli_bounds_header(gt_heap *heap, const char *source, const gt_bounds_goal *goal,
                              const gt_bounds_row *rows, size_t count, bool whole_templates);

#endif
