/* Holds the search's regret and cost on the project's own recordings. As a control, random picks at
 * the same cost must fail each limit on regret. Replays are deterministic. */
#include "support/testing.h"

#include "base/random.h"
#include "cli/shared/recording.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>

#define SUITE "data/recordings/*.json"
#define UNEVEN "data/recordings/uneven/*.json"

#define SEEDS 50
#define MOST_FILES 64

/* In a smaller space the final alone is a good part of a pass, so any method finds the best. Its
 * regret is judged only as the worst file's, and its cost not at all. */
#define LEAST_CANDIDATES 100

typedef struct quality {
    double regret; /* geometric means */
    double cost;
    double regret_p95;
    double worst_file; /* the highest mean regret of one recording */
} quality;

typedef enum method { SEARCH, RANDOM_PICKS } method;

static const struct {
    gridtune_effort effort;
    quality most;
} limits[] = {
    {GRIDTUNE_EFFORT_QUICK, {.regret = 1.01, .cost = 0.08, .regret_p95 = 1.03, .worst_file = 1.02}},
    {GRIDTUNE_EFFORT_DEFAULT,
     {.regret = 1.003, .cost = 0.25, .regret_p95 = 1.012, .worst_file = 1.006}},
};

/* Launches candidates in random order, once each, until the budget is spent. It is given the truly
 * fastest of them, with nothing to pay for telling them apart. */
static double regret_of_random_picks(const cli_recording *recording, double budget_ms,
                                     uint64_t seed)
{
    uint32_t count = recording->candidate_count, *order = calloc(count, sizeof *order);
    ck_assert_ptr_nonnull(order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    gt_shuffle(&seed, order, count);
    double fastest = INFINITY;
    for (uint32_t i = 0; i < count && budget_ms > 0; i++) {
        const cli_recorded_candidate *picked = &recording->candidates[order[i]];
        if (picked->time_count == 0)
            continue;
        budget_ms -= picked->true_time;
        fastest = fmin(fastest, picked->true_time);
    }
    free(order);
    return fastest / recording->candidates[recording->best].true_time;
}

static quality replay_all(const char *pattern, gridtune_effort effort, method chosen)
{
    static double regrets[MOST_FILES * SEEDS];
    glob_t files;
    ck_assert_int_eq(glob(source_path(pattern), 0, NULL, &files), 0);
    ck_assert_uint_le(files.gl_pathc, MOST_FILES);

    size_t runs = 0;
    double log_regret = 0, log_cost = 0, worst_file = 1;
    for (size_t file = 0; file < files.gl_pathc; file++) {
        cli_recording recording;
        assert_ok(cli_recording_read(files.gl_pathv[file], &recording));
        double file_log_regret = 0;
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            cli_replay_result result;
            cli_replay_options options = {.effort = effort, .seed = seed};
            assert_ok(cli_recording_replay(&recording, &options, &result));
            if (chosen == RANDOM_PICKS)
                result.regret = regret_of_random_picks(&recording, result.spent_ms, seed);
            file_log_regret += log(result.regret);
            if (recording.candidate_count < LEAST_CANDIDATES)
                continue;
            regrets[runs++] = result.regret;
            log_regret += log(result.regret);
            log_cost += log(result.cost);
        }
        worst_file = fmax(worst_file, exp(file_log_regret / SEEDS));
        cli_recording_free(&recording);
    }
    globfree(&files);
    ck_assert_uint_gt(runs, 0);
    gt_summarize(regrets, runs);
    return (quality){exp(log_regret / (double)runs), exp(log_cost / (double)runs),
                     gt_quantile(regrets, runs, 0.95), worst_file};
}

LOOP_TEST(the_search_is_within_its_limits, 0, GT_COUNT(limits))
{
    quality found = replay_all(SUITE, limits[_i].effort, SEARCH), most = limits[_i].most;
    ck_assert_double_le(found.regret, most.regret);
    ck_assert_double_le(found.regret_p95, most.regret_p95);
    ck_assert_double_le(found.worst_file, most.worst_file);
    ck_assert_double_le(found.cost, most.cost);
}

/* By a clear margin: they lose at least half as much again as a limit allows. */
LOOP_TEST(random_picks_at_the_same_cost_fail_each_limit, 0, GT_COUNT(limits))
{
    quality found = replay_all(SUITE, limits[_i].effort, RANDOM_PICKS), most = limits[_i].most;
    ck_assert_double_gt(found.regret - 1, 1.5 * (most.regret - 1));
    ck_assert_double_gt(found.regret_p95 - 1, 1.5 * (most.regret_p95 - 1));
    ck_assert_double_gt(found.worst_file - 1, 1.5 * (most.worst_file - 1));
}

TEST(exhaustive_effort_is_closer_still_at_little_over_a_pass)
{
    quality found = replay_all(SUITE, GRIDTUNE_EFFORT_EXHAUSTIVE, SEARCH);
    ck_assert_double_le(found.regret, 1.002);
    ck_assert_double_le(found.worst_file, 1.004);
    ck_assert_double_le(found.cost, 1.3);
}

TEST(short_kernels_with_uneven_work_are_within_limits_that_random_picks_fail)
{
    const double most_regret = 1.004;
    quality found = replay_all(UNEVEN, GRIDTUNE_EFFORT_DEFAULT, SEARCH);
    ck_assert_double_le(found.regret, most_regret);
    ck_assert_double_le(found.cost, 0.8);
    found = replay_all(UNEVEN, GRIDTUNE_EFFORT_DEFAULT, RANDOM_PICKS);
    ck_assert_double_gt(found.regret - 1, 1.5 * (most_regret - 1));
}
