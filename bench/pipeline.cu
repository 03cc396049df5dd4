// An ordinary Thrust program that knows nothing of gridtune, for `gridtune tune`. It bins particles
// into cells again and again, and prints a hash of the result and the time of the rounds.
#include <chrono>
#include <cstdio>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/gather.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

constexpr int particles = 1 << 24, rounds = 100;

struct scramble {
    __device__ unsigned operator()(unsigned x) const
    {
        x = (x ^ x >> 15) * 0x2c1b3c6dU + 1;
        return x ^ x >> 12;
    }
};

struct cell_of {
    unsigned cells;
    __device__ unsigned operator()(unsigned place) const { return place % cells; }
};

struct is_odd {
    __device__ bool operator()(unsigned x) const { return x & 1; }
};

int main()
{
    thrust::device_vector<unsigned> places(particles), cells(particles), order(particles),
        sorted(particles);
    thrust::sequence(places.begin(), places.end());
    unsigned hash = 0;
    auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < rounds; round++) {
        thrust::transform(places.begin(), places.end(), places.begin(), scramble());
        thrust::transform(places.begin(), places.end(), cells.begin(), cell_of{100003});
        thrust::sequence(order.begin(), order.end());
        thrust::stable_sort_by_key(cells.begin(), cells.end(), order.begin());
        thrust::gather(order.begin(), order.end(), places.begin(), sorted.begin());
        thrust::inclusive_scan(sorted.begin(), sorted.end(), places.begin());
        auto end = thrust::copy_if(places.begin(), places.end(), sorted.begin(), is_odd());
        hash = thrust::transform_reduce(sorted.begin(), end, scramble(), hash, thrust::plus<>());
    }
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    std::printf("%08x %.1f ms\n", hash, took.count());
}
