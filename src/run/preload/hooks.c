/* The library that `gridtune run` puts in the place of libcuda.so.1. It depends on the driver under
 * another name, so whatever it does not export is found there. The runtime asks cuGetProcAddress
 * for each function, and programs that link the driver call the exported ones. */
#include "binary/image.h"
#include "compile/files.h"
#include "run/preload/graphs.h"
#include "run/preload/jit.h"
#include "run/preload/launch.h"
#include "run/preload/process.h"
#include "run/preload/start.h"
#include "run/preload/streams.h"

static void *hook_for(const char *name, void *address);

/* Where the hook that this thread is in returns to. Launches do not set it. */
static _Thread_local const void *caller;

/* Each on_NAME calls the driver exactly as the program did, and returns its result. */

static CUresult on_GetProcAddress(const char *name, void **found, int version, cuuint64_t flags)
{
    CUresult result = gt_real.GetProcAddress(name, found, version, flags);
    if (result == CUDA_SUCCESS)
        *found = hook_for(name, *found);
    return result;
}

static CUresult on_GetProcAddress_v2(const char *name, void **found, int version, cuuint64_t flags,
                                     CUdriverProcAddressQueryResult *status)
{
    CUresult result = gt_real.GetProcAddress_v2(name, found, version, flags, status);
    if (result == CUDA_SUCCESS)
        *found = hook_for(name, *found);
    return result;
}

static CUresult on_Init(unsigned flags)
{
    CUresult result = gt_real.Init(flags);
    if (result == CUDA_SUCCESS)
        gt_process_start();
    return result;
}

/* ---- Code ---- */

static bool is_noted(CUresult result)
{
    return result == CUDA_SUCCESS && gt_process_start();
}

static bool changes_code(const CUjit_option *options, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (options[i] != CU_JIT_LOG_VERBOSE &&
            (options[i] < CU_JIT_WALL_TIME || options[i] > CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES))
            return true;
    return false;
}

static void add_module(const void *handle, uint64_t context, gt_span image, bool is_kept,
                       bool has_jit_options)
{
    gt_heap heap = {0};
    gt_span whole = gt_jit_complete(&heap, image);
    gt_module *module =
        gt_module_add(handle, context, whole, is_kept && whole.data == image.data, has_jit_options);
    if (module)
        module->loaded_by = caller;
    gt_heap_free(&heap);
}

/* The runtime passes a wrapper, whose image stays until the runtime unloads it. */
static void add_image(const void *handle, uint64_t context, const void *pointer, bool is_kept,
                      bool has_jit_options)
{
    gt_span image = gt_image_at(pointer);
    add_module(handle, context, image, is_kept || image.data != pointer, has_jit_options);
}

/* To load this module, the driver may just have waited for all of the context's work. */
static void load_variants_with(const void *handle)
{
    gt_module_note_use(handle);
    gt_load_wanted(false);
}

static void add_file(const void *handle, uint64_t context, const char *path, bool has_jit_options)
{
    gt_heap heap = {0};
    char *bytes;
    size_t size;
    if (gt_read_file(&heap, path, &bytes, &size) == GRIDTUNE_OK)
        add_module(handle, context, (gt_span){bytes, size}, false, has_jit_options);
    gt_heap_free(&heap);
}

static CUresult on_ModuleLoad(CUmodule *module, const char *path)
{
    CUresult result = gt_real.ModuleLoad(module, path);
    if (!is_noted(result))
        return result;
    add_file(*module, gt_gpu_context_id(), path, false);
    load_variants_with(*module);
    return result;
}

static CUresult note_module(CUresult result, const CUmodule *module, const void *image,
                            bool has_jit_options)
{
    if (!is_noted(result))
        return result;
    add_image(*module, gt_gpu_context_id(), image, false, has_jit_options);
    load_variants_with(*module);
    return result;
}

static CUresult on_ModuleLoadData(CUmodule *module, const void *image)
{
    return note_module(gt_real.ModuleLoadData(module, image), module, image, false);
}

static CUresult on_ModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return note_module(gt_real.ModuleLoadFatBinary(module, image), module, image, false);
}

static CUresult on_ModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                                    CUjit_option *options, void **values)
{
    CUresult result = gt_real.ModuleLoadDataEx(module, image, count, options, values);
    return note_module(result, module, image,
                       result == CUDA_SUCCESS && changes_code(options, count));
}

