// A program for `gridtune run`, with kernels that need more than a copy of their arguments' memory.
// Each divides by an argument, so a variant with that compiled in wins. `kernel_kinds KIND...`
// launches them, and prints a hash of their results.
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) ((call) == cudaSuccess ? (void)0 : fail(#call))

static void fail(const char *what)
{
    fprintf(stderr, "failed: %s: %s\n", what, cudaGetErrorName(cudaGetLastError()));
    exit(1);
}

enum { BLOCKS = 64, THREADS = 128, ITEMS = BLOCKS * THREADS, DIVISOR = 37, LAUNCHES = 12 };

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__device__ unsigned work(unsigned long long value, unsigned divisor)
{
    for (int round = 0; round < 1000; round++)
        value = value / divisor * 0x9e3779b97f4a7c15 + round;
    return (unsigned)(value >> 20);
}

extern "C" __global__ void prints(unsigned *out, unsigned divisor, unsigned forbidden)
{
    assert(INDEX != forbidden);
    out[INDEX] += work(INDEX, divisor);
    if (INDEX == 77)
        printf("%s %u\n", "item", out[INDEX]);
}

// Gives up after some seconds.
__device__ void await(const volatile unsigned *flag, unsigned value)
{
    for (long long start = clock64(); *flag != value && clock64() - start < 8000000000;)
        continue;
}

// Each block waits for the one before, as a scan does.
extern "C" __global__ void chained(unsigned *out, unsigned divisor, unsigned *done, unsigned turn)
{
    unsigned own = work(INDEX, divisor);
    if (blockIdx.x)
        await(&done[blockIdx.x - 1], turn);
    __threadfence();
    out[INDEX] = own + (blockIdx.x ? ((volatile unsigned *)out)[INDEX - blockDim.x] : turn);
    __threadfence();
    __syncthreads();
    done[blockIdx.x] = turn;
}

extern "C" __global__ void needs_the_host(unsigned *out, unsigned divisor, const unsigned *flag,
                                          unsigned turn)
{
    await(flag, turn);
    out[INDEX] += work(INDEX, divisor);
}

extern "C" __global__ void cooperative(unsigned *out, unsigned divisor)
{
    out[ITEMS + INDEX] = work(INDEX + out[INDEX], divisor);
    cooperative_groups::this_grid().sync();
    out[INDEX] = out[2 * ITEMS - 1 - INDEX];
}

extern "C" __global__ void clustered(unsigned *out, unsigned divisor)
{
#if __CUDA_ARCH__ >= 900
    __shared__ unsigned cells[THREADS];
    cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
    cells[threadIdx.x] = work(INDEX, divisor);
    cluster.sync();
    out[INDEX] += cluster.map_shared_rank(cells, cluster.block_rank() ^ 1)[threadIdx.x];
    cluster.sync();
#endif
}

extern "C" __global__ void overlapping(unsigned *out, unsigned divisor)
{
#if __CUDA_ARCH__ >= 900
    unsigned own = work(INDEX, divisor);
    cudaGridDependencySynchronize();
    out[INDEX] = out[INDEX] * 3 + own;
#endif
}

struct functor {
    unsigned *out, terms[6];
};
__constant__ functor current;

__device__ __noinline__ unsigned term_unless_global(const unsigned *term)
{
    return __isGlobal(term) ? 0 : *term;
}

// It could tell global memory from constant memory, so every variant has a copy.
extern "C" __global__ void from_constants(unsigned divisor)
{
    current.out[INDEX] += work(INDEX + term_unless_global(&current.terms[INDEX % 6]), divisor) +
                          term_unless_global(current.out);
}

extern "C" __global__ void textured(unsigned *out, unsigned divisor, cudaTextureObject_t line,
                                    cudaTextureObject_t plane)
{
    out[INDEX] += work(tex1Dfetch<unsigned>(line, INDEX), divisor) *
                  tex2D<unsigned>(plane, threadIdx.x, blockIdx.x);
}

static unsigned *numbers(size_t count, unsigned step)
{
    std::vector<unsigned> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = (unsigned)i * step;
    unsigned *data;
    CHECK(cudaMalloc(&data, count * sizeof *data));
    CHECK(cudaMemcpy(data, values.data(), count * sizeof *data, cudaMemcpyDefault));
    return data;
}

static cudaTextureObject_t new_texture(bool has_array)
{
    cudaResourceDesc resource = {};
    cudaTextureDesc sampling = {};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
    size_t row = THREADS * sizeof(unsigned);
    resource.resType = has_array ? cudaResourceTypeArray : cudaResourceTypeLinear;
    if (has_array) {
        CHECK(cudaMallocArray(&resource.res.array.array, &format, THREADS, BLOCKS));
        CHECK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, numbers(ITEMS, 5), row, row,
                                  BLOCKS, cudaMemcpyDefault));
    } else {
        resource.res.linear = {numbers(ITEMS, 3), format, BLOCKS * row};
    }
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static void launch_with(void (*kernel)(unsigned *, unsigned), cudaLaunchAttribute attribute,
                        unsigned *out)
{
    cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, nullptr, &attribute, 1};
    CHECK(cudaLaunchKernelEx(&config, kernel, out, DIVISOR));
}

