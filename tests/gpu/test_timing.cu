// A tune beside other streams, threads and captures, and kernels that must not be repeated.
#include "fixture.cuh"

#include <atomic>
#include <thread>

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    assert_cuda(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

// Stands for a persistent kernel, but gives up after a few seconds.
__global__ void wait_for_release(volatile int *released)
{
    for (long long start = clock64();
         threadIdx.x == 0 && !*released && clock64() - start < 6000000000;)
        continue;
    __syncthreads();
}

// With copies that fit the kept memory, and with larger ones.
LOOP_TEST(a_tune_ends_while_a_persistent_kernel_runs, 0, 4)
{
    doubling work(_i / 2 ? 20000000 : 100000, GRIDTUNE_INOUT, _i % 2 ? new_stream() : nullptr);
    cudaStream_t other = new_stream();
    device_array<int> released({0});
    {
        logged_tuner tuner;
        gridtune_kernel *kernel = tuner.add(describe(doubled));
        wait_for_release<<<4, 256, 0, other>>>(released.data);
        ck_assert_int_eq(tune(kernel, work.call).outcome, GRIDTUNE_OUTCOME_TUNED);
    }
    ck_assert_int_eq(cudaStreamQuery(other), cudaErrorNotReady);
    assert_cuda(cudaMemsetAsync(released.data, 1, sizeof(int), new_stream()));
    work.assert_untouched();
}

TEST(a_capture_on_another_thread_harms_neither_the_tune_nor_itself)
{
    static cudaStream_t captured = new_stream(cudaStreamDefault);
    static std::atomic<int> step{0};
    std::thread capturing([] {
        while (step == 0)
            std::this_thread::yield();
        assert_cuda(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
        for (step = 2; step == 2;)
            std::this_thread::yield();
        cudaGraph_t graph;
        assert_cuda(cudaStreamEndCapture(captured, &graph));
    });
    doubling work(20000000, GRIDTUNE_INOUT);
    logged_tuner tuner;
    gridtune_result result = GRIDTUNE_RESULT_INIT;
    gridtune_tune_options options = GRIDTUNE_TUNE_OPTIONS_INIT;
    options.result = &result;
    options.progress = [](void *, const gridtune_result *) noexcept {
        for (int first = 0; step.compare_exchange_strong(first, 1) || step == 1; first = 0)
            std::this_thread::yield();
    };
    assert_ok(gridtune_tune(tuner.add(describe(doubled)), &work.call, &options));
    ck_assert_int_eq(step.exchange(3), 2);
    capturing.join();
    ck_assert_uint_eq(result.tried, 32);
    ck_assert_uint_eq(result.rejected, 0);
    work.assert_untouched();
}

TEST(a_tune_beside_a_busy_stream_is_not_final)
{
    cudaStream_t other = new_stream();
    doubling work(1000000, GRIDTUNE_OUT, new_stream()), load(30000000);
    logged_tuner tuner;
    gridtune_kernel *kernel = tuner.add(describe(doubled));
    std::atomic<int> batches{0};
    std::atomic<bool> done{false};
    std::thread launching([&] {
        while (!done) {
            for (int i = 0; i < 500; i++)
                doubled<<<50000, 256, 0, other>>>(load.n, load.in.data, load.out.data);
            batches++;
            cudaStreamSynchronize(other);
        }
    });
    while (batches == 0)
        std::this_thread::yield();
    gridtune_result result = tune(kernel, work.call);
    done = true;
    launching.join();
    ck_assert_int_eq(result.outcome, GRIDTUNE_OUTCOME_NOISY);
    ck_assert_uint_eq(result.config.block[0], 256);

    logged_tuner next_start;
    ck_assert_int_eq(tune(next_start.add(describe(doubled)), work.call).outcome,
                     GRIDTUNE_OUTCOME_TUNED);
}

// Run again without a restore, it would read far out of bounds.
__global__ void advance(size_t n, const float *in, float *cursors)
{
    for (size_t i = thread_index(); i < n; i += thread_count())
        cursors[i] = 1e12f * in[cursors[i] < 0 ? i : size_t(cursors[i])];
}

__global__ void halved(size_t n, const float *in, float *values)
{
    for (size_t i = thread_index(); i < n; i += thread_count())
        values[i] = 0.5f * values[i] + in[i];
}

TEST(a_kernel_whose_data_indexes_is_never_run_on_its_own_output)
{
    doubling work(10000, GRIDTUNE_INOUT);
    logged_tuner tuner;
    tune(tuner.add(describe(advance)), work.call);
    work.assert_untouched();
    ck_assert_ptr_null(strstr(tuner.log.c_str(), "in loops"));

    gridtune_kernel_desc desc = describe(halved);
    desc.name = "halved";
    tune(tuner.add(desc), work.call);
    work.assert_untouched();
    assert_contains(tuner.log.c_str(), "halved: timed in loops");
}

__global__ void faults_with_640(size_t n, const float *in, float *out)
{
    for (size_t i = thread_index(); i < n; i += thread_count())
        out[blockDim.x == 640 ? n << 30 : i] = 2 * in[i];
}

TEST(a_fault_among_queued_spans_is_laid_on_its_own_candidate)
{
    doubling work(10000);
    logged_tuner tuner;
    assert_status(gridtune_tune(tuner.add(describe(faults_with_640)), &work.call, nullptr),
                  GRIDTUNE_ERROR_DEVICE_FAULT);
    assert_contains(gridtune_last_error(), "block_size_x=640 faulted");
}

TEST(tunes_keep_no_more_than_the_stated_memory_and_survive_a_reset)
{
    for (int resets = 0; resets < 2; resets++) {
        {
            doubling work(50000000);
            logged_tuner tuner(GRIDTUNE_MODE_RETUNE);
            gridtune_kernel *kernel = tuner.add(describe(doubled));
            size_t before, after, total;
            assert_cuda(cudaMemGetInfo(&before, &total));
            work.assert_tunes_and_launches(kernel);
            assert_cuda(cudaMemGetInfo(&after, &total));
            ck_assert_uint_le(before, after + (68 << 20));
        }
        assert_cuda(cudaDeviceReset());
    }
}

TEST(a_pool_of_the_program_lends_the_copies)
{
    static int lent, returned;
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.allocator.allocate = [](void *, size_t bytes, cudaStream_t stream) noexcept {
        void *data = nullptr;
        lent += cudaMallocAsync(&data, bytes, stream) == cudaSuccess;
        return data;
    };
    options.allocator.release = [](void *, void *data, cudaStream_t stream) noexcept {
        returned += cudaFreeAsync(data, stream) == cudaSuccess;
    };
    gtune::tuner tuner(options);
    gridtune_kernel_desc desc = describe(doubled);
    gridtune_kernel *kernel;
    assert_ok(gridtune_register(tuner.get(), &desc, &kernel));
    doubling(1000000).assert_tunes_and_launches(kernel);
    ck_assert_int_ge(lent, 2);
    ck_assert_int_eq(returned, lent);
}
