// A program for `gridtune run` that knows nothing of gridtune. `launch_ways WAY...` launches one
// kernel in each of those ways, and checks every result.
#include "sources/ways_kernel.cuh"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define CHECK(call) require((int)(call) == 0, #call)

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
}

enum { BLOCKS = 2, THREADS = 1024, ITEMS = BLOCKS * THREADS, ROUNDS = 2000 };
static const unsigned odd_number = 2654435761u;

struct problem {
    sources in;
    unsigned *out;
    int rounds = ROUNDS;
    void *args[3] = {&in, &out, &rounds};

    problem()
    {
        std::vector<unsigned> values(ITEMS);
        for (unsigned i = 0; i < ITEMS; i++)
            values[i] = i;
        size_t bytes = ITEMS * sizeof(unsigned);
        void *arrays[2];
        CHECK(cudaMallocManaged(&arrays[0], bytes));
        CHECK(cudaMallocAsync(&arrays[1], bytes, 0));
        CHECK(cudaMalloc(&in.table, sizeof arrays));
        CHECK(cudaMallocPitch(&in.pitched, &in.pitch, 256, ITEMS / 64));
        CHECK(cudaMalloc(&out, bytes));
        CHECK(cudaMemset(out, 0, bytes));
        for (void *array : arrays)
            CHECK(cudaMemcpy(array, values.data(), bytes, cudaMemcpyDefault));
        CHECK(cudaMemcpy((void *)in.table, arrays, sizeof arrays, cudaMemcpyDefault));
        CHECK(cudaMemcpy2D((void *)in.pitched, in.pitch, values.data(), 256, 256, ITEMS / 64,
                           cudaMemcpyDefault));
        CHECK(cudaMemcpyToSymbol(multiplier, &odd_number, sizeof odd_number));
        CHECK(cudaDeviceSynchronize());
    }

    void launch(cudaStream_t stream = 0)
    {
        mix<<<BLOCKS, THREADS, 0, stream>>>(in, out, rounds);
        CHECK(cudaGetLastError());
    }

    // In the stream's order alone, so that a variant on another stream would be noticed.
    void check(cudaStream_t stream = 0)
    {
        std::vector<unsigned> got(ITEMS);
        CHECK(cudaMemcpyAsync(got.data(), out, ITEMS * sizeof *out, cudaMemcpyDefault, stream));
        CHECK(cudaMemsetAsync(out, 0, ITEMS * sizeof *out, stream));
        CHECK(cudaStreamSynchronize(stream));
        for (unsigned i = 0; i < ITEMS; i += 23)
            require(got[i] == scramble(3 * i, odd_number, rounds), "the result");
    }
};

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void plainly(problem &p)
{
    p.launch();
    p.check();
}

static void repeatedly(problem &p)
{
    for (int i = 0; i < 40; i++)
        plainly(p);
}

static void with_other_arguments(problem &p)
{
    p.rounds++;
    plainly(p);
    p.rounds--;
}

static void with_attributes(problem &p)
{
    cudaLaunchAttribute priority = {};
    priority.id = cudaLaunchAttributePriority;
    cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, new_stream(), &priority, 1};
    CHECK(cudaLaunchKernelEx(&config, mix, p.in, p.out, p.rounds));
    p.check(config.stream);
}

static void cooperatively(problem &p)
{
    CHECK(cudaLaunchCooperativeKernel((void *)mix, BLOCKS, THREADS, p.args));
    p.check();
}