static CUresult on_LibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit,
                                   void **jit_values, unsigned jit_count, CUlibraryOption *options,
                                   void **values, unsigned count)
{
    CUresult result =
        gt_real.LibraryLoadData(library, image, jit, jit_values, jit_count, options, values, count);
    if (!is_noted(result))
        return result;
    bool is_kept = false;
    for (unsigned i = 0; i < count; i++)
        is_kept |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values && values[i];
    add_image(*library, GT_ANY_CONTEXT, image, is_kept, changes_code(jit, jit_count));
    return result;
}

static CUresult on_LibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit,
                                       void **jit_values, unsigned jit_count,
                                       CUlibraryOption *options, void **values, unsigned count)
{
    CUresult result = gt_real.LibraryLoadFromFile(library, path, jit, jit_values, jit_count,
                                                  options, values, count);
    if (is_noted(result))
        add_file(*library, GT_ANY_CONTEXT, path, changes_code(jit, jit_count));
    return result;
}

/* Before the driver's call, after which another thread may be given the same handle. */
static CUresult on_ModuleUnload(CUmodule module)
{
    gt_module_remove(module);
    return gt_real.ModuleUnload(module);
}

static CUresult on_LibraryUnload(CUlibrary library)
{
    gt_module_remove(library);
    return gt_real.LibraryUnload(library);
}

static CUresult on_ModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol)
{
    CUresult result = gt_real.ModuleGetFunction(function, module, symbol);
    if (is_noted(result))
        gt_function_add(*function, gt_gpu_context_id(), module, symbol);
    return result;
}

static CUresult on_LibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *symbol)
{
    CUresult result = gt_real.LibraryGetKernel(kernel, library, symbol);
    if (is_noted(result))
        gt_function_add(*kernel, GT_ANY_CONTEXT, library, symbol);
    return result;
}

static CUresult on_LibraryGetModule(CUmodule *module, CUlibrary library)
{
    CUresult result = gt_real.LibraryGetModule(module, library);
    if (!is_noted(result))
        return result;
    gt_handle_alias(*module, gt_gpu_context_id(), library);
    load_variants_with(library);
    return result;
}

static CUresult on_LibraryGetGlobal(CUdeviceptr *address, size_t *bytes, CUlibrary library,
                                    const char *symbol)
{
    CUresult result = gt_real.LibraryGetGlobal(address, bytes, library, symbol);
    if (is_noted(result))
        load_variants_with(library);
    return result;
}

static CUresult on_KernelGetFunction(CUfunction *function, CUkernel kernel)
{
    CUresult result = gt_real.KernelGetFunction(function, kernel);
    if (!is_noted(result))
        return result;
    gt_handle_alias(*function, gt_gpu_context_id(), kernel);
    load_variants_with(kernel);
    return result;
}

static CUresult note_attribute(CUresult result, const void *handle)
{
    uint64_t context;
    gt_function *function = gt_function_find(handle, &context);
    if (function)
        function->attribute_changes++;
    return result;
}

static CUresult on_FuncSetAttribute(CUfunction function, CUfunction_attribute which, int value)
{
    return note_attribute(gt_real.FuncSetAttribute(function, which, value), function);
}

static CUresult on_KernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel,
                                      CUdevice device)
{
    return note_attribute(gt_real.KernelSetAttribute(which, value, kernel, device), kernel);
}

static CUresult note_cache_config(CUresult result, const void *handle, CUfunc_cache config)
{
    uint64_t context;
    gt_function *function = result == CUDA_SUCCESS ? gt_function_find(handle, &context) : NULL;
    if (function)
        function->prefers_shared = config == CU_FUNC_CACHE_PREFER_SHARED;
    return note_attribute(result, handle);
}

static CUresult on_FuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    return note_cache_config(gt_real.FuncSetCacheConfig(function, config), function, config);
}

static CUresult on_KernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device)
{
    return note_cache_config(gt_real.KernelSetCacheConfig(kernel, config, device), kernel, config);
}

/* ---- Contexts and streams ---- */

static CUresult on_GreenCtxCreate(void *context, void *resources, CUdevice device, unsigned flags)
{
    gt_streams_note_green_context();
    return gt_real.GreenCtxCreate(context, resources, device, flags);
}

