/* Every CUDA call of the library. They go to the driver, which is loaded on first use; only types
 * and error numbers come from the runtime's header.
 *
 * As with the runtime, a thread that has no context gets the primary one of the first device, and a
 * device that was reset gets a new one. Work that takes a stream is only queued, unless it says
 * otherwise. What the driver is too old for gives cudaErrorCallRequiresNewerDriver, and the text of
 * that error names the call and the version. */
#ifndef GT_GPU_GPU_H
#define GT_GPU_GPU_H

#include "base/error.h"
#include "gpu/gate.h"
#include "space/limits.h"

#include <stdbool.h>

const char *gt_gpu_error_text(cudaError_t error);

/* Whether the error is a fault of the device, after which every call of this process fails. */
bool gt_gpu_is_fault(cudaError_t error);

/* The newest CUDA that the driver runs, as 12010 for 12.1; 0 without a driver. */
int gt_gpu_driver_version(void);

/* ---- Devices and contexts ---- */

typedef struct gt_gpu_device {
    char name[256];
    uint64_t memory_bytes;
    unsigned char uuid[16]; /* tells ranks that share a GPU; never part of a key */
    bool has_siblings;      /* the process sees more than one device */
    gt_device_limits limits;
} gt_gpu_device;

cudaError_t gt_gpu_current_device(int *ordinal);
cudaError_t gt_gpu_describe_device(int ordinal, gt_gpu_device *device);

/* The most that its memory can deliver, or 0 if the driver cannot say. Asking takes a while. */
double gt_gpu_peak_bytes_per_ms(int ordinal);

/* Makes the device with this UUID current; cudaErrorInvalidDevice if the process sees none. */
cudaError_t gt_gpu_use_device(const unsigned char uuid[16]);

/* Changes when the device is reset, which ends its events. 0 if the thread has no context. */
uint64_t gt_gpu_context_id(void);

/* A stream's context need not be the current one: it may be a green context. */
typedef struct gt_gpu_context {
    struct CUctx_st *handle;
    uint64_t id; /* as gt_gpu_context_id gives it; 0 for none */
} gt_gpu_context;

cudaError_t gt_gpu_stream_context(cudaStream_t stream, gt_gpu_context *context);

/* Whether work on the stream gets only a green context's SMs. The thread has a context. */
bool gt_gpu_is_green(cudaStream_t stream);

/* Whether what was created in it still exists, whichever context is current. */
bool gt_gpu_context_is_alive(const gt_gpu_context *context);

/* ---- Code. Each cudaKernel_t may also be a CUfunction of the current context. ---- */

typedef struct CUlib_st gt_gpu_library;

/* The image is a cubin, a fatbin, or PTX with its NUL, and is copied. The library serves every
 * device and outlives their resets. After a failure, `log` has what the driver's compiler said;
 * `log_size` may be 0. Loading and unloading can wait for the whole device. */
cudaError_t gt_gpu_load(const void *image, gt_gpu_library **library, char *log, size_t log_size);
void gt_gpu_unload(gt_gpu_library *library); /* NULL is harmless */

/* What the driver's compiler makes of PTX with its NUL, or of a fatbin. The caller frees the cubin.
 * It is linked from relocatable code, which is slower than what loading the image gives. */
cudaError_t gt_gpu_compile(const void *image, size_t size, bool is_fatbin, void **cubin,
                           size_t *cubin_size);

/* Loads one kernel into the current context alone, for as long as that lasts. Call it only while
 * the context is idle: see idle.h. */
cudaError_t gt_gpu_load_function(const void *image, const char *symbol, cudaKernel_t *kernel);

/* These two give cudaErrorSymbolNotFound for an unknown symbol. The variable is one of the module
 * that holds the kernel, and a device reset moves it. */
cudaError_t gt_gpu_find_kernel(gt_gpu_library *library, const char *symbol, cudaKernel_t *kernel);
cudaError_t gt_gpu_find_variable(cudaKernel_t kernel, const char *symbol, void **data,
                                 size_t *bytes);

/* Turns the kernel into its CUfunction in the current context, which is quicker to launch. */
cudaError_t gt_gpu_bind_to_context(cudaKernel_t *kernel);

/* Loads the kernel, and first raises its limit on dynamic shared memory to the device's. */
cudaError_t gt_gpu_describe_function(cudaKernel_t kernel, int ordinal,
                                     const gt_device_limits *device, gt_function_limits *limits);

/* The mangled symbol. Needs a driver for CUDA 12.3. */
cudaError_t gt_gpu_function_name(cudaKernel_t kernel, const char **name);

typedef struct gt_gpu_parameter {
    size_t offset, size;
} gt_gpu_parameter;

/* Counts them all, and writes the first `capacity`. Needs a driver for CUDA 12.4. */
cudaError_t gt_gpu_function_parameters(cudaKernel_t kernel, gt_gpu_parameter *parameters,
                                       size_t capacity, size_t *count);

/* Of the machine code that runs, and of the PTX that it was built from: 90 for sm_90. */
cudaError_t gt_gpu_function_architecture(cudaKernel_t kernel, int *binary, int *ptx);

/* How many of the plan's blocks the stream's SMs hold at once, in clusters of three sides unless
 * `cluster` is NULL. UINT64_MAX if the driver cannot say. */
uint64_t gt_gpu_count_resident(const gridtune_plan *plan, const unsigned *cluster,
                               cudaStream_t stream);

/* ---- Streams ---- */

/* The plan's function has been loaded or described. */
cudaError_t gt_gpu_launch(const gridtune_plan *plan, const gridtune_call *call);

