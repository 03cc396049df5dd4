/* A program may keep the GPU busy from its first launch to its last, and then only that first one
 * can load code. So the variants of all of a module's kernels are wanted when the first is used. */
#ifndef GT_DERIVE_NEIGHBOURS_H
#define GT_DERIVE_NEIGHBOURS_H

#include "derive/census.h"
#include "derive/serve.h"

/* For the current context. It leaves out what is to be loaded only after some launches. */
void gt_want_neighbours(const gt_surroundings *surroundings, gridtune *tuner, gt_span image,
                        const gt_census *census);

#endif
