/* Kernels from source, with the real NVRTC. The scripted driver loads what that makes. */
#include "compile/nvrtc.h"
#include "stand_in/scene.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIST(field, ...)                                                                           \
    do {                                                                                           \
        static const char *const texts_[] = {__VA_ARGS__};                                         \
        source.field##s = texts_;                                                                  \
        source.field##_count = GT_COUNT(texts_);                                                   \
    } while (0)

static const char text[] =
    "static_assert(ITEMS != 3, \"planted\");\n"
    "extern \"C\" __global__ void twice(size_t n, const float *in, float *out)\n"
    "{ out[threadIdx.x] = ITEMS * in[n]; }\n";

static scene *s;
static gridtune_source source;
static const char *wrong_items = "", *faulting_items = "";
static char symbols[1024], trials[1 << 14];

static long allocations_left = -1;

static bool can_spawn = true;
static pid_t latest_child;

static bool may_allocate(void)
{
    return allocations_left < 0 || allocations_left-- > 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names. */
void *__real_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

__typeof__(posix_spawn) __real_posix_spawn;

int __wrap_posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *files,
                       const posix_spawnattr_t *attributes, char *const *words, char *const *env)
{
    int error = can_spawn ? __real_posix_spawn(child, path, files, attributes, words, env) : EACCES;
    latest_child = error ? 0 : *child;
    return error;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *items_of(const gridtune_plan *plan)
{
    const char *items = gridtune_config_parameter(s->kernel, plan->config, "ITEMS");
    return items ? items : "1";
}

static void run(const gridtune_plan *plan)
{
    run_doubling(plan);
    ARG(plan, 2, float *)[0] += (float)(strcmp(items_of(plan), wrong_items) == 0);
}

static cudaError_t outcome(const gridtune_plan *plan)
{
    return strcmp(items_of(plan), faulting_items) == 0 ? cudaErrorIllegalAddress : cudaSuccess;
}

/* More items are faster. */
static double time_ms(const gridtune_plan *plan)
{
    return bowl_ms(plan) * (1 + 1 / strtod(items_of(plan), NULL));
}

static const fake_kernel *load(const void *image, const char *symbol)
{
    static fake_kernel loaded[4096];
    static size_t count;
    (void)image;
    snprintf(symbols + strlen(symbols), sizeof symbols - strlen(symbols), "%s ", symbol);
    loaded[count] = (fake_kernel){.name = "twice",
                                  .run = run,
                                  .time_ms = time_ms,
                                  .outcome = outcome,
                                  .parameters = {8, 8, strstr(symbol, "IfE") ? 4 : 8}};
    return &loaded[count++];
}

static void keep_trial(void *user, const gridtune_trial *trial)
{
    (void)user;
    snprintf(trials + strlen(trials), sizeof trials - strlen(trials), "%s %s %s\n", trial->config,
             trial->outcome, trial->reason);
}

static bool has_nvrtc(void)
{
    static int found = -1;
    gt_heap heap = {0};
    if (found < 0 && !(found = gt_nvrtc_load(&heap, CUDART_VERSION, &(gt_nvrtc){0}) == GRIDTUNE_OK))
        printf("Leaving out the tests that compile: %s\n", gridtune_last_error());
    gt_heap_free(&heap);
    return found;
}

void before_each(void)
{
    if (s)
        scene_close(s);
    free(s);
    s = scene_new();
    s->desc.function = (gridtune_function){0};
    s->desc.baseline.block[0] = 0;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    s->tune_options.trial = keep_trial;
    source = (gridtune_source){.struct_size = sizeof source,
                               .text = text,
                               .function = "twice",
                               .block = {"BLOCK"},
                               .items_per_thread = {"ITEMS"},
                               .shared_bytes = "BLOCK * ITEMS * 4"};
    LIST(parameter, "BLOCK=256,96,2048", "ITEMS=1,2");
    fake.load = load;
}

static gridtune_status start(void)
{
    scene_close(s);
    *trials = '\0';
    assert_ok(gridtune_open(&s->options, &s->tuner));
    return gridtune_register_source(s->tuner, &s->desc, &source, &s->kernel);
}

static const char *text_of(const gridtune_config *config)
{
    char written[GRIDTUNE_MAX_CONFIG_TEXT];
    assert_ok(gridtune_config_to_text(s->kernel, config, written, sizeof written));
    return format_text("%s", written);
}

static const char *served(void)
{
    return text_of(scene_lookup(s, s->n).config);
}

static const char *tuned(void)
{
    assert_ok(start());
    assert_ok(scene_tune(s));
    return gridtune_outcome_name(s->result.outcome);
}

static void lose_the_compiler(void)
{
    setenv("GRIDTUNE_NVRTC", scratch_path("libnvrtc.so"), 1);
}

LOOP_TEST(the_fastest_build_that_compiles_and_is_right_wins, 0, has_nvrtc())
{
    LIST(parameter, "BLOCK=256,96,2048", "ITEMS=1,2,3,4,8");
    LIST(constraint, "BLOCK * ITEMS < 512 || ITEMS == 8");
    wrong_items = "8";
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert(scene_is_untouched(s));
    ck_assert_str_eq(text_of(&s->result.config), "BLOCK=96,ITEMS=4");
    ck_assert_uint_eq(s->result.compiled, 6);
    assert_contains(trials, "BLOCK=96,ITEMS=8 wrong");
    assert_contains(trials, "BLOCK=96,ITEMS=3 compile_failed doubling.cu(1): error: static "
                            "assertion failed with \"planted\"");
    assert_ok(gridtune_launch(s->kernel, &s->call));
    fake_synchronize();
    ck_assert(scene_is_doubled(s));
    ck_assert_uint_eq(fake_last_launch.block.x, 96);
    ck_assert_uint_eq(fake_last_launch.grid.x, (SCENE_ITEMS + 383) / 384);
    ck_assert_uint_eq(fake_last_launch.shared_bytes, 1536);

    s->call.extent[0] = 100;
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_TUNED);
    ck_assert_uint_eq(s->result.compiled, 0);
}

