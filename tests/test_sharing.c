/* One cache, used in turn by this version and by the executable of release 1.0. */
#include "derived_sample.h"
#include "stand_in/scene.h"

#include "handle/stored.h"

#define OLD_EXECUTABLE build_path("release/gridtune-1.0")
#define run_old(...) run_program(OLD_EXECUTABLE, __VA_ARGS__, (char *)NULL)

/* Where 1.0 cannot be built, make has said why. */
static bool has_old_executable(void)
{
    return file_exists(OLD_EXECUTABLE);
}

static void assert_quiet(program_run run)
{
    assert_exit(run, 0);
    ck_assert_msg(!strstr(run.err, "warning"), "%s", run.err);
}

static gt_winner_record noted_winner(void)
{
    static gt_trial_record trial = {.config = "block_size_x=128", .reason = "", .compared = true};
    gt_winner_record winner = sample_winner("saxpy", 4096);
    winner.trials = &trial;
    winner.trial_count = 1;
    winner.narrowed = 2;
    winner.declared_bytes = 16384;
    winner.family = "_Z5saxpyifPf";
    return winner;
}

static void assert_derived_is_whole(void)
{
    gt_contents all = {0};
    assert_ok(
        gt_cache_load(cache_path(), &(gt_cache_query){.kernel = "made", .with_code = true}, &all));
    ck_assert_uint_eq(all.winner_count, 1);
    ck_assert_mem_eq(all.winners->code[GT_GENERAL].bytes, general_code, sizeof general_code);
    gt_contents_free(&all);
    ck_assert_str_eq(run_sql(cache_path(), "PRAGMA integrity_check"), "ok");
    ck_assert_str_eq(run_sql(cache_path(), "PRAGMA user_version"), "1");
}

LOOP_TEST(it_sees_ordinary_winners_and_no_derived_one, 0, 3)
{
    if (!has_old_executable())
        return;
    store(noted_winner());
    store(sample_derived("made", 4096));
    const char *path = _i ? scratch_path("copy.db") : cache_path();
    if (_i)
        assert_exit(
            run_old("import",
                    _i == 1 ? cache_path() : write_scratch("all.json", run_gridtune("export").out),
                    "--cache", path),
            0);
    program_run run = run_old("show", "--json", "--cache", path);
    assert_quiet(run);
    json_t *winners = json_output(run);
    ck_assert_uint_eq(json_array_size(winners), 1);
    ck_assert_str_eq(json_string_value(json_object_get(json_array_get(winners, 0), "kernel")),
                     "saxpy");
}

TEST(its_prune_and_import_spare_the_rest)
{
    if (!has_old_executable())
        return;
    gt_winner_record winner = noted_winner();
    store(sample_winner("doomed", 1));
    store(winner);
    store(sample_derived("made", 4096));
    assert_quiet(run_old("prune", "doomed", "--impossible"));
    assert_quiet(run_old("import", source_path("tests/fixtures/export-v1.json")));
    const gt_winner_record *read = load_all(cache_path())->winners;
    ck_assert(gt_records_equal(&gt_winner_layout, read, &winner));
    ck_assert(read->trials->compared);
    assert_derived_is_whole();
    assert_quiet(run_old("prune", "--all"));
    assert_derived_is_whole();
}

TEST(a_winner_that_it_stores_inherits_no_notes)
{
    if (!has_old_executable())
        return;
    gt_winner_record later = noted_winner();
    later.tuned_at++;
    store(noted_winner());
    assert_ok(put_winner(scratch_path("later.db"), &later));
    assert_quiet(run_old("import", scratch_path("later.db")));
    ck_assert_str_eq(
        run_sql(cache_path(), "SELECT count(*) FROM winners JOIN winner_notes USING (id)"), "1");
    const gt_winner_record *read = load_all(cache_path())->winners;
    ck_assert_int_eq(read->tuned_at, later.tuned_at);
    ck_assert(!read->narrowed && !read->declared_bytes && !*read->family &&
              !read->trials->compared);
}

TEST(a_cache_that_it_made_is_read_as_it_is_and_then_grows)
{
    if (!has_old_executable())
        return;
    assert_quiet(run_old("import", source_path("tests/fixtures/export-v1.json")));
    file_bytes before = remember_file(cache_path());
    const char *exported = run_old("export").out;
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 3);
    assert_unchanged(before);
    store(sample_derived("made", 4096));
    ck_assert(strcmp(run_old("export").out, exported) == 0);
    assert_derived_is_whole();
}

TEST(its_prune_of_faults_reopens_a_narrowed_search)
{
    if (!has_old_executable())
        return;
    scene *s = scene_new();
    scene_start(s);
    gt_kernel_put_fault(s->kernel, &(gridtune_config){.block = {BEST_BLOCK, 1, 1}, .y_split = 1},
                        "it faulted");
    assert_ok(scene_tune(s));
    ck_assert_uint_ne(s->result.config.block[0], BEST_BLOCK);
    assert_quiet(run_old("prune", "--faults"));
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_served(s, s->n, "exact", BEST_BLOCK);
}
