/* Whether a kernel's source would be right with another block, as it is written. */
#ifndef GT_PTX_POSITIONS_H
#define GT_PTX_POSITIONS_H

#include "ptx/ir.h"

/* Whether it has no bound on its block, and uses the index registers only as blockIdx * blockDim +
 * threadIdx and as gridDim * blockDim. Those are the same for any block that tiles the launch. */
bool gt_sees_only_positions(gt_ir *ir);

#endif
