/* gridtune: finds the fastest launch configuration of a CUDA kernel, stores it and serves it.
 *
 * This header is the API and its reference. It is valid as C11 and as C++17.
 *
 *   gridtune_open      once
 *   gridtune_register  once for each kernel and device
 *   gridtune_tune      once for each size; returns at once when the winner is cached
 *   gridtune_launch    at every step
 *   gridtune_close     once
 *
 * Functions return a status, and gridtune_last_error() has the calling thread's message. All but
 * gridtune_close are thread-safe. The library never exits, installs a signal handler or changes the
 * current device, and it prints only through the log callback.
 *
 * Structs begin with their size, so that later versions can add fields: start each one from its
 * _INIT macro or its constructor. In an array, the first element's size is the stride. A field
 * left at zero takes its default. gridtune_function and gridtune_config are plain values that never
 * change size. */
#ifndef GRIDTUNE_H
#define GRIDTUNE_H

#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#define GRIDTUNE_VERSION "1.1.0"

#define GRIDTUNE_MAX_NAME 255           /* bytes in a name, version or tag */
#define GRIDTUNE_MAX_VARIANTS 256       /* of one kernel */
#define GRIDTUNE_MAX_AXES 8             /* of the user's own, in one kernel */
#define GRIDTUNE_MAX_AXIS_VALUES 4096   /* in any one list */
#define GRIDTUNE_MAX_CANDIDATES 1000000 /* the product of all axes */
#define GRIDTUNE_MAX_KEYS 4             /* key-only integers in a call */
#define GRIDTUNE_MAX_BUFFERS 256        /* in a call */
#define GRIDTUNE_MAX_FIELDS 64          /* in a buffer's struct */
#define GRIDTUNE_MAX_CONFIG_TEXT 4096   /* holds any configuration as text, with its NUL */
#define GRIDTUNE_MAX_PARAMETERS 24      /* of a kernel from source */

/* Of device memory that a launch reaches, for it to get derived variants. */
#define GRIDTUNE_MAX_CAPTURE_BYTES 4294967296

