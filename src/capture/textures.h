/* A texture's handle means nothing in a worker, so a capture holds what it takes to make another.
 */
#ifndef GT_CAPTURE_TEXTURES_H
#define GT_CAPTURE_TEXTURES_H

#include "capture/capture.h"
#include "gpu/launch.h"
#include "ptx/derivable.h"
#include "verify/reach.h"

/* Adds the memory that the launch's textures read to `reach`, and the size of their arrays to the
 * capture's `needed_bytes`. One that cannot be made again is GRIDTUNE_ERROR_ILLEGAL. */
gridtune_status gt_find_textures(gt_capture *capture, gt_reach *reach,
                                 const gt_derivable *derivable, const gt_launch *launch);

/* After the capture's arguments and memory. */
gridtune_status gt_capture_textures(gt_capture *capture, const gt_derivable *derivable,
                                    const gt_launch *launch);

/* In a worker: gives `args` the handles of new ones. What it changes is copied to `heap` first. */
gridtune_status gt_replay_textures(gt_heap *heap, const gt_capture *capture, void **args);

#endif
