/* How a kernel uses __constant__ memory. A variant is a module of its own, so it reads the
 * program's either as global memory, or from copies that are made before each launch. */
#ifndef GT_PTX_CONSTANT_MEMORY_H
#define GT_PTX_CONSTANT_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

struct gt_ir;

/* Each costs a launch about 2 us. */
enum { GT_MAX_COPIED_CONSTANTS = 4 };

typedef struct gt_constant_use {
    size_t loads;   /* and addresses that are made generic */
    bool may_copy;  /* no address in it enters or leaves the kernel */
    bool must_copy; /* the kernel could tell it from global memory */
} gt_constant_use;

gt_constant_use gt_find_constant_use(struct gt_ir *ir);

#endif
