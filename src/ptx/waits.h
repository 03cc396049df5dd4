/* Finds kernels that may wait for another thread. They rely on which threads run at the same time,
 * and any variant may change that. */
#ifndef GT_PTX_WAITS_H
#define GT_PTX_WAITS_H

#include "ptx/kernel.h"

/* Sets `how` to words such as "a volatile load", or to NULL if the kernel does not wait. */
gridtune_status gt_find_wait(const gt_ptx_kernel *kernel, const char **how);

#endif
