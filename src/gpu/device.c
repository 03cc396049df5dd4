/* Devices and their contexts. The driver's handle of a device is its ordinal. */
#include "gpu/driver.h"

#include <string.h>

/* Other calls would tell by failing, but compute-sanitizer reports every failed call as an error.
 */
static bool has_context(void)
{
    CUcontext context = NULL;
    return gt_driver.CtxGetCurrent(&context) == CUDA_SUCCESS && context;
}

cudaError_t gt_gpu_current_device(int *ordinal)
{
    GT_CUDA_TRY(gt_driver_load());
    if (has_context())
        return GT_DRIVER(CtxGetDevice, ordinal);
    /* To the runtime, a thread without a context is on the first device. */
    *ordinal = 0;
    return gt_driver_start();
}

/* Like the runtime, this keeps the primary context until the process ends or the device is reset.
 */
static cudaError_t use_primary_context(int ordinal)
{
    CUcontext context;
    GT_CUDA_TRY(GT_DRIVER(DevicePrimaryCtxRetain, &context, ordinal));
    return GT_DRIVER(CtxSetCurrent, context);
}

cudaError_t gt_driver_enter(void)
{
    if (gt_gpu_context_id())
        return cudaSuccess;
    int ordinal;
    GT_CUDA_TRY(gt_gpu_current_device(&ordinal));
    return use_primary_context(ordinal);
}

cudaError_t gt_gpu_use_device(const unsigned char uuid[16])
{
    int count;
    GT_CUDA_TRY(gt_driver_start());
    GT_CUDA_TRY(GT_DRIVER(DeviceGetCount, &count));
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CUuuid found;
        GT_CUDA_TRY(GT_DRIVER(DeviceGetUuid, &found, ordinal));
        if (memcmp(found.bytes, uuid, sizeof found.bytes) == 0)
            return use_primary_context(ordinal);
    }
    return cudaErrorInvalidDevice;
}

/* NULL stands for the current context. */
static uint64_t id_of(CUcontext context)
{
    unsigned long long id;
    return gt_driver.CtxGetId(context, &id) == CUDA_SUCCESS ? id + 1 : 0;
}

uint64_t gt_gpu_context_id(void)
{
    return gt_driver_load() == cudaSuccess && has_context() ? id_of(NULL) : 0;
}

struct CUgreenCtx_st *gt_driver_green_context(cudaStream_t stream)
{
    struct CUgreenCtx_st *green = NULL;
    return gt_driver.StreamGetGreenCtx &&
                   gt_driver.StreamGetGreenCtx(stream, &green) == CUDA_SUCCESS
               ? green
               : NULL;
}

bool gt_gpu_is_green(cudaStream_t stream)
{
    return gt_driver_green_context(stream) != NULL;
}

/* The drivers for CUDA 12.5 and 12.6 refuse cuStreamGetCtx for a green context's stream. */
cudaError_t gt_gpu_stream_context(cudaStream_t stream, gt_gpu_context *context)
{
    GT_CUDA_TRY(gt_driver_enter());
    struct CUgreenCtx_st *green = gt_driver_green_context(stream);
    GT_CUDA_TRY(green ? GT_DRIVER(CtxFromGreenCtx, &context->handle, green)
                      : GT_DRIVER(StreamGetCtx, stream, &context->handle));
    context->id = id_of(context->handle);
    return cudaSuccess;
}

bool gt_gpu_context_is_alive(const gt_gpu_context *context)
{
    return context->id && id_of(context->handle) == context->id;
}

/* Does nothing once `*error` is set, so that a list of these needs one check. */
static unsigned attribute(int ordinal, CUdevice_attribute which, cudaError_t *error)
{
    int value = 0;
    if (*error == cudaSuccess)
        *error = GT_DRIVER(DeviceGetAttribute, &value, which, ordinal);
    return (unsigned)value;
}

static cudaError_t read_limits(int ordinal, gt_device_limits *limits)
{
    cudaError_t error = cudaSuccess;
#define READ(name) attribute(ordinal, CU_DEVICE_ATTRIBUTE_##name, &error)
    *limits = (gt_device_limits){
        .major = (int)READ(COMPUTE_CAPABILITY_MAJOR),
        .minor = (int)READ(COMPUTE_CAPABILITY_MINOR),
        .sm_count = READ(MULTIPROCESSOR_COUNT),
        .max_threads_per_block = READ(MAX_THREADS_PER_BLOCK),
        .max_threads_per_sm = READ(MAX_THREADS_PER_MULTIPROCESSOR),
        .max_block = {READ(MAX_BLOCK_DIM_X), READ(MAX_BLOCK_DIM_Y), READ(MAX_BLOCK_DIM_Z)},
        .max_grid = {READ(MAX_GRID_DIM_X), READ(MAX_GRID_DIM_Y), READ(MAX_GRID_DIM_Z)},
        .registers_per_block = READ(MAX_REGISTERS_PER_BLOCK),
        .registers_per_sm = READ(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .shared_per_block = READ(MAX_SHARED_MEMORY_PER_BLOCK),
        .shared_per_block_optin = READ(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .shared_per_sm = READ(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .shared_reserved_per_block = READ(RESERVED_SHARED_MEMORY_PER_BLOCK),
        .l2_bytes = READ(L2_CACHE_SIZE),
    };
#undef READ
    return error;
}

cudaError_t gt_gpu_describe_device(int ordinal, gt_gpu_device *device)
{
    int count;
    size_t bytes;
    CUuuid uuid;
    GT_CUDA_TRY(gt_driver_start());
    GT_CUDA_TRY(GT_DRIVER(DeviceGetCount, &count));
    GT_CUDA_TRY(GT_DRIVER(DeviceGetName, device->name, sizeof device->name, ordinal));
    GT_CUDA_TRY(GT_DRIVER(DeviceGetUuid, &uuid, ordinal));
    GT_CUDA_TRY(GT_DRIVER(DeviceTotalMem, &bytes, ordinal));
    memcpy(device->uuid, uuid.bytes, sizeof device->uuid);
    device->memory_bytes = bytes;
    device->has_siblings = count > 1;
    return read_limits(ordinal, &device->limits);
}

/* The clock is in kHz, and the bus moves data on both of its edges. */
double gt_gpu_peak_bytes_per_ms(int ordinal)
{
    cudaError_t error = cudaSuccess;
    double clock = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &error);
    return 2 * clock * attribute(ordinal, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &error) / 8;
}
