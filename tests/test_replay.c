/* gridtune replay, and the recordings that it reads and that a sweep writes. */
#include "support/testing.h"

#include "base/error.h"
#include "cli/shared/recording.h"

#include <unistd.h>

#define HEADER                                                                                     \
    "{\"device_name\": \"Some GPU\", \"kernel_name\": \"k\", \"problem_size\": 9,\n"               \
    "\"tune_params_keys\": [\"kind\", \"tile\"],\n"                                                \
    "\"tune_params\": {\"kind\": [\"a,}\", \"7\"], \"tile\": [16, 2, 4]},\n\"cache\": {\n"
#define ENTRY(kind, tile, fields)                                                                  \
    "\"" kind "," #tile "\": {\"kind\": \"" kind "\", \"tile\": " #tile ", " fields "}"
#define SLOW ENTRY("a,}", 16, "\"time\": 3, \"times\": [3.0000000000000004, 3.25, 3.5]")
#define FAST ENTRY("7", 2, "\"time\": 1.5, \"times\": [1.25, 1.5, 1.75]")
#define WHOLE HEADER SLOW ",\n" FAST "}\n}"

static json_t *replay(const char *path, const char *effort, const char *seed)
{
    program_run run = run_gridtune("replay", path, "--effort", effort, "--seed", seed, "--json");
    assert_exit(run, 0);
    json_t *result = json_loads(run.out, 0, NULL);
    ck_assert_ptr_nonnull(result);
    return result;
}

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

#define T4(unit, results) "{\"metadata\": {\"timeunit\": \"" unit "\"}, \"results\": [" results "]}"
#define RESULT(configuration, invalidity, fields)                                                  \
    "{\"configuration\": {" configuration "}, \"invalidity\": \"" invalidity "\", " fields "}"
#define TILE(tile) "\"kind\": \"7\", \"tile\": " #tile
#define RUNTIMES(list) "\"correctness\": 1, \"times\": {\"runtimes\": [" list "]}"
#define SLOW_RESULT RESULT(TILE(16), "correct", RUNTIMES("3e3")) ","
#define SEVEN_TWO(fields) RESULT(TILE(2), "correct", fields)

static const char *const accepted[] = {
    WHOLE,
    WHOLE "\r\n",
    "\xef\xbb\xbf" WHOLE,
    HEADER SLOW ",\r\n\t\t" FAST "\r\n\t}\r\n}",
    HEADER SLOW ",\n" FAST ",",
    HEADER SLOW ",\n" FAST ",\r\n",
    HEADER SLOW ",\n" FAST,
    HEADER SLOW "," ENTRY("7", 2, "\"time\": 1.5") "}}",
    HEADER SLOW "," ENTRY("7", 2, "\"time\": 1.5, \"a\": NaN, \"b\": [-Infinity, Infinity]") "}}",
    T4("miliseconds", SLOW_RESULT SEVEN_TWO(RUNTIMES("1, 1.5, 2"))),
    T4("microseconds", SLOW_RESULT SEVEN_TWO(RUNTIMES("1500"))),
    T4("seconds", SLOW_RESULT SEVEN_TWO("\"measurements\": [{\"name\": \"power\", \"value\": 9}, "
                                        "{\"name\": \"time\", \"value\": 1.5, \"unit\": \"ms\"}]")),
    T4("ms", SLOW_RESULT SEVEN_TWO(RUNTIMES("1")) "," RESULT("\"tile\": 2.0, \"kind\": \"7\"",
                                                             "correct", RUNTIMES("2"))),
    T4("ms", RESULT(TILE(4), "compile", RUNTIMES("0.1")) "," SEVEN_TWO(RUNTIMES("1.5"))),
    T4("ms",
       RESULT(
           TILE(4), "correct",
           "\"correctness\": 0, \"times\": {\"runtimes\": [0.1]}") "," SEVEN_TWO(RUNTIMES("1.5"))),
};

LOOP_TEST(every_form_of_a_file_gives_the_same_winner, 0, GT_COUNT(accepted))
{
    json_t *result = replay(write_scratch("sweep.json", accepted[_i]), "default", "0");
    ck_assert_str_eq(text_of(result, "winner"), "7,2");
    ck_assert_double_eq(json_real_value(json_object_get(result, "winner_ms")), 1.5);
    ck_assert_int_eq(json_integer_value(json_object_get(result, "candidates")), 2);
    json_decref(result);
}

