/* A file sweep with the real compiler, worker and cache, over the scripted driver. */
#include "cli/shared/recording.h"
#include "scripts/file_sweep.h"
#include "space/key.h"
#include "stand_in/scene.h"
#include "store/cache.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* `flags` are split at spaces. */
static program_run sweep(const char *flags)
{
    setenv("LD_LIBRARY_PATH", build_path("tests/driver"), 1);
    setenv("STAND_IN_SCRIPT", build_path("tests/scripts/file_sweep.so"), 1);
    return run_program("sh", "-fc", "exec \"$0\" sweep \"$1\" $2", build_path("bin/gridtune"),
                       write_scratch("k.cu", kernel_source),
                       format_text("--kernel k<CASE> --name k --size %d --block 256 "
                                   "--arg i32:n:out %s",
                                   SWEEP_ITEMS, flags),
                       (char *)NULL);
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

TEST(every_kind_of_failure_is_recorded_and_the_sweep_goes_on)
{
    const char *recording_path = scratch_path("sweep.json");
    program_run run = sweep(format_text(
        "--define CASE=0,1,2,3,4,5,6,7,8 --powers-of-two --time-limit 1.5 --json --record %s",
        recording_path));
    ck_assert_str_eq(winner_of(run), "CASE=1,block_size_x=128");
    ck_assert_int_eq(count_trials("CASE=0,", "measured") + count_trials("CASE=1,", "measured"), 12);
    ck_assert_double_gt(json_real_value(json_object_get(results, "cold_speedup")), 1);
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

TEST(nothing_is_compiled_twice_and_the_table_shows_each_build)
{
    const char *log = scratch_path("log"), *header = scratch_path("tuned.h");
    program_run run = sweep(format_text("--define CASE=0,1 --max-registers 24,40 --nvcc %s -o %s",
                                        nvcc_after(format_text("echo $1 >>%s", log)), header));
    /* An older ptxas would ignore the cap. */
    if (CUDART_VERSION < 12040) {
        assert_exit(run, 1);
        assert_contains(run.err, "--max-registers");
        return;
    }
    assert_exit(run, 0);
    ck_assert_int_eq(count_in(read_file(log, NULL), "-ptx"), 6);
    ck_assert_int_eq(count_in(read_file(log, NULL), "-cubin"), 6);
    assert_contains(run.out, "registers  spills  local");
    assert_contains(run.out, "times in a cold L2 cache");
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

TEST(the_descriptor_in_the_header_has_the_key_of_the_cache_row)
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
    assert_contains(cached_winner(), format_text("; key %s version:%s %s;", desc->name,
                                                 desc->version, key_of(desc)));
}

TEST(a_baseline_shape_that_fails_in_the_winning_build_is_not_handed_on)
{
    program_run run = sweep("--define CASE=0,9 --blocks 128,256 --grid-multiples 0,1,2,4 --json");
    ck_assert_str_eq(winner_of(run), "CASE=9,block_size_x=128,grid_multiple=0");
    ck_assert_int_eq(count_trials("CASE=9,block_size_x=256", "skipped"), 2);
    assert_contains(cached_winner(), "baseline block_size_x=128,grid_multiple=0;");
}

TEST(a_block_that_is_compiled_in_is_the_only_one_of_its_build)
{
    program_run run = sweep("--define CASE=0 --define B=64,32,1024 --block 4*B --json");
    ck_assert_str_eq(winner_of(run), "CASE=0,B=32,block_size_x=128");
    ck_assert_int_eq(count_trials("", "measured"), 2);
    assert_contains(run.err, "leaving out CASE=0,B=1024");
    assert_contains(run.err, "the same device code");
}

TEST(launch_bounds_rule_out_larger_blocks)
{
    winner_of(sweep("--define CASE=0 --launch-bounds 128x2 --block any --json"));
    ck_assert_int_eq(count_trials("CASE=0,launch_bounds=128x2,", "measured"), 4);
    ck_assert_str_eq(text_of(json_object_get(results, "baseline"), "config"),
                     "CASE=0,launch_bounds=0,block_size_x=1024");
}

TEST(a_quick_search_takes_an_axis_of_words_and_tries_a_part)
{
    program_run run =
        sweep("--define CASE=0,1 --define T=float,double --grid-stride --effort quick --json");
    assert_contains(winner_of(run), "CASE=1,T=");
    ck_assert_int_lt(count_trials("", "measured"),
                     json_integer_value(json_object_get(results, "candidates")) / 2);
}

TEST(ctrl_c_keeps_the_best_so_far)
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

TEST(a_compiler_that_hangs_is_stopped_and_leaves_nothing)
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

TEST(a_failed_baseline_or_an_unusable_cache_stores_nothing)
{
    program_run run = sweep("--define CASE=3,0");
    assert_exit(run, 1);
    assert_contains(run.err, "the baseline failed: ");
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

TEST(a_macro_that_changes_nothing_is_named)
{
    program_run run = sweep("--define CASE=0,1 --define UNROL=1,2 --blocks 128");
    assert_exit(run, 0);
    assert_contains(run.err, "--define UNROL that were tried gave the same device code");
    ck_assert_ptr_null(strstr(run.err, "--define CASE"));
}

TEST(no_output_replaces_the_cache)
{
    winner_of(sweep("--define CASE=1 --blocks 128 --json"));
    program_run run =
        sweep(format_text("--define CASE=0 --cache %s --record %s", cache_file(), cache_file()));
    ck_assert_int_ne(run.status, 0);
    assert_contains(run.err, "cache");
    assert_contains(cached_winner(), "block_size_x=128;");
    ck_assert_ptr_null(strstr(run_gridtune("show", "k").out, "not compared"));
}

TEST(only_real_faults_are_stored_and_a_later_sweep_avoids_them)
{
    const char *flags = "--define CASE=0,9 --blocks 128,256 --grid-multiples 0,1,2,4 --json";
    winner_of(sweep(flags));
    ck_assert_int_eq(count_trials("", "faulted"), 2);
    ck_assert_str_eq(cache_value("SELECT count(*) FROM faults"), "2");
    ck_assert_str_eq(winner_of(sweep(flags)), "CASE=9,block_size_x=128,grid_multiple=0");
    ck_assert_int_eq(count_trials("", "faulted"), 0);
    ck_assert_int_eq(count_trials("CASE=9,block_size_x=256", "skipped"), 4);
}

TEST(unchecked_still_compares_the_declared_buffers)
{
    program_run run = sweep("--define CASE=0,2 --blocks 128 --unchecked --json");
    ck_assert_str_eq(winner_of(run), "CASE=0,block_size_x=128");
    ck_assert_int_eq(count_trials("CASE=2,", "wrong"), 2);
}

TEST(an_earlier_winner_seeds_the_search)
{
    const char *quick = "--define CASE=11 --grid-stride --effort quick --json";
    ck_assert_ptr_null(strstr(winner_of(sweep(format_text("%s --cache :memory:", quick))), "=736"));
    winner_of(sweep("--define CASE=11 --blocks 736 --json"));
    assert_contains(winner_of(sweep(quick)), "block_size_x=736");
}

TEST(a_close_race_gets_longer_spans)
{
    setenv("SPANS", scratch_path("spans"), 1);
    winner_of(sweep("--define CASE=12 --blocks 64,128 --json"));
    long longest = 0, launches;
    for (char *at = (char *)read_file(scratch_path("spans"), NULL);
         (launches = strtol(at, &at, 10));)
        longest = launches > longest ? launches : longest;
    ck_assert_int_eq(longest, 8); /* until a race has proved close, 3 at most */
}
