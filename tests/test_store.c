/* A program and its caches. It goes on, with one warning, whatever is wrong with them. */
#include "stand_in/scene.h"

#include "fast_clock.h"
#include "handle/stored.h"
#include "handle/tuner.h"
#include "support/stored.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static scene *tuned_scene(void)
{
    scene *s = scene_new();
    scene_start(s);
    assert_ok(scene_tune(s));
    return s;
}

/* Tunes three keys that no cache has. */
static bool goes_on(scene *s, int warnings)
{
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    bool served = scene_try_start(s) == GRIDTUNE_OK;
    for (s->call.keys[0] = 1; served && s->call.keys[0] <= 3; s->call.keys[0]++)
        served = scene_tune(s) == GRIDTUNE_OK &&
                 gridtune_lookup(s->kernel, &s->call, &plan) == GRIDTUNE_OK &&
                 plan.origin == GRIDTUNE_ORIGIN_EXACT && plan.block.x == BEST_BLOCK;
    scene_close(s);
    return served && s->warnings == warnings;
}

static void assert_goes_on(const char *cause)
{
    scene *s = scene_new();
    ck_assert_msg(goes_on(s, 1), "%.1500s", s->log);
    assert_contains(s->log, cause);
}

TEST(no_home)
{
    unsetenv("GRIDTUNE_CACHE");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    assert_goes_on("HOME");
}

LOOP_TEST(garbage_or_a_newer_schema_is_left_as_it_was, 0, 2)
{
    if (_i) {
        tuned_scene();
        cache_value("PRAGMA user_version = 3");
    } else {
        write_scratch("cache.db", "my notes");
    }
    size_t size, size_after;
    const char *before = read_file(cache_file(), &size);
    assert_goes_on(cache_file());
    ck_assert_mem_eq(read_file(cache_file(), &size_after), before, size);
    ck_assert_uint_eq(size_after, size);

    scene *s = scene_new();
    s->options.require_cache = 1;
    assert_status(scene_try_start(s), GRIDTUNE_ERROR_CACHE);
}

static sqlite3 *hold_lock(const char *begin)
{
    sqlite3 *holder;
    ck_assert_int_eq(sqlite3_open(cache_file(), &holder), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(holder, begin, NULL, NULL, NULL), SQLITE_OK);
    seconds_to_skip = one_second;
    return holder;
}

enum { AT_NEXT_WRITE, AT_FLUSH, AT_CLOSE, NEVER };

LOOP_TEST(winners_that_met_a_lock_are_stored_later, 0, NEVER + 1)
{
    scene *s = tuned_scene();
    sqlite3 *holder = hold_lock("BEGIN IMMEDIATE");
    for (s->call.keys[0] = 1; s->call.keys[0] <= 2; s->call.keys[0]++) {
        assert_ok(scene_tune(s));
        ck_assert_int_eq(scene_lookup(s, s->n).origin, GRIDTUNE_ORIGIN_EXACT);
    }
    assert_contains(s->log, "locked");
    if (_i == NEVER)
        scene_close(s);
    sqlite3_close(holder);
    if (_i == AT_NEXT_WRITE)
        assert_ok(scene_tune(s));
    else if (_i == AT_FLUSH)
        assert_ok(gridtune_flush(s->tuner));
    else
        scene_close(s);
    ck_assert_str_eq(cache_value("SELECT count(DISTINCT winner) FROM trials"), _i == AT_NEXT_WRITE
                                                                                   ? "4"
                                                                               : _i == NEVER ? "1"
                                                                                             : "3");
    ck_assert_int_eq(s->warnings, _i == NEVER ? 2 : 1);
    assert_contains(s->log, _i == NEVER ? "2 of this program's winners and faults never" : "");
}

LOOP_TEST(a_cache_that_was_locked_at_the_start_is_read_later, 0, 2)
{
    scene *s = tuned_scene();
    s->options.mode = GRIDTUNE_MODE_CACHED;
    sqlite3 *holder = hold_lock("BEGIN EXCLUSIVE");
    s->desc.name = _i ? "the first" : s->desc.name;
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
    sqlite3_close(holder);
    s->desc.name = "doubling";
    assert_ok(_i ? gridtune_register(s->tuner, &s->desc, &s->kernel) : scene_tune(s));
    assert_served(s, s->n, "exact", BEST_BLOCK);
    ck_assert_int_eq(s->warnings, 1);
}

static int open_descriptors(const char *path)
{
    struct stat wanted, file;
    int count = 0;
    ck_assert_int_eq(stat(path, &wanted), 0);
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fstat(descriptor, &file) == 0 && file.st_ino == wanted.st_ino &&
                 file.st_dev == wanted.st_dev;
    return count;
}

