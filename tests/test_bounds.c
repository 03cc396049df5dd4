#include "support/testing.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define bounds(...) run_gridtune("bounds", __VA_ARGS__)
#define SOLVER source_path("tests/sources/solver.cu")

typedef struct usage {
    int threads, registers, spills;
    int today; /* 0 if unknown */
    const char *rule;
} usage;

static bool nvcc_knows(const char *arch)
{
    return strstr(run_program("nvcc", "--list-gpu-code", (char *)NULL).out, arch) != NULL;
}

static usage row_for(program_run run, const char *kernel, const char *arch)
{
    json_t *rows = json_loads(run.out, 0, NULL);
    usage found = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *its_kernel, *its_arch;
        usage row;
        ck_assert(!json_unpack(json_array_get(rows, i), "{ss ss si si si}", "kernel", &its_kernel,
                               "arch", &its_arch, "max_threads", &row.threads, "registers",
                               &row.registers, "spill_bytes", &row.spills));
        json_t *fields = json_array_get(rows, i);
        row.today = (int)json_integer_value(json_object_get(fields, "max_threads_today"));
        row.rule = format_text("%s", json_string_value(json_object_get(fields, "limited_by")));
        if (!strcmp(its_kernel, kernel) && !strcmp(its_arch, arch))
            found = row;
    }
    json_decref(rows);
    ck_assert_msg(found.threads, "no %s on %s in %s", kernel, arch, run.out);
    return found;
}

static usage answer_for(program_run run, const char *kernel, const char *arch)
{
    assert_exit(run, 0);
    return row_for(run, kernel, arch);
}

/* What nvcc itself reports of the kernel whose symbol holds `part`, and of its callees. */
static usage reported(program_run run, const char *part)
{
    assert_exit(run, 0);
    const char *start = strstr(run.err, part);
    ck_assert_ptr_nonnull(start);
    const char *end = strstr(start, "Compiling entry");
    usage found = {.registers = (int)strtol(strstr(start, "Used ") + strlen("Used "), NULL, 10)};
    for (const char *at = start; (at = strstr(at, "frame, ")) && (!end || at < end); at++)
        found.spills += (int)strtol(at + strlen("frame, "), NULL, 10);
    return found;
}

static program_run compile_with(const char *arch, const char *header)
{
    return run_program("nvcc", "-cubin", "-arch", arch, "-Xptxas", "-v", "-include", header,
                       "-DRELAX_BOUNDS=SOLVER_RELAX_LAUNCH_BOUNDS",
                       "-DCALLER_BOUNDS=CALLER_LAUNCH_BOUNDS", SOLVER, "-o", scratch_path("cubin"),
                       (char *)NULL);
}

static const char *header_for(int relax, int caller)
{
    return write_scratch("by_hand.h",
                         format_text("#define SOLVER_RELAX_LAUNCH_BOUNDS __launch_bounds__(%d, 2)\n"
                                     "#define CALLER_LAUNCH_BOUNDS __launch_bounds__(%d, 2)\n",
                                     relax, caller));
}

LOOP_TEST(nvcc_confirms_each_answer_and_refuses_one_warp_more, 0, 3)
{
    static const char *const archs[] = {"sm_80", "sm_90a", "sm_120"};
    static const char *const kernels[][2] = {{"solver::relax<double, 26>", "relaxIdLi26"},
                                             {"caller", "6caller"}};
    const char *header = scratch_path("bounds.h"), *arch = archs[_i];
    program_run run = bounds(SOLVER, "--arch", arch, "--min-blocks", "2", "-o", header, "--json");
    if (_i == 2 && !nvcc_knows(arch)) {
        ck_assert_int_ne(run.status, 0);
        assert_contains(run.err, arch);
        return;
    }
    usage answers[] = {answer_for(run, kernels[0][0], arch), answer_for(run, kernels[1][0], arch)};
    program_run at_answer = compile_with(arch, header);
    program_run unbounded = compile_with(
        arch, write_scratch("none.h",
                            "#define SOLVER_RELAX_LAUNCH_BOUNDS\n#define CALLER_LAUNCH_BOUNDS\n"));
    program_run past =
        compile_with(arch, header_for(answers[0].threads + 32, answers[1].threads + 32));
    for (int k = 0; k < 2; k++) {
        const char *symbol = kernels[k][1];
        ck_assert_int_eq(reported(at_answer, symbol).registers, answers[k].registers);
        ck_assert_int_eq(reported(at_answer, symbol).spills, 0);
        ck_assert_int_eq(answers[k].spills, 0);
        double kept = 0.9 * reported(unbounded, symbol).registers;
        ck_assert(answers[k].registers >= kept);
        if (strcmp(answers[k].rule, "spills") == 0)
            ck_assert_int_gt(reported(past, symbol).spills, 0);
        else
            ck_assert(!strcmp(answers[k].rule, "keep_registers") &&
                      reported(past, symbol).registers < kept);
    }
    /* Its own __launch_bounds__(96) is not in the way. */
    ck_assert_int_eq(answer_for(run, "tiled", arch).threads, _i == 2 ? 768 : 1024);
    ck_assert_str_eq(answer_for(run, "tiled", arch).rule, _i == 2 ? "warps" : "block_size");
    ck_assert_int_eq(answer_for(run, "tiled", arch).today, 96);
}

