/* Inside src/gpu and src/run/preload only: the CUDA driver, which is loaded at run time so that the
 * library links neither it nor a runtime. */
#ifndef GT_GPU_DRIVER_H
#define GT_GPU_DRIVER_H

#include "gpu/gpu.h"

#include <cudaTypedefs.h>

/* X(name without "cu", the CUDA version that introduced this form of it). CUDA 12.0 has all. */
#define GT_DRIVER_FUNCTIONS(X)                                                                     \
    X(Init, 2000)                                                                                  \
    X(DriverGetVersion, 2020)                                                                      \
    X(GetErrorString, 6000)                                                                        \
    X(DeviceGetCount, 2000)                                                                        \
    X(DeviceGetName, 2000)                                                                         \
    X(DeviceGetUuid, 11040)                                                                        \
    X(DeviceGetAttribute, 2000)                                                                    \
    X(DeviceTotalMem, 3020)                                                                        \
    X(DevicePrimaryCtxRetain, 7000)                                                                \
    X(CtxGetId, 12000)                                                                             \
    X(CtxGetCurrent, 4000)                                                                         \
    X(CtxGetDevice, 2000)                                                                          \
    X(CtxGetCacheConfig, 3020)                                                                     \
    X(CtxGetLimit, 3010)                                                                           \
    X(CtxSetLimit, 3010)                                                                           \
    X(CtxSetCurrent, 4000)                                                                         \
    X(CtxPushCurrent, 4000)                                                                        \
    X(CtxPopCurrent, 4000)                                                                         \
    X(LibraryLoadData, 12000)                                                                      \
    X(LibraryUnload, 12000)                                                                        \
    X(LibraryGetModule, 12000)                                                                     \
    X(LibraryGetKernel, 12000)                                                                     \
    X(ModuleLoadDataEx, 2010)                                                                      \
    X(ModuleUnload, 2000)                                                                          \
    X(ModuleGetFunction, 2000)                                                                     \
    X(ModuleGetGlobal, 3020)                                                                       \
    X(LinkCreate, 6050)                                                                            \
    X(LinkAddData, 6050)                                                                           \
    X(LinkComplete, 5050)                                                                          \
    X(LinkDestroy, 5050)                                                                           \
    X(KernelGetFunction, 12000)                                                                    \
    X(KernelSetAttribute, 12000)                                                                   \
    X(FuncGetAttribute, 2020)                                                                      \
    X(FuncSetAttribute, 9000)                                                                      \
    X(FuncGetModule, 11000)                                                                        \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050)                                             \
    X(OccupancyMaxActiveClusters, 11070)                                                           \
    X(LaunchKernel, 4000)                                                                          \
    X(LaunchKernelEx, 11060)                                                                       \
    X(StreamCreate, 2000)                                                                          \
    X(StreamDestroy, 4000)                                                                         \
    X(StreamGetCtx, 9020)                                                                          \
    X(StreamQuery, 2000)                                                                           \
    X(StreamSynchronize, 2000)                                                                     \
    X(StreamWriteValue32, 11070)                                                                   \
    X(StreamIsCapturing, 10000)                                                                    \
    X(ThreadExchangeStreamCaptureMode, 10010)                                                      \
    X(GraphCreate, 10000)                                                                          \
    X(GraphDestroy, 10000)                                                                         \
    X(GraphDebugDotPrint, 11030)                                                                   \
    X(MemGetInfo, 3020)                                                                            \
    X(EventCreate, 2000)                                                                           \
    X(EventDestroy, 4000)                                                                          \
    X(EventRecord, 2000)                                                                           \
    X(EventQuery, 2000)                                                                            \
    X(EventElapsedTime, 2000)                                                                      \
    X(MemAlloc, 3020)                                                                              \
    X(MemFree, 3020)                                                                               \
    X(MemHostAlloc, 2020)                                                                          \
    X(MemFreeHost, 2000)                                                                           \
    X(MemGetAllocationGranularity, 10020)                                                          \
    X(MemGetAddressRange, 3020)                                                                    \
    X(PointerGetAttributes, 7000)                                                                  \
    X(MemAddressReserve, 10020)                                                                    \
    X(MemAddressFree, 10020)                                                                       \
    X(MemCreate, 10020)                                                                            \
    X(MemRelease, 10020)                                                                           \
    X(MemMap, 10020)                                                                               \
    X(MemUnmap, 10020)                                                                             \
    X(MemSetAccess, 10020)                                                                         \
    X(MemsetD8Async, 3020)                                                                         \
    X(MemsetD2D8Async, 3020)                                                                       \
    X(MemcpyAsync, 4000)                                                                           \
    X(Memcpy2DAsync, 3020)

