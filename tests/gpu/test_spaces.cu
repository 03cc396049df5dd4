// Every kind of space and launch, on a real GPU.
#include "fixture.cuh"

#include <cooperative_groups.h>

TEST(an_extent_that_no_block_divides)
{
    logged_tuner t;
    doubling(1000003).assert_tunes_and_launches(t.add(describe(doubled, GRIDTUNE_GRID_STRIDE)));
}

__global__ void unguarded(float *values)
{
    values[thread_index()] += 1;
}

TEST(a_kernel_with_no_bounds_check_stays_within_every_size)
{
    logged_tuner t;
    size_t tuned = 1 << 22;
    device_array<float> values(pattern<float>(tuned + 4096, 0));
    gtune::kernel kernel(t.tuner, "unguarded", unguarded, 32);
    ck_assert_uint_gt(kernel.tune(tuned, 0, gtune::inout(values.data, tuned)).config.block[0], 32);
    std::vector<float> expected(values.count);
    for (size_t size : {tuned, tuned + 32, tuned + 1024, tuned + 1056}) {
        kernel.launch(size, 0, values.data);
        std::for_each(&expected[0], &expected[size], [](float &value) { value++; });
    }
    ck_assert(values.read() == expected);
}

TEST(nearest_sizes_and_pins_launch_for_the_real_extent)
{
    logged_tuner t;
    gridtune_kernel *kernel = t.add(describe(doubled, GRIDTUNE_GRID_STRIDE));
    doubling(1000003).assert_tunes_and_launches(kernel);
    gridtune_config pin;
    assert_ok(gridtune_config_from_text(kernel, "block_size_x=96,grid_multiple=3", &pin));
    for (gridtune_origin origin : {GRIDTUNE_ORIGIN_NEAREST, GRIDTUNE_ORIGIN_PINNED}) {
        doubling data(2999999);
        gridtune_plan plan = GRIDTUNE_PLAN_INIT;
        assert_ok(gridtune_lookup(kernel, &data.call, &plan));
        ck_assert_int_eq(plan.origin, origin);
        assert_ok(gridtune_launch(kernel, &data.call));
        data.assert_doubled();
        assert_ok(gridtune_pin(kernel, &pin));
    }
}

__global__ void count_items(size_t n, unsigned long long *total)
{
    unsigned long long own = 0;
    for (size_t i = thread_index(); i < n; i += thread_count())
        own += i % 65536 == 0 || i == n - 1;
    if (own)
        atomicAdd(total, own);
}

TEST(an_extent_over_two_to_the_32)
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_QUICK);
    gtune::kernel kernel(t.tuner, "count", count_items, 256, GRIDTUNE_GRID_STRIDE);
    device_array<unsigned long long> total({7});
    size_t n = (size_t(1) << 32) + 3;
    kernel.tune(n, 0, n, gtune::zeroed(total.data, 1));
    ck_assert_uint_eq(total.read()[0], 7);
    kernel.launch(n, 0, n, gtune::zeroed(total.data, 1));
    ck_assert_uint_eq(total.read()[0], 65536 + 2);
    try {
        kernel.launch(n, 0, n, total.data);
        ck_abort_msg("a sum was launched without being cleared");
    } catch (const gtune::error &refusal) {
        ck_assert_int_eq(refusal.status(), GRIDTUNE_ERROR_UNDECLARED);
    }
}

__global__ void number_cells(int3 size, int *out)
{
    int x = thread_index(), y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z, cell = (z * size.y + y) * size.x + x;
    if (x < size.x && y < size.y && z < size.z)
        out[cell] = 1 + cell % 7;
}

TEST(blocks_of_three_dimensions)
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    gtune::kernel kernel(t.tuner, "cells", number_cells, dim3(8, 8, 4));
    device_array<int> out(pattern<int>(67 * 45 * 33, 0));
    int3 size = {67, 45, 33};
    gridtune_result result = kernel.tune({67, 45, 33}, 0, size, gtune::out(out.data, out.count));
    ck_assert_uint_gt(result.candidates, 200);
    ck_assert_msg(result.rejected == 0, "%.1500s", t.log.c_str());
    kernel.launch({67, 45, 33}, 0, size, out.data);
    ck_assert(out.read() == pattern<int>(out.count));
}

// Uses the last bytes of 256 a thread, so that too little shared memory faults.
__global__ void doubled_through_shared(size_t n, const float *in, float *out)
{
    extern __shared__ float staged[];
    volatile float *own = &staged[64 * threadIdx.x + 63];
    if (thread_index() < n) {
        *own = in[thread_index()];
        out[thread_index()] = 2 * *own;
    }
}

TEST(shared_memory_over_48_kb_and_after_a_reset)
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    gridtune_kernel_desc desc = describe(doubled_through_shared, 0, 224);
    desc.shared_per_thread = 256;
    gridtune_kernel *kernel = t.add(desc);
    int most;
    unsigned largest;
    assert_cuda(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    assert_ok(gridtune_largest_block(kernel, 0, 1, 0, &largest));
    ck_assert_uint_eq(largest, most / 256 / 32 * 32);
    {
        doubling data(100001);
        gridtune_result result = tune(kernel, data.call);
        ck_assert_uint_eq(result.candidates, largest / 32);
        ck_assert_msg(result.rejected == 0, "%.1500s", t.log.c_str());
    }
    assert_cuda(cudaDeviceReset());
    doubling(3000001).assert_tunes_and_launches(kernel);
}

__global__ void doubled_in_runs(size_t n, const float *in, float *out, int run)
{
    for (size_t i = thread_index() * run; i < n && i < (thread_index() + 1) * run; i++)
        out[i] = 2 * in[i];
}

