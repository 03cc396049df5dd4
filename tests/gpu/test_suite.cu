/* The built-in kernels against their CPU references, and gridtune sweep from end to end. */
#include "support/testing.h"

#include "suite.h"

#include <algorithm>
#include <jansson.h>
#include <vector>

struct registered {
    gridtune *tuner = nullptr;
    gridtune_kernel *handle = nullptr;

    explicit registered(const suite_kernel *kernel)
    {
        assert_ok(gridtune_open(nullptr, &tuner));
        assert_ok(suite_register(tuner, kernel, &handle));
    }
    ~registered() { gridtune_close(tuner); }
};

struct problem : suite_problem {
    problem(const suite_kernel *of, suite_size at)
    {
        ck_assert_msg(suite_problem_make(this, of, at), "%s: %s", of->name, error);
    }
    ~problem() { suite_problem_free(this); }
};

/* Checks up to `wanted` candidates of each variant, its first and last among them. */
static void check_candidates(const suite_kernel *kernel, gridtune_kernel *handle, suite_size size,
                             size_t wanted)
{
    problem data(kernel, size);
    size_t count;
    assert_ok(gridtune_candidates(handle, &data.call, nullptr, 0, &count));
    std::vector<gridtune_config> all(count), of_variant[SUITE_MAX_VARIANTS];
    assert_ok(gridtune_candidates(handle, &data.call, all.data(), count, &count));
    for (const gridtune_config &config : all)
        of_variant[config.variant].push_back(config);

    suite_description description;
    suite_describe(kernel, &description);
    for (size_t v = 0; v == 0 || v < description.desc.variant_count; v++) {
        size_t total = of_variant[v].size(), taken = std::min(total, wanted);
        ck_assert_msg(total > 1, "%s has %zu candidates of variant %zu", kernel->name, total, v);
        for (size_t i = 0; i < taken; i++) {
            const gridtune_config *config = &of_variant[v][i * (total - 1) / (taken - 1)];
            char text[GRIDTUNE_MAX_CONFIG_TEXT];
            assert_ok(gridtune_config_to_text(handle, config, text, sizeof text));
            ck_assert_msg(suite_check(&data, handle, config), "%s at %zux%zu with %s: %s",
                          kernel->name, size.x, size.y, text, data.error);
        }
    }
}

static json_t *rows_of(program_run run, int status, size_t count)
{
    assert_exit(run, status);
    json_t *rows = json_loads(run.out, 0, nullptr);
    ck_assert_msg(json_array_size(rows) == count, "not %zu rows: %.1500s", count, run.out);
    return rows;
}

static json_t *field(json_t *rows, size_t row, const char *name)
{
    json_t *value = json_object_get(json_array_get(rows, row), name);
    ck_assert_msg(value, "row %zu has no %s", row, name);
    return value;
}

static const char *text_of(json_t *rows, size_t row, const char *name)
{
    return json_string_value(field(rows, row, name));
}

LOOP_TEST(candidates_match_the_reference, 0, SUITE_KERNEL_COUNT)
{
    const suite_kernel *kernel = suite_kernels[_i];
    registered on(kernel);
    for (suite_size size : std::vector<suite_size>{{1, 1}, {3, 2}, {31, 9}, {33, 65}, {257, 1}})
        check_candidates(kernel, on.handle, {size.x, kernel->sides == 2 ? size.y : 1}, 12);
    check_candidates(kernel, on.handle, kernel->odd, 48);
}

TEST(long_lines_pass_48_kb_of_shared_memory)
{
    const suite_kernel *kernel = suite_find("adi_x_double");
    registered on(kernel);
    ck_assert_uint_gt(kernel->layout({1531, 5}).shared_bytes, 48 * 1024);
    check_candidates(kernel, on.handle, {1531, 5}, 32);
}