static const char *const failures[] = {
    ENTRY("7", 4, "\"time\": \"RuntimeFailedConfig\""),
    ENTRY("7", 4, "\"time\": \"InvalidConfig\", \"times\": [0.1]"),
    ENTRY("7", 4, "\"time\": 0.1, \"times\": [0.1], \"__error__\": \"CompilationFailedConfig\""),
    ENTRY("7", 4, "\"GFLOP/s\": \"RuntimeFailedConfig\""),
    ENTRY("7", 4, "\"time\": 1e20"),
};

LOOP_TEST(a_failed_entry_is_null_in_the_trace_and_never_wins, 0, GT_COUNT(failures))
{
    const char *text = format_text("%s%s,%s,%s}\n}", HEADER, SLOW, failures[_i], FAST);
    json_t *result = replay(write_scratch("sweep.json", text), "exhaustive", "0");
    ck_assert_str_eq(text_of(result, "winner"), "7,2");
    size_t nulls = 0;
    const json_t *trace = json_object_get(result, "trace");
    for (size_t i = 0; i < json_array_size(trace); i++) {
        const json_t *sample = json_array_get(trace, i);
        bool failed = strcmp(json_string_value(json_array_get(sample, 0)), "7,4") == 0;
        ck_assert_int_eq(json_is_null(json_array_get(sample, 1)), failed);
        nulls += failed;
    }
    ck_assert_uint_eq(nulls, 1);
    json_decref(result);
}

TEST(the_trace_is_exact_and_adds_up_to_the_cost)
{
    const char *path = write_scratch("sweep.json", WHOLE);
    bool saw_last_digit = false;
    for (int seed = 0; seed < 8; seed++) {
        json_t *result = replay(path, "default", format_text("%d", seed));
        json_t *again = replay(path, "default", format_text("%d", seed));
        ck_assert(json_equal(result, again));
        double sum = 0;
        const json_t *trace = json_object_get(result, "trace");
        for (size_t i = 0; i < json_array_size(trace); i++) {
            double time = json_real_value(json_array_get(json_array_get(trace, i), 1));
            saw_last_digit |= time == 3.0000000000000004;
            sum += time;
        }
        ck_assert_double_eq_tol(json_real_value(json_object_get(result, "cost")), sum / 4.75, 1e-9);
        json_decref(result);
        json_decref(again);
    }
    ck_assert(saw_last_digit);
}

TEST(the_summary_says_that_it_is_a_replay_and_of_which_gpu)
{
    program_run run = run_gridtune("replay", write_scratch("sweep.json", WHOLE));
    assert_exit(run, 0);
    assert_contains(run.out, "Replay of k, recorded on Some GPU");
    assert_contains(run.out, "winner  1.5 ms  kind=7,tile=2");
    assert_contains(run.out, "regret  1.0000");
    assert_contains(run.out, "passes");
}

TEST(an_objective_that_is_not_time_is_pointed_out)
{
    const char *const texts[] = {
        format_text("{\"objective\": \"energy\", %s", &WHOLE[1]),
        T4("ms", SEVEN_TWO(RUNTIMES("1") ", \"objectives\": [\"energy\"]"))};
    for (size_t i = 0; i < GT_COUNT(texts); i++) {
        const char *path = write_scratch("energy.json", texts[i]);
        assert_contains(run_gridtune("replay", path).err,
                        "objective is 'energy', but gridtune minimises time");
        json_t *result = replay(path, "default", "0");
        ck_assert_str_eq(text_of(result, "objective"), "time");
        ck_assert_str_eq(text_of(result, "recorded_objective"), "energy");
        json_decref(result);
    }
    ck_assert_ptr_null(
        strstr(run_gridtune("replay", write_scratch("a.json", WHOLE)).err, "objective"));
    const char *untimed = HEADER ENTRY("7", 2, "\"energy\": 1") "}, \"objective\": \"energy\"}";
    program_run run = run_gridtune("replay", write_scratch("b.json", untimed));
    assert_exit(run, 1);
    assert_contains(run.err, "cannot search by the objective \"energy\"");
}

TEST(text_from_the_file_cannot_steer_the_terminal)
{
    const char *rest = strstr(WHOLE, ", \"kernel_name");
    const char *text = format_text("{\"device_name\": \"a\\u001b[2J\\u009bb\"%s", rest);
    assert_contains(run_gridtune("replay", write_scratch("a.json", text)).out,
                    "on a\\x1b[2J\\xc2\\x9bb;");
    text = HEADER "\"\\u001b[2J\": 1}}";
    assert_contains(run_gridtune("replay", write_scratch("b.json", text)).err, "\"\\x1b[2J\"");
}

