/* The header that `gridtune bounds` writes. */
#ifndef GT_CLI_FORMATS_BOUNDS_HEADER_H
#define GT_CLI_FORMATS_BOUNDS_HEADER_H

#include "compile/solver.h"

typedef struct cli_bounds_row {
    const gt_ptx_entry *entry;
    const gt_arch *arch;
    gt_solution solution;
    bool has_unsolved_siblings; /* other instances of its template, which --kernel left out */
} cli_bounds_row;

/* Starts the name of a macro that, set to a path, makes a header include that file instead. The
 * source's #include cannot be led elsewhere by nvcc's flags. */
#define CLI_BOUNDS_HOOK "GRIDTUNE_TRY_"

/* It names no folder and no register count, so that it changes only when a bound does. */
const char *cli_bounds_header(gt_heap *heap, const char *source, const gt_wish *wish,
                              const cli_bounds_row *rows, size_t count);

/* Compiles each answer with `text` in place of the header at `path`, which stays as it is. Reports
 * an answer that the header itself would undo. Returns an exit status. */
int cli_try_bounds_header(gt_toolchain *toolchain, const gt_wish *wish, const cli_bounds_row *rows,
                          size_t count, const char *path, const char *text);

#endif
