/* What happens around one launch of the program's. */
#ifndef GT_RUN_PRELOAD_LAUNCH_H
#define GT_RUN_PRELOAD_LAUNCH_H

#include "run/preload/watch.h"

#include <cuda.h>

typedef struct gt_program_launch {
    const void *handle;
    gt_launch launch; /* its stream means the same in every form of the driver's calls */
    void **extra;
    const CUlaunchAttribute *attributes;
    size_t attribute_count;

    /* Makes the launch as the program asked for it. */
    CUresult (*pass_on)(const struct gt_program_launch *given);
    const CUlaunchConfig *config;
    bool per_thread;
} gt_program_launch;

/* Loads the code that is wanted, as gt_load_if_idle does. */
void gt_load_wanted(bool is_chance);

/* Launches a variant, or else the original. gt_process.profile must not be NULL. */
CUresult gt_intercept_launch(const gt_program_launch *given);

/* NULL if any variant may be launched with this attribute, and otherwise why not. */
const char *gt_attribute_obstacle(const CUlaunchAttribute *attribute);

/* Changes the number of reasons to let this thread's launches pass unnoticed. A copy of gridtune in
 * the program finds it by this name, and calls it around its trials. */
void gridtune_run_ignore(int change);

#endif