static void with_much_shared_memory(problem &p)
{
    const int bytes = 49 << 10;
    mix<<<BLOCKS, THREADS, bytes>>>(p.in, p.out, p.rounds);
    require(cudaGetLastError() == cudaErrorInvalidValue, "the launch is refused");
    CHECK(cudaFuncSetAttribute(mix, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    mix<<<BLOCKS, THREADS, bytes>>>(p.in, p.out, p.rounds);
    p.check();
}

static void in_threads(problem &)
{
    problem problems[2];
    auto work = [](problem *own) {
        cudaStream_t stream = new_stream();
        own->launch(stream);
        own->check(stream);
    };
    std::thread first(work, &problems[0]), second(work, &problems[1]);
    first.join();
    second.join();
}

static void after_a_fork(problem &p)
{
    if (fork() == 0)
        _exit(0);
    wait(nullptr);
    plainly(p);
}

// The module's variable moves.
static void after_a_reset(problem &)
{
    CHECK(cudaDeviceReset());
    problem fresh;
    plainly(fresh);
}

static cudaGraph_t capture(problem &p, cudaStream_t stream)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    p.launch(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

// Of its four launches of the graph, the two that follow no update are of the variant.
static void in_a_graph(problem &p)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = capture(p, stream);
    cudaGraphExec_t updated, edited;
    auto run = [&](cudaGraphExec_t executable) {
        CHECK(cudaGraphLaunch(executable, stream));
        p.check(stream);
    };
    CHECK(cudaGraphInstantiate(&updated, graph, 0));
    CHECK(cudaGraphInstantiate(&edited, graph, 0));
    run(updated);
    run(edited);

    cudaGraphNode_t node;
    size_t count = 1;
    cudaKernelNodeParams held;
    CHECK(cudaGraphGetNodes(graph, &node, &count));
    CHECK(cudaGraphKernelNodeGetParams(node, &held));
    require(held.func == (void *)mix && held.blockDim.x == THREADS && held.gridDim.x == BLOCKS &&
                *(int *)held.kernelParams[2] == ROUNDS,
            "the graph holds the program's launch");

    p.rounds++;
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphExecUpdate(updated, capture(p, stream), &outcome));
    run(updated);
    held.kernelParams = p.args;
    CHECK(cudaGraphExecKernelNodeSetParams(edited, node, &held));
    run(edited);
    p.rounds--;
}

static void in_an_updated_graph(problem &p)
{
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphInstantiate(&executable, capture(p, stream), 0));
    CHECK(cudaGraphExecUpdate(executable, capture(p, stream), &outcome));
    CHECK(cudaGraphLaunch(executable, stream));
    p.check(stream);
}

__global__ void fill(unsigned *out)
{
    out[threadIdx.x] = 1;
}

// Its kernel is too short to gain, but takes more of the time than the one launch outside it.
static void in_a_short_graph(problem &p)
{
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable;
    p.rounds = 1;
    fill<<<1, 32, 0, stream>>>(p.out);
    CHECK(cudaGraphInstantiate(&executable, capture(p, stream), 0));
    for (int i = 0; i < 2000; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    p.check(stream);
    p.rounds = ROUNDS;
}

// Gives up after some seconds.
__global__ void await(volatile int *flag)
{
    long long start = clock64();
    while (*flag == 0 && clock64() - start < 8000000000)
        continue;
    flag[1] = *flag;
}

static void behind_a_waiting_kernel(problem &p)
{
    int *flags;
    cudaFuncAttributes loaded;
    CHECK(cudaMallocHost(&flags, 2 * sizeof *flags));
    CHECK(cudaFuncGetAttributes(&loaded, mix));
    flags[0] = flags[1] = 0;
    await<<<1, 1, 0, new_stream()>>>(flags);
    p.launch();
    CHECK(cudaStreamSynchronize(0));
    *(volatile int *)flags = 1;
    CHECK(cudaDeviceSynchronize());
    require(flags[1] == 1, "the launch does not wait for the other kernel");
    p.check();
}

// Another thread keeps starting kernels that wait for this one's next launch.
static void beside_a_rival(problem &p)
{
    int *flags;
    CHECK(cudaMallocHost(&flags, 2 * sizeof *flags));
    cudaFuncAttributes loaded;
    CHECK(cudaFuncGetAttributes(&loaded, mix));
    CHECK(cudaFuncGetAttributes(&loaded, await));
    std::atomic<int> launches{0};
    const int enough = 1000;
    std::thread rival([&] {
        for (cudaStream_t stream = new_stream(); launches < enough; usleep(rand() % 500)) {
            flags[0] = flags[1] = 0;
            await<<<1, 1, 0, stream>>>(flags);
            for (int seen = launches; launches == seen && seen < enough;)
                std::this_thread::yield();
            *(volatile int *)flags = 1;
            CHECK(cudaStreamSynchronize(stream));
            require(flags[1] == 1, "no launch waits for the other thread's kernel");
        }
    });
    for (; launches < enough; launches++)
        plainly(p);
    rival.join();
}

static void preferring_l1(problem &p)
{
    CHECK(cudaFuncSetCacheConfig(mix, cudaFuncCachePreferL1));
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    plainly(p);
}

#if defined LINKS_THE_DRIVER && CUDA_VERSION >= 12050
// Once on its stream, and once in a graph.
static void in_a_green_context(problem &p)
{
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    unsigned parts = 1;
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &parts, &all, nullptr, 0, 8));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    p.launch(stream);
    p.check(stream);

    cudaGraph_t graph = capture(p, stream);
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, stream));
    p.check(stream);
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS held;
    CUcontext context;
    size_t count = 1;
    CHECK(cuGraphGetNodes(graph, &node, &count));
    CHECK(cuGraphKernelNodeGetParams(node, &held));
    CHECK(cuCtxFromGreenCtx(&context, green));
    require(held.ctx == context, "the node keeps its green context");
}
#endif

