/* The command line of a file sweep. */
#include "cli/sweep/argument.h"
#include "cli/sweep/axis.h"
#include "support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static gt_heap heap;
static const uint64_t extent[3] = {640, 480, 1};

static cli_argument parsed(const char *text)
{
    cli_argument argument;
    assert_ok(cli_argument_parse(&heap, text, extent, &argument));
    return argument;
}

TEST(scalars_have_the_bits_of_their_type)
{
    static const struct {
        const char *text;
        size_t size;
        uint64_t bits;
    } cases[] = {{"i8=-128", 1, 0x80},
                 {"i32=(x + 99) / 100 * -2", 4, (uint32_t)-14},
                 {"u32=n", 4, 307200},
                 {"u64=18446744073709551615", 8, UINT64_MAX},
                 {"i64=4G+1", 8, 0x100000001},
                 {"f32=1/2", 4, 0x3f000000},
                 {"f64=-2", 8, 0xc000000000000000},
                 {"f16=0", 2, 0},
                 {"f16=-65504", 2, 0xfbff},
                 {"f16=0.99999", 2, 0x3c00},
                 {"f16=6e-8", 2, 1},
                 {"bf16=3.14159", 2, 0x4049}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        cli_argument argument = parsed(cases[i].text);
        ck_assert_uint_eq(argument.size, cases[i].size);
        ck_assert_msg(!memcmp(argument.value, &cases[i].bits, argument.size), "%s", cases[i].text);
    }
}

TEST(buffers_have_a_length_a_role_and_a_fill)
{
    cli_argument argument = parsed("f32:3*n:inout:tolerance=0.5");
    ck_assert(argument.count == 921600 && argument.role == GRIDTUNE_INOUT &&
              argument.tolerance == 0.5);
    ck_assert_int_eq(argument.fill, CLI_FILL_RANDOM);
    ck_assert_int_eq(parsed("f32:1:out").fill, CLI_FILL_ZEROS);
    const char *path = write_scratch("a:b", "12345678");
    ck_assert_str_eq(parsed(format_text("i16:4:in:file=%s", path)).path, path);
    ck_assert_uint_eq(parsed(format_text("struct=%s", path)).size, 8);

    argument = parsed("i16:n:in:random=-2,1");
    int16_t values[400];
    int seen[4] = {0};
    cli_argument_randomize(&argument, &(uint64_t){1}, values, GT_COUNT(values));
    for (size_t i = 0; i < GT_COUNT(values); i++) {
        ck_assert(values[i] >= -2 && values[i] <= 1);
        seen[values[i] + 2]++;
    }
    ck_assert(seen[0] > 50 && seen[3] > 50);
}

TEST(macro_values_are_read_as_the_compiler_reads_them)
{
    static gt_nvcc_axes axes;
    assert_ok(cli_add_macro(&axes, "V=010,4u,0x10,0.5f,float4"));
    const char **texts = axes.macros.items[0].texts;
    static const double numbers[] = {8, 4, 16, 0.5};
    for (size_t i = 0; i < GT_COUNT(numbers); i++)
        ck_assert_double_eq(gt_number_of(texts[i]), numbers[i]);
    ck_assert(isnan(gt_number_of(texts[4])));
}

/* A label is part of the version under which a winner is stored. */
TEST(builds_have_their_labels_and_their_places_for_the_search)
{
    static gt_nvcc_axes axes;
    assert_ok(cli_add_macro(&axes, "N=8,2"));
    assert_ok(gt_parameters_list_builds(&axes.macros));
    assert_ok(cli_read_register_caps(&heap, "32,2*32", &axes));
    gt_toolchain toolchain = {.heap = &heap, .source_text = "template <int N> void k();"};
    gt_nvcc_provider nvcc = {.toolchain = &toolchain};
    gt_nvcc_list_builds(&nvcc, &axes, "k<N>");
    const gt_provider *provider = &nvcc.provider;
    ck_assert_uint_eq(provider->build_count, 6);
    ck_assert_str_eq(provider->builds[0].label, "N=8,max_registers=0");
    for (uint32_t i = 0; i < provider->build_count; i++) {
        const uint16_t *at = provider->builds[i].coordinates;
        int n = (int)provider->axes[0].values[at[0]], cap = (int)provider->axes[1].values[at[1]];
        ck_assert_int_eq(cap, 32 << (at[1] == 2 ? 3 : at[1]));
        ck_assert_str_eq(provider->builds[i].label,
                         format_text("N=%d,max_registers=%d", n, cap % 256));
        ck_assert_str_eq(nvcc.builds[i].kernel, format_text("k<%d>", n));
        ck_assert_ptr_null(strstr(nvcc.builds[i].prelude, "#define N "));
    }
    assert_ok(cli_read_launch_bounds(&heap, "1K,256x1", &axes));
    gt_nvcc_list_builds(&nvcc, &axes, NULL);
    ck_assert_str_eq(provider->builds[2].label, "N=8,launch_bounds=1024");
    ck_assert_str_eq(provider->builds[5].label, "N=2,launch_bounds=256x1");
    assert_contains(nvcc.builds[5].prelude, "#define N 2\n");
}

