// The kernels of search_record.cu. Each reads values from 0 to 1 in `in`, and writes `out`.
#ifndef GT_BENCH_SEARCH_KERNELS_CUH
#define GT_BENCH_SEARCH_KERNELS_CUH

#include <gridtune.h>

#include <vector>

#define KERNEL(name) __global__ void name(int n, const float *in, float *out)
#define OVER(i, side)                                                                              \
    for (int i = blockIdx.side * blockDim.side + threadIdx.side; i < n;                            \
         i += gridDim.side * blockDim.side)

__global__ void fill_randomly(int n, float *out)
{
    OVER(i, x)
    {
        unsigned bits = (i + 1) * 0x9e3779b1u;
        bits = (bits ^ bits >> 16) * 0x85ebca6bu;
        out[i] = float((bits ^ bits >> 13) >> 8) / (1 << 24);
    }
}

__device__ inline float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__device__ inline float sum_in_block(float value)
{
    __shared__ float sums[32];
    sums[threadIdx.x / 32] = warp_sum(value);
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? sums[threadIdx.x % 32] : 0);
}

KERNEL(gelu)
{
    OVER(i, x) out[i] = 0.5f * in[i] * (1 + erff(0.70710678f * in[i]));
}

KERNEL(difference)
{
    OVER(i, x) out[i] = in[i + 2] - 2 * in[i + 1] + in[i];
}

KERNEL(squares)
{
    float sum = 0;
    OVER(i, x) sum += in[i] * in[i];
    sum = sum_in_block(sum);
    if (threadIdx.x == 0)
        atomicAdd(out, sum);
}

KERNEL(count_above)
{
    float count = 0;
    OVER(i, x) count += in[i] > 0.5f;
    count = warp_sum(count);
    if (threadIdx.x % 32 == 0)
        atomicAdd(out + blockIdx.x % 8 * 32, count);
}

KERNEL(collatz)
{
    OVER(i, x)
    {
        int steps = 0;
        for (unsigned value = i + 1; value > 1 && steps < 200; steps++)
            value = value % 2 ? 3 * value + 1 : value / 2;
        out[i] = steps;
    }
}

// Later rows are longer.
KERNEL(ragged_rows)
{
    OVER(i, x)
    {
        float sum = 0;
        for (int k = 0; k < 1 + 24.f * i / n * in[i]; k++)
            sum += in[i + 997 * k];
        out[i] = sum;
    }
}

KERNEL(bisect)
{
    OVER(i, x)
    {
        int low = 0;
        for (int half = 1 << 13; half > 0; half /= 2)
            low += in[low + half] < in[i] ? half : 0;
        out[i] = low;
    }
}

KERNEL(bins)
{
    __shared__ int counts[512];
    for (int bin = threadIdx.x; bin < 512; bin += blockDim.x)
        counts[bin] = 0;
    __syncthreads();
    OVER(i, x) atomicAdd(&counts[int(511 * in[i] * in[i])], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 512; bin += blockDim.x)
        atomicAdd(out + bin, counts[bin]);
}

KERNEL(newton)
{
    OVER(y, y) OVER(x, x)
    {
        float re = 2.f * x / n - 1.001f, im = 2.f * y / n - 1.001f, moved = 1;
        int steps = 0;
        for (; steps < 40 && moved > 1e-6f; steps++) {
            float a = re * re - im * im, b = 2 * re * im, scale = __frcp_rn(3 * (a * a + b * b));
            float by_re = re / 3 - a * scale, by_im = im / 3 + b * scale;
            re -= by_re, im -= by_im, moved = by_re * by_re + by_im * by_im;
        }
        out[y * n + x] = steps;
    }
}

// Only the pixels inside a disc have much to do.
KERNEL(march)
{
    OVER(y, y) OVER(x, x)
    {
        float u = 2.f * x / n - 1.2f, v = 2.f * y / n - 0.7f, light = 1;
        for (float depth = u * u + v * v; depth < 0.4f; depth += 0.004f)
            light *= 1 - 0.01f * __sinf(40 * depth + u);
        out[y * n + x] = light;
    }
}

KERNEL(sobel)
{
    OVER(y, y) OVER(x, x)
    {
        const float *a = in + y * n + x, *b = a + n, *c = b + n;
        out[y * n + x] = fabsf(a[0] + 2 * b[0] + c[0] - a[2] - 2 * b[2] - c[2]) +
                         fabsf(a[0] + 2 * a[1] + a[2] - c[0] - 2 * c[1] - c[2]);
    }
}

KERNEL(rotate)
{
    OVER(y, y) OVER(x, x) out[y * n + x] = in[(4 * y + 3 * x) / 5 * n + (4 * x + 3 * (n - y)) / 5];
}

KERNEL(potential)
{
    OVER(i, x)
    {
        float sum = 0;
        for (int j = blockIdx.y; j < 512; j += gridDim.y)
            sum += rsqrtf(0.01f + (in[i] - in[j]) * (in[i] - in[j]));
        atomicAdd(out + i, sum);
    }
}

KERNEL(column_sums)
{
    OVER(i, x)
    {
        float sum = 0;
        for (int row = blockIdx.y; row < 256; row += gridDim.y)
            sum += in[row * n + i];
        atomicAdd(out + i, sum);
    }
}

