/* Follows the values that a kernel reads from memory through its PTX. */
#ifndef GT_PTX_DATA_FLOW_H
#define GT_PTX_DATA_FLOW_H

#include "ptx/module.h"

/* Whether the kernel runs the same instructions on the same addresses whatever memory holds: what
 * it loads is only computed with and stored. False if in doubt, or if it cannot be read. */
bool gt_ptx_is_data_independent(const gt_ptx_module *module, const char *symbol);

#endif
