/* The driver's functions that this library stands in for, and a few more that only it calls. */
#ifndef GT_RUN_PRELOAD_REAL_H
#define GT_RUN_PRELOAD_REAL_H

#include "gpu/driver.h"

#include <stdatomic.h>

#define GT_UNWRAP(...) __VA_ARGS__

#define GT_SHAPE_PARAMETERS                                                                        \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,      \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **args
#define GT_SHAPE_ARGUMENTS                                                                         \
    function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, args

#define GT_UPDATE_PARAMETERS CUgraphExec executable, CUgraphNode node, void *parameters
#define GT_UPDATE_ARGUMENTS executable, node, parameters

/* X(the name to look up, the CUDA version of this form of it, the suffix of its exported symbol,
 * its parameters, those as arguments). hooks.c has a function on_NAME for each. */
/* clang-format off */
#define GT_HOOKS(X)                                                                                \
    X(GetProcAddress, 11030, , (const char *name, void **found, int version, cuuint64_t flags),    \
      (name, found, version, flags))                                                               \
    X(GetProcAddress, 12000, _v2, (const char *name, void **found, int version, cuuint64_t flags,  \
      CUdriverProcAddressQueryResult *status), (name, found, version, flags, status))              \
    X(Init, 2000, , (unsigned flags), (flags))                                                     \
    X(ModuleLoad, 2000, , (CUmodule *module, const char *path), (module, path))                    \
    X(ModuleLoadData, 2000, , (CUmodule *module, const void *image), (module, image))              \
    X(ModuleLoadFatBinary, 2000, , (CUmodule *module, const void *image), (module, image))         \
    X(ModuleLoadDataEx, 2010, , (CUmodule *module, const void *image, unsigned count,              \
      CUjit_option *options, void **values), (module, image, count, options, values))              \
    X(ModuleUnload, 2000, , (CUmodule module), (module))                                           \
    X(ModuleGetFunction, 2000, , (CUfunction *function, CUmodule module, const char *symbol),      \
      (function, module, symbol))                                                                  \
    X(LibraryLoadData, 12000, , (CUlibrary *library, const void *image, CUjit_option *jit,         \
      void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,              \
      unsigned count), (library, image, jit, jit_values, jit_count, options, values, count))       \
    X(LibraryLoadFromFile, 12000, , (CUlibrary *library, const char *path, CUjit_option *jit,      \
      void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,              \
      unsigned count), (library, path, jit, jit_values, jit_count, options, values, count))        \
    X(LibraryUnload, 12000, , (CUlibrary library), (library))                                      \
    X(LibraryGetModule, 12000, , (CUmodule *module, CUlibrary library), (module, library))         \
    X(LibraryGetKernel, 12000, , (CUkernel *kernel, CUlibrary library, const char *symbol),        \
      (kernel, library, symbol))                                                                   \
    X(LibraryGetGlobal, 12000, , (CUdeviceptr *address, size_t *bytes, CUlibrary library,          \
      const char *symbol), (address, bytes, library, symbol))                                      \
    X(KernelGetFunction, 12000, , (CUfunction *function, CUkernel kernel), (function, kernel))     \
    X(FuncSetAttribute, 9000, , (CUfunction function, CUfunction_attribute which, int value),      \
      (function, which, value))                                                                    \
    X(KernelSetAttribute, 12000, , (CUfunction_attribute which, int value, CUkernel kernel,        \
      CUdevice device), (which, value, kernel, device))                                            \
    X(FuncSetCacheConfig, 3000, , (CUfunction function, CUfunc_cache config), (function, config))  \
    X(KernelSetCacheConfig, 12000, , (CUkernel kernel, CUfunc_cache config, CUdevice device),      \
      (kernel, config, device))                                                                    \
    X(GreenCtxCreate, 12040, , (void *context, void *resources, CUdevice device, unsigned flags),  \
      (context, resources, device, flags))                                                         \
    X(CtxDestroy, 4000, _v2, (CUcontext context), (context))                                       \
    X(CtxDestroy, 2000, , (CUcontext context), (context))                                          \
    X(CtxDetach, 2000, , (CUcontext context), (context))                                           \
    X(GreenCtxDestroy, 12040, , (void *context), (context))                                        \
    X(DevicePrimaryCtxReset, 11000, _v2, (CUdevice device), (device))                              \
    X(DevicePrimaryCtxReset, 7000, , (CUdevice device), (device))                                  \
    X(DevicePrimaryCtxRelease, 11000, _v2, (CUdevice device), (device))                            \
    X(DevicePrimaryCtxRelease, 7000, , (CUdevice device), (device))                                \
    X(StreamCreate, 2000, , (CUstream *stream, unsigned flags), (stream, flags))                   \
    X(StreamCreateWithPriority, 5050, , (CUstream *stream, unsigned flags, int priority),          \
      (stream, flags, priority))                                                                   \
    X(StreamDestroy, 4000, _v2, (CUstream stream), (stream))                                       \
    X(StreamDestroy, 2000, , (CUstream stream), (stream))                                          \
    X(GraphInstantiate, 11000, _v2, (CUgraphExec *executable, CUgraph graph, CUgraphNode *node,    \
      char *log, size_t log_size), (executable, graph, node, log, log_size))                       \
    X(GraphInstantiateWithFlags, 11040, , (CUgraphExec *executable, CUgraph graph,                 \
      unsigned long long flags), (executable, graph, flags))                                       \
    X(GraphExecUpdate, 12000, _v2, (CUgraphExec executable, CUgraph graph, void *outcome),         \
      (executable, graph, outcome))                                                                \
    X(GraphExecKernelNodeSetParams, 12000, _v2, (GT_UPDATE_PARAMETERS), (GT_UPDATE_ARGUMENTS))     \
    X(GraphExecUpdate, 10020, , (CUgraphExec executable, CUgraph graph, void *node, void *outcome),\
      (executable, graph, node, outcome))                                                          \
    X(GraphExecKernelNodeSetParams, 10010, , (GT_UPDATE_PARAMETERS), (GT_UPDATE_ARGUMENTS))        \
    X(GraphExecNodeSetParams, 12020, , (GT_UPDATE_PARAMETERS), (GT_UPDATE_ARGUMENTS))              \
    X(GraphNodeGetParams, 13020, , (CUgraphNode node, void *parameters), (node, parameters))       \
    X(GraphExecDestroy, 10000, , (CUgraphExec executable), (executable))                           \
    X(GraphKernelNodeGetParams, 12000, _v2, (CUgraphNode node, void *parameters),                  \
      (node, parameters))                                                                          \
    X(GraphKernelNodeGetParams, 10000, , (CUgraphNode node, void *parameters), (node, parameters))

