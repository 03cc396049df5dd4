/* The script, devices, contexts and faults. */
#include "stand_in/driver/model.h"

#include <dlfcn.h>
#include <stdio.h>

enum { MAX_DEVICES = 64 };

/* Its place in the array is all that tells one from another. */
struct CUctx_st {
    char unused;
};

fake_gpu fake = {.name = "Stand-in GPU",
                 .device_count = 1,
                 .driver_version = 13000,
                 .memory_bytes = (size_t)16 << 30,
                 .device_room = SIZE_MAX,
                 .pinned_room = SIZE_MAX,
                 .slowdown = 1};
_Thread_local int fake_current_device;

/* The primary context of each device, then a green one of each. */
static struct CUctx_st contexts[2 * MAX_DEVICES];
static _Thread_local bool has_context;
static _Thread_local CUcontext pushed;
static atomic_long resets;
static atomic_bool is_reset; /* and not retained since */
static _Atomic CUresult fault = CUDA_ERROR_ILLEGAL_ADDRESS;

/* A test that sets `fake_current_device` stands for cudaSetDevice, which binds a context. */
CUcontext current_context(void)
{
    if (pushed)
        return pushed;
    return has_context || fake_current_device ? &contexts[fake_current_device] : NULL;
}

CUcontext green_context(void)
{
    return &contexts[MAX_DEVICES + fake_current_device];
}

static CUresult check_context(CUcontext context)
{
    tally(&fake.refusals, !context);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return is_reset ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

static CUresult count_call(void)
{
    return tally(&fake.calls, 1) == fake.failing_call ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult enter(void)
{
    TRY(count_call());
    return fake.faulted ? fault : CUDA_SUCCESS;
}

CUresult enter_context(void)
{
    TRY(check_context(current_context()));
    return enter();
}

void raise_fault(CUresult error)
{
    fault = error;
    fake.faulted = true;
}

unsigned long long reset_count(void)
{
    return (unsigned long long)tally(&resets, 0);
}

void fake_reset_device(void)
{
    fake_synchronize();
    release_allocations();
    tally(&resets, 1);
    is_reset = true;
    fake.live_events = 0;
}

static void load_script(void)
{
    const char *path = getenv("STAND_IN_SCRIPT");
    if (!path || !*path)
        return;
    void *script = dlopen(path, RTLD_NOW);
    void *load = script ? dlsym(script, "stand_in_load") : NULL;
    if (!load) {
        fprintf(stderr, "STAND_IN_SCRIPT: %s\n", dlerror());
        abort();
    }
    memcpy((void *)&fake.load, (const void *)&load, sizeof load);
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)flags;
    pthread_once(&once, load_script);
    return fake.device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = fake.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = fake.device_count;
    return count_call();
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    (void)device;
    snprintf(name, (size_t)size, "%s", fake.name);
    return count_call();
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    *uuid = (CUuuid){{(char)fake.uuid, (char)device}};
    return count_call();
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    (void)device;
    *bytes = fake.memory_bytes;
    return count_call();
}

CUresult cuMemGetInfo(size_t *room, size_t *total)
{
    *total = fake.memory_bytes;
    *room = fake.device_room < *total ? fake.device_room : *total;
    return enter_context();
}

static atomic_size_t stack_limit = 1024;

CUresult cuCtxGetLimit(size_t *value, CUlimit which)
{
    *value = stack_limit;
    return which == CU_LIMIT_STACK_SIZE ? enter_context() : CUDA_ERROR_UNSUPPORTED_LIMIT;
}

CUresult cuCtxSetLimit(CUlimit which, size_t value)
{
    TRY(which == CU_LIMIT_STACK_SIZE ? enter_context() : CUDA_ERROR_UNSUPPORTED_LIMIT);
    wait_for_device();
    stack_limit = value;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device)
{
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 4,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = FAKE_SHARED_OPTIN,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 228 << 10,
        [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 4,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 4096,
    };
    (void)device;
    if (which >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = which == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE ? fake.memory_khz : values[which];
    return count_call();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (is_reset)
        is_reset = false;
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    has_context = context != NULL;
    fake_current_device = context ? (int)(context - contexts) : 0;
    return CUDA_SUCCESS;
}

/* The stack is one deep. */
CUresult cuCtxPushCurrent(CUcontext context)
{
    if (pushed)
        abort();
    pushed = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    *context = pushed;
    pushed = NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    if (fake.device_count == 0)
        return CUDA_ERROR_NOT_INITIALIZED;
    tally(&fake.refusals, !current_context());
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = (int)(current_context() - contexts) % MAX_DEVICES;
    return count_call();
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    context = context ? context : current_context();
    TRY(check_context(context));
    *id = reset_count() * GT_COUNT(contexts) + (unsigned long long)(context - contexts);
    return CUDA_SUCCESS;
}