/* Launches the kernel of helpers.cu that has this name. */
cudaError_t gt_gpu_launch_helper(const char *name, unsigned blocks, unsigned threads, void **args,
                                 cudaStream_t stream);

/* A blocking stream and the legacy stream wait for each other. Unlike the legacy stream, it may be
 * used while another stream is captured. */
typedef enum gt_stream_kind { GT_NON_BLOCKING_STREAM, GT_BLOCKING_STREAM } gt_stream_kind;

cudaError_t gt_gpu_stream_create(gt_stream_kind kind, cudaStream_t *stream);
void gt_gpu_stream_destroy(cudaStream_t stream); /* NULL is harmless; queued work still runs */

/* The SMs of the stream's green context. 0 if it has none, or before CUDA 12.4. */
unsigned gt_gpu_stream_sm_count(cudaStream_t stream);

/* Writes the value once the stream's earlier work is done, and so not if that faults. */
cudaError_t gt_gpu_stream_write(cudaStream_t stream, volatile unsigned *pinned, unsigned value);

/* Never waits: gives cudaErrorNotReady while the stream has work left. */
cudaError_t gt_gpu_stream_query(cudaStream_t stream);
cudaError_t gt_gpu_wait(cudaStream_t stream);
cudaError_t gt_gpu_is_capturing(cudaStream_t stream, bool *capturing);

/* Swaps this thread's capture mode. The relaxed one may allocate while another thread captures. */
void gt_gpu_swap_capture_mode(enum cudaStreamCaptureMode *mode);

/* NVTX ranges. */
void gt_gpu_range_begin(const char *name);
void gt_gpu_range_end(void);

/* ---- Memory ---- */

typedef struct gt_region {
    void *data;
    size_t row_bytes, rows, pitch;
} gt_region;

/* Pinned host memory is slower, but kernels reach it all the same. */
typedef enum gt_memory { GT_DEVICE_MEMORY, GT_PINNED_MEMORY } gt_memory;

cudaError_t gt_gpu_allocate(gt_memory kind, size_t bytes, void **data);
void gt_gpu_free(gt_memory kind, void *data); /* waits for every stream; NULL is harmless */

/* Memory whose release waits for nothing, so the caller waits for the work that uses it. It
 * outlives a device reset. `*bytes` is rounded up to whole pages, and that size is freed.
 * cudaErrorNotSupported where the driver or the device cannot map this kind. */
cudaError_t gt_gpu_allocate_mapped(gt_memory kind, size_t *bytes, void **data);
void gt_gpu_free_mapped(void *data, size_t bytes); /* NULL is harmless */

typedef enum gt_allocation_kind {
    GT_ALLOCATION_NONE, /* pageable host memory, or no pointer at all */
    GT_ALLOCATION_DEVICE,
    GT_ALLOCATION_MANAGED,
    GT_ALLOCATION_STREAM_ORDERED,
    GT_ALLOCATION_HOST,   /* pinned or registered */
    GT_ALLOCATION_FOREIGN /* of another device, or opened with cuIpcOpenMemHandle */
} gt_allocation_kind;

typedef struct gt_gpu_allocation {
    gt_allocation_kind kind;
    void *base;
    size_t bytes;
} gt_gpu_allocation;

/* Takes any value. Of memory that cuMemMap placed, it gives the run of adjacent mappings around the
 * pointer, within one reservation. The driver describes a module's variable as it does IPC memory,
 * so that is FOREIGN too; gt_gpu_find_variable knows better. */
gt_gpu_allocation gt_gpu_find_allocation(const void *pointer);
bool gt_gpu_can_reach(const void *data);

/* Memory at a given address, as another process had it. First reserve the addresses, in multiples
 * of GT_GPU_RESERVE_UNIT, below which the driver picks others; cudaErrorAlreadyMapped if they are
 * taken. Then map memory to parts of them, in multiples of GT_GPU_MAP_UNIT. Each range is undone
 * exactly as it was made. */
#define GT_GPU_RESERVE_UNIT ((size_t)32 << 20)
#define GT_GPU_MAP_UNIT ((size_t)2 << 20)
cudaError_t gt_gpu_reserve(void *address, size_t bytes);
cudaError_t gt_gpu_map(void *address, size_t bytes);
void gt_gpu_unmap(void *address, size_t bytes);
void gt_gpu_unreserve(void *address, size_t bytes);

cudaError_t gt_gpu_fill(const gt_region *region, unsigned char byte, cudaStream_t stream);
cudaError_t gt_gpu_copy(const gt_region *to, const gt_region *from, cudaStream_t stream);

/* ---- Timing ---- */

/* An event can be recorded only on streams of its own context. The first takes the current one. */
cudaError_t gt_gpu_event_create(cudaEvent_t *event);
cudaError_t gt_gpu_event_create_in(const gt_gpu_context *context, cudaEvent_t *event);
void gt_gpu_event_destroy(cudaEvent_t event); /* NULL is harmless */
cudaError_t gt_gpu_event_record(cudaEvent_t event, cudaStream_t stream);

/* Never waits: gives cudaErrorNotReady until the event has passed. */
cudaError_t gt_gpu_event_query(cudaEvent_t event);

/* Of events that have passed. */
cudaError_t gt_gpu_elapsed(cudaEvent_t start, cudaEvent_t stop, double *ms);

/* Holds the stream until gate->opened reaches `ticket`, or for GT_GATE_TIMEOUT_NS. The gate lies in
 * pinned memory. */
cudaError_t gt_gpu_gate(gt_gate *gate, unsigned ticket, cudaStream_t stream);

#endif