/* Each of these has a second form, in which stream 0 is the thread's own. */
#define GT_STREAM_HOOKS(X)                                                                         \
    X(LaunchKernel, 7000, , (GT_SHAPE_PARAMETERS, void **extra), (GT_SHAPE_ARGUMENTS, extra))      \
    X(LaunchKernelEx, 11060, , (const CUlaunchConfig *config, CUfunction function, void **args,    \
      void **extra), (config, function, args, extra))                                              \
    X(LaunchCooperativeKernel, 9000, , (GT_SHAPE_PARAMETERS), (GT_SHAPE_ARGUMENTS))                \
    X(StreamEndCapture, 10000, , (CUstream stream, CUgraph *graph), (stream, graph))               \
    X(StreamEndCaptureToCig, 13010, , (CUstream stream), (stream))                                 \
    X(GraphInstantiateWithParams, 12000, , (CUgraphExec *executable, CUgraph graph,                \
      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters), (executable, graph, parameters))                 \
    X(GraphLaunch, 10000, , (CUgraphExec executable, CUstream stream), (executable, stream))       \
    GT_CAPTURE_HOOKS(X)                                                                            \
    GT_WAITING_HOOKS(X)

#define GT_CAPTURE_HOOKS(X)                                                                        \
    X(StreamBeginCapture, 10010, _v2, (CUstream stream, CUstreamCaptureMode mode), (stream, mode)) \
    X(StreamBeginCapture, 10000, , (CUstream stream), (stream))                                    \
    X(StreamBeginCaptureToGraph, 12030, , (CUstream stream, CUgraph graph, const void *nodes,      \
      const void *edges, size_t count, CUstreamCaptureMode mode),                                  \
      (stream, graph, nodes, edges, count, mode))                                                  \
    X(StreamBeginCaptureToCig, 13010, , (CUstream stream, void *parameters), (stream, parameters)) \
    X(StreamBeginRecaptureToGraph, 13030, , (CUstream stream, CUstreamCaptureMode mode,            \
      CUgraph graph, void (*callback)(void), void *user), (stream, mode, graph, callback, user))