LOOP_TEST(launch_shapes_share_a_build, 0, has_nvrtc())
{
    LIST(parameter, "ITEMS=1,2");
    source.block[0] = source.shared_bytes = NULL;
    s->desc.baseline.block[0] = GRIDTUNE_ANY_BLOCK;
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert_str_eq(served(), "ITEMS=2,block_size_x=96");
    ck_assert_uint_eq(s->result.tried, 64);
    ck_assert_uint_eq(s->result.compiled, 1);
}

/* The preprocessor would take days over ITEMS=2. */
static void make_one_build_endless(void)
{
    const char *macros = "#define A0 0\n";
    for (int i = 0; i < 40; i++)
        macros = format_text("%s#define A%d A%d + A%d\n", macros, i + 1, i, i);
    source.text = format_text("%s#if ITEMS == 2\n#if A40\n#endif\n#endif\n%s", macros, text);
}

static int has_loaded_five(void *user)
{
    (void)user;
    return strcmp(symbols, "twice twice twice twice twice ") == 0;
}

LOOP_TEST(an_endless_compile_holds_no_other_back_and_is_cancelled, GRIDTUNE_EFFORT_DEFAULT,
          has_nvrtc() ? GRIDTUNE_EFFORT_EXHAUSTIVE + 1 : 0)
{
    LIST(parameter, "BLOCK=96", "ITEMS=1,2,4,5,6,7");
    make_one_build_endless();
    source.jobs = 2;
    s->options.effort = (gridtune_effort)_i;
    s->tune_options.cancel = has_loaded_five;
    assert_ok(start());
    scene_tune(s);
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_UNFINISHED);
    ck_assert_uint_eq(s->result.compiled, 4);
    ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static int crash_the_compiler(void *user)
{
    (void)user;
    if (latest_child)
        kill(latest_child, SIGTERM);
    latest_child = 0;
    return 0;
}

LOOP_TEST(a_compiler_that_crashes_fails_its_build, 0, has_nvrtc())
{
    LIST(parameter, "BLOCK=96", "ITEMS=1,2");
    make_one_build_endless();
    s->tune_options.cancel = crash_the_compiler;
    ck_assert_str_eq(tuned(), "tuned");
    assert_contains(trials, "ITEMS=2 compile_failed the compiler crashed");
}

LOOP_TEST(a_program_that_may_start_no_process_compiles_itself, 0, has_nvrtc())
{
    can_spawn = false;
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert_str_eq(served(), "BLOCK=96,ITEMS=2");
}