#ifdef __cplusplus
#define GRIDTUNE_STRUCT_INIT(type) gridtune_sized<type>()
template <class T> inline T gridtune_sized()
{
    T value{};
    value.struct_size = sizeof(T);
    return value;
}
extern "C" {
#else
#define GRIDTUNE_STRUCT_INIT(type)                                                                 \
    {                                                                                              \
        .struct_size = sizeof(type)                                                                \
    }
#endif

/* An exception cannot pass through the library, which would be left holding the program's data. */
#ifdef __cpp_noexcept_function_type
#define GRIDTUNE_NOEXCEPT noexcept
#else
#define GRIDTUNE_NOEXCEPT
#endif

/* ---- Statuses -------------------------------------------------------------------------------- */

/* X(name, value, meaning) */
#define GRIDTUNE_STATUS_MAP(X)                                                                     \
    X(GRIDTUNE_OK, 0, "success")                                                                   \
    X(GRIDTUNE_ERROR_INVALID, 1, "an argument or setting is invalid")                              \
    X(GRIDTUNE_ERROR_NO_MEMORY, 2, "out of host memory")                                           \
    X(GRIDTUNE_ERROR_NO_GPU, 3, "there is no usable GPU")                                          \
    X(GRIDTUNE_ERROR_CUDA, 4, "a CUDA call failed")                                                \
    X(GRIDTUNE_ERROR_ILLEGAL, 5, "the configuration cannot launch for this call")                  \
    X(GRIDTUNE_ERROR_WRONG_DEVICE, 6, "the kernel was registered on another device")               \
    X(GRIDTUNE_ERROR_CAPTURING, 7, "the stream is being captured")                                 \
    X(GRIDTUNE_ERROR_PENDING, 8, "an earlier CUDA error is pending")                               \
    X(GRIDTUNE_ERROR_DEVICE_FAULT, 9, "a kernel faulted; the process must restart")                \
    X(GRIDTUNE_ERROR_NO_ROOM, 10, "neither device nor host has room for a copy of the buffers")    \
    X(GRIDTUNE_ERROR_UNDECLARED, 11, "the declared buffers do not describe what the kernel does")  \
    X(GRIDTUNE_ERROR_UNINFORMATIVE, 12, "the baseline's output cannot tell right from wrong")      \
    X(GRIDTUNE_ERROR_NOT_TUNED, 13, "no winner is cached, and strict is set")                      \
    X(GRIDTUNE_ERROR_CACHE, 14, "the cache cannot be used")                                        \
    X(GRIDTUNE_ERROR_TOO_LARGE, 15, "the input is past a stated limit")                            \
    X(GRIDTUNE_ERROR_TEAM, 16, "the ranks could not tune together")                                \
    X(GRIDTUNE_ERROR_COMPILE, 17, "the source does not compile, or there is no compiler")

#define GRIDTUNE_STATUS_ENUMERATOR(name, value, meaning) name = (value),
typedef enum gridtune_status { GRIDTUNE_STATUS_MAP(GRIDTUNE_STATUS_ENUMERATOR) } gridtune_status;
#undef GRIDTUNE_STATUS_ENUMERATOR

const char *gridtune_status_name(gridtune_status status);    /* "GRIDTUNE_ERROR_NO_GPU" */
const char *gridtune_status_meaning(gridtune_status status); /* "there is no usable GPU" */

/* The cause of this thread's latest failure; "" before the first. */
const char *gridtune_last_error(void);

/* The version of the library that is running, as in GRIDTUNE_VERSION. */
const char *gridtune_version(void);

/* ---- Opening and closing --------------------------------------------------------------------- */

typedef struct gridtune gridtune;
typedef struct gridtune_kernel gridtune_kernel;

typedef enum gridtune_mode {
    GRIDTUNE_MODE_TUNE = 0,   /* gridtune_tune searches unless the winner is cached */
    GRIDTUNE_MODE_CACHED = 1, /* production: never writes the cache, never runs a trial */
    GRIDTUNE_MODE_ONLINE = 2, /* as tune, and GRIDTUNE_ONLINE kernels learn from their launches */
    GRIDTUNE_MODE_RETUNE = 3, /* gridtune_tune searches once a key, whatever is cached */
    GRIDTUNE_MODE_OFF = 4     /* the baseline or a pin; the cache is not even read */
} gridtune_mode;

typedef enum gridtune_effort {
    GRIDTUNE_EFFORT_UNSET = 0,
    GRIDTUNE_EFFORT_QUICK = 1,
    GRIDTUNE_EFFORT_DEFAULT = 2,
    GRIDTUNE_EFFORT_EXHAUSTIVE = 3 /* every candidate at least once */
} gridtune_effort;

typedef enum gridtune_log_level {
    GRIDTUNE_LOG_UNSET = 0,
    GRIDTUNE_LOG_NONE = 1,
    GRIDTUNE_LOG_ERROR = 2, /* a failed registration or tune, and a kernel's first failed launch */
    GRIDTUNE_LOG_WARNING = 3, /* the default */
    GRIDTUNE_LOG_INFO = 4,    /* each tune, and what is served and why whenever that changes */
    GRIDTUNE_LOG_DEBUG = 5    /* each rejected candidate too */
} gridtune_log_level;

typedef void (*gridtune_log_fn)(void *user, gridtune_log_level level,
                                const char *message) GRIDTUNE_NOEXCEPT;

/* Lends device memory for a tune's copies, from a framework's pool for example. Both are called on
 * the tuning thread with the call's stream. `allocate` returns NULL if there is no room. */
typedef struct gridtune_allocator {
    void *(*allocate)(void *user, size_t bytes, cudaStream_t stream)GRIDTUNE_NOEXCEPT;
    void (*release)(void *user, void *data, cudaStream_t stream) GRIDTUNE_NOEXCEPT;
    void *user;
} gridtune_allocator;

/* The environment variable beside a field beats it, so that an operator needs no rebuild. */
typedef struct gridtune_options {
    size_t struct_size;
    gridtune_mode mode;     /* GRIDTUNE_MODE: tune, cached, online, retune or off */
    gridtune_effort effort; /* GRIDTUNE_EFFORT: quick, default or exhaustive */
    double budget_ms;       /* GRIDTUNE_BUDGET_MS: for each tune; 0 is no limit */
    uint64_t seed;          /* GRIDTUNE_SEED: of the search */

    /* GRIDTUNE_CACHE. The default is gridtune/cache.db under the XDG cache directory, which only
     * its owner can read. GRIDTUNE_NO_CACHE keeps winners in memory alone. */
    const char *cache;
    const char *shipped_cache; /* GRIDTUNE_SHIPPED_CACHE: read-only, beneath the cache */
    const char *tag;           /* GRIDTUNE_TAG: joins every key; a partitioned GPU, say */
    const char *pin;           /* GRIDTUNE_PIN: "kernel:name=value,...;kernel:..." */

    int strict;        /* GRIDTUNE_STRICT: in cached mode, a size that was not tuned fails */
    int require_cache; /* GRIDTUNE_REQUIRE_CACHE: an unusable cache is an error, not a warning */

    double online_share;     /* GRIDTUNE_ONLINE_SHARE: of a kernel's time, for exploring; 0.05 */
    uint64_t online_recheck; /* GRIDTUNE_ONLINE_RECHECK: launches between rechecks; 0 is never */

    gridtune_log_level log_level; /* GRIDTUNE_LOG: none, error, warning, info or debug */
    gridtune_log_fn log; /* stderr by default; runs on any thread, and must not call gridtune */
    void *log_user;

    gridtune_allocator allocator;

    /* GRIDTUNE_AUDIT: a write outside the declared buffers fails the tune, instead of a warning. */
    int audit;
    int reserved;
} gridtune_options;
#define GRIDTUNE_OPTIONS_INIT GRIDTUNE_STRUCT_INIT(gridtune_options)
#define GRIDTUNE_NO_CACHE ":memory:"

/* Makes no CUDA call and opens no file. `options` may be NULL, and is copied. */
gridtune_status gridtune_open(const gridtune_options *options, gridtune **tuner);

/* Writes the winners that online tuning has found so far. */
gridtune_status gridtune_flush(gridtune *tuner);

/* Flushes, then frees the tuner and all its kernels, as gridtune_release does. NULL is harmless. */
void gridtune_close(gridtune *tuner);

/* ---- Calls ----------------------------------------------------------------------------------- */

typedef enum gridtune_type {
    GRIDTUNE_I8 = 1,
    GRIDTUNE_U8 = 2,
    GRIDTUNE_I16 = 3,
    GRIDTUNE_U16 = 4,
    GRIDTUNE_I32 = 5,
    GRIDTUNE_U32 = 6,
    GRIDTUNE_I64 = 7,
    GRIDTUNE_U64 = 8,
    GRIDTUNE_F16 = 9,   /* default tolerance 4e-3 */
    GRIDTUNE_BF16 = 10, /* 3e-2 */
    GRIDTUNE_F32 = 11,  /* 1e-4 */
    GRIDTUNE_F64 = 12   /* 1e-10 */
} gridtune_type;

typedef enum gridtune_role {
    GRIDTUNE_OUT = 1,    /* written, never read */
    GRIDTUNE_INOUT = 2,  /* read and written: restored before each trial, unless REPEATABLE */
    GRIDTUNE_ZEROED = 3, /* added into: cleared before each trial and each served launch */
    GRIDTUNE_SCRATCH = 4 /* neither compared nor restored */
} gridtune_role;

/* Returns nonzero if a candidate's output is acceptable. Both pointers are host copies of `count`
 * elements, with any pitch removed. With gridtune_structs the elements are the structs. */
typedef int (*gridtune_compare_fn)(void *call_user, const void *actual, const void *reference,
                                   uint64_t count) GRIDTUNE_NOEXCEPT;

/* A field of a struct: `count` values of one type, `offset` bytes into it. */
typedef struct gridtune_field {
    size_t struct_size;
    size_t offset;
    uint64_t count; /* 1 */
    gridtune_type type;
    int reserved;
    double tolerance; /* 0 takes the buffer's */
} gridtune_field;

static inline gridtune_field gridtune_field_of(size_t offset, gridtune_type type)
{
    gridtune_field field = GRIDTUNE_STRUCT_INIT(gridtune_field);
    field.offset = offset;
    field.type = type;
    return field;
}

/* Device or managed memory that the kernel writes. Integers must match the baseline's output
 * exactly. A floating-point value may differ by rounding, judged by its own size, its update and
 * its neighbours, but the errors must not lean one way (docs/verification.md). With an explicit
 * `tolerance` it matches if |a - b| <= tolerance
 * * (|b| + RMS of the baseline's output). NaN matches only NaN. */
typedef struct gridtune_buffer {
    size_t struct_size;
    void *data;
    uint64_t count; /* elements; in each row, if pitched */
    gridtune_type type;
    gridtune_role role;
    uint64_t rows; /* see gridtune_pitched */
    size_t pitch;
    double tolerance;
    gridtune_compare_fn compare; /* replaces the comparison; for output in any order, say */

    /* See gridtune_structs. */
    const gridtune_field *fields;
    size_t field_count;
    size_t element_size;
} gridtune_buffer;

static inline gridtune_buffer gridtune_buffer_of(void *data, uint64_t count, gridtune_type type,
                                                 gridtune_role role)
{
    gridtune_buffer buffer = GRIDTUNE_STRUCT_INIT(gridtune_buffer);
    buffer.data = data;
    buffer.count = count;
    buffer.type = type;
    buffer.role = role;
    return buffer;
}

static inline gridtune_buffer gridtune_out(void *data, uint64_t count, gridtune_type type)
{
    return gridtune_buffer_of(data, count, type, GRIDTUNE_OUT);
}

static inline gridtune_buffer gridtune_inout(void *data, uint64_t count, gridtune_type type)
{
    return gridtune_buffer_of(data, count, type, GRIDTUNE_INOUT);
}

static inline gridtune_buffer gridtune_zeroed(void *data, uint64_t count, gridtune_type type)
{
    return gridtune_buffer_of(data, count, type, GRIDTUNE_ZEROED);
}

static inline gridtune_buffer gridtune_scratch(void *data, uint64_t bytes)
{
    return gridtune_buffer_of(data, bytes, GRIDTUNE_U8, GRIDTUNE_SCRATCH);
}

/* `count` structs of `element_size` bytes. Each field is compared by its own type and tolerance.
 * Bytes that no field covers are restored, but not compared. */
static inline gridtune_buffer gridtune_structs(void *data, uint64_t count, size_t element_size,
                                               gridtune_role role, const gridtune_field *fields,
                                               size_t field_count)
{
    gridtune_buffer buffer = gridtune_buffer_of(data, count, GRIDTUNE_U8, role);
    buffer.fields = fields;
    buffer.field_count = field_count;
    buffer.element_size = element_size;
    return buffer;
}

/* `rows` rows like `row`, each starting `pitch` bytes after the last. The gaps are never touched.
 */
static inline gridtune_buffer gridtune_pitched(gridtune_buffer row, uint64_t rows, size_t pitch)
{
    row.rows = rows;
    row.pitch = pitch;
    if (rows == 0)
        row.count = 0;
    return row;
}

/* One launch, as every entry point and callback sees it. Nothing in it is kept or changed. */
typedef struct gridtune_call {
    size_t struct_size;
    uint64_t extent[3]; /* items along x, y and z; with a 0, only ZEROED buffers are cleared */
    void **args;        /* as for cudaLaunchKernel */
    cudaStream_t stream;
    const gridtune_buffer *buffers; /* all that the kernel writes; another write gets a warning */
    size_t buffer_count;
    size_t shared_bytes; /* dynamic shared memory, added to the variant's own */

    /* With a cluster dimension, the grid is rounded to whole clusters. With the cooperative
     * attribute, it stays within what is resident. */
    const cudaLaunchAttribute *attributes;
    size_t attribute_count;

    int64_t keys[GRIDTUNE_MAX_KEYS]; /* the winner depends on these, but the grid does not */
    void *user;                      /* for the callbacks */
} gridtune_call;

static inline gridtune_call gridtune_call_3d(uint64_t x, uint64_t y, uint64_t z, void **args,
                                             const gridtune_buffer *buffers, size_t buffer_count,
                                             cudaStream_t stream)
{
    gridtune_call call = GRIDTUNE_STRUCT_INIT(gridtune_call);
    call.extent[0] = x;
    call.extent[1] = y;
    call.extent[2] = z;
    call.args = args;
    call.buffers = buffers;
    call.buffer_count = buffer_count;
    call.stream = stream;
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    /* Only code compiled with the caller can see what stream 0 means to it. */
    if (!stream)
        call.stream = cudaStreamPerThread;
#endif
    return call;
}

static inline gridtune_call gridtune_call_2d(uint64_t x, uint64_t y, void **args,
                                             const gridtune_buffer *buffers, size_t buffer_count,
                                             cudaStream_t stream)
{
    return gridtune_call_3d(x, y, 1, args, buffers, buffer_count, stream);
}

static inline gridtune_call gridtune_call_1d(uint64_t x, void **args,
                                             const gridtune_buffer *buffers, size_t buffer_count,
                                             cudaStream_t stream)
{
    return gridtune_call_3d(x, 1, 1, args, buffers, buffer_count, stream);
}

/* ---- Configurations and plans ---------------------------------------------------------------- */

/* One value on each axis. */
typedef struct gridtune_config {
    unsigned variant;            /* an index into desc.variants, or a source's build */
    unsigned block[3];           /* 0 in y or z means 1 */
    unsigned grid_multiple;      /* grid.x = this * SM count; 0 covers the extent */
    unsigned y_split;            /* grid.y; 0 covers the extent */
    int axis[GRIDTUNE_MAX_AXES]; /* the values of the user's own axes, in desc.axes order */
    unsigned reserved[2];        /* zero */
} gridtune_config;

/* For baseline.block[0]: the kernel is correct with every block of its space, and the baseline is
 * the occupancy API's choice among them; with GRIDTUNE_WHOLE_BLOCKS, the smallest. */
#define GRIDTUNE_ANY_BLOCK 0xffffffffu

typedef enum gridtune_origin {
    GRIDTUNE_ORIGIN_BASELINE = 0,
    GRIDTUNE_ORIGIN_EXACT = 1,   /* tuned for this size bucket */
    GRIDTUNE_ORIGIN_NEAREST = 2, /* tuned for a bucket within a factor of 4 */
    GRIDTUNE_ORIGIN_PINNED = 3,
    GRIDTUNE_ORIGIN_TRIAL = 4 /* a candidate that a search chose */
} gridtune_origin;

const char *gridtune_origin_name(gridtune_origin origin); /* "exact" */

/* A configuration worked out for one call. An empty extent gives a grid of 0: launch nothing. */
typedef struct gridtune_plan {
    size_t struct_size;
    const void *function; /* for cudaLaunchKernel */
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    void **args;
    const gridtune_config *config; /* valid until gridtune_close; in a callback, until it returns */
    gridtune_origin origin;
    void *ticket; /* ties gridtune_begin to gridtune_end */
} gridtune_plan;
#define GRIDTUNE_PLAN_INIT GRIDTUNE_STRUCT_INIT(gridtune_plan)

/* ---- Describing a kernel --------------------------------------------------------------------- */

/* A kernel, in a form that a library with another copy of the CUDA runtime can launch. */
typedef struct gridtune_function {
    cudaKernel_t kernel;
    const void *host;                   /* finds the binary whose device code is fingerprinted */
    cudaError_t (*pending_error)(void); /* the caller's cudaPeekAtLastError */
    cudaError_t error;                  /* why `kernel` is missing; gridtune_register reports it */
} gridtune_function;

/* For a kernel from cudaLibraryGetKernel. It has no binary to fingerprint, so set desc.version. */
static inline gridtune_function gridtune_function_of_kernel(cudaKernel_t kernel)
{
    gridtune_function function = {kernel, NULL, cudaPeekAtLastError, cudaSuccess};
    return function;
}

/* For a CUfunction from cuModuleGetFunction. It lasts as long as its module; set desc.version. */
struct CUfunc_st;
static inline gridtune_function gridtune_function_of_cufunction(struct CUfunc_st *function)
{
    return gridtune_function_of_kernel((cudaKernel_t)function);
}

static inline gridtune_function gridtune_function_of(const void *global_function)
{
    gridtune_function function = gridtune_function_of_kernel(NULL);
    function.host = global_function;
    function.error = cudaGetKernel(&function.kernel, global_function);
    /* Before 12.8 the runtime hands the address back, which means nothing to the driver. Its
     * CUfunction serves instead, but only on the current device, and until that is reset. */
    if (function.error == cudaSuccess && (const void *)function.kernel == global_function) {
        cudaFunction_t loaded = NULL;
        function.error = cudaGetFuncBySymbol(&loaded, global_function);
        function.kernel = (cudaKernel_t)loaded;
    }
    return function;
}

/* For a __global__ function, template arguments included. */
#define GRIDTUNE_FUNCTION(...) gridtune_function_of(__extension__(const void *)(__VA_ARGS__))

enum gridtune_flag {
    /* What the kernel tolerates or needs. These may also be set on a variant. */
    GRIDTUNE_GRID_STRIDE = 1 << 0,    /* it loops over x with a stride of the whole grid */
    GRIDTUNE_Y_SPLIT = 1 << 1,        /* 1-D: grid.y slices an inner loop; else it strides over y */
    GRIDTUNE_BLOCK_PER_ITEM = 1 << 2, /* one block works on one item, a row for example */
    GRIDTUNE_WHOLE_BLOCKS = 1 << 3,   /* no bounds check: blocks must divide the extent */
    GRIDTUNE_POWERS_OF_TWO = 1 << 4,  /* each side of the block must be a power of two */

    /* How it is tuned. */
    GRIDTUNE_REPEATABLE = 1 << 8, /* as safe and as fast on its own output; PTX may show this */
    GRIDTUNE_BITWISE = 1 << 9,    /* demand identical bits; no nearest, no online tuning */
    GRIDTUNE_UNCHECKED = 1 << 10, /* tune even if no output can be checked; marked unverified */
    GRIDTUNE_COLD_L2 = 1 << 11,   /* evict the L2 cache before each timed launch */
    GRIDTUNE_ONLINE = 1 << 12,    /* every candidate is correct: learn from launches if asked to */
    GRIDTUNE_WARM_L2 = 1 << 13,   /* its launches find their data in the L2 cache */

    /* The call need declare no buffer: gridtune finds and compares what the kernel writes, with no
     * warning. That must match bit for bit, unless the baseline's own runs differ. With a launcher,
     * call->args must be the function's arguments. */
    GRIDTUNE_FIND_BUFFERS = 1 << 14,

    /* gridtune_tune also derives variants from the winning launch's PTX, as gridtune_launch_kernel
     * does, and gridtune_launch serves them. A plan from gridtune_lookup or gridtune_begin is never
     * a derived one. Not with a launcher. */
    GRIDTUNE_DERIVE = 1 << 15
};

/* One of several kernels that take the same arguments and compute the same result. A field left at
 * zero takes the descriptor's value, and the flags add to the descriptor's. */
typedef struct gridtune_variant {
    size_t struct_size;
    const char *name; /* without commas, semicolons, colons, spaces or '=' */
    gridtune_function function;
    unsigned flags;
    unsigned items_per_thread[3];
    unsigned threads_per_item;
    unsigned fixed_block[3]; /* if it is compiled for one block */
    size_t shared_fixed;
    size_t shared_per_thread;
    uint64_t size_multiple;
} gridtune_variant;

static inline gridtune_variant gridtune_variant_of(const char *name, gridtune_function function)
{
    gridtune_variant variant = GRIDTUNE_STRUCT_INIT(gridtune_variant);
    variant.name = name;
    variant.function = function;
    return variant;
}

/* An axis of the user's own. The callbacks find its value in plan->config->axis. */
typedef struct gridtune_axis {
    size_t struct_size;
    const char *name; /* as a variant's */
    const int *values;
    size_t count;
    int unordered; /* the values are labels: near ones need not perform alike */
    int reserved;
} gridtune_axis;

static inline gridtune_axis gridtune_axis_of(const char *name, const int *values, size_t count)
{
    gridtune_axis axis = GRIDTUNE_STRUCT_INIT(gridtune_axis);
    axis.name = name;
    axis.values = values;
    axis.count = count;
    return axis;
}

/* Runs before every launch and lookup, and for each candidate when a space is listed. It may
 * change the plan's grid, block, shared_bytes and args, and the values that args points at. Returns
 * nonzero to accept the candidate. It must not call CUDA. */
typedef int (*gridtune_prepare_fn)(const gridtune_call *call,
                                   gridtune_plan *plan) GRIDTUNE_NOEXCEPT;

/* Replaces the launch, for an operation of several kernels. It queues its work on call->stream and
 * returns cudaGetLastError(). In a tune on the legacy stream, that is a blocking stream of the
 * tune's own. It must not communicate with other ranks or call gridtune_tune. A write outside the
 * declared buffers fails the tune. */
typedef cudaError_t (*gridtune_launcher_fn)(const gridtune_call *call,
                                            const gridtune_plan *plan) GRIDTUNE_NOEXCEPT;

/* Only name, function and baseline.block are required. */
typedef struct gridtune_kernel_desc {
    size_t struct_size;
    const char *name;
    gridtune_function function; /* or variants */

    /* How the program launches the kernel today. It is served while nothing is tuned, its output is
     * the reference, and only a confirmed margin displaces it. An axis of the user's own that is
     * left at 0 and has no value 0 takes its first value. */
    gridtune_config baseline;
    unsigned flags;      /* of enum gridtune_flag */
    unsigned dimensions; /* of the block, 1 to 3; by default, as the baseline has sides over 1 */

    const gridtune_variant *variants;
    size_t variant_count;
    const gridtune_axis *axes;
    size_t axis_count;

    unsigned items_per_thread[3]; /* along x, y and z; 1 */
    unsigned threads_per_item;    /* along x, 32 for a warp an item; 1 */
    size_t shared_fixed;          /* dynamic shared bytes = fixed + per_thread * threads + call's */
    size_t shared_per_thread;
    uint64_t size_multiple; /* extent[0] must be a multiple of this */
    uint64_t max_blocks;    /* in the whole grid, for kernels with scratch for each block */

    /* Blocks have 32, 64, ... 1024 threads. In 2-D and 3-D their sides are powers of two, and x may
     * be any multiple of 32. These narrow that. */
    unsigned min_threads;
    unsigned max_threads;
    unsigned thread_step;         /* the thread count is a multiple of this; 32 */
    unsigned min_resident_blocks; /* on each SM */
    const unsigned *blocks;       /* an explicit list, `dimensions` numbers for each block */
    size_t block_count;

    /* For GRID_STRIDE; by default 0, 1, 2, 3, 4, 6, 8, 12, 16, 32 and the resident count. */
    const unsigned *grid_multiples;
    size_t grid_multiple_count;

    /* For Y_SPLIT; by default 1, 2, 4, ... 256, and in 2-D and 3-D also 0. */
    const unsigned *y_splits;
    size_t y_split_count;

    gridtune_prepare_fn prepare;
    gridtune_launcher_fn launcher;

    /* Replaces the hash of the binary's device code in the key. Change it when the kernel changes.
     */
    const char *version;
    const char *tag; /* joins the key: register once for each regime of the data */

    /* With GRID_STRIDE, for a program that launches a fixed number of blocks along x: the baseline
     * has at most so many. Its grid_multiple then reads as the smallest that holds them. */
    uint64_t baseline_blocks;
} gridtune_kernel_desc;
#define GRIDTUNE_KERNEL_DESC_INIT GRIDTUNE_STRUCT_INIT(gridtune_kernel_desc)

/* For desc.version, where the code is unknown: the kernel's winners stay in memory. */
#define GRIDTUNE_NO_VERSION ":memory:"

/* Copies the descriptor. The handle belongs to the current device and lives until gridtune_close;
 * an equal descriptor gives the same handle. Each function's limit on dynamic shared memory is
 * raised to the device's. */
gridtune_status gridtune_register(gridtune *tuner, const gridtune_kernel_desc *desc,
                                  gridtune_kernel **kernel);

/* Undoes one registration. After the last, the handle and its plans are freed, and code that was
 * compiled for it is unloaded: no other thread may be using it, and no graph may launch that code
 * again. NULL is harmless. */
void gridtune_release(gridtune_kernel *kernel);

/* The ordinal of the device that it was registered on; -1 for NULL. */
int gridtune_device(const gridtune_kernel *kernel);

typedef enum gridtune_argument_kind {
    GRIDTUNE_ARGUMENT_UNKNOWN = 0, /* a struct, or the symbol does not say, as with extern "C" */
    GRIDTUNE_ARGUMENT_POINTER = 1,
    GRIDTUNE_ARGUMENT_SIGNED = 2,
    GRIDTUNE_ARGUMENT_UNSIGNED = 3, /* bool too */
    GRIDTUNE_ARGUMENT_FLOAT = 4,    /* __half too */
    GRIDTUNE_ARGUMENT_BFLOAT = 5
} gridtune_argument_kind;

typedef struct gridtune_argument {
    size_t struct_size;
    size_t size; /* in bytes */
    gridtune_argument_kind kind;
    int reserved;
} gridtune_argument;
#define GRIDTUNE_ARGUMENT_INIT GRIDTUNE_STRUCT_INIT(gridtune_argument)

/* Sets `count` to the number of arguments that the baseline's function takes, and describes the
 * first `capacity`. Needs a driver for CUDA 12.4. */
gridtune_status gridtune_arguments(const gridtune_kernel *kernel, gridtune_argument *arguments,
                                   size_t capacity, size_t *count);

/* ---- Kernels from source --------------------------------------------------------------------- */

/* A file that the source may include. */
typedef struct gridtune_header {
    const char *name;
    const char *text;
} gridtune_header;

/* CUDA C++ with named parameters. Each combination of their values that meets the constraints is a
 * build, which NVRTC compiles when it is first needed. An expression is C's integer arithmetic,
 * comparisons and logic on the parameters, with min and max. Only `text` and `function` are
 * required. See docs/source.md. */
typedef struct gridtune_source {
    size_t struct_size;
    const char *text;
    const char *function; /* "gemm", or "gemm<float, TILE>" */

    /* "TILE=16,32,64" or "REAL=float,double". One that `function` names is a template argument, and
     * any other is a macro. */
    const char *const *parameters;
    size_t parameter_count;
    const char *const *constraints; /* "TILE * TILE <= 1024" */
    size_t constraint_count;
    const char *baseline; /* "TILE=32"; by default the earliest values that meet the constraints */

    /* Expressions, in place of the descriptor's numbers. With `block`, a build has that block
     * alone. Without, all the descriptor's blocks share each build. */
    const char *block[3];
    const char *items_per_thread[3];
    const char *shared_bytes; /* as desc.shared_fixed */

    const gridtune_header *headers;
    size_t header_count;
    const char *const *options; /* NVRTC's, such as "--use_fast_math" or "-Iinclude" */
    size_t option_count;
    size_t jobs; /* compiles at a time; by default one a core */
} gridtune_source;
#define GRIDTUNE_SOURCE_INIT GRIDTUNE_STRUCT_INIT(gridtune_source)

/* As gridtune_register, for a descriptor with no function, variants or version. It compiles the
 * baseline, unless that is cached; the compiler's log is then the message of a failure.
 *
 * The text of a configuration begins with the parameters: "TILE=32,UNROLL=2". Pinning, launching or
 * measuring a configuration compiles it if need be. */
gridtune_status gridtune_register_source(gridtune *tuner, const gridtune_kernel_desc *desc,
                                         const gridtune_source *source, gridtune_kernel **kernel);

/* A parameter's value in a configuration, as it was given; NULL if there is no such parameter. */
const char *gridtune_config_parameter(const gridtune_kernel *kernel, const gridtune_config *config,
                                      const char *name);

/* ---- Tuning ---------------------------------------------------------------------------------- */

typedef enum gridtune_outcome {
    GRIDTUNE_OUTCOME_SKIPPED = 0,    /* the mode, a pin or an empty extent left nothing to do */
    GRIDTUNE_OUTCOME_CACHED = 1,     /* the winner was known */
    GRIDTUNE_OUTCOME_TUNED = 2,      /* the search finished */
    GRIDTUNE_OUTCOME_UNFINISHED = 3, /* out of budget, or cancelled: the best verified so far */
    GRIDTUNE_OUTCOME_NOISY = 4       /* timings too noisy, or the GPU busy: the baseline stays */
} gridtune_outcome;

const char *gridtune_outcome_name(gridtune_outcome outcome); /* "tuned" */

typedef struct gridtune_result {
    size_t struct_size;
    gridtune_outcome outcome;
    int verified;           /* the winner's output matched the baseline's */
    gridtune_config config; /* what is now served */
    double time_ms;         /* the winner's median time for one launch; 0 if unknown */
    double spread;          /* (90th - 10th percentile) / median */
    double baseline_ms;
    double elapsed_ms;   /* of this gridtune_tune, so far */
    uint64_t candidates; /* that are legal for the call */
    uint64_t tried;      /* of them, by this gridtune_tune */
    uint64_t rejected;   /* of those tried: could not launch, or wrong */
    uint64_t launches;   /* made by this gridtune_tune */
    double derived_ms;   /* with GRIDTUNE_DERIVE: the time of the variant that is served, or 0 */
    uint64_t compiled;   /* builds of a source, by this gridtune_tune */

    /* The winner's and the baseline's times when their data is not in the L2 cache, where the gain
     * is often smaller. Both are 0 if the baseline won or they were not measured (see
     * docs/measuring.md). */
    double cold_ms;
    double cold_baseline_ms;
} gridtune_result;
#define GRIDTUNE_RESULT_INIT GRIDTUNE_STRUCT_INIT(gridtune_result)

/* What a search learnt of one candidate. It lasts until the callback returns. */
typedef struct gridtune_trial {
    size_t struct_size;
    const char *config;  /* as gridtune_config_to_text writes it */
    const char *outcome; /* "measured", or why not: "illegal", "wrong", "compile_failed", ... */
    const char *reason;  /* "" if it was measured; the compiler's log if that failed */
    double time_ms;      /* the median for one launch; 0 if it has none */
    double spread;
    double occupancy;
    size_t local_bytes;
    unsigned registers;
    unsigned samples;
    int compared; /* its output was compared with the baseline's */
    int reserved;
} gridtune_trial;

/* Ranks that tune together; gridtune_mpi.h fills this in. Callbacks return 0 on success. */
typedef struct gridtune_team {
    size_t struct_size;
    int rank;
    int size;
    void *user;
    /* All ranks call it, and it returns once they have. From then on a rank's group, at first all
     * ranks, is those that passed the same colour (>= 0). */
    int (*regroup)(void *user, int colour);
    /* Replaces each value by its maximum over the group. */
    int (*maximum)(void *user, int64_t *values, size_t count);
} gridtune_team;
#define GRIDTUNE_TEAM_INIT GRIDTUNE_STRUCT_INIT(gridtune_team)

typedef struct gridtune_tune_options {
    size_t struct_size;
    gridtune_result *result; /* filled in on success */
    gridtune_effort effort;  /* these two beat gridtune_options, but not the environment */
    double budget_ms;
    int (*cancel)(void *user)
        GRIDTUNE_NOEXCEPT; /* polled between trials; nonzero stops the search */
    void (*progress)(void *user, const gridtune_result *so_far) GRIDTUNE_NOEXCEPT;
    void *user;
    const gridtune_team *team;

    /* Gets each trial of the search once that has ended, or the trials that are stored with a
     * cached winner. It must not call gridtune. */
    void (*trial)(void *user, const gridtune_trial *trial) GRIDTUNE_NOEXCEPT;
} gridtune_tune_options;
#define GRIDTUNE_TUNE_OPTIONS_INIT GRIDTUNE_STRUCT_INIT(gridtune_tune_options)

/* Finds, verifies and stores the winner for the call's size bucket, unless a finished search of at
 * least this effort is cached. It waits for the call's stream, and tunes on one device take turns.
 * Afterwards the memory, declared or not, holds what it held before, whatever the status. The
 * exceptions are SCRATCH, GRIDTUNE_UNCHECKED with no buffer, and GRIDTUNE_ERROR_DEVICE_FAULT. After
 * any other failure the kernel can still be launched. Up to 64 MiB of device memory are kept for
 * later tunes. `options` may be NULL. */
gridtune_status gridtune_tune(gridtune_kernel *kernel, const gridtune_call *call,
                              const gridtune_tune_options *options);

/* ---- Serving --------------------------------------------------------------------------------- */

/* Clears the ZEROED buffers and launches once, with the pin, else the exact winner, else the
 * nearest; or with the baseline, if there is none, it is not legal for the call, or it would leave
 * a ragged edge that neither its tune nor the baseline has. Outside online tuning it measures
 * nothing, takes no lock, allocates nothing and never waits. It works inside a stream capture. */
gridtune_status gridtune_launch(gridtune_kernel *kernel, const gridtune_call *call);

/* What gridtune_launch would use, with no CUDA call unless the call is cooperative. Clearing
 * ZEROED buffers is the caller's job. */
gridtune_status gridtune_lookup(gridtune_kernel *kernel, const gridtune_call *call,
                                gridtune_plan *plan);

/* gridtune_launch in two halves, around the program's own <<<>>> on call->stream. Begin clears the
 * ZEROED buffers. Unlike a lookup, the pair takes part in online tuning. */
gridtune_status gridtune_begin(gridtune_kernel *kernel, const gridtune_call *call,
                               gridtune_plan *plan);
gridtune_status gridtune_end(gridtune_kernel *kernel, const gridtune_call *call,
                             gridtune_plan *plan);

/* Launches with a configuration of the kernel's space, or fails; there is no fallback. */
gridtune_status gridtune_launch_config(gridtune_kernel *kernel, const gridtune_call *call,
                                       const gridtune_config *config);

/* Serves this configuration at every size, unverified. NULL unpins. GRIDTUNE_PIN beats it. */
gridtune_status gridtune_pin(gridtune_kernel *kernel, const gridtune_config *config);

/* "variant=vec4,block_size_x=128,grid_multiple=8". Axes that the text omits take the baseline's. */
gridtune_status gridtune_config_to_text(const gridtune_kernel *kernel,
                                        const gridtune_config *config, char *text, size_t capacity);
gridtune_status gridtune_config_from_text(const gridtune_kernel *kernel, const char *text,
                                          gridtune_config *config);

/* ---- Adopting a launch in one line ----------------------------------------------------------- */

/* The part of gridtune_launch_kernel that is in the library. Returns nonzero if it has launched a
 * derived variant, or now and then the original, to time it; otherwise it has launched nothing.
 * With a NULL tuner it uses one of the process, whose settings come from the environment. */
int gridtune_try_derived(gridtune *tuner, const void *global_function,
                         gridtune_function (*function_of)(const void *global_function), dim3 grid,
                         dim3 block, void **args, size_t shared_bytes, cudaStream_t stream);

/* Replaces cudaLaunchKernel, and gives its errors. Once a kernel's launches with one block and
 * size bucket have taken as long as a tune would, or at once if a budget is set, a launch waits for
 * the stream, copies the memory that it can reach, and tunes variants of the kernel's PTX on that
 * copy in a worker process, unless the winner is cached. Whenever that is not possible, the kernel
 * is launched as it is. */
static inline cudaError_t gridtune_launch_kernel(const void *global_function, dim3 grid, dim3 block,
                                                 void **args, size_t shared_bytes,
                                                 cudaStream_t stream)
{
    /* The call knows what stream 0 means to this code. */
    cudaStream_t meant = gridtune_call_1d(0, NULL, NULL, 0, stream).stream;
    if (gridtune_try_derived(NULL, global_function, gridtune_function_of, grid, block, args,
                             shared_bytes, meant))
        return cudaSuccess;
    return cudaLaunchKernel(global_function, grid, block, args, shared_bytes, stream);
}

/* ---- Looking into a space -------------------------------------------------------------------- */

/* The largest thread count, a multiple of 32, at which a variant has `resident_blocks` blocks on
 * each SM, given `shared_bytes` as in a call. With 1 it is the largest block that launches. 0 if
 * there is none. */
gridtune_status gridtune_largest_block(const gridtune_kernel *kernel, unsigned variant,
                                       unsigned resident_blocks, size_t shared_bytes,
                                       unsigned *threads);

/* The baseline, with GRIDTUNE_ANY_BLOCK and the defaults worked out. */
gridtune_status gridtune_baseline(const gridtune_kernel *kernel, gridtune_config *config);

/* The baseline with the block that the occupancy API would choose among the legal ones. */
gridtune_status gridtune_occupancy_choice(const gridtune_kernel *kernel, const gridtune_call *call,
                                          gridtune_config *config);

/* Sets `count` to the number of distinct legal candidates, and copies the first `capacity`. */
gridtune_status gridtune_candidates(const gridtune_kernel *kernel, const gridtune_call *call,
                                    gridtune_config *configs, size_t capacity, size_t *count);

typedef struct gridtune_timing {
    size_t struct_size;
    gridtune_config config; /* in */
    double *samples_ms;     /* in: room for every sample, or NULL */
    gridtune_status status; /* out, like the rest: GRIDTUNE_ERROR_ILLEGAL if it cannot launch */
    unsigned registers;
    size_t local_bytes;
    double occupancy; /* resident warps / the most that an SM holds */
    double time_ms;   /* the median for one launch */
    double spread;
} gridtune_timing;
#define GRIDTUNE_TIMING_INIT GRIDTUNE_STRUCT_INIT(gridtune_timing)

/* Times each configuration `samples` times, in shuffled rounds, in any mode. Buffers are protected
 * as in gridtune_tune; nothing is verified or stored. With 0 samples it launches nothing and fills
 * in all but the times. */
gridtune_status gridtune_measure(gridtune_kernel *kernel, const gridtune_call *call,
                                 gridtune_timing *timings, size_t count, unsigned samples);

#ifdef __cplusplus
}
#endif
#endif
