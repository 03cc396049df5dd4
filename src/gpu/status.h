/* CUDA's errors as gridtune's statuses. */
#ifndef GT_GPU_STATUS_H
#define GT_GPU_STATUS_H

#include "gpu/gpu.h"
#include "space/space.h"

/* `action` completes "cannot ...". */
static inline gridtune_status gt_cuda(cudaError_t error, const char *action)
{
    if (error == cudaSuccess)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_CUDA, "cannot %s: %s", action, gt_gpu_error_text(error));
}

/* That the device on which a kernel was registered is the current one. */
static inline gridtune_status gt_check_device(int registered)
{
    int current;
    GT_TRY(gt_cuda(gt_gpu_current_device(&current), "get the current device"));
    if (current != registered)
        return gt_fail(GRIDTUNE_ERROR_WRONG_DEVICE,
                       "it was registered on device %d, but device %d is current; register it "
                       "once on each",
                       registered, current);
    return GRIDTUNE_OK;
}

/* The last error of the program's CUDA runtime. */
static inline cudaError_t gt_pending_error(const gt_space *space)
{
    cudaError_t (*peek)(void) = space->variants[space->baseline.variant].function.pending_error;
    return peek ? peek() : cudaSuccess;
}

/* The launch alone, through the launcher if there is one. */
static inline cudaError_t gt_launch_plan(const gt_space *space, const gridtune_call *call,
                                         const gridtune_plan *plan)
{
    return space->launcher ? space->launcher(call, plan) : gt_gpu_launch(plan, call);
}

#endif
