/* What the store keeps, and what it leaves out. */
#include "support/stored.h"

#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

static void assert_same_winner(const gt_winner_record *a, const gt_winner_record *b)
{
    ck_assert(gt_records_equal(&gt_winner_layout, a, b));
    ck_assert_uint_eq(a->trial_count, b->trial_count);
    size_t equal = 0;
    for (size_t i = 0; i < a->trial_count; i++)
        equal += gt_records_equal(&gt_trial_layout, &a->trials[i], &b->trials[i]);
    ck_assert_uint_eq(equal, a->trial_count);
}

TEST(a_winner_and_a_fault_come_back_whole)
{
    gt_winner_record winner = sample_winner("saxpy", UINT64_C(5000000000));
    winner.extent[1] = 7;
    winner.keys[0] = INT64_MIN;
    winner.keys[3] = INT64_MAX;
    winner.identity.tag = "sparse";
    winner.narrowed = 2;
    winner.declared_bytes = UINT64_C(20000000000);
    winner.family = "_Z5saxpyifPf";
    gt_trial_record trials[] = {winner.trials[0], winner.trials[1], winner.trials[2]};
    trials[1].compared = true;
    winner.trials = trials;
    winner.trial_count = GT_COUNT(trials);
    gt_fault_record fault = sample_fault("saxpy");
    store(winner);
    store_fault(fault);
    store_fault(fault);

    const gt_contents *contents = load_all(cache_path());
    ck_assert_uint_eq(contents->winner_count, 1);
    assert_same_winner(contents->winners, &winner);
    ck_assert_uint_eq(contents->fault_count, 1);
    ck_assert(gt_records_equal(&gt_fault_layout, contents->faults, &fault));
    ck_assert_str_eq(run_sql(cache_path(), "PRAGMA journal_mode"), "delete");
}

TEST(each_field_lies_in_the_column_of_its_name)
{
    store(sample_winner("saxpy", 4096));
    ck_assert_str_eq(
        run_sql(cache_path(),
                "SELECT count(*) FROM winners AS w JOIN trials AS t ON winner = id WHERE "
                "kernel = 'saxpy' AND fingerprint = '0123456789abcdef' AND space = 'a space' AND "
                "bucket_x = 24 AND extent_x = 4096 AND state = 'final' AND effort = 'default' AND "
                "w.time_ms = 0.125 AND w.spread = 0.01 AND baseline_ms = 0.5 AND tune_ms = 20 AND "
                "baseline_config LIKE '%256%' AND occupancy_config LIKE '%512%' AND "
                "candidates = 11 AND t.config = w.config AND outcome = 'measured' AND "
                "samples = 12 AND registers = 40 AND local_bytes = 16 AND occupancy = 0.5"),
        "1");
}

TEST(a_winner_may_have_a_hundred_thousand_trials)
{
    gt_winner_record winner = sample_winner("large", 1);
    give_trials(&winner, 100000);
    store(winner);
    assert_same_winner(load_all(cache_path())->winners, &winner);
}

TEST(every_part_of_the_key_tells_winners_apart)
{
    gt_winner_record winners[13];
    for (size_t i = 0; i < GT_COUNT(winners); i++)
        winners[i] = sample_winner("saxpy", 4096);
    winners[1].identity.device = "other";
    winners[2].identity.kernel = "other";
    winners[3].identity.fingerprint = "other";
    winners[4].identity.space = "other";
    winners[5].identity.tag = "other";
    for (int i = 0; i < 3; i++)
        winners[6 + i].extent[i] = 6144;
    for (int i = 0; i < GRIDTUNE_MAX_KEYS; i++)
        winners[9 + i].keys[i] = 1;
    for (size_t i = 0; i < GT_COUNT(winners); i++)
        store(winners[i]);
    store(sample_winner("saxpy", 6143)); /* the bucket of 4096 */
    ck_assert_uint_eq(load_all(cache_path())->winner_count, GT_COUNT(winners));
    ck_assert_str_eq(run_sql(cache_path(), "SELECT count(*) FROM trials"), "65");

    const struct {
        gt_cache_query query;
        size_t matches;
    } cases[] = {{{.device = "other"}, 1},
                 {{.kernel = "saxpy"}, 12},
                 {{.device = SAMPLE_DEVICE, .kernel = "saxpy"}, 11},
                 {{.device = "other", .kernel = "other"}, 0}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        gt_contents contents = {0};
        assert_ok(gt_cache_load(cache_path(), &cases[i].query, &contents));
        ck_assert_uint_eq(contents.winner_count, cases[i].matches);
        ck_assert(!contents.winner_count || contents.winners[0].trial_count == 0);
        gt_contents_free(&contents);
    }
}

