/* Finds kernels that may wait for another thread. They rely on which threads run at the same time,
 * which a variant must then keep. */
#ifndef GT_PTX_WAITS_H
#define GT_PTX_WAITS_H

#include "ptx/ir.h"

/* Of the IR's first function. */
bool gt_may_wait(gt_ir *ir);

#endif