TEST(the_cache_is_open_only_from_a_write_to_a_flush_and_is_not_locked)
{
    scene *s = tuned_scene();
    ck_assert_int_eq(open_descriptors(cache_file()), 1);
    sqlite3_close(hold_lock("BEGIN EXCLUSIVE"));
    assert_ok(gridtune_flush(s->tuner));
    ck_assert_int_eq(open_descriptors(cache_file()), 0);
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(open_descriptors(cache_file()), 0);
}

enum { DELETED, REPLACED, OVERWRITTEN, TABLE_ADDED, FORKED };

LOOP_TEST(the_file_may_change_between_two_tunes, 0, FORKED + 1)
{
    const char *other = scratch_path("other.db");
    gt_winner_record first = sample_winner("first", 1);
    assert_ok(put_winner(other, &first));
    scene *s = tuned_scene();
    s->call.keys[0] = 1;
    if (_i == DELETED)
        ck_assert_int_eq(unlink(cache_file()), 0);
    else if (_i == REPLACED)
        ck_assert_int_eq(rename(other, cache_file()), 0);
    else if (_i == OVERWRITTEN)
        copy_file(other, cache_file());
    else if (_i == TABLE_ADDED)
        cache_value("CREATE TABLE mine (x)");
    else if (fork() == 0)
        _exit(scene_tune(s));
    wait(NULL);
    s->call.keys[0] = 2;
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->warnings, 0);
    static const char *const expected[] = {"doubling2", "first0,doubling2", "first0,doubling2",
                                           "doubling0,doubling2", "doubling0,doubling1,doubling2"};
    ck_assert_str_eq(cache_value("SELECT group_concat(kernel || key_0) FROM winners NOT INDEXED"),
                     expected[_i]);
    ck_assert_str_eq(cache_value("PRAGMA integrity_check"), "ok");
}

TEST(a_crowd_of_programs_loses_no_winner)
{
    enum { PROGRAMS = 24 };
    scene *s = scene_new();
    s->options.effort = GRIDTUNE_EFFORT_QUICK;
    for (int i = 0; i < PROGRAMS; i++) {
        s->call.keys[1] = i;
        if (fork() == 0)
            _exit(!goes_on(s, 0));
    }
    while (wait(NULL) > 0)
        continue;
    ck_assert_str_eq(cache_value("SELECT count(*) FROM winners"), format_text("%d", 3 * PROGRAMS));
}

/* In a child, which gives up root's right to write anything, or the right to grow a file. */
LOOP_TEST(a_read_only_file_or_folder_or_a_full_disk, 0, 3)
{
    scene *s = tuned_scene();
    chmod(scratch_path(".."), 0755);
    chmod(scratch_path(""), _i == 0 ? 0555 : 0777);
    chmod(cache_file(), _i == 1 ? 0444 : 0666);
    if (fork() == 0) {
        signal(SIGXFSZ, SIG_DFL);
        bool ready = _i == 2 ? setrlimit(RLIMIT_FSIZE, &(struct rlimit){512, 512}) == 0
                             : getuid() != 0 || setuid(NOBODY) == 0;
        bool reads = scene_try_start(s) == GRIDTUNE_OK && scene_tune(s) == GRIDTUNE_OK &&
                     s->result.outcome == GRIDTUNE_OUTCOME_CACHED;
        _exit(!(ready && reads && goes_on(s, 1)));
    }
    int status;
    wait(&status);
    chmod(scratch_path(""), 0700);
    ck_assert_int_eq(status, 0);
    ck_assert_str_eq(cache_value("SELECT count(*) FROM winners"), "1");
}

TEST(a_relative_path_with_spaces_and_accents_outlasts_a_chdir)
{
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    setenv("GRIDTUNE_CACHE", "mes données/l'été ?.db", 1);
    scene *s = scene_new();
    scene_start(s);
    ck_assert_int_eq(chdir(".."), 0);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->warnings, 0);
    ck_assert_int_eq(access(scratch_path(cache_file()), F_OK), 0);
}

static const char *const impossible[] = {
    "block_size_x=0",   "block_size_x=4096",         "block_size_x=992",
    "block_size_x=100", "block_size_x=96,y_split=4", "nonsense"};

LOOP_TEST(a_row_with_impossible_values_is_never_launched, 0, GT_COUNT(impossible))
{
    scene *s = scene_new();
    s->function.registers = 65;
    scene_start(s);
    assert_ok(scene_tune(s));
    cache_value(format_text("UPDATE winners SET config = '%s'", impossible[_i]));
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
    assert_ok(scene_tune(s));
    ck_assert_str_eq(cache_value("SELECT config FROM winners"), "block_size_x=96");
}

