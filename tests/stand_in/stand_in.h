/* A scripted CUDA driver, built as tests/driver/libcuda.so.1, on which the real src/gpu runs. Its
 * kernels are host functions, its memory is the host's, and its clock advances by what each
 * kernel's script says.
 *
 * Work is ordered within a stream and is put off until something waits for it, so a missing wait or
 * a wrong stream gives wrong data. Times and counts are taken as work is queued. Each thread has a
 * legacy stream and a clock of its own, so that threads cannot change each other's timings.
 *
 * The suites link it. Any other process finds it through LD_LIBRARY_PATH, and is scripted by the
 * shared object that STAND_IN_SCRIPT names: see stand_in_load. */
#ifndef GT_TESTS_STAND_IN_H
#define GT_TESTS_STAND_IN_H

#include "gpu/gpu.h"

#include <stdatomic.h>

enum { FAKE_MAX_PARAMETERS = 16 };

typedef struct fake_variable {
    const char *name;
    void *data;
    size_t bytes;
} fake_variable;

/* The plan that the callbacks get is what the driver was asked to launch. In a suite it also has
 * the library's `config`; in another process, that holds only the block. */
typedef struct fake_kernel {
    const char *name;
    uint64_t code; /* stands for the binary's device code; 0 if that cannot be read */
    void (*run)(const gridtune_plan *plan);
    double (*time_ms)(const gridtune_plan *plan);
    /* May be NULL. An error that gt_gpu_is_fault knows is a fault; another refuses the launch. */
    cudaError_t (*outcome)(const gridtune_plan *plan);

    /* The size of each parameter. Without them the driver cannot copy the arguments, so it runs the
     * kernel as it is launched, after the stream's earlier work, and cannot describe them. */
    size_t parameters[FAKE_MAX_PARAMETERS];
    const fake_variable *variables; /* NULL, or a list that ends in one without a name */
    uint64_t fingerprint;           /* of this kernel's code alone; `code` if 0 */
    const char *ptx;                /* NULL, or its image: PTX with an entry of its name */
    unsigned registers;             /* 32 if 0 */
    unsigned max_threads;           /* as __launch_bounds__ sets it; 0 for none */
    unsigned static_shared, local_bytes;
    unsigned cluster[3];
    unsigned barriers;                         /* named ones; 1 if 0 */
    int binary_architecture, ptx_architecture; /* 90 if 0 */
    bool is_cufunction;                        /* its handle is a CUfunction, not a CUkernel */
} fake_kernel;

/* What a script exports. The driver calls it when a kernel is taken from a loaded image, and NULL
 * means that there is no such symbol. The script may set `fake`, here or in a constructor. */
const fake_kernel *stand_in_load(const void *image, const char *symbol);

enum { FAKE_SHARED_OPTIN = 227 << 10 }; /* the most shared memory of a block */

typedef struct fake_gpu {
    /* The script. */
    const char *name;
    int device_count; /* 0: there is no GPU */
    unsigned char uuid;
    bool cannot_map;     /* cuMemCreate is not supported */
    int driver_version;  /* 12010 for CUDA 12.1; set it before the first call */
    int memory_khz;      /* of a bus that is 4 bits wide, so also its bytes in a millisecond */
    size_t memory_bytes; /* the device's size */
    size_t device_room, pinned_room; /* the largest allocation that succeeds */
    uintptr_t next_address; /* unless 0, memory is placed from here upwards, not malloc'ed */
    const void *unreachable;
    cudaError_t pending;  /* the last error of the program's runtime */
    bool capturing;       /* every stream says that it is captured, but still runs its work */
    double slowdown;      /* multiplies every time */
    double noise;         /* a time is longer by up to this share */
    double crowding_ms;   /* added to a gridtune_occupy of several blocks */
    unsigned lag;         /* an event passes after this many more launches, or a wait */
    long failing_call;    /* the call of this number, from 1, fails */
    bool refuses_modules; /* as a driver does that is older than their compiler */
    int node_attribute;   /* unless 0, every graph node has this attribute set */
    void (*before_module_load)(void);
    const char *jit_log; /* unless NULL, loading PTX fails with this text */
    const fake_kernel *(*load)(const void *image, const char *symbol); /* as stand_in_load */

    /* What has happened. Calls that only release something or ask about a context or a pointer are
     * not counted, and never fail. The library's own kernels are not among the launches. */
    atomic_long calls, launches, waits, fills, copies, events_recorded, gates, gate_timeouts;
    atomic_long helper_launches, evictions, allocations, pinned_bytes, open_ranges, ranges;
    atomic_long live_allocations, live_events, live_streams, live_libraries;
    atomic_long modules_loaded;
    atomic_long device_waits; /* calls that wait for every stream, such as cuMemFree */
    atomic_long stalls;       /* times that the host waited for a busy stream */
    atomic_long captured;     /* work that went into a graph, and so did not run */
    atomic_long refusals;     /* calls that lacked a context, or asked for a parameter too many */
    atomic_bool faulted;
} fake_gpu;

extern fake_gpu fake;
extern _Thread_local int fake_current_device;
extern _Thread_local double fake_clock_ms;
extern _Thread_local gridtune_plan fake_last_launch;
extern _Thread_local bool fake_overlaps; /* during a launch: it has that attribute */

/* ---- What a program would do through its own runtime ---- */

gridtune_function fake_function(const fake_kernel *kernel); /* in a suite only */

void fake_synchronize(void);  /* runs the queued work of every stream */
void fake_reset_device(void); /* frees what is not mapped; using an old event aborts */

/* Memory that was neither allocated nor added is within a kernel's reach, but in no allocation. */
void fake_add_allocation(void *base, size_t bytes, gt_allocation_kind kind);
void fake_remove_allocation(void *base);

typedef enum fake_stream_kind {
    FAKE_NON_BLOCKING,
    FAKE_BLOCKING, /* it and the legacy stream wait for each other */
    FAKE_GREEN     /* non-blocking, and of a context with 2 SMs that is never current */
} fake_stream_kind;

cudaStream_t fake_stream_new(fake_stream_kind kind);

/* A busy stream runs a kernel that does not end. A host that waits for it, or for work that depends
 * on it, counts a stall instead of hanging. */
void fake_set_busy(cudaStream_t stream, bool busy);

/* Calls that CUDA forbids during a capture fail, and invalidate it: then ending it gives false. */
void fake_begin_capture(cudaStream_t stream, enum cudaStreamCaptureMode mode);
bool fake_end_capture(cudaStream_t stream);

/* The plan that gt_gpu_launch is launching, where a suite's wrapper has noted it. */
extern _Thread_local const gridtune_plan *fake_launching;

#endif