TEST(dynamic_shared_memory_lowers_the_answer)
{
    program_run run = bounds(SOLVER, "--kernel", "f", "--arch", "86,sm_90", "--min-blocks", "2",
                             "--shared", "1000", "--shared-per-thread", "200", "--json");
    ck_assert_int_eq(answer_for(run, "f", "86").threads, 224);
    ck_assert_int_eq(answer_for(run, "f", "sm_90").threads, 544);
    ck_assert_str_eq(answer_for(run, "f", "sm_90").rule, "shared_memory");
}

static int spills_of_relax(int threads, int blocks)
{
    const char *header = write_scratch(
        "by_hand.h", format_text("#define SOLVER_RELAX_LAUNCH_BOUNDS __launch_bounds__(%d, %d)\n"
                                 "#define CALLER_LAUNCH_BOUNDS\n",
                                 threads, blocks));
    return reported(compile_with("sm_80", header), "relaxIdLi26").spills;
}

TEST(a_minimum_that_does_not_fit_says_what_would)
{
    const char *header = scratch_path("bounds.h");
    program_run run = bounds(SOLVER, "--arch", "sm_80", "--min-blocks", "12", "-o", header);
    assert_exit(run, 1);
    assert_contains(
        run.err, "tiled on sm_80: 12 x 128 threads do not fit on an SM, for lack of shared memory");
    assert_contains(run.err, "167936. What would fit: --min-blocks 4\n");
    assert_contains(run.err,
                    "26> on sm_80: 12 x 128 threads do not fit on an SM, for lack of registers");
    /* The advice depends on the toolkit, so nvcc confirms it. */
    char *advice = strstr(strstr(run.err, "26> on sm_80: 12 x"), "--min-blocks ");
    int blocks = (int)strtol(advice + strlen("--min-blocks "), &advice, 10);
    ck_assert_pstr_eq(strstr(advice, ", or --min-threads "), advice);
    int threads = (int)strtol(advice + strlen(", or --min-threads "), NULL, 10);
    ck_assert_int_eq(spills_of_relax(128, blocks), 0);
    ck_assert_int_gt(spills_of_relax(128, blocks + 1), 0);
    ck_assert_int_eq(spills_of_relax(threads, 12), 0);
    ck_assert_int_gt(spills_of_relax(threads + 32, 12), 0);
    /* The others get their bounds, and a file that uses these macros still compiles. */
    assert_contains(read_file(header, NULL), "#define F_MAX_THREADS_SM_80 160\n");
    assert_contains(read_file(header, NULL), "#define TILED_LAUNCH_BOUNDS /* no answer");
    ck_assert_int_eq(reported(compile_with("sm_80", header), "relaxIdLi26").spills, 0);

    header = scratch_path("no answers.h");
    run = bounds(SOLVER, "--kernel", "f", "--arch", "sm_75", "--min-blocks", "9", "-o", header);
    ck_assert_int_ne(access(header, F_OK), 0);
    assert_contains(run.err, "threads: an SM holds 1024 (32 warps). What would fit: --min-blocks "
                             "8, or --min-threads 96");
}

