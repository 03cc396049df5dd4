/* The readers of fatbins, cubins and PTX, and gridtune inspect, on what nvcc builds here. */
#include "support/testing.h"

#include "binary/catalogue.h"
#include "binary/cubin.h"
#include "binary/kept_ptx.h"
#include "binary/sources.h"
#include "ptx/passes.h"

#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static gt_heap heap;

static const char source[] =
    "struct pair { char a; double b; };\n"
    "__device__ int counter[3];\n"
    "__constant__ float factor = 2;\n"
    "__managed__ short seen;\n"
    "extern \"C\" __global__ void k(char c, pair p, short s, float *out)\n"
    "{ *out = sinf(c + p.b + s) * factor + counter[1] + seen; }\n"
    "template <int N> __global__ void lanes(int *x) { *x = __shfl_sync(~0u, *x, N); }\n"
    "template __global__ void lanes<3>(int *);\n"
    "__global__ void together(int *x) { __syncthreads(); *x = 1; }\n";

/* `flags` are split at spaces. */
static const char *build(const char *name, const char *flags)
{
    const char *path = scratch_path(name);
    program_run run = run_program("sh", "-c", "nvcc $0 \"$1\" -o \"$2\"", flags,
                                  write_scratch("source.cu", source), path, (char *)NULL);
    assert_exit(run, 0);
    return path;
}

static gt_span image_of(const char *flags)
{
    gt_span image;
    image.data = read_file(build("image", flags), &image.size);
    return image;
}

static gt_code code_of(gt_span image, int arch)
{
    gt_code code;
    assert_ok(gt_code_read(&heap, image, "k", arch, &code));
    return code;
}

static const gt_code_variable *variable_of(const gt_code *code, const char *name)
{
    for (size_t i = 0; i < code->variable_count; i++) {
        if (strcmp(code->variables[i].name, name) == 0)
            return &code->variables[i];
    }
    ck_abort_msg("there is no variable %s", name);
}

LOOP_TEST(every_form_of_image_describes_the_kernel_alike, 0, 4)
{
    static const char *const forms[] = {"-cubin", "-ptx", "-fatbin -Xfatbin -compress-all",
                                        "-fatbin -Xfatbin -compress=false"};
    static const gt_code_parameter layout[] = {{0, 1}, {8, 16}, {24, 2}, {32, 8}};
    gt_span image = image_of(format_text("-arch=sm_90 %s", forms[_i]));
    gt_code code = code_of(image, 90);
    ck_assert_uint_eq(code.parameter_count, GT_COUNT(layout));
    ck_assert_mem_eq(code.parameters, layout, sizeof layout);
    ck_assert_uint_eq(code.variable_count, 3);
    ck_assert_uint_eq(variable_of(&code, "counter")->size, 12);
    ck_assert(variable_of(&code, "factor")->constant && !variable_of(&code, "counter")->constant);
    ck_assert(variable_of(&code, "seen")->managed && !variable_of(&code, "counter")->managed);
    ck_assert((code.ptx != NULL) == (_i != 0));
    assert_status(gt_code_read(&heap, image, "absent", 90, &code), GRIDTUNE_ERROR_INVALID);

    const struct {
        uint32_t magic, version;
        const void *image;
    } wrapper = {0x466243b1, 1, image.data};
    ck_assert_uint_eq(gt_image_at(image.data).size, image.size);
    ck_assert(gt_span_equal(gt_image_at(&wrapper), image));
}