/* Work other than kernels that may wait for the program. */
#define GT_WAITING_HOOKS(X)                                                                        \
    X(LaunchHostFunc, 10000, , (CUstream stream, CUhostFn call, void *user), (stream, call, user)) \
    X(LaunchHostFunc, 13010, _v2, (CUstream stream, CUhostFn call, void *user, unsigned mode),     \
      (stream, call, user, mode))                                                                  \
    X(StreamAddCallback, 7000, , (CUstream stream, CUstreamCallback call, void *user,              \
      unsigned flags), (stream, call, user, flags))                                                \
    X(StreamWaitEvent, 7000, , (CUstream stream, CUevent event, unsigned flags),                   \
      (stream, event, flags))                                                                      \
    X(StreamWaitValue32, 11070, _v2, (CUstream stream, CUdeviceptr address, cuuint32_t value,      \
      unsigned flags), (stream, address, value, flags))                                            \
    X(StreamWaitValue64, 11070, _v2, (CUstream stream, CUdeviceptr address, cuuint64_t value,      \
      unsigned flags), (stream, address, value, flags))                                            \
    X(StreamBatchMemOp, 11070, _v2, (CUstream stream, unsigned count, void *operations,            \
      unsigned flags), (stream, count, operations, flags))                                         \
    X(WaitExternalSemaphoresAsync, 10000, , (const void *semaphores, const void *values,           \
      unsigned count, CUstream stream), (semaphores, values, count, stream))

#define GT_UNHOOKED(X)                                                                             \
    X(GraphGetNodes, 10000, , (CUgraph graph, CUgraphNode *nodes, size_t *count), ())              \
    X(GraphNodeGetType, 10000, , (CUgraphNode node, CUgraphNodeType *type), ())                    \
    X(GraphKernelNodeSetParams, 12000, , (CUgraphNode node,                                        \
      const CUDA_KERNEL_NODE_PARAMS *parameters), ())                                              \
    X(GraphKernelNodeGetAttribute, 11000, , (CUgraphNode node, CUlaunchAttributeID which,          \
      CUlaunchAttributeValue *value), ())

/* A member is NULL if the driver lacks the function. */
typedef struct gt_real_table {
    atomic_bool is_filled;
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define GT_MEMBER(name, version, suffix, parameters, arguments) CUresult (*name##suffix) parameters;
#define GT_MEMBERS(name, version, suffix, parameters, arguments)                                   \
    CUresult (*name##suffix[2]) parameters;
/* NOLINTEND(bugprone-macro-parentheses) */
    GT_STREAM_HOOKS(GT_MEMBERS) /* indexed by whether the stream is per thread */
    GT_HOOKS(GT_MEMBER)
    GT_UNHOOKED(GT_MEMBER)
#undef GT_MEMBER
#undef GT_MEMBERS
} gt_real_table;
/* clang-format on */

extern gt_real_table gt_real __attribute__((visibility("hidden")));

void gt_real_fill(void);

/* Fills this table and gt_driver, once. Inline, because every launch checks it. */
static inline void gt_real_load(void)
{
    if (!gt_real.is_filled)
        gt_real_fill();
}

#endif