struct CUgreenCtx_st;

typedef struct gt_driver_table {
#define GT_DRIVER_MEMBER(name, version) PFN_cu##name##_v##version name;
    GT_DRIVER_FUNCTIONS(GT_DRIVER_MEMBER)
#undef GT_DRIVER_MEMBER

    PFN_cuGetProcAddress_v12000 GetProcAddress;

    /* NULL unless the program is under `gridtune run`: see gridtune_run_ignore. */
    void (*ignore_launches)(int change);

    /* NULL unless this is the library of `gridtune run`, which sees cuFuncSetCacheConfig. */
    bool (*prefers_shared)(CUfunction function);

    /* NULL in an older driver. Older headers lack their types. */
    CUresult (*FuncGetName)(const char **name, CUfunction function);
    CUresult (*FuncGetParamInfo)(CUfunction function, size_t index, size_t *offset, size_t *size);
    CUresult (*CtxRecordEvent)(CUcontext context, CUevent event);
    CUresult (*StreamGetGreenCtx)(CUstream stream, struct CUgreenCtx_st **green);
    CUresult (*CtxFromGreenCtx)(CUcontext *context, struct CUgreenCtx_st *green);
#if CUDA_VERSION >= 12040
    PFN_cuGreenCtxGetDevResource_v12040 GreenCtxGetDevResource;
#endif
} gt_driver_table;

extern gt_driver_table gt_driver __attribute__((visibility("hidden")));

/* The driver and the runtime give the same number to the same error. */
#define GT_DRIVER(name, ...) ((cudaError_t)gt_driver.name(__VA_ARGS__))

#define GT_CUDA_TRY(call)                                                                          \
    do {                                                                                           \
        cudaError_t tried_ = (call);                                                               \
        if (tried_ != cudaSuccess)                                                                 \
            return tried_;                                                                         \
    } while (0)

/* Under `gridtune run`, libcuda.so.1 is the library of src/run/preload, and this is the driver. */
#define GT_DRIVER_ALIAS "libgridtune-driver.so"

/* Fills the table, once. It does not initialise the driver. */
cudaError_t gt_driver_load(void);

/* Loads and initialises the driver. It makes no context. */
cudaError_t gt_driver_start(void);

/* Makes sure that the thread has a live context, as each call of the runtime does. */
cudaError_t gt_driver_enter(void);

/* NULL if the stream has none. That of a default stream is the current context. */
struct CUgreenCtx_st *gt_driver_green_context(cudaStream_t stream);

/* Gives cudaErrorCallRequiresNewerDriver, whose text on this thread is then `text`, a literal. */
cudaError_t gt_driver_too_old(const char *text);

/* With no attributes. */
static inline CUlaunchConfig gt_launch_config(const gridtune_plan *plan, dim3 grid,
                                              cudaStream_t stream)
{
    return (CUlaunchConfig){.gridDimX = grid.x,
                            .gridDimY = grid.y,
                            .gridDimZ = grid.z,
                            .blockDimX = plan->block.x,
                            .blockDimY = plan->block.y,
                            .blockDimZ = plan->block.z,
                            .sharedMemBytes = (unsigned)plan->shared_bytes,
                            .hStream = stream};
}

static inline CUdeviceptr gt_address_of(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

static inline void *gt_pointer_to(CUdeviceptr address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers. */
    return (void *)(uintptr_t)address;
}

#endif
