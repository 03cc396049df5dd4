// A C++ program written against release 1.0. tests/install/check.sh builds it with that release's
// headers and today's library.
#include <gridtune.hpp>

#include <cstdio>

__global__ void count_up(int n, int *numbers, int *total)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        numbers[i] = i;
        atomicAdd(total, 1);
    }
}

int main()
try {
    const int n = 100000;
    gtune::tuner tuner;
    gtune::kernel counted(tuner, "count_up", count_up, 256);
    int *numbers;
    if (cudaMallocManaged(&numbers, (n + 1) * sizeof(int)) != cudaSuccess)
        return 1;
    counted.tune(n, 0, n, gtune::out(numbers, n), gtune::zeroed(numbers + n, 1));
    counted.launch(n, 0, n, numbers, gtune::zeroed(numbers + n, 1));
    return cudaDeviceSynchronize() != cudaSuccess || numbers[n - 1] != n - 1 || numbers[n] != n;
} catch (const gtune::error &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
}
