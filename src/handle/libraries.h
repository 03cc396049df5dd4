/* Device code that stays loaded until the process ends, since a graph or a queued launch may use it
 * after its tuner has closed. */
#ifndef GT_HANDLE_LIBRARIES_H
#define GT_HANDLE_LIBRARIES_H

#include "gpu/status.h"

/* Loads the image, unless it has been loaded for the same owner. A function's attributes are shared
 * by all who launch it, so an owner is whatever decides those. PTX counts its NUL in `size`. */
gridtune_status gt_library_of(const void *owner, const void *image, size_t size,
                              gt_gpu_library **library);

#endif
