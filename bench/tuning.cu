// What a tune costs and delivers, on kernels that are not in the suite. The judge is a loop of
// launches as a program makes them, under a timer of its own. It uses the public API alone, so it
// also links against an earlier release.
#include "tuning_kernels.cuh"

#include <atomic>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <string>
#include <thread>

constexpr int seeds = 5;

// GRIDTUNE_WARM_L2, which `--warm-l2` gives to the kernels whose loops do find their data there.
constexpr unsigned warm_l2_flag = 1 << 13;
static unsigned warm_flags;

// A tuner whose cache is a file in a new directory.
struct fresh_tuner {
    std::string directory = (std::filesystem::temp_directory_path() / "tuning-XXXXXX").string();
    gridtune *tuner = nullptr;

    explicit fresh_tuner(uint64_t seed = 1)
    {
        if (!mkdtemp(directory.data()))
            throw std::runtime_error("cannot make a directory for the cache");
        std::string cache = directory + "/cache.db";
        gridtune_options options = GRIDTUNE_OPTIONS_INIT;
        options.cache = cache.c_str();
        options.seed = seed;
        options.log_level = GRIDTUNE_LOG_ERROR;
        gtune::check(gridtune_open(&options, &tuner));
    }
    ~fresh_tuner()
    {
        gridtune_close(tuner);
        std::filesystem::remove_all(directory);
    }
    gridtune_kernel *add(gridtune_kernel_desc desc, const std::string &tag = "")
    {
        gridtune_kernel *kernel;
        desc.tag = tag.c_str();
        gtune::check(gridtune_register(tuner, &desc, &kernel));
        return kernel;
    }
};

// The result, with elapsed_ms from this program's clock.
static gridtune_result tune(gridtune_kernel *kernel, workload &work, double budget_ms = 0)
{
    gridtune_result result = GRIDTUNE_RESULT_INIT;
    gridtune_tune_options options = GRIDTUNE_TUNE_OPTIONS_INIT;
    options.result = &result;
    options.budget_ms = budget_ms;
    work.prepare_step();
    check(cudaStreamSynchronize(work.call.stream));
    double start = now_ns();
    gtune::check(gridtune_tune(kernel, &work.call, &options));
    result.elapsed_ms = (now_ns() - start) / 1e6;
    return result;
}

