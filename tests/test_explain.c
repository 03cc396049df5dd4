#include "compile/toolchain.h"
#include "support/testing.h"

#include <cuda.h>
#include <jansson.h>
#include <sys/stat.h>

static json_int_t field(program_run run, const char *key)
{
    assert_exit(run, 0);
    json_t *answer = json_loads(run.out, 0, NULL);
    ck_assert_msg(json_is_integer(json_object_get(answer, key)), "no %s in %s", key, run.out);
    json_int_t value = json_integer_value(json_object_get(answer, key));
    json_decref(answer);
    return value;
}

#define explain(...) run_gridtune("explain", __VA_ARGS__)

TEST(it_shows_the_rounding_that_division_misses)
{
    program_run run = explain("--arch", "sm_90", "--registers", "65", "--block", "992");
    assert_exit(run, 0);
    assert_contains(run.out, "The largest block that launches has 896 threads");
    assert_contains(run.out, "units of 256, so it takes 2304");
    assert_contains(run.out, "16384 / 2304 = 7 warps");
    run = explain("--arch", "sm_90", "--registers", "65", "--block", "992", "--json");
    ck_assert_int_eq(field(run, "max_block"), 896);
    ck_assert_int_eq(field(run, "blocks_per_sm"), 0);
    assert_contains(run.out, "too many registers");
}

TEST(shared_memory_limits_blocks_and_threads)
{
    program_run run = explain("--arch", "8.6", "--registers", "32", "--block", "64", "--shared",
                              "33200", "--json");
    ck_assert_int_eq(field(run, "blocks_per_sm"), 2);
    run = explain("--arch", "sm_75", "--registers", "32", "--shared-per-thread", "128", "--json");
    ck_assert_int_eq(field(run, "max_block"), 512);
    run = explain("--arch", "sm_90a", "--registers", "32", "--shared", "300000");
    assert_contains(run.out, "No block can launch: the block needs too much shared memory");
}

/* ptxas warns of launch bounds that ask for more than an SM holds. */
static int ptxas_accepts(const char *arch, long long threads, long long blocks)
{
    const char *ptx = write_scratch(
        "empty.ptx", format_text(".version 8.0\n.target sm_50\n.address_size 64\n"
                                 ".entry k() .maxntid %lld .minnctapersm %lld { ret; }\n",
                                 threads, blocks));
    program_run run =
        run_program("ptxas", "-arch", arch, ptx, "-o", scratch_path("cubin"), (char *)NULL);
    assert_exit(run, 0);
    return !*run.err;
}

TEST(every_architecture_of_the_toolkit_agrees_with_ptxas)
{
    char *list = (char *)run_program("nvcc", "--list-gpu-code", (char *)NULL).out;
    int count = 0;
    for (const char *arch; (arch = strsep(&list, "\n")) && *arch; count++) {
        for (int threads = 32; threads <= 128; threads += 96) {
            json_int_t blocks = field(explain("--arch", arch, "--registers", "16", "--block",
                                              format_text("%d", threads), "--json"),
                                      "blocks_per_sm");
            ck_assert_msg(ptxas_accepts(arch, threads, blocks) &&
                              !ptxas_accepts(arch, threads, blocks + 1),
                          "%s: %lld blocks of %d", arch, blocks, threads);
        }
    }
    ck_assert_int_ge(count, 10);
}

TEST(a_file_gives_its_registers_bounds_and_shared_memory)
{
    const char *source = source_path("tests/sources/solver.cu");
    program_run run =
        explain(source, "--kernel", "tiled", "--arch", "sm_90a", "--shared", "20000", "--json");
    ck_assert_int_eq(field(run, "max_block"), 96);
    ck_assert_int_eq(field(run, "shared_bytes"), 60000);
    ck_assert_int_eq(field(run, "blocks_per_sm"), 3);
    run = explain(source, "--kernel", "caller", "--arch", "sm_80", "-rdc=true", "--json");
    ck_assert_int_gt(field(run, "registers"), 70);
    run = explain(source, "--kernel", "relax<double,26>", "--arch", "sm_80", "-maxrregcount", "32",
                  "--json");
    ck_assert_int_eq(field(run, "registers"), 32);
    ck_assert_int_gt(field(run, "spill_bytes"), 0);
}

