#include "stand_in/stand_in.h"

#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>

/* As measured on real GPUs: what an event costs, and how late the host is without a gate. */
#define EVENT_MS 0.002
#define HOST_LATENCY_MS 0.004

struct CUevent_st {
    _Atomic double time_ms;
    atomic_long launches, waits;
    uint64_t context;
};

fake_gpu fake = {.name = "Stand-in GPU",
                 .device_count = 1,
                 .device_room = SIZE_MAX,
                 .pinned_room = SIZE_MAX,
                 .slowdown = 1,
                 .context = 1};
_Thread_local int fake_current_device;
_Thread_local double fake_clock_ms;
_Thread_local gridtune_plan fake_last_launch;

static _Thread_local uint64_t random_state;
static _Thread_local gt_gate *newest_gate;
static _Thread_local unsigned newest_ticket;

/* Relaxed, so that counting orders no threads and hides no race from ThreadSanitizer. */
static long count(atomic_long *counter, long change)
{
    return atomic_fetch_add_explicit(counter, change, memory_order_relaxed) + change;
}

static cudaError_t enter(void)
{
    if (count(&fake.calls, 1) == fake.failing_call)
        return cudaErrorUnknown;
    return fake.faulted ? cudaErrorIllegalAddress : cudaSuccess;
}

#define ENTER()                                                                                    \
    do {                                                                                           \
        cudaError_t entered_ = enter();                                                            \
        if (entered_ != cudaSuccess)                                                               \
            return entered_;                                                                       \
    } while (0)

static bool is_gate_closed(void)
{
    return newest_gate && newest_gate->opened < newest_ticket;
}

static cudaError_t pending_error(void);

gridtune_function fake_function(const fake_kernel *kernel)
{
    return (gridtune_function){(cudaKernel_t)kernel, kernel, pending_error, cudaSuccess};
}

const char *gt_gpu_error_text(cudaError_t error)
{
    if (error == cudaErrorIllegalAddress)
        return "an illegal memory access";
    return error == cudaErrorNoDevice ? "no device is detected" : "a scripted error";
}

static cudaError_t pending_error(void)
{
    return fake.pending;
}

cudaError_t gt_gpu_current_device(int *ordinal)
{
    ENTER();
    *ordinal = fake_current_device;
    return fake.device_count ? cudaSuccess : cudaErrorNoDevice;
}

uint64_t gt_gpu_context_id(void)
{
    return fake.context;
}

cudaError_t gt_gpu_describe_device(int ordinal, gt_gpu_device *device)
{
    ENTER();
    *device = (gt_gpu_device){.memory_bytes = 16ull << 30,
                              .uuid = {fake.uuid, (unsigned char)ordinal},
                              .has_siblings = fake.device_count > 1,
                              .limits = {.major = 9,
                                         .sm_count = 4,
                                         .max_threads_per_block = 1024,
                                         .max_threads_per_sm = 2048,
                                         .max_block = {1024, 1024, 64},
                                         .max_grid = {INT32_MAX, 65535, 65535},
                                         .registers_per_block = 65536,
                                         .registers_per_sm = 65536,
                                         .shared_per_block = 48 << 10,
                                         .shared_per_block_optin = 227 << 10,
                                         .shared_per_sm = 228 << 10,
                                         .shared_reserved_per_block = 1024,
                                         .l2_bytes = 4096}};
    snprintf(device->name, sizeof device->name, "%s", fake.name);
    return cudaSuccess;
}

cudaError_t gt_gpu_describe_function(cudaKernel_t kernel, int ordinal,
                                     const gt_device_limits *device, gt_function_limits *limits)
{
    ENTER();
    (void)ordinal;
    unsigned registers = ((const fake_kernel *)kernel)->registers;
    *limits = (gt_function_limits){.registers = registers ? registers : 32,
                                   .max_threads = 1024,
                                   .max_dynamic_shared = device->shared_per_block_optin,
                                   .shared_carveout = -1};
    limits->max_threads = gt_largest_resident_block(device, limits, 1, 0, 0);
    return cudaSuccess;
}

cudaError_t gt_gpu_function_name(cudaKernel_t kernel, const char **name)
{
    ENTER();
    *name = ((const fake_kernel *)kernel)->name;
    return cudaSuccess;
}

cudaError_t gt_gpu_launch(const gridtune_plan *plan, const gridtune_call *call)
{
    ENTER();
    (void)call;
    const fake_kernel *kernel = plan->function;
    cudaError_t outcome = kernel->outcome ? kernel->outcome(plan) : cudaSuccess;
    if (outcome == cudaErrorIllegalAddress)
        fake.faulted = true;
    if (outcome != cudaSuccess)
        return fake.faulted ? cudaSuccess : outcome;
    count(&fake.launches, 1);
    fake_last_launch = *plan;
    if (kernel->run)
        kernel->run(plan);
    double time_ms =
        kernel->time_ms(plan) * fake.slowdown * (1 + fake.noise * gt_random_unit(&random_state));
    fake_clock_ms += is_gate_closed() ? time_ms : fmax(time_ms, HOST_LATENCY_MS);
    return cudaSuccess;
}

