/* A fingerprint for each kernel: a hash of its own code and of what it calls and reads. Other
 * kernels, host code and the kernel's own name do not enter it. The names and places of a cubin's
 * __constant__ variables always do. */
#ifndef GT_BINARY_FINGERPRINT_H
#define GT_BINARY_FINGERPRINT_H

#include "binary/image.h"

typedef gridtune_status gt_fingerprint_visitor(gt_span symbol, uint64_t hash, void *user);

/* Visits the kernels that a device of `arch` would run. With an `arch` of 0 a kernel is visited
 * once for each architecture, and its fingerprint is the sum. The cost follows the size of the
 * code. */
gridtune_status gt_fingerprint_image(gt_span image, int arch, gt_fingerprint_visitor *visit,
                                     void *user);

#endif