TEST(a_lower_standing_does_not_replace_a_higher_one)
{
    gt_winner_record winner = sample_winner("saxpy", 4096);
    store(winner);
    winner.config = "block_size_x=32";
    winner.state = GT_UNFINISHED;
    store(winner);
    winner.state = GT_FINAL;
    winner.verified = false;
    store(winner);
    ck_assert_str_eq(load_all(cache_path())->winners->config, "block_size_x=128,y_split=2");
    winner.verified = true;
    winner.trial_count = 1;
    store(winner);
    assert_same_winner(load_all(cache_path())->winners, &winner);
}

static gridtune_status give_up(void *calls, const gt_winner_record *winner)
{
    (void)winner;
    ++*(int *)calls;
    return GRIDTUNE_ERROR_INVALID;
}

TEST(a_visitor_can_end_the_read)
{
    store(sample_winner("a", 1));
    store(sample_winner("b", 1));
    int calls = 0;
    gt_cache_visitor visitor = {.winner = give_up, .user = &calls};
    assert_status(gt_cache_read(cache_path(), NULL, &visitor), GRIDTUNE_ERROR_INVALID);
    ck_assert_int_eq(calls, 1);
}

TEST(reading_creates_and_changes_nothing)
{
    ck_assert_uint_eq(load_all(scratch_path("folder/cache.db"))->winner_count, 0);
    ck_assert(!file_exists(scratch_path("folder")));

    file_bytes empty = remember_file(write_scratch("cache.db", ""));
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 0);
    assert_unchanged(empty);

    store(sample_winner("saxpy", 4096));
    file_bytes before = remember_file(cache_path());
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 1);
    assert_unchanged(before);
}

static const char *const impossible_edits[] = {
    "config = 'block_size_x=0'",
    "config = 'block_size_x=-32'",
    "config = 'block_size_x=2048'",
    "config = 'block_size_x=99999999999999999999'",
    "config = 'block_size_x=64,block_size_y=32'",
    "config = 'block_size_x=32,block_size_x=64'",
    "config = 'block_size_x=32x'",
    "config = 'block_size_x=32,y_split=65536'",
    "config = 'block_size_x=32,grid_multiple=-1'",
    "config = 'block_size_x'",
    "config = ''",
    "config = x'00ff'",
    "config = 'block_size_x=32' || char(0) || ',y_split=2'",
    "kernel = char(27) || '[2J'",
    "device = CAST(x'c328' AS TEXT)",
    "tag = CAST(x'eda080' AS TEXT)",
    "extent_x = 0",
    "extent_x = 4096.5",
    "extent_x = 9999",
    "bucket_y = 'zero'",
    "key_2 = 'two'",
    "state = 'great'",
    "effort = 7",
    "verified = 2",
    "time_ms = -1",
    "time_ms = 9e999",
    "baseline_ms = 'slow'",
    "tuned_at = -1",
    "candidates = -1",
};

