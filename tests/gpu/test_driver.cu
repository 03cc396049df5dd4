// What src/gpu assumes of the real driver, and what the scripted one therefore copies.
#include "fixture.cuh"

#include "verify/elements.h"
extern "C" {
#include "gpu/idle.h"
#include "gpu/settings.h"
}

#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

// For the calls that a program makes and the library does not.
#define DRIVER(name)                                                                               \
    reinterpret_cast<decltype(&name)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

static const char doubling_ptx[] = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .global .align 8 .b8 table[24];
.visible .entry twice(.param .u64 n, .param .u64 in, .param .u64 out)
{
    .reg .u32 %r<3>; .reg .u64 %d<4>; .reg .f32 %f; .reg .pred %p;
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
    mad.lo.u32 %r0, %r0, %r1, %r2; cvt.u64.u32 %d0, %r0;
    ld.param.u64 %d1, [n]; setp.ge.u64 %p, %d0, %d1; @%p ret;
    ld.param.u64 %d2, [in]; mad.lo.u64 %d2, %d0, 4, %d2;
    ld.param.u64 %d3, [out]; mad.lo.u64 %d3, %d0, 4, %d3;
    ld.global.f32 %f, [%d2]; add.f32 %f, %f, %f; st.global.f32 [%d3], %f;
    ret;
})";

static cudaKernel_t loaded_kernel()
{
    gt_gpu_library *library;
    cudaKernel_t kernel;
    assert_cuda(gt_gpu_load(doubling_ptx, &library, nullptr, 0));
    ck_assert_int_eq(gt_gpu_find_kernel(library, "thrice", &kernel), cudaErrorSymbolNotFound);
    assert_cuda(gt_gpu_find_kernel(library, "twice", &kernel));
    return kernel;
}

static cudaKernel_t loaded_function()
{
    CUmodule module;
    CUfunction function;
    assert_cuda(cudaFree(nullptr));
    ck_assert_int_eq(DRIVER(cuModuleLoadData)(&module, doubling_ptx), 0);
    ck_assert_int_eq(DRIVER(cuModuleGetFunction)(&function, module, "twice"), 0);
    return reinterpret_cast<cudaKernel_t>(function);
}

LOOP_TEST(a_cukernel_and_a_cufunction_are_described_and_tuned_alike, 0, 2)
{
    cudaKernel_t kernel = _i ? loaded_function() : loaded_kernel();
    const char *name;
    gt_gpu_parameter parameters[2];
    size_t count, bytes;
    int binary, ptx;
    void *table;
    assert_cuda(gt_gpu_function_name(kernel, &name));
    ck_assert_str_eq(name, "twice");
    assert_cuda(gt_gpu_function_parameters(kernel, parameters, 2, &count));
    ck_assert(count == 3 && parameters[1].offset == 8 && parameters[1].size == 8);
    assert_cuda(gt_gpu_function_architecture(kernel, &binary, &ptx));
    ck_assert(ptx == 52 && binary >= 52);
    assert_cuda(gt_gpu_find_variable(kernel, "table", &table, &bytes));
    ck_assert_uint_eq(bytes, 24);
    ck_assert_int_eq(gt_gpu_find_allocation(table).kind, GT_ALLOCATION_FOREIGN);
    ck_assert_int_eq(gt_gpu_find_variable(kernel, "chair", &table, &bytes),
                     cudaErrorSymbolNotFound);

    logged_tuner t;
    gridtune_kernel_desc desc = describe(doubled);
    desc.function = gridtune_function_of_kernel(kernel);
    desc.version = "1";
    doubling data(100003);
    data.call.shared_bytes = 50 << 10;
    data.assert_tunes_and_launches(t.add(desc));
}

TEST(bad_ptx_gives_the_compilers_log)
{
    std::string ptx = doubling_ptx;
    ptx.replace(ptx.find("add.f32"), 3, "sad");
    gt_gpu_library *library;
    char log[512];
    ck_assert_int_eq(gt_gpu_load(ptx.c_str(), &library, log, sizeof log), cudaErrorInvalidPtx);
    assert_contains(log, "sad");
}