LOOP_TEST(a_wrong_output_fails_the_check, 0, 2)
{
    const suite_kernel *kernel = suite_find(_i ? "saxpy" : "reduce");
    registered on(kernel);
    problem data(kernel, {1001, 1});
    ck_assert_msg(suite_check(&data, on.handle, nullptr), "%s", data.error);
    ck_assert_int_eq(cudaMemset(static_cast<float *>(data.device.inputs[0]) + 1000, 0, 4), 0);
    ck_assert(!suite_check(&data, on.handle, nullptr));
    assert_contains(data.error, _i ? "element 1000 is" : "element 0 is");
}

TEST(a_second_process_serves_the_winners_with_no_trial)
{
    json_t *tuned = rows_of(run_gridtune("sweep", "--size", "777", "--effort", "quick", "--json"),
                            0, SUITE_KERNEL_COUNT);
    setenv("GRIDTUNE_MODE", "cached", 1);
    json_t *served =
        rows_of(run_gridtune("sweep", "--size", "777", "--json"), 0, SUITE_KERNEL_COUNT);
    for (size_t i = 0; i < SUITE_KERNEL_COUNT; i++) {
        const char *origin = text_of(served, i, "origin");
        ck_assert_int_gt(json_integer_value(field(tuned, i, "launches")), 0);
        ck_assert_double_gt(json_real_value(field(tuned, i, "speedup")), 0);
        ck_assert_str_eq(text_of(served, i, "config"), text_of(tuned, i, "config"));
        ck_assert_msg(strcmp(origin, "exact") == 0, "%s was %s, and is served as %s",
                      suite_kernels[i]->name, text_of(tuned, i, "outcome"), origin);
        ck_assert_int_eq(json_integer_value(field(served, i, "launches")), 0);
        ck_assert(json_is_true(field(served, i, "matches_reference")));
        ck_assert_ptr_null(json_object_get(json_array_get(served, i), "time_ms"));
    }
    json_decref(tuned);
    json_decref(served);
}

TEST(the_table_has_a_row_for_each_size)
{
    program_run run = run_gridtune("sweep", "transpose", "--size", "100,640x480", "--cold-l2",
                                   "--effort", "quick");
    assert_exit(run, 0);
    assert_contains(run.out, "transpose      100x100");
    assert_contains(run.out, "transpose      640x480");
    for (const char *line = run.out; *line; line += strcspn(line, "\n") + 1)
        ck_assert_uint_le(strcspn(line, "\n"), 120);
}

TEST(a_size_that_does_not_fit_spares_the_others)
{
    json_t *rows = rows_of(run_gridtune("sweep", "adi_x_double", "--size", "16Kx4,1Kx1G,64",
                                        "--effort", "quick", "--json"),
                           1, 3);
    assert_contains(text_of(rows, 0, "error"), "bytes of shared memory");
    assert_contains(text_of(rows, 1, "error"), "GiB of GPU memory");
    ck_assert(json_is_true(field(rows, 2, "matches_reference")));
    json_decref(rows);
}

TEST(a_recording_can_be_replayed)
{
    const char *path = scratch_path("saxpy.json");
    json_t *rows = rows_of(run_gridtune("sweep", "saxpy", "--size", "64K", "--effort", "quick",
                                        "--record", path, "--samples", "3", "--json"),
                           0, 1);
    json_t *recording = json_load_file(path, 0, nullptr);
    json_t *entries = json_object_get(recording, "cache");
    ck_assert_int_eq(json_object_size(entries), json_integer_value(field(rows, 0, "candidates")));

    program_run run = run_gridtune("replay", path, "--json");
    assert_exit(run, 0);
    json_t *replay = json_loads(run.out, 0, nullptr);
    json_t *winner = json_object_get(entries, json_string_value(json_object_get(replay, "winner")));
    ck_assert_uint_eq(json_array_size(json_object_get(winner, "times")), 3);
    for (json_t *value : {rows, recording, replay})
        json_decref(value);
}
