/* A file that includes its own bounds header was solved with the old one. This tries the new. */
#ifndef GT_CLI_BOUNDS_TRIAL_H
#define GT_CLI_BOUNDS_TRIAL_H

#include "compile/solver.h"

/* Compiles each answer with `text` in place of the header at `path`, which stays as it is. Reports
 * an answer that the header itself would undo. Returns an exit status. */
int cli_try_bounds_header(gt_toolchain *toolchain, const gt_bounds_goal *goal,
                          const gt_bounds_row *rows, size_t count, const char *path,
                          const char *text);

#endif
