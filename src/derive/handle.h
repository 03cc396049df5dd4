/* Derived variants for a handle with GRIDTUNE_DERIVE: they stand for the launch that it plans. */
#ifndef GT_DERIVE_HANDLE_H
#define GT_DERIVE_HANDLE_H

#include "derive/serve.h"

/* Fills in the plan's launch, and gives its entry. NULL if that launch gets no variant. */
gt_derived_entry *gt_derived_entry_for(gridtune_kernel *kernel, const gridtune_call *call,
                                       const gridtune_plan *plan, gt_launch *launch);

#endif