#define MAY_END_A_CONTEXT(name, type)                                                              \
    static CUresult on_##name(type argument)                                                       \
    {                                                                                              \
        gt_watch_flush();                                                                          \
        return gt_real.name(argument);                                                             \
    }
MAY_END_A_CONTEXT(CtxDestroy, CUcontext)
MAY_END_A_CONTEXT(CtxDestroy_v2, CUcontext)
MAY_END_A_CONTEXT(CtxDetach, CUcontext)
MAY_END_A_CONTEXT(GreenCtxDestroy, void *)
MAY_END_A_CONTEXT(DevicePrimaryCtxReset, CUdevice)
MAY_END_A_CONTEXT(DevicePrimaryCtxReset_v2, CUdevice)
MAY_END_A_CONTEXT(DevicePrimaryCtxRelease, CUdevice)
MAY_END_A_CONTEXT(DevicePrimaryCtxRelease_v2, CUdevice)

static CUresult note_stream(CUresult result, const CUstream *stream)
{
    if (is_noted(result))
        gt_streams_add(*stream);
    return result;
}

static CUresult on_StreamCreate(CUstream *stream, unsigned flags)
{
    return note_stream(gt_real.StreamCreate(stream, flags), stream);
}

static CUresult on_StreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    return note_stream(gt_real.StreamCreateWithPriority(stream, flags, priority), stream);
}

static CUstream forgotten(CUstream stream)
{
    if (gt_process.profile)
        gt_streams_remove(stream);
    return stream;
}

static CUresult on_StreamDestroy(CUstream stream)
{
    return gt_real.StreamDestroy(forgotten(stream));
}

static CUresult on_StreamDestroy_v2(CUstream stream)
{
    return gt_real.StreamDestroy_v2(forgotten(stream));
}

