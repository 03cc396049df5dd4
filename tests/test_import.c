/* gridtune export and import. */
#include "support/stored.h"

#include "cli/shared/json_stream.h"

#include <unistd.h>

#define FIXTURE source_path("tests/fixtures/sample.json")

static const char *exported(void)
{
    program_run run = run_gridtune("export");
    assert_exit(run, 0);
    return run.out;
}

static long long count_of(program_run run, const char *name)
{
    json_t *count = json_object_get(json_output(run), name);
    ck_assert(json_is_integer(count));
    return json_integer_value(count);
}

/* The fixture, with the first `old` replaced. */
static const char *edited(const char *old, const char *new)
{
    const char *text = read_file(FIXTURE, NULL), *at = strstr(text, old);
    ck_assert_msg(at != NULL, "the fixture has no %s", old);
    return write_scratch("edited.json",
                         format_text("%.*s%s%s", (int)(at - text), text, new, at + strlen(old)));
}

TEST(an_export_imports_whole_and_again_changes_nothing)
{
    ck_assert_int_eq(count_of(run_gridtune("import", FIXTURE, "--json", "--dry-run"), "added"), 3);
    ck_assert(!file_exists(cache_path()));
    program_run run = run_gridtune("import", FIXTURE);
    ck_assert_str_eq(run.out, "3 winners added, 0 replaced, 0 unchanged; 1 fault added\n");
    ck_assert_str_eq(run.err, "");
    ck_assert_str_eq(exported(), read_file(FIXTURE, NULL));

    file_bytes before = remember_file(cache_path());
    const char *bare = write_scratch("bare.json", run_gridtune("export", "--no-trials").out);
    ck_assert_ptr_null(strstr(read_file(bare, NULL), "measured"));
    assert_contains(read_file(bare, NULL), "\"outcome\": \"wrong\"");
    run = run_gridtune("import", FIXTURE, bare, cache_path());
    ck_assert_str_eq(run.out, "0 winners added, 0 replaced, 9 unchanged\n");
    assert_unchanged(before);
}

TEST(the_recorded_winners_import_whole)
{
    const char *path = source_path("data/winners.json");
    program_run run = run_gridtune("import", path, "--json");
    ck_assert_int_ge(count_of(run, "added"), 10);
    ck_assert_str_eq(run.err, "");
    ck_assert(strcmp(exported(), read_file(path, NULL)) == 0);
}

TEST(every_digit_and_name_travels_through_a_pipe_or_a_cache)
{
    gt_winner_record winner = sample_winner("\"; DROP TABLE trials; --\\ </script> 核", INT64_MAX);
    winner.keys[1] = INT64_MIN;
    winner.time_ms = 1e-7 / 3;
    store(winner);
    const char *piped = scratch_path("piped.db"), *merged = scratch_path("merged.db");
    program_run run = run_program("sh", "-c", "\"$0\" export | \"$0\" import - --cache \"$1\"",
                                  build_path("bin/gridtune"), piped, NULL);
    assert_exit(run, 0);
    file_bytes source = remember_file(piped);
    ck_assert_int_eq(count_of(run_gridtune("import", piped, "--cache", merged, "--json"), "added"),
                     1);
    assert_unchanged(source);

    const gt_winner_record *arrived = load_all(merged)->winners;
    ck_assert(gt_records_equal(&gt_winner_layout, arrived, &winner));
    ck_assert_uint_eq(arrived->trial_count, winner.trial_count);
    for (size_t i = 0; i < winner.trial_count; i++)
        ck_assert(gt_records_equal(&gt_trial_layout, &arrived->trials[i], &winner.trials[i]));
}

/* Each beats the next. */
static const struct {
    int64_t tuned_at;
    double time_ms;
    gt_winner_state state;
    bool verified;
} ranking[] = {{2, 8, GT_FINAL, true},      {2, 9, GT_FINAL, true},  {1, 7, GT_FINAL, true},
               {3, 6, GT_UNFINISHED, true}, {4, 5, GT_FINAL, false}, {5, 4, GT_NOISY, true}};

