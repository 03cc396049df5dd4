/* What trials need to know of a kernel, in this process or in a worker. */
#ifndef GT_VERIFY_OPTIONS_H
#define GT_VERIFY_OPTIONS_H

#include "base/log.h"
#include "gpu/status.h"
#include "space/geometry.h"

#include <stdatomic.h>

typedef struct gt_trial_options {
    const char *name;
    const gt_space *space; /* the baseline's, whose flags apply */
    const gt_logger *logger;
    int device;
    gridtune_allocator allocator;
    bool audit;
    atomic_bool *has_named; /* NULL, or whether undeclared output has had its warning */
    /* NULL, or in a worker the memory that the launch reaches, which nothing else uses. */
    const struct gt_reach *reach;
} gt_trial_options;

#endif
