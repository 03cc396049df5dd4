/* What show, export, import and prune make of comparisons, sources and derived winners. */
#include "support/stored.h"

#include "store/stamp.h"

#include "handle/settings.h"
#include "store/code_hash.h"
#include "store/standing.h"

#include <stdlib.h>

static const unsigned char cubin[] = {0x7f, 'E', 'L', 'F', 0, 0xff, 0x0a};

static gt_winner_record derived_winner(const char *kernel)
{
    gt_winner_record winner = sample_winner(kernel, 4096);
    winner.family = "_Z5saxpy";
    winner.kind = GT_DERIVED;
    winner.generation = gt_generations_of(GT_DERIVED).present;
    for (size_t kind = 0; kind < GT_CODE_KINDS; kind++) {
        gt_stored_code *code = &winner.code[kind];
        *code = (gt_stored_code){"", "n=4096", cubin, sizeof cubin - kind};
        code->hash = format_text("%s", gt_hash_code(&winner, code).text);
    }
    return winner;
}

/* Of its three timed trials, only the winner's was compared. */
static gt_winner_record partly_compared(const char *kernel)
{
    static gt_trial_record trials[5];
    gt_winner_record winner = sample_winner(kernel, 4096);
    winner.trials = memcpy(trials, winner.trials, sizeof trials);
    trials[1].compared = trials[2].compared = true;
    winner.family = "_Z5saxpy";
    winner.narrowed = 2;
    winner.declared_bytes = 16384;
    return winner;
}

static const char *compared_in_json(const char *kernel)
{
    json_t *winner = json_array_get(json_output(run_gridtune("show", kernel, "--json")), 0);
    const json_t *trials = json_object_get(winner, "trials");
    const char *marks = "";
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *mark = json_object_get(json_array_get(trials, i), "compared");
        marks = format_text("%s%c", marks, json_is_null(mark) ? '?' : '0' + json_is_true(mark));
    }
    return marks;
}

TEST(candidates_that_were_only_timed_are_marked)
{
    store(partly_compared("new"));
    const char *shown = run_gridtune("show", "new").out;
    assert_contains(shown, "block_size_x=128,y_split=2  winner\n");
    assert_contains(shown, "block_size_x=256,y_split=1  baseline\n");
    assert_contains(shown, "block_size_x=512,y_split=1  occupancy API, not compared\n");
    assert_contains(shown, "not compared  1 candidate only timed");
    ck_assert_str_eq(compared_in_json("new"), "01100");

    gt_winner_record winner = sample_winner("old", 4096);
    store(winner);
    shown = run_gridtune("show", "old").out;
    assert_contains(shown, "block_size_x=512,y_split=1  occupancy API\n");
    assert_contains(shown, "not compared  unknown");
    ck_assert_str_eq(compared_in_json("old"), "?????");

    winner.identity.kernel = "unchecked";
    winner.verified = false;
    store(winner);
    assert_contains(run_gridtune("show", "unchecked").out, "  winner, not compared\n");
}

LOOP_TEST(the_pin_that_is_shown_names_the_kernel, 0, 3)
{
    static const char *const names[] = {"a;b", "it's; k<a::b>", "a\\;b\\"};
    store(sample_winner(names[_i], 4096));
    const char *pin = strstr(run_gridtune("show", names[_i]).out, "GRIDTUNE_PIN=");
    ck_assert_ptr_nonnull(pin);
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.pin =
        run_program("sh", "-c", format_text("%sprintf %%s \"$GRIDTUNE_PIN\"", pin), NULL).out;
    gt_settings settings;
    assert_ok(gt_settings_read(&settings, &options, NULL));
    ck_assert_ptr_null(settings.pins->next);
    ck_assert_str_eq(settings.pins->kernel, names[_i]);
    ck_assert_str_eq(settings.pins->config, "block_size_x=128,y_split=2");
    gt_heap_free(&settings.heap);
}

TEST(a_derived_winner_is_shown_as_one)
{
    store(derived_winner("saxpy"));
    assert_contains(run_gridtune("show").out, "128 threads  (derived)\n");
    const char *shown = run_gridtune("show", "saxpy").out;
    assert_contains(shown, "compiled for  n=4096\n");
    ck_assert_ptr_null(strstr(shown, "GRIDTUNE_PIN"));
    json_t *winner = json_array_get(json_output(run_gridtune("show", "--json")), 0);
    ck_assert(json_is_true(json_object_get(winner, "derived")));
    ck_assert_ptr_null(json_object_get(winner, "general_code"));
}

