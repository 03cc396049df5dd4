/* The part of a winner's key that comes from the kernel. */
#ifndef GT_HANDLE_IDENTITY_H
#define GT_HANDLE_IDENTITY_H

#include "handle/kernel.h"

/* Sets the kernel's identity, family and is_stored. A NULL `family` is its first function's symbol.
 */
gridtune_status gt_kernel_identify(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                                   const char *family);

bool gt_same_identity(const gt_identity *a, const gt_identity *b);

#endif
