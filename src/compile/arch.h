/* The architectures of CUDA 12.1 to 13.x, for work without a GPU. */
#ifndef GT_COMPILE_ARCH_H
#define GT_COMPILE_ARCH_H

#include "space/limits.h"

typedef struct gt_arch {
    const char *given; /* as the user typed it */
    char name[16];     /* for nvcc: "sm_90a" */
    unsigned number;   /* 90 */
    gt_device_limits limits;
} gt_arch;

/* Takes sm_90, SM_90, sm90, sm_90a, sm_100f, compute_90, 90 or 9.0. It refuses one that is newer
 * than the toolkit that gridtune was built with. `text` must outlive `arch`. */
gridtune_status gt_arch_parse(const char *text, gt_arch *arch);

#endif