TEST(a_symbol_is_shown_and_found_as_the_source_names_it)
{
    store(derived_winner("_ZN2ns5relaxIfEEvPT_"));
    store(derived_winner("_ZN2ns5relaxIdEEvPT_"));
    store(sample_winner("ns::relax", 4096));
    store(sample_winner("_plain", 4096));
    assert_contains(run_gridtune("show").out, "  ns::relax<float>  ");
    assert_contains(run_gridtune("show", "rela").err, "ns::relax<double>");
    static const struct {
        const char *name;
        size_t winners;
    } cases[] = {{"ns::relax<float>(float*)", 1},
                 {"ns::relax<float>", 1},
                 {"_ZN2ns5relaxIfEEvPT_", 1},
                 {"ns::relax", 3},
                 {"_plain", 1}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        json_t *winners = json_output(run_gridtune("show", cases[i].name, "--json"));
        ck_assert_uint_eq(json_array_size(winners), cases[i].winners);
        ck_assert_uint_eq(json_array_size(json_object_get(json_array_get(winners, 0), "trials")),
                          5);
    }
    const char *json = run_gridtune("show", "ns::relax<float>", "--json").out;
    assert_contains(json, "\"kernel\": \"_ZN2ns5relaxIfEEvPT_\"");
    assert_contains(json, "\"name\": \"ns::relax<float>(float*)\"");
    assert_contains(run_gridtune("prune", "ns::relax<double>").out, "Removed 1 winner ");
}

static void assert_arrived(const gt_winner_record *arrived, const gt_winner_record *sent)
{
    ck_assert(arrived->kind == sent->kind);
    ck_assert(gt_records_equal(gt_layout_of(sent), arrived, sent));
    ck_assert_uint_eq(arrived->trial_count, sent->trial_count);
    for (size_t i = 0; i < sent->trial_count; i++)
        ck_assert(gt_records_equal(&gt_trial_layout, &arrived->trials[i], &sent->trials[i]));
    for (size_t kind = 0; sent->kind == GT_DERIVED && kind < GT_CODE_KINDS; kind++) {
        ck_assert_uint_eq(arrived->code[kind].size, sent->code[kind].size);
        ck_assert_mem_eq(arrived->code[kind].bytes, cubin, sent->code[kind].size);
    }
}

LOOP_TEST(every_field_and_the_code_travel_in_an_export_or_a_cache, 0, 2)
{
    gt_winner_record sent[] = {partly_compared("saxpy"), derived_winner("saxpy")};
    store(sent[0]);
    store(sent[1]);
    const char *file = _i ? cache_path() : write_scratch("a.json", run_gridtune("export").out);
    program_run run = run_gridtune("import", file, "--cache", scratch_path("copy.db"));
    ck_assert_str_eq(run.err, "");
    gt_contents copy = {0};
    assert_ok(gt_cache_load(scratch_path("copy.db"),
                            &(gt_cache_query){.with_trials = true, .with_code = true}, &copy));
    ck_assert_uint_eq(copy.winner_count, GT_COUNT(sent));
    for (size_t i = 0; i < copy.winner_count; i++)
        assert_arrived(&copy.winners[i], &sent[copy.winners[i].kind == GT_DERIVED]);
    gt_contents_free(&copy);
}

TEST(code_that_does_not_belong_to_its_winner_is_not_imported)
{
    static const char *const edits[][3] = {
        {"7f454c46", "7f454c47", "derived[0] (saxpy): its code is missing or damaged"},
        {"7f454c46", "7f454c4", "specialised_code must be pairs of hexadecimal digits"},
        {"7f454c46", "7f454c-6", "specialised_code must be pairs of hexadecimal digits"},
        {"general_code", "note", "its code is missing"},
        {"n=4096", "n=4097", "was compiled for another"},
        {"],\n\"derived\": [", "", "it belongs in the list \"derived\""},
    };
    store(derived_winner("saxpy"));
    const char *text = run_gridtune("export").out;
    for (size_t i = 0; i < GT_COUNT(edits); i++) {
        const char *at = strstr(text, edits[i][0]);
        ck_assert_ptr_nonnull(at);
        const char *edited =
            format_text("%.*s%s%s", (int)(at - text), text, edits[i][1], at + strlen(edits[i][0]));
        program_run run = run_gridtune("import", write_scratch("edited.json", edited));
        assert_exit(run, 1);
        assert_contains(run.err, edits[i][2]);
    }
}

TEST(code_is_pruned_with_its_winner_and_a_winner_with_its_code)
{
    gt_winner_record other = sample_winner("other", 4096);
    other.kind = GT_DERIVED;
    store(other);
    store(derived_winner("saxpy"));
    assert_contains(run_gridtune("prune", "saxpy").out, "Removed 1 winner ");
    ck_assert_str_eq(run_sql(cache_path(), "SELECT count(*) FROM code"), "0");

    store(derived_winner("saxpy"));
    run_sql(cache_path(), "UPDATE code SET bytes = x'00'");
    program_run run = run_gridtune("export");
    assert_contains(run.err, "left out 1 row");
    ck_assert_ptr_null(strstr(run.out, "saxpy"));
    assert_contains(run_gridtune("prune", "--impossible").out, "1 impossible row");
    ck_assert_str_eq(run_sql(cache_path(), "SELECT group_concat(kernel) FROM winners"), "other");
}

