// The kernels of tuning.cu, each with its data and its place in a program's loop.
#ifndef GT_BENCH_TUNING_KERNELS_CUH
#define GT_BENCH_TUNING_KERNELS_CUH

#include "library.cuh"

#include <cuda_bf16.h>

#include <functional>
#include <memory>

#define EACH(i, n)                                                                                 \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

__device__ inline unsigned scramble(unsigned value)
{
    value = (value ^ value >> 15) * 0x2c1b3c6du;
    value = (value ^ value >> 12) * 0x297a2d39u;
    return value ^ value >> 15;
}

template <class T> __global__ void randomize(int n, float most, T *out)
{
    EACH(i, n) out[i] = T(most * (scramble(i + 1) >> 8) / (1 << 24));
}

__global__ void decay_kernel(int n, const float *x, float *y)
{
    EACH(i, n) y[i] = 0.9f * y[i] + x[i];
}

__global__ void scale_kernel(int n, const float *x, float *y)
{
    EACH(i, n) y[i] = 3 * x[i];
}

__global__ void triad_kernel(int n, const float *a, const float *b, float *out)
{
    EACH(i, n) out[i] = a[i] + 1.5f * b[i];
}

struct alignas(16) bf16x8 {
    __nv_bfloat162 pairs[4];
};

__global__ void affine_kernel(int n, const bf16x8 *in, bf16x8 *out)
{
    EACH(i, n)
    {
        bf16x8 values = in[i];
        for (__nv_bfloat162 &pair : values.pairs)
            pair = __hfma2(pair, __float2bfloat162_rn(0.5f), __float2bfloat162_rn(1));
        out[i] = values;
    }
}

__device__ inline float block_sum(float value)
{
    __shared__ float sums[32];
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    sums[threadIdx.x / 32] = value;
    __syncthreads();
    value = threadIdx.x % 32 < blockDim.x / 32 ? sums[threadIdx.x % 32] : 0;
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__global__ void norm_kernel(int columns, const float *in, float *out)
{
    size_t row = size_t(blockIdx.x) * columns;
    float squares = 0;
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        squares += in[row + c] * in[row + c];
    float scale = rsqrtf(block_sum(squares) / columns);
    for (int c = threadIdx.x; c < columns; c += blockDim.x)
        out[row + c] = scale * in[row + c];
}

__global__ void dot_kernel(int n, const float *a, const float *b, double *total)
{
    float sum = 0;
    EACH(i, n) sum += a[i] * b[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        atomicAdd(total, sum);
}

__global__ void blur_kernel(int side, const float *in, float *out)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side)
        return;
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += in[min(max(y + dy, 0), side - 1) * side + min(max(x + dx, 0), side - 1)];
    out[y * side + x] = sum / 25;
}

__global__ void escape_kernel(int side, int *steps)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side)
        return;
    float re = 3.f * x / side - 1.5f, im = 3.f * y / side - 1.5f;
    int step = 0;
    for (; step < 600 && re * re + im * im < 4; step++) {
        float next = re * re - im * im - 0.8f;
        im = 2 * re * im + 0.156f;
        re = next;
    }
    steps[y * side + x] = step;
}

constexpr int row_length = 16;

__global__ void gather_kernel(int n, const int *columns, const float *x, float *y)
{
    EACH(i, n)
    {
        float sum = 0;
        for (int k = 0; k < row_length; k++)
            sum += x[columns[k * n + i]];
        y[i] = sum;
    }
}

// Several times faster on rows that are sorted already.
__global__ void sort_kernel(int n, float *keys)
{
    EACH(i, n)
    for (int next = 1; next < row_length; next++) {
        float key = keys[next * n + i];
        int place = next;
        for (; place > 0 && keys[(place - 1) * n + i] > key; place--)
            keys[place * n + i] = keys[(place - 1) * n + i];
        keys[place * n + i] = key;
    }
}

__global__ void wait_kernel(int n, float *out)
{
    for (long long start = clock64(); clock64() - start < 40000000;)
        continue;
    EACH(i, n) out[i] = i;
}

// A kernel and one call of it. Its memory lasts as long as the process.
struct workload {
    struct storage {
        int size;
        void *pointers[3];
        void *args[4] = {&size, &pointers[0], &pointers[1], &pointers[2]};
        gridtune_buffer written;
    };
    std::shared_ptr<storage> kept = std::make_shared<storage>();
    gridtune_kernel_desc desc = GRIDTUNE_KERNEL_DESC_INIT;
    gridtune_call call;
    std::function<void()> prepare_step = [] {}; // what the loop does before each launch

    // The kernel's parameters are `size`, the inputs, and what it writes.
    workload(const char *name, gridtune_function function, unsigned flags, int size,
             std::vector<void *> inputs, gridtune_buffer written, cudaStream_t stream)
    {
        desc.name = name;
        desc.function = function;
        desc.flags = flags;
        desc.baseline.block[0] = 256;
        kept->size = size;
        inputs.push_back(written.data);
        std::copy(inputs.begin(), inputs.end(), kept->pointers);
        kept->written = written;
        call = gridtune_call_1d(size, kept->args, &kept->written, 1, stream);
    }

    workload &square()
    {
        desc.baseline.block[0] = desc.baseline.block[1] = 16;
        call.extent[1] = call.extent[0];
        return *this;
    }
};