TEST(the_header_serves_both_passes_and_is_checked)
{
    ck_assert_int_eq(mkdir(scratch_path("my kernels"), 0700), 0);
    write_scratch("my kernels/value.h", "#define VALUE 1\r\n");
    const char *header = scratch_path("my kernels/bounds.h");
    const char *source = write_scratch(
        "fill it.cu", "#include <value.h>\r\n"
                      "#ifdef USE\r\n#include <bounds.h>\r\n"
                      "#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ != 800\r\n"
                      "static_assert(FILL_MAX_THREADS == 768);\r\n#else\r\n"
                      "static_assert(FILL_MAX_THREADS == 1024);\r\n#endif\r\n"
                      "#else\r\n#define FILL_LAUNCH_BOUNDS\r\n#endif\r\n"
                      "__global__ void FILL_LAUNCH_BOUNDS fill(int *p) { *p = VALUE; }\r\n");
    const char *folder = scratch_path("my kernels");
#define SOLVE(...) bounds(source, "-I", folder, "--arch", "sm_80,sm_86", "-o", header, __VA_ARGS__)
    program_run run = SOLVE("--min-blocks", "2");
    assert_exit(run, 0);
    run = run_program("nvcc", "-c", "-DUSE", "-I", folder, "-Werror=all-warnings",
                      "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_86,code=sm_86",
                      "-gencode=arch=compute_75,code=sm_75", source, "-o", scratch_path("object"),
                      (char *)NULL);
    assert_exit(run, 0);
    const char *written = format_text("\xef\xbb\xbf%s", read_file(header, NULL));
    write_scratch("my kernels/bounds.h", written);
    run = SOLVE("--min-blocks", "2", "--check", "-DUSE");
    assert_exit(run, 0);
    run = SOLVE("--min-blocks", "3", "--check");
    assert_exit(run, 1);
    assert_contains(run.err, "out of date");
    ck_assert_str_eq(read_file(header, NULL), written);
    run = SOLVE("--min-blocks", "3");
    assert_exit(run, 0);
    assert_contains(read_file(header, NULL), "#define FILL_MIN_BLOCKS 3\n");
}

TEST(an_unclear_name_lists_the_kernels)
{
    program_run run = bounds(SOLVER, "--kernel", "relax", "--arch", "sm_90", "--min-blocks", "1");
    assert_exit(run, 2);
    assert_contains(run.err,
                    "ambiguous; the file has:\n  caller\n  f\n  solver::relax<double, 26>\n");
    assert_contains(run.err, "without --kernel, bounds does every kernel");
}

TEST(failures_of_the_compiler_are_shown_as_it_gave_them)
{
    const char *source = write_scratch("bad.cu", "__global__ void k() { missing(); }\n");
    program_run run = bounds(source, "--arch", "sm_90", "--min-blocks", "1");
    assert_exit(run, 1);
    assert_contains(run.err, "bad.cu(1): error: identifier \"missing\" is undefined");
    run = bounds(source, "--arch", "sm_90", "--min-blocks", "1", "--nvcc", scratch_path("absent"));
    assert_exit(run, 1);
    assert_contains(run.err, "cannot start");
    run = bounds(source, "--arch", "sm_90", "--min-blocks", "1", "-o", source);
    assert_exit(run, 1);
    assert_contains(run.err, "would overwrite the source");
}

TEST(no_shell_expands_a_path_or_a_flag)
{
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    write_scratch("beside.h", "__global__ void k() {}\n");
    const char *source = write_scratch("a$(touch ran)`touch ran`\"*.cu", "#include \"beside.h\"\n");
    program_run run = bounds(source, "--arch", "sm_90", "--min-blocks", "1", "--json");
    ck_assert_int_eq(answer_for(run, "k", "sm_90").threads, 1024);
    run = bounds(source, "--arch", "sm_90", "--min-blocks", "1", "-DX=$(touch ran)");
    assert_exit(run, 1);
    ck_assert_int_ne(access("ran", F_OK), 0);
}

TEST(one_instance_does_not_speak_for_its_template)
{
    const char *header = scratch_path("one.h");
    program_run run = bounds(SOLVER, "--kernel", "relax<float,8>", "--arch", "sm_90",
                             "--min-blocks", "2", "-o", header);
    assert_exit(run, 0);
    assert_contains(read_file(header, NULL), "#define SOLVER_RELAX_FLOAT_8_LAUNCH_BOUNDS");
    ck_assert_ptr_null(strstr(read_file(header, NULL), "SOLVER_RELAX_LAUNCH_BOUNDS"));
}