static const struct {
    const char *text;
    const char *message;
} refused[] = {
    {"", "line 1, column 0"},
    {"kind,tile,time\n", "line 1, column 4"},
    {"\x1f\x8b\x08", "gunzip"},
    {"[1]", "top level"},
    {"{}", "tune_params_keys"},
    {"{\"format\": \"gridtune-export\"}", "gridtune import"},
    {HEADER, "at least one entry"},
    {WHOLE "}", "line 7"},
    {HEADER SLOW ",\n\"7,2\": {\"kind\": \"7\",", "line 6"},
    {HEADER SLOW ",\n\"7,2", "line 6"},
    {HEADER "\"7,2\": 5}}", "entry \"7,2\": it must be an object"},
    {HEADER "\"7,2\": {\"kind\": \"7\", \"time\": 1}}}", "\"7,2\": it has no value for \"tile\""},
    {HEADER "\"7,4\": {\"kind\": \"7\", \"tile\": 2, \"time\": 1}}}", "not match its value"},
    {HEADER ENTRY("7", 2, "\"power\": 1") "}}", "entry \"7,2\": \"time\" must be"},
    {HEADER ENTRY("7", 2, "\"time\": \"1.5\"") "}}", "\"time\" must be"},
    {HEADER ENTRY("7", 2, "\"time\": NaN") "}}", "\"time\" must be"},
    {HEADER ENTRY("7", 2, "\"time\": 1, \"times\": []") "}}", "at least one sample"},
    {HEADER ENTRY("7", 2, "\"time\": 1, \"times\": [1, -1]") "}}", "sample 2"},
    {HEADER ENTRY("7", 2, "\"time\": \"InvalidConfig\"") "}}", "every candidate failed"},
    {T4("ms", ""), "\"results\" must be a list"},
    {T4("cycles", SEVEN_TWO(RUNTIMES("1"))), "the time unit 'cycles'"},
    {T4("ms", SLOW_RESULT "7"), "results[1]: it needs a \"configuration\""},
    {T4("ms", SLOW_RESULT SEVEN_TWO(RUNTIMES("-1"))), "results[1]: it is correct, but its time"},
    {T4("ms", SLOW_RESULT SEVEN_TWO(RUNTIMES(""))), "results[1]: it is correct, but has neither"},
    {T4("ms", SLOW_RESULT RESULT("\"tile\": 2", "correct", RUNTIMES("1"))),
     "no value for \"kind\""},
    {T4("ms", SLOW_RESULT RESULT(TILE(2) ", \"a\": 1", "correct", RUNTIMES("1"))),
     "the first result lacks"},
};

LOOP_TEST(a_bad_file_gets_its_name_the_place_and_the_cause, 0, GT_COUNT(refused))
{
    const char *path = write_scratch("bad.json", refused[_i].text);
    program_run run = run_gridtune("replay", path, "--json");
    assert_exit(run, 1);
    ck_assert_str_eq(run.out, "");
    assert_contains(run.err, path);
    assert_contains(run.err, refused[_i].message);
}

TEST(a_file_that_is_missing_or_too_large_is_refused)
{
    program_run run = run_gridtune("replay", scratch_path("none.json"));
    assert_exit(run, 1);
    assert_contains(run.err, "none.json: cannot open it");
    run = run_gridtune("replay", scratch_path(""));
    assert_exit(run, 1);
    assert_contains(run.err, "cannot read it");

    const char *path = write_scratch("huge.json", WHOLE);
    ck_assert_int_eq(truncate(path, ((off_t)CLI_RECORDING_MAX_MIB << 20) + 1), 0);
    run = run_gridtune("replay", path);
    assert_exit(run, 1);
    assert_contains(run.err, "limit of 1024 MiB");
}

TEST(wrong_usage_is_exit_2)
{
    const char *path = write_scratch("sweep.json", WHOLE);
    ck_assert_int_eq(run_gridtune("replay").status, 2);
    ck_assert_int_eq(run_gridtune("replay", path, path).status, 2);
    ck_assert_int_eq(run_gridtune("replay", path, "--seed", "-1").status, 2);
    program_run run = run_gridtune("replay", path, "--effort", "most");
    assert_exit(run, 2);
    assert_contains(run.err, "quick, default, exhaustive");
    run = run_gridtune("replay", "--help");
    assert_exit(run, 0);
    assert_contains(run.out, "--effort");
}