static void launch_for_the_host(unsigned *out, unsigned turn)
{
    static unsigned *flag;
    if (!flag)
        CHECK(cudaMallocHost(&flag, sizeof *flag));
    needs_the_host<<<BLOCKS, THREADS>>>(out, DIVISOR, flag, turn);
    *(volatile unsigned *)flag = turn;
    CHECK(cudaDeviceSynchronize());
}

static void launch(const char *kind, unsigned *out, unsigned turn)
{
    static unsigned *done = numbers(BLOCKS, 0), divisor = DIVISOR;
    cudaLaunchAttribute attribute = {};
    if (!strcmp(kind, "prints") || !strcmp(kind, "asserts")) {
        prints<<<BLOCKS, THREADS>>>(out, DIVISOR,
                                    *kind == 'a' && turn == LAUNCHES ? 5 : ITEMS + turn);
    } else if (!strcmp(kind, "chained")) {
        chained<<<BLOCKS, THREADS>>>(out, DIVISOR, done, turn);
    } else if (!strcmp(kind, "needs_the_host")) {
        launch_for_the_host(out, turn);
    } else if (!strcmp(kind, "cooperative")) {
        void *args[] = {&out, &divisor};
        CHECK(cudaLaunchCooperativeKernel((void *)cooperative, BLOCKS, THREADS, args));
    } else if (!strcmp(kind, "clustered")) {
        attribute.id = cudaLaunchAttributeClusterDimension;
        attribute.val.clusterDim = {2, 1, 1};
        launch_with(clustered, attribute, out);
    } else if (!strcmp(kind, "overlapping")) {
        attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attribute.val.programmaticStreamSerializationAllowed = 1;
        launch_with(overlapping, attribute, out);
    } else if (!strcmp(kind, "from_constants")) {
        functor next = {out, {turn, 2, 3 * turn, 4, 5, turn * turn}};
        CHECK(cudaMemcpyToSymbolAsync(current, &next, sizeof next));
        from_constants<<<BLOCKS, THREADS>>>(DIVISOR);
    } else {
        static cudaTextureObject_t line = new_texture(false), plane = new_texture(true);
        textured<<<BLOCKS, THREADS>>>(out, DIVISOR, line, plane);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        unsigned *out = numbers(2 * ITEMS, 1), hash = 0;
        for (unsigned turn = 1; turn <= LAUNCHES; turn++)
            launch(argv[i], out, turn);
        std::vector<unsigned> results(ITEMS);
        cudaError_t error = cudaMemcpy(results.data(), out, ITEMS * sizeof *out, cudaMemcpyDefault);
        for (unsigned result : results)
            hash = hash * 31 + result;
        printf("%s: %s, %08x\n", argv[i], cudaGetErrorName(error), hash);
    }
}