LOOP_TEST(a_cached_start_needs_no_compiler_even_after_an_export, 0, has_nvrtc())
{
    ck_assert_str_eq(tuned(), "tuned");
    scene_close(s);
    const char *exported = write_scratch("winners.json", run_gridtune("export").out);
    ck_assert_int_eq(unlink(cache_file()), 0);
    assert_exit(run_gridtune("import", exported), 0);
    assert_contains(run_gridtune("show").out, "BLOCK=96,ITEMS=2  (from source)");
    const char *shown = run_gridtune("show", "doubling").out;
    assert_contains(shown, "GRIDTUNE_PIN='doubling:BLOCK=96,ITEMS=2'");
    ck_assert_ptr_null(strstr(shown, "derived"));
    assert_contains(run_gridtune("show", "--json").out, "\"derived\": false");

    lose_the_compiler();
    ck_assert_str_eq(tuned(), "cached");
    ck_assert_str_eq(served(), "BLOCK=96,ITEMS=2");
    assert_contains(trials, "BLOCK=256,ITEMS=2 measured");
    s->call.extent[0] = 1;
    assert_status(scene_tune(s), GRIDTUNE_ERROR_COMPILE);
    ck_assert(scene_is_untouched(s));

    scene_close(s);
    assert_exit(run_gridtune("prune", "--kernel", "doubling"), 0);
    ck_assert_str_eq(cache_value("SELECT count(*) FROM code"), "0");
}

LOOP_TEST(damaged_code_is_compiled_and_tuned_again, 0, has_nvrtc())
{
    ck_assert_str_eq(tuned(), "tuned");
    scene_close(s);
    sqlite3 *cache;
    ck_assert_int_eq(sqlite3_open(cache_file(), &cache), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(cache, "UPDATE code SET bytes = zeroblob(99)", NULL, NULL, NULL),
                     0);
    sqlite3_close(cache);
    ck_assert_str_eq(tuned(), "tuned");
    assert_contains(s->log, "missing or damaged");
    ck_assert_str_eq(tuned(), "cached");
}

LOOP_TEST(the_key_covers_the_source_its_headers_and_its_options, 0, has_nvrtc())
{
    LIST(parameter, "BLOCK=96", "ITEMS=1");
    write_scratch("inner.h", "// one");
    write_scratch("outer.h", "#pragma once\n#  include \"inner.h\"\n#include <outer.h>");
    gridtune_header header = {"given.h", "#include <outer.h>"};
    const char *options[] = {format_text("-I%s", scratch_path("")), "--use_fast_math"};
    source.text = format_text("#include \"given.h\"\n%s", text);
    source.headers = &header;
    source.options = options;
    source.header_count = source.option_count = 1;
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert_str_eq(tuned(), "cached");
    write_scratch("inner.h", "// two");
    ck_assert_str_eq(tuned(), "tuned");
    header.text = "";
    ck_assert_str_eq(tuned(), "tuned");
    source.option_count = 2;
    ck_assert_str_eq(tuned(), "tuned");
    source.text = text;
    ck_assert_str_eq(tuned(), "tuned");
    assert_contains(cache_value("SELECT fingerprint FROM winners"), " nvrtc 1");
}

/* The edit changes the baseline's build alone, or the winner's. */
LOOP_TEST(an_edit_to_a_header_that_a_macro_names_is_seen, 0, 2 * has_nvrtc())
{
    LIST(parameter, "BLOCK=96", "ITEMS=1,2");
    write_scratch("named.h", "#define FACTOR ITEMS");
    const char *option = format_text("-I%s", scratch_path(""));
    source.options = &option;
    source.option_count = 1;
    source.text = "#define QUOTED(name) #name\n #include QUOTED(named.h)\n"
                  "__global__ void twice(size_t n, const float *in, float *out)\n"
                  "{ out[threadIdx.x] = FACTOR * in[n]; }\n";
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert_str_eq(tuned(), "cached");
    ck_assert_str_eq(served(), "BLOCK=96,ITEMS=2");
    write_scratch("named.h", format_text("#define FACTOR (ITEMS == %d ? 7 : ITEMS)", 1 + _i));
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert_str_eq(tuned(), "cached");
    lose_the_compiler();
    ck_assert_str_eq(tuned(), "cached");
}

LOOP_TEST(a_folder_of_headers_may_be_an_option_of_its_own, 0, has_nvrtc())
{
    write_scratch("own.h", "// one");
    source.options = (const char *[]){"-I", scratch_path("")};
    source.option_count = 2;
    source.text = format_text("#include <own.h>\n%s", text);
    ck_assert_str_eq(tuned(), "tuned");
    write_scratch("own.h", "// two");
    ck_assert_str_eq(tuned(), "tuned");
}

