/* Holds the search's regret and cost on the project's own recordings. Replays are deterministic. */
#include "support/testing.h"

#include "cli/formats/recording.h"

#include <glob.h>
#include <math.h>

#define SEEDS 50
#define MOST_FILES 64

/* Below this many candidates the final alone is a good part of a pass, so cost is not judged. */
#define LEAST_FOR_COST 100

typedef struct quality {
    double regret; /* geometric means */
    double cost;
    double regret_p95;
    double worst_file; /* the highest mean regret of one recording */
} quality;

static quality replay_all(gridtune_effort effort)
{
    static double regrets[MOST_FILES * SEEDS];
    glob_t files;
    ck_assert_int_eq(glob(source_path("data/recordings/*.json"), 0, NULL, &files), 0);
    ck_assert_uint_le(files.gl_pathc, MOST_FILES);

    size_t runs = 0, costed = 0;
    double log_regret = 0, log_cost = 0, worst_file = 1;
    for (size_t file = 0; file < files.gl_pathc; file++) {
        cli_recording recording;
        assert_ok(cli_recording_read(files.gl_pathv[file], &recording));
        double before = log_regret;
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            cli_replay_result result;
            cli_replay_options options = {.effort = effort, .seed = seed};
            assert_ok(cli_recording_replay(&recording, &options, &result));
            regrets[runs++] = result.regret;
            log_regret += log(result.regret);
            if (recording.candidate_count >= LEAST_FOR_COST) {
                log_cost += log(result.cost);
                costed++;
            }
        }
        worst_file = fmax(worst_file, exp((log_regret - before) / SEEDS));
        cli_recording_free(&recording);
    }
    globfree(&files);
    ck_assert_uint_gt(costed, 0);
    gt_summarize(regrets, runs);
    return (quality){exp(log_regret / (double)runs), exp(log_cost / (double)costed),
                     gt_quantile(regrets, runs, 0.95), worst_file};
}

START_TEST(default_effort_is_within_a_percent_at_a_quarter_of_a_pass)
{
    quality found = replay_all(GRIDTUNE_EFFORT_DEFAULT);
    ck_assert_double_le(found.regret, 1.01);
    ck_assert_double_le(found.regret_p95, 1.05);
    ck_assert_double_le(found.worst_file, 1.05);
    ck_assert_double_le(found.cost, 0.25);
}
END_TEST

START_TEST(exhaustive_effort_is_within_half_a_percent_at_a_pass_and_a_half)
{
    quality found = replay_all(GRIDTUNE_EFFORT_EXHAUSTIVE);
    ck_assert_double_le(found.regret, 1.005);
    ck_assert_double_le(found.worst_file, 1.02);
    ck_assert_double_le(found.cost, 1.5);
}
END_TEST

START_TEST(quick_effort_is_cheaper_and_still_close)
{
    quality found = replay_all(GRIDTUNE_EFFORT_QUICK);
    ck_assert_double_le(found.regret, 1.05);
    ck_assert_double_lt(found.cost, replay_all(GRIDTUNE_EFFORT_DEFAULT).cost);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, default_effort_is_within_a_percent_at_a_quarter_of_a_pass);
    tcase_add_test(tests, exhaustive_effort_is_within_half_a_percent_at_a_pass_and_a_half);
    tcase_add_test(tests, quick_effort_is_cheaper_and_still_close);
}