__device__ int counters[5];
__global__ void counting()
{
    counters[threadIdx.x]++;
}

TEST(a_programs_kernel_gives_its_variables_and_attributes)
{
    cudaKernel_t own = GRIDTUNE_FUNCTION(counting).kernel;
    void *found, *expected;
    size_t bytes;
    assert_cuda(gt_gpu_find_variable(own, "counters", &found, &bytes));
    assert_cuda(cudaGetSymbolAddress(&expected, counters));
    ck_assert(found == expected && bytes == sizeof counters);

    assert_cuda(cudaFuncSetAttribute(counting, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
    assert_cuda(cudaFuncSetAttribute(counting, cudaFuncAttributePreferredSharedMemoryCarveout, 75));
    assert_cuda(gt_gpu_copy_attributes(GRIDTUNE_FUNCTION(doubled).kernel, own));
    cudaFuncAttributes copied;
    assert_cuda(cudaFuncGetAttributes(&copied, doubled));
    ck_assert(copied.maxDynamicSharedSizeBytes == 50000 && copied.preferredShmemCarveout == 75);
}

TEST(the_device_and_its_errors_read_as_in_the_runtime)
{
    gt_gpu_device device;
    cudaDeviceProp properties;
    assert_cuda(gt_gpu_describe_device(0, &device));
    assert_cuda(gt_gpu_use_device(device.uuid));
    assert_cuda(cudaGetDeviceProperties(&properties, 0));
    ck_assert_str_eq(device.name, properties.name);
    ck_assert_uint_eq(device.memory_bytes, properties.totalGlobalMem);
    ck_assert_uint_eq(device.limits.sm_count, properties.multiProcessorCount);
    ck_assert_uint_eq(device.limits.shared_per_block_optin, properties.sharedMemPerBlockOptin);
    for (int code : {1, 2, 9, 35, 46, 98, 100, 209, 222, 400, 700, 701, 716, 719, 720, 900, 906})
        ck_assert_str_eq(gt_gpu_error_text(cudaError_t(code)),
                         cudaGetErrorString(cudaError_t(code)));
}

static void assert_allocation(void *base, size_t bytes, gt_allocation_kind kind)
{
    gt_gpu_allocation found = gt_gpu_find_allocation(static_cast<char *>(base) + bytes - 1);
    ck_assert_int_eq(found.kind, kind);
    ck_assert_ptr_eq(found.base, base);
    ck_assert_uint_eq(found.bytes, bytes);
}

TEST(a_pointer_leads_to_its_allocation)
{
    void *data;
    assert_cuda(cudaMalloc(&data, 1000));
    assert_allocation(data, 1000, GT_ALLOCATION_DEVICE);
    assert_cuda(cudaMallocManaged(&data, 1000));
    assert_allocation(data, 1000, GT_ALLOCATION_MANAGED);
    assert_cuda(cudaMallocHost(&data, 1000));
    assert_allocation(data, 1000, GT_ALLOCATION_HOST);
    assert_cuda(cudaMallocAsync(&data, 1000, 0));
    assert_allocation(data, 1000, GT_ALLOCATION_STREAM_ORDERED);
    for (uintptr_t value : {0ul, 77ul, 0x3ff0000000000000ul, 1ul << 40, uintptr_t(&data), ~0ul})
        ck_assert_int_eq(gt_gpu_find_allocation((void *)value).kind, GT_ALLOCATION_NONE);
    assert_cuda(cudaGetLastError());
}

LOOP_TEST(memory_of_another_process_is_foreign, 0, 2)
{
    int there[2], back[2];
    size_t bytes = _i ? 1024 : 1 << 21;
    cudaIpcMemHandle_t handle;
    void *data;
    ck_assert(pipe(there) == 0 && pipe(back) == 0);
    if (fork() == 0) {
        close(back[1]);
        _exit(cudaMalloc(&data, bytes) || cudaIpcGetMemHandle(&handle, data) ||
              write(there[1], &handle, sizeof handle) < 0 || read(back[0], &handle, 1) < 0);
    }
    close(there[1]);
    ck_assert_int_eq(read(there[0], &handle, sizeof handle), sizeof handle);
    assert_cuda(cudaIpcOpenMemHandle(&data, handle, cudaIpcMemLazyEnablePeerAccess));
    assert_allocation(data, bytes, GT_ALLOCATION_FOREIGN);
    assert_cuda(cudaIpcCloseMemHandle(data));
    close(back[1]);
    wait(nullptr);
}

TEST(memory_is_mapped_where_it_is_wanted)
{
    char *base = (char *)0x500000000000;
    const size_t unit = GT_GPU_MAP_UNIT;
    assert_cuda(gt_gpu_reserve(base, GT_GPU_RESERVE_UNIT));
    ck_assert_int_eq(gt_gpu_reserve(base, GT_GPU_RESERVE_UNIT), cudaErrorAlreadyMapped);
    for (size_t place : {1, 2, 3, 5})
        assert_cuda(gt_gpu_map(base + place * unit, unit));
    assert_cuda(cudaMemset(base + unit, 1, 3 * unit));
    assert_cuda(cudaDeviceSynchronize());
    assert_allocation(base + unit, 3 * unit, GT_ALLOCATION_DEVICE);
    ck_assert_uint_eq(gt_gpu_find_allocation(base + unit).bytes, 3 * unit);
    ck_assert_int_eq(gt_gpu_find_allocation(base + 4 * unit).kind, GT_ALLOCATION_NONE);
    for (size_t place : {1, 2, 3, 5})
        gt_gpu_unmap(base + place * unit, unit);
    gt_gpu_unreserve(base, GT_GPU_RESERVE_UNIT);
    assert_cuda(gt_gpu_reserve(base, GT_GPU_RESERVE_UNIT));
}

__global__ void spin_until(const volatile int *released)
{
    for (long long start = clock64(); !*released && clock64() - start < 3000000000;)
        continue;
}

TEST(freeing_mapped_memory_waits_for_no_other_stream)
{
    cudaStream_t busy, own;
    int *released;
    assert_cuda(gt_gpu_stream_create(GT_NON_BLOCKING_STREAM, &busy));
    assert_cuda(gt_gpu_stream_create(GT_BLOCKING_STREAM, &own));
    assert_cuda(cudaMallocHost(&released, sizeof *released));
    *released = 0;
    spin_until<<<1, 1, 0, busy>>>(released);
    for (gt_memory kind : {GT_DEVICE_MEMORY, GT_PINNED_MEMORY}) {
        gt_region region = {nullptr, 1000, 1, 0};
        assert_cuda(gt_gpu_allocate_mapped(kind, &region.row_bytes, &region.data));
        assert_cuda(gt_gpu_fill(&region, 7, own));
        assert_cuda(gt_gpu_wait(own));
        ck_assert(kind == GT_DEVICE_MEMORY || *static_cast<char *>(region.data) == 7);
        gt_gpu_free_mapped(region.data, region.row_bytes);
    }
    ck_assert_int_eq(gt_gpu_stream_query(busy), cudaErrorNotReady);
    *released = 1;
    assert_cuda(gt_gpu_wait(busy));
}

TEST(the_first_call_after_a_reset_makes_a_new_context)
{
    gt_gpu_context before, after;
    void *data;
    assert_cuda(gt_gpu_stream_context(nullptr, &before));
    size_t bytes = 1000;
    assert_cuda(gt_gpu_allocate_mapped(GT_DEVICE_MEMORY, &bytes, &data));
    std::thread([&] { ck_assert(gt_gpu_context_is_alive(&before)); }).join();
    assert_cuda(cudaDeviceReset());
    ck_assert(!gt_gpu_context_is_alive(&before));
    assert_cuda(gt_gpu_stream_context(nullptr, &after));
    ck_assert(gt_gpu_context_is_alive(&after) && !gt_gpu_context_is_alive(&before));
    assert_allocation(data, bytes, GT_ALLOCATION_DEVICE);
    assert_cuda(cudaMemset(data, 0, 1000));
    assert_cuda(cudaDeviceSynchronize());
}

#if CUDA_VERSION >= 12050
LOOP_TEST(a_stream_of_a_green_context_is_timed, 0, 2)
{
    CUdevResource whole, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    unsigned parts = 1;
    assert_cuda(cudaFree(nullptr));
    ck_assert(!DRIVER(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM) &&
              !DRIVER(cuDevSmResourceSplitByCount)(&part, &parts, &whole, nullptr, 0, 8) &&
              !DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1) &&
              !DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM) &&
              !DRIVER(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    ck_assert_uint_eq(gt_gpu_stream_sm_count(stream), part.sm.smCount);
    ck_assert_uint_eq(gt_gpu_stream_sm_count(nullptr), 0);
    logged_tuner t(_i ? GRIDTUNE_MODE_ONLINE : GRIDTUNE_MODE_TUNE);
    gridtune_kernel *kernel = t.add(describe(doubled, GRIDTUNE_ONLINE));
    doubling data(100003, GRIDTUNE_OUT, stream);
    for (int i = 1; _i && i < 400000 && t.log.find("settled") == std::string::npos; i++)
        gtune::check(gridtune_launch(kernel, &data.call));
    if (_i)
        assert_contains(t.log.c_str(), "settled");
    else
        data.assert_tunes_and_launches(kernel);

    gt_gpu_context context;
    assert_cuda(gt_gpu_stream_context(stream, &context));
    assert_cuda(cudaStreamSynchronize(stream));
    assert_cuda(cudaStreamDestroy(stream));
    ck_assert(gt_gpu_context_is_alive(&context));
    ck_assert_int_eq(DRIVER(cuGreenCtxDestroy)(green), 0);
    ck_assert(!gt_gpu_context_is_alive(&context));
}
#endif

__global__ void with_shared_array(float *out)
{
    __shared__ float values[12000];
    values[threadIdx.x] = *out;
    __syncthreads();
    *out = values[threadIdx.x / 2];
}

TEST(a_cache_preference_shows_as_a_carve_out_and_is_copied)
{
    const std::pair<cudaFuncCache, int> cases[] = {
        {cudaFuncCachePreferL1, 0}, {cudaFuncCachePreferEqual, 50}, {cudaFuncCachePreferNone, -1}};
    cudaKernel_t kernels[] = {GRIDTUNE_FUNCTION(doubled).kernel,
                              GRIDTUNE_FUNCTION(with_shared_array).kernel};
    assert_cuda(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    for (auto [preference, carveout] : cases) {
        assert_cuda(cudaFuncSetCacheConfig(doubled, preference));
        assert_cuda(gt_gpu_copy_attributes(kernels[1], kernels[0]));
        for (cudaKernel_t kernel : kernels) {
            gt_gpu_settings settings;
            assert_cuda(gt_gpu_read_settings(kernel, &settings));
            ck_assert_int_eq(settings.carveout, carveout);
            ck_assert_uint_eq(settings.stack_bytes, 2048);
        }
    }
}

TEST(idleness_is_known_until_the_program_makes_a_graph_and_also_after_a_reset)
{
    for (int round = 0; round < 3; round++) {
        assert_cuda(round == 2 ? cudaDeviceReset() : cudaSuccess);
        assert_cuda(cudaDeviceSynchronize());
        ck_assert_int_eq(gt_gpu_idleness_around(nullptr), GT_IDLE);
    }
    cudaGraph_t graph;
    assert_cuda(cudaGraphCreate(&graph, 0));
    ck_assert_int_eq(gt_gpu_idleness_around(nullptr),
                     gt_gpu_sees_all_streams() ? GT_CANNOT_TELL : GT_IDLE);
}
