/* C = A B for square row-major matrices, in the style that Kernel Tuner's users write. A block
 * computes a tile of C from slices of A and B that are DEPTH deep, and each thread a part of it. */
#define TILE_X (block_size_x * ITEMS_X)
#define TILE_Y (block_size_y * ITEMS_Y)
#define THREADS (block_size_x * block_size_y)

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c, int n)
{
    __shared__ float a_slice[DEPTH][TILE_Y + PAD], b_slice[DEPTH][TILE_X];
    const int thread = threadIdx.y * block_size_x + threadIdx.x;
    a += (size_t)blockIdx.y * TILE_Y * n;
    b += blockIdx.x * TILE_X;
    float sums[ITEMS_Y][ITEMS_X] = {};

    for (int start = 0; start < n; start += DEPTH) {
#pragma unroll
        for (int i = 0; i < DEPTH * TILE_Y / THREADS; i++) {
            int at = i * THREADS + thread;
            a_slice[at % DEPTH][at / DEPTH] = a[at / DEPTH * n + start + at % DEPTH];
        }
#pragma unroll
        for (int i = 0; i < DEPTH * TILE_X / THREADS; i++) {
            int at = i * THREADS + thread;
            b_slice[at / TILE_X][at % TILE_X] = b[(start + at / TILE_X) * n + at % TILE_X];
        }
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int y = 0; y < ITEMS_Y; y++)
#pragma unroll
                for (int x = 0; x < ITEMS_X; x++)
                    sums[y][x] += a_slice[k][threadIdx.y * ITEMS_Y + y] *
                                  b_slice[k][x * block_size_x + threadIdx.x];
        __syncthreads();
    }

    c += (size_t)(blockIdx.y * TILE_Y + threadIdx.y * ITEMS_Y) * n + blockIdx.x * TILE_X;
#pragma unroll
    for (int y = 0; y < ITEMS_Y; y++)
#pragma unroll
        for (int x = 0; x < ITEMS_X; x++)
            c[y * n + x * block_size_x + threadIdx.x] = sums[y][x];
}
