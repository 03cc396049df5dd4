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
 * long as they have the same baseline. Calling this again starts a new replay, for another. */
gt_runner *gt_worker_runner(gt_worker *worker, const gridtune_call *call, double limit_ms);

/* What derived variants take after the capture's own arguments, and what they must keep to. */
typedef struct gt_variant_rules {
    uint32_t grid[3];     /* the original one */
    bool may_spill;       /* or one with more local memory than the original is refused */
    bool keeps_residency; /* one with fewer blocks on an SM is refused */
} gt_variant_rules;

/* Before the first task. The variables are those of `original`, which need not be the baseline. */
gridtune_status gt_worker_add_derived(gt_worker *worker, const gt_space *original,
                                      const gt_variant_rules *rules, const char *const *variables,
                                      size_t count);

/* After gt_worker_device: as gt_gpu_peak_bytes_per_ms. */
double gt_worker_peak_bytes_per_ms(const gt_worker *worker);

#endif