static cli_recorder *record_three(void)
{
    cli_recorder *recorder;
    assert_ok(cli_recorder_create("GPU \"1\"", "k", (const uint64_t[]){64, 32, 1}, &recorder));
    assert_ok(cli_recorder_add(recorder, "variant=4,tile=8", (const double[]){3, 1, 2.5}, 3));
    assert_ok(cli_recorder_add(recorder, "variant=2,tile=-2", (const double[]){0.00312}, 1));
    assert_ok(cli_recorder_add(recorder, "variant=2,tile=4", NULL, 0));
    return recorder;
}

LOOP_TEST(what_is_written_is_read_back, 0, CLI_RECORD_T4 + 1)
{
    const char *path = scratch_path("sweep.json");
    cli_recorder *recorder = record_three();
    assert_ok(cli_recorder_save(recorder, _i, path));
    cli_recorder_destroy(recorder);
    size_t size;
    const char *text = read_file(path, &size);
    if (_i != CLI_RECORD_T4)
        ck_assert_str_eq(text + size - 4, "}\n}\n");
    json_t *document = json_loads(text, 0, NULL);
    char *compact = json_dumps(document, JSON_COMPACT);
    text = format_text("%s", compact);
    free(compact);
    json_decref(document);
    assert_contains(text, "\"problem_size\":[64,32]");
    if (_i == CLI_RECORD_T4) {
        assert_contains(text, "{\"configuration\":{\"variant\":\"2\",\"tile\":4},\"times\":{");
        assert_contains(text, "\"runtimes\":[]},\"invalidity\":\"runtime\",\"correctness\":0");
    } else {
        assert_contains(text, "{\"variant\":[\"4\",\"2\"],\"tile\":[-2,4,8]}");
    }

    cli_recording recording;
    assert_ok(cli_recording_read(path, &recording));
    ck_assert_str_eq(recording.device_name, "GPU \"1\"");
    ck_assert_ptr_null(recording.axes[0].values);
    const double tiles[] = {8, -2, 4};
    for (size_t c = 0; c < GT_COUNT(tiles); c++)
        ck_assert_double_eq(recording.axes[1].values[recording.coordinates[2 * c + 1]], tiles[c]);
    ck_assert_double_eq(recording.axes[1].values[0], -2);
    ck_assert_double_eq(recording.candidates[0].true_time, 2.5);
    ck_assert_str_eq(recording.candidates[recording.best].key, "2,-2");
    ck_assert_double_eq(recording.candidates[recording.best].true_time, 0.00312);
    ck_assert_uint_eq(recording.candidates[2].time_count, 0);
    cli_recording_free(&recording);
}

TEST(the_writer_refuses_what_could_not_be_read_back)
{
    cli_recorder *recorder = record_three();
    const double one = 1, zero = 0;
    assert_status(cli_recorder_add(recorder, "variant=2", &one, 1), GRIDTUNE_ERROR_INVALID);
    assert_status(cli_recorder_add(recorder, "variant=2,tile", &one, 1), GRIDTUNE_ERROR_INVALID);
    assert_status(cli_recorder_add(recorder, "variant=2,tile=1", &zero, 1), GRIDTUNE_ERROR_INVALID);
    assert_status(
        cli_recorder_save(recorder, CLI_RECORD_KERNEL_TUNER, scratch_path("no/such.json")),
        GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), "no/such.json");
    cli_recorder_destroy(recorder);

    assert_ok(cli_recorder_create("GPU", "k", (const uint64_t[]){1, 1, 1}, &recorder));
    assert_status(cli_recorder_add(recorder, "times=2", &one, 1), GRIDTUNE_ERROR_INVALID);
    cli_recorder_destroy(recorder);
}

TEST(t4_may_give_its_unit_in_a_measurement_and_its_device_by_that_word)
{
    static const char t4[] = "{\"metadata\": {\"device\": \"A100\"}, \"results\": [" RESULT(
        TILE(2), "correct",
        RUNTIMES("50") ", \"objectives\": [\"TotalDuration\"], \"measurements\": [{\"name\": "
                       "\"TotalDuration\", \"value\": 50, \"unit\": \"Microseconds\"}]") "]}";
    program_run run = run_gridtune("replay", write_scratch("t4.json", t4));
    assert_exit(run, 0);
    assert_contains(run.out, "recorded on A100");
    assert_contains(run.out, "winner  0.05 ms");
    ck_assert_str_eq(run.err, "");
}
