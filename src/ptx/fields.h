/* nvcc often moves the address of a struct or a lambda into a register, and loads its fields
 * through that. Every analysis and pass wants such a load to name its argument. */
#ifndef GT_PTX_FIELDS_H
#define GT_PTX_FIELDS_H

#include "ptx/ir.h"

/* Rewrites those loads in the IR's first function. Returns whether its arguments are now read in no
 * other way. */
bool gt_name_fields(gt_ir *ir);

#endif