LOOP_TEST(texts_and_pins_name_parameters_and_compile_only_what_runs, 0, has_nvrtc())
{
    LIST(parameter, "BLOCK=256,96,2048", "ITEMS=1,2,3");
    source.baseline = "ITEMS = 2";
    assert_ok(start());
    ck_assert_str_eq(served(), "BLOCK=256,ITEMS=2");
    gridtune_config configs[8];
    size_t count;
    assert_ok(gridtune_candidates(s->kernel, &s->call, configs, GT_COUNT(configs), &count));
    ck_assert_uint_eq(count, 6);
    assert_ok(gridtune_config_from_text(s->kernel, "BLOCK=96", configs));
    ck_assert_str_eq(text_of(configs), "BLOCK=96,ITEMS=2");
    ck_assert_str_eq(symbols, "twice ");
    assert_ok(gridtune_pin(s->kernel, configs));
    ck_assert_str_eq(symbols, "twice twice ");
    assert_served(s, s->n, "pinned", 96);

    assert_ok(gridtune_config_from_text(s->kernel, "ITEMS=3", configs));
    assert_status(gridtune_launch_config(s->kernel, &s->call, configs), GRIDTUNE_ERROR_COMPILE);
    assert_contains(gridtune_last_error(), "BLOCK=256,ITEMS=3 cannot be built");
    static const char *const refused[] = {"BLOCK=2048", "ITEMS=5", "ITEMS=1,ITEMS=1", "OTHER=1",
                                          "block_size_x=96"};
    for (size_t i = 0; i < GT_COUNT(refused); i++)
        assert_status(gridtune_config_from_text(s->kernel, refused[i], configs),
                      GRIDTUNE_ERROR_INVALID);
    s->options.pin = "doubling:BLOCK=96,ITEMS=1";
    assert_ok(start());
    ck_assert_str_eq(served(), "BLOCK=96,ITEMS=1");
}

LOOP_TEST(templates_are_instantiated_and_must_keep_their_arguments, 0, has_nvrtc())
{
    source = (gridtune_source){
        .struct_size = sizeof source,
        .text = "namespace n { template <class T> __global__ void k(long, const T *, T) {} }",
        .function = "n::k<T>",
        .block = {"96"}};
    LIST(parameter, "T=long,unsigned long,float,double");
    ck_assert_str_eq(tuned(), "tuned");
    assert_contains(symbols, "_ZN1n1kImEEvlPKT_S1_");
    assert_contains(trials, "T=unsigned long measured");
    assert_contains(trials, "T=float compile_failed its arguments differ");
    assert_contains(trials, "T=double compile_failed its arguments differ");
    source.text = "extern \"C\" __global__ void k(long, const T *, T) {}";
    source.function = "k";
    ck_assert_str_eq(tuned(), "tuned");
    assert_contains(trials, "T=double compile_failed its arguments differ");
}

LOOP_TEST(the_toolkit_s_headers_are_found_and_see_no_parameter, 0, 7 * has_nvrtc())
{
    static const char *const headers[] = {"cuda_fp16.h",          "mma.h",
                                          "cooperative_groups.h", "cuda/std/cstdint",
                                          "cuda/std/array",       "cub/block/block_reduce.cuh",
                                          "curand_kernel.h"};
    source.text = format_text("#include <%s>\nstatic_assert(sizeof(T) == 4 && N == 7, \"\");\n%s",
                              headers[_i], text);
    LIST(parameter, "BLOCK=96", "ITEMS=1", "T=float", "N=7", "BLOCK_DIM_X=3");
    assert_ok(start());
    ck_assert_str_eq(served(), "BLOCK=96,ITEMS=1,T=float,N=7,BLOCK_DIM_X=3");
}

LOOP_TEST(the_program_s_headers_see_parameters_and_so_do_the_toolkit_s_settings, 0, has_nvrtc())
{
    write_scratch("outer.h", "#include \"cuda_fp16.h\"\n#include \"mma.h\"\n");
    write_scratch("mma.h", "typedef T own;\n");
    const char *options[] = {format_text("-I%s", scratch_path(""))};
    source.options = options;
    source.option_count = 1;
    source.headers = &(gridtune_header){"cuda_bf16.h", "#include <outer.h>\ntypedef T given;\n"};
    source.header_count = 1;
    source.text = format_text("#include <cuda_bf16.h>\n"
                              "__device__ own operator+(const __half &, const __half &);\n"
                              "__device__ given g;\n%s",
                              text);
    LIST(parameter, "BLOCK=96", "ITEMS=1,2", "T=float", "__CUDA_NO_HALF_OPERATORS__=1");
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert_ptr_null(strstr(trials, "compile_failed"));
}

