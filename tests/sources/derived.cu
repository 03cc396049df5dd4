// Kernels that try to fool the analysis and the rewriter. A name starts with what may be derived:
// any_ (any block, and loops), once_ (any block, no loops), warps_, block_ (registers and constants
// only), launch_ (those, in the very same launch) or none_. All take the same arguments, and add to
// one element of `out` for each thread, so that a thread which is lost, repeated or added shows.
#include "derived.h"

#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_fp16.h>

#define PARAMETERS                                                                                 \
    unsigned *out, const float *in, derived_fields fields, int n, short small, long long large,    \
        float scale
#define KERNEL(name) extern "C" __global__ void name(PARAMETERS)

__device__ __forceinline__ unsigned rank_in_block()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ unsigned slot()
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return block * blockDim.x * blockDim.y * blockDim.z + rank_in_block();
}

__constant__ float weights[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__device__ unsigned bias = 3;
static __device__ unsigned table[4] = {5, 6, 7, 8};
__device__ unsigned *pointer = &table[2];
__managed__ unsigned managed = 9;
__device__ unsigned flag;

__device__ __noinline__ unsigned far_slot()
{
    return slot();
}

__device__ __noinline__ unsigned mixed(unsigned x, const float *from)
{
    return x * 31 + far_slot() + (unsigned)from[x % 8] + table[x % 4];
}

__device__ __noinline__ unsigned recursive(unsigned depth)
{
    return depth ? recursive(depth - 1) * recursive(depth / 3) + threadIdx.y : blockIdx.x + 1;
}

// ---- Generated: each seed picks its own way to compute positions, leave, loop and calculate ----

constexpr __host__ __device__ unsigned pick(unsigned seed, unsigned which, unsigned count)
{
    return ((seed + 1) * 2654435761u ^ (which + 1) * 40503u * (seed + 7)) / 97 % count;
}

template <unsigned FORM>
__device__ __forceinline__ size_t position(unsigned block, unsigned side, unsigned thread)
{
    switch (FORM) {
    case 0:
        return (int)(block * side + thread);
    case 1:
        return thread + side * block;
    case 2:
        return (size_t)block * side + thread;
    case 3:
        return (long long)(int)block * (int)side + (int)thread;
    case 4:
        return block * 32 + thread; // the true position for only some blocks
    case 5:
        return (size_t)block * 96 + thread;
    case 6:
        return block << 4 | thread;
    default:
        return 2 * block * side + thread;
    }
}

template <unsigned SEED> __device__ __forceinline__ void generated(PARAMETERS)
{
    size_t x = position<SEED % 8>(blockIdx.x, blockDim.x, threadIdx.x);
    size_t y = position<pick(SEED, 1, 8)>(blockIdx.y, blockDim.y, threadIdx.y);
    size_t z = position<pick(SEED, 2, 8)>(blockIdx.z, blockDim.z, threadIdx.z);
    unsigned crossed =
        blockIdx.x * blockDim.y + threadIdx.x + blockIdx.y * blockDim.y * threadIdx.x;
    unsigned hash = (unsigned)(x * 3 + y * 1009 + z * 100003) + crossed;
    if (pick(SEED, 3, 2) && (x >= (size_t)n || hash % 11 == 0))
        return;
    if (pick(SEED, 4, 2)) {
        for (size_t i = x; i < 3 * (size_t)n; i += blockDim.x * gridDim.x)
            hash = hash * 5 + __float_as_uint(in[i % DERIVED_INPUTS]);
    }
    float value = in[hash % DERIVED_INPUTS];
    if (pick(SEED, 5, 2))
        value = fmaf(value, scale, fields.offset) / (float)fields.step;
    if (pick(SEED, 6, 3) == 0)
        hash += mixed(hash, in);
    if (pick(SEED, 7, 3) == 0)
        value = __fmul_rn(value, weights[hash % 8]);
    if (pick(SEED, 8, 2))
        hash += (unsigned)((large + small * (long long)x) / fields.divisor) + fields.tiny;
    if (pick(SEED, 9, 3) == 0 && hash % 3 == 0) {
        out[slot()] += 7;
        return;
    }
    out[slot()] += hash ^ __float_as_uint(value);
}

#define GENERATED(seed)                                                                            \
    KERNEL(any_generated_##seed)                                                                   \
    {                                                                                              \
        generated<seed>(out, in, fields, n, small, large, scale);                                  \
    }
// clang-format off
#define EIGHT(tens)                                                                                \
    GENERATED(tens##0) GENERATED(tens##1) GENERATED(tens##2) GENERATED(tens##3)                    \
    GENERATED(tens##4) GENERATED(tens##5) GENERATED(tens##6) GENERATED(tens##7)
EIGHT(1)
EIGHT(2)
EIGHT(3)
// clang-format on

// ---- Threads that keep to themselves ----

KERNEL(any_no_bounds_check)
{
    out[slot()] += blockIdx.x * blockDim.x + threadIdx.x;
}

KERNEL(any_exit)
{
    if (threadIdx.x % 3 == 1)
        asm volatile("exit;");
    out[slot()] += 1;
}

KERNEL(any_variables)
{
    out[slot()] += bias + *pointer + managed + mixed(threadIdx.x, weights);
}
KERNEL(none_recursion)
{
    out[slot()] += recursive(threadIdx.x % 4);
}
KERNEL(any_math_tables)
{
    out[slot()] += __double2loint(sin(1e9 * slot())) + __float_as_uint(cosf(1e7f * slot()));
}
KERNEL(any_half)
{
    out[slot()] += __half_as_ushort(hexp(__float2half(in[slot() % DERIVED_INPUTS])));
}
KERNEL(any_atomic)
{
    atomicAdd(&out[slot() / 7], threadIdx.x);
}

KERNEL(any_local_table)
{
    unsigned primes[] = {2,  3,  5,  7,  11, 13, 17, 19, 23, 29,
                         31, 37, 41, 43, 47, 53, 59, 61, 67, 71};
    static const unsigned squares[] = {0, 1, 4, 9, 16, 25, 36, 49};
    primes[slot() % 20] += n;
    out[slot()] += primes[threadIdx.x % 20] + squares[slot() % 8] + "letters"[slot() % 7];
}

template <class T> __device__ __forceinline__ unsigned divide(unsigned long long bits, T divisor)
{
    T top = T(1ull << (8 * sizeof(T) - 1)), multiple = T(bits) / divisor * divisor;
    T dividends[] = {T(bits),
                     multiple,
                     T(multiple - 1ull),
                     T(-1ull - slot() / 2),
                     T(top + slot() / 2ull),
                     T(top - 1ull - slot())};
    unsigned long long hash = 0;
#pragma unroll
    for (T dividend : dividends)
        hash = hash * 3 + dividend / divisor + (dividend ^ (slot() & 1)) % divisor * 0x10001ull;
    return unsigned(hash ^ hash >> 32);
}

KERNEL(any_division)
{
    unsigned long long bits = (slot() + 1) * 0x9e3779b97f4a7c15;
    int divisors[] = {
        n, n * n * n * 58, fields.divisor, (int)blockDim.x, (int)blockDim.z, (int)gridDim.x};
#pragma unroll
    for (int divisor : divisors)
        out[slot()] += divide<int>(bits, divisor) + 3 * divide<unsigned>(bits, divisor) +
                       5 * divide<long long>(bits, divisor) + 7 * divide<size_t>(bits, divisor);
}

KERNEL(any_indexed_argument)
{
    out[slot()] += fields.list[slot() % 4] + fields.list[1];
}

KERNEL(any_atomic_result_as_data)
{
    for (int i = 0; i < n % 5; i++)
        out[slot()] += atomicOr(&flag, 0) + 1;
}

KERNEL(any_uniform_branch)
{
    unsigned value = 1;
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 1; @p bra.uni DONE; mov.u32 %0, 2; DONE: }"
                 : "+r"(value)
                 : "r"(blockIdx.x));
    out[slot()] += value;
}

extern "C" __global__ void __launch_bounds__(256, 2) any_bounded(PARAMETERS)
{
    out[slot()] += n;
}

// Neighbours leave the loops at different times, and `seen` is the same for all until they do.
KERNEL(any_uneven_loops)
{
    unsigned value = slot() + 1, seen = 0;
#pragma unroll 1
    for (int round = 0; round < n % 7; round++) {
#pragma unroll 1
        while (value % 5 != 0 && seen < 40) {
            value = value % 2 ? 3 * value + 1 : value / 2;
            out[slot()] += __float_as_uint(in[seen++]);
            if (value % 17 == 3)
                break;
        }
        value += round;
    }
    out[slot()] += value + seen;
}

KERNEL(any_same_atomic_in_all)
{
    atomicAdd(out, n);
    asm volatile("red.global.add.u32 [%0], 3;" ::"l"(__cvta_generic_to_global(out + 1)));
}

KERNEL(any_hidden_variable)
{
    unsigned own;
    asm("{ .reg .u32 bias; mov.u32 bias, 1; mov.u32 %0, bias; }" : "=r"(own));
    out[slot()] += own + bias;
}

KERNEL(any_carry)
{
    unsigned low, high;
    asm volatile("add.cc.u32 %0, %1, 0x80000000;" : "=r"(low) : "r"(slot() * 0x9e3779b9));
    asm volatile("addc.u32 %0, 0, 0;" : "=r"(high));
    out[slot()] += low + 3 * high;
}

KERNEL(any_huge)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    unsigned wrapped = blockIdx.x * blockDim.x;
    if (threadIdx.x == 1 && blockIdx.x % 4096 == 2)
        out[blockIdx.x / 4096] +=
            (unsigned)(i >> 8) + (unsigned)(((size_t)wrapped + threadIdx.x) >> 20);
}

__device__ __noinline__ void leave_if(bool leave)
{
    if (leave)
        asm volatile("exit;");
}

KERNEL(once_exit_in_callee)
{
    leave_if(threadIdx.x % 2);
    out[slot()] += 1;
}

// ---- Warps ----

__device__ __noinline__ unsigned neighbour(unsigned x)
{
    return __shfl_xor_sync(~0u, x, 5);
}

KERNEL(warps_shuffle_in_callee)
{
    out[slot()] += blockDim.x * blockDim.y * blockDim.z % 32 ? 1 : neighbour(slot());
}

KERNEL(warps_laneid)
{
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[slot()] += lane;
}

KERNEL(warps_ballot)
{
    out[slot()] += blockDim.x * blockDim.y * blockDim.z % 32 ? 1 : __ballot_sync(~0u, slot() % 3);
}

// ---- Blocks ----

__device__ __noinline__ void barrier()
{
    __syncthreads();
}

KERNEL(block_barrier_in_callee)
{
    barrier();
    out[slot()] += gridDim.x + small;
}

__device__ __noinline__ unsigned through(unsigned *cell, unsigned x)
{
    cell[0] = x;
    return cell[x == ~0u];
}

KERNEL(block_generic_pointer)
{
    __shared__ unsigned cells[1024];
    unsigned own[2];
    out[slot()] += through(n % 2 ? &cells[rank_in_block()] : own, far_slot());
}

KERNEL(block_dynamic_memory)
{
    extern __shared__ unsigned dynamic[];
    volatile unsigned *cells = dynamic;
    cells[rank_in_block()] = slot() * n;
    __syncthreads();
    out[slot()] += cells[blockDim.x - 1 - threadIdx.x] + (unsigned)weights[2];
}

KERNEL(block_tree_sum)
{
    __shared__ unsigned cells[1024];
    unsigned own = rank_in_block(), threads = blockDim.x * blockDim.y * blockDim.z;
    cells[own] = slot() < n ? __float_as_uint(in[slot() % DERIVED_INPUTS]) : slot();
    for (unsigned step = 1; step < threads; step *= 2) {
        __syncthreads();
        if (own % (2 * step) == 0 && own + step < threads)
            cells[own] += cells[own + step];
    }
    out[slot()] += cells[own] + __syncthreads_count(slot() % 3);
}

__shared__ unsigned module_cells[1024];

// Whole blocks leave early, or pass another number of barriers.
KERNEL(block_uneven_barriers)
{
    if (blockIdx.x % 5 == 2)
        return;
    unsigned value = slot();
#pragma unroll 1
    for (unsigned round = 0; round <= (blockIdx.x + blockIdx.y) % 3; round++) {
        module_cells[rank_in_block()] = value;
        __syncthreads();
        value = 3 * value + module_cells[(threadIdx.x + 1) % blockDim.x];
        __syncthreads();
    }
    out[slot()] += value;
}

KERNEL(block_leaves_before_barrier)
{
    module_cells[rank_in_block()] = slot();
    if (slot() % 4 == 1)
        return;
    __syncthreads();
    out[slot()] += module_cells[rank_in_block()];
}

// ---- What looks like waiting, and is not ----

KERNEL(any_printf_and_assert)
{
    assert(n > 0);
    if (slot() == 3 && n == 333)
        printf("%s%.0d", "", 0);
    out[slot()] += 1;
}

KERNEL(any_retries_a_swap)
{
    unsigned seen = out[slot() % 7], expected;
    do {
        expected = seen;
        seen = atomicCAS(&out[slot() % 7], expected, expected + slot());
    } while (seen != expected);
}

KERNEL(any_takes_a_ticket)
{
    unsigned ticket = atomicAdd(&out[slot()], 1);
    for (unsigned i = 0; i < ticket % 5 + 2; i++)
        out[slot()] += i * i * __float_as_uint(in[i]);
}

KERNEL(any_counts_in_a_loop)
{
#pragma unroll 1
    for (int i = 0; i < n % 8; i++)
        if (atomicAdd(&out[slot()], 3) % 2)
            atomicXor(&out[slot()], __float_as_uint(in[i]));
}

KERNEL(block_reads_volatile)
{
    for (int i = 0; i < n % 8; i++)
        out[slot()] += __float_as_uint(((const volatile float *)in)[i]);
}

// ---- Constant memory, as Kokkos keeps a functor there ----

__device__ __noinline__ unsigned in_its_space(const float *value)
{
    return __isGlobal(value) ? 1 : __float_as_uint(*value);
}

KERNEL(any_many_constants)
{
    out[slot()] += __float_as_uint(weights[0]) ^ __float_as_uint(weights[2]) * 3 ^
                   __float_as_uint(weights[5]) * 5 ^ __float_as_uint(weights[slot() % 8]) * 7;
}

KERNEL(any_asks_for_the_space)
{
    out[slot()] += in_its_space(&weights[slot() % 8]) + in_its_space(in);
}

// ---- The same launch, or nothing. These are never launched ----

KERNEL(launch_waits_for_a_lock)
{
    for (unsigned seen = 0, expected = 1; seen != expected;) {
        expected = seen & ~1u;
        seen = atomicCAS(out, expected, expected | 1);
    }
    out[1]++;
}

KERNEL(launch_waits_around_a_swap)
{
    unsigned seen = *out, expected;
    do {
        do {
            expected = seen;
            seen = atomicCAS(out, expected, expected);
        } while (seen != expected);
    } while (!seen);
}

KERNEL(launch_waits_on_volatile)
{
    while (blockIdx.x && !*(volatile unsigned *)out) {
    }
    out[1] = 1;
}
KERNEL(launch_waits_on_atomic)
{
    while (atomicCAS(out, 0, 1)) {
    }
    out[1]++;
}
KERNEL(launch_waits_with_fence)
{
    while (!*out)
        __threadfence();
    out[1] = 1;
}

KERNEL(launch_waits_on_uncached)
{
    unsigned seen;
    do
        asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(seen) : "l"(out) : "memory");
    while (!seen);
}

__device__ __noinline__ unsigned peek(unsigned *at)
{
    return atomicAdd(at, 0);
}

KERNEL(launch_waits_in_callee)
{
    while (peek(out) < gridDim.x) {
    }
}

KERNEL(launch_waits_through_shared_memory)
{
    __shared__ unsigned seen;
    do {
        __syncthreads();
        if (!threadIdx.x)
            seen = atomicAdd(out, 0);
        __syncthreads();
    } while (!seen);
}

KERNEL(launch_grid_barrier)
{
    cooperative_groups::this_grid().sync();
}
KERNEL(none_indirect_call)
{
    out[0] = ((unsigned (*)(unsigned))large)(n);
}
KERNEL(none_function_address)
{
    *(void **)out = (void *)recursive;
}
KERNEL(none_malloc)
{
    *(void **)out = malloc(n);
}
KERNEL(launch_clock)
{
    *out = (unsigned)clock64();
}
KERNEL(launch_smid)
{
    asm("mov.u32 %0, %%smid;" : "=r"(*out));
}
KERNEL(launch_warpid)
{
    asm("mov.u32 %0, %%warpid;" : "=r"(*out));
}
KERNEL(none_unlisted_instruction)
{
    asm volatile("pmevent 1;");
}