static CUstream named(CUstream stream, bool per_thread)
{
    return !stream && per_thread ? cudaStreamPerThread : stream;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define QUEUES_WORK(name, version, suffix, parameters, arguments)                                  \
    static CUresult on_##name##suffix(bool per_thread, GT_UNWRAP parameters)                       \
    {                                                                                              \
        bool begun = gt_work_begin();                                                              \
        return after_work(begun, gt_real.name##suffix[per_thread] arguments);                      \
    }
#define BEGINS_CAPTURE(name, version, suffix, parameters, arguments)                               \
    static CUresult on_##name##suffix(bool per_thread, GT_UNWRAP parameters)                       \
    {                                                                                              \
        bool begun = gt_work_begin();                                                              \
        CUresult result = gt_real.name##suffix[per_thread] arguments;                              \
        gt_streams_count_captures(result == CUDA_SUCCESS);                                         \
        return after_work(begun, result);                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static CUresult after_work(bool begun, CUresult result)
{
    gt_work_end(begun);
    return result;
}

GT_WAITING_HOOKS(QUEUES_WORK)
GT_CAPTURE_HOOKS(BEGINS_CAPTURE)

/* A capture that was broken ends with one of these errors. After another, it may still be going on.
 */
static CUresult note_end(CUresult result)
{
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
        result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
        gt_streams_count_captures(-1);
    return result;
}

static CUresult on_StreamEndCapture(bool per_thread, CUstream stream, CUgraph *graph)
{
    return note_end(gt_real.StreamEndCapture[per_thread](stream, graph));
}

static CUresult on_StreamEndCaptureToCig(bool per_thread, CUstream stream)
{
    return note_end(gt_real.StreamEndCaptureToCig[per_thread](stream));
}

/* ---- Launches ---- */

/* Even a launch that goes straight to the driver may find the context idle. */
static bool passes(CUfunction function)
{
    if (!gt_process.profile)
        return true;
    bool goes_straight = gt_handle_passes(function);
    if (goes_straight && gt_code_is_wanted())
        gt_load_wanted(false);
    return goes_straight;
}

#define SHAPE_OF(given)                                                                            \
    (CUfunction)(given)->handle, (given)->launch.grid[0], (given)->launch.grid[1],                 \
        (given)->launch.grid[2], (given)->launch.block[0], (given)->launch.block[1],               \
        (given)->launch.block[2], (unsigned)(given)->launch.shared_bytes, (given)->launch.stream,  \
        (given)->launch.args

static CUresult pass_on_plain(const gt_program_launch *given)
{
    return gt_real.LaunchKernel[given->per_thread](SHAPE_OF(given), given->extra);
}

static CUresult pass_on_cooperative(const gt_program_launch *given)
{
    return gt_real.LaunchCooperativeKernel[given->per_thread](SHAPE_OF(given));
}

static CUresult pass_on_config(const gt_program_launch *given)
{
    return gt_real.LaunchKernelEx[given->per_thread](given->config, (CUfunction)given->handle,
                                                     given->launch.args, given->extra);
}

static gt_program_launch launch_of(bool per_thread, GT_SHAPE_PARAMETERS, void **extra)
{
    return (gt_program_launch){.handle = function,
                               .launch = {.grid = {grid_x, grid_y, grid_z},
                                          .block = {block_x, block_y, block_z},
                                          .shared_bytes = shared_bytes,
                                          .args = args,
                                          .stream = named(stream, per_thread)},
                               .extra = extra,
                               .pass_on = pass_on_plain,
                               .per_thread = per_thread};
}

static inline CUresult on_LaunchKernel(bool per_thread, GT_SHAPE_PARAMETERS, void **extra)
{
    if (passes(function)) {
        bool begun = gt_work_begin();
        return after_work(begun, gt_real.LaunchKernel[per_thread](GT_SHAPE_ARGUMENTS, extra));
    }
    gt_program_launch given = launch_of(per_thread, GT_SHAPE_ARGUMENTS, extra);
    return gt_intercept_launch(&given);
}

static CUresult on_LaunchCooperativeKernel(bool per_thread, GT_SHAPE_PARAMETERS)
{
    static const CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                                  .value.cooperative = 1};
    if (passes(function)) {
        bool begun = gt_work_begin();
        return after_work(begun, gt_real.LaunchCooperativeKernel[per_thread](GT_SHAPE_ARGUMENTS));
    }
    gt_program_launch given = launch_of(per_thread, GT_SHAPE_ARGUMENTS, NULL);
    given.attributes = &cooperative;
    given.attribute_count = 1;
    given.pass_on = pass_on_cooperative;
    return gt_intercept_launch(&given);
}

static CUresult on_LaunchKernelEx(bool per_thread, const CUlaunchConfig *config,
                                  CUfunction function, void **args, void **extra)
{
    if (passes(function) || !config || (config->numAttrs && !config->attrs)) {
        bool begun = gt_work_begin();
        return after_work(begun, gt_real.LaunchKernelEx[per_thread](config, function, args, extra));
    }
    gt_program_launch given =
        launch_of(per_thread, function, config->gridDimX, config->gridDimY, config->gridDimZ,
                  config->blockDimX, config->blockDimY, config->blockDimZ, config->sharedMemBytes,
                  config->hStream, args, extra);
    given.attributes = config->attrs;
    given.attribute_count = config->numAttrs;
    given.pass_on = pass_on_config;
    given.config = config;
    return gt_intercept_launch(&given);
}

/* ---- Graphs ---- */

static CUresult note_instantiated(gt_seen_graph *seen, CUresult result,
                                  const CUgraphExec *executable)
{
    gt_graph_restore(seen, result == CUDA_SUCCESS ? *executable : NULL);
    return result;
}

static CUresult on_GraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *node,
                                       char *log, size_t log_size)
{
    gt_seen_graph *seen = gt_graph_substitute(graph, 0);
    return note_instantiated(
        seen, gt_real.GraphInstantiate_v2(executable, graph, node, log, log_size), executable);
}

static CUresult on_GraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                             unsigned long long flags)
{
    gt_seen_graph *seen = gt_graph_substitute(graph, flags);
    return note_instantiated(seen, gt_real.GraphInstantiateWithFlags(executable, graph, flags),
                             executable);
}

static CUresult on_GraphInstantiateWithParams(bool per_thread, CUgraphExec *executable,
                                              CUgraph graph,
                                              CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    gt_seen_graph *seen = parameters ? gt_graph_substitute(graph, parameters->flags) : NULL;
    return note_instantiated(
        seen, gt_real.GraphInstantiateWithParams[per_thread](executable, graph, parameters),
        executable);
}

static CUresult on_GraphLaunch(bool per_thread, CUgraphExec executable, CUstream stream)
{
    gt_graph_note_launch(executable, named(stream, per_thread));
    bool begun = gt_work_begin();
    return after_work(begun, gt_real.GraphLaunch[per_thread](executable, stream));
}

