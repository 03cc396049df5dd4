// What serving costs: a lookup, a launch against a raw one, and a start with 100 kernels.
#include "library.cuh"

#include <array>
#include <cmath>
#include <cuda.h>
#include <dlfcn.h>
#include <functional>
#include <random>
#include <sqlite3.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

constexpr int kernel_count = 100, items = 20000, key_count = 40000;

// The linker sends this program's allocations through here, the library's among them.
static size_t allocations;
extern "C" {
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__wrap_malloc(size_t size)
{
    return allocations++, __real_malloc(size);
}
void *__wrap_calloc(size_t count, size_t size)
{
    return allocations++, __real_calloc(count, size);
}
void *__wrap_realloc(void *old, size_t size)
{
    return allocations++, __real_realloc(old, size);
}
}

template <int Offset> __global__ void count_up(int n, int *out)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        out[i] = i + Offset;
}

using counter = gtune::kernel<int, int *>;

template <int... Offset> static auto list_kernels(std::integer_sequence<int, Offset...>)
{
    return std::array<counter::function, kernel_count>{count_up<Offset>...};
}
static const auto functions = list_kernels(std::make_integer_sequence<int, kernel_count>());

static counter register_one(gtune::tuner &tuner, int i)
{
    return counter(tuner, ("count_up" + std::to_string(i)).c_str(), functions[i], 256,
                   GRIDTUNE_GRID_STRIDE | GRIDTUNE_ONLINE);
}

static std::vector<counter> register_all(gtune::tuner &tuner)
{
    std::vector<counter> kernels;
    for (int i = 0; i < kernel_count; i++)
        kernels.push_back(register_one(tuner, i));
    return kernels;
}

// Loads the kernels, which a program pays for with or without gridtune, and gives their output.
static int *start_cuda()
{
    int *out;
    check(cudaMalloc(&out, items * sizeof *out));
    cudaFuncAttributes loaded;
    for (counter::function function : functions)
        check(cudaFuncGetAttributes(&loaded, function));
    return out;
}

static gridtune_options options_for(const char *cache, gridtune_mode mode)
{
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.cache = cache;
    options.mode = mode;
    options.effort = GRIDTUNE_EFFORT_QUICK;
    options.require_cache = 1;
    return options;
}

static const char *name_of(const char *cache)
{
    return std::string(cache) == GRIDTUNE_NO_CACHE ? "with no cache" : "stored";
}

static void time_first_start(const char *cache)
{
    int *out = start_cuda();
    double start = now_ns();
    gtune::tuner tuner(options_for(cache, GRIDTUNE_MODE_TUNE));
    std::vector<counter> kernels = register_all(tuner);
    for (const counter &kernel : kernels)
        kernel.tune(items, 0, items, gtune::out(out, items));
    std::printf("a first start with %d kernels at quick effort, %s: %.0f ms\n", kernel_count,
                name_of(cache), (now_ns() - start) / 1e6);
    kernels[0].tune({items, 2}, 0, items, gtune::out(out, items));
}

static void time_cached_start(const char *cache)
{
    start_cuda();
    double start = now_ns();
    gtune::tuner tuner(options_for(cache, GRIDTUNE_MODE_CACHED));
    register_one(tuner, 0);
    double first = now_ns();
    for (int i = 1; i < kernel_count; i++)
        register_one(tuner, i);
    std::printf("a cached start with %d kernels, %s: %.2f ms, of which %.2f ms up to the first\n",
                kernel_count, name_of(cache), (now_ns() - start) / 1e6, (first - start) / 1e6);
}

// One of several things that are timed in turn, so that a change of the host's speed hits them all.
struct contender {
    const char *label;
    std::function<double()> time_round;
    std::vector<double> times = {};
    size_t allocations = 0;
};