static const char *cache_of_rank(int rank)
{
    gt_winner_record winner = sample_winner("saxpy", 4096);
    winner.verified = ranking[rank].verified;
    winner.state = ranking[rank].state;
    winner.tuned_at = ranking[rank].tuned_at;
    winner.time_ms = ranking[rank].time_ms;
    const char *path = scratch_path(format_text("%d.db", rank));
    assert_ok(put_winner(path, &winner));
    return path;
}

LOOP_TEST(a_conflict_ends_the_same_in_either_order, 0, GT_COUNT(ranking) - 1)
{
    const char *better = cache_of_rank(_i), *worse = cache_of_rank(_i + 1);
    ck_assert_int_eq(count_of(run_gridtune("import", "--json", worse, better), "replaced"), 1);
    ck_assert_int_eq(count_of(run_gridtune("import", "--json", worse), "kept"), 1);
    ck_assert_double_eq(load_all(cache_path())->winners->time_ms, ranking[_i].time_ms);

    ck_assert_int_eq(count_of(run_gridtune("import", "--json", "--replace", worse), "replaced"), 1);
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 1);
    ck_assert_double_eq(load_all(cache_path())->winners->time_ms, ranking[_i + 1].time_ms);
}

TEST(an_edited_winner_replaces_its_original)
{
    run_gridtune("import", FIXTURE);
    const char *original = "variant=vec4,block_size_x=128";
    program_run run = run_gridtune("import", edited(original, "variant=vec4,block_size_x=256"));
    assert_contains(run.out, "1 replaced, 2 unchanged");
    ck_assert_str_eq(run.err, "");
    assert_contains(run_gridtune("show").out, "variant=vec4,block_size_x=256");

    run = run_gridtune("import", edited(original, "variant=vec4,block_size_x=12"));
    assert_exit(run, 0);
    assert_contains(run.err, "may never be served: its axes lack 'block_size_x=12'");
}

static const char *const harmless_edits[][3] = {
    {"{", "\xef\xbb\xbf\r\n{", ""},
    {"\"version\": 2", "\"version\": \"2\"", ""},
    {"\"version\": 2,\n", "\"version\": 2.0,", ""},
    {"\"version\": 2", "\"note\": \"]}\\\\\", \"version\": 2", "ignored the field 'note'"},
    {"[1048576, 1, 1]", "1048576", ""},
    {"[1048576, 1, 1]", "[1.048576e6]", ""},
    {"[1920, 1080, 1]", "[\"1920\", 1080.0]", ""},
    {"[0, 0, 0, 0]", "[]", ""},
    {"\"tag\": \"\",", "", ""},
    {"\"tag\": \"\"", "\"tag\": null", ""},
    {"\"final\"", "\"Final\"", ""},
    {"true", "\"true\"", ""},
    {"true", "1", ""},
    {"0.0125", "\" 1.25e-2 \"", ""},
    {"variant=vec4,block_size_x=128", " variant = vec4, block_size_x = 128, ", ""},
    {"\"tag\":", "\"note\": 1, \"tag\":", "winners[0] (axpy): ignored the field 'note'"},
};

LOOP_TEST(an_edit_with_one_meaning_is_understood, 0, GT_COUNT(harmless_edits))
{
    const char *const *edit = harmless_edits[_i];
    program_run run = run_gridtune("import", edited(edit[0], edit[1]));
    assert_exit(run, 0);
    assert_contains(run.err, edit[2]);
    ck_assert(*edit[2] || !*run.err);
    ck_assert_str_eq(exported(), read_file(FIXTURE, NULL));
}

