/* Making and ending a tuner, and finding its devices. */
#ifndef GT_HANDLE_TUNER_H
#define GT_HANDLE_TUNER_H

#include "handle/kernel.h"

/* As gridtune_open, but the variables in `ignored` are not read, so that the options beat them. The
 * list ends in NULL, and may be NULL. A failure is logged. */
gridtune_status gt_tuner_open(const gridtune_options *options, const char *const *ignored,
                              gridtune **tuner);

/* After gt_store_flush, and once its kernels have been destroyed. */
void gt_tuner_free(gridtune *tuner);

/* A device lasts as long as its tuner. Neither function reads a cache. */
gridtune_status gt_current_device(gridtune *tuner, const gt_device **device);

/* For a process that makes no CUDA call. The device's ordinal is GT_NO_ORDINAL. */
gridtune_status gt_described_device(gridtune *tuner, const gt_gpu_device *gpu,
                                    const gt_device **device);

#endif