LOOP_TEST(an_impossible_row_is_left_out_and_the_next_tune_stores_its_own, 0,
          GT_COUNT(impossible_edits))
{
    store(sample_winner("broken", 4096));
    store(sample_winner("sound", 4096));
    run_sql(cache_path(), format_text("UPDATE winners SET %s WHERE id = 1", impossible_edits[_i]));
    const gt_contents *contents = load_all(cache_path());
    ck_assert_msg(contents->winner_count == 1, "%s was read", impossible_edits[_i]);
    ck_assert_str_eq(contents->winners->identity.kernel, "sound");
    ck_assert_uint_eq(contents->left_out, 1);

    gt_winner_record lowly = sample_winner("broken", 4096);
    lowly.state = GT_NOISY;
    store(lowly);
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 2);
}

TEST(a_damaged_trial_costs_only_itself)
{
    gt_winner_record winner = sample_winner("saxpy", 4096);
    gt_trial_record trials[] = {winner.trials[0], winner.trials[1], winner.trials[2]};
    trials[0].spread = NAN;
    trials[1].reason = "line one\nline two, cut in \xc3";
    winner.trials = trials;
    winner.trial_count = GT_COUNT(trials);
    store(winner);
    run_sql(cache_path(), "UPDATE trials SET occupancy = 7 WHERE position = 2");
    const gt_winner_record *read = load_all(cache_path())->winners;
    ck_assert_uint_eq(read->trial_count, 1);
    ck_assert_str_eq(read->trials->reason, "line one\nline two, cut in ?");
}

TEST(an_impossible_winner_is_refused)
{
    gt_winner_record winner = sample_winner("saxpy", 0);
    assert_status(put_winner(cache_path(), &winner), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "extent must be from 1");
    ck_assert(!file_exists(cache_path()));
}

TEST(a_winner_deleted_by_hand_leaves_no_trials_to_the_next)
{
    store(sample_winner("old", 1));
    run_sql(cache_path(), "DELETE FROM winners");
    gt_winner_record winner = sample_winner("new", 1);
    winner.trial_count = 2;
    store(winner);
    assert_same_winner(load_all(cache_path())->winners, &winner);
}

TEST(names_stay_text)
{
    const char *name = "x'); DROP TABLE winners; -- \"%_\\ é 核";
    gt_winner_record winner = sample_winner(name, 4096);
    winner.identity = (gt_identity){name, name, name, name, name};
    store(winner);
    store(sample_winner("plain", 4096));
    gt_contents contents = {0};
    assert_ok(gt_cache_load(cache_path(),
                            &(gt_cache_query){.device = name, .kernel = name, .with_trials = true},
                            &contents));
    ck_assert_uint_eq(contents.winner_count, 1);
    assert_same_winner(contents.winners, &winner);
    assert_ok(gt_cache_remove(cache_path(), &contents, false));
    gt_contents_free(&contents);
    ck_assert_str_eq(run_sql(cache_path(), "SELECT group_concat(kernel) FROM winners"), "plain");
}

TEST(removal_spares_a_winner_that_was_stored_meanwhile)
{
    gt_winner_record winner = sample_winner("saxpy", 4096);
    store(winner);
    const gt_contents *doomed = load_all(cache_path());
    winner.tuned_at++;
    store(winner);
    assert_ok(gt_cache_remove(cache_path(), doomed, false));
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 1);
}

/* An older SQLite cannot disable them, and refuses the file. */
TEST(triggers_in_the_file_do_not_run)
{
    bool can_disable = sqlite3_libversion_number() >= 3031000;
    gt_winner_record winner = sample_winner("b", 1);
    store(sample_winner("a", 1));
    run_sql(cache_path(),
            "CREATE TRIGGER t AFTER INSERT ON winners BEGIN DELETE FROM winners; END");
    assert_status(put_winner(cache_path(), &winner),
                  can_disable ? GRIDTUNE_OK : GRIDTUNE_ERROR_CACHE);
    ck_assert_str_eq(run_sql(cache_path(), "SELECT count(*) FROM winners"),
                     can_disable ? "2" : "1");
}

