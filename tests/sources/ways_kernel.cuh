// The kernel of launch_ways.cu. Its few large blocks leave most of a GPU idle, so a variant wins.
#pragma once

#ifndef UNROLL
#define UNROLL 4
#endif

struct sources {
    const unsigned *const *table; // in device memory: a managed array and a stream-ordered one
    const unsigned *pitched;
    size_t pitch;
};

__constant__ unsigned multiplier;

__host__ __device__ inline unsigned scramble(unsigned value, unsigned by, int rounds)
{
#ifdef __CUDA_ARCH__
    constexpr int unroll = UNROLL;
#pragma unroll unroll
#endif
    for (int round = 0; round < rounds; round++)
        value = (value ^ value >> 7) * by + (value >> 3);
    return value;
}

extern "C" __global__ void mix(sources in, unsigned *out, int rounds)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned *row = (const unsigned *)((const char *)in.pitched + i / 64 * in.pitch);
    out[i] = scramble(in.table[0][i] + in.table[1][i] + row[i % 64], multiplier, rounds);
}
