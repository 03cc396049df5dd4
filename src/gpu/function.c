/* Device code: loading it, and what the driver says about its kernels. */
#include "base/size_limit.h"
#include "gpu/driver.h"
#include "gpu/settings.h"

#include <stdlib.h>
#include <string.h>

/* The driver compiles a library's PTX at a time of its own choosing, so a buffer for the log could
 * be gone by then. A module is compiled at once: loading the image as one gives the log. */
static void read_jit_log(const void *image, char *log, size_t log_size)
{
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, gt_pointer_to(log_size)};
    CUmodule module;
    if (gt_driver.ModuleLoadDataEx(&module, image, GT_COUNT(options), options, values) ==
        CUDA_SUCCESS)
        gt_driver.ModuleUnload(module);
    log[log_size - 1] = '\0';
}

cudaError_t gt_gpu_load(const void *image, gt_gpu_library **library, char *log, size_t log_size)
{
    CUlibrary loaded = NULL;
    CUmodule module;
    *library = NULL;
    if (log_size)
        log[0] = '\0';
    GT_CUDA_TRY(gt_driver_enter());
    /* The driver writes what it compiles to a cache of its own. */
    gt_writing writing = gt_begin_writing();
    cudaError_t error = GT_DRIVER(LibraryLoadData, &loaded, image, NULL, NULL, 0, NULL, NULL, 0);
    if (error == cudaSuccess && (error = GT_DRIVER(LibraryGetModule, &module, loaded)))
        gt_gpu_unload(loaded);
    if (error == cudaSuccess)
        *library = loaded;
    else if (log_size)
        read_jit_log(image, log, log_size);
    gt_end_writing(&writing);
    return error;
}

cudaError_t gt_gpu_compile(const void *image, size_t size, bool is_fatbin, void **cubin,
                           size_t *cubin_size)
{
    CUlinkState link;
    void *linked;
    GT_CUDA_TRY(gt_driver_enter());
    GT_CUDA_TRY(GT_DRIVER(LinkCreate, 0, NULL, NULL, &link));
    cudaError_t error =
        GT_DRIVER(LinkAddData, link, is_fatbin ? CU_JIT_INPUT_FATBINARY : CU_JIT_INPUT_PTX,
                  (void *)image, size, "kernel", 0, NULL, NULL);
    if (error == cudaSuccess)
        error = GT_DRIVER(LinkComplete, link, &linked, cubin_size);
    if (error == cudaSuccess && !(*cubin = malloc(*cubin_size)))
        error = cudaErrorMemoryAllocation;
    if (error == cudaSuccess)
        memcpy(*cubin, linked, *cubin_size);
    gt_driver.LinkDestroy(link);
    return error;
}

void gt_gpu_unload(gt_gpu_library *library)
{
    if (library)
        gt_driver.LibraryUnload(library);
}

cudaError_t gt_gpu_find_kernel(gt_gpu_library *library, const char *symbol, cudaKernel_t *kernel)
{
    return GT_DRIVER(LibraryGetKernel, kernel, library, symbol);
}