KERNEL(softmax)
{
    const float *row = in + blockIdx.x * 1000;
    float sum = 0;
    for (int c = threadIdx.x; c < 1000; c += blockDim.x)
        sum += __expf(row[c]);
    sum = sum_in_block(sum);
    for (int c = threadIdx.x; c < 1000; c += blockDim.x)
        out[blockIdx.x * 1000 + c] = __expf(row[c]) / sum;
}

KERNEL(triangle)
{
    float sum = 0;
    for (int c = threadIdx.x; c <= blockIdx.x; c += blockDim.x)
        sum += in[blockIdx.x * n + c] * in[c];
    out[blockIdx.x] = sum_in_block(sum);
}

KERNEL(blend)
{
    OVER(i, x) out[i] = in[i] + 0.3f * (in[n + i] - in[i]);
}

KERNEL(largest)
{
    int most = 0;
    OVER(i, x) most = max(most, __float_as_int(in[i]));
    for (int distance = 16; distance > 0; distance /= 2)
        most = max(most, __shfl_xor_sync(~0u, most, distance));
    if (threadIdx.x % 32 == 0)
        atomicMax(reinterpret_cast<int *>(out) + blockIdx.x % 16 * 32, most);
}

KERNEL(trial_division)
{
    OVER(i, x)
    {
        unsigned odd = 2 * i + 3, divisor = 3;
        while (divisor < 120 && divisor * divisor <= odd && odd % divisor)
            divisor += 2;
        out[i] = divisor;
    }
}

// The walks in the middle of the range are the longest.
KERNEL(walk)
{
    OVER(i, x)
    {
        int place = i;
        for (float left = 40.f * i / n * (n - i) / n; left > 0; left -= in[place] + 0.2f)
            place = int(in[place] * 4096) + i;
        out[i] = place;
    }
}

KERNEL(scatter)
{
    OVER(i, x) atomicAdd(out + int(in[i] * 65535), 1);
}

KERNEL(burning_ship)
{
    OVER(y, y) OVER(x, x)
    {
        float re = 0, im = 0;
        int steps = 0;
        for (; steps < 100 && re * re + im * im < 4; steps++) {
            float next = re * re - im * im + 3.5f * x / n - 2.2f;
            im = 2 * fabsf(re * im) + 3.f * y / n - 2;
            re = next;
        }
        out[y * n + x] = steps;
    }
}

KERNEL(pooling)
{
    OVER(y, y) OVER(x, x)
    {
        const float *top = in + 4 * y * n + 2 * x, *bottom = top + 2 * n;
        out[y * n + x] = fmaxf(fmaxf(top[0], top[1]), fmaxf(bottom[0], bottom[1]));
    }
}

KERNEL(fourier)
{
    OVER(i, x)
    {
        float sum = 0;
        for (int k = blockIdx.y; k < 384; k += gridDim.y)
            sum += in[k] * __cosf(1e-4f * i * k);
        atomicAdd(out + i, sum);
    }
}

constexpr int size_count = 3;

struct recorded_kernel {
    const char *name;
    gridtune_function function;
    unsigned flags;
    bool is_square;
    int sizes[size_count];
};

// The search is not fitted to the sweeps of `blend` and the kernels after it, which judge it.
inline std::vector<recorded_kernel> recorded_kernels()
{
    constexpr unsigned stride = GRIDTUNE_GRID_STRIDE, split = GRIDTUNE_Y_SPLIT;
#define NAMED(kernel) #kernel, GRIDTUNE_FUNCTION(kernel)
    return {{NAMED(gelu), stride, false, {1000000, 400000, 2500000}},
            {NAMED(difference), stride, false, {1200000, 500000, 3000000}},
            {NAMED(squares), stride, false, {1500000, 600000, 4000000}},
            {NAMED(count_above), stride, false, {1048576, 400000, 3000000}},
            {NAMED(collatz), stride, false, {250000, 100000, 600000}},
            {NAMED(ragged_rows), stride, false, {400000, 150000, 1000000}},
            {NAMED(bins), stride, false, {1000000, 400000, 2500000}},
            {NAMED(bisect), stride, false, {300000, 120000, 800000}},
            {NAMED(newton), stride, true, {768, 500, 1200}},
            {NAMED(march), stride, true, {800, 512, 1280}},
            {NAMED(sobel), 0, true, {1280, 800, 2000}},
            {NAMED(rotate), 0, true, {1200, 768, 1900}},
            {NAMED(potential), split, false, {20000, 8000, 50000}},
            {NAMED(column_sums), split, false, {10000, 4000, 25000}},
            {NAMED(softmax), GRIDTUNE_BLOCK_PER_ITEM, false, {1500, 600, 4000}},
            {NAMED(triangle), GRIDTUNE_BLOCK_PER_ITEM, false, {1800, 1000, 2800}},
            {NAMED(blend), stride, false, {900000, 350000, 2200000}},
            {NAMED(largest), stride, false, {1300000, 500000, 3500000}},
            {NAMED(trial_division), stride, false, {300000, 130000, 700000}},
            {NAMED(walk), stride, false, {350000, 140000, 900000}},
            {NAMED(scatter), stride, false, {500000, 200000, 1200000}},
            {NAMED(burning_ship), stride, true, {832, 512, 1300}},
            {NAMED(pooling), 0, true, {1000, 640, 1400}},
            {NAMED(fourier), split, false, {16000, 6000, 40000}}};
#undef NAMED
}

#endif
