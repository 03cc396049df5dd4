/* What trials need to know of a kernel, in this process or in a worker. */
#ifndef GT_VERIFY_OPTIONS_H
#define GT_VERIFY_OPTIONS_H

#include "base/log.h"
#include "gpu/status.h"
#include "space/geometry.h"

typedef struct gt_trial_options {
    const char *name;
    const gt_space *space; /* the baseline's, whose flags apply */
    const gt_logger *logger;
    int device;
    gridtune_allocator allocator;
    bool audit;
    /* NULL, or the memory that the launch reaches, so that it is not searched for again. */
    const struct gt_reach *reach;
} gt_trial_options;

#endif
