/* The runner that replays a capture in a worker process. A fault ruins a CUDA process, and a kernel
 * cannot be stopped from within one, so the worker is replaced whenever either happens.
 *
 * Each trial's space has one variant, with an image, and no callback or axis of the user's own. */
#ifndef GT_CAPTURE_WORKER_H
#define GT_CAPTURE_WORKER_H

#include "base/span.h"
#include "capture/capture.h"
#include "trial/runner.h"

typedef struct gt_worker gt_worker;

/* Starts a process on the GPU with this UUID, or with NULL on the first, and does not wait for it.
 * The capture may be filled in until the first task. Destroy the worker whatever the status. */
gridtune_status gt_worker_create(const unsigned char *uuid, const gt_capture *capture,
                                 gt_worker **worker);
void gt_worker_destroy(gt_worker *worker); /* NULL is harmless */

/* Waits until the process has its GPU. */
gridtune_status gt_worker_device(gt_worker *worker, gt_gpu_device *device);

/* Has the driver compile PTX with its NUL, or a fatbin: see gt_gpu_compile. The cubin is in `heap`.
 */
gridtune_status gt_worker_compile(gt_worker *worker, gt_span image, gt_heap *heap, gt_span *cubin);

/* Of the call, only the extent and the shared bytes count. A trial that takes longer than the limit
 * gets GT_TRIAL_TIMED_OUT. The runner's finish does nothing, so that several loops can use it, as
 * long as they have the same baseline. */
gt_runner *gt_worker_runner(gt_worker *worker, const gridtune_call *call, double limit_ms);

/* Before the first task: the original grid, and the variables whose addresses derived variants take
 * after the capture's own arguments. Unless they `may_spill`, one that has more local memory than
 * the original is refused. */
gridtune_status gt_worker_add_derived(gt_worker *worker, const uint32_t grid[3],
                                      const char *const *variables, size_t count, bool may_spill);

#endif
