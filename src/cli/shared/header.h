/* Writing generated headers, in which a user's text must stay text. */
#ifndef GT_CLI_SHARED_HEADER_H
#define GT_CLI_SHARED_HEADER_H

#include "compile/memory.h"

#include <stdbool.h>

/* "SOLVER_RELAX_DOUBLE_26" for "solver::relax<double, 26>", and "T_MINUS_1" for "t<-1>". */
char *cli_macro_name(gt_heap *heap, const char *name);

/* For use inside a comment or a string literal. */
char *cli_harmless_text(gt_heap *heap, const char *text);

/* A header as it was written, without the byte order mark or the line ends that an editor or a
 * checkout may have given it. */
gridtune_status cli_read_header(gt_heap *heap, const char *path, char **text);

/* Reports a file that has text but not the first line of a generated header, and returns false. */
bool cli_may_replace_header(gt_heap *heap, const char *path);

#endif
