// The program's data survives a tune, and wrong candidates never win, on a real GPU.
#include "fixture.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <sys/wait.h>
#include <unistd.h>

// One element is off by one with any block but the baseline's and 64.
template <class T> __global__ void add_one(size_t width, size_t pitch, T *rows)
{
    T *row = (T *)((char *)rows + blockIdx.y * pitch);
    bool spoilt = blockDim.x != 256 && blockDim.x != 64 && thread_index() == 5 && blockIdx.y == 2;
    if (thread_index() < width)
        row[thread_index()] = T(float(row[thread_index()]) + (spoilt ? 2 : 1));
}

template <class T> static void check_pitched_inout()
{
    constexpr size_t width = 1001, stride = 1024, rows = 3;
    logged_tuner t(GRIDTUNE_MODE_RETUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    gridtune_kernel_desc desc = describe(add_one<T>);
    // The slow baseline makes every other block a leader, and so has it checked.
    desc.launcher = [](const gridtune_call *call, const gridtune_plan *plan) noexcept {
        for (int i = 0; plan->block.x == 256 && i < 4; i++)
            doubled<<<1, 1, 0, call->stream>>>(0, nullptr, nullptr);
        cudaLaunchKernel((const void *)add_one<T>, plan->grid, plan->block, plan->args, 0,
                         call->stream);
        return cudaGetLastError();
    };
    gtune::kernel kernel(t.tuner, add_one<T>, desc);
    std::vector<T> before = pattern<T>(rows * stride);
    device_array<T> data(before);
    gridtune_result result =
        kernel.tune({width, rows}, 0, width, stride * sizeof(T),
                    gtune::inout(data.data, width).pitched(rows, stride * sizeof(T)));
    ck_assert_msg(result.config.block[0] == 64, "%.1500s", t.log.c_str());
    ck_assert(memcmp(data.read().data(), before.data(), before.size() * sizeof(T)) == 0);
}

TEST(every_type_is_restored_and_compared_when_pitched)
{
    check_pitched_inout<int8_t>();
    check_pitched_inout<uint8_t>();
    check_pitched_inout<int16_t>();
    check_pitched_inout<uint16_t>();
    check_pitched_inout<int32_t>();
    check_pitched_inout<uint32_t>();
    check_pitched_inout<int64_t>();
    check_pitched_inout<uint64_t>();
    check_pitched_inout<__half>();
    check_pitched_inout<__nv_bfloat16>();
    check_pitched_inout<float>();
    check_pitched_inout<double>();
}

__global__ void added(size_t n, const float *in, float *out)
{
    for (size_t i = thread_index(); i < n; i += thread_count())
        out[i] += 2 * in[i];
}

TEST(managed_memory_in_every_role)
{
    logged_tuner t;
    doubling data(10007);
    float *managed;
    assert_cuda(cudaMallocManaged(&managed, data.n * sizeof(float)));
    data.args[2] = &managed;
    for (gridtune_role role : {GRIDTUNE_OUT, GRIDTUNE_INOUT, GRIDTUNE_ZEROED}) {
        std::fill_n(managed, data.n, 5.0f);
        data.written = gridtune_buffer_of(managed, data.n, GRIDTUNE_F32, role);
        data.call.keys[0] = role;
        gridtune_kernel *kernel = t.add(describe(role == GRIDTUNE_OUT ? doubled : added));
        tune(kernel, data.call);
        ck_assert(std::vector<float>(managed, managed + data.n) == std::vector<float>(data.n, 5));
        assert_ok(gridtune_launch(kernel, &data.call));
        assert_cuda(cudaDeviceSynchronize());
        ck_assert_float_eq(managed[1], role == GRIDTUNE_INOUT ? 9 : 4);
    }
}

// Four kernels that are right for the baseline, and wrong for some candidates.

__global__ void tree_sum(size_t n, const float *in, float *out)
{
    __shared__ float partial[1024];
    partial[threadIdx.x] = thread_index() < n ? in[thread_index()] : 0;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        atomicAdd(out, partial[0]);
}

__global__ void no_stride(size_t n, const float *in, float *out)
{
    if (thread_index() < n)
        out[thread_index()] = 2 * in[thread_index()];
}

// Takes a share of the work for each slice, but always the first share.
__global__ void ignores_split(size_t n, const float *in, float *out)
{
    float sum = 0;
    for (unsigned j = 0; j < 512 / gridDim.y; j++)
        sum += in[j] * j;
    if (thread_index() < n)
        atomicAdd(&out[thread_index()], sum);
}

__global__ void no_tail(size_t n, const float *in, float *out)
{
    if ((blockIdx.x + 1) * blockDim.x <= n)
        out[thread_index()] = 2 * in[thread_index()];
}

// Whatever wins must give what the baseline gives.
static gridtune_result assert_winner_is_right(logged_tuner &t, decltype(&doubled) function,
                                              unsigned flags, doubling &data)
{
    gridtune_kernel *kernel = t.add(describe(function, flags));
    assert_ok(gridtune_launch(kernel, &data.call));
    std::vector<float> expected = data.out.read();
    gridtune_result result = tune(kernel, data.call);
    assert_cuda(cudaMemset(data.out.data, 0xff, data.written.count * sizeof(float)));
    assert_ok(gridtune_launch(kernel, &data.call));
    ck_assert(data.out.read() == expected);
    return result;
}

TEST(planted_wrong_candidates_never_win)
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    doubling sum(2000000, GRIDTUNE_ZEROED), large(8000000), sliced(4096, GRIDTUNE_ZEROED);
    doubling tailed(256 * 4099);
    sum.written.count = 1;
    unsigned block = assert_winner_is_right(t, tree_sum, 0, sum).config.block[0];
    ck_assert_uint_eq(block & (block - 1), 0);
    gridtune_result cut = assert_winner_is_right(t, no_stride, GRIDTUNE_GRID_STRIDE, large);
    ck_assert_uint_eq(cut.config.grid_multiple, 0);
    assert_contains(t.log.c_str(), "remove GRIDTUNE_GRID_STRIDE");
    gridtune_result split = assert_winner_is_right(t, ignores_split, GRIDTUNE_Y_SPLIT, sliced);
    ck_assert_uint_eq(split.config.y_split, 1);
    assert_contains(t.log.c_str(), "remove GRIDTUNE_Y_SPLIT");
    ck_assert_uint_eq(256 % assert_winner_is_right(t, no_tail, 0, tailed).config.block[0], 0);
}