TEST(a_shipped_cache_lies_beneath_the_users_own)
{
    scene *s = tuned_scene();
    const char *shipped = scratch_path("shipped.db");
    cache_value("UPDATE winners SET config = 'block_size_x=64'");
    ck_assert_int_eq(rename(cache_file(), shipped), 0);
    size_t size;
    const char *before = read_file(shipped, &size);
    setenv("GRIDTUNE_SHIPPED_CACHE", shipped, 1);
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_served(s, s->n, "exact", 64);

    s->options.mode = GRIDTUNE_MODE_RETUNE;
    scene_start(s);
    assert_ok(scene_tune(s));
    s->options.mode = GRIDTUNE_MODE_CACHED;
    scene_start(s);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    ck_assert_mem_eq(read_file(shipped, NULL), before, size);

    setenv("GRIDTUNE_SHIPPED_CACHE", scratch_path("mistyped.db"), 1);
    assert_goes_on("mistyped.db");
}

LOOP_TEST(winners_stay_in_memory_with_no_cache_or_no_fingerprint, 0, 2)
{
    scene *s = scene_new();
    const char *path = format_text("%s", cache_file());
    if (_i)
        s->function.code = 0;
    else
        setenv("GRIDTUNE_CACHE", GRIDTUNE_NO_CACHE, 1);
    ck_assert(goes_on(s, _i));
    ck_assert_int_ne(access(path, F_OK), 0);
}

LOOP_TEST(gpus_of_one_model_share_winners_whatever_memory_they_report, 0, 2)
{
    const double gibibytes[] = {39.39, 39.56};
    fake.memory_bytes = (size_t)(gibibytes[_i] * (1 << 30));
    scene *s = tuned_scene();
    assert_contains(cache_value("SELECT device FROM winners"), _i ? " 40 GiB" : " 39 GiB");
    cache_value("UPDATE winners SET config = 'block_size_x=64', tuned_at = 1");

    fake.memory_bytes = (size_t)(gibibytes[!_i] * (1 << 30));
    scene_start(s);
    assert_served(s, s->n, "exact", 64);
    s->options.mode = GRIDTUNE_MODE_RETUNE;
    scene_start(s);
    assert_ok(scene_tune(s));

    fake.memory_bytes = (size_t)(gibibytes[_i] * (1 << 30));
    scene_start(s);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    fake.memory_bytes *= 2;
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
}

static gridtune_config config_of(const scene *s, unsigned block)
{
    return gt_config_normal(&s->kernel->space, &(gridtune_config){.block = {block}});
}

LOOP_TEST(a_narrowed_winner_is_final_only_while_its_faults_are_stored, 0, 2)
{
    scene *s = scene_new();
    scene_start(s);
    gridtune_config best = config_of(s, BEST_BLOCK);
    gt_kernel_put_fault(s->kernel, &best, "it faulted");
    for (int start = 0; start < 2; start++) {
        scene_start(s);
        assert_ok(scene_tune(s));
        ck_assert_int_eq(s->result.outcome,
                         start ? GRIDTUNE_OUTCOME_CACHED : GRIDTUNE_OUTCOME_TUNED);
        ck_assert_uint_ne(s->result.config.block[0], BEST_BLOCK);
    }
    /* A later fault of another candidate is not the one that narrowed the search. */
    cache_value(_i ? "UPDATE faults SET config = 'block_size_x=1024', faulted_at = faulted_at + 99"
                   : "DELETE FROM faults");
    scene_start(s);
    ck_assert_int_eq(scene_lookup(s, s->n).origin, GRIDTUNE_ORIGIN_EXACT);
    assert_ok(scene_tune(s));
    assert_served(s, s->n, "exact", BEST_BLOCK);
}

static void go_wrong_in_large_grids(const gridtune_plan *plan)
{
    run_doubling(plan);
    if (plan->block.x == BEST_BLOCK && plan->grid.x * plan->block.x > 100000)
        ARG(plan, 2, float *)[7] = 1e6f;
}

TEST(what_was_wrong_at_one_size_is_not_nearest_at_another)
{
    scene *s = scene_new();
    s->function.run = go_wrong_in_large_grids;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_served(s, 2 * s->n, "nearest", BEST_BLOCK);
    s->call.extent[0] = 1000000;
    assert_ok(scene_tune(s));
    for (int start = 0; start < 2; start++) {
        assert_served(s, 2 * s->n, "baseline", 256);
        assert_served(s, s->n, "exact", BEST_BLOCK);
        scene_start(s);
    }
}