TEST(wrong_usage_names_the_cause)
{
    static const char *const cases[][5] = {
        {"--arch", "sm_91", "--registers", "8", "sm_90, sm_100"},
        {"--arch", "sm_80a", "--registers", "8", "suffix"},
        {"--arch", "sm_90", "--registers", "256", "1 to 255"},
        {"--arch", "sm_90", "--registers", "-1", "1 to 255"},
        {"--arch", "sm_90", "--block", "8", "--registers N or FILE.cu"},
        {"--block", "8", "--registers", "8", "needs --arch"},
        {"--arch", "sm_90", "--regs", "8", "--registers"},
        {"-arch", "sm_90", "--registers", "8", "with --arch"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        program_run run = explain(cases[i][0], cases[i][1], cases[i][2], cases[i][3]);
        assert_exit(run, 2);
        assert_contains(run.err, cases[i][4]);
    }
}

TEST(a_block_may_have_sides_and_bytes_a_unit)
{
    program_run run = explain("--arch", "sm_90", "--registers", "32", "--block", "16x16",
                              "--shared", "100K", "--json");
    ck_assert_int_eq(field(run, "block"), 256);
    ck_assert_int_eq(field(run, "shared_bytes"), 102400);
    ck_assert_int_eq(field(run, "blocks_per_sm"), 2);
    run = explain("--arch", "sm_90", "--registers", "32", "--block", "16,8,2", "--json");
    ck_assert_int_eq(field(run, "block"), 256);
    run = explain("--arch", "sm_90", "--registers", "32", "--block", "1x1x65");
    assert_exit(run, 2);
    run = explain("--arch", "sm_90", "--registers", "32", "--shared", "-1K");
    assert_exit(run, 2);
}

TEST(an_architecture_may_be_spelt_in_several_ways)
{
    static const char *const names[][2] = {{"SM_90", "sm_90,"},     {"sm90", "sm_90,"},
                                           {"SM90A", "sm_90a,"},    {"Compute_70", "sm_70,"},
                                           {"compute60", "sm_60,"}, {"8.9", "sm_89,"}};
    for (size_t i = 0; i < GT_COUNT(names); i++) {
        program_run run = explain("--arch", names[i][0], "--registers", "32");
        assert_exit(run, 0);
        assert_contains(run.out, names[i][1]);
        assert_contains(run.out, "The largest block that launches has 1024 threads");
    }
}

TEST(an_architecture_newer_than_the_build_is_refused_by_name)
{
    program_run run = explain("--arch", "sm_100f", "--registers", "65", "--json");
#if CUDA_VERSION >= 12080
    ck_assert_int_eq(field(run, "max_block"), 896);
#else
    assert_exit(run, 2);
    assert_contains(run.err, "sm_100 needs CUDA 12.8 or later");
#endif
}

/* Before CUDA 12.6 the report of ptxas does not have their number. */
TEST(barriers_are_counted_with_every_toolkit)
{
    const char *source = write_scratch(
        "k.cu",
        "__global__ void k(int *p) { p[0] = 1; asm volatile(\"bar.sync 7;\"); p[1] = 2; }\n");
    program_run run = explain(source, "--arch", "sm_90", "--block", "64");
    assert_exit(run, 0);
    assert_contains(run.out, "Each block uses 8 barriers, and the SM has enough for 8 blocks");
}

TEST(a_feature_that_nvcc_lacks_is_refused_by_name)
{
    gt_heap heap = {0};
    gt_toolchain toolchain = {
        .heap = &heap,
        .source = write_scratch("k.cu", ""),
        .nvcc = write_scratch(
            "nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 12.2, V12.2.140'\n")};
    ck_assert_int_eq(chmod(toolchain.nvcc, 0700), 0);
    assert_ok(gt_toolchain_open(&toolchain));
    assert_ok(gt_toolchain_require(&toolchain, 12020, "--old"));
    assert_status(gt_toolchain_require(&toolchain, GT_MAX_REGISTERS_SINCE, "--max-registers"),
                  GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), "--max-registers needs CUDA 12.4 or later");
    gt_toolchain_close(&toolchain);
    gt_heap_free(&heap);
}