TEST(the_ptx_is_what_the_running_code_was_built_from)
{
    gt_span image = image_of("-fatbin -Xptxas -O2 -gencode arch=compute_75,code=[sm_80,compute_75]"
                             " -gencode arch=compute_86,code=sm_86"
                             " -gencode arch=compute_89,code=compute_89"
                             " -gencode arch=compute_90a,code=[sm_90a,compute_90a]");
    static const struct {
        int arch;
        const char *ptx, *target;
    } cases[] = {{75, ".target sm_75", "sm_75"},
                 {80, ".target sm_75", "sm_80"},
                 {90, ".target sm_90a", "sm_90a"},
                 {120, ".target sm_89", "sm_120"}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        gt_code code = code_of(image, cases[i].arch);
        ck_assert_msg(code.ptx, "sm_%d %s", cases[i].arch, code.no_ptx);
        assert_contains(code.ptx, cases[i].ptx);
        ck_assert_int_eq(code.origin.other_arch, 0);
        assert_contains(code.ptxas_options, "-O2");
        ck_assert_str_eq(code.target, cases[i].target);
    }
    /* The driver takes the cubin for sm_86 although there is newer PTX. */
    gt_code code = code_of(image, 89);
    ck_assert_int_eq(code.origin.other_arch, 75);
    assert_contains(code.ptx, ".target sm_86");
    assert_status(gt_code_read(&heap, image, "k", 70, &code), GRIDTUNE_ERROR_INVALID);

    const gt_ptx_module *first, *again;
    assert_ok(gt_kept_ptx(image, 80, &first));
    assert_ok(gt_kept_ptx(image, 75, &again));
    ck_assert(first == again && first->arch == 75);
    assert_status(gt_kept_ptx(image, 89, &first), GRIDTUNE_ERROR_INVALID);
}

/* sm_75 runs a cubin, sm_80 PTX that has a cubin, and sm_90 PTX that has none. */
TEST(a_catalogue_gives_what_reading_the_image_does)
{
    gt_span image = image_of("-fatbin -Xptxas -O2 -gencode arch=compute_75,code=[sm_75,compute_75]"
                             " -gencode arch=compute_86,code=compute_86");
    static const int archs[] = {75, 75, 80, 90, 90, 75};
    gt_catalogue catalogue = {0};
    gt_code code, read;
    uint64_t hash, expected;
    for (size_t i = 0; i < GT_COUNT(archs); i++) {
        const char *symbol = i % 2 ? "k" : "_Z8togetherPi";
        assert_ok(gt_catalogue_look_up(&catalogue, &heap, image, symbol, archs[i], &code, &hash));
        assert_ok(gt_code_describe(&heap, image, symbol, archs[i], &read));
        assert_ok(gt_code_fingerprint(image, symbol, archs[i], &expected));
        ck_assert_uint_eq(hash, expected);
        ck_assert_uint_eq(code.parameter_count, read.parameter_count);
        ck_assert_mem_eq(code.parameters, read.parameters,
                         read.parameter_count * sizeof *read.parameters);
    }
    assert_status(gt_catalogue_look_up(&catalogue, &heap, image, "absent", 75, &code, &hash),
                  GRIDTUNE_ERROR_INVALID);
    gt_catalogue_free(&catalogue);
}

/* The seeds of the fuzzer hold both kinds of compression, whichever this toolkit writes. */
LOOP_TEST(lz4_and_zstd_are_unpacked_and_damage_is_refused, 0, 2)
{
    gt_span image;
    char *bytes = (char *)read_file(
        source_path(_i ? "tests/fuzz/seeds/image/lz4" : "tests/fuzz/seeds/image/zstd"),
        &image.size);
    image.data = bytes;
    assert_contains(code_of(image, 90).ptx, ".entry k(");
    gt_code code;
    for (size_t size = 0; size < image.size; size += 7) {
        gridtune_status status = gt_code_read(&heap, (gt_span){bytes, size}, "k", 90, &code);
        ck_assert(status == GRIDTUNE_ERROR_INVALID || (status == GRIDTUNE_OK && !code.ptx));
    }
}

/* CUDA 13.5 made it with --concat and -Xptxas -O2, from a kernel that multiplies by __CUDA_ARCH__.
 * It has cubins for 80, 86, 90a, 100f and 120, and PTX for 80 and 90a. */
