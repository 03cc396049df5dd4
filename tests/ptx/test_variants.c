/* Every kind of variant must do what its original does, in the interpreter. */
#include "ptx/compare.h"
#include "ptx/random_kernel.h"

#include "binary/code.h"
#include "sources/derived.h"
#include "support/testing.h"

enum { SEEDS_IN_A_TEST = 50, RANDOM_TESTS = 8, FLOATING_TESTS = 2 };

static gt_heap heap;
static uint64_t out = UINT64_C(1) << 40, in = UINT64_C(2) << 40;

/* The interpreter tells an fma from a multiply and an add, so the original is the pinned one. */
static size_t compare_kernel(const char *about, const gt_ptx_module *module, ptx_launch launch)
{
    void *args[DERIVED_PARAMETERS] = {&out, &in};
    set_scalar_arguments(args);
    launch.args = args;
    launch.shared_bytes = DERIVED_SHARED_BYTES;
    original kernel = {.about = about, .launch = launch};
    assert_ok(gt_derive_analyze(&heap, module, launch.kernel, &kernel.derivable));
    ck_assert_msg(kernel.derivable.allowed, "%s %s", about, kernel.derivable.reason);
    const char *stages[GT_STAGES];
    assert_ok(gt_write_stages(&heap, &(gt_occasion){.kernel = &kernel.derivable}, stages));
    ptx_program *program = ptx_load(strcmp(stages[GT_PINNED], stages[GT_AS_IT_IS]) != 0
                                        ? stages[GT_PINNED]
                                        : gt_span_string(&heap, module->text));
    kernel.program = program;
    run_original(&kernel);
    ck_assert_msg(ptx_bytes_written(kernel.memory), "%s writes nothing", about);
    size_t variants = compare_all_variants(&kernel);
    ptx_memory_free(kernel.memory);
    ptx_unload(program);
    return variants;
}

LOOP_TEST(variants_of_the_corpus_match, 0, 4)
{
    static const ptx_launch launches[] = {{.grid = {5, 1, 1}, .block = {37, 1, 1}},
                                          {.grid = {3, 1, 1}, .block = {64, 1, 1}},
                                          {.grid = {2, 2, 1}, .block = {16, 6, 1}},
                                          {.grid = {3, 2, 2}, .block = {5, 3, 2}}};
    gt_span image;
    gt_code code;
    gt_ptx_module module;
    image.data = read_file(build_path("tests/derived.fatbin"), &image.size);
    assert_ok(gt_code_read(&heap, image, "any_exit", 90, &code));
    assert_ok(gt_ptx_read(&heap, gt_span_of(code.ptx), &module));
    size_t variants = 0;
    for (size_t i = 0; i < module.function_count; i++) {
        ptx_launch launch = launches[_i];
        launch.kernel = gt_span_string(&heap, module.functions[i].name);
        if (module.functions[i].kernel && !is_never_launched(launch.kernel) &&
            strcmp(launch.kernel, "any_huge") != 0)
            variants += compare_kernel(launch.kernel, &module, launch);
    }
    ck_assert_uint_gt(variants, 400);
}

LOOP_TEST(variants_of_random_kernels_match, 0, RANDOM_TESTS + FLOATING_TESTS)
{
    size_t variants = 0;
    for (int seed = _i * SEEDS_IN_A_TEST; seed < (_i + 1) * SEEDS_IN_A_TEST; seed++) {
        random_kernel made = _i < RANDOM_TESTS ? make_random_kernel((uint64_t)seed, false)
                                               : make_floating_kernel((uint64_t)seed);
        gt_ptx_module module;
        assert_ok(gt_ptx_read(&heap, gt_span_of(made.ptx), &module));
        ptx_launch launch = {.kernel = "k"};
        memcpy(launch.grid, made.grid, sizeof launch.grid);
        memcpy(launch.block, made.block, sizeof launch.block);
        variants += compare_kernel(format_text("seed %d", seed), &module, launch);
    }
    ck_assert_uint_gt(variants, 6 * SEEDS_IN_A_TEST);
}