/* As a module, since with eager loading a library would go into every device's context. */
cudaError_t gt_gpu_load_function(const void *image, const char *symbol, cudaKernel_t *kernel)
{
    CUmodule module;
    CUfunction function;
    GT_CUDA_TRY(gt_driver_enter());
    gt_writing writing = gt_begin_writing();
    cudaError_t error = GT_DRIVER(ModuleLoadDataEx, &module, image, 0, NULL, NULL);
    gt_end_writing(&writing);
    GT_CUDA_TRY(error);
    GT_CUDA_TRY(GT_DRIVER(ModuleGetFunction, &function, module, symbol));
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

/* The kernel as it is loaded in the current context. What the driver does not know as a CUkernel
 * is taken for a CUfunction, and the next call checks that. */
static cudaError_t function_of(cudaKernel_t kernel, CUfunction *function)
{
    GT_CUDA_TRY(gt_driver_enter());
    cudaError_t error = GT_DRIVER(KernelGetFunction, function, kernel);
    if (error != cudaErrorInvalidResourceHandle)
        return error;
    *function = (CUfunction)kernel;
    return cudaSuccess;
}

cudaError_t gt_gpu_bind_to_context(cudaKernel_t *kernel)
{
    CUfunction function;
    GT_CUDA_TRY(function_of(*kernel, &function));
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

/* Does nothing once `*error` is set, so that a list of these needs one check. */
static int attribute(CUfunction function, CUfunction_attribute which, cudaError_t *error)
{
    int value = 0;
    if (*error == cudaSuccess)
        *error = GT_DRIVER(FuncGetAttribute, &value, which, function);
    return value;
}

#define READ(function, name) attribute(function, CU_FUNC_ATTRIBUTE_##name, &error)

/* A CUkernel's attribute outlives a device reset. But a value that the program set on the function
 * hides it, so that one is set too if need be. */
static cudaError_t set_attribute(cudaKernel_t kernel, CUfunction function, int ordinal,
                                 CUfunction_attribute which, int value)
{
    cudaError_t error = cudaSuccess;
    if ((CUfunction)kernel != function) {
        error = GT_DRIVER(KernelSetAttribute, which, value, kernel, ordinal);
        if (attribute(function, which, &error) == value || error != cudaSuccess)
            return error;
    }
    return GT_DRIVER(FuncSetAttribute, function, which, value);
}

cudaError_t gt_gpu_describe_function(cudaKernel_t kernel, int ordinal,
                                     const gt_device_limits *device, gt_function_limits *limits)
{
    CUfunction function = NULL;
    cudaError_t error = function_of(kernel, &function);
    *limits = (gt_function_limits){
        .registers = (unsigned)READ(function, NUM_REGS),
        .max_threads = (unsigned)READ(function, MAX_THREADS_PER_BLOCK),
        .static_shared = (size_t)READ(function, SHARED_SIZE_BYTES),
        .max_dynamic_shared = (size_t)READ(function, MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .local_bytes = (size_t)READ(function, LOCAL_SIZE_BYTES),
        .shared_carveout = READ(function, PREFERRED_SHARED_MEMORY_CARVEOUT),
        .cluster = {(unsigned)READ(function, REQUIRED_CLUSTER_WIDTH),
                    (unsigned)READ(function, REQUIRED_CLUSTER_HEIGHT),
                    (unsigned)READ(function, REQUIRED_CLUSTER_DEPTH)},
    };
    /* Raised now because a call may add any amount, and a lookup makes no CUDA call. */
    int most = (int)device->shared_per_block_optin - (int)limits->static_shared;
    if (error != cudaSuccess || (int)limits->max_dynamic_shared >= most)
        return error;
    limits->max_dynamic_shared = (size_t)most;
    return set_attribute(kernel, function, ordinal, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                         most);
}

static int device_attribute(CUdevice_attribute which, cudaError_t *error)
{
    int ordinal = 0, value = 0;
    if (*error == cudaSuccess && (*error = gt_gpu_current_device(&ordinal)) == cudaSuccess)
        *error = GT_DRIVER(DeviceGetAttribute, &value, which, ordinal);
    return value;
}

/* 0 if the driver cannot say. */
static int blocks_with(CUfunction function, int dynamic_shared)
{
    int blocks = 0;
    gt_driver.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, 1,
                                                        (size_t)dynamic_shared);
    return blocks;
}

/* No call gives a function's cache preference. But one for L1, or for equal parts, shows in how
 * many blocks fit when each takes a good part of the shared memory. */
static int carveout_by_occupancy(CUfunction function, cudaError_t *error)
{
    enum { UNIT = 256, BLOCKS = 6 };
    int whole = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, error);
    int fixed = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, error) +
                device_attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, error);
    int added = whole / BLOCKS - UNIT > fixed ? whole / BLOCKS - UNIT - fixed : 0;
    if (added > attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, error))
        return -1;
    int blocks = blocks_with(function, added);
    if (!blocks || blocks >= whole / (fixed + added + UNIT))
        return -1;
    /* Otherwise it is not the shared memory that they lack. */
    return blocks == 1 ? 0 : !added || blocks < blocks_with(function, 0) ? 50 : -1;
}