// The update is far smaller than the tolerance, and there is no grid-stride loop.
__global__ void nudged(size_t n, const float *in, float *out)
{
    if (thread_index() < n)
        out[thread_index()] += 1e-5f * in[thread_index()];
}

__global__ void no_stride_with_a_sentinel(size_t n, const float *in, float *out)
{
    if (thread_index() < n)
        out[thread_index()] += thread_index() ? in[thread_index()] : 3e38f;
}

TEST(neither_a_small_update_nor_a_sentinel_hides_skipped_work)
{
    logged_tuner t;
    doubling updated(8000000, GRIDTUNE_INOUT), marked(8000000, GRIDTUNE_ZEROED);
    gridtune_kernel *first = t.add(describe(nudged, GRIDTUNE_GRID_STRIDE));
    gridtune_kernel *second = t.add(describe(no_stride_with_a_sentinel, GRIDTUNE_GRID_STRIDE));
    ck_assert_uint_eq(tune(first, updated.call).config.grid_multiple, 0);
    ck_assert_uint_eq(tune(second, marked.call).config.grid_multiple, 0);
}

TEST(a_cancelled_tune_restores_the_data)
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    doubling data(1000003, GRIDTUNE_INOUT);
    int polls = 0;
    gridtune_result result = GRIDTUNE_RESULT_INIT;
    gridtune_tune_options options = GRIDTUNE_TUNE_OPTIONS_INIT;
    options.result = &result;
    options.user = &polls;
    options.cancel = [](void *user) noexcept { return int(++*static_cast<int *>(user) > 3); };
    assert_ok(gridtune_tune(t.add(describe(added, GRIDTUNE_GRID_STRIDE)), &data.call, &options));
    ck_assert_int_eq(result.outcome, GRIDTUNE_OUTCOME_UNFINISHED);
    data.assert_untouched();
}

TEST(refusals_leave_the_data_alone)
{
    logged_tuner t;
    doubling data(10007);
    assert_status(gridtune_tune(t.add(describe(added)), &data.call, nullptr),
                  GRIDTUNE_ERROR_UNDECLARED);
    assert_contains(gridtune_last_error(), "declare it INOUT or ZEROED");

    gridtune_kernel *kernel = t.add(describe(doubled));
    doubled<<<1, 4096>>>(0, nullptr, nullptr);
    assert_status(gridtune_tune(kernel, &data.call, nullptr), GRIDTUNE_ERROR_PENDING);
    ck_assert(cudaGetLastError() != cudaSuccess);

    assert_cuda(cudaMemset(data.in.data, 0, data.n * sizeof(float)));
    assert_status(gridtune_tune(kernel, &data.call, nullptr), GRIDTUNE_ERROR_UNINFORMATIVE);

    std::vector<float> host(data.n);
    data.written.data = host.data();
    assert_status(gridtune_tune(kernel, &data.call, nullptr), GRIDTUNE_ERROR_INVALID);
    data.assert_untouched();
    assert_cuda(cudaGetLastError());
}

TEST(a_full_device_puts_the_snapshot_on_the_host)
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_QUICK);
    gridtune_kernel *kernel = t.add(describe(doubled));
    doubling data(size_t(1) << 25);
    size_t available, total;
    void *ballast;
    assert_cuda(cudaMemGetInfo(&available, &total));
    assert_cuda(cudaMalloc(&ballast, available - data.n * sizeof(float) / 2));
    data.assert_tunes_and_launches(kernel);
    assert_cuda(cudaFree(ballast));
}

__global__ void traps_at_96(size_t n, const float *in, float *out)
{
    if (blockDim.x == 96)
        __trap();
    if (thread_index() < n)
        out[thread_index()] = 2 * in[thread_index()];
}

static gridtune_status tune_the_trap()
{
    logged_tuner t(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
    doubling data(10007);
    return gridtune_tune(t.add(describe(traps_at_96)), &data.call, nullptr);
}

TEST(a_fault_is_named_and_skipped_at_the_next_start)
{
    if (fork() == 0) {
        bool named = tune_the_trap() == GRIDTUNE_ERROR_DEVICE_FAULT &&
                     strstr(gridtune_last_error(), "block_size_x=96 faulted") &&
                     strstr(gridtune_last_error(), "must restart");
        if (!named)
            fprintf(stderr, "%s\n", gridtune_last_error());
        _exit(!named);
    }
    int status;
    wait(&status);
    ck_assert_int_eq(status, 0);
    assert_ok(tune_the_trap());
}
