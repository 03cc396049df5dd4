/* What a kernel's mangled symbol says about its arguments. */
#ifndef GT_BINARY_MANGLED_H
#define GT_BINARY_MANGLED_H

#include <gridtune.h>

#define GT_MAX_KINDS 256

/* The symbol of an extern "C" kernel has no types. This template, instantiated for the type of the
 * kernel's address, has them instead. */
#define GT_SIGNATURE_TEMPLATE "gridtune_signature"

typedef struct gt_argument_kinds {
    unsigned char of[GT_MAX_KINDS]; /* each a gridtune_argument_kind */
    size_t count;
} gt_argument_kinds;

/* The count is 0 if the symbol is not mangled, or has something that is not understood here. */
gt_argument_kinds gt_argument_kinds_of(const char *symbol);

#endif