// Keeps the stream busy, so that a whole loop is queued before any of it starts.
__global__ void hold(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

// The time of one step of the program's loop; without a configuration, of a step with no launch.
static double step_us(gridtune_kernel *kernel, workload &work, const gridtune_config *config,
                      int steps)
{
    constexpr int untimed_steps = 4, cycles_a_step = 16000;
    cudaStream_t stream = work.call.stream;
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    hold<<<1, 1, 0, stream>>>((steps + untimed_steps) * cycles_a_step);
    for (int step = -untimed_steps; step < steps; step++) {
        if (step == 0)
            check(cudaEventRecord(start, stream));
        work.prepare_step();
        if (config)
            gtune::check(gridtune_launch_config(kernel, &work.call, config));
    }
    check(cudaEventRecord(stop, stream));
    check(cudaEventSynchronize(stop));
    float ms;
    check(cudaEventElapsedTime(&ms, start, stop));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    return 1e3 * ms / steps;
}

static std::vector<gridtune_config> candidates(gridtune_kernel *kernel, workload &work)
{
    size_t count;
    gtune::check(gridtune_candidates(kernel, &work.call, nullptr, 0, &count));
    std::vector<gridtune_config> configs(count);
    gtune::check(gridtune_candidates(kernel, &work.call, configs.data(), count, &count));
    return configs;
}

// The fastest few of a pass over every candidate.
static std::vector<gridtune_config> fastest(gridtune_kernel *kernel, workload &work)
{
    std::vector<std::pair<double, gridtune_config>> timed;
    for (const gridtune_config &config : candidates(kernel, work))
        timed.emplace_back(step_us(kernel, work, &config, 12), config);
    std::sort(timed.begin(), timed.end(), [](auto &a, auto &b) { return a.first < b.first; });
    std::vector<gridtune_config> best;
    for (size_t i = 0; i < timed.size() && i < 8; i++)
        best.push_back(timed[i].second);
    return best;
}

// Each configuration's time for a launch, from interleaved rounds.
static std::vector<double> race_us(gridtune_kernel *kernel, workload &work,
                                   const std::vector<gridtune_config> &configs)
{
    constexpr int rounds = 5, steps = 64;
    std::vector<std::vector<double>> samples(configs.size());
    for (int round = 0; round < rounds; round++) {
        double rest_us = step_us(kernel, work, nullptr, steps);
        for (size_t i = 0; i < configs.size(); i++)
            samples[i].push_back(step_us(kernel, work, &configs[i], steps) - rest_us);
    }
    std::vector<double> times;
    for (const std::vector<double> &own : samples)
        times.push_back(median(own));
    return times;
}

static double geometric_mean(const std::vector<double> &values)
{
    double sum = 0;
    for (double value : values)
        sum += std::log(value);
    return std::exp(sum / values.size());
}

static double largest(const std::vector<double> &values)
{
    return *std::max_element(values.begin(), values.end());
}

struct scores {
    std::vector<double> tune_ms, regret;
};

static void judge(workload &work, scores &all)
{
    std::vector<gridtune_config> configs;
    std::vector<double> tune_ms, read_us, claimed, claimed_cold, delivered, regret;
    int final_count = 0;
    for (int seed = 1; seed <= seeds; seed++) {
        fresh_tuner tuner(seed);
        tune(tuner.add(work.desc, "creates the cache"), work, 1e-3);
        gridtune_result result = tune(tuner.add(work.desc), work);
        configs.push_back(result.config);
        tune_ms.push_back(result.elapsed_ms);
        read_us.push_back(1e3 * result.time_ms);
        claimed.push_back(result.baseline_ms / result.time_ms);
        claimed_cold.push_back(result.cold_ms > 0 ? result.cold_baseline_ms / result.cold_ms : 1);
        final_count += result.outcome == GRIDTUNE_OUTCOME_TUNED;
    }
    fresh_tuner tuner;
    gridtune_kernel *kernel = tuner.add(work.desc);
    gtune::check(gridtune_baseline(kernel, &configs.emplace_back()));
    for (const gridtune_config &config : fastest(kernel, work))
        configs.push_back(config);
    std::vector<double> times = race_us(kernel, work, configs);
    double best_us = *std::min_element(times.begin(), times.end());
    for (int i = 0; i < seeds; i++) {
        delivered.push_back(times[seeds] / times[i]);
        regret.push_back(times[i] / best_us);
    }
    times.resize(seeds);
    std::printf(
        "| %s | %zu | %.1f | %d of %d | %.2f | %.2f | %.2f | %.2f | %.2f | %.2f | %.3f | %.3f |\n",
        work.desc.name, candidates(kernel, work).size(), median(tune_ms), final_count, seeds,
        median(read_us), median(times), median(claimed), median(claimed_cold), median(delivered),
        *std::min_element(delivered.begin(), delivered.end()), geometric_mean(regret),
        largest(regret));
    all.tune_ms.insert(all.tune_ms.end(), tune_ms.begin(), tune_ms.end());
    all.regret.insert(all.regret.end(), regret.begin(), regret.end());
}

struct online_run {
    gridtune_config winner;
    int launches;         // until it settled
    double worst_step_us; // the mean over the slowest window of launches
};

// The program's loop with no tune call, until online tuning has settled.
static online_run learn(workload work, uint64_t seed)
{
    constexpr int window = 10000, most_windows = 30;
    bool settled = false;
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.mode = GRIDTUNE_MODE_ONLINE;
    options.cache = GRIDTUNE_NO_CACHE;
    options.seed = seed;
    options.log_level = GRIDTUNE_LOG_INFO;
    options.log_user = &settled;
    options.log = [](void *flag, gridtune_log_level, const char *message) noexcept {
        *static_cast<bool *>(flag) |= std::strstr(message, "settled") != nullptr;
    };
    gridtune *tuner;
    gridtune_kernel *kernel;
    work.desc.flags |= GRIDTUNE_ONLINE;
    gtune::check(gridtune_open(&options, &tuner));
    gtune::check(gridtune_register(tuner, &work.desc, &kernel));

    online_run run = {};
    for (int windows = 0; windows < most_windows && !settled; windows++) {
        double start = now_ns();
        for (int step = 0; step < window; step++, run.launches += !settled)
            gtune::check(gridtune_launch(kernel, &work.call));
        check(cudaStreamSynchronize(work.call.stream));
        run.worst_step_us = std::max(run.worst_step_us, (now_ns() - start) / 1e3 / window);
    }
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    gtune::check(gridtune_lookup(kernel, &work.call, &plan));
    run.winner = *plan.config;
    gridtune_close(tuner);
    return run;
}

// With the best configuration as the baseline, all that a window takes beyond it is overhead.
static double online_overhead(workload work, const gridtune_config &best)
{
    constexpr int steps = 10000;
    fresh_tuner tuner;
    work.desc.baseline = best;
    gridtune_kernel *kernel = tuner.add(work.desc);
    double start = now_ns();
    for (int step = 0; step < steps; step++)
        gtune::check(gridtune_launch(kernel, &work.call));
    check(cudaStreamSynchronize(work.call.stream));
    double plain_us = (now_ns() - start) / 1e3 / steps;
    return learn(work, 1).worst_step_us / plain_us - 1;
}

static void judge_online(workload work)
{
    std::vector<gridtune_config> configs;
    std::vector<double> launches, regret;
    for (int seed = 1; seed <= seeds; seed++) {
        online_run run = learn(work, seed);
        configs.push_back(run.winner);
        launches.push_back(run.launches);
    }
    fresh_tuner tuner;
    gridtune_kernel *kernel = tuner.add(work.desc);
    for (const gridtune_config &config : fastest(kernel, work))
        configs.push_back(config);
    std::vector<double> times = race_us(kernel, work, configs);
    size_t best = std::min_element(times.begin(), times.end()) - times.begin();
    for (int i = 0; i < seeds; i++)
        regret.push_back(times[i] / times[best]);
    std::printf("| %s | %.2f | %.0f | %.3f | %.3f | %.1f%% |\n", work.desc.name, times[best],
                median(launches), geometric_mean(regret), largest(regret),
                100 * online_overhead(work, configs[best]));
}

static void online(cudaStream_t stream)
{
    std::printf("| Online | Best (µs) | Launches to settle | Regret | Worst | Overhead |\n"
                "| --- | --- | --- | --- | --- | --- |\n");
    judge_online(decay("decay in place, 3M", 3000000, stream));
    judge_online(affine("bf16 in place", GRIDTUNE_INOUT, stream));
    judge_online(dot(stream));
    judge_online(blur(stream));
}

static void first_start(cudaStream_t stream)
{
    constexpr int kernels = 100;
    workload work = scaling(stream);
    work.desc.flags |= warm_flags;
    double start = now_ns();
    fresh_tuner tuner;
    for (int i = 0; i < kernels; i++)
        tune(tuner.add(work.desc, std::to_string(i)), work);
    std::printf("A first start with %d kernels: %.0f ms\n", kernels, (now_ns() - start) / 1e6);
}

static void report(const char *what, const gridtune_result &result)
{
    std::printf("%s: %s in %.1f ms, %llu of %llu tried, %llu launches, claims %.2f\n", what,
                gridtune_outcome_name(result.outcome), result.elapsed_ms,
                (unsigned long long)result.tried, (unsigned long long)result.candidates,
                (unsigned long long)result.launches,
                result.time_ms > 0 ? result.baseline_ms / result.time_ms : 1);
}

// Another thread launches `other` on its own stream throughout the tune.
static void beside(const char *what, workload work, workload other)
{
    fresh_tuner tuner;
    gridtune_kernel *kernel = tuner.add(work.desc), *busy = tuner.add(other.desc, "busy");
    std::atomic<bool> done{false};
    std::thread launching([&] {
        while (!done) {
            for (int i = 0; i < 200; i++)
                gridtune_launch(busy, &other.call);
            cudaStreamSynchronize(other.call.stream);
        }
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    gridtune_result result = tune(kernel, work);
    done = true;
    launching.join();
    report(what, result);
}

// Each thread tunes a kernel, and then launches it until all have tuned.
static void threads_start_together()
{
    constexpr int count = 8;
    fresh_tuner tuner;
    std::vector<workload> works;
    std::vector<gridtune_kernel *> kernels;
    for (int i = 0; i < count; i++) {
        cudaStream_t stream;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        works.push_back(decay("decay", 3000000, stream));
        kernels.push_back(tuner.add(works[i].desc, std::to_string(i)));
    }
    std::atomic<int> tuned{0}, final_count{0};
    std::vector<std::thread> threads;
    for (int i = 0; i < count; i++)
        threads.emplace_back([&, i] {
            final_count += tune(kernels[i], works[i]).outcome == GRIDTUNE_OUTCOME_TUNED;
            for (tuned++; tuned < count; cudaStreamSynchronize(works[i].call.stream))
                for (int step = 0; step < 50; step++)
                    gridtune_launch(kernels[i], &works[i].call);
        });
    for (std::thread &thread : threads)
        thread.join();
    std::printf("%d threads that tune and then work: %d final\n", count, final_count.load());
}

static void budgets(cudaStream_t stream, cudaStream_t other)
{
    fresh_tuner tuner;
    workload work = scaling(stream);
    gridtune_kernel *kernel = tuner.add(work.desc);
    hold<<<1, 1, 0, other>>>(600000000);
    report("Beside one thread that runs for 0.3 s", tune(kernel, work));
    check(cudaStreamSynchronize(other));

    std::vector<int> values(2048);
    for (size_t i = 0; i < values.size(); i++)
        values[i] = int(i);
    gridtune_axis axis = gridtune_axis_of("unused", values.data(), values.size());
    workload wide = decay("wide", 3000000, stream);
    wide.desc.axes = &axis;
    wide.desc.axis_count = 1;
    wide.desc.prepare = [](const gridtune_call *, gridtune_plan *) noexcept { return 1; };
    report("A budget of 5 ms in a huge space", tune(tuner.add(wide.desc), wide, 5));

    workload slow = waiting(stream);
    report("A 20 ms kernel with nothing to win", tune(tuner.add(slow.desc), slow));

    workload large = decay("large", 1 << 28, stream);
    kernel = tuner.add(large.desc);
    size_t free_bytes, total_bytes;
    void *rest;
    check(cudaMemGetInfo(&free_bytes, &total_bytes));
    check(cudaMalloc(&rest, free_bytes - (1 << 28)));
    report("A budget of 50 ms, with 1 GiB in place and 0.25 GiB free", tune(kernel, large, 50));
    check(cudaFree(rest));
}

static void measure()
{
    print_device();
    cudaStream_t stream, other;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    first_start(stream);

    std::printf("| Kernel | Candidates | Tune (ms) | Final | Read (µs) | True (µs) | Claimed "
                "| Cold | Delivered | Least | Regret | Worst |\n|");
    for (int column = 0; column < 12; column++)
        std::printf(" --- |");
    std::printf("\n");
    scores all, cold;
    for (workload &work : warm_workloads(stream)) {
        work.desc.flags |= warm_flags;
        judge(work, all);
    }
    std::printf("| **All** | | **%.1f** | | | | | | | | **%.3f** | **%.3f** |\n",
                median(all.tune_ms), geometric_mean(all.regret), largest(all.regret));
    for (workload &work : cold_workloads(stream))
        judge(work, cold);

    online(stream);

    beside("Beside a stream that fills the GPU", decay("decay", 3000000, stream), escape(other));
    beside("Beside a stream of short kernels", decay("decay", 3000000, stream),
           decay("decay", 3000000, other));
    threads_start_together();
    budgets(stream, other);
}

int main(int argc, char **argv)
{
    if (argc > 1 && std::strcmp(argv[1], "--warm-l2") == 0)
        warm_flags = warm_l2_flag;
    return run_benchmark(measure);
}
