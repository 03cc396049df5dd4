/* The part of a winner's key that comes from the kernel. */
#ifndef GT_HANDLE_IDENTITY_H
#define GT_HANDLE_IDENTITY_H

#include "handle/kernel.h"

/* Sets the kernel's identity, family and is_stored. A NULL `family` is its first function's symbol.
 */
gridtune_status gt_kernel_identify(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                                   const char *family);

bool gt_same_identity(const gt_identity *a, const gt_identity *b);

typedef struct gt_fingerprint_text {
    char text[17];
} gt_fingerprint_text;

/* The fingerprint under which release 1.0 stores the kernel's winners: a hash of its whole binary.
 * It is "" if the kernel has a version, or the binary cannot be read. */
gridtune_status gt_old_fingerprint(const gridtune_kernel *kernel, gt_fingerprint_text *digits);

#endif
