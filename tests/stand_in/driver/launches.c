/* Launches. */
#include "stand_in/driver/kernels.h"

#include "base/random.h"

#include <math.h>

#define HOST_LATENCY_MS 0.004 /* as measured on real GPUs: how late the host is without a gate */
enum { ARGUMENT_ALIGNMENT = 16 };

_Thread_local gridtune_plan fake_last_launch;
_Thread_local bool fake_overlaps;
_Thread_local const gridtune_plan *fake_launching;

/* A launch that waits in a stream, with copies of all that its plan points to. */
typedef struct launch {
    work item;
    CUresult fault;
    gridtune_plan plan;
    gridtune_config config;
    void *args[FAKE_MAX_PARAMETERS];
    _Alignas(ARGUMENT_ALIGNMENT) char values[];
} launch;

static void run_now(const gridtune_plan *plan, CUresult fault)
{
    const fake_kernel *kernel = plan->function;
    if (fault != CUDA_SUCCESS)
        raise_fault(fault);
    else if (kernel->run)
        kernel->run(plan);
}

static void run_queued(work *item)
{
    run_now(&((launch *)item)->plan, ((launch *)item)->fault);
}

static size_t padded(size_t size)
{
    return (size + ARGUMENT_ALIGNMENT - 1) / ARGUMENT_ALIGNMENT * ARGUMENT_ALIGNMENT;
}

static void run_in_order(queue *stream, const gridtune_plan *plan, CUresult fault)
{
    const size_t *sizes = ((const fake_kernel *)plan->function)->parameters;
    if (!sizes[0]) {
        run_until(end_of(stream));
        if (!fake.faulted)
            run_now(plan, fault);
        return;
    }
    size_t total = 0;
    for (size_t i = 0; i < FAKE_MAX_PARAMETERS; i++)
        total += padded(sizes[i]);
    launch *queued = zeroed(sizeof *queued + total);
    queued->item.run = run_queued;
    queued->fault = fault;
    queued->config = *plan->config;
    queued->plan = *plan;
    queued->plan.config = &queued->config;
    queued->plan.args = queued->args;
    for (size_t i = 0, at = 0; i < FAKE_MAX_PARAMETERS && sizes[i]; at += padded(sizes[i++]))
        queued->args[i] = memcpy(queued->values + at, plan->args[i], sizes[i]);
    append(stream, &queued->item);
}

static CUresult check_shape(const gridtune_plan *plan)
{
    const fake_kernel *kernel = plan->function;
    uint64_t threads = (uint64_t)plan->block.x * plan->block.y * plan->block.z;
    int most_shared = attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (!threads || threads > 1024 || !plan->grid.x || !plan->grid.y || !plan->grid.z ||
        plan->shared_bytes > (size_t)most_shared)
        return CUDA_ERROR_INVALID_VALUE;
    bool fits = (int)threads <= attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
}

/* The faults that a kernel's own code can cause. */
static bool is_fault(CUresult error)
{
    return error == CUDA_ERROR_ILLEGAL_ADDRESS || error == CUDA_ERROR_LAUNCH_TIMEOUT ||
           error == CUDA_ERROR_ASSERT ||
           (error >= CUDA_ERROR_HARDWARE_STACK_ERROR && error <= CUDA_ERROR_LAUNCH_FAILED);
}

static void advance_clock(const queue *stream, const gridtune_plan *plan)
{
    static _Thread_local uint64_t random;
    const fake_kernel *kernel = plan->function;
    double ms = kernel->time_ms(plan) * fake.slowdown * (1 + fake.noise * gt_random_unit(&random));
    fake_clock_ms += is_gate_closed(stream) ? ms : fmax(ms, HOST_LATENCY_MS);
}

static CUresult launch_plan(const gridtune_plan *plan, CUstream handle)
{
    const fake_kernel *kernel = plan->function;
    TRY(enter_context());
    TRY(check_shape(plan));
    CUresult result, outcome = kernel->outcome ? (CUresult)kernel->outcome(plan) : CUDA_SUCCESS;
    if (outcome != CUDA_SUCCESS && !is_fault(outcome))
        return outcome;
    queue *stream = accept_work(handle, &result);
    if (!stream)
        return result;
    bool is_counted = outcome == CUDA_SUCCESS && !is_helper(kernel);
    if (is_counted) {
        tally(&fake.launches, 1);
        fake_last_launch = *plan;
    }
    if (is_helper(kernel))
        note_helper_launch(plan, stream);
    run_in_order(stream, plan, outcome);
    if (is_counted)
        advance_clock(stream, plan);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **args, void **extra)
{
    static _Thread_local gridtune_config only_block;
    only_block = (gridtune_config){.block = {block_x, block_y, block_z}};
    gridtune_plan plan = fake_launching ? *fake_launching : (gridtune_plan)GRIDTUNE_PLAN_INIT;
    plan.function = kernel_of(function);
    plan.grid = (dim3){grid_x, grid_y, grid_z};
    plan.block = (dim3){block_x, block_y, block_z};
    plan.shared_bytes = shared_bytes;
    plan.args = args;
    plan.config = plan.config ? plan.config : &only_block;
    return extra ? CUDA_ERROR_NOT_SUPPORTED : launch_plan(&plan, stream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **args,
                          void **extra)
{
    for (unsigned i = 0; i < config->numAttrs; i++)
        fake_overlaps |=
            config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    CUresult result = cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                     config->blockDimX, config->blockDimY, config->blockDimZ,
                                     config->sharedMemBytes, config->hStream, args, extra);
    fake_overlaps = false;
    return result;
}
