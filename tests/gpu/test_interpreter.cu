// The interpreter of tests/ptx must leave the bits that a GPU leaves.
#include "fixture.cuh"
#include "sources/derived.h"

extern "C" {
#include "compile/ptxas.h"
#include "gpu/gpu.h"
#include "ptx/interpreter.h"
#include "ptx/random_kernel.h"
#include "support/variants.h"
}

enum { SEEDS = 400, INPUT_WORDS = 256 };

static gt_heap heap;

// Gives the array what the interpreter has at its address.
static void fill(device_array<unsigned> &array, ptx_memory *memory)
{
    std::vector<unsigned> words(array.count);
    ptx_memory_get(memory, (uintptr_t)array.data, words.data(), 4 * words.size());
    assert_cuda(cudaMemcpy(array.data, words.data(), 4 * words.size(), cudaMemcpyDefault));
}

static void compare(size_t seed, const random_kernel &made, const void *cubin)
{
    static device_array<unsigned> out{std::vector<unsigned>(RANDOM_OUTPUTS)};
    static device_array<unsigned> in{std::vector<unsigned>(INPUT_WORDS)};
    void *args[DERIVED_PARAMETERS] = {&out.data, &in.data};
    set_scalar_arguments(args);
    ptx_program *program = ptx_load(made.ptx);
    ptx_memory *memory = ptx_memory_create(program);
    fill(out, memory);
    fill(in, memory);

    gt_gpu_library *library;
    cudaKernel_t kernel;
    const uint32_t *grid = made.grid, *block = made.block;
    assert_cuda(gt_gpu_load(cubin, &library, nullptr, 0));
    assert_cuda(gt_gpu_find_kernel(library, "k", &kernel));
    assert_cuda(cudaLaunchKernel((const void *)kernel, dim3(grid[0], grid[1], grid[2]),
                                 dim3(block[0], block[1], block[2]), args, DERIVED_SHARED_BYTES,
                                 nullptr));

    ptx_launch launch{};
    launch.kernel = "k";
    memcpy(launch.grid, grid, sizeof launch.grid);
    memcpy(launch.block, block, sizeof launch.block);
    launch.shared_bytes = DERIVED_SHARED_BYTES;
    launch.args = args;
    ptx_outcome outcome = ptx_run(program, &launch, memory);
    ck_assert_msg(!outcome.fault && outcome.is_exact, "seed %zu: %s", seed, outcome.fault);
    std::vector<unsigned> expected(out.count);
    ptx_memory_get(memory, (uintptr_t)out.data, expected.data(), 4 * expected.size());
    ck_assert_msg(out.read() == expected, "seed %zu differs", seed);
    ptx_memory_free(memory);
    ptx_unload(program);
}

TEST(random_kernels_give_the_same_bits_on_both)
{
    cudaDeviceProp device;
    assert_cuda(cudaGetDeviceProperties(&device, 0));
    std::vector<gt_assembly> built(SEEDS);
    for (size_t seed = 0; seed < SEEDS; seed++)
        built[seed].ptx = gt_heap_string(&heap, make_random_kernel(seed, true).ptx);
    gt_ptxas ptxas{};
    ptxas.arch = format_text("sm_%d%d", device.major, device.minor);
    ptxas.options = "";
    assert_ok(gt_ptxas_assemble(&ptxas, &heap, built.data(), SEEDS));
    for (size_t seed = 0; seed < SEEDS; seed++) {
        ck_assert_msg(built[seed].state == GT_JOB_DONE, "%s%.900s", ptxas.reason, built[seed].log);
        compare(seed, make_random_kernel(seed, true), built[seed].cubin);
    }
}
