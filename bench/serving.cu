// What serving costs: a lookup, a launch against a raw one, and a start with 100 kernels.
#include "library.cuh"

#include <array>
#include <cuda.h>
#include <dlfcn.h>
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

static void time_first_start(const char *label, const char *cache, int *out)
{
    double start = now_ns();
    gtune::tuner tuner(options_for(cache, GRIDTUNE_MODE_TUNE));
    std::vector<counter> kernels = register_all(tuner);
    for (const counter &kernel : kernels)
        kernel.tune(items, 0, items, gtune::out(out, items));
    std::printf("a first start with %d kernels at quick effort, %s: %.0f ms\n", kernel_count, label,
                (now_ns() - start) / 1e6);
    kernels[0].tune({items, 2}, 0, items, gtune::out(out, items));
}

static void fill_cache(const char *cache)
{
    print_device();
    int *out = start_cuda();
    time_first_start("stored", cache, out);
    time_first_start("with no cache", GRIDTUNE_NO_CACHE, out);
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
    std::printf("a cached start with %d kernels: %.2f ms, of which %.2f ms up to the first\n",
                kernel_count, (now_ns() - start) / 1e6, (first - start) / 1e6);
}

// The size changes at every call, so that nothing can be hoisted or remembered.
static void time_lookups(const char *label, gridtune_kernel *kernel, gtune::extent size,
                         int64_t key = 0, int calls = 1000000)
{
    gridtune_call call = gtune::call(size, 0);
    call.keys[0] = key;
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    std::vector<double> rounds(21);
    size_t before = allocations;
    for (double &round : rounds) {
        int failures = 0;
        double start = now_ns();
        for (int i = 0; i < calls; i++) {
            call.extent[0] = size.x + i % 256;
            failures |= gridtune_lookup(kernel, &call, &plan);
        }
        gtune::check(gridtune_status(failures));
        round = (now_ns() - start) / calls;
    }
    size_t made = allocations - before;
    std::printf("lookup, %s (%s): %.1f ns, %zu allocations\n", label,
                gridtune_origin_name(plan.origin), median(rounds), made);
}

// Bursts are short enough that the queue never fills, so this is the host's time alone.
template <class Launch> static double time_burst(Launch launch)
{
    constexpr int launches = 100;
    check(cudaDeviceSynchronize());
    double start = now_ns();
    for (int i = 0; i < launches; i++)
        launch();
    return (now_ns() - start) / launches;
}

static void time_launches(const char *label, gridtune_kernel *kernel, int *out)
{
    int n = items;
    void *args[] = {&n, &out};
    gridtune_buffer written = gridtune_out(out, n, GRIDTUNE_I32);
    gridtune_call call = gridtune_call_1d(n, args, &written, 1, 0);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    gtune::check(gridtune_lookup(kernel, &call, &plan));
    gtune::check(gridtune_launch(kernel, &call));

    auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
    cudaFunction_t function;
    check(cudaGetFuncBySymbol(&function, (const void *)functions[0]));
    auto time_raw = [&](CUfunction handle) {
        return time_burst([&] {
            check(cudaError_t(
                launch(handle, plan.grid.x, 1, 1, plan.block.x, 1, 1, 0, 0, args, nullptr)));
        });
    };
    std::vector<double> raw(501), by_kernel(raw.size()), served(raw.size());
    size_t made = 0;
    for (size_t round = 0; round < raw.size(); round++) {
        raw[round] = time_raw(function);
        by_kernel[round] = time_raw(CUfunction(plan.function));
        size_t before = allocations;
        served[round] = time_burst([&] { gtune::check(gridtune_launch(kernel, &call)); });
        made += allocations - before;
    }
    std::printf("launch, %s: %.0f ns, %zu allocations; %.3f times cuLaunchKernel of a CUfunction, "
                "%.3f of a CUkernel\n",
                label, median(served), made, median(served) / median(raw),
                median(served) / median(by_kernel));
}

static void time_serving(const char *cache)
{
    int *out = start_cuda();
    gtune::tuner tuner(options_for(cache, GRIDTUNE_MODE_CACHED));
    gridtune_kernel *kernel = register_one(tuner, 0).get();
    time_lookups("the tuned size", kernel, items);
    time_lookups("twice that", kernel, 2 * items);
    time_lookups("100 times that", kernel, 100 * items);
    time_lookups("a 2-D extent", kernel, {items, 2});
    time_lookups("twice that", kernel, {2 * items, 4});
    time_launches("cached mode", kernel, out);
    gtune::tuner online(options_for(cache, GRIDTUNE_MODE_ONLINE));
    time_launches("online mode, settled", register_one(online, 0).get(), out);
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
    time_lookups("one of those keys", kernel, items, key_count / 2, 1000);
    time_lookups("another key", kernel, items, 2 * key_count, 1000);
}

// Each step has a process of its own, so that it starts cold.
int main()
{
    char cache[] = "/tmp/gridtune-serving-XXXXXX";
    close(mkstemp(cache));
    unsetenv("GRIDTUNE_CACHE");
    int status = 0;
    for (auto step : {fill_cache, time_cached_start, time_cached_start, time_cached_start,
                      time_serving, time_many_keys}) {
        if (status == 0 && fork() == 0)
            return run_benchmark([&] { step(cache); });
        wait(&status);
    }
    unlink(cache);
    return status != 0;
}
