/* Loaded images, and what the driver knows about their kernels. */
#include "stand_in/driver/kernels.h"

#include <elf.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"

/* A value that was set, in place of the kernel's own. */
typedef struct setting {
    struct setting *next;
    const fake_kernel *kernel;
    CUfunction_attribute which;
    int value;
} setting;

static _Atomic(setting *) settings; /* the newest first */
static _Atomic CUfunc_cache cache_of_context;

/* Kept as a setting, though no call reads it. */
#define CACHE_CONFIG CU_FUNC_ATTRIBUTE_MAX

static bool is_fatbin(const void *image)
{
    return strncmp(image, FATBIN_MAGIC, 4) == 0;
}

static bool is_ptx(const void *image)
{
    return !is_fatbin(image) && strncmp(image, ELFMAG, SELFMAG) != 0;
}

static size_t size_of_image(const void *image)
{
    if (is_ptx(image))
        return strlen(image) + 1;
    if (is_fatbin(image)) {
        uint64_t header[2];
        memcpy(header, image, sizeof header);
        return sizeof header + header[1];
    }
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    size_t sections = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    size_t segments = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    return sections > segments ? sections : segments;
}

/* A library is a copy of its image. The one that holds the helpers is never unloaded, so it stays
 * among fake.live_libraries. */
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    (void)jit_options, (void)jit_values, (void)jit_count, (void)options, (void)values, (void)count;
    TRY(enter());
    size_t size = size_of_image(image);
    *library = memcpy(zeroed(size), image, size);
    tally(&fake.live_libraries, 1);
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    wait_for_device();
    free(library);
    tally(&fake.live_libraries, -1);
    return CUDA_SUCCESS;
}

static CUresult compile(const void *image, CUmodule *module)
{
    TRY(enter_context());
    *module = (CUmodule)image;
    return fake.jit_log && is_ptx(image) ? CUDA_ERROR_INVALID_PTX : CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    return compile(library, module);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    char *log = NULL;
    size_t size = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            size = (uintptr_t)values[i];
    }
    if (fake.before_module_load)
        fake.before_module_load();
    wait_for_device();
    if (fake.refuses_modules && !count)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    tally(&fake.modules_loaded, 1);
    CUresult result = compile(image, module);
    if (result == CUDA_ERROR_INVALID_PTX && log)
        strncpy(log, fake.jit_log, size);
    return result;
}

CUresult cuModuleUnload(CUmodule module)
{
    (void)module;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *handle, CUlibrary library, const char *symbol)
{
    TRY(enter());
    const fake_kernel *kernel = helper_named(symbol);
    if (!kernel && fake.load)
        kernel = fake.load(library, symbol);
    *handle = (CUkernel)kernel;
    return kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol)
{
    CUkernel kernel;
    wait_for_device(); /* on the GPU, at its first launch */
    TRY(cuLibraryGetKernel(&kernel, (CUlibrary)module, symbol));
    *function = (CUfunction)((char *)kernel + 1);
    return CUDA_SUCCESS;
}

static bool is_cukernel(const void *handle)
{
    return handle == kernel_of(handle) && !kernel_of(handle)->is_cufunction;
}

static CUresult enter_with_function(CUfunction function)
{
    TRY(enter_context());
    return is_cukernel(function) ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    TRY(enter_context());
    if (!is_cukernel(kernel))
        return CUDA_ERROR_INVALID_HANDLE;
    load_if_helper(kernel_of(kernel));
    *function = (CUfunction)((char *)kernel + 1);
    return CUDA_SUCCESS;
}

static int or_else(int value, int otherwise)
{
    return value ? value : otherwise;
}

static int least(int a, int b)
{
    return a < b ? a : b;
}

/* A warp's registers come in units of 256, from one quarter of the SM. */
static int largest_block(const fake_kernel *kernel)
{
    int per_warp = (or_else((int)kernel->registers, 32) * 32 + 255) / 256 * 256;
    int by_registers = 16384 / per_warp * 4 * 32, bound = or_else((int)kernel->max_threads, 1024);
    return least(by_registers, bound);
}

int attribute_of(const fake_kernel *kernel, CUfunction_attribute which)
{
    for (const setting *each = settings; each; each = each->next)
        if (each->kernel == kernel && each->which == which)
            return each->value;
    int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = or_else((int)kernel->registers, 32),
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = largest_block(kernel),
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)kernel->local_bytes,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)kernel->static_shared,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = (48 << 10) - (int)kernel->static_shared,
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = -1,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = (int)kernel->cluster[0],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = (int)kernel->cluster[1],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = (int)kernel->cluster[2],
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = or_else(kernel->binary_architecture, 90),
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = or_else(kernel->ptx_architecture, 90),
    };
    return which < CU_FUNC_ATTRIBUTE_MAX ? values[which] : 0;
}

