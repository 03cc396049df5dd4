/* PTX that is not simply a kernel's own: relocatable code, and PTX for another architecture. On
 * what nvcc builds here. */
#include "ptx/compare.h"

#include "binary/host_binary.h"
#include "binary/machine_code.h"
#include "binary/sources.h"
#include "capture/file.h"
#include "derive/origin.h"
#include "derive/proof.h"
#include "derive/tune.h"
#include "support/testing.h"

#include <dlfcn.h>

#define RDC "-rdc=true -arch=sm_90"
#define ONLY_CUBIN "-gencode arch=compute_90,code=sm_90"
#define OLDER_PTX ONLY_CUBIN " -gencode arch=compute_80,code=compute_80"

static gt_heap heap;

/* `flags` are split at spaces. */
static const char *compile(const char *name, const char *flags, const char *source)
{
    const char *path = scratch_path(format_text("%s.o", name));
    program_run run = run_program("sh", "-c", "nvcc -c -Xcompiler -fPIC $0 \"$1\" -o \"$2\"", flags,
                                  write_scratch(format_text("%s.cu", name), source), path, NULL);
    assert_exit(run, 0);
    return path;
}

/* The image as the CUDA runtime would pass it, from a stripped library that this process loads. */
static gt_span load(const char *first, const char *second)
{
    static int count;
    const char *path = scratch_path(format_text("%d.so", count++));
    program_run run = run_program("nvcc", "-arch=sm_90", "-shared", "-Xcompiler", "-fPIC",
                                  "-Xlinker", "-s", first, second, "-o", path, NULL);
    assert_exit(run, 0);
    void *library = dlopen(path, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    struct link_map *map;
    ck_assert_int_eq(dlinfo(library, RTLD_DI_LINKMAP, (void *)&map), 0);
    gt_host_binary binary;
    gt_elf elf;
    assert_ok(gt_host_locate(map->l_ld, &binary));
    assert_ok(gt_host_open(&binary, &elf));
    return gt_image_at(gt_host_section(&binary, &elf, GT_IMAGES_SECTION).data);
}

static gt_span load_sources(const char *first, const char *second, const char *second_flags)
{
    return load(compile("a", RDC, first), compile("b", second_flags, second));
}

static gt_span load_program(const char *flags)
{
    const char *source = read_file(source_path("tests/sources/linked.cu"), NULL);
    return load(compile("a", flags, source),
                compile("b", format_text("%s -DSECOND", flags), source));
}

static gt_span fatbin_of(const char *flags, const char *source)
{
    gt_span image;
    program_run run = run_program("sh", "-c", "nvcc -fatbin $0 \"$1\" -o \"$2\"", flags,
                                  write_scratch("k.cu", source), scratch_path("k.fatbin"), NULL);
    assert_exit(run, 0);
    image.data = read_file(scratch_path("k.fatbin"), &image.size);
    return image;
}

static gt_code code_of(gt_span image, const char *symbol)
{
    gt_code code;
    assert_ok(gt_code_read(&heap, image, symbol, 90, &code));
    return code;
}

static gt_derived_kernel *kernel_of(gt_span image, const char *symbol)
{
    gt_derived_kernel *kernel = gt_heap_array(&heap, 1, sizeof *kernel);
    *kernel =
        (gt_derived_kernel){.symbol = symbol, .code = code_of(image, symbol), .device.major = 9};
    assert_ok(gt_derivable_of(&heap, &kernel->code, symbol, &kernel->derivable));
    kernel->ptxas = (gt_ptxas){.arch = kernel->code.target, .options = kernel->code.ptxas_options};
    kernel->occasion =
        occasion_of(&kernel->derivable, &(gt_launch){.grid = {5, 1, 1}, .block = {37, 1, 1}});
    return kernel;
}

static const char *pinned(const gt_derived_kernel *kernel)
{
    const char *stages[GT_STAGES];
    assert_ok(gt_write_stages(&heap, &kernel->occasion, stages));
    return stages[GT_PINNED];
}

/* ---- Relocatable code ---- */

TEST(a_kernel_gets_its_callees_and_variables_from_other_files)
{
    gt_span image = load_program(RDC " -lineinfo");
    int other_arch;
    assert_ok(gt_check_for_ptx(image, 90, &other_arch));
    ck_assert_int_eq(other_arch, 0);

    gt_derived_kernel *across = kernel_of(image, "across"), *waves = kernel_of(image, "waves");
    ck_assert_str_eq(across->code.ptxas_options, "--generate-line-info");
    const gt_ptx_module *module = across->derivable.module;
    ck_assert_uint_eq(gt_ptx_variable_named(module, gt_span_of("weights"))->size, 16);
    ck_assert(gt_ptx_variable_named(module, gt_span_of("gain"))->managed);
    ck_assert(across->derivable.needs_proof && waves->derivable.needs_proof);
    assert_ok(gt_prove_rounding(across, NULL));
    assert_ok(gt_prove_rounding(waves, NULL));
    /* The product was rounded before it was returned. */
    ck_assert_ptr_null(strstr(pinned(across), "fma"));
    assert_contains(pinned(across), "add.rn.f32");

    /* Each file keeps its own variable, and its own table for sines. */
    gt_variant_ptx variant;
    gt_recipe recipe = gt_recipe_of("code=same_block");
    assert_ok(gt_write_variant(&heap, &waves->occasion, &recipe, &variant));
    ck_assert_uint_eq(variant.contract.variable_count, 2);
    ck_assert_str_ne(variant.contract.variables[0], variant.contract.variables[1]);
    assert_contains(variant.text, "__cudart_i2opi_f[");
    assert_contains(variant.text, "__cudart_i2opi_f" GT_FILE_SUFFIX "1[");
    gt_assembly assembly = {.ptx = variant.text};
    assert_ok(gt_ptxas_assemble(&waves->ptxas, &heap, &assembly, 1));
    ck_assert_msg(assembly.state == GT_JOB_DONE, "%s", assembly.log);
}

static gt_span captured_image(const char *symbol, const gt_code *code)
{
    static gt_capture_file file;
    const char *path = scratch_path(symbol);
    gt_launch_facts facts = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
    assert_ok(
        gt_capture_file_create(&file.capture, path, &facts, symbol, code->image, code->objects));
    gt_capture_close(&file.capture);
    assert_ok(gt_capture_file_update(path, &facts));
    assert_ok(gt_capture_file_open(&file, path));
    return file.image;
}

TEST(a_capture_has_the_objects_that_give_the_same_ptx)
{
    gt_span image = load_program(RDC);
    size_t sizes[2];
    for (int i = 0; i < 2; i++) {
        const char *symbol = i ? "waves" : "alone";
        gt_code code = code_of(image, symbol);
        gt_span whole = captured_image(symbol, &code);
        sizes[i] = code.objects.size;
        ck_assert_str_eq(code_of(whole, symbol).ptx, code.ptx);
        ck_assert_ptr_null(code_of((gt_span){whole.data, image.size}, symbol).ptx);
        uint64_t before, after;
        assert_ok(gt_code_fingerprint(image, symbol, 90, &before));
        assert_ok(gt_code_fingerprint(whole, symbol, 90, &after));
        ck_assert_uint_eq(before, after);
    }
    ck_assert_uint_lt(sizes[0], sizes[1]);
}

TEST(variants_of_linked_kernels_match_in_the_interpreter)
{
    gt_derived_kernel *kernel = kernel_of(load_program(RDC), "across");
    uint64_t x = UINT64_C(1) << 40;
    void *args[] = {&(int){170}, &(int){7}, &x};
    original run = {
        .about = "across",
        .program = ptx_load(pinned(kernel)),
        .derivable = kernel->derivable,
        .launch = {.kernel = "across", .grid = {5, 1, 1}, .block = {37, 1, 1}, .args = args}};
    run_original(&run);
    ck_assert_uint_eq(ptx_bytes_written(run.memory), 170 * sizeof(float));
    ck_assert_uint_gt(compare_all_variants(&run), 4);
    ptx_memory_free(run.memory);
    ptx_unload((ptx_program *)run.program);
}

/* Programs do break the rule of one definition, if only by their flags. */
LOOP_TEST(of_a_template_s_copies_the_one_that_the_linker_kept_is_used, 0, 2)
{
    static const char source[] =
        "template <class T> __device__ __noinline__ T f(T x) { return x ^ %d; }\n"
        "extern \"C\" __global__ void k%d(int *x) { *x = f(*x); }\n";
    static const int keys[] = {123456789, 987654321};
    const char *objects[] = {compile("a", RDC, format_text(source, keys[0], 0)),
                             compile("b", RDC, format_text(source, keys[1], 1))};
    gt_span image = load(objects[_i], objects[!_i]);
    for (int i = 0; i < 2; i++) {
        gt_code code = code_of(image, i ? "k1" : "k0");
        gt_span running = gt_machine_code_of(&code.cubin, "_Z1fIiET_S0_");
        bool has_second = memmem(running.data, running.size, &keys[1], sizeof keys[1]);
        assert_contains(code.ptx, format_text("%d", keys[has_second]));
        ck_assert_ptr_null(strstr(code.ptx, format_text("%d", keys[!has_second])));
    }
}

TEST(copies_that_differ_only_in_what_the_linker_filled_in_are_refused)
{
    static const char source[] =
        "static %s int own;\n"
        "template <class T> __device__ __noinline__ T f(T x) { return x + own; }\n"
        "extern \"C\" __global__ void k%d(int *x) { *x = f(*x); }\n"
        "void set%d(int x) { cudaMemcpyToSymbol(own, &x, 4); }\n";
    gt_code code = code_of(load_sources(format_text(source, "__constant__", 0, 0),
                                        format_text(source, "__constant__", 1, 1), RDC),
                           "k0");
    assert_contains(code.no_ptx, "which several source files define differently");

    /* The linker leaves the address of this kind to the driver, by name. */
    gt_span image = load_sources(format_text(source, "__device__", 0, 0),
                                 format_text(source, "__device__", 1, 1), RDC);
    const char *first = code_of(image, "k0").ptx, *second = code_of(image, "k1").ptx;
    ck_assert(first && second);
    bool is_of_a = strstr(first, "_a_cu");
    assert_contains(second, is_of_a ? "_a_cu" : "_b_cu");
    ck_assert(!strstr(first, is_of_a ? "_b_cu" : "_a_cu"));
    ck_assert(!strstr(second, is_of_a ? "_b_cu" : "_a_cu"));
}

static const char caller[] =
    "__device__ float f(float a, float b, float c);\n"
    "extern \"C\" __global__ void k(float *x) { *x = f(x[0], x[1], x[2]); }\n"
    "extern \"C\" __global__ void other(float *x) { *x = 1; }\n";
static const char callee[] = "__device__ float f(float a, float b, float c) { return a * b + c; }";

LOOP_TEST(a_callee_that_cannot_be_part_of_a_variant_is_named, 0, 3)
{
    static const char *const cases[][2] = {
        {"-rdc=true " ONLY_CUBIN, "calls _Z1ffff, whose file has no PTX; build with "
                                  "NVCC_APPEND_FLAGS='-gencode arch=compute_90,code=compute_90'"},
        {RDC " -fmad=false", "calls _Z1ffff, whose file was built with other options"},
        {RDC " -G", "calls _Z1ffff, whose file was built with other options"}};
    gt_span image = load_sources(caller, callee, cases[_i][0]);
    gt_code code = code_of(image, "k");
    ck_assert_ptr_null(code.ptx);
    assert_contains(code.no_ptx, cases[_i][1]);
    ck_assert_ptr_nonnull(code_of(image, "other").ptx);
}

/* As if another ptxas had built it, and had not fused. */
TEST(the_proof_counts_the_arithmetic_of_callees)
{
    static const char source[] =
        "__device__ float f(float a, float b, float c) { asm(\"{ .reg .f32 "
        "m; mul%s.f32 m, %%0, %%1; add.f32 %%0, m, %%2; }\" : \"+f\"(a) : "
        "\"f\"(b), \"f\"(c)); return a; }";
    gt_derived_kernel *kernel = kernel_of(load_sources(caller, format_text(source, ""), RDC), "k");
    assert_ok(gt_prove_rounding(kernel, NULL));
    assert_contains(pinned(kernel), "fma.rn.f32");
    kernel->code.cubin = code_of(load_sources(caller, format_text(source, ".rn"), RDC), "k").cubin;
    assert_status(gt_prove_rounding(kernel, NULL), GRIDTUNE_ERROR_ILLEGAL);
    assert_contains(gridtune_last_error(), "other arithmetic");
}

TEST(the_line_that_is_advised_gives_ptx)
{
    gt_span image = load_program("-rdc=true " ONLY_CUBIN);
    int other_arch;
    assert_status(gt_check_for_ptx(image, 90, &other_arch), GRIDTUNE_ERROR_INVALID);
    gt_code code = code_of(image, "waves");
    ck_assert_str_eq(code.no_ptx, gridtune_last_error());
    char *flags = gt_heap_string(&heap, strchr(code.no_ptx, '\'') + 1);
    *strchr(flags, '\'') = '\0';
    setenv("NVCC_APPEND_FLAGS", flags, 1);
    ck_assert_ptr_nonnull(code_of(load_program("-rdc=true " ONLY_CUBIN), "waves").ptx);

    assert_status(gt_check_for_ptx(image, 100, &other_arch), GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), "'-gencode arch=compute_100,code=[sm_100,compute_100]'");
}

