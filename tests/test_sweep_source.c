/* A file sweep's constraints, its templates, and kernels written for Kernel Tuner. */
#include "cli/shared/recording.h"
#include "scripts/file_sweep.h"
#include "support/testing.h"

#include <stdlib.h>

/* The script reads a kernel's behaviour from its first template argument. `flags` are split at
 * spaces. */
static program_run sweep(const char *source, const char *flags)
{
    setenv("LD_LIBRARY_PATH", build_path("tests/driver"), 1);
    setenv("STAND_IN_SCRIPT", build_path("tests/scripts/file_sweep.so"), 1);
    return run_program("sh", "-fc", "exec \"$0\" sweep \"$1\" $2", build_path("bin/gridtune"),
                       write_scratch("k.cu", source),
                       format_text("--name k --size %d --arg i32:n:out %s", SWEEP_ITEMS, flags),
                       (char *)NULL);
}

TEST(a_template_is_instantiated_for_the_values_that_meet_the_constraints)
{
    program_run run =
        sweep("template <int CASE> __global__ void k(int *out) { out[threadIdx.x] = CASE; }\n"
              "template __global__ void k<0>(int *);\n",
              format_text("--kernel k<CASE> --define CASE=2,0,1,3 --constraint CASE<2 "
                          "--block 128 --blocks 128 -o %s",
                          scratch_path("tuned.h")));
    assert_exit(run, 0);
    assert_contains(run.out, "CASE=1,block_size_x=128  (winner)");
    assert_contains(run.out, "CASE=0,block_size_x=128  (baseline)");
    ck_assert_ptr_null(strstr(run.out, "CASE=2"));
    const char *header = read_file(scratch_path("tuned.h"), NULL);
    assert_contains(header, "#define K_CASE 1\n");
    ck_assert_ptr_null(strstr(header, "#define CASE"));
}

TEST(a_name_without_its_namespace_still_finds_the_files_own_instance)
{
    program_run run =
        sweep("namespace n { template <int N> __global__ void k(int *out) { *out = N; }\n"
              "template __global__ void k<0>(int *); }\n",
              "--kernel k<0> --block 128 --blocks 128");
    assert_exit(run, 0);
    ck_assert_ptr_null(strstr(run.err, "error"));
}

TEST(a_kernel_for_kernel_tuner_needs_no_edit)
{
    const char *path = scratch_path("sweep.json");
    program_run run =
        sweep("#ifndef kernel_tuner\n#error\n#endif\n"
              "template <int N> __global__ void k(int *out)\n{\n"
              "#pragma unroll loop_unroll_factor_i\n"
              "    for (int i = 0; i < block_size_y * block_size_z; i++)\n"
              "        out[blockIdx.x * block_size_x + threadIdx.x] = N;\n}\n",
              format_text("--kernel k<0> --define block_size_x=64,128 --block block_size_x "
                          "--define loop_unroll_factor_i=2 --record %s",
                          path));
    assert_exit(run, 0);
    assert_contains(run.out, "block_size_x=128,loop_unroll_factor_i=2  (winner)");
    cli_recording recording;
    assert_ok(cli_recording_read(path, &recording));
    ck_assert_uint_eq(recording.candidate_count, 2);
    cli_recording_free(&recording);
}

TEST(mistakes_are_named_before_anything_is_compiled)
{
    static const char *const cases[][2] = {
        {"--block 64 --define block_size_x=64,128", "must be that side of --block"},
        {"--block 64 --define A=1,2 --constraint B<2", "--constraint: 'B<2'"},
        {"--block 64 --define A=1,2 --constraint A>2", "no values meet the constraints"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        program_run run = sweep("not code", cases[i][0]);
        assert_exit(run, 2);
        assert_contains(run.err, cases[i][1]);
    }
}
