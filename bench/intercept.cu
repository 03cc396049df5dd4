// What `gridtune run` adds to a launch; bench/intercept.sh runs this in each mode. Batches through
// the intercepted function alternate with batches straight to the driver, so that the machine's
// drift cancels.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cuda.h>
#include <dlfcn.h>
#include <vector>

enum { BATCH = 200, ROUNDS = 150, HOST_WORK_BYTES = 8 << 20 };

// Its one large block leaves the GPU idle, so a variant wins.
__global__ void served(unsigned *out, int rounds)
{
    unsigned value = blockIdx.x * blockDim.x + threadIdx.x, *mine = out + value;
    for (int round = 0; round < rounds; round++)
        value = (value ^ value >> 7) * 2654435761u + 1;
    *mine = value;
}

// It writes nothing, so it is never tuned.
__global__ void passed_on(unsigned *, int) {}

static double now_ns()
{
    return std::chrono::duration<double, std::nano>(
               std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

static double median(std::vector<double> values)
{
    std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
    return values[values.size() / 2];
}

using launcher = decltype(&cuLaunchKernel);

static launcher launcher_in(const char *library)
{
    void *handle = dlopen(library, RTLD_NOW);
    return handle ? (launcher)dlsym(handle, "cuLaunchKernel") : nullptr;
}

// As when the host works between launches, which then find the processor's caches cold.
static void work_on_host()
{
    static volatile char bytes[HOST_WORK_BYTES];
    for (size_t i = 0; i < sizeof bytes; i += 64)
        bytes[i] = bytes[i] + 1;
}

// Each round takes both orders, since the two launches of a pair need not take equally long.
static double added_when_cold_ns(const launcher ways[2], CUfunction function, void **args)
{
    std::vector<double> added_ns;
    for (int round = 0; round < ROUNDS; round++) {
        double queued_ns[2] = {};
        for (int way : {round % 2, 1 - round % 2, 1 - round % 2, round % 2}) {
            work_on_host();
            cudaDeviceSynchronize();
            double start = now_ns();
            ways[way](function, 1, 1, 1, 1024, 1, 1, 0, nullptr, args, nullptr);
            queued_ns[way] += now_ns() - start;
        }
        added_ns.push_back((queued_ns[1] - queued_ns[0]) / 2);
    }
    return median(added_ns);
}

static void measure(const char *name, const void *kernel, void **args)
{
    launcher ways[] = {launcher_in("libgridtune-driver.so"), launcher_in("libcuda.so.1")};
    ways[0] = ways[0] ? ways[0] : ways[1];
    CUfunction function;
    cudaGetFuncBySymbol(&function, kernel);
    double start = now_ns();
    ways[1](function, 1, 1, 1, 1024, 1, 1, 0, nullptr, args, nullptr);
    double first_ns = now_ns() - start;
    cudaDeviceSynchronize();

    std::vector<double> added_ns, slowdowns;
    for (int round = 0; round < ROUNDS; round++) {
        double queued_ns[2], done_ns[2];
        for (int way : {round % 2, 1 - round % 2}) {
            start = now_ns();
            for (int i = 0; i < BATCH; i++)
                ways[way](function, 1, 1, 1, 1024, 1, 1, 0, nullptr, args, nullptr);
            queued_ns[way] = now_ns() - start;
            cudaDeviceSynchronize();
            done_ns[way] = now_ns() - start;
        }
        added_ns.push_back((queued_ns[1] - queued_ns[0]) / BATCH);
        slowdowns.push_back(done_ns[1] / done_ns[0]);
    }
    printf("  %-10s first launch %6.2f ms; a launch %+5.0f ns, or %+5.0f ns after host work; "
           "time to finish %+5.1f%%\n",
           name, first_ns / 1e6, median(added_ns), added_when_cold_ns(ways, function, args),
           100 * (median(slowdowns) - 1));
}

int main()
{
    unsigned *out;
    int rounds = 200;
    cudaMalloc(&out, 1024 * sizeof *out);
    void *args[] = {&out, &rounds};
    measure("served", (const void *)served, args);
    measure("passed on", (const void *)passed_on, args);
    return cudaGetLastError() != cudaSuccess;
}