static const char *const bad_edits[][3] = {
    {"\"tag\": \"\",", "\"tag\": \"\"", "line 11, column 5: not valid JSON"},
    {"\"tag\": \"\"", "\"tag\": \"\", \"tag\": \"a\"", "duplicate object key"},
    {"\"version\": 2", "\"version\": 2x", "line 3, column 13: not valid JSON"},
    {"\"version\": 2,", "", "version is missing"},
    {"\n]\n}", "\n]\n}{}", "there is more after its end"},
    {"\n]\n}", "\n]", "it ends too soon"},
    {"\n]\n}", ",\n]\n}", "faults[1]: line"},
    {"\"faults\": [", "\"winners\": [], \"faults\": [", "duplicate object key"},
    {"\"trials\": [", "\"trials\": 5, \"others\": [", "trials must be a list"},
    {"gridtune-export", "other", "not from 'gridtune export'"},
    {"\"version\": 2", "\"version\": 3", "format version 3"},
    {"\"winners\"", "\"winner\"", "winners is missing"},
    {"\"winners\": [", "\"winners\": [7, ", "winners[0]: it must be an object"},
    {"\"config\"", "\"confg\"", "winners[0] (axpy): config is missing"},
    {"\"axpy\"", "\"\"", "kernel is empty"},
    {"\"axpy\"", "\"a\\u001b[2J\"", "(a\\x1b[2J): kernel has a control character"},
    {"\"0123456789abcdef\"", "123", "fingerprint must be text"},
    {"[1920, 1080, 1]", "[1920, 0]", "winners[1] (détente 'x'): extent must be from 1"},
    {"[1920, 1080, 1]", "[1, 2, 3, 4]", "extent must have 1 to 3 numbers"},
    {"[1920, 1080, 1]", "[]", "extent must have 1 to 3 numbers"},
    {"[1920, 1080, 1]", "1920.5", "extent must be a whole number"},
    {"block_size_x=128", "block_size_x=4096", "block_size_x must be from 1 to 1024"},
    {"block_size_x=128", "block_size_x=64", "trials[5]: this trial found the winner's own config"},
    {"block_size_x=128", "128", "config must read name=value"},
    {"0.0125", "\"0,0125\"", "time_ms must be a number, not '0,0125'"},
    {"0.0125", "-1", "time_ms must be from 0"},
    {"true", "\"perhaps\"", "verified must be true or false"},
    {"\"final\"", "\"done\"", "the choices are final, unfinished, noisy"},
    {"0.4375", "43.75", "winners[0] (axpy): trials[1]: occupancy must be from 0 to 1"},
    {"1767225500", "1767225500000", "faults[0] (axpy): faulted_at"},
};

LOOP_TEST(one_bad_file_stops_the_whole_import, 0, GT_COUNT(bad_edits))
{
    store(sample_winner("saxpy", 4096));
    file_bytes before = remember_file(cache_path());
    const char *bad = edited(bad_edits[_i][0], bad_edits[_i][1]);
    program_run run = run_gridtune("import", FIXTURE, bad);
    assert_exit(run, 1);
    assert_contains(run.err, format_text("cannot import '%s': ", bad));
    assert_contains(run.err, bad_edits[_i][2]);
    assert_unchanged(before);
}

static const char *padded(const char *name, const char *start, off_t size)
{
    const char *path = write_scratch(name, start);
    ck_assert_int_eq(truncate(path, size), 0);
    return path;
}

