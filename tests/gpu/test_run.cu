// gridtune run on a GPU. Starting a process is the slow part, so each one launches in several ways,
// and the count of served launches shows that none was missed.
#include "support/testing.h"

#include <cstdlib>
#include <jansson.h>

#define run_ways(mode, build, ...)                                                                 \
    summary_of(run_gridtune("run", "--mode", mode, "--summary", scratch_path("summary.json"),      \
                            "--", build_path("tests/ways_" build), __VA_ARGS__))

// Of the kernel mix.
static json_t *summary_of(program_run run)
{
    assert_exit(run, 0);
    ck_assert_str_eq(run.out, "");
    json_t *summary = json_load_file(scratch_path("summary.json"), 0, NULL);
    json_t *kernels = json_object_get(summary, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        json_t *kernel = json_array_get(kernels, i);
        if (strcmp(json_string_value(json_object_get(kernel, "kernel")), "mix") == 0)
            return kernel;
    }
    ck_abort_msg("mix is not in the summary: %s", run.err);
    return NULL;
}

static double number(json_t *kernel, const char *key)
{
    return json_number_value(json_object_get(kernel, key));
}

// Whether or not the run was long enough to pay for loading the winner.
static double gain_of(json_t *kernel)
{
    return number(json_array_get(json_object_get(kernel, "shapes"), 0), "gain");
}

#define assert_counts(kernel, launches, served)                                                    \
    do {                                                                                           \
        json_t *kernel_ = (kernel);                                                                \
        ck_assert_msg(number(kernel_, "launches") == (launches) &&                                 \
                          number(kernel_, "served") == (served),                                   \
                      "%s", json_dumps(kernel_, 0));                                               \
    } while (0)

TEST(one_tune_serves_every_way_of_launching)
{
    setenv("WAYS_MODULE", build_path("tests/ways.fatbin"), 1);
    json_t *tuned = run_ways("tune", "static", "preference", "other-arguments");
    ck_assert_msg(gain_of(tuned) > 1.5, "%s", json_dumps(tuned, 0));

    json_t *confirmed = run_ways("tune", "shared", "repeated");
    ck_assert_double_ge(number(confirmed, "served"), 20);
    ck_assert(json_is_true(json_object_get(confirmed, "confirmed")));

    assert_counts(run_ways("cached", "static", "plain", "other-arguments", "attributes", "shared",
                           "threads", "fork", "reset"),
                  8, 8);
    assert_counts(run_ways("cached", "driver", "plain", "driver", "packed", "graph", "other-waits"),
                  8, 6);
#if CUDART_VERSION >= 12050
    assert_counts(run_ways("cached", "driver", "plain", "green"), 3, 1);
#endif

    // The variant is loaded with the module, before the waiting kernel starts.
    assert_counts(run_ways("cached", "static", "waiting", "cooperative", "reset"), 3, 2);
}

// As in production. With no summary, only the log shows a variant.
#define loads_a_variant(...)                                                                       \
    mentions_serving(run_gridtune("run", "--mode", "cached", "--",                                 \
                                  build_path("tests/ways_static"), __VA_ARGS__))

static bool mentions_serving(program_run run)
{
    assert_exit(run, 0);
    return strstr(run.err, "mix: serving");
}

TEST(a_kernel_that_runs_only_in_graphs_is_tuned_and_served_however_short_that_run_was)
{
    json_t *tuned = run_ways("tune", "static", "graph");
    ck_assert_msg(number(tuned, "gain") > 1.5 && number(tuned, "gpu_ms") > 0, "%s",
                  json_dumps(tuned, 0));

    setenv("GRIDTUNE_LOG", "info", 1);
    ck_assert(loads_a_variant("graph"));
    ck_assert(!loads_a_variant("plain", "attributes", "cooperative"));
    ck_assert(loads_a_variant("repeated", "repeated", "repeated", "repeated"));
    ck_assert(loads_a_variant("rival"));
}

TEST(a_short_kernel_in_a_busy_graph_is_tuned_first_and_gets_no_variant_just_to_overlap)
{
    program_run run = run_gridtune("run", "--summary", scratch_path("summary.json"), "--",
                                   build_path("tests/ways_static"), "short-graph");
    ck_assert_msg(json_is_null(json_object_get(summary_of(run), "config")), "%s", run.err);
    assert_contains(run.err, "tuning mix");
    ck_assert_ptr_eq(strstr(run.err, "tuning "), strstr(run.err, "tuning mix"));
}

TEST(the_summary_says_that_a_graph_is_updated_before_it_runs)
{
    json_t *kernel = run_ways("tune", "static", "updated-graph");
    assert_contains(json_string_value(json_object_get(kernel, "reason")), "updates its graph node");
}

// Each build has a module of its own, which needs the captured __constant__ variable too.
TEST(macros_are_swept_on_a_kept_capture)
{
    program_run run = run_gridtune("run", "--keep", scratch_path("kept"), "--budget", "1e-9", "--",
                                   build_path("tests/ways_static"), "plain");
    assert_exit(run, 0);
    run = run_gridtune("sweep", source_path("tests/sources/ways_kernel.cuh"),
                       scratch_path("kept/mix-1.capture"), "--define", "UNROLL=1,8", "--json");
    assert_exit(run, 0);
    assert_contains(run.out, "UNROLL=8");
    ck_assert_msg(!strstr(run.out, "\"reason\""), "%s", run.out);
}

TEST(a_program_with_its_own_gridtune_shows_none_of_its_trials)
{
    program_run run =
        run_gridtune("run", "--mode", "survey", "--summary", scratch_path("summary.json"), "--",
                     build_path("examples/tune_once"));
    assert_exit(run, 0);
    assert_contains(run.out, "tuned");
    ck_assert_double_le(number(json_load_file(scratch_path("summary.json"), 0, NULL), "launches"),
                        1);
}