/* Replaces a program with another build, and gives its stamp. */
static const char *rebuild(const char *program)
{
    static int builds;
    const char *path = write_scratch(program, format_text("%*s", ++builds, ""));
    return format_text("%s", gt_stamp_of_file(path).text);
}

static void store_build(const char *stamp, const char *source, const char *fingerprint,
                        bool derived)
{
    gt_winner_record winner = sample_winner("k", 4096);
    winner.identity.fingerprint = fingerprint;
    winner.family = source;
    winner.stamp = stamp;
    winner.kind = derived ? GT_DERIVED : GT_DECLARED;
    if (source)
        store(winner);
    store_fault((gt_fault_record){winner.identity, "block_size_x=32", "a fault", 1});
}

static const char *fingerprints_of(const char *table)
{
    return run_sql(cache_path(), format_text("SELECT group_concat(fingerprint) FROM (SELECT "
                                             "fingerprint FROM %s ORDER BY 1)",
                                             table));
}

TEST(only_a_later_build_of_the_same_function_in_the_same_program_supersedes)
{
    const char *old = rebuild("program"), *new = rebuild("program");
    store_build(NULL, "", "of 1.0", false);
    store_build(NULL, "_Z1kIfE", "unstamped", false);
    store_build(old, "_Z1kIfE", "old float", false);
    store_build(old, "_Z1kIdE", "double", false);
    store_build(old, NULL, "no winner yet", false);
    store_build(new, "_Z1kIfE", "float", false);
    store_build(old, "_Z1kIfE", "old derived", true);
    store_build(new, "_Z1kIfE", "derived", true);
    store_build(rebuild("another program"), "_Z1kIfE", "another's", false);
    assert_contains(run_gridtune("prune", "--superseded").out, "Removed 2 winners and 2 faults");
    ck_assert_str_eq(fingerprints_of("winners"), "another's,derived,double,float,of 1.0,unstamped");
    ck_assert_str_eq(fingerprints_of("faults"),
                     "another's,derived,double,float,no winner yet,of 1.0,unstamped");
}

/* The edit may have been undone since; or the program has two kernels of one symbol. */
LOOP_TEST(nothing_is_superseded_on_a_guess, 0, 2)
{
    const char *old = rebuild("program"), *new = rebuild("program");
    store_build(old, "k", "a", true);
    store_build(new, "k", "b", true);
    assert_contains(run_gridtune("prune", "--superseded", "-n").out, "remove 1 winner ");
    if (_i)
        store_build(old, "k", "c", true);
    else
        rebuild("program");
    assert_contains(run_gridtune("prune", "--superseded").out, "Removed 0 winners and 0 faults");
}

TEST(a_program_s_path_stays_out_of_exports_and_outlasts_their_import)
{
    const char *stamp = rebuild("private");
    store_build(stamp, "k", "a", false);
    const char *exported = run_gridtune("export").out;
    ck_assert_ptr_null(strstr(exported, "private"));
    assert_contains(run_gridtune("import", write_scratch("same.json", exported)).out,
                    "1 unchanged");
    ck_assert_str_eq(load_all(cache_path())->winners->stamp, stamp);
}

/* ns::relax<Aaa...a, 1>() and its like */
static const char *long_symbol(size_t length, int last)
{
    char *name = memset((char *)format_text("%*s", (int)length, ""), 'a', length);
    return format_text("_ZN2ns5relaxI%zu%sLi%dEEEvv", length, name, last);
}

static size_t count_shown(const char *name)
{
    return json_array_size(json_output(run_gridtune("show", "--json", name)));
}

TEST(long_symbols_are_stored_exported_and_found_whole)
{
    for (int i = 1; i <= 2; i++)
        store(sample_winner(long_symbol(900, i), 1));
    const char *exported = write_scratch("long.json", run_gridtune("export").out);
    assert_contains(run_gridtune("import", exported).out, "2 unchanged");
    ck_assert_uint_eq(count_shown("relax"), 2);
    json_t *shown =
        json_array_get(json_output(run_gridtune("show", "--json", long_symbol(900, 2))), 0);
    const char *name = format_text("%s", json_string_value(json_object_get(shown, "name")));
    assert_contains(name, "aaa, 2>()");
    ck_assert_uint_eq(count_shown(name), 1);
}

/* The demangler gives up on a symbol of over 1,024 bytes. */
LOOP_TEST(a_symbol_that_is_cut_or_too_long_to_demangle_is_shown_but_not_pruned_by_name, 0, 2)
{
    const char *whole = long_symbol(5000, 1);
    store(sample_winner(_i ? whole : format_text("%.255s", whole), 1));
    ck_assert_uint_eq(count_shown(whole), 1);
    ck_assert_uint_eq(count_shown("relax"), 1);
    assert_exit(run_gridtune("show", "rela"), 2);
    assert_contains(run_gridtune("prune", whole).out,
                    _i ? "Removed 1 winner " : "Removed 0 winners");
}