LOOP_TEST(a_parameter_that_the_source_redefines_stays_so, 0, has_nvrtc())
{
    source.text = format_text("#undef BLOCK\n#define BLOCK 5\n#include <cuda_fp16.h>\n"
                              "static_assert(BLOCK == 5, \"\");\n%s",
                              text);
    assert_ok(start());
}

LOOP_TEST(headers_are_found_in_each_layout_of_a_toolkit, 0, 4)
{
    static const struct {
        const char *script, *library, *folders;
    } layouts[] = {
        {"mkdir -p lib64 include/cccl; touch lib64/n", "lib64/n", "include include/cccl "},
        {"mkdir -p cuda_nvrtc/lib cuda_runtime/include cuda_nvcc/include cuda_cccl/include "
         "curand/include include; touch cuda_nvrtc/lib/n",
         "cuda_nvrtc/lib/n",
         "cuda_runtime/include cuda_nvcc/include cuda_cccl/include curand/include "},
        {"mkdir -p lib include t/x/lib t/x/include; touch t/x/lib/n; ln -s ../t/x/lib/n lib/n",
         "lib/n", "t/x/include include "},
        {"mkdir -p lib/x include; touch lib/x/n include/cuda_fp16.h", "lib/x/n", "include "}};
    const char *root = format_text("%s/", realpath(scratch_path(""), (char[PATH_MAX]){0}));
    program_run made =
        run_program("sh", "-ec", "cd \"$0\"; eval \"$1\"", root, layouts[_i].script, NULL);
    assert_exit(made, 0);
    gt_heap heap = {0};
    gt_nvrtc nvrtc = {.path = scratch_path(layouts[_i].library)};
    assert_ok(gt_nvrtc_find_headers(&heap, &nvrtc));
    const char *found = "";
    for (size_t i = 0; i < nvrtc.option_count; i++)
        found = format_text("%s%s ", found, nvrtc.options[i] + strlen("-I") + strlen(root));
    ck_assert_str_eq(found, layouts[_i].folders);
    gt_heap_free(&heap);
}

LOOP_TEST(an_extern_c_kernel_has_the_kinds_of_its_arguments_when_cached_too, 0, has_nvrtc())
{
    ck_assert_str_eq(tuned(), "tuned");
    lose_the_compiler();
    assert_ok(start());
    gridtune_argument arguments[2] = {GRIDTUNE_ARGUMENT_INIT};
    size_t count;
    assert_ok(gridtune_arguments(s->kernel, arguments, 2, &count));
    ck_assert_uint_eq(count, 3);
    ck_assert(arguments[0].kind == GRIDTUNE_ARGUMENT_UNSIGNED && arguments[0].size == 8);
    ck_assert(arguments[1].kind == GRIDTUNE_ARGUMENT_POINTER);
}

LOOP_TEST(a_build_that_faulted_is_skipped_at_the_next_start, 0, has_nvrtc())
{
    LIST(parameter, "BLOCK=96", "ITEMS=1,2,4");
    faulting_items = "4";
    assert_ok(start());
    assert_status(scene_tune(s), GRIDTUNE_ERROR_DEVICE_FAULT);
    scene_close(s);
    fake.faulted = false;
    ck_assert_str_eq(tuned(), "tuned");
    ck_assert_str_eq(served(), "BLOCK=96,ITEMS=2");
}

LOOP_TEST(a_space_of_a_million_builds_compiles_one_to_register, 0, has_nvrtc())
{
    LIST(parameter, "BLOCK=96", "ITEMS=1", "A=0,1,2,3,4,5,6,7,8,9", "B=0,1,2,3,4,5,6,7,8,9",
         "C=0,1,2,3,4,5,6,7,8,9", "D=0,1,2,3,4,5,6,7,8,9", "E=0,1,2,3,4,5,6,7,8,9",
         "F=0,1,2,3,4,5,6,7,8,9", "G=0,1,2,3,4,5,6,7,8,9");
    assert_status(start(), GRIDTUNE_ERROR_TOO_LARGE);
    LIST(constraint, "A + G == 9");
    assert_ok(start());
    ck_assert_str_eq(served(), "BLOCK=96,ITEMS=1,A=0,B=0,C=0,D=0,E=0,F=0,G=9");
    ck_assert_str_eq(symbols, "twice ");
}