TEST(a_macro_that_sizes_shared_memory_is_refused)
{
    const char *header = scratch_path("bounds.h");
    const char *source = write_scratch(
        "red.cu", "#ifdef USE\n#include \"bounds.h\"\n#endif\n"
                  "#ifndef RED_MAX_THREADS\n#define RED_MAX_THREADS 32\n#endif\n"
                  "__global__ void red(float *p)\n{\n    __shared__ float t[SIZE];\n"
                  "    t[threadIdx.x] = *p;\n    __syncthreads();\n    *p = t[blockIdx.x];\n}\n");
#define RED(...) bounds(source, "--arch", "sm_90", "-o", header, "--min-blocks", __VA_ARGS__)
    write_scratch("bounds.h", "");
    program_run run = RED("8", "-DUSE", "-DSIZE=RED_MAX_THREADS*20");
    assert_exit(run, 1);
    assert_contains(run.err, "shared memory from 2560 to 20480 bytes");
    run = RED("8", "-DSIZE=64");
    assert_exit(run, 0);
    const char *written = read_file(header, NULL);
    /* At 2 blocks the new size is past what compiles. */
    static const char *const blocks[] = {"4", "2"};
    for (int i = 0; i < 2; i++) {
        run = RED(blocks[i], "-DUSE", "-DSIZE=RED_MAX_THREADS*20");
        assert_exit(run, 1);
        assert_contains(run.err, "must not size anything");
        ck_assert_str_eq(run.out, "");
        ck_assert_str_eq(read_file(header, NULL), written);
    }
    run = RED("4", "-DUSE", "-DSIZE=64");
    assert_exit(run, 0);
    assert_contains(read_file(header, NULL), "#define RED_MAX_THREADS 512\n");
}

TEST(a_header_that_is_used_too_early_gets_the_order)
{
    const char *source =
        write_scratch("k.cu", "#include \"bounds.h\"\n__global__ void K_LAUNCH_BOUNDS k() {}\n");
    const char *header = scratch_path("bounds.h");
    program_run run = bounds(source, "--arch", "sm_90", "--min-blocks", "1", "-o", header);
    assert_exit(run, 1);
    assert_contains(run.err, "bounds.h does not exist yet. Take its #include");
    run =
        bounds(source, "--arch", "sm_90", "--min-blocks", "1", "-o", write_scratch("bounds.h", ""));
    assert_exit(run, 1);
    assert_contains(run.err, "without the macro first");
}

TEST(a_hand_written_file_is_not_overwritten)
{
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    const char *mine = write_scratch("mine.h", "#define MINE 1\n");
    program_run run = bounds(SOLVER, "--arch", "sm_90", "--min-blocks", "1", "-o", mine);
    assert_exit(run, 1);
    assert_contains(run.err, "gridtune did not write");
    run = run_gridtune("sweep", SOLVER, "--size", "1", "--block", "32", "--arg", "f32:n:out", "-o",
                       mine);
    assert_exit(run, 1);
    assert_contains(run.err, "gridtune did not write");
    ck_assert_str_eq(read_file(mine, NULL), "#define MINE 1\n");
    run = bounds(SOLVER, "--arch", "sm_90", "--min-blocks", "1", "-o", "-");
    assert_exit(run, 1);
    ck_assert_int_ne(access("-", F_OK), 0);
}

TEST(macro_names_keep_kernels_apart)
{
    const char *header = scratch_path("bounds.h");
    const char *source = write_scratch(
        "t.cu", "template <int N> __global__ void t() {}\n"
                "template __global__ void t<-1>();\ntemplate __global__ void t<1>();\n"
                "__global__ void up() {}\n__global__ void UP() {}\n");
    program_run run = bounds(source, "--arch", "90,sm_80", "--min-blocks", "1", "-o", header);
    assert_exit(run, 0);
    const char *text = read_file(header, NULL);
    assert_contains(text, "by gridtune bounds --arch sm_80,sm_90 --min-blocks 1");
    assert_contains(text, "/* t<-1> */\n#define T_MINUS_1_MAX");
    assert_contains(text, "/* t<1> */\n#define T_1_MAX");
    ck_assert_str_eq(
        run.err,
        "gridtune: warning: another kernel has the macros UP_*, so those of up are UP_2_*\n");
}

