// Derived variants: the time to derive and tune, the cost of a launch, and on each built-in
// kernel's plain variant, how much of the hand-written variants' gain is found. It keeps no cache.
#include "library.cuh"
#include "suite.h"

#include <cmath>
#include <functional>

static void check(gridtune_status status)
{
    if (status != GRIDTUNE_OK)
        throw std::runtime_error(gridtune_last_error());
}

__global__ void divide(int n, int by, const int *in, int *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = in[i] / by;
}

static gridtune *open_tuner()
{
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.cache = GRIDTUNE_NO_CACHE;
    options.budget_ms = 10000; // so the first launch tunes
    gridtune *tuner;
    check(gridtune_open(&options, &tuner));
    return tuner;
}

// The host's time for a launch. The stream is kept short, so that the host never waits for room.
static double host_ns(const std::function<void()> &launch)
{
    check(cudaDeviceSynchronize());
    double start = now_ns();
    for (int i = 0; i < 200; i++)
        launch();
    return (now_ns() - start) / 200;
}

static void small_kernel()
{
    int n = 1 << 20, by = 7, *in, *out;
    check(cudaMalloc(&in, n * sizeof *in));
    check(cudaMalloc(&out, n * sizeof *out));
    check(cudaMemset(in, 3, n * sizeof *in));
    void *args[] = {&n, &by, &in, &out};
    cudaStream_t stream = nullptr;
    gridtune *tuner = nullptr;
    auto derived = [&] {
        if (!gridtune_try_derived(tuner, (void *)divide, gridtune_function_of, n / 128, 128, args,
                                  0, stream))
            throw std::runtime_error("no variant won");
    };
    std::vector<double> tunes_ms;
    for (int i = 0; i < 3; i++) {
        check(cudaMemset(out, 0, n * sizeof *out));
        gridtune_close(tuner);
        tuner = open_tuner();
        double start = now_ns();
        derived();
        tunes_ms.push_back((now_ns() - start) / 1e6);
    }
    std::printf("A first launch, which derives and tunes: %.0f ms\n", median(tunes_ms));
    auto raw = [&] { cudaLaunchKernel((void *)divide, n / 128, 128, args, 0, stream); };
    for (const char *where : {"the default stream", "another stream"}) {
        std::vector<double> ratios;
        for (int i = 0; i < 101; i++)
            ratios.push_back(host_ns(derived) / host_ns(raw));
        std::printf("A derived launch over cudaLaunchKernel, on %s: %.3f\n", where, median(ratios));
        check(cudaStreamCreate(&stream));
    }
    gridtune_close(tuner);
}

// The GPU's time for a launch in a loop. These kernels last long enough for the host to keep ahead.
static double gpu_us(cudaStream_t stream, const std::function<void()> &launch)
{
    const int launches = 10;
    auto loop = [&] {
        for (int i = 0; i < launches; i++)
            launch();
    };
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    std::vector<double> times;
    for (int i = 0; i < 7; i++) {
        float ms;
        loop();
        check(cudaEventRecord(start, stream));
        loop();
        check(cudaEventRecord(stop, stream));
        check(cudaEventSynchronize(stop));
        check(cudaEventElapsedTime(&ms, start, stop));
        times.push_back(1e3 * ms / launches);
    }
    return median(times);
}

struct gains {
    double derived, written;
};

static gains built_in_kernel(gridtune *tuner, const suite_kernel *kernel, suite_problem &problem)
{
    gridtune_call &call = problem.call;
    gridtune_kernel *handle;
    gridtune_plan plain = GRIDTUNE_PLAN_INIT;
    suite_description description;
    suite_describe(kernel, &description);
    const gridtune_kernel_desc &desc = description.desc;
    const void *host = desc.variants ? desc.variants[0].function.host : desc.function.host;
    check(suite_register(tuner, kernel, &handle));
    check(gridtune_lookup(handle, &call, &plain));
    check(gridtune_tune(handle, &call, nullptr));

    auto clear = [&] {
        if (problem.written.role == GRIDTUNE_ZEROED)
            check(cudaMemsetAsync(problem.written.data, 0, problem.output_bytes, call.stream));
    };
    auto original = [&] {
        clear();
        check(cudaLaunchKernel(host, plain.grid, plain.block, plain.args, plain.shared_bytes,
                               call.stream));
    };
    auto derived = [&] {
        clear();
        if (!gridtune_try_derived(tuner, host, gridtune_function_of, plain.grid, plain.block,
                                  plain.args, plain.shared_bytes, call.stream))
            check(cudaLaunchKernel(host, plain.grid, plain.block, plain.args, plain.shared_bytes,
                                   call.stream));
    };
    double start = now_ns();
    derived();
    double tune_ms = (now_ns() - start) / 1e6, plain_us = gpu_us(call.stream, original);
    gains found = {plain_us / gpu_us(call.stream, derived),
                   plain_us / gpu_us(call.stream, [&] { check(gridtune_launch(handle, &call)); })};
    std::printf("%-12s %10.1f %9.2f %13.2f %9.0f\n", kernel->name, plain_us, found.derived,
                found.written, tune_ms);
    return found;
}

static void built_in_kernels()
{
    gridtune *tuner = open_tuner();
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    gains logs = {0, 0};
    std::printf("kernel         plain us   derived  hand-written   tune ms\n");
    for (const suite_kernel *kernel : suite_kernels) {
        suite_problem problem;
        if (!suite_problem_make(&problem, kernel, kernel->usual))
            throw std::runtime_error(problem.error);
        problem.call.stream = stream;
        gains found = built_in_kernel(tuner, kernel, problem);
        logs = {logs.derived + std::log(found.derived), logs.written + std::log(found.written)};
        suite_problem_free(&problem);
    }
    std::printf("Geometric means: derived %.2f, hand-written %.2f; %.0f%% of the logarithm\n",
                std::exp(logs.derived / SUITE_KERNEL_COUNT),
                std::exp(logs.written / SUITE_KERNEL_COUNT), 100 * logs.derived / logs.written);
    gridtune_close(tuner);
}

int main()
{
    return run_benchmark([] {
        std::setvbuf(stdout, nullptr, _IOLBF, 0);
        print_device();
        small_kernel();
        built_in_kernels();
    });
}
