/* A file sweep with the real compiler, search and cache, and a scripted worker in place of the GPU.
 * The macro CASE picks what the script does with a build. */
#include "cli/formats/recording.h"
#include "cli/sweep_file/worker.h"
#include "compile/arch.h"
#include "space/key.h"
#include "support/testing.h"

#include "cli/cli.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    USUAL,
    FAST,
    WRONG,
    FAULTS,
    HANGS,
    CRASHES,
    UNCOMPILABLE,
    SPOILS,
    FLAKY,
    FAULTS_AT_256,
    INTERRUPTS
};

static const char kernel_source[] = "static_assert(CASE != 6, \"planted\");\n"
                                    "template <int N> __global__ void k(int *out)\n"
                                    "{\n"
                                    "    volatile int table[64];\n"
                                    "    if (N == 1)\n"
                                    "        table[blockIdx.x] = table[threadIdx.x];\n"
                                    "    out[threadIdx.x] = N;\n"
                                    "}\n"
                                    "template __global__ void k<CASE>(int *);\n"
                                    "template __global__ void k<-1>(int *);\n";

static gridtune_status run_script(const cli_file_options *options, const cli_message *request,
                                  cli_message *reply)
{
    static bool spoilt, sampled[1000];
    static unsigned fast_samples;
    int scene = (int)cli_value_of(options, request->build, 0)->number;
    unsigned block = request->config.block[0];
    spoilt = spoilt || scene == SPOILS;
    if (scene == FAULTS || (scene == FAULTS_AT_256 && block == 256))
        return gt_fail(GRIDTUNE_ERROR_DEVICE_FAULT, "illegal address");
    if (scene == HANGS)
        sleep(30);
    if (scene == CRASHES)
        raise(SIGKILL);
    if (scene == INTERRUPTS && request->task == CLI_SAMPLE && ++fast_samples == 40)
        kill(getppid(), SIGINT);
    if (request->task == CLI_VERIFY &&
        (spoilt || scene == WRONG || (scene == FLAKY && sampled[request->trial]))) {
        reply->outcome = GT_TRIAL_WRONG;
        cli_message_add(reply, "element 7 differs");
    }
    sampled[request->trial] = request->task == CLI_SAMPLE;
    /* The bad ones would win. Every build is fastest with 128 threads and 40 registers. */
    double base = scene == USUAL ? 2 : scene == FAST || scene >= FAULTS_AT_256 ? 1 : 0.1;
    reply->time_ms = base * (1 + fabs(log2(block / 128.0))) *
                     (1 + 0.01 * request->config.grid_multiple) *
                     (cli_bounds_of(options, request->build).max_registers == 40 ? 0.5 : 1);
    return GRIDTUNE_OK;
}

static const char *key_of(const gridtune_kernel_desc *desc)
{
    static char key[4096];
    gt_text text = gt_text_in(key, sizeof key);
    gt_space space;
    if (gt_space_declare(&space, desc) == GRIDTUNE_OK)
        gt_space_key(&space, &text);
    gt_space_free(&space);
    return key;
}

static gridtune_status identify(const cli_file_options *options, const cli_message *request,
                                cli_message *reply)
{
    gridtune_kernel_desc desc;
    GT_TRY(cli_describe_build(options, request->build, &desc));
    desc.baseline = request->config;
    const char *parts[] = {"Scripted GPU", cli_message_string(request, 0),
                           cli_message_string(request, 1), key_of(&desc), ""};
    for (size_t i = 0; i < GT_COUNT(parts); i++)
        cli_message_add(reply, parts[i]);
    return GRIDTUNE_OK;
}

gridtune_status cli_serve(const cli_file_options *options, const cli_message *request,
                          cli_message *reply)
{
    static bool loaded[CLI_MAX_BUILDS], has_reference;
    gt_arch arch;
    switch (request->task) {
    case CLI_PROBE:
        GT_TRY(gt_arch_parse("sm_90", &arch));
        reply->device = arch.limits;
        return GRIDTUNE_OK;
    case CLI_LOAD:
        loaded[request->build] = access(cli_message_string(request, 0), R_OK) == 0;
        return GRIDTUNE_OK;
    case CLI_FILL:
        return GRIDTUNE_OK;
    case CLI_REFERENCE:
        reply->verifiable = has_reference = true;
        return GRIDTUNE_OK;
    case CLI_IDENTIFY:
        return identify(options, request, reply);
    default:
        if (!loaded[request->build] || !has_reference)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "the worker was not prepared");
        return run_script(options, request, reply);
    }
}