// The order changes at every round, so that none always follows the same other.
static void interleave(std::vector<contender> &contenders, int rounds)
{
    std::vector<contender *> order;
    for (contender &each : contenders)
        order.push_back(&each);
    std::mt19937 random;
    for (int round = 0; round < rounds; round++) {
        std::shuffle(order.begin(), order.end(), random);
        for (contender *each : order) {
            size_t before = allocations;
            double time = each->time_round();
            each->allocations += allocations - before;
            each->times.push_back(time);
        }
    }
}

// The size changes at every call, so that nothing can be hoisted or remembered.
static contender lookups(const char *label, gridtune_kernel *kernel, gtune::extent size,
                         gridtune_origin origin, int64_t key = 0)
{
    return {label, [=] {
                constexpr unsigned calls = 50000;
                gridtune_call call = gtune::call(size, 0);
                call.keys[0] = key;
                gridtune_plan plan = GRIDTUNE_PLAN_INIT;
                int failures = 0;
                double start = now_ns();
                for (unsigned i = 0; i < calls; i++) {
                    call.extent[0] = size.x + i % 256;
                    failures |= gridtune_lookup(kernel, &call, &plan);
                }
                double time = (now_ns() - start) / calls;
                gtune::check(gridtune_status(failures));
                if (plan.origin != origin)
                    throw std::runtime_error(std::string(label) + " was served otherwise");
                return time;
            }};
}

static void time_lookups(std::vector<contender> contenders, int rounds)
{
    interleave(contenders, rounds);
    for (contender &each : contenders) {
        std::sort(each.times.begin(), each.times.end());
        std::printf("lookup, %s: %.1f ns (p10 %.1f, p90 %.1f), %zu allocations\n", each.label,
                    median(each.times), each.times[rounds / 10], each.times[rounds * 9 / 10],
                    each.allocations);
    }
}

// Bursts are so short that the queue never fills, and that the host's speed seldom changes within a
// round. The first launch after a wait is slower, and is not timed.
template <class Launch> static contender bursts(const char *label, Launch launch)
{
    return {label, [=] {
                constexpr int launches = 10;
                check(cudaDeviceSynchronize());
                launch();
                double start = now_ns();
                for (int i = 0; i < launches; i++)
                    launch();
                return (now_ns() - start) / launches;
            }};
}

// The median of the rounds' ratios, and half the width of its 95% confidence interval.
static void print_ratio(const contender &of, const contender &to)
{
    std::vector<double> ratios;
    for (size_t round = 0; round < of.times.size(); round++)
        ratios.push_back(of.times[round] / to.times[round]);
    std::sort(ratios.begin(), ratios.end());
    size_t middle = ratios.size() / 2, reach = size_t(std::sqrt(ratios.size()));
    std::printf("; %.3f +- %.3f of %s", ratios[middle],
                (ratios[middle + reach] - ratios[middle - reach]) / 2, to.label);
}

static void time_launches(gridtune_kernel *cached, gridtune_kernel *online, int *out)
{
    int n = items;
    void *args[] = {&n, &out};
    gridtune_buffer written = gridtune_out(out, n, GRIDTUNE_I32);
    gridtune_call call = gridtune_call_1d(n, args, &written, 1, 0);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    gtune::check(gridtune_lookup(cached, &call, &plan));
    gtune::check(gridtune_launch(online, &call));

    auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
    cudaFunction_t function;
    check(cudaGetFuncBySymbol(&function, (const void *)functions[0]));
    auto raw = [&](CUfunction handle) {
        return [&, handle] {
            check(cudaError_t(
                launch(handle, plan.grid.x, 1, 1, plan.block.x, 1, 1, 0, 0, args, nullptr)));
        };
    };
    auto served = [&](gridtune_kernel *kernel) {
        return [&, kernel] { gtune::check(gridtune_launch(kernel, &call)); };
    };
    std::vector<contender> contenders = {
        bursts("a CUfunction", raw(function)),
        bursts("a CUkernel", raw(CUfunction(plan.function))),
        bursts("the CUfunction again, to show the noise", raw(function)),
        bursts("cached mode", served(cached)),
        bursts("online mode, settled", served(online)),
    };
    interleave(contenders, 5001);
    for (const contender &each : contenders) {
        std::printf("launch, %s: %.0f ns, %zu allocations", each.label, median(each.times),
                    each.allocations);
        print_ratio(each, contenders[0]);
        print_ratio(each, contenders[1]);
        std::printf("\n");
    }
}

