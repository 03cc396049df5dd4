/* The provider that rewrites a kernel's PTX and has ptxas, or else the driver, compile it. */
#ifndef GT_DERIVE_PROVIDER_H
#define GT_DERIVE_PROVIDER_H

#include "compile/provider.h"
#include "compile/ptxas.h"
#include "derive/recipe.h"

/* What the builds of one kernel share. */
typedef struct gt_derived_kernel {
    gt_heap heap; /* also holds the builds and their code */
    const char *symbol;
    const gt_code *code;
    gt_derivable derivable;
    gt_conditions conditions;
    gt_device_limits device;
    unsigned flags; /* of every space */
    gt_ptxas ptxas;
    struct gt_derived_build *builds; /* all that have been made, the newest first */
} gt_derived_kernel;

typedef struct gt_derived_build {
    struct gt_derived_build *older;
    gt_recipe recipe; /* its shape is the space's baseline */
    const char *ptx;  /* NULL for the original */
    gt_space space;
    uint16_t coordinates[5];
} gt_derived_build;

enum { GT_MAX_DERIVED_BUILDS = 40, GT_MAX_MIN_BLOCKS = 32 };

typedef struct gt_derived_provider {
    gt_provider provider;
    gt_derived_kernel *source;
    gt_build builds[GT_MAX_DERIVED_BUILDS];
    gt_derived_build *details[GT_MAX_DERIVED_BUILDS];
} gt_derived_provider;

/* Analyses the kernel, given the source's symbol, code, device and flags. One that allows no
 * variant gives GRIDTUNE_ERROR_ILLEGAL and the reason. Free the source whatever the status. */
gridtune_status gt_derived_kernel_open(gt_derived_kernel *source, const gt_launch *launch);
void gt_derived_kernel_free(gt_derived_kernel *source);

/* The original, and a few builds that each serve all the launch shapes of their arrangement. */
gridtune_status gt_provide_shapes(gt_derived_provider *provider, gt_derived_kernel *source);

/* The original alone, as `shapes` has it. */
void gt_provide_original(gt_derived_provider *provider, const gt_derived_provider *shapes);

/* Adds one launch shape of a build that is ready, and that shape with each register bound that
 * suits it. */
gridtune_status gt_provide_bounds(gt_derived_provider *provider, const gt_derived_build *build,
                                  const gridtune_config *shape);

#endif
