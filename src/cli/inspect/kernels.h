/* Finds the kernels of a file, and analyses them on every core. */
#ifndef GT_CLI_INSPECT_KERNELS_H
#define GT_CLI_INSPECT_KERNELS_H

#include "ptx/derivable.h"

typedef struct cli_kernel {
    const char *symbol, *name;
    int arch;
    bool ptx;
    int other_arch;      /* that its PTX is for, or 0 */
    gt_derivable allows; /* only its flags and reason */
} cli_kernel;

typedef struct cli_inspection {
    int arch; /* or 0 for each image's newest. The rest starts as zeros */
    gt_heap heap;
    cli_kernel *kernels; /* sorted by name */
    size_t count, capacity;
    size_t unusable; /* images with no code for `arch` */
} cli_inspection;

gridtune_status cli_inspect_kernels(cli_inspection *all, gt_span file);
void cli_inspection_free(cli_inspection *all);

#endif
