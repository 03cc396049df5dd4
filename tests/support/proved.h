/* Proves the rounding of a kernel named "k" with the real ptxas, and no GPU. */
#ifndef GT_TESTS_PROVED_H
#define GT_TESTS_PROVED_H

#include "derive/provider.h"

gt_span assemble_kernel(gt_heap *heap, const char *ptx, int arch, const char *options);

/* For a launch of 7 blocks of 96, with no arguments yet. Free `kernel` whatever the status. */
gridtune_status prove_kernel(gt_derived_kernel *kernel, const char *ptx, gt_span running, int arch,
                             const char *options);

#endif
