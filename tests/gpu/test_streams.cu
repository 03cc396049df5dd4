// Streams, captures, threads and online tuning, on a real GPU. Stream 0 is per-thread here.
#include "fixture.cuh"

#include <atomic>
#include <thread>

static void run_graph(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiate(&runnable, graph));
    assert_cuda(cudaGraphLaunch(runnable, stream));
    assert_cuda(cudaStreamSynchronize(stream));
}

// The legacy stream cannot be captured, so this also shows that stream 0 stays the thread's own.
TEST(a_capture_refuses_a_tune_and_takes_a_launch)
{
    logged_tuner t;
    gridtune_kernel *kernel = t.add(describe(doubled));
    doubling data(10007, GRIDTUNE_ZEROED);
    assert_cuda(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    assert_status(gridtune_tune(kernel, &data.call, nullptr), GRIDTUNE_ERROR_CAPTURING);
    gridtune_call legacy = data.call;
    legacy.stream = cudaStreamLegacy;
    assert_status(gridtune_tune(kernel, &legacy, nullptr), GRIDTUNE_ERROR_CAPTURING);
    assert_ok(gridtune_launch(kernel, &data.call));
    run_graph(cudaStreamPerThread);
    data.assert_doubled();
}

TEST(a_tune_leaves_another_threads_capture_valid)
{
    logged_tuner t;
    gridtune_kernel *kernel = t.add(describe(doubled));
    cudaStream_t captured, tuned;
    assert_cuda(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
    assert_cuda(cudaStreamCreateWithFlags(&tuned, cudaStreamNonBlocking));
    doubling first(10007, GRIDTUNE_OUT, captured), second(10007, GRIDTUNE_OUT, tuned);
    assert_cuda(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    assert_ok(gridtune_launch(kernel, &first.call));
    std::thread([&] { tune(kernel, second.call); }).join();
    run_graph(captured);
    first.assert_doubled();
    second.assert_untouched();
}

TEST(threads_that_ask_for_one_key_tune_it_once)
{
    logged_tuner t;
    std::atomic<int> searches{0};
    std::vector<std::thread> threads;
    for (int i = 0; i < 8; i++)
        threads.emplace_back([&] {
            doubling data(2000003);
            gtune::kernel kernel(t.tuner, "shared", doubled, 256, GRIDTUNE_GRID_STRIDE);
            auto out = gtune::out(data.out.data, data.n);
            searches += kernel.tune(data.n, 0, data.n, data.in.data, out).launches > 0;
            data.assert_untouched();
            kernel.launch(data.n, 0, data.n, data.in.data, out);
            data.assert_doubled();
        });
    for (std::thread &thread : threads)
        thread.join();
    ck_assert_int_eq(searches, 1);
}

TEST(a_launch_may_be_a_threads_first_cuda_call)
{
    logged_tuner t;
    gridtune_kernel *kernel = t.add(describe(doubled));
    doubling data(10007);
    std::thread([&] {
        assert_ok(gridtune_launch(kernel, &data.call));
        assert_cuda(cudaStreamSynchronize(data.call.stream));
    }).join();
    data.assert_doubled();
}

__constant__ float constant_factor;
__managed__ float managed_factor;

__global__ void scaled_by_globals(size_t n, const float *in, float *out)
{
    if (thread_index() < n)
        out[thread_index()] = constant_factor * managed_factor * in[thread_index()];
}

TEST(a_kernel_sees_the_programs_device_variables)
{
    logged_tuner t;
    gridtune_kernel *kernel = t.add(describe(scaled_by_globals));
    float half = 0.5f;
    assert_cuda(cudaMemcpyToSymbol(constant_factor, &half, sizeof half));
    managed_factor = 4;
    doubling(10007).assert_tunes_and_launches(kernel);
}

__global__ void count_launches(size_t n, unsigned *counts)
{
    for (size_t i = thread_index(); i < n; i += thread_count())
        counts[i]++;
}

TEST(online_tuning_launches_exactly_once_each_time)
{
    constexpr unsigned launches = 30000;
    logged_tuner t(GRIDTUNE_MODE_ONLINE);
    gridtune_kernel *kernel =
        t.add(describe(count_launches, GRIDTUNE_GRID_STRIDE | GRIDTUNE_ONLINE, 32));
    device_array<unsigned> counts(pattern<unsigned>(4000037, 0));
    void *args[] = {&counts.count, &counts.data};
    gridtune_call call = gridtune_call_1d(counts.count, args, nullptr, 0, 0);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    for (unsigned done = 0; done < launches; done += 2) {
        gtune::check(gridtune_launch(kernel, &call));
        gtune::check(gridtune_begin(kernel, &call, &plan));
        count_launches<<<plan.grid, plan.block, 0, call.stream>>>(counts.count, counts.data);
        gtune::check(gridtune_end(kernel, &call, &plan));
        if (done % 200 == 0)
            assert_cuda(cudaStreamSynchronize(call.stream));
    }
    assert_cuda(cudaGetLastError());
    ck_assert(counts.read() == std::vector<unsigned>(counts.count, launches));
    assert_contains(t.log.c_str(), "settled");
    ck_assert_int_eq(plan.origin, GRIDTUNE_ORIGIN_EXACT);
}

TEST(online_tuning_survives_captures_and_resets)
{
    logged_tuner t(GRIDTUNE_MODE_ONLINE);
    gridtune_kernel *kernel = t.add(describe(doubled, GRIDTUNE_GRID_STRIDE | GRIDTUNE_ONLINE));
    for (int life = 0; life < 2; life++) {
        {
            doubling data(1000003);
            for (int i = 0; i < 400; i++) {
                if (i == 300)
                    assert_cuda(
                        cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
                assert_ok(gridtune_launch(kernel, &data.call));
            }
            run_graph(cudaStreamPerThread);
            data.assert_doubled();
            assert_cuda(cudaGetLastError());
        }
        assert_cuda(cudaDeviceReset());
    }
}