TEST(a_shipped_winner_that_was_found_wrong_stays_out)
{
    scene *s = tuned_scene();
    const char *shipped = scratch_path("shipped.db");
    assert_exit(run_gridtune("import", cache_file(), "--cache", shipped), 0);
    cache_value("UPDATE trials SET outcome = 'wrong' WHERE config = 'block_size_x=96';"
                "UPDATE winners SET config = 'block_size_x=64', state = 'unfinished'");
    setenv("GRIDTUNE_SHIPPED_CACHE", shipped, 1);
    scene_start(s);
    assert_served(s, s->n, "exact", 64);
}

TEST(a_winner_for_much_larger_buffers_earns_one_warning)
{
    scene *s = tuned_scene();
    scene_start(s);
    s->written.count = SCENE_ITEMS / 2;
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->warnings, 0);
    s->written.count = SCENE_ITEMS / 100;
    assert_ok(scene_tune(s));
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->warnings, 1);
    assert_contains(s->log, "100 times smaller");
    assert_contains(s->log, "keys");
}

TEST(seeds_come_from_other_sizes_and_then_from_other_gpus)
{
    scene *s = tuned_scene();
    cache_value("UPDATE winners SET config = 'block_size_x=64', device = 'Another GPU'");
    scene_start(s);
    s->call.extent[0] = 2 * s->n;
    assert_ok(scene_tune(s));
    scene_start(s);
    gt_seeds seeds = {0};
    gt_key key = gt_key_of((uint64_t[]){s->n, 1, 1}, s->call.keys);
    assert_ok(gt_kernel_reread(s->kernel, &key, &seeds));
    ck_assert_uint_eq(seeds.count, 2);
    ck_assert_uint_eq(seeds.configs[0].block[0], BEST_BLOCK);
    ck_assert_uint_eq(seeds.configs[1].block[0], 64);
    assert_served(s, s->n, "nearest", BEST_BLOCK);
}

TEST(a_described_kernel_has_the_programs_winners_and_calls_no_gpu)
{
    scene *s = scene_new();
    s->desc.version = "1";
    scene_start(s);
    assert_ok(scene_tune(s));
    gt_gpu_device gpu = s->kernel->device->gpu;
    gt_function_limits limits = s->kernel->space.variants[0].limits;
    scene_close(s);

    long calls = fake.calls;
    s->options.cache = format_text("%s", cache_file());
    setenv("GRIDTUNE_CACHE", scratch_path("other.db"), 1);
    assert_ok(gt_tuner_open(&s->options, (const char *[]){"GRIDTUNE_CACHE", NULL}, &s->tuner));
    s->desc.function = (gridtune_function){0};
    gt_description description = {&gpu, &limits, "a file"};
    assert_ok(gt_kernel_register_described(s->tuner, &s->desc, &description, &s->kernel));
    assert_served(s, s->n, "exact", BEST_BLOCK);
    ck_assert_int_eq(fake.calls, calls);
}

TEST(settings_may_be_written_as_people_write_them)
{
    setenv("HOME", scratch_path("."), 1);
    setenv("GRIDTUNE_CACHE", "~/gt.db\r", 1);
    setenv("GRIDTUNE_SEED", "7\r", 1);
    setenv("GRIDTUNE_BUDGET_MS", "\r", 1);
    setenv("GRIDTUNE_TAG", "half\r", 1);
    setenv("GRIDTUNE_LOG", "warn\r", 1);
    setenv("GRIDTUNE_REQUIRE_CACHE", "Yes", 1);
    scene *s = tuned_scene();

    setenv("GRIDTUNE_SHIPPED_CACHE", "~/gt.db", 1);
    setenv("GRIDTUNE_CACHE", ":MEMORY:", 1);
    setenv("GRIDTUNE_MODE", "cached\r", 1);
    setenv("GRIDTUNE_STRICT", "true", 1);
    setenv("GRIDTUNE_TAG", "half", 1);
    scene_start(s);
    ck_assert_ptr_null(s->tuner->settings.cache);
    ck_assert_int_eq(access(scratch_path("gt.db"), F_OK), 0);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    s->call.extent[0] *= 2;
    assert_status(scene_tune(s), GRIDTUNE_ERROR_NOT_TUNED);
    s->options.strict = 1;
    setenv("GRIDTUNE_STRICT", "false", 1);
    scene_start(s);
    assert_ok(scene_tune(s));
}
