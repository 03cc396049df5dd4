/* A program of two files for -rdc: this one, and the same with -DSECOND. Each has private things of
 * the same names, and its own copy of a template. It prints a hash of what it has computed. */
#include <cstdio>
#include <cstdlib>

static __device__ float bias =
#ifdef SECOND
    0.25f;
#else
    0.75f;
#endif

template <int N> __device__ __noinline__ float power(float x)
{
    float result = x;
    for (int i = 1; i < N; i++)
        result *= x;
    return result;
}

#ifdef SECOND

__constant__ float weights[4] = {0.1f, 0.3f, 0.7f, 0.9f};
__device__ int shift = 3;
__managed__ float gain = 1.0001f;

__device__ float product(float a, float b)
{
    return a * b;
}

__device__ float wave(float x)
{
    return cosf(x) * bias + power<3>(x);
}

#else

extern __constant__ float weights[];
extern __device__ int shift;
extern __managed__ float gain;
__device__ float product(float a, float b), wave(float x);

/* In one file, the compiler would fuse that product with the add. */
extern "C" __global__ void across(int n, int width, float *x)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] = product(x[i], gain) + weights[(i / width + shift) % 4];
}

extern "C" __global__ void waves(int n, float *x)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] = wave(sinf(x[i])) * bias - power<3>(x[i] / (1 + x[i] * x[i]));
}

extern "C" __global__ void alone(int n, float *x)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] += i % 1000 * 0.001f;
}

#ifdef WITH_GRIDTUNE
#include <gridtune.hpp>
#define LAUNCH(kernel, ...) gtune::launch(kernel, N / 64, 64, 0, nullptr, __VA_ARGS__)
#else
#define LAUNCH(kernel, ...) kernel<<<N / 64, 64>>>(__VA_ARGS__)
#endif

int main(int argc, char **argv)
{
    enum { N = 1 << 22 };
    static unsigned bits[N];
    float *x;
    if (cudaMalloc(&x, sizeof bits) != cudaSuccess || cudaMemset(x, 0, sizeof bits) != cudaSuccess)
        return 1;
    for (int step = 0; step < (argc > 1 ? atoi(argv[1]) : 100); step++) {
        LAUNCH(alone, N, x);
        LAUNCH(across, N, 1000, x);
        LAUNCH(waves, N, x);
    }
    if (cudaMemcpy(bits, x, sizeof bits, cudaMemcpyDeviceToHost) != cudaSuccess)
        return 1;
    unsigned long long hash = 0;
    for (unsigned word : bits)
        hash = hash * 1000003 + word;
    printf("%016llx\n", hash);
}

#endif
