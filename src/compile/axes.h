/* Parameters as compile-time axes, for nvcc and NVRTC alike: what a build tells the compiler, and
 * where it lies for the search. */
#ifndef GT_COMPILE_AXES_H
#define GT_COMPILE_AXES_H

#include "compile/provider.h"
#include "space/parameters.h"

/* "#define TILE 16\n" for each parameter that has no bit in `template_arguments`. */
void gt_write_macros(const gt_parameters *parameters, const gt_places *places,
                     uint32_t template_arguments, gt_text *text);

/* Gives the provider its axes, and a copy of `common` with its coordinates for each build of the
 * parameters. A `last` axis, if there is one, repeats them all for each of its places, from the
 * highest down. Returns the builds, or NULL if memory is short. */
gt_build *gt_provider_lay_out(gt_heap *heap, const gt_parameters *parameters,
                              const gt_build_axis *last, const gt_build *common,
                              gt_provider *provider);

#endif