template <class T = float> T *random_array(int count, float most = 1)
{
    T *data;
    check(cudaMalloc(&data, count * sizeof(T)));
    randomize<<<1024, 256>>>(count, most, data);
    check(cudaDeviceSynchronize());
    return data;
}

inline gridtune_buffer floats(int count, gridtune_role role = GRIDTUNE_OUT)
{
    return gridtune_buffer_of(random_array(count), count, GRIDTUNE_F32, role);
}

inline workload decay(const char *name, int n, cudaStream_t stream)
{
    workload work(name, GRIDTUNE_FUNCTION(decay_kernel), GRIDTUNE_GRID_STRIDE, n, {random_array(n)},
                  floats(n, GRIDTUNE_INOUT), stream);
    return work;
}

inline workload scaling(cudaStream_t stream)
{
    constexpr int n = 500000;
    return {"scale", GRIDTUNE_FUNCTION(scale_kernel), 0, n, {random_array(n)}, floats(n), stream};
}

// 25 MB in all.
inline workload affine(const char *name, gridtune_role role, cudaStream_t stream)
{
    int count = role == GRIDTUNE_INOUT ? 12582912 : 6291456;
    auto *out = random_array<__nv_bfloat16>(count);
    return {name,
            GRIDTUNE_FUNCTION(affine_kernel),
            0,
            count / 8,
            {role == GRIDTUNE_INOUT ? out : random_array<__nv_bfloat16>(count)},
            gridtune_buffer_of(out, count, GRIDTUNE_BF16, role),
            stream};
}

inline workload norm(const char *name, int rows, int columns, cudaStream_t stream)
{
    workload work(name, GRIDTUNE_FUNCTION(norm_kernel), GRIDTUNE_BLOCK_PER_ITEM, columns,
                  {random_array(rows * columns)}, floats(rows * columns), stream);
    work.call.extent[0] = rows;
    return work;
}

inline workload dot(cudaStream_t stream)
{
    constexpr int n = 2000000;
    gridtune_buffer total = gridtune_zeroed(random_array<double>(1), 1, GRIDTUNE_F64);
    total.tolerance = 1e-5;
    return {"dot product",
            GRIDTUNE_FUNCTION(dot_kernel),
            GRIDTUNE_GRID_STRIDE,
            n,
            {random_array(n), random_array(n)},
            total,
            stream};
}

inline workload blur(cudaStream_t stream)
{
    constexpr int side = 1500;
    return workload("blur", GRIDTUNE_FUNCTION(blur_kernel), 0, side, {random_array(side * side)},
                    floats(side * side), stream)
        .square();
}

inline workload escape(cudaStream_t stream)
{
    constexpr int side = 1536;
    return workload("Julia set", GRIDTUNE_FUNCTION(escape_kernel), 0, side, {},
                    gridtune_out(random_array<int>(side * side), side * side, GRIDTUNE_I32), stream)
        .square();
}

inline workload gather(cudaStream_t stream)
{
    constexpr int n = 200000;
    return {"gather",
            GRIDTUNE_FUNCTION(gather_kernel),
            0,
            n,
            {random_array<int>(n * row_length, n - 1), random_array(n)},
            floats(n),
            stream};
}

// The program draws new keys at each step.
inline workload sort(cudaStream_t stream)
{
    constexpr int n = 150000;
    workload work("sort in place", GRIDTUNE_FUNCTION(sort_kernel), 0, n, {},
                  floats(n * row_length, GRIDTUNE_INOUT), stream);
    float *keys = static_cast<float *>(work.kept->written.data);
    work.prepare_step = [=] { randomize<<<1024, 256, 0, stream>>>(n * row_length, 1.f, keys); };
    return work;
}

inline workload triad(cudaStream_t stream)
{
    constexpr int n = 1500000;
    return {"triad, cold L2",
            GRIDTUNE_FUNCTION(triad_kernel),
            GRIDTUNE_GRID_STRIDE,
            n,
            {random_array(n), random_array(n)},
            floats(n),
            stream};
}

inline workload waiting(cudaStream_t stream)
{
    constexpr int n = 4096;
    return {"wait", GRIDTUNE_FUNCTION(wait_kernel), 0, n, {}, floats(n), stream};
}

// Each step works on the next of many copies of the data, which have left the L2 cache by their
// next turn. Every array must be as long as the written one.
inline workload in_a_cold_l2(workload work, int arrays)
{
    int count = int(work.kept->written.count), copies = 60000000 / (count * arrays);
    float *all = random_array(copies * arrays * count);
    work.prepare_step = [=, kept = work.kept, step = 0]() mutable {
        for (int i = 0; i < arrays; i++)
            kept->pointers[i] = all + (step % copies * arrays + i) * count;
        kept->written.data = kept->pointers[arrays - 1];
        step++;
    };
    return work;
}

inline std::vector<workload> warm_workloads(cudaStream_t stream)
{
    return {decay("decay in place, 3M", 3000000, stream),
            decay("decay in place, 400K", 400000, stream),
            affine("bf16 in place", GRIDTUNE_INOUT, stream),
            affine("bf16", GRIDTUNE_OUT, stream),
            sort(stream),
            norm("row norm", 2048, 1024, stream),
            dot(stream),
            blur(stream),
            escape(stream),
            gather(stream)};
}

inline std::vector<workload> cold_workloads(cudaStream_t stream)
{
    return {in_a_cold_l2(triad(stream), 3),
            in_a_cold_l2(norm("row norm, cold L2", 1024, 2048, stream), 2)};
}

#endif