LOOP_TEST(the_last_release_unloads_the_code, 0, has_nvrtc())
{
    ck_assert_str_eq(tuned(), "tuned");
    long loaded = fake.live_libraries;
    gridtune_kernel *again;
    assert_ok(gridtune_register_source(s->tuner, &s->desc, &source, &again));
    ck_assert_ptr_eq(again, s->kernel);
    gridtune_release(again);
    ck_assert_int_eq(fake.live_libraries, loaded);
    assert_ok(gridtune_launch(s->kernel, &s->call));
    gridtune_release(s->kernel);
    ck_assert_int_eq(fake.live_libraries, loaded - 4);
}

LOOP_TEST(each_failed_allocation_is_survived, 0, has_nvrtc())
{
    LIST(parameter, "BLOCK=96", "ITEMS=1,2");
    source.jobs = 1;
    ck_assert_str_eq(tuned(), "tuned");
    scene_close(s);
    long loaded = fake.live_libraries;
    for (long failing = 0, left = -1; left < 0; failing++) {
        assert_ok(gridtune_open(&s->options, &s->tuner));
        allocations_left = failing;
        gridtune_status status = gridtune_register_source(s->tuner, &s->desc, &source, &s->kernel);
        if (status == GRIDTUNE_OK)
            status = scene_tune(s);
        left = allocations_left;
        allocations_left = -1;
        if (status != GRIDTUNE_OK)
            assert_status(status, left < 0 ? GRIDTUNE_ERROR_NO_MEMORY : GRIDTUNE_OK);
        scene_close(s);
        ck_assert_int_eq(fake.live_libraries, loaded);
    }
}

#define assert_refused(change, status, message)                                                    \
    do {                                                                                           \
        before_each();                                                                             \
        change;                                                                                    \
        assert_status(start(), status);                                                            \
        assert_contains(gridtune_last_error(), message);                                           \
    } while (0)
#define assert_invalid(change, message) assert_refused(change, GRIDTUNE_ERROR_INVALID, message)

LOOP_TEST(a_text_as_windows_saves_it_compiles, 0, has_nvrtc())
{
    gridtune_header header = {"name.h", "\xEF\xBB\xBF#define NAME \\\r\n twice\r\n"};
    source.headers = &header;
    source.header_count = 1;
    source.text = "\xEF\xBB\xBF#include \"name.h\"\r\n"
                  "__global__ void NAME(size_t, const float *, float *) {} // no line end";
    ck_assert_str_eq(tuned(), "tuned");
}

LOOP_TEST(the_compilers_message_is_the_error, 0, has_nvrtc())
{
    assert_refused(source.text = "\n\nbad", GRIDTUNE_ERROR_COMPILE, "doubling.cu(3): error");
    assert_refused(source.function = "thrice", GRIDTUNE_ERROR_COMPILE, "\"thrice\" is undefined");
    assert_refused(LIST(option, "--nonsense"), GRIDTUNE_ERROR_COMPILE, "--nonsense");
}

TEST(bad_sources_and_a_missing_compiler_are_named)
{
    assert_invalid(source.text = NULL, "text is NULL");
    assert_invalid(source.parameter_count = 0, "source.parameters is given with a count of 0");
    assert_invalid(source.header_count = 1, "source.headers[0]");
    assert_invalid(source.block[0] = "SIDE", "block[0]: 'SIDE'");
    assert_invalid(source.block[1] = "64", "no values meet");
    assert_invalid(source.baseline = "BLOCK=2048", "does not meet the constraints");
    assert_invalid(source.baseline = "SIDE=1", "source.baseline");
    assert_invalid(s->desc.flags = GRIDTUNE_ONLINE, "GRIDTUNE_ONLINE");
    assert_invalid(s->desc.version = "1", "version");
    assert_invalid(s->desc.baseline.block[0] = 32, "source.block leaves no");
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    s->desc.baseline.block[0] = 0;
    LIST(parameter, "BLOCK=96", "ITEMS=1", "grid_multiple=1");
    assert_status(start(), GRIDTUNE_ERROR_INVALID);
    assert_refused(lose_the_compiler(), GRIDTUNE_ERROR_COMPILE, "NVRTC cannot be loaded");
}
