#include "space/limits.h"

#include <cuda_occupancy.h>
#include <stdbool.h>

/* The toolkit's calculator works in int. These are far past any GPU, and keep it from wrapping. */
enum { THREAD_CEILING = 1 << 14, REGISTER_CEILING = 1 << 10, SHARED_CEILING = 1 << 28 };

static size_t at_most(size_t value, size_t ceiling)
{
    return value < ceiling ? value : ceiling;
}

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static unsigned count_of(int blocks)
{
    return blocks == INT_MAX ? UINT_MAX : (unsigned)blocks;
}

static cudaOccDeviceProp properties_of(const gt_device_limits *device)
{
    return (cudaOccDeviceProp){.computeMajor = device->major,
                               .computeMinor = device->minor,
                               .maxThreadsPerBlock = (int)device->max_threads_per_block,
                               .maxThreadsPerMultiprocessor = (int)device->max_threads_per_sm,
                               .regsPerBlock = (int)device->registers_per_block,
                               .regsPerMultiprocessor = (int)device->registers_per_sm,
                               .warpSize = GT_WARP,
                               .sharedMemPerBlock = device->shared_per_block,
                               .sharedMemPerMultiprocessor = device->shared_per_sm,
                               .numSms = 1,
                               .sharedMemPerBlockOptin = device->shared_per_block_optin,
                               .reservedSharedMemPerBlock = device->shared_reserved_per_block};
}

static bool ask_toolkit(const cudaOccDeviceProp *properties, const gt_function_limits *function,
                        unsigned threads, size_t dynamic_shared, gt_fit *fit)
{
    cudaOccFuncAttributes attributes = {
        .maxThreadsPerBlock = properties->maxThreadsPerBlock,
        .numRegs = (int)at_most(function->registers, REGISTER_CEILING),
        .sharedSizeBytes = at_most(function->static_shared, SHARED_CEILING),
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = at_most(function->max_dynamic_shared, SHARED_CEILING),
        .numBlockBarriers = function->barriers ? (int)function->barriers : 1};
    cudaOccDeviceState state = {CACHE_PREFER_NONE, function->shared_carveout};
    cudaOccResult result = {0};
    int register_unit, shared_unit, partitions;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, properties, &attributes, &state,
                                                (int)at_most(threads, THREAD_CEILING),
                                                at_most(dynamic_shared, SHARED_CEILING)) ||
        cudaOccRegAllocationGranularity(&register_unit, properties) ||
        cudaOccSMemAllocationGranularity(&shared_unit, properties) ||
        cudaOccSubPartitionsPerMultiprocessor(&partitions, properties))
        return false;
    fit->blocks_by[GT_BY_REGISTERS] = count_of(result.blockLimitRegs);
    fit->blocks_by[GT_BY_SHARED] = count_of(result.blockLimitSharedMem);
    fit->blocks_by[GT_BY_WARPS] = count_of(result.blockLimitWarps);
    fit->blocks_by[GT_BY_BLOCKS] = count_of(result.blockLimitBlocks);
    /* Barriers limit residency from compute capability 9.0 on. */
    fit->blocks_by[GT_BY_BARRIERS] =
        properties->computeMajor >= 9 ? count_of(result.blockLimitBarriers) : UINT_MAX;
    fit->register_unit = (unsigned)register_unit;
    fit->registers_per_warp =
        (unsigned)round_up((size_t)attributes.numRegs * GT_WARP, fit->register_unit);
    fit->partitions = (unsigned)partitions;
    fit->shared_unit = (unsigned)shared_unit;
    fit->shared_per_block = result.allocatedSharedMemPerBlock;
    return true;
}

/* A GPU that the toolkit does not know keeps its own sizes, and borrows the rounding rules of the
 * newest known one with as many threads. Its shared memory need not fit that one's carve-outs. */
static void estimate_newer_gpu(const gt_device_limits *device, const gt_function_limits *function,
                               unsigned threads, size_t dynamic_shared, gt_fit *fit)
{
    cudaOccDeviceProp known = properties_of(device);
    static const int newest[2][2] = {{89, 90}, {120, 100}};
    int like = newest[CUDART_VERSION >= 12080][device->max_threads_per_sm >= 2048];
    known.computeMajor = like / 10;
    known.computeMinor = like % 10;
    known.sharedMemPerMultiprocessor = known.sharedMemPerBlockOptin = known.sharedMemPerBlock = 1;
    gt_function_limits plain = *function;
    plain.shared_carveout = SHAREDMEM_CARVEOUT_DEFAULT;
    if (!ask_toolkit(&known, &plain, threads, dynamic_shared, fit))
        return;
    bool allowed =
        dynamic_shared <= function->max_dynamic_shared &&
        fit->shared_per_block <= device->shared_per_block_optin + device->shared_reserved_per_block;
    if (allowed && fit->shared_per_block)
        fit->blocks_by[GT_BY_SHARED] = (unsigned)(device->shared_per_sm / fit->shared_per_block);
}