LOOP_TEST(an_architecture_that_the_toolkit_lacks_is_not_blamed_on_the_file, 0, 2)
{
    static const char *const refusals[] = {
        "Unsupported gpu architecture 'sm_70'",
        "Value 'sm_70' is not defined for option 'gpu-architecture'"};
    const char *nvcc = write_scratch(
        "nvcc", format_text("#!/bin/sh\necho \"nvcc fatal   : %s\"\nexit 1\n", refusals[_i]));
    ck_assert_int_eq(chmod(nvcc, 0700), 0);
    program_run run = bounds(SOLVER, "--arch", "sm_70", "--min-blocks", "1", "--nvcc", nvcc);
    assert_exit(run, 1);
    assert_contains(run.err, "this CUDA toolkit does not support sm_70;");
}

TEST(p100_and_v100_are_solved_by_a_toolkit_that_has_them)
{
    program_run run =
        bounds(SOLVER, "--kernel", "tiled", "--arch", "sm_60,sm_70", "--min-blocks", "2", "--json");
    assert_exit(run, 1);
    if (!nvcc_knows("sm_60")) {
        assert_contains(run.err, "does not support sm_60");
        return;
    }
    ck_assert_int_eq(row_for(run, "tiled", "sm_70").threads, 1024);
    assert_contains(run.err,
                    "tiled on sm_60: 2 x 128 threads do not fit on an SM, for lack of shared");
}

TEST(a_kernel_that_fits_with_no_bound_keeps_its_largest_block)
{
    program_run run = bounds(source_path("tests/sources/ordinary.cu"), "--arch", "sm_90",
                             "--min-blocks", "2", "--keep-registers", "100", "--json");
    static const char *const kernels[] = {"multiply", "centre", "count_leaves", "apply",
                                          "dispatch"};
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) {
        ck_assert_int_eq(answer_for(run, kernels[i], "sm_90").threads, 1024);
        ck_assert_str_eq(answer_for(run, kernels[i], "sm_90").rule, "block_size");
    }
    ck_assert_int_gt(answer_for(run, "count_leaves", "sm_90").spills, 0);
    ck_assert_str_eq(run.err, "");
}

TEST(a_bound_below_what_launches_today_is_pointed_out)
{
    /* With no bound its registers allow fewer threads, so today's limit has to come from its own.
     */
    program_run run =
        bounds(SOLVER, "-DCALLER_BOUNDS=__launch_bounds__(1024)", "--kernel", "caller", "--arch",
               "sm_90", "--min-blocks", "2", "--keep-registers", "0");
    assert_exit(run, 0);
    assert_contains(run.out, "spills          caller\n");
    assert_contains(run.err,
                    "warning: caller on sm_90 launches with up to 1024 threads a block today");
}

TEST(bounds_that_do_not_compile_yet_are_ignored_too)
{
    const char *source = write_scratch("k.cu", "__global__ void __launch_bounds__(LATER) k() {}\n");
    program_run run = bounds(source, "--arch", "sm_90", "--min-blocks", "1", "--json");
    ck_assert_int_eq(answer_for(run, "k", "sm_90").threads, 1024);
    ck_assert_int_eq(answer_for(run, "k", "sm_90").today, 0);
}

TEST(kernels_may_launch_kernels_but_not_call_into_other_files)
{
    const char *header = scratch_path("bounds.h");
    const char *source = write_scratch(
        "nested.cu", "__global__ void child(int *p) { *p = 1; }\n"
                     "__global__ void parent(int *p) { child<<<1, 32>>>(p); }\n"
                     "__device__ int elsewhere(int);\n"
                     "__device__ __noinline__ int between(int x) { return elsewhere(x) + 1; }\n"
                     "__global__ void outward(int *p) { *p = between(*p); }\n");
    program_run run = bounds(source, "--arch", "sm_90", "--min-blocks", "2");
    assert_exit(run, 1);
    assert_contains(run.err, "needs -rdc=true");
    run =
        bounds(source, "--arch", "sm_90", "--min-blocks", "2", "-rdc=true", "-o", header, "--json");
    assert_exit(run, 1);
    ck_assert_int_eq(row_for(run, "parent", "sm_90").threads, 1024);
    ck_assert_int_eq(row_for(run, "child", "sm_90").threads, 1024);
    assert_contains(run.err, "outward calls elsewhere(int), which is not in this file");
    ck_assert_ptr_null(strstr(run.err, "ptxas"));
    assert_contains(read_file(header, NULL), "#define PARENT_MAX_THREADS 1024\n");
}