static CUresult note_update(CUresult result, CUgraphExec executable, CUgraphNode node)
{
    if (result == CUDA_SUCCESS)
        gt_graph_note_update(executable, node);
    return result;
}

static CUresult on_GraphExecUpdate(CUgraphExec executable, CUgraph graph, void *node, void *outcome)
{
    return note_update(gt_real.GraphExecUpdate(executable, graph, node, outcome), executable, NULL);
}

static CUresult on_GraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, void *outcome)
{
    return note_update(gt_real.GraphExecUpdate_v2(executable, graph, outcome), executable, NULL);
}

#define UPDATES_A_NODE(name)                                                                       \
    static CUresult on_##name(GT_UPDATE_PARAMETERS)                                                \
    {                                                                                              \
        return note_update(gt_real.name(GT_UPDATE_ARGUMENTS), executable, node);                   \
    }
UPDATES_A_NODE(GraphExecKernelNodeSetParams)
UPDATES_A_NODE(GraphExecKernelNodeSetParams_v2)
UPDATES_A_NODE(GraphExecNodeSetParams)

static CUresult on_GraphExecDestroy(CUgraphExec executable)
{
    gt_graph_forget(executable);
    return gt_real.GraphExecDestroy(executable);
}

#define READS_A_NODE(name)                                                                         \
    static CUresult on_##name(CUgraphNode node, void *parameters)                                  \
    {                                                                                              \
        gt_graph_note_query(node);                                                                 \
        return gt_real.name(node, parameters);                                                     \
    }
READS_A_NODE(GraphKernelNodeGetParams)
READS_A_NODE(GraphKernelNodeGetParams_v2)
READS_A_NODE(GraphNodeGetParams)

/* ---- The exported functions ---- */

/* cuda.h renames and declares the driver's functions, so these get their symbols by label. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EXPORT(symbol, real, parameters, call)                                                     \
    CUresult hook_##symbol parameters __asm__("cu" #symbol);                                       \
    CUresult hook_##symbol parameters                                                              \
    {                                                                                              \
        gt_real_load();                                                                            \
        return gt_real.real ? call : CUDA_ERROR_NOT_SUPPORTED;                                     \
    }
#define EXPORT_ONE(name, version, suffix, parameters, arguments)                                   \
    EXPORT(name##suffix, name##suffix, parameters,                                                 \
           (caller = __builtin_return_address(0), on_##name##suffix arguments))
#define EXPORT_BOTH(name, version, suffix, parameters, arguments)                                  \
    EXPORT(name##suffix, name##suffix[0], parameters,                                              \
           on_##name##suffix(false, GT_UNWRAP arguments))                                          \
    EXPORT(name##suffix##_ptsz, name##suffix[1], parameters,                                       \
           on_##name##suffix(true, GT_UNWRAP arguments))
/* NOLINTEND(bugprone-macro-parentheses) */
GT_HOOKS(EXPORT_ONE)
GT_STREAM_HOOKS(EXPORT_BOTH)

/* By address, so that a later form of a function, with other parameters, is left as it is. */
static void *hook_for(const char *name, void *address)
{
    static const struct {
        const char *name;
        const void *real;
        void (*hook)(void);
    } hooks[] = {
#define ROW(name, real, symbol) {"cu" #name, (const void *)&gt_real.real, (void (*)(void))(symbol)},
#define ONE_ROW(name, version, suffix, parameters, arguments)                                      \
    ROW(name, name##suffix, hook_##name##suffix)
#define BOTH_ROWS(name, version, suffix, parameters, arguments)                                    \
    ROW(name, name##suffix[0], hook_##name##suffix)                                                \
    ROW(name, name##suffix[1], hook_##name##suffix##_ptsz)
        GT_HOOKS(ONE_ROW) GT_STREAM_HOOKS(BOTH_ROWS)};
    for (size_t i = 0; address && i < GT_COUNT(hooks); i++) {
        if (memcmp(hooks[i].real, (const void *)&address, sizeof address) == 0 &&
            strcmp(hooks[i].name, name) == 0) {
            memcpy((void *)&address, (const void *)&hooks[i].hook, sizeof address);
            break;
        }
    }
    return address;
}
