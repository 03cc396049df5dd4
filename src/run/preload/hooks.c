/* The library that `gridtune run` puts in the place of libcuda.so.1. It depends on the driver under
 * another name, so whatever it does not export is found there. The runtime asks cuGetProcAddress
 * for each function, and programs that link the driver call the exported ones. */
#include "binary/image.h"
#include "compile/files.h"
#include "run/preload/graphs.h"
#include "run/preload/launch.h"
#include "run/preload/process.h"
#include "run/preload/streams.h"

static void *hook_for(const char *name, void *address);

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

/* The runtime passes a wrapper, whose image stays until the runtime unloads it. */
static void add_image(const void *handle, uint64_t context, const void *pointer, bool is_kept,
                      bool has_jit_options)
{
    gt_span image = gt_image_at(pointer);
    gt_module_add(handle, context, image, is_kept || image.data != pointer, has_jit_options);
}

static void add_file(const void *handle, uint64_t context, const char *path, bool has_jit_options)
{
    gt_heap heap = {0};
    char *bytes;
    size_t size;
    if (gt_read_file(&heap, path, &bytes, &size) == GRIDTUNE_OK)
        gt_module_add(handle, context, (gt_span){bytes, size}, false, has_jit_options);
    gt_heap_free(&heap);
}

static CUresult on_ModuleLoad(CUmodule *module, const char *path)
{
    CUresult result = gt_real.ModuleLoad(module, path);
    if (is_noted(result))
        add_file(*module, gt_gpu_context_id(), path, false);
    return result;
}

static CUresult note_module(CUresult result, const CUmodule *module, const void *image,
                            bool has_jit_options)
{
    if (is_noted(result))
        add_image(*module, gt_gpu_context_id(), image, false, has_jit_options);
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
    if (is_noted(result))
        gt_handle_alias(*module, gt_gpu_context_id(), library);
    return result;
}

static CUresult on_KernelGetFunction(CUfunction *function, CUkernel kernel)
{
    CUresult result = gt_real.KernelGetFunction(function, kernel);
    if (is_noted(result))
        gt_handle_alias(*function, gt_gpu_context_id(), kernel);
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

/* ---- Contexts and streams ---- */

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

static CUresult on_StreamBeginCapture(bool per_thread, CUstream stream)
{
    gt_streams_note_capture();
    return gt_real.StreamBeginCapture[per_thread](stream);
}

static CUresult on_StreamBeginCapture_v2(bool per_thread, CUstream stream, CUstreamCaptureMode mode)
{
    gt_streams_note_capture();
    return gt_real.StreamBeginCapture_v2[per_thread](stream, mode);
}

static CUresult on_StreamBeginCaptureToGraph(bool per_thread, CUstream stream, CUgraph graph,
                                             const void *nodes, const void *edges, size_t count,
                                             CUstreamCaptureMode mode)
{
    gt_streams_note_capture();
    return gt_real.StreamBeginCaptureToGraph[per_thread](stream, graph, nodes, edges, count, mode);
}

/* ---- Launches ---- */

static bool passes(CUfunction function)
{
    return !gt_process.profile || gt_handle_passes(function);
}

static CUstream named(CUstream stream, bool per_thread)
{
    return !stream && per_thread ? cudaStreamPerThread : stream;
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
    if (passes(function))
        return gt_real.LaunchKernel[per_thread](GT_SHAPE_ARGUMENTS, extra);
    gt_program_launch given = launch_of(per_thread, GT_SHAPE_ARGUMENTS, extra);
    return gt_intercept_launch(&given);
}

static CUresult on_LaunchCooperativeKernel(bool per_thread, GT_SHAPE_PARAMETERS)
{
    static const CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                                  .value.cooperative = 1};
    if (passes(function))
        return gt_real.LaunchCooperativeKernel[per_thread](GT_SHAPE_ARGUMENTS);
    gt_program_launch given = launch_of(per_thread, GT_SHAPE_ARGUMENTS, NULL);
    given.attributes = &cooperative;
    given.attribute_count = 1;
    given.pass_on = pass_on_cooperative;
    return gt_intercept_launch(&given);
}

static CUresult on_LaunchKernelEx(bool per_thread, const CUlaunchConfig *config,
                                  CUfunction function, void **args, void **extra)
{
    if (passes(function) || !config || (config->numAttrs && !config->attrs))
        return gt_real.LaunchKernelEx[per_thread](config, function, args, extra);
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
    return gt_real.GraphLaunch[per_thread](executable, stream);
}

static CUresult on_GraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, void *outcome)
{
    CUresult result = gt_real.GraphExecUpdate_v2(executable, graph, outcome);
    if (result == CUDA_SUCCESS)
        gt_graph_note_update(executable, NULL);
    return result;
}

static CUresult on_GraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                                   const void *parameters)
{
    CUresult result = gt_real.GraphExecKernelNodeSetParams_v2(executable, node, parameters);
    if (result == CUDA_SUCCESS)
        gt_graph_note_update(executable, node);
    return result;
}

static CUresult on_GraphExecDestroy(CUgraphExec executable)
{
    gt_graph_forget(executable);
    return gt_real.GraphExecDestroy(executable);
}

static CUresult on_GraphKernelNodeGetParams(CUgraphNode node, void *parameters)
{
    gt_graph_note_query(node);
    return gt_real.GraphKernelNodeGetParams(node, parameters);
}

static CUresult on_GraphKernelNodeGetParams_v2(CUgraphNode node, void *parameters)
{
    gt_graph_note_query(node);
    return gt_real.GraphKernelNodeGetParams_v2(node, parameters);
}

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
    EXPORT(name##suffix, name##suffix, parameters, on_##name##suffix arguments)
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
