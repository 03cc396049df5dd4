/* The builds of a file that nvcc compiles: each combination of its macros, under each limit. */
#ifndef GT_COMPILE_NVCC_AXES_H
#define GT_COMPILE_NVCC_AXES_H

#include "compile/axes.h"
#include "compile/nvcc_provider.h"

typedef struct gt_nvcc_axes {
    gt_parameters macros;

    /* The first is no limit. Any others are all launch bounds, or all register caps, descending. */
    gt_bounds *limits;
    uint32_t limit_count;
} gt_nvcc_axes;

static inline size_t gt_nvcc_build_count(const gt_nvcc_axes *axes)
{
    return (size_t)axes->macros.build_count * axes->limit_count;
}

static inline gt_places gt_nvcc_places(const gt_nvcc_axes *axes, uint32_t build)
{
    return gt_build_places(&axes->macros, build % axes->macros.build_count);
}

static inline gt_bounds gt_nvcc_limit(const gt_nvcc_axes *axes, uint32_t build)
{
    return axes->limits[build / axes->macros.build_count];
}

/* Lists every build as pending, and sets `template_arguments`. `kernel` may name the macros, as
 * "relax<float, UNROLL>" does, or be NULL. The provider's toolchain must be open. */
void gt_nvcc_list_builds(gt_nvcc_provider *nvcc, const gt_nvcc_axes *axes, const char *kernel);

/* Whether builds that differ in this macro alone were compiled, and all gave the same code. */
bool gt_nvcc_macro_had_no_effect(const gt_nvcc_provider *nvcc, const gt_nvcc_axes *axes,
                                 size_t macro);

#endif
