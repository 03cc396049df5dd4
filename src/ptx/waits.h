/* Finds kernels that may wait for another thread. They rely on which threads run at the same time,
 * and any variant may change that. */
#ifndef GT_PTX_WAITS_H
#define GT_PTX_WAITS_H

#include "ptx/ir.h"

/* Words that say how the IR's first function may wait, or NULL if it does not. */
const char *gt_find_wait(gt_ir *ir);

#endif