TEST(an_axis_of_the_users_own_through_prepare)
{
    static const int runs[] = {1, 2, 3, 8};
    gridtune_axis axis = gridtune_axis_of("run", runs, 4);
    gridtune_kernel_desc desc = describe(doubled_in_runs);
    desc.axes = &axis;
    desc.axis_count = 1;
    desc.prepare = [](const gridtune_call *call, gridtune_plan *plan) noexcept {
        int run = *static_cast<int *>(call->args[3]) = plan->config->axis[0];
        plan->grid.x = (plan->grid.x + run - 1) / run;
        return int(run != 3);
    };
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    doubling data(500009);
    int run;
    void *args[] = {data.args[0], data.args[1], data.args[2], &run};
    data.call.args = args;
    data.assert_tunes_and_launches(t.add(desc));
    ck_assert_msg(t.log.find("rejected") == std::string::npos, "%.1500s", t.log.c_str());
}

static cudaError_t launch_and_wait(const gridtune_call *call, const gridtune_plan *plan) noexcept
{
    cudaLaunchKernel(plan->function, plan->grid, plan->block, plan->args, 0, call->stream);
    cudaStreamSynchronize(call->stream);
    return cudaGetLastError();
}

TEST(a_launcher_that_synchronizes)
{
    gridtune_kernel_desc desc = describe(doubled);
    desc.launcher = launch_and_wait;
    logged_tuner t;
    doubling(100003).assert_tunes_and_launches(t.add(desc));
    assert_contains(t.log.c_str(), "timed without the gate");
}

TEST(blocking_launches_and_a_cold_l2)
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    logged_tuner t;
    doubling(100003).assert_tunes_and_launches(t.add(describe(doubled, GRIDTUNE_COLD_L2)));
}

template <int Which> __global__ void doubled_lazily(size_t n, const float *in, float *out)
{
    if (thread_index() < n)
        out[thread_index()] = 2 * in[thread_index()];
}

TEST(a_launcher_that_loads_kernels_lazily)
{
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    gridtune_kernel_desc desc = describe(doubled);
    desc.launcher = [](const gridtune_call *call, const gridtune_plan *plan) noexcept {
        decltype(&doubled) choices[] = {doubled_lazily<0>, doubled_lazily<1>, doubled_lazily<2>};
        cudaLaunchKernel((const void *)choices[plan->block.x % 3], plan->grid, plan->block,
                         plan->args, 0, call->stream);
        return cudaGetLastError();
    };
    logged_tuner t;
    doubling(100003).assert_tunes_and_launches(t.add(desc));
}

__global__ void doubled_together(size_t n, const float *in, float *out)
{
    for (size_t i = thread_index(); i < n; i += thread_count())
        out[i] = in[i];
    cooperative_groups::this_grid().sync();
    for (size_t i = thread_index(); i < n; i += thread_count())
        out[n - 1 - i] *= 2;
}

static void tune_with_attributes(decltype(&doubled) function,
                                 const std::vector<cudaLaunchAttribute> &attributes,
                                 size_t shared_bytes = 0)
{
    logged_tuner t(GRIDTUNE_MODE_RETUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    doubling data(1000003);
    data.call.attributes = attributes.data();
    data.call.attribute_count = attributes.size();
    data.call.shared_bytes = shared_bytes;
    data.assert_tunes_and_launches(t.add(describe(function, GRIDTUNE_GRID_STRIDE)));
    ck_assert_msg(t.log.find("rejected") == std::string::npos, "%.1500s", t.log.c_str());
}

static cudaLaunchAttribute attribute_of(cudaLaunchAttributeID id, unsigned value)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = id;
    attribute.val.clusterDim = {value, 1, 1};
    return attribute;
}

static cudaLaunchAttribute clusters_of(unsigned blocks)
{
    int supported;
    assert_cuda(cudaDeviceGetAttribute(&supported, cudaDevAttrClusterLaunch, 0));
    return attribute_of(supported ? cudaLaunchAttributeClusterDimension : cudaLaunchAttributeIgnore,
                        blocks);
}

// It never waits for the grid, so one that is too large cannot hang.
__global__ void doubled_with_barriers(size_t n, const float *in, float *out)
{
    asm volatile("bar.sync 0; bar.sync 6;");
    for (size_t i = thread_index(); i < n; i += thread_count())
        out[i] = 2 * in[i];
}

TEST(the_cooperative_limit_follows_barriers_clusters_and_the_carve_out)
{
    cudaLaunchAttribute cooperative = attribute_of(cudaLaunchAttributeCooperative, 1);
    tune_with_attributes(doubled_with_barriers, {cooperative});
    tune_with_attributes(doubled, {cooperative, clusters_of(5)});
#if CUDART_VERSION >= 12050
    for (unsigned percent : {0, 25}) {
        auto carveout = attribute_of(cudaLaunchAttributePreferredSharedMemoryCarveout, percent);
        tune_with_attributes(doubled, {cooperative, carveout}, 20 << 10);
        tune_with_attributes(doubled, {cooperative, carveout, clusters_of(4)}, 20 << 10);
    }
#endif
}

TEST(a_cooperative_grid_stays_resident)
{
    tune_with_attributes(doubled_together, {attribute_of(cudaLaunchAttributeCooperative, 1)});
}

// Doubles only in clusters of 4, on a GPU that has clusters.
__global__ void doubled_in_clusters(size_t n, const float *in, float *out)
{
    float factor = 2;
#if __CUDA_ARCH__ >= 900
    factor = cooperative_groups::this_cluster().num_blocks() / 2.0f;
#endif
    for (size_t i = thread_index(); i < n; i += thread_count())
        out[i] = factor * in[i];
}

TEST(a_grid_of_clusters)
{
    tune_with_attributes(doubled_in_clusters, {clusters_of(4)});
}
