// The short ways to adopt a launch: one line of C++, and the two-pass reduction of docs/spaces.md.
#include "fixture.cuh"

// The block must be a whole number of warps.
__device__ void sum_over_block(float value, float *result)
{
    __shared__ float of_warp[32];
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0u, value, distance);
    if (threadIdx.x % 32 == 0)
        of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (unsigned warp = 1; warp < blockDim.x / 32; warp++)
            value += of_warp[warp];
        *result = value;
    }
}

__global__ void block_sums(int n, const float *in, float *sums)
{
    float sum = 0;
    for (size_t i = thread_index(); i < n; i += thread_count())
        sum += in[i];
    sum_over_block(sum, &sums[blockIdx.x]);
}

struct reduction {
    int n = 7 << 21;
    device_array<float> x{pattern<float>(n)}, partial{pattern<float>(1024)}, total{{-1}};

    void assert_summed() const { ck_assert_float_eq_tol(total.read()[0], 4.0f * n, 1e-5f * n); }
};

TEST(two_passes_in_cpp)
{
    logged_tuner t;
    reduction data;
    gtune::tuner &tuner = t.tuner;
    int n = data.n;
    float *x = data.x.data, *partial = data.partial.data, *total = data.total.data;
    cudaStream_t stream = 0;

    gtune::two_pass sum(tuner, block_sums,
                        gtune::desc("sum", 256, GRIDTUNE_GRID_STRIDE).grid(64).max_blocks(1024));
    // clang-format off
    auto second = gtune::with_buffers(
        [=] (dim3 grid, cudaStream_t s) { block_sums<<<1, 256, 0, s>>>(grid.x, partial, total); },
        gtune::out(total, 1));
    // clang-format on
    sum.tune(n, stream, second, n, x, gtune::scratch(partial, 1024));
    ck_assert_float_eq(data.total.read()[0], -1);
    sum.launch(n, stream, second, n, x, partial);
    data.assert_summed();

    gridtune_result result = sum.tune(n, stream, second, n, x, gtune::scratch(partial, 1024));
    ck_assert_msg(result.verified && result.time_ms < result.baseline_ms, "%.900s", t.log.c_str());
    ck_assert_ptr_null(strstr(t.log.c_str(), "disagree"));

    sum.tune(n, stream, second, n, x, gtune::zeroed(partial, 1024));
    try {
        sum.launch(n, stream, second, n, x, partial);
        ck_abort_msg("a zeroed argument was launched bare");
    } catch (const gtune::error &error) {
        assert_status(error.status(), GRIDTUNE_ERROR_UNDECLARED);
    }
}

static cudaError_t both_passes(const gridtune_call *call, const gridtune_plan *plan) noexcept
{
    const void *kernel = (const void *)block_sums;
    cudaLaunchKernel(kernel, plan->grid, plan->block, plan->args, 0, call->stream);
    dim3 one = {1, 1, 1}, block = {256, 1, 1};
    void *args[] = {(void *)&plan->grid.x, plan->args[2], (void *)&call->user};
    cudaLaunchKernel(kernel, one, block, args, 0, call->stream);
    return cudaGetLastError();
}

TEST(two_passes_in_c)
{
    logged_tuner t;
    reduction data;
    int n = data.n;
    float *x = data.x.data, *partial = data.partial.data, *total = data.total.data;
    cudaStream_t stream = 0;

    gridtune_kernel_desc desc = describe(block_sums, GRIDTUNE_GRID_STRIDE);
    desc.baseline_blocks = 64;
    desc.max_blocks = 1024;
    desc.launcher = both_passes;

    void *args[] = {&n, &x, &partial};
    gridtune_buffer written[] = {gridtune_scratch(partial, 1024 * sizeof *partial),
                                 gridtune_out(total, 1, GRIDTUNE_F32)};
    gridtune_call call = gridtune_call_1d(n, args, written, 2, stream);
    call.user = total;

    gridtune_kernel *kernel = t.add(desc);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    assert_ok(gridtune_lookup(kernel, &call, &plan));
    ck_assert_uint_eq(plan.grid.x, 64);
    gridtune_result result = tune(kernel, call);
    ck_assert_uint_eq(result.rejected, 0);
    assert_ok(gridtune_lookup(kernel, &call, &plan));
    ck_assert(plan.grid.x > 64 && plan.grid.x <= 1024);
    assert_ok(gridtune_launch(kernel, &call));
    data.assert_summed();
}

__global__ void add_scaled(size_t n, double factor, const float *in, float *out)
{
    if (thread_index() < n)
        out[thread_index()] += float(factor) * in[thread_index()];
}

TEST(one_line_converts_its_arguments_and_launches_once)
{
    setenv("GRIDTUNE_BUDGET_MS", "10000", 1);
    int n = 100003;
    doubling data(n);
    for (int step = 0; step < 3; step++)
        assert_cuda(gtune::launch(add_scaled, (n + 255) / 256, 256, 0, 0, n, 1, data.in.data,
                                  data.out.data));
    data.assert_doubled();
    ck_assert_int_ne(gtune::launch(add_scaled, 1, 2048, 0, 0, 0, 1, nullptr, nullptr), cudaSuccess);
}