static int carveout_of(CUfunction function, cudaError_t *error)
{
    CUfunc_cache of_context = CU_FUNC_CACHE_PREFER_NONE;
    int carveout = attribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, error);
    if (carveout >= 0 || (carveout = carveout_by_occupancy(function, error)) >= 0)
        return carveout;
    gt_driver.CtxGetCacheConfig(&of_context);
    bool prefers_shared = of_context == CU_FUNC_CACHE_PREFER_SHARED ||
                          (gt_driver.prefers_shared && gt_driver.prefers_shared(function));
    return prefers_shared ? 100 : -1;
}

static cudaError_t set_carveout(cudaKernel_t kernel, CUfunction function, int carveout)
{
    int ordinal;
    cudaError_t error = gt_gpu_current_device(&ordinal);
    if (carveout_of(function, &error) == carveout || error != cudaSuccess)
        return error;
    return set_attribute(kernel, function, ordinal,
                         CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, carveout);
}

cudaError_t gt_gpu_read_settings(cudaKernel_t kernel, gt_gpu_settings *settings)
{
    CUfunction function;
    size_t stack_bytes = 0;
    GT_CUDA_TRY(function_of(kernel, &function));
    cudaError_t error = GT_DRIVER(CtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE);
    *settings = (gt_gpu_settings){stack_bytes, (uint32_t)READ(function, LOCAL_SIZE_BYTES),
                                  carveout_of(function, &error)};
    return error;
}

cudaError_t gt_gpu_apply_settings(cudaKernel_t kernel, const gt_gpu_settings *settings)
{
    CUfunction function;
    size_t stack_bytes;
    GT_CUDA_TRY(function_of(kernel, &function));
    GT_CUDA_TRY(GT_DRIVER(CtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE));
    if (stack_bytes < settings->stack_bytes)
        GT_CUDA_TRY(GT_DRIVER(CtxSetLimit, CU_LIMIT_STACK_SIZE, settings->stack_bytes));
    return set_carveout(kernel, function, settings->carveout);
}

/* Besides a stack for each thread that the GPU holds, a context took 262 MiB of an H200. */
cudaError_t gt_gpu_read_room(uint64_t *free_bytes, uint64_t *context_bytes)
{
    size_t room, total, stack_bytes = 0;
    GT_CUDA_TRY(gt_driver_enter());
    GT_CUDA_TRY(GT_DRIVER(MemGetInfo, &room, &total));
    cudaError_t error = GT_DRIVER(CtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE);
    int threads = device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &error) *
                  device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &error);
    *free_bytes = room;
    *context_bytes = ((uint64_t)384 << 20) + stack_bytes * (uint64_t)threads;
    return error;
}