static program_run sweep_with(const char *flag, const char *value)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    return run_gridtune("sweep", source_path("examples/sweep/smooth.cu"), "--size", "4096",
                        "--block", "256", "--arg", "i32=n", "--arg", "f32:n:in", "--arg",
                        "f32:n:out", flag, value);
}

TEST(wrong_usage_comes_before_the_missing_gpu)
{
    static const char *const cases[][3] = {
        {"--arg", "i8=128", "does not fit in i8"},
        {"--arg", "i32=1.5", "whole number"},
        {"--arg", "i32=m", "n, x, y, z"},
        {"--arg", "i32=1/0", "whole number"},
        {"--arg", "float=1", "bf16, f32"},
        {"--arg", "f32:n", "in, out, inout"},
        {"--arg", "f32:0:in", "from 1 to"},
        {"--arg", "f32:n:in:ones", "random=LOW,HIGH"},
        {"--arg", "f32:n:in:random=2,1", "upwards"},
        {"--arg", "f32:n:in:file=Makefile", "16384 bytes"},
        {"--arg", "i32=0", "has 3 parameters, but --arg is given 4 times"},
        {"--define", "ITEMS", "NAME=VALUE"},
        {"--define", "ITEMS=1,", "a value is"},
        {"--define", "ITEMS=1\n#error", "a value is"},
        {"--define", "ITEMS=4,0x4", "twice"},
        {"--define", "y_split=1,2", "names an axis of gridtune's"},
        {"--max-registers", "32,64,2*16", "twice"},
        {"--max-registers", "256", "16 to 255"},
        {"--launch-bounds", "2048", "THREADSxBLOCKS"},
        {"--items-per-thread", "ITEMS", "--items-per-thread: 'ITEMS'"},
        {"--block", "64x64", "--block 64x64 has 4096 threads; a block has 1 to 1024 threads"},
        {"--blocks", "2048", "--blocks 2048 has"},
        {"--baseline-y-split", "2", "needs --y-split"},
        {"--blocks", "8x8", "has 2 sides"},
        {"--kernel", "rough", "the file has:\n  smooth"},
        {"--effort", "much", "exhaustive"},
        {"--unroll", "4", "--define"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        program_run run = sweep_with(cases[i][0], cases[i][1]);
        assert_exit(run, 2);
        assert_contains(run.err, cases[i][2]);
    }
    program_run run = sweep_with("-o", scratch_path("tuned.h"));
    assert_exit(run, 3);
    ck_assert(access(scratch_path("tuned.h"), F_OK) != 0 &&
              access(scratch_path("cache.db"), F_OK) != 0);
}

TEST(arguments_must_match_the_parameters)
{
    static const struct {
        const char *list;
        gt_parameter parameter;
        const char *argument, *refusal;
    } cases[] = {
#define POINTER {GT_PARAMETER_INTEGER, 8}
        {"(float)", {GT_PARAMETER_FLOAT, 4}, "f32=1", NULL},
        {"(float)", {GT_PARAMETER_FLOAT, 4}, "f64=1", "is float; give one like --arg f32=VALUE"},
        {"(float)", {GT_PARAMETER_FLOAT, 4}, "f32:n:in", "--arg f32=VALUE"},
        {"(float)", {GT_PARAMETER_BYTES, 4}, "i32=1", "--arg f32=VALUE"},
        {"(int)", {GT_PARAMETER_INTEGER, 4}, "f32=2", "is int; give one like --arg i32=VALUE"},
        {"(unsigned long)", POINTER, "u64:n:in", "--arg u64=VALUE"},
        {"(float*)", POINTER, "f32:n:in", NULL},
        {"(float*)", POINTER, "i64=0", NULL},
        {"(float*)", POINTER, "i64=5", "is float*; give one like --arg f32:n:inout"},
        {"(float*)", POINTER, "f64:n:out", "--arg f32:n:inout"},
        {"(float*)", POINTER, "i32:n:out", "--arg f32:n:inout"},
        {"(unsigned int*)", POINTER, "i32:n:out", NULL},
        {"(float const*)", POINTER, "f32:n:out", "is float const*; give one like --arg f32:n:in"},
        {"(float const volatile*)", POINTER, "f32:n:zeroed", "--arg f32:n:in"},
        {"(float4 const*)", POINTER, "f32:4*n:in", NULL},
        {"(float4 const*)", POINTER, "i32=1", "--arg f32:4*n:in"},
        {"(uint4*)", POINTER, "f16:8*n:out", NULL},
        {"(__nv_bfloat16*)", POINTER, "bf16:n:out", NULL},
        {"(__nv_bfloat16*)", POINTER, "u16:n:out", NULL},
        {"(__nv_bfloat16*)", POINTER, "f16:n:out", "give one like --arg bf16:n:inout"},
        {"(__nv_bfloat16*)", POINTER, "f32:n:out", "give one like --arg bf16:n:inout"},
        {"(__nv_bfloat162 const*)", POINTER, "f16:2*n:in", "give one like --arg bf16:2*n:in"},
        {"(__half const*)", POINTER, "bf16:n:in", "give one like --arg f16:n:in"},
        {"(__half2*)", POINTER, "f16:2*n:out", NULL},
        {"(__half)", {GT_PARAMETER_BYTES, 2}, "f16=1", NULL},
        {"(__half)", {GT_PARAMETER_BYTES, 2}, "bf16=1", "give one like --arg f16=VALUE"},
        {"(void*)", POINTER, "f64:n:out", NULL},
        {"(float const**)", POINTER, "u64:n:out", NULL},
        {"(pair<float*, int>*)", POINTER, "f64:n:out", NULL},
        {"", POINTER, "f64:n:out", NULL},
        {"", POINTER, "i32=1", "--arg i64=VALUE, or TYPE:LENGTH:ROLE"},
        {"", {GT_PARAMETER_FLOAT, 4}, "i32=1", "is a floating-point number of 4 bytes"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        gt_parameter parameter = cases[i].parameter;
        gt_ptx_entry entry = {.name = "k",
                              .signature = format_text("k%s", cases[i].list),
                              .parameters = &parameter,
                              .parameter_count = 1};
        cli_argument argument = parsed(cases[i].argument);
        bool refused = cli_arguments_check(&heap, &argument, 1, &entry) != GRIDTUNE_OK;
        ck_assert_msg(refused == !!cases[i].refusal, "%s for %s", argument.text, entry.signature);
        if (refused)
            assert_contains(gridtune_last_error(), cases[i].refusal);
    }
}

TEST(missing_arguments_get_the_signature_and_a_sample)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const char *source = write_scratch(
        "k.cu",
        "template <class T, int N> struct box {};\n"
        "template <class T> __global__ void k(int, const T *__restrict__, box<T, 2> *, T *) {}\n"
        "template __global__ void k(int, const double *__restrict__, box<double, 2> *, double "
        "*);\n");
    program_run run = run_gridtune("sweep", source, "--size", "64x64", "--block", "256");
    assert_exit(run, 2);
    assert_contains(run.err, "k<double>(int, double const*, box<double, 2>*, double*) has 4");
    assert_contains(run.err,
                    "  --arg i32=VALUE --arg f64:n:in --arg TYPE:n:inout --arg f64:n:inout\n");
    assert_contains(run.err, "--size is 2-dimensional, but --block is 1-dimensional");
    run = run_gridtune("sweep", source, "--size", "64", "--block", "256", "--arg=i32=1",
                       "--arg=f64:n:in", "--arg=u64=0", "--arg=f64:n:in");
    assert_exit(run, 2);
    assert_contains(run.err, "--unchecked");
}

TEST(a_struct_of_pointers_is_sent_to_a_capture)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const char *source = write_scratch(
        "K.CUH", "#include <cuda_bf16.h>\n"
                 "struct view { int n; float *x; };\n"
                 "struct scale { double a; long b; };\n"
                 "__global__ void pointers(scale s, view v) { v.x[s.b] = s.a * v.n; }\n"
                 "__global__ void plain(scale s, __nv_bfloat16 *x) { x[s.b] = s.a; }\n");
    program_run run = run_gridtune("sweep", source, "--kernel=pointers", "--size=1", "--block=32");
    assert_exit(run, 2);
    assert_contains(run.err, "parameter 2 of pointers(scale, view) is view, a struct that holds");
    assert_contains(run.err, "capture");
    ck_assert_ptr_null(strstr(run.err, "struct=FILE"));
    run = run_gridtune("sweep", source, "--kernel=plain", "--size=1", "--block=32");
    assert_exit(run, 2);
    assert_contains(run.err, "--arg struct=FILE --arg bf16:n:inout\n");
}

TEST(a_long_compile_failure_is_shown_whole)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const char *source = write_scratch("k.cu", format_text("#error %05000d the end\n", 0));
    program_run run = run_gridtune("sweep", source, "--size=1", "--block=32");
    assert_exit(run, 1);
    assert_contains(run.err, format_text("%05000d the end\n", 0));
}
