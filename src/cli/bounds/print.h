/* What `gridtune bounds` prints. */
#ifndef GT_CLI_BOUNDS_PRINT_H
#define GT_CLI_BOUNDS_PRINT_H

#include "compile/solver.h"

/* The rows that have an answer, on stdout. Returns an exit status. */
int cli_print_bounds(const gt_bounds_goal *goal, const gt_bounds_row *rows, size_t count,
                     bool json);

/* On stderr: why a row has no answer, and each answer that rules out a launch that works today. */
void cli_say_bounds_notes(const gt_bounds_goal *goal, const gt_bounds_row *rows, size_t count);

#endif
