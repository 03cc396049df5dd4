/* Launches, streams and events. */
#include "gpu/driver.h"

_Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute) &&
                   offsetof(cudaLaunchAttribute, val) == offsetof(CUlaunchAttribute, value),
               "the runtime's launch attributes are passed to the driver as they are");

/* Even with no attributes, this is 1% quicker than cuLaunchKernel. */
static cudaError_t launch(const gridtune_plan *plan, const gridtune_call *call)
{
    CUlaunchConfig config = gt_launch_config(plan, plan->grid, call->stream);
    config.attrs = (CUlaunchAttribute *)call->attributes;
    config.numAttrs = (unsigned)call->attribute_count;
    return GT_DRIVER(LaunchKernelEx, &config, (CUfunction)plan->function, plan->args, NULL);
}

cudaError_t gt_gpu_launch(const gridtune_plan *plan, const gridtune_call *call)
{
    /* The context is checked only at a thread's first launch and after a failure, to keep that cost
     * off every other launch. */
    static _Thread_local bool has_entered;
    if (!has_entered)
        has_entered = gt_driver_enter() == cudaSuccess;
    cudaError_t error = launch(plan, call);
    if (error == cudaSuccess || gt_gpu_context_id())
        return error;
    GT_CUDA_TRY(gt_driver_enter());
    return launch(plan, call);
}

cudaError_t gt_gpu_wait(cudaStream_t stream)
{
    GT_CUDA_TRY(gt_driver_enter());
    return GT_DRIVER(StreamSynchronize, stream);
}

cudaError_t gt_gpu_stream_query(cudaStream_t stream)
{
    GT_CUDA_TRY(gt_driver_enter());
    return GT_DRIVER(StreamQuery, stream);
}

cudaError_t gt_gpu_stream_create(gt_stream_kind kind, cudaStream_t *stream)
{
    GT_CUDA_TRY(gt_driver_enter());
    return GT_DRIVER(StreamCreate, stream,
                     kind == GT_BLOCKING_STREAM ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
}

void gt_gpu_stream_destroy(cudaStream_t stream)
{
    if (stream)
        gt_driver.StreamDestroy(stream);
}

unsigned gt_gpu_stream_sm_count(cudaStream_t stream)
{
#if CUDA_VERSION >= 12040
    CUgreenCtx green = gt_driver_enter() == cudaSuccess ? gt_driver_green_context(stream) : NULL;
    CUdevResource resource = {0};
    if (green &&
        gt_driver.GreenCtxGetDevResource(green, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS)
        return resource.sm.smCount;
#endif
    (void)stream;
    return 0;
}

cudaError_t gt_gpu_stream_write(cudaStream_t stream, volatile unsigned *pinned, unsigned value)
{
    GT_CUDA_TRY(gt_driver_enter());
    return GT_DRIVER(StreamWriteValue32, stream, gt_address_of((void *)pinned), value, 0);
}

cudaError_t gt_gpu_is_capturing(cudaStream_t stream, bool *capturing)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    GT_CUDA_TRY(gt_driver_enter());
    cudaError_t error = GT_DRIVER(StreamIsCapturing, stream, &status);
    /* Work on the legacy stream would break the capture of any stream that it waits for. */
    bool joins_one = error == cudaErrorStreamCaptureImplicit;
    *capturing = joins_one || status != CU_STREAM_CAPTURE_STATUS_NONE;
    return joins_one ? cudaSuccess : error;
}

void gt_gpu_swap_capture_mode(enum cudaStreamCaptureMode *mode)
{
    CUstreamCaptureMode swapped = (CUstreamCaptureMode)*mode;
    if (gt_driver_enter() == cudaSuccess)
        gt_driver.ThreadExchangeStreamCaptureMode(&swapped);
    *mode = (enum cudaStreamCaptureMode)swapped;
}

cudaError_t gt_gpu_event_create(cudaEvent_t *event)
{
    GT_CUDA_TRY(gt_driver_enter());
    return GT_DRIVER(EventCreate, event, CU_EVENT_DEFAULT);
}

cudaError_t gt_gpu_event_create_in(const gt_gpu_context *context, cudaEvent_t *event)
{
    CUcontext popped;
    GT_CUDA_TRY(GT_DRIVER(CtxPushCurrent, context->handle));
    cudaError_t error = GT_DRIVER(EventCreate, event, CU_EVENT_DEFAULT);
    gt_driver.CtxPopCurrent(&popped);
    return error;
}

void gt_gpu_event_destroy(cudaEvent_t event)
{
    if (event)
        gt_driver.EventDestroy(event);
}

cudaError_t gt_gpu_event_record(cudaEvent_t event, cudaStream_t stream)
{
    GT_CUDA_TRY(gt_driver_enter());
    return GT_DRIVER(EventRecord, event, stream);
}

cudaError_t gt_gpu_event_query(cudaEvent_t event)
{
    GT_CUDA_TRY(gt_driver_enter());
    return GT_DRIVER(EventQuery, event);
}

cudaError_t gt_gpu_elapsed(cudaEvent_t start, cudaEvent_t stop, double *ms)
{
    float elapsed;
    GT_CUDA_TRY(gt_driver_enter());
    GT_CUDA_TRY(GT_DRIVER(EventElapsedTime, &elapsed, start, stop));
    *ms = elapsed;
    return cudaSuccess;
}