/* ---- Another architecture ---- */

static const char for_each_arch[] =
    "__device__ int unused, first, second;\n"
    "__constant__ int before[3], one, two;\n"
    "#define OLD (__CUDA_ARCH__ < 900)\n"
    "extern \"C\" {\n"
    "__global__ void same(float *x) { *x = sinf(*x) / x[1] + second + two; }\n"
    "__global__ void number(int *x) { *x = OLD; }\n"
    "__global__ void variable(int *x) { *x = OLD ? first : second; }\n"
    "__global__ void constant(int *x) { *x = OLD ? one : two; }\n"
    "__global__ void text(const char **x) { *x = OLD ? \"old\" : \"new\"; }\n"
    "static __device__ __noinline__ int f(int x) { return x * (3 + 2 * OLD); }\n"
    "__global__ void in_callee(int *x) { *x = f(*x); }\n"
    "__global__ void tile(int *x) { __shared__ int s[64 << OLD]; s[*x] = 1; *x = s[x[1]]; }\n"
    "__global__ void __launch_bounds__(128 << OLD) bounds(int *x) { *x = 1; }\n"
    "struct wide { int x[1 + OLD]; };\n"
    "__global__ void parameters(wide w, int *x) { *x = w.x[0]; }\n"
    "}\n";

LOOP_TEST(ptx_for_another_architecture_must_give_the_code_that_runs, 0, 2)
{
    gt_span image = fatbin_of(_i ? "-rdc=true " OLDER_PTX : OLDER_PTX, for_each_arch);
    int other_arch;
    assert_ok(gt_check_for_ptx(image, 90, &other_arch));
    ck_assert_int_eq(other_arch, 80);
    assert_status(gt_own_ptx(image, 90, &(gt_image_entry){0}), GRIDTUNE_ERROR_INVALID);

    gt_derived_kernel *same = kernel_of(image, "same");
    assert_contains(same->code.ptx, ".target sm_90");
    assert_ok(gt_prove_origin_alone(&same->code));
    assert_ok(gt_prove_rounding(same, NULL));

    static const char *const differ[] = {"number", "variable",  "constant",
                                         "text",   "in_callee", "tile"};
    for (size_t i = 0; i < GT_COUNT(differ); i++) {
        gt_derived_kernel *kernel = kernel_of(image, differ[i]);
        ck_assert_msg(gt_prove_rounding(kernel, NULL) == GRIDTUNE_ERROR_ILLEGAL, "%s", differ[i]);
        assert_contains(gridtune_last_error(), "for sm_80, which gives other machine code");
        bool is_tile = strcmp(differ[i], "tile") == 0;
        assert_status(gt_check_origin(&kernel->code, differ[i], &kernel->ptxas),
                      is_tile ? GRIDTUNE_ERROR_ILLEGAL : GRIDTUNE_OK);
        if (is_tile)
            assert_contains(gridtune_last_error(), "with other shared memory");
    }
    gt_code bounds = code_of(image, "bounds"), parameters = code_of(image, "parameters");
    ck_assert(!bounds.ptx && !parameters.ptx);
    assert_contains(bounds.no_ptx, "only for sm_80, with other launch bounds; build with NVCC_");
    assert_contains(parameters.no_ptx, "only for sm_80, with other parameters");
}

TEST(linked_code_may_have_ptx_for_another_architecture)
{
    gt_span image = load_program("-rdc=true " OLDER_PTX);
    gt_derived_kernel *alone = kernel_of(image, "alone"), *waves = kernel_of(image, "waves");
    ck_assert_int_eq(alone->code.origin.other_arch, 80);
    assert_ok(gt_prove_rounding(alone, NULL));
    assert_ok(gt_check_origin(&waves->code, "waves", &waves->ptxas));

    alone->ptxas = (gt_ptxas){.obstacle = GT_PTXAS_MISSING, .reason = "there is no ptxas"};
    assert_status(gt_prove_rounding(alone, NULL), GRIDTUNE_ERROR_ILLEGAL);
    assert_status(gt_check_origin(&alone->code, "alone", &alone->ptxas), GRIDTUNE_ERROR_ILLEGAL);
    assert_contains(gridtune_last_error(), "cannot be checked: there is no ptxas");
}