/* What an H200 gives a kernel that has a cache preference. */
static size_t shared_of_sm(const fake_kernel *kernel, size_t of_block)
{
    int config = or_else(attribute_of(kernel, CACHE_CONFIG), (int)cache_of_context);
    return config == CU_FUNC_CACHE_PREFER_L1      ? of_block
           : config == CU_FUNC_CACHE_PREFER_EQUAL ? 132 << 10
                                                  : 228 << 10;
}

/* By threads, barriers and shared memory. The library works out the registers itself. */
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    const fake_kernel *kernel = kernel_of(function);
    size_t of_block = shared_bytes + kernel->static_shared + 1024;
    int by_shared = (int)(shared_of_sm(kernel, of_block) / of_block);
    int by_barriers = 64 / or_else((int)kernel->barriers, 1);
    *blocks = least(least(64 / ((threads + 31) / 32), 32), least(by_shared, by_barriers));
    return enter_with_function(function);
}

/* As on an H100, an SM holds at most 8 blocks of clusters, and a cluster lies within one group of
 * SMs. The groups here have 3 SMs and 1. */
CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config)
{
    const CUlaunchAttributeValue *value = &config->attrs[0].value;
    int blocks, size = (int)(value->clusterDim.x * value->clusterDim.y * value->clusterDim.z);
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &blocks, function, (int)(config->blockDimX * config->blockDimY * config->blockDimZ),
        config->sharedMemBytes));
    *clusters = 3 * least(blocks, 8) / size + least(blocks, 8) / size;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction function)
{
    TRY(enter_with_function(function));
    *value = attribute_of(kernel_of(function), which);
    return CUDA_SUCCESS;
}

static CUresult set(const fake_kernel *kernel, CUfunction_attribute which, int value)
{
    if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
        value + (int)kernel->static_shared > FAKE_SHARED_OPTIN)
        return CUDA_ERROR_INVALID_VALUE;
    setting *added = zeroed(sizeof *added);
    *added = (setting){settings, kernel, which, value};
    while (!atomic_compare_exchange_weak(&settings, &added->next, added))
        continue;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value)
{
    TRY(enter_with_function(function));
    return set(kernel_of(function), which, value);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    return cuFuncSetAttribute(function, CACHE_CONFIG, (int)config);
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config)
{
    cache_of_context = config;
    return enter_context();
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *config)
{
    *config = cache_of_context;
    return enter_context();
}

CUresult cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel,
                              CUdevice device)
{
    (void)device;
    TRY(enter());
    return is_cukernel(kernel) ? set(kernel_of(kernel), which, value) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    *name = kernel_of(function)->name;
    return enter_with_function(function);
}

/* A parameter is aligned to the largest power of two, up to 8, that divides its size. */
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    const size_t *sizes = kernel_of(function)->parameters;
    TRY(enter_with_function(function));
    if (!sizes[0])
        return CUDA_ERROR_NOT_SUPPORTED;
    tally(&fake.refusals, index >= FAKE_MAX_PARAMETERS || !sizes[index]);
    if (index >= FAKE_MAX_PARAMETERS || !sizes[index])
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0, end = 0; i <= index; end = *offset + sizes[i++]) {
        size_t alignment = (sizes[i] | 8) & -(sizes[i] | 8);
        *offset = (end + alignment - 1) / alignment * alignment;
    }
    *size = sizes[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function)
{
    *module = (CUmodule)function;
    return enter_with_function(function);
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name)
{
    TRY(enter_context());
    for (const fake_variable *each = kernel_of(module)->variables; each && each->name; each++) {
        if (strcmp(each->name, name) == 0) {
            *address = gt_address_of(each->data);
            *bytes = each->bytes;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

/* A script has no compiler, so whatever needs its machine code stays unproved. */
CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *state)
{
    (void)count, (void)options, (void)values;
    *state = NULL;
    return enter();
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                       const char *name, unsigned count, CUjit_option *options, void **values)
{
    (void)state, (void)type, (void)data, (void)size, (void)name, (void)count, (void)options,
        (void)values;
    return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
}

CUresult cuLinkComplete(CUlinkState state, void **cubin, size_t *size)
{
    (void)state, (void)cubin, (void)size;
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuLinkDestroy(CUlinkState state)
{
    (void)state;
    return CUDA_SUCCESS;
}