#ifdef LINKS_THE_DRIVER
// Each of these calls has a hook, with a form for each kind of default stream.
static void after_other_waits(problem &p)
{
    cudaEvent_t event;
    int calls = 0;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventRecord(event, new_stream()));
    CHECK(cuStreamWaitEvent(0, event, 0));
    CHECK(cuStreamWaitValue32(0, (CUdeviceptr)p.out, 0, CU_STREAM_WAIT_VALUE_EQ));
    CHECK(cuLaunchHostFunc(
        0, [](void *count) { ++*(int *)count; }, &calls));
    CHECK(cudaStreamAddCallback(
        0, [](cudaStream_t, cudaError_t, void *count) { ++*(int *)count; }, &calls, 0));
    plainly(p);
    require(calls == 2, "the host's functions have run");
}

static void through_the_driver(problem &p)
{
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)mix));
    CHECK(cuLaunchKernel(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, 0, p.args, nullptr));
    p.check();
}

static void packed_from_a_module(problem &p)
{
    CUmodule module;
    CUfunction function;
    CUdeviceptr variable;
    CHECK(cuModuleLoad(&module, getenv("WAYS_MODULE")));
    CHECK(cuModuleGetFunction(&function, module, "mix"));
    CHECK(cuModuleGetGlobal(&variable, nullptr, module, "multiplier"));
    CHECK(cuMemcpyHtoD(variable, &odd_number, sizeof odd_number));
    size_t bytes = offsetof(problem, rounds) + sizeof p.rounds;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &p, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    CHECK(cuLaunchKernel(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, 0, nullptr, extra));
    p.check();
    CHECK(cuModuleUnload(module));
}
#endif

static const struct {
    const char *name;
    void (*run)(problem &);
} ways[] = {
    {"plain", plainly},
    {"repeated", repeatedly},
    {"other-arguments", with_other_arguments},
    {"attributes", with_attributes},
    {"cooperative", cooperatively},
    {"shared", with_much_shared_memory},
    {"threads", in_threads},
    {"fork", after_a_fork},
    {"reset", after_a_reset},
    {"graph", in_a_graph},
    {"updated-graph", in_an_updated_graph},
    {"short-graph", in_a_short_graph},
    {"waiting", behind_a_waiting_kernel},
    {"rival", beside_a_rival},
    {"preference", preferring_l1},
#if defined LINKS_THE_DRIVER && CUDA_VERSION >= 12050
    {"green", in_a_green_context},
#endif
#ifdef LINKS_THE_DRIVER
    {"other-waits", after_other_waits},
    {"driver", through_the_driver},
    {"packed", packed_from_a_module},
#endif
};

int main(int argc, char **argv)
{
    problem p;
    for (int i = 1; i < argc; i++) {
        auto way = std::find_if(std::begin(ways), std::end(ways),
                                [&](const auto &each) { return strcmp(each.name, argv[i]) == 0; });
        require(way != std::end(ways), argv[i]);
        way->run(p);
    }
}
