/* Loads the driver, and puts its errors into words. */
#include "gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

gt_driver_table gt_driver;

static cudaError_t load_error;
static _Thread_local const char *too_old_text;

static cudaError_t find(PFN_cuGetProcAddress_v12000 get, const char *name, int version, void *slot)
{
    void *address = NULL;
    cudaError_t error =
        (cudaError_t)get(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    memcpy(slot, (const void *)&address, sizeof address);
    if (error == cudaErrorStubLibrary)
        return error;
    return address ? cudaSuccess : cudaErrorInsufficientDriver;
}

/* gridtune's own calls go past the library that `gridtune run` puts in the driver's place. */
static void *open_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *ignore = library ? dlsym(library, "gridtune_run_ignore") : NULL;
    memcpy((void *)&gt_driver.ignore_launches, (const void *)&ignore, sizeof ignore);
    return ignore ? dlopen(GT_DRIVER_ALIAS, RTLD_NOW | RTLD_NOLOAD) : library;
}

static void fill_table(void)
{
    static const struct {
        const char *name;
        int version;
        void *slot;
    } required[] = {
#define ENTRY(name, version) {"cu" #name, version, (void *)&gt_driver.name},
        GT_DRIVER_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    void *library = open_driver();
    PFN_cuGetProcAddress_v12000 get = library ? __extension__(PFN_cuGetProcAddress_v12000)
                                                    dlsym(library, "cuGetProcAddress_v2")
                                              : NULL;
    load_error = get ? cudaSuccess : cudaErrorInsufficientDriver;
    for (size_t i = 0; i < GT_COUNT(required) && load_error == cudaSuccess; i++)
        load_error = find(get, required[i].name, required[i].version, required[i].slot);
    if (load_error != cudaSuccess)
        return;
    gt_driver.GetProcAddress = get;
    find(get, "cuFuncGetName", 12030, (void *)&gt_driver.FuncGetName);
    find(get, "cuFuncGetParamInfo", 12040, (void *)&gt_driver.FuncGetParamInfo);
    find(get, "cuCtxRecordEvent", 12050, (void *)&gt_driver.CtxRecordEvent);
    find(get, "cuStreamGetGreenCtx", 12040, (void *)&gt_driver.StreamGetGreenCtx);
    find(get, "cuCtxFromGreenCtx", 12040, (void *)&gt_driver.CtxFromGreenCtx);
#if CUDA_VERSION >= 12040
    find(get, "cuGreenCtxGetDevResource", 12040, (void *)&gt_driver.GreenCtxGetDevResource);
#endif
}

cudaError_t gt_driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return load_error;
}

cudaError_t gt_driver_start(void)
{
    GT_CUDA_TRY(gt_driver_load());
    return GT_DRIVER(Init, 0);
}

int gt_gpu_driver_version(void)
{
    int version = 0;
    if (gt_driver_load() == cudaSuccess)
        gt_driver.DriverGetVersion(&version);
    return version;
}

cudaError_t gt_driver_too_old(const char *text)
{
    too_old_text = text;
    return cudaErrorCallRequiresNewerDriver;
}

/* The runtime's words for errors that the driver does not know, or that mean there is no driver to
 * ask. A program's launcher and GRIDTUNE_FUNCTION pass such errors to us. */
static const struct {
    cudaError_t error;
    const char *text;
} runtime_errors[] = {
    {cudaErrorInvalidConfiguration, "invalid configuration argument"},
    {cudaErrorInvalidPitchValue, "invalid pitch argument"},
    {cudaErrorInvalidSymbol, "invalid device symbol"},
    {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {cudaErrorStubLibrary, "CUDA driver is a stub library"},
    {cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"},
    {cudaErrorCallRequiresNewerDriver, "API call is not supported in the installed CUDA driver"},
    {cudaErrorIncompatibleDriverContext, "incompatible driver context"},
    {cudaErrorMissingConfiguration, "__global__ function call is not configured"},
    {cudaErrorInvalidDeviceFunction, "invalid device function"},
};

const char *gt_gpu_error_text(cudaError_t error)
{
    if (error == cudaErrorCallRequiresNewerDriver && too_old_text)
        return too_old_text;
    for (size_t i = 0; i < GT_COUNT(runtime_errors); i++)
        if (runtime_errors[i].error == error)
            return runtime_errors[i].text;
    const char *text = NULL;
    if (gt_driver_load() == cudaSuccess)
        gt_driver.GetErrorString((CUresult)error, &text);
    return text ? text : "unrecognized error code";
}

bool gt_gpu_is_fault(cudaError_t error)
{
    enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721 }; /* newer than CUDA 12.1's headers */
    switch ((int)error) {
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice:
    case CONTAINED:
    case TENSOR_MEMORY_LEAK:
        return true;
    default:
        return false;
    }
}
