// Kernels that fit two blocks of 1,024 threads with no bound, for the tests of bounds.

// It works only with a block of 32 x 32, and takes more registers when a bound allows them.
__global__ void multiply(float *c, const float *a, const float *b, int n)
{
    __shared__ float left[32][32], right[32][32];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 32) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 32; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

// So light that no bound takes a register from it, though their number varies.
__global__ void centre(float *out, const float *in, int width)
{
    const float *row = in + blockIdx.x * width;
    float sum = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        sum += row[i];
    for (int lanes = 16; lanes; lanes /= 2)
        sum += __shfl_xor_sync(~0u, sum, lanes);
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        out[blockIdx.x * width + i] = row[i] - sum;
}

// The rest save registers around calls, which ptxas reports as spills.
__device__ int leaves(const int2 *tree, int node)
{
    return node < 0 ? 1 : leaves(tree, tree[node].x) ^ (3 * leaves(tree, tree[node].y));
}

__global__ void count_leaves(int *out, const int2 *tree)
{
    out[threadIdx.x] = leaves(tree, threadIdx.x);
}

__device__ int (*chosen)(const int2 *, int) = leaves;

__global__ void apply(int *out, const int2 *tree)
{
    out[threadIdx.x] = chosen(tree, threadIdx.x);
}

struct shape {
    const shape *part;
    __device__ virtual float area(float scale) const
    {
        return part ? part->area(scale) + part->area(scale / 2) : scale;
    }
};

__global__ void make_shape(shape **out)
{
    *out = new shape();
}

__global__ void dispatch(float *out, const shape *const *shapes)
{
    out[threadIdx.x] = shapes[threadIdx.x]->area(out[0]);
}