gt_fit gt_fit_of(const gt_device_limits *device, const gt_function_limits *function,
                 unsigned threads, size_t dynamic_shared)
{
    gt_fit fit = {.warps = (unsigned)(round_up(threads, GT_WARP) / GT_WARP)};
    cudaOccDeviceProp properties = properties_of(device);
    if (!ask_toolkit(&properties, function, threads, dynamic_shared, &fit))
        estimate_newer_gpu(device, function, threads, dynamic_shared, &fit);
    fit.blocks = threads <= function->max_threads ? UINT_MAX : 0;
    for (int resource = 0; resource < GT_RESOURCE_COUNT; resource++)
        fit.blocks = (unsigned)at_most(fit.blocks, fit.blocks_by[resource]);
    return fit;
}

unsigned gt_resident_blocks(const gt_device_limits *device, const gt_function_limits *function,
                            unsigned threads, size_t dynamic_shared)
{
    return gt_fit_of(device, function, threads, dynamic_shared).blocks;
}

double gt_occupancy(const gt_device_limits *device, const gt_function_limits *function,
                    unsigned threads, size_t dynamic_shared)
{
    gt_fit fit = gt_fit_of(device, function, threads, dynamic_shared);
    return fit.blocks ? (double)(fit.blocks * fit.warps * GT_WARP) / device->max_threads_per_sm : 0;
}

unsigned gt_largest_resident_block(const gt_device_limits *device,
                                   const gt_function_limits *function, unsigned resident,
                                   size_t shared_fixed, size_t shared_per_thread)
{
    unsigned threads = device->max_threads_per_block / GT_WARP * GT_WARP;
    for (; threads; threads -= GT_WARP) {
        size_t shared = at_most(shared_fixed, SHARED_CEILING) +
                        at_most(shared_per_thread, SHARED_CEILING) * threads;
        unsigned blocks = gt_resident_blocks(device, function, threads, shared);
        if (blocks && blocks >= resident)
            break;
    }
    return threads;
}

static void explain_registers(const gt_device_limits *device, const gt_function_limits *function,
                              unsigned threads, const gt_fit *fit, gt_text *reason)
{
    unsigned share = device->registers_per_block / fit->partitions;
    unsigned warps = share / fit->registers_per_warp;
    gt_text_add(reason,
                "%u threads need too many registers: a warp takes %u x 32 = %u, rounded up to a "
                "multiple of %u: %u; each of the SM's %u partitions has %u, room for %u warps; so "
                "a block has at most %u x %u x 32 = %u threads",
                threads, function->registers, function->registers * GT_WARP, fit->register_unit,
                fit->registers_per_warp, fit->partitions, share, warps, fit->partitions, warps,
                fit->partitions * warps * GT_WARP);
}

static void explain_shared(const gt_device_limits *device, const gt_function_limits *function,
                           size_t dynamic_shared, gt_text *reason)
{
    size_t most = device->shared_per_block_optin;
    if (dynamic_shared > most || function->static_shared + dynamic_shared > most)
        gt_text_add(reason,
                    "the block needs too much shared memory: %zu static + %zu dynamic bytes, and "
                    "this GPU gives a block at most %zu",
                    function->static_shared, dynamic_shared, most);
    else
        gt_text_add(reason,
                    "the block needs too much shared memory: %zu dynamic bytes, and the kernel's "
                    "cudaFuncAttributeMaxDynamicSharedMemorySize is %zu",
                    dynamic_shared, function->max_dynamic_shared);
}

void gt_explain_refusal(const gt_device_limits *device, const gt_function_limits *function,
                        unsigned threads, size_t dynamic_shared, gt_text *reason)
{
    gt_fit fit = gt_fit_of(device, function, threads, dynamic_shared);
    if (threads == 0 || threads > device->max_threads_per_block)
        gt_text_add(reason, "a block has 1 to %u threads on this GPU, not %u",
                    device->max_threads_per_block, threads);
    else if (!fit.blocks_by[GT_BY_REGISTERS] && fit.registers_per_warp)
        explain_registers(device, function, threads, &fit, reason);
    else if (threads > function->max_threads)
        gt_text_add(reason, "%u threads are more than the %u of the kernel's __launch_bounds__",
                    threads, function->max_threads);
    else if (!fit.blocks_by[GT_BY_SHARED])
        explain_shared(device, function, dynamic_shared, reason);
    else
        gt_text_add(reason, "a block of %u threads %s", threads,
                    fit.blocks ? "can launch" : "does not fit on an SM");
}