TEST(entries_that_were_compressed_together_are_read)
{
    gt_span image;
    image.data = read_file(source_path("tests/fuzz/seeds/image/concat"), &image.size);
    assert_contains(code_of(image, 80).ptx, ".target sm_80");
    assert_contains(code_of(image, 90).ptx, ".target sm_90a");
    assert_contains(code_of(image, 90).ptxas_options, "-O2");
    const gt_ptx_module *module;
    for (int arch = 80; arch <= 90; arch += 10)
        ck_assert(gt_kept_ptx(image, arch, &module) == GRIDTUNE_OK && module->arch == arch);
    static const int archs[] = {80, 86, 90, 103, 120};
    uint64_t hashes[GT_COUNT(archs)];
    for (size_t i = 0; i < GT_COUNT(archs); i++) {
        ck_assert(!code_of(image, archs[i]).origin.other_arch == (i == 0 || i == 2));
        assert_ok(gt_code_fingerprint(image, "k", archs[i], &hashes[i]));
        ck_assert(!i || hashes[i] != hashes[i - 1]);
    }
}

TEST(an_entry_of_an_unknown_kind_that_may_run_is_not_passed_over)
{
    gt_span image = image_of(
        "-fatbin -gencode arch=compute_90,code=sm_90 -gencode arch=compute_80,code=compute_80");
    gt_image_cursor cursor = {0}, before = cursor;
    for (gt_image_entry entry; gt_image_next(image, &cursor, &entry) && entry.ptx;)
        before = cursor;
    ((char *)image.data)[16 + before.at] = 0x40;
    gt_code code;
    uint64_t hash;
    assert_status(gt_code_read(&heap, image, "k", 90, &code), GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), "does not know");
    assert_status(gt_code_fingerprint(image, "k", 90, &hash), GRIDTUNE_ERROR_INVALID);
    ck_assert_ptr_nonnull(code_of(image, 89).ptx);
}

TEST(ptx_for_the_driver_carries_its_options_as_nvcc_does)
{
    gt_span built = image_of(
        "-fatbin -Xfatbin -compress=false -Xptxas -O2 -gencode arch=compute_90a,code=compute_90a");
    gt_code code = code_of(built, 90);
    gt_image_entry entry;
    assert_ok(gt_own_ptx(built, 90, &entry));
    gt_span made = gt_image_of_ptx(&heap, code.ptx, gt_span_string(&heap, entry.options));
    ck_assert_str_eq(code.ptxas_options, "-O2");
    ck_assert(gt_span_equal(made, built));
    ck_assert_ptr_eq(gt_image_of_ptx(&heap, code.ptx, " ").data, code.ptx);
}

TEST(a_cubin_says_how_many_registers_a_kernel_has)
{
    gt_code code = code_of(image_of("-arch=sm_90 -cubin -maxrregcount 24"), 90);
    unsigned registers = gt_cubin_registers(&code.cubin, "k");
    ck_assert(registers > gt_cubin_registers(&code.cubin, "_Z8togetherPi") && registers <= 24);
    ck_assert_uint_eq(gt_cubin_registers(&code.cubin, "absent"), 0);
}

