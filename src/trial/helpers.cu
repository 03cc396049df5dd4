/* The library's own kernels. gpu/helpers.c embeds and launches them. */
#include "gpu/gate.h"
#include "verify/scan.h"

static __device__ unsigned long long now_ns()
{
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

extern "C" __global__ void gridtune_gate(gt_gate *gate, unsigned ticket)
{
    unsigned long long start = now_ns();
    /* Each poll crosses the bus, so the count bounds the wait even if the timer stood still. */
    for (unsigned polls = 0; (int)(gate->opened - ticket) < 0; polls++) {
        if (now_ns() - start > GT_GATE_TIMEOUT_NS || polls > GT_GATE_TIMEOUT_NS / 10) {
            gate->timed_out = 1;
            break;
        }
    }
}

/* Holds its place on an SM for a while, so that its time shows whether other work is there. */
extern "C" __global__ void __launch_bounds__(512, 2) gridtune_occupy(unsigned cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

/* Both pointers are aligned to 16 bytes. */
extern "C" __global__ void gridtune_copy(char *to, const char *from, size_t bytes)
{
    size_t thread = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    for (size_t i = thread; i < bytes / 16; i += (size_t)gridDim.x * blockDim.x)
        ((uint4 *)to)[i] = __ldcs((const uint4 *)from + i);
    if (thread < bytes % 16)
        to[bytes - 1 - thread] = from[bytes - 1 - thread];
}

/* Reads the elements and writes a third of them back, which leaves the L2 cache as other kernels
 * would. With all of it or none yet to be written out, launch shapes compare 3% differently. */
extern "C" __global__ void gridtune_evict(uint4 *data, size_t count)
{
    size_t thread = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    for (size_t i = thread; i < count; i += (size_t)gridDim.x * blockDim.x) {
        uint4 value = __ldcg(data + i);
        /* The second test is rarely true, but keeps the compiler from dropping the read. */
        if (blockIdx.x % 3 == 0 || value.x == 0x9e3779b9)
            __stcg(data + i, value);
    }
}

/* Atomics on one address take turns, so each block adds up its own counts first. */
extern "C" __global__ void __launch_bounds__(GT_SCAN_BLOCK) gridtune_scan(gt_scan scan)
{
    __shared__ gt_counts of_block;
    if (threadIdx.x == 0)
        of_block = gt_counts{};
    __syncthreads();
    gt_scan_run(&scan, (uint64_t)blockIdx.x * blockDim.x + threadIdx.x,
                (uint64_t)gridDim.x * blockDim.x, &of_block);
    __syncthreads();
    if (threadIdx.x < warpSize) {
        gt_counts own = threadIdx.x == 0 ? of_block : gt_counts{};
        gt_add_counts(scan.counts, &own);
    }
}
