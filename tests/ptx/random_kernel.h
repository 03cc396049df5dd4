/* Seeded random kernels, as PTX. They take the arguments of those in tests/sources/derived.cu, have
 * no data race, and add to one element of `out` for each thread. */
#ifndef GT_TESTS_PTX_RANDOM_KERNEL_H
#define GT_TESTS_PTX_RANDOM_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

/* Words of `out`: the threads' own, and then those that atomics share. */
enum { RANDOM_MAX_THREADS = 2048, RANDOM_OUTPUTS = RANDOM_MAX_THREADS + 64 };

typedef struct random_kernel {
    const char *ptx; /* of a kernel named "k"; it lasts until the next call */
    uint32_t grid[3], block[3];
} random_kernel;

/* One that is `exact` has only instructions that the interpreter computes as a GPU does. */
random_kernel make_random_kernel(uint64_t seed, bool exact);

/* One with multiplies and adds that ptxas may fuse, and approximate instructions. It reads `in` as
 * floats. */
random_kernel make_floating_kernel(uint64_t seed);

#endif
