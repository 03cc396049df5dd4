/* PTX modules that are read once and kept for the life of the process, so that a hundred kernels of
 * one source file do not cost a hundred readings. Thread-safe. */
#ifndef GT_BINARY_KEPT_PTX_H
#define GT_BINARY_KEPT_PTX_H

#include "ptx/module.h"

/* The PTX from which the image's code for `arch` was built. If there is none, or it cannot be read,
 * this is GRIDTUNE_ERROR_INVALID. The module does not refer to the image. */
gridtune_status gt_kept_ptx(gt_span image, int arch, const gt_ptx_module **module);

#endif