cudaError_t gt_gpu_wait(cudaStream_t stream)
{
    (void)stream;
    count(&fake.waits, 1);
    if (is_gate_closed()) {
        newest_gate->timed_out = 1;
        count(&fake.gate_timeouts, 1);
    }
    newest_gate = NULL;
    return enter();
}

cudaError_t gt_gpu_is_capturing(cudaStream_t stream, bool *capturing)
{
    ENTER();
    (void)stream;
    *capturing = fake.capturing;
    return cudaSuccess;
}

void gt_gpu_swap_capture_mode(enum cudaStreamCaptureMode *mode)
{
    (void)mode;
}

void gt_gpu_range_begin(const char *name)
{
    (void)name;
    count(&fake.ranges, 1);
    count(&fake.open_ranges, 1);
}

void gt_gpu_range_end(void)
{
    count(&fake.open_ranges, -1);
}

cudaError_t gt_gpu_allocate(gt_memory kind, size_t bytes, void **data)
{
    *data = NULL;
    ENTER();
    if (bytes > (kind == GT_DEVICE_MEMORY ? fake.device_room : fake.pinned_room) ||
        !(*data = malloc(bytes)))
        return cudaErrorMemoryAllocation;
    memset(*data, 0x77, bytes);
    count(&fake.live_allocations, 1);
    count(&fake.pinned_bytes, kind == GT_PINNED_MEMORY ? (long)bytes : 0);
    return cudaSuccess;
}

void gt_gpu_free(gt_memory kind, void *data)
{
    (void)kind;
    count(&fake.live_allocations, data ? -1 : 0);
    if (data == newest_gate)
        newest_gate = NULL;
    free(data);
}

bool gt_gpu_can_reach(const void *data)
{
    return data != fake.unreachable;
}

cudaError_t gt_gpu_fill(const gt_region *region, unsigned char byte, cudaStream_t stream)
{
    ENTER();
    (void)stream;
    count(&fake.fills, 1);
    for (size_t row = 0; row < region->rows; row++)
        memset((char *)region->data + row * region->pitch, byte, region->row_bytes);
    return cudaSuccess;
}

cudaError_t gt_gpu_copy(const gt_region *to, const gt_region *from, cudaStream_t stream)
{
    ENTER();
    (void)stream;
    for (size_t row = 0; row < from->rows; row++)
        memcpy((char *)to->data + row * to->pitch, (char *)from->data + row * from->pitch,
               from->row_bytes);
    /* Long enough to show if a restore ever falls inside a timed span. */
    fake_clock_ms += 1;
    return cudaSuccess;
}

cudaError_t gt_gpu_event_create(cudaEvent_t *event)
{
    ENTER();
    if (!(*event = calloc(1, sizeof **event)))
        return cudaErrorMemoryAllocation;
    (*event)->context = fake.context;
    count(&fake.live_events, 1);
    return cudaSuccess;
}

void gt_gpu_event_destroy(cudaEvent_t event)
{
    if (event && event->context != fake.context)
        abort();
    count(&fake.live_events, event ? -1 : 0);
    free(event);
}

cudaError_t gt_gpu_event_record(cudaEvent_t event, cudaStream_t stream)
{
    ENTER();
    (void)stream;
    count(&fake.events_recorded, 1);
    event->time_ms = fake_clock_ms += EVENT_MS;
    event->launches = count(&fake.launches, 0);
    event->waits = count(&fake.waits, 0);
    return cudaSuccess;
}

cudaError_t gt_gpu_elapsed(cudaEvent_t start, cudaEvent_t stop, double *ms)
{
    ENTER();
    if (count(&fake.waits, 0) == stop->waits &&
        count(&fake.launches, 0) < stop->launches + fake.lag)
        return cudaErrorNotReady;
    *ms = stop->time_ms - start->time_ms;
    return cudaSuccess;
}

cudaError_t gt_gpu_gate(gt_gate *gate, unsigned ticket, cudaStream_t stream)
{
    ENTER();
    (void)stream;
    count(&fake.gates, 1);
    newest_gate = gate;
    gate->passed = newest_ticket = ticket;
    return cudaSuccess;
}

cudaError_t gt_gpu_compare(const gt_comparison *comparison, gt_tally *workspace, gt_tally *tally,
                           cudaStream_t stream)
{
    ENTER();
    *workspace = (gt_tally){0};
    for (uint64_t index = 0; index < comparison->count * comparison->rows; index++)
        gt_tally_element(comparison, index, workspace);
    *tally = *workspace;
    return gt_gpu_wait(stream);
}