static long allocations_left = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap gives these names. */
void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size)
{
    return allocations_left-- ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocations_left-- ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *memory, size_t size)
{
    return allocations_left-- ? __real_realloc(memory, size) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static gridtune_status read_and_derive(gt_span image, gt_variant_ptx *ptx)
{
    gt_code code;
    gt_ptx_module module;
    gt_derivable derivable;
    uint64_t hash;
    GT_TRY(gt_code_fingerprint(image, "k", 90, &hash));
    GT_TRY(gt_code_read(&heap, image, "k", 90, &code));
    GT_TRY(gt_code_fingerprint(gt_span_of(code.ptx), "k", 90, &hash));
    GT_TRY(gt_ptx_read(&heap, gt_span_of(code.ptx), &module));
    GT_TRY(gt_derive_analyze(&heap, &module, "k", &derivable));
    gt_occasion occasion = {&derivable, {2, 1, 1}, {32, 1, 1}, .sm_count = 1};
    gt_recipe recipe = gt_recipe_of("code=same_block,coarsen_x=2");
    return gt_write_variant(&heap, &occasion, &recipe, ptx);
}

TEST(each_failed_allocation_is_reported)
{
    gt_span image;
    image.data = read_file(source_path("tests/fuzz/seeds/image/zstd"), &image.size);
    gt_variant_ptx ptx;
    bool failed = true;
    for (long failing = 0; failed; failing++) {
        allocations_left = failing;
        gridtune_status status = read_and_derive(image, &ptx);
        failed = allocations_left < 0;
        allocations_left = -1;
        assert_status(status, failed ? GRIDTUNE_ERROR_NO_MEMORY : GRIDTUNE_OK);
        ck_assert(failed || failing > 20);
    }
}

static json_t *inspect(const char *path)
{
    program_run run = run_gridtune("inspect", path, "--json");
    assert_exit(run, 0);
    json_t *kernels = json_loads(run.out, 0, NULL);
    ck_assert_uint_eq(json_array_size(kernels), 3);
    return kernels;
}

static void assert_row(json_t *row, const char *name, bool ptx, const char *reshape,
                       const char *why)
{
    json_t *reason = json_object_get(row, "reason");
    assert_contains(json_string_value(json_object_get(row, "kernel")), name);
    ck_assert(json_is_true(json_object_get(row, "ptx")) == ptx);
    ck_assert_str_eq(json_string_value(json_object_get(row, "reshape")), reshape);
    ck_assert(why ? json_is_string(reason) : json_is_null(reason));
    if (why)
        assert_contains(json_string_value(reason), why);
}

LOOP_TEST(inspect_reads_every_kind_of_file, 0, 7)
{
    static const char *const kinds[] = {"-c",
                                        "-ptx",
                                        "-lib",
                                        "-shared -Xcompiler -fPIC",
                                        "-dc",
                                        "-lib -rdc=true",
                                        "-shared -Xcompiler -fPIC -rdc=true"};
    json_t *kernels = inspect(build("file", format_text("-arch=sm_80 %s", kinds[_i])));
    assert_row(json_array_get(kernels, 0), "k", true, "any", NULL);
    assert_row(json_array_get(kernels, 1), "lanes<3>", true, "warps", "shfl");
    assert_row(json_array_get(kernels, 2), "together", true, "none", "cooperates within its block");
    json_decref(kernels);
}

#define ADVICE "has no PTX; build with NVCC_APPEND_FLAGS='-gencode arch=compute_80,code=compute_80'"

LOOP_TEST(inspect_names_the_flag_that_would_help, 0, 4)
{
    static const struct {
        const char *flags, *advice;
        bool ptx;
    } cases[] = {
        {"-c -gencode arch=compute_80,code=sm_86", ADVICE, false},
        {"-c -gencode arch=compute_80,code=sm_80", ADVICE, false},
        {"-shared -Xcompiler -fPIC -gencode arch=compute_80,code=sm_80 -rdc=true", ADVICE, false},
        {"-c -arch=sm_80 -G", "without -G", true}};
    const char *path = build("file", cases[_i].flags);
    json_t *kernels = inspect(path);
    assert_row(json_array_get(kernels, 0), "k", cases[_i].ptx, "none", cases[_i].advice);
    json_decref(kernels);
    assert_contains(run_gridtune("inspect", path).out, cases[_i].advice);
    assert_contains(run_gridtune("inspect", path, "--arch", "sm_75").err, "no code that sm_75");
}

TEST(inspect_says_which_ptx_is_for_another_architecture)
{
    const char *path = build(
        "file", "-c -gencode arch=compute_90,code=sm_90 -gencode arch=compute_80,code=compute_80");
    json_t *kernels = inspect(path), *first = json_array_get(kernels, 0);
    assert_row(first, "k", true, "any", NULL);
    ck_assert_int_eq(json_integer_value(json_object_get(first, "ptx_for_other_arch")), 80);
    json_decref(kernels);
    program_run run = run_gridtune("inspect", path);
    assert_contains(run.out, "on sm_90");
    assert_contains(run.out, "  sm_80  ");
    assert_contains(run.out, "needs --unproved");
    ck_assert_ptr_null(strstr(run_gridtune("inspect", path, "--arch", "sm_80").out, "--unproved"));
}

TEST(inspect_starts_with_totals_for_the_gpu_that_is_present)
{
    const char *path = build(
        "file",
        "-c -gencode arch=compute_80,code=[sm_80,compute_80] -gencode arch=compute_90,code=sm_90");
    const char *out = run_gridtune("inspect", path, "--arch", "8.0").out;
    assert_contains(out, " can have variants on sm_80.\n\n  kernels  variants may use");
    assert_contains(out, "Only a run can tell");
    setenv("LD_LIBRARY_PATH", build_path("tests/driver"), 1);
    setenv("STAND_IN_SCRIPT", build_path("tests/scripts/scale.so"), 1);
    assert_contains(run_gridtune("inspect", path).out, "on sm_90 (this machine's GPU)");
}

TEST(inspect_looks_for_ptx_only_at_the_start_of_a_file)
{
    const char *path = write_scratch("large", "");
    ck_assert_int_eq(truncate(path, (off_t)1 << 40), 0);
    program_run run = run_gridtune("inspect", path);
    assert_exit(run, 2);
    assert_contains(run.err, "is not an executable");
}

TEST(inspect_says_when_the_driver_would_link)
{
    const char *path = build("file", "-shared -Xcompiler -fPIC -arch=sm_80 -rdc=true");
    assert_contains(run_gridtune("inspect", path, "--arch", "sm_90").err,
                    "NVCC_APPEND_FLAGS='-gencode arch=compute_90,code=[sm_90,compute_90]'");
    setenv("NVCC_APPEND_FLAGS", "-gencode arch=compute_90,code=[sm_90,compute_90]", 1);
    json_t *kernels = inspect(build("file", "-shared -Xcompiler -fPIC -arch=sm_80 -rdc=true"));
    assert_row(json_array_get(kernels, 0), "k", true, "any", NULL);
    ck_assert_int_eq(json_integer_value(json_object_get(json_array_get(kernels, 0), "arch")), 90);
    json_decref(kernels);
}

TEST(inspect_finds_a_fatbin_among_other_data)
{
    const char *text = format_text(".data\n"
                                   ".byte 0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0\n"
                                   ".quad 100\n"
                                   ".byte 0xba\n"
                                   ".incbin \"%s\"\n"
                                   ".byte 0x50, 0xed, 0x55, 0xba\n",
                                   build("fatbin", "-fatbin -arch=sm_80"));
    program_run run =
        run_program("cc", "-c", write_scratch("data.s", text), "-o", scratch_path("data.o"), NULL);
    assert_exit(run, 0);
    json_t *kernels = inspect(scratch_path("data.o"));
    assert_row(json_array_get(kernels, 0), "k", true, "any", NULL);
    json_decref(kernels);
}

TEST(braces_in_comments_and_strings_do_not_end_a_body)
{
    gt_ptx_module module;
    const char *body = " // }\n /* } */ .pragma \"}\"; { mov.u32 a, 4 / 2; } ret; ";
    assert_ok(gt_ptx_read(
        &heap,
        gt_span_of(format_text(".version 8.0 .target sm_90 .entry k() {%s} .entry l() {}", body)),
        &module));
    ck_assert_uint_eq(module.function_count, 2);
    ck_assert(gt_span_is(module.functions[0].body, body));
}

TEST(inspect_says_what_is_wrong_with_a_file)
{
    const char *const cases[][2] = {
        {scratch_path("absent"), "No such file"},
        {scratch_path("."), "directory"},
        {write_scratch("empty", ""), "is not an executable"},
        {write_scratch("source.cu", source), "is not an executable"},
        {write_scratch("short.so", "\177ELF"), "damaged"},
        {write_scratch("short.ptx", ".version 8.0\n.target sm_90\n.entry k() {"), "line 3"}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        program_run run = run_gridtune("inspect", cases[i][0]);
        assert_exit(run, 2);
        assert_contains(run.err, cases[i][1]);
    }
    program_run run = run_gridtune("inspect", build_path("tests/test_code"), "--json");
    assert_exit(run, 0);
    assert_contains(run.out, "[]");
    assert_contains(run.err, "no kernels");
}