TEST(what_is_no_export_or_too_large_is_refused)
{
    char *brackets = (char *)format_text("%*s", 5000, "");
    memset(brackets, '[', strlen(brackets));
    char *zeros = (char *)format_text("%*s", 2 * CLI_JSON_MAX_VALUE_PARTS + 2, "");
    for (size_t i = 0; zeros[i]; i++)
        zeros[i] = i % 2 ? ',' : '0';
    const char *const cases[][2] = {
        {scratch_path("missing.json"), "No such file"},
        {scratch_path("."), "Is a directory"},
        {write_scratch("empty.json", ""), "it is empty"},
        {write_scratch("sweep.json", "{\"tune_params\": {}}"), "use replay"},
        {write_scratch("t4.json", "{\"results\": []}"), "use replay"},
        {write_scratch("shown.json", "[]"), "not from 'gridtune export'"},
        {write_scratch("deep.json", format_text("{\"a\": %s", brackets)), "depth"},
        {write_scratch("many.json", format_text("{\"a\": [%s0]}", zeros)), "100000 parts"},
        {padded("binary", "x", 10), "neither a gridtune cache nor JSON in UTF-8"},
        {padded("large.json", "{", (off_t)2 << 30), "line 1, column 2: not valid JSON"},
        {padded("large.db", "SQLite format 3", (off_t)2 << 30), "cache is 1024 MiB"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        program_run run = run_gridtune("import", cases[i][0]);
        assert_exit(run, 1);
        assert_contains(run.err, cases[i][0]);
        assert_contains(run.err, cases[i][1]);
    }
    ck_assert(!file_exists(cache_path()));
}

TEST(a_name_or_a_configuration_past_its_limit_is_refused)
{
    const char *axes = "block_size_x=128";
    for (int i = 0; i < 64; i++)
        axes = format_text("%s,axis%d=1", axes, i);
    assert_contains(run_gridtune("import", edited("block_size_x=128", axes)).err,
                    "limit of 64 axes");
    assert_contains(run_gridtune("import", edited("axpy", format_text("%1048577s", "k"))).err,
                    "kernel has 1048577 bytes; the limit is 1048576");
    ck_assert(!file_exists(cache_path()));
}

TEST(the_order_of_the_fields_does_not_matter)
{
    const char *sorted = scratch_path("sorted.json");
    json_t *root = json_load_file(FIXTURE, 0, NULL);
    ck_assert_int_eq(json_dump_file(root, sorted, JSON_SORT_KEYS | JSON_COMPACT), 0);
    json_decref(root);
    assert_exit(run_gridtune("import", sorted), 0);
    ck_assert_str_eq(exported(), read_file(FIXTURE, NULL));
}

/* The sanitizers cannot start in a limited address space. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static program_run run_within(size_t kib, const char *command, const char *file, const char *cache)
{
    return run_program("bash", "-c", "ulimit -v \"$0\"; exec \"$@\"", format_text("%zu", kib),
                       build_path("bin/gridtune"), command, "--cache", cache, file, NULL);
}

TEST(memory_stays_near_the_size_of_the_file_and_its_lack_is_named)
{
    gt_contents contents = {0};
    gt_winner_record winner = sample_winner("saxpy", 4096);
    for (winner.keys[0] = 0; winner.keys[0] < 4000; winner.keys[0]++)
        assert_ok(gt_contents_add_winner(&contents, &winner));
    assert_ok(
        gt_cache_merge(cache_path(), &contents, &(gt_merge_options){0}, &(gt_merge_counts){0}));
    gt_contents_free(&contents);
    const char *text = exported(), *file = write_scratch("many.json", text);
    const char *copy = scratch_path("copy.db");

    size_t start = 1024, file_kib = strlen(text) / 1024;
    while (run_within(start, "export", NULL, copy).status != 0)
        start += 512;
    for (size_t kib = start; kib < start + file_kib / 2; kib += file_kib / 8) {
        program_run runs[] = {run_within(kib, "import", file, copy),
                              run_within(kib, "export", NULL, cache_path())};
        for (size_t i = 0; i < GT_COUNT(runs); i++) {
            assert_exit(runs[i], 1);
            assert_contains(runs[i].err, "memory");
        }
    }
    ck_assert(!file_exists(copy));
    program_run run = run_within(start + 4 * file_kib, "import", file, copy);
    assert_exit(run, 0);
    ck_assert(strcmp(run_within(start + 4 * file_kib, "export", NULL, copy).out, text) == 0);
}
#endif

TEST(an_export_can_be_narrowed)
{
    run_gridtune("import", FIXTURE);
    json_t *root = json_output(run_gridtune("export", "axpy", "--device", "sm_80"));
    ck_assert_uint_eq(json_array_size(json_object_get(root, "winners")), 1);
    ck_assert_uint_eq(json_array_size(json_object_get(root, "faults")), 0);
}
