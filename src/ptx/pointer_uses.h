/* Finds which of a kernel's pointer arguments it reads through, and which it only writes through.
 */
#ifndef GT_PTX_POINTER_USES_H
#define GT_PTX_POINTER_USES_H

#include "ptx/derive.h"

enum { GT_MAX_POINTER_USES = 63 };

/* Any eight bytes of an argument that the kernel loads, since PTX does not mark pointers. */
typedef struct gt_pointer_use {
    size_t parameter, offset;
    bool is_read, is_written;
} gt_pointer_use;

/* For a kernel that allows variants. Returns their number, or 0 if the kernel may read global
 * memory that none of them leads to directly. */
size_t gt_pointer_uses(const gt_derivable *derivable, gt_pointer_use uses[GT_MAX_POINTER_USES]);

#endif
