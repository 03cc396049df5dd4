/* A provider gives the tuning loop its code: the builds of one kernel, compiled when the search
 * first asks for them. */
#ifndef GT_COMPILE_PROVIDER_H
#define GT_COMPILE_PROVIDER_H

#include "space/space.h"

typedef enum gt_build_state {
    GT_BUILD_READY,
    GT_BUILD_PENDING,
    GT_BUILD_FAILED,
    GT_BUILD_LEFT_OUT /* it has no space, and no candidate */
} gt_build_state;

/* The kernel, compiled with one value on each compile-time axis. All launch shapes of its space
 * share the code. */
typedef struct gt_build {
    const char *label;           /* "UNROLL=4,max_registers=64", or "" */
    const uint16_t *coordinates; /* its place on each of the provider's axes */
    gt_build_state state;
    const char *failure; /* why it failed */

    /* While the build is pending, its function's limits refuse only what is sure not to launch.
     * Every build's space has the same axes. */
    const gt_space *space;

    /* Configurations that faulted in earlier tunes; known once it is ready. */
    const gridtune_config *faults;
    size_t fault_count;
} gt_build;

typedef struct gt_build_axis {
    const char *name;
    uint32_t count;
    const double *values; /* ascending; NULL if the axis is unordered */
} gt_build_axis;

typedef struct gt_provider {
    gt_build *builds; /* the first is the baseline's, and is ready */
    uint32_t build_count;
    const gt_build_axis *axes;
    size_t axis_count;

    /* The builds have one space, and build N is its variant N. They then need no label. */
    bool builds_are_variants;
    bool is_derived; /* a label is then a recipe */
    bool sets_block; /* each build has one block, which its axes decide */

    /* Compiles up to `parallel` pending builds side by side, and returns when at least one is ready
     * or failed, or `cancel` returns nonzero. The others may go on compiling; the next call names
     * them again. NULL if no build is pending. */
    gridtune_status (*compile)(struct gt_provider *provider, const uint32_t *builds, size_t count,
                               int (*cancel)(void *user), void *user);
    unsigned parallel;
    double compile_ms; /* a rough guess, for one build */
} gt_provider;

#endif
