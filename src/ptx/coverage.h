/* Whether one trial says how fast all of a kernel's code is. */
#ifndef GT_PTX_COVERAGE_H
#define GT_PTX_COVERAGE_H

#include "ptx/ir.h"

/* Whether a launch that writes anything has run all the code, but for a few instructions here and
 * there. */
bool gt_runs_all_code(gt_ir *ir);

#endif
