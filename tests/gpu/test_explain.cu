// gridtune explain, and the arithmetic behind it, against real launches and the occupancy API.
#include "support/testing.h"

extern "C" {
#include "compile/arch.h"
#include "compile/usage.h"
}

#include <jansson.h>
#include <set>
#include <stdio.h>

// Before CUDA 12.4 there is no cap, and the kernels differ by what they want alone.
#ifndef __maxnreg__
#define __maxnreg__(registers)
#endif

// It wants more registers than it is allowed, so it takes about that many.
template <int REGISTERS> __global__ void __maxnreg__(REGISTERS) hungry(float *data, int steps)
{
    constexpr int N = REGISTERS + 8;
    float value[N];
#pragma unroll
    for (int i = 0; i < N; i++)
        value[i] = data[i * 1024 + threadIdx.x];
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
#pragma unroll
        for (int i = 0; i < N; i++)
            value[i] = value[i] * value[(i + 1) % N] + value[(i + 7) % N];
    }
#pragma unroll
    for (int i = 0; i < N; i++)
        data[i * 1024 + threadIdx.x] = value[i];
}

static void (*const kernels[])(float *, int) = {hungry<32>,  hungry<64>,  hungry<65>,
                                                hungry<73>,  hungry<81>,  hungry<100>,
                                                hungry<129>, hungry<170>, hungry<255>};

#define assert_cuda(call)                                                                          \
    do {                                                                                           \
        cudaError_t error = (call);                                                                \
        ck_assert_msg(error == cudaSuccess, "%s: %s", #call, cudaGetErrorString(error));           \
    } while (0)

static gt_arch this_arch(cudaDeviceProp *device)
{
    gt_arch arch;
    assert_cuda(cudaGetDeviceProperties(device, 0));
    assert_ok(gt_arch_parse(format_text("sm_%d%d", device->major, device->minor), &arch));
    return arch;
}

TEST(the_largest_block_launches_and_one_warp_more_does_not)
{
    cudaDeviceProp device;
    gt_arch arch = this_arch(&device);
    float *data;
    assert_cuda(cudaMalloc(&data, 300 * 1024 * sizeof *data));
    std::set<int> answers;
    for (auto kernel : kernels) {
        cudaFuncAttributes attributes;
        assert_cuda(cudaFuncGetAttributes(&attributes, kernel));
        program_run run = run_gridtune("explain", "--arch", arch.name, "--registers",
                                       format_text("%d", attributes.numRegs), "--json");
        assert_exit(run, 0);
        json_t *answer = json_loads(run.out, 0, NULL);
        int largest = (int)json_integer_value(json_object_get(answer, "max_block"));
        json_decref(answer);
        printf("%d registers: %d threads\n", attributes.numRegs, largest);
        fflush(stdout);
        answers.insert(largest);

        kernel<<<1, largest>>>(data, 1);
        assert_cuda(cudaGetLastError());
        assert_cuda(cudaDeviceSynchronize());
        kernel<<<1, largest + 32>>>(data, 1);
        ck_assert_int_ne(cudaGetLastError(), cudaSuccess);
    }
    ck_assert_uint_ge(answers.size(), 5);
}

TEST(resident_blocks_agree_with_the_occupancy_api)
{
    cudaDeviceProp device;
    gt_arch arch = this_arch(&device);
    ck_assert_uint_eq(arch.limits.shared_per_sm, device.sharedMemPerMultiprocessor);
    ck_assert_uint_eq(arch.limits.shared_per_block_optin, device.sharedMemPerBlockOptin);
    ck_assert_uint_eq(arch.limits.max_threads_per_sm, device.maxThreadsPerMultiProcessor);
    for (auto kernel : kernels) {
        cudaFuncAttributes attributes;
        assert_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         (int)device.sharedMemPerBlockOptin));
        assert_cuda(cudaFuncGetAttributes(&attributes, kernel));
        gt_usage usage{};
        usage.registers = attributes.numRegs;
        gt_function_limits function = gt_usage_limits(&usage, &arch.limits, 0);
        for (int threads = 16; threads <= attributes.maxThreadsPerBlock; threads += 16) {
            for (size_t shared = 0; shared <= device.sharedMemPerBlockOptin;
                 shared += 1 + shared / 4 + 1500) {
                int expected;
                assert_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&expected, kernel,
                                                                          threads, shared));
                int blocks = (int)gt_resident_blocks(&arch.limits, &function, threads, shared);
                if (blocks != expected)
                    ck_abort_msg("%d registers, %d threads, %zu bytes: %d blocks, not %d",
                                 attributes.numRegs, threads, shared, blocks, expected);
            }
        }
    }
}