static void time_serving(const char *cache)
{
    print_device();
    int *out = start_cuda();
    gtune::tuner tuner(options_for(cache, GRIDTUNE_MODE_CACHED));
    gridtune_kernel *kernel = register_one(tuner, 0).get();
    time_lookups({lookups("1-D, exact", kernel, items, GRIDTUNE_ORIGIN_EXACT),
                  lookups("1-D, nearest", kernel, 2 * items, GRIDTUNE_ORIGIN_NEAREST),
                  lookups("1-D, baseline", kernel, 100 * items, GRIDTUNE_ORIGIN_BASELINE),
                  lookups("2-D, exact", kernel, {items, 2}, GRIDTUNE_ORIGIN_EXACT),
                  lookups("2-D, nearest", kernel, {2 * items, 4}, GRIDTUNE_ORIGIN_NEAREST),
                  lookups("2-D, baseline", kernel, {items, 1000}, GRIDTUNE_ORIGIN_BASELINE)},
                 201);
    gtune::tuner online(options_for(cache, GRIDTUNE_MODE_ONLINE));
    time_launches(kernel, register_one(online, 0).get(), out);
}

// Copies of one winner, because tuning them all would take minutes.
static void add_keys(const char *cache)
{
    std::string sql =
        "CREATE TEMP TABLE copies AS WITH RECURSIVE keys(key) AS (SELECT 1 UNION ALL SELECT key + 1"
        " FROM keys LIMIT " +
        std::to_string(key_count) +
        ") SELECT winners.* FROM winners, keys"
        " WHERE kernel = 'count_up1'; UPDATE copies SET id = NULL, key_0 = rowid;"
        "INSERT INTO winners SELECT * FROM copies";
    sqlite3 *connection;
    sqlite3_open(cache, &connection);
    int code = sqlite3_exec(connection, sql.c_str(), nullptr, nullptr, nullptr);
    sqlite3_close(connection);
    if (code != SQLITE_OK)
        throw std::runtime_error(sqlite3_errstr(code));
}

static void time_many_keys(const char *cache)
{
    add_keys(cache);
    start_cuda();
    double start = now_ns();
    gtune::tuner tuner(options_for(cache, GRIDTUNE_MODE_CACHED));
    gridtune_kernel *kernel = register_one(tuner, 1).get();
    std::printf("a cached start with %d keys: %.0f ms\n", key_count, (now_ns() - start) / 1e6);
    time_lookups({lookups("one of those keys", kernel, items, GRIDTUNE_ORIGIN_EXACT, key_count / 2),
                  lookups("another key", kernel, items, GRIDTUNE_ORIGIN_BASELINE, 2 * key_count)},
                 21);
}

// Each step has a process of its own, so that it starts cold.
int main()
{
    char cache[] = "/tmp/gridtune-serving-XXXXXX";
    close(mkstemp(cache));
    unsetenv("GRIDTUNE_CACHE");
    const std::pair<void (*)(const char *), const char *> steps[] = {
        {time_first_start, cache},  {time_first_start, GRIDTUNE_NO_CACHE},
        {time_cached_start, cache}, {time_cached_start, GRIDTUNE_NO_CACHE},
        {time_cached_start, cache}, {time_cached_start, cache},
        {time_serving, cache},      {time_many_keys, cache}};
    int status = 0;
    for (const auto &step : steps) {
        if (status == 0 && fork() == 0)
            return run_benchmark([&] { step.first(step.second); });
        wait(&status);
    }
    unlink(cache);
    return status != 0;
}