static void redirect(int descriptor, const char *name)
{
    int file = open(scratch_path(name), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(file, descriptor);
    close(file);
}

/* `flags` are split at spaces. */
static program_run sweep(const char *flags)
{
    char *argv[96] = {"sweep", (char *)write_scratch("k.cu", kernel_source)};
    char *rest = (char *)format_text(
        "--kernel k<CASE> --name k --size 1M --block 256 --arg i32:n:out %s", flags);
    int argc = 2, error_stream = dup(STDERR_FILENO);
    while (rest)
        argv[argc++] = strsep(&rest, " ");
    fflush(NULL);
    redirect(STDOUT_FILENO, "out");
    redirect(STDERR_FILENO, "err");
    int status = cli_sweep_file(argc, argv);
    fflush(NULL);
    dup2(error_stream, STDERR_FILENO);
    return (program_run){status, read_file(scratch_path("out"), NULL),
                         read_file(scratch_path("err"), NULL)};
}

static json_t *results;

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const char *winner_of(program_run run)
{
    assert_exit(run, 0);
    json_decref(results);
    results = json_loads(run.out, 0, NULL);
    return text_of(json_object_get(results, "winner"), "config");
}

static int count_trials(const char *prefix, const char *outcome)
{
    const json_t *trials = json_object_get(results, "trials");
    int count = 0;
    for (size_t i = 0; i < json_array_size(trials); i++)
        count += !strncmp(text_of(json_array_get(trials, i), "config"), prefix, strlen(prefix)) &&
                 !strcmp(text_of(json_array_get(trials, i), "outcome"), outcome);
    return count;
}

static gridtune_status note_winner(void *user, const gt_winner_record *row)
{
    const gt_identity *key = &row->identity;
    *(const char **)user =
        format_text("%s; baseline %s; state %d; key %s %s %s;", row->config, row->baseline_config,
                    row->state, key->kernel, key->fingerprint, key->space);
    return GRIDTUNE_OK;
}

static const char *cached_winner(void)
{
    const char *text = "none";
    assert_ok(gt_cache_read(scratch_path("cache.db"), &(gt_cache_query){0},
                            &(gt_cache_visitor){.winner = note_winner, .user = &text}));
    return text;
}

START_TEST(every_kind_of_failure_is_recorded_and_the_sweep_goes_on)
{
    const char *recording_path = scratch_path("sweep.json");
    program_run run = sweep(format_text(
        "--define CASE=0,1,2,3,4,5,6,7,8 --powers-of-two --time-limit 0.5 --json --record %s",
        recording_path));
    ck_assert_str_eq(winner_of(run), "CASE=1,block_size_x=128");
    ck_assert_int_eq(count_trials("CASE=0,", "measured") + count_trials("CASE=1,", "measured"), 12);
    ck_assert_int_eq(count_trials("CASE=2,", "wrong"), 6);
    ck_assert_int_eq(count_trials("CASE=3,", "faulted"), 3);
    ck_assert_int_eq(count_trials("CASE=3,", "skipped"), 3);
    ck_assert_int_eq(count_trials("CASE=4,", "timed_out"), 3);
    ck_assert_int_eq(count_trials("CASE=5,", "faulted"), 3);
    ck_assert_int_eq(count_trials("CASE=6,", "compile_failed"), 6);
    ck_assert_int_eq(count_trials("CASE=8,", "wrong"), 6);
    assert_contains(run.err, "k.cu(1): error: static assertion failed with \"planted\"");
    assert_contains(run.err, "local memory in 1 of the builds (CASE=1: 256 bytes");
    assert_contains(cached_winner(), "block_size_x=128; baseline block_size_x=256; state 0");

    cli_recording recording;
    assert_ok(cli_recording_read(recording_path, &recording));
    ck_assert_uint_eq(recording.candidate_count, 54);
    ck_assert_str_eq(recording.candidates[recording.best].key, "1,128");
    cli_recording_free(&recording);
}
END_TEST

static int count_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Stands in for nvcc, and runs `command` first. */
static const char *nvcc_after(const char *command)
{
    const char *path =
        write_scratch("nvcc", format_text("#!/bin/sh\n%s\nexec nvcc \"$@\"\n", command));
    chmod(path, 0700);
    return path;
}

START_TEST(nothing_is_compiled_twice_and_the_table_shows_each_build)
{
    const char *log = scratch_path("log"), *header = scratch_path("tuned.h");
    program_run run = sweep(format_text("--define CASE=0,1 --max-registers 24,40 --nvcc %s -o %s",
                                        nvcc_after(format_text("echo $1 >>%s", log)), header));
    assert_exit(run, 0);
    ck_assert_int_eq(count_in(read_file(log, NULL), "-ptx"), 6);
    ck_assert_int_eq(count_in(read_file(log, NULL), "-cubin"), 6);
    assert_contains(run.out, "registers  spills  local");
    assert_contains(run.out, "CASE=1,max_registers=40,block_size_x=128  (winner)");
    ck_assert_int_eq(count_in(run.out, "%  CASE="), 7);
    assert_contains(read_file(header, NULL),
                    "#define CASE 1\n#define K_TUNED_BOUNDS __maxnreg__(40)\n");

    run = run_program("nvcc", "-c", "-Werror=all-warnings", "-I", source_path("include"), "-o",
                      scratch_path("object"),
                      write_scratch("use.cu",
                                    "#include \"tuned.h\"\n__global__ void K_TUNED_BOUNDS k() {}\n"
                                    "int main() { return K_DESC(k).flags + K_BLOCK_X * CASE; }\n"),
                      (char *)NULL);
    assert_exit(run, 0);
    run = run_program("cc", "-E", "-DCASE=2", header, (char *)NULL);
    assert_contains(run.err, "CASE already has another value");
}
END_TEST

START_TEST(the_descriptor_in_the_header_has_the_key_of_the_cache_row)
{
    program_run run = sweep(format_text(
        "--define CASE=1 --define T=4 --block 64x2 --blocks 64x2,128x1,32x32 --size-multiple T*2 "
        "--grid-multiples 0,4 --baseline-grid-multiple 4 --y-splits 0,2 --baseline-y-split 2 "
        "--items-per-thread T,1 --threads-per-item 2 --shared T*100 --shared-per-thread T "
        "--min-threads 64 --max-threads 512 --thread-step 64 --min-blocks 2 --max-blocks 900000 "
        "--powers-of-two --bitwise --cold-l2 --name k\"*/\\?\?/ -o %s",
        scratch_path("tuned.h")));
    assert_exit(run, 0);
    const char *library = scratch_path("use.so");
    run = run_program("nvcc", "-shared", "-cudart=none", "-Xcompiler",
                      "-fPIC,-std=c11,-Wall,-Werror", "-I", source_path("include"), "-o", library,
                      write_scratch("use.c", "#include \"tuned.h\"\n"
                                             "gridtune_kernel_desc desc;\n"
                                             "__attribute__((constructor)) void describe(void)\n"
                                             "{ desc = K_desc((gridtune_function){0}); }\n"),
                      (char *)NULL);
    assert_exit(run, 0);
    const gridtune_kernel_desc *desc = dlsym(dlopen(library, RTLD_LAZY), "desc");
    ck_assert_ptr_nonnull(desc);
    assert_contains(key_of(desc), "shared_fixed=400 shared_per_thread=4 size_multiple=8");
    assert_contains(cached_winner(),
                    format_text("; key %s %s %s;", desc->name, desc->version, key_of(desc)));
}
END_TEST

START_TEST(a_baseline_shape_that_fails_in_the_winning_build_is_not_handed_on)
{
    program_run run = sweep("--define CASE=0,9 --blocks 128,256 --grid-multiples 0,1,2,4 --json");
    ck_assert_str_eq(winner_of(run), "CASE=9,block_size_x=128,grid_multiple=0");
    ck_assert_int_eq(count_trials("CASE=9,block_size_x=256", "skipped"), 2);
    assert_contains(cached_winner(), "baseline block_size_x=128,grid_multiple=0;");
}
END_TEST

START_TEST(a_block_that_is_compiled_in_is_the_only_one_of_its_build)
{
    program_run run = sweep("--define CASE=0 --define B=64,32,1024 --block 4*B --json");
    ck_assert_str_eq(winner_of(run), "CASE=0,B=32,block_size_x=128");
    ck_assert_int_eq(count_trials("", "measured"), 2);
    assert_contains(run.err, "leaving out CASE=0,B=1024");
    assert_contains(run.err, "the same device code");
}
END_TEST

START_TEST(launch_bounds_rule_out_larger_blocks)
{
    winner_of(sweep("--define CASE=0 --launch-bounds 128x2 --block any --json"));
    ck_assert_int_eq(count_trials("CASE=0,launch_bounds=128x2,", "measured"), 4);
    ck_assert_str_eq(text_of(json_object_get(results, "baseline"), "config"),
                     "CASE=0,launch_bounds=0,block_size_x=1024");
}
END_TEST

START_TEST(a_quick_search_takes_an_axis_of_words_and_tries_a_part)
{
    program_run run =
        sweep("--define CASE=0,1 --define T=float,double --grid-stride --effort quick --json");
    assert_contains(winner_of(run), "CASE=1,T=");
    ck_assert_int_lt(count_trials("", "measured"),
                     json_integer_value(json_object_get(results, "candidates")) / 2);
}
END_TEST

START_TEST(ctrl_c_keeps_the_best_so_far)
{
    program_run run = sweep(
        format_text("--define CASE=0,10 --grid-stride --json -o %s", scratch_path("tuned.h")));
    winner_of(run);
    ck_assert_str_eq(text_of(results, "outcome"), "unfinished");
    ck_assert_int_lt(count_trials("", "measured"), 320);
    ck_assert_double_gt(json_real_value(json_object_get(results, "speedup")), 1);
    assert_contains(cached_winner(), "state 1");
    assert_contains(read_file(scratch_path("tuned.h"), NULL), "#define CASE 10\n");
}
END_TEST

START_TEST(a_compiler_that_hangs_is_stopped_and_leaves_nothing)
{
    const char *folder = scratch_path("tmp"), *once = scratch_path("once");
    mkdir(folder, 0700);
    setenv("TMPDIR", folder, 1);
    const char *nvcc =
        nvcc_after(format_text("[ -e %s ] && sleep 60; [ $1 = -cubin ] && touch %s", once, once));
    program_run run = sweep(format_text("--define CASE=0,1 --budget 300 --json --nvcc %s", nvcc));
    assert_contains(winner_of(run), "CASE=0,");
    ck_assert_str_eq(text_of(results, "outcome"), "unfinished");
    run = sweep(format_text("--define CASE=0 --compile-limit 0.2 --nvcc %s", nvcc));
    assert_exit(run, 1);
    assert_contains(run.err, "nvcc was stopped after 0.2 s");
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

START_TEST(a_failed_baseline_or_an_unusable_cache_stores_nothing)
{
    program_run run = sweep("--define CASE=3,0");
    assert_exit(run, 1);
    assert_contains(run.err, "the baseline failed: illegal address");
    run = sweep("--define CASE=0 --shared 1M");
    assert_exit(run, 1);
    assert_contains(run.err, "too much shared memory");
    ck_assert_str_eq(cached_winner(), "none");
    run = sweep(
        format_text("--define CASE=0 --cache %s",
                    write_scratch("notes.txt", "not a cache, but long enough to be read as one")));
    assert_exit(run, 1);
    assert_contains(run.err, "notes.txt");
}
END_TEST

START_TEST(a_macro_that_changes_nothing_is_named)
{
    program_run run = sweep("--define CASE=0,1 --define UNROL=1,2 --blocks 128");
    assert_exit(run, 0);
    assert_contains(run.err, "--define UNROL that were tried gave the same device code");
    ck_assert_ptr_null(strstr(run.err, "--define CASE"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_kind_of_failure_is_recorded_and_the_sweep_goes_on);
    tcase_add_test(tests, nothing_is_compiled_twice_and_the_table_shows_each_build);
    tcase_add_test(tests, the_descriptor_in_the_header_has_the_key_of_the_cache_row);
    tcase_add_test(tests, a_baseline_shape_that_fails_in_the_winning_build_is_not_handed_on);
    tcase_add_test(tests, a_block_that_is_compiled_in_is_the_only_one_of_its_build);
    tcase_add_test(tests, launch_bounds_rule_out_larger_blocks);
    tcase_add_test(tests, a_quick_search_takes_an_axis_of_words_and_tries_a_part);
    tcase_add_test(tests, ctrl_c_keeps_the_best_so_far);
    tcase_add_test(tests, a_compiler_that_hangs_is_stopped_and_leaves_nothing);
    tcase_add_test(tests, a_failed_baseline_or_an_unusable_cache_stores_nothing);
    tcase_add_test(tests, a_macro_that_changes_nothing_is_named);
}