static void assert_located(const char *given, const char *expected)
{
    char *path;
    assert_ok(gt_cache_locate(given, &path));
    ck_assert_str_eq(path, expected);
    free(path);
}

TEST(the_place_comes_from_the_argument_then_the_environment)
{
    setenv("XDG_CACHE_HOME", "/xdg", 1);
    setenv("HOME", "/home/someone", 1);
    assert_located("given.db", "given.db");
    assert_located("", cache_path());
    assert_located("~/gt.db\r", "/home/someone/gt.db");
    assert_located("~gt.db", "~gt.db");
    assert_located(":MEMORY:", GRIDTUNE_NO_CACHE);
    setenv("GRIDTUNE_CACHE", "\r", 1);
    assert_located(NULL, "/xdg/gridtune/cache.db");
    setenv("XDG_CACHE_HOME", "relative", 1);
    assert_located(NULL, "/home/someone/.cache/gridtune/cache.db");

    unsetenv("HOME");
    char *path;
    assert_status(gt_cache_locate(NULL, &path), GRIDTUNE_ERROR_CACHE);
    assert_status(gt_cache_locate("~/gt.db", &path), GRIDTUNE_ERROR_CACHE);
    program_run run = run_gridtune("show");
    assert_exit(run, 1);
    assert_contains(run.err, "HOME");
}

TEST(a_path_is_taken_literally)
{
    static const char *const paths[] = {"new folder/déjà vu/核 'x'.db", "file:a.db?mode=memory",
                                        "100%20#?.db", "-"};
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    gt_winner_record winner = sample_winner("saxpy", 4096);
    for (size_t i = 0; i < GT_COUNT(paths); i++) {
        assert_ok(put_winner(paths[i], &winner));
        ck_assert_msg(file_exists(paths[i]), "%s was not created", paths[i]);
        ck_assert_uint_eq(
            json_array_size(json_output(run_gridtune("show", "--json", "--cache", paths[i]))), 1);
    }
    assert_ok(put_winner(GRIDTUNE_NO_CACHE, &winner));
    ck_assert(!file_exists(GRIDTUNE_NO_CACHE));
    assert_status(put_winner(format_text("%5000s", "long"), &winner), GRIDTUNE_ERROR_CACHE);
}

static size_t count_matching(gt_cache_query query)
{
    gt_contents contents = {0};
    assert_ok(gt_cache_load(cache_path(), &query, &contents));
    size_t count = contents.winner_count;
    gt_contents_free(&contents);
    return count;
}

TEST(a_query_finds_its_winners)
{
    static const char *const devices[] = {"own", "alias", "other"};
    for (size_t i = 0; i < 2 * GT_COUNT(devices); i++) {
        gt_winner_record winner = sample_winner(i % 2 ? "odd" : "even", 4096);
        winner.identity.device = devices[i / 2];
        memset(winner.keys, 0, sizeof winner.keys);
        winner.keys[3] = i == 1;
        store(winner);
    }
    file_bytes before = remember_file(cache_path());
    const int64_t zeros[GRIDTUNE_MAX_KEYS] = {0};
    gt_cache_query aliased = {.device = "own", .device_alias = "alias", .with_code = true};
    ck_assert_uint_eq(count_matching(aliased), 4);
    aliased.kernel = "odd";
    ck_assert_uint_eq(count_matching(aliased), 2);
    ck_assert_uint_eq(count_matching((gt_cache_query){.device = "own"}), 2);
    ck_assert_uint_eq(count_matching((gt_cache_query){.kernel = "odd"}), 3);
    ck_assert_uint_eq(count_matching((gt_cache_query){.kernel = "odd", .keys = zeros}), 2);

    gt_winner_record derived = {.code[GT_GENERAL].hash = "0"};
    void *bytes;
    size_t size;
    assert_ok(gt_cache_read_code(cache_path(), &derived, GT_GENERAL, NULL, &bytes, &size));
    ck_assert_ptr_null(bytes);
    assert_unchanged(before);
}