cudaError_t gt_gpu_copy_attributes(cudaKernel_t to, cudaKernel_t from)
{
    static const CUfunction_attribute settable[] = {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    };
    CUfunction source, target;
    int ordinal;
    GT_CUDA_TRY(function_of(from, &source));
    GT_CUDA_TRY(function_of(to, &target));
    cudaError_t error = gt_gpu_current_device(&ordinal);
    for (size_t i = 0; i < GT_COUNT(settable); i++) {
        int wanted = attribute(source, settable[i], &error);
        /* A coarsened variant has more static shared memory, and must keep to the same total. */
        if (settable[i] == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
            wanted -= attribute(target, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &error) -
                      attribute(source, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &error);
        if (attribute(target, settable[i], &error) != wanted && error == cudaSuccess)
            error = set_attribute(to, target, ordinal, settable[i], wanted);
    }
    int carveout = carveout_of(source, &error);
    return error == cudaSuccess ? set_carveout(to, target, carveout) : error;
}

static cudaError_t count_clusters(CUfunction function, const gridtune_plan *plan,
                                  const unsigned cluster[3], cudaStream_t stream, int *clusters)
{
    CUlaunchAttribute sides = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                               .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    CUlaunchConfig one_cluster =
        gt_launch_config(plan, (dim3){cluster[0], cluster[1], cluster[2]}, stream);
    one_cluster.attrs = &sides;
    one_cluster.numAttrs = 1;
    return GT_DRIVER(OccupancyMaxActiveClusters, clusters, function, &one_cluster);
}

static cudaError_t count_resident(const gridtune_plan *plan, const unsigned *cluster,
                                  cudaStream_t stream, uint64_t *blocks)
{
    CUfunction function;
    int count, ordinal, sms;
    GT_CUDA_TRY(function_of((cudaKernel_t)plan->function, &function));
    if (cluster) {
        GT_CUDA_TRY(count_clusters(function, plan, cluster, stream, &count));
        *blocks = (uint64_t)count * cluster[0] * cluster[1] * cluster[2];
        return cudaSuccess;
    }
    GT_CUDA_TRY(GT_DRIVER(OccupancyMaxActiveBlocksPerMultiprocessor, &count, function,
                          (int)(plan->block.x * plan->block.y * plan->block.z),
                          plan->shared_bytes));
    if (!(sms = (int)gt_gpu_stream_sm_count(stream))) {
        GT_CUDA_TRY(gt_gpu_current_device(&ordinal));
        GT_CUDA_TRY(
            GT_DRIVER(DeviceGetAttribute, &sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal));
    }
    *blocks = (uint64_t)count * (uint64_t)sms;
    return cudaSuccess;
}

uint64_t gt_gpu_count_resident(const gridtune_plan *plan, const unsigned *cluster,
                               cudaStream_t stream)
{
    uint64_t blocks = 0;
    return count_resident(plan, cluster, stream, &blocks) == cudaSuccess ? blocks : UINT64_MAX;
}

cudaError_t gt_gpu_function_architecture(cudaKernel_t kernel, int *binary, int *ptx)
{
    CUfunction function = NULL;
    cudaError_t error = function_of(kernel, &function);
    *binary = READ(function, BINARY_VERSION);
    *ptx = READ(function, PTX_VERSION);
    return error;
}

cudaError_t gt_gpu_function_name(cudaKernel_t kernel, const char **name)
{
    CUfunction function;
    GT_CUDA_TRY(function_of(kernel, &function));
    if (!gt_driver.FuncGetName)
        return gt_driver_too_old("cuFuncGetName needs a driver for CUDA 12.3 (R545) or later");
    return GT_DRIVER(FuncGetName, name, function);
}

cudaError_t gt_gpu_function_parameters(cudaKernel_t kernel, gt_gpu_parameter *parameters,
                                       size_t capacity, size_t *count)
{
    CUfunction function;
    *count = 0;
    GT_CUDA_TRY(function_of(kernel, &function));
    if (!gt_driver.FuncGetParamInfo)
        return gt_driver_too_old("cuFuncGetParamInfo needs a driver for CUDA 12.4 (R550) or later");
    for (;; ++*count) {
        gt_gpu_parameter found;
        cudaError_t error =
            GT_DRIVER(FuncGetParamInfo, function, *count, &found.offset, &found.size);
        /* The driver tells their number only by refusing the index after the last. */
        if (error != cudaSuccess)
            return error == cudaErrorInvalidValue ? cudaSuccess : error;
        if (*count < capacity)
            parameters[*count] = found;
    }
}

cudaError_t gt_gpu_find_variable(cudaKernel_t kernel, const char *symbol, void **data,
                                 size_t *bytes)
{
    CUfunction function;
    CUmodule module;
    CUdeviceptr address;
    GT_CUDA_TRY(function_of(kernel, &function));
    GT_CUDA_TRY(GT_DRIVER(FuncGetModule, &module, function));
    GT_CUDA_TRY(GT_DRIVER(ModuleGetGlobal, &address, bytes, module, symbol));
    *data = gt_pointer_to(address);
    return cudaSuccess;
}
