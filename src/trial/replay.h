/* In a worker: puts a capture's memory on the device, and makes the call that repeats its launch.
 */
#ifndef GT_TRIAL_REPLAY_H
#define GT_TRIAL_REPLAY_H

#include "base/heap.h"
#include "trial/capture.h"

/* Sets the call's arguments and buffers. The device memory is never freed. */
gridtune_status gt_replay(const gt_capture *capture, gt_heap *heap, gridtune_call *call);

#endif
