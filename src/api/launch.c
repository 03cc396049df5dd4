/* The entry points that serve: lookups and launches. */
#include "handle/lookup.h"

#include "derive/handle.h"
#include "engine/online/online.h"
#include "space/axes.h"
#include "verify/buffers.h"

#define COLD __attribute__((cold, noinline))
#define HOT __attribute__((flatten))

HOT gridtune_status gridtune_lookup(gridtune_kernel *kernel, const gridtune_call *call,
                                    gridtune_plan *plan)
{
    return gt_lookup(kernel, call, plan);
}

/* With one device in the process there is no other that could be current. */
static inline gridtune_status check_device(const gridtune_kernel *kernel)
{
    if (kernel->checks_device)
        return gt_about(kernel->identity.kernel, gt_check_device(kernel->device->ordinal));
    return GRIDTUNE_OK;
}

static gridtune_status check_launch(const gridtune_kernel *kernel, const gridtune_call *call)
{
    GT_TRY(gt_check_call(kernel, call));
    return check_device(kernel);
}

static inline gridtune_status clear_zeroed(const gridtune_kernel *kernel, const gridtune_call *call)
{
    /* After the driver's code has run, a call elsewhere costs more than this loop. */
    bool has_none = call->buffer_count == 0 || gt_is_sized(call->buffers);
    for (size_t i = 0; has_none && i < call->buffer_count; i++)
        has_none = gt_element(call->buffers, i)->role != GRIDTUNE_ZEROED;
    if (has_none)
        return GRIDTUNE_OK;
    return gt_about(kernel->identity.kernel, gt_buffers_clear_zeroed(call));
}

COLD static gridtune_status fail_to_launch(const gridtune_kernel *kernel, const gridtune_plan *plan,
                                           cudaError_t error)
{
    gt_config_text text;
    return gt_fail(GRIDTUNE_ERROR_CUDA, "%s: cannot launch %s: %s", kernel->identity.kernel,
                   gt_config_write(&kernel->space, plan->config, &text), gt_gpu_error_text(error));
}

static inline gridtune_status clear_and_launch(const gridtune_kernel *kernel,
                                               const gridtune_call *call, const gridtune_plan *plan)
{
    GT_TRY(clear_zeroed(kernel, call));
    cudaError_t error = plan->grid.x ? gt_launch_plan(&kernel->space, call, plan) : cudaSuccess;
    return error == cudaSuccess ? GRIDTUNE_OK : fail_to_launch(kernel, plan, error);
}

/* The stream may belong to another context than the current one, and then needs the CUkernel. */
COLD static gridtune_status launch_unbound(gridtune_kernel *kernel, const gridtune_call *call,
                                           const gridtune_plan *plan)
{
    cudaError_t error = gt_gpu_launch(plan, call);
    if (error != cudaSuccess)
        return fail_to_launch(kernel, plan, error);
    kernel->bound_context = 0;
    return GRIDTUNE_OK;
}

/* For when the kernel's bound context is current. */
static inline gridtune_status clear_and_launch_bound(gridtune_kernel *kernel,
                                                     const gridtune_call *call, gridtune_plan *plan)
{
    GT_TRY(clear_zeroed(kernel, call));
    const void *unbound = plan->function;
    plan->function = kernel->bound[plan->config->variant];
    if (!plan->grid.x || gt_gpu_launch(plan, call) == cudaSuccess)
        return GRIDTUNE_OK;
    plan->function = unbound;
    return launch_unbound(kernel, call, plan);
}

__attribute__((noinline)) static gridtune_status clear_and_launch_derived(gridtune_kernel *kernel,
                                                                          const gridtune_call *call,
                                                                          const gridtune_plan *plan)
{
    gt_launch launch;
    gt_derived_entry *entry = gt_derived_entry_for(kernel, call, plan, &launch);
    if (!entry)
        return clear_and_launch(kernel, call, plan);
    GT_TRY(clear_zeroed(kernel, call));
    cudaError_t error = gt_derived_launch(entry, &launch) ? cudaSuccess : gt_gpu_launch(plan, call);
    return error == cudaSuccess ? GRIDTUNE_OK : fail_to_launch(kernel, plan, error);
}

/* A program that used to check cudaGetLastError would otherwise never hear of it. */
static inline gridtune_status log_first_failure(gridtune_kernel *kernel, gridtune_status status)
{
    if (status != GRIDTUNE_OK && kernel && !atomic_exchange(&kernel->has_failed, true))
        gt_logged(gt_kernel_logger(kernel), status);
    return status;
}

static inline gridtune_status launch(gridtune_kernel *kernel, const gridtune_call *call)
{
    GT_TRY(gt_check_call(kernel, call));
    uint64_t context = kernel->bound_context;
    bool is_bound = context && context == gt_gpu_context_id();
    if (!is_bound)
        GT_TRY(check_device(kernel));
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    if (kernel->learns && gt_online_begin(kernel, call, &plan, GT_WE_LAUNCH)) {
        gridtune_status status = clear_and_launch(kernel, call, &plan);
        gt_online_end(call, &plan, status == GRIDTUNE_OK);
        /* The program's step must happen even if the search chose badly. A launcher may have
         * queued half of its work, so it cannot be run again. */
        if (status == GRIDTUNE_OK || kernel->space.launcher)
            return status;
    }
    GT_TRY(gridtune_lookup(kernel, call, &plan));
    if (kernel->space.flags & GRIDTUNE_DERIVE)
        return clear_and_launch_derived(kernel, call, &plan);
    return is_bound ? clear_and_launch_bound(kernel, call, &plan)
                    : clear_and_launch(kernel, call, &plan);
}

HOT gridtune_status gridtune_launch(gridtune_kernel *kernel, const gridtune_call *call)
{
    return log_first_failure(kernel, launch(kernel, call));
}

gridtune_status gridtune_begin(gridtune_kernel *kernel, const gridtune_call *call,
                               gridtune_plan *plan)
{
    GT_TRY(check_launch(kernel, call));
    GT_TRY(gt_check_sized(plan, "GRIDTUNE_PLAN_INIT"));
    if (!kernel->learns || !gt_online_begin(kernel, call, plan, GT_PROGRAM_LAUNCHES))
        GT_TRY(gridtune_lookup(kernel, call, plan));
    gridtune_status status = clear_zeroed(kernel, call);
    if (status != GRIDTUNE_OK && plan->ticket)
        gt_online_end(call, plan, false);
    return status;
}

gridtune_status gridtune_end(gridtune_kernel *kernel, const gridtune_call *call,
                             gridtune_plan *plan)
{
    GT_TRY(gt_check_call(kernel, call));
    GT_TRY(gt_check_sized(plan, "GRIDTUNE_PLAN_INIT"));
    /* A launch that failed took no time, and would win. */
    if (plan->ticket)
        gt_online_end(call, plan, gt_pending_error(&kernel->space) == cudaSuccess);
    return GRIDTUNE_OK;
}

gridtune_status gridtune_launch_config(gridtune_kernel *kernel, const gridtune_call *call,
                                       const gridtune_config *config)
{
    GT_TRY(check_launch(kernel, call));
    gt_shape shape;
    GT_TRY(gt_kernel_shape(kernel, config, &shape));
    gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_PINNED};
    if (!gt_call_is_empty(call))
        GT_TRY(gt_about(kernel->identity.kernel, gt_plan_exactly(kernel, &shape, call, &plan)));
    return clear_and_launch(kernel, call, &plan);
}
