/* Which of a kernel's pointers and variables it may write through. */
#ifndef GT_PTX_WRITES_H
#define GT_PTX_WRITES_H

#include "ptx/module.h"

enum { GT_MAX_BASES = 62 };

/* What an address may be an offset from: a module's variable, or else a pointer in an argument. */
typedef struct gt_base {
    gt_span variable;
    size_t parameter, offset;
} gt_base;

typedef struct gt_writes {
    gt_base bases[GT_MAX_BASES];
    size_t count;
    bool is_complete; /* it writes global memory through nothing else */
    bool has_surfaces;
} gt_writes;

/* PTX does not mark pointers, so this says which eight bytes of an argument hold one. */
typedef bool (*gt_pointer_test)(const void *user, size_t parameter, size_t offset);

/* A kernel that cannot be read gives an empty list that is not complete. */
void gt_ptx_find_writes(const gt_ptx_module *module, const char *symbol, gt_pointer_test is_pointer,
                        const void *user, gt_writes *writes);

#endif
