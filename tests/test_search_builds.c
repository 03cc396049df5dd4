/* What the search compiles, when candidates share builds that cost far more than a sample. */
#include "support/landscape.h"
#include "support/testing.h"

#include "base/error.h"

#define SEEDS 8

enum { BUILDS = LANDSCAPE_VARIANTS * LANDSCAPE_BLOCKS, PARALLEL = 8 };

/* Each variant and block is a build, which its ten grids share. */
static landscape *with_builds(uint64_t seed, double cost)
{
    static uint32_t of[LANDSCAPE_SIZE];
    landscape *land = make_landscape(LANDSCAPE_VARIANTS, LANDSCAPE_MULTIPLES, 1, seed);
    for (uint32_t c = 0; c < land->problem.candidate_count; c++)
        of[c] = c / LANDSCAPE_MULTIPLES;
    land->problem.builds = (gt_search_builds){of, BUILDS, cost, PARALLEL};
    return land;
}

/* Runs the search, and returns how many builds it compiled. A build in which one candidate fails
 * does not compile. */
static size_t count_compiles(landscape *land)
{
    bool compiled[BUILDS] = {false};
    size_t total = 0;
    assert_ok(gt_search_create(&land->problem, &land->search));
    for (gt_search_batch batch; (batch = gt_search_ask(land->search)).count;) {
        size_t fresh = 0;
        for (size_t i = 0; i < batch.count; i++) {
            uint32_t candidate = batch.candidates[i], build = land->problem.builds.of[candidate];
            fresh += !compiled[build];
            compiled[build] = true;
            for (uint32_t k = 0; land->fails[candidate] && k < LANDSCAPE_MULTIPLES; k++)
                gt_search_reject(land->search, build * LANDSCAPE_MULTIPLES + k);
            gt_search_tell(land->search, candidate, land->times[candidate]);
        }
        ck_assert_msg(fresh == 0 || fresh == PARALLEL, "a batch compiles %zu builds", fresh);
        total += fresh;
    }
    return total;
}

TEST(few_builds_are_compiled_and_all_cores_work)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = with_builds(seed, 1000);
        ck_assert_uint_le(count_compiles(land), BUILDS / 2);
        ck_assert_double_le(regret_of(land, gt_search_verdict(land->search).winner), 1.02);
    }
}

/* The oldest compile ends first, and its candidate is the next to be told. */
LOOP_TEST(each_compile_that_ends_is_replaced_until_the_budget_is_spent, 0, SEEDS)
{
    landscape *land = with_builds((uint64_t)_i, 1000);
    assert_ok(gt_search_create(&land->problem, &land->search));
    uint32_t started[BUILDS];
    enum { NEW, COMPILING, READY } states[BUILDS] = {NEW};
    size_t begun = 0, ended = 0, begun_when_idle = 0;
    for (bool goes_on = true; goes_on;) {
        gt_search_batch batch =
            begun > ended ? gt_search_ask_ahead(land->search, started + ended, begun - ended)
                          : gt_search_ask(land->search);
        for (const uint32_t *c = batch.candidates; c < batch.candidates + batch.count; c++) {
            uint32_t build = land->problem.builds.of[*c];
            ck_assert_int_ne(states[build], COMPILING);
            if (states[build] == READY) {
                gt_search_tell(land->search, *c, land->times[*c]);
            } else {
                states[build] = COMPILING;
                started[begun++] = *c;
            }
        }
        ck_assert_uint_le(begun - ended, PARALLEL);
        goes_on = batch.count > 0 || begun > ended;
        if (batch.count > 0 || !goes_on)
            continue;
        begun_when_idle = begun_when_idle || begun - ended == PARALLEL ? begun_when_idle : begun;
        states[land->problem.builds.of[started[ended]]] = READY;
        gt_search_tell(land->search, started[ended], land->times[started[ended]]);
        ended++;
    }
    ck_assert_uint_eq(begun, begun_when_idle);
    ck_assert_uint_le(begun, BUILDS / 2);
    ck_assert_double_le(regret_of(land, gt_search_verdict(land->search).winner), 1.02);
}

TEST(builds_that_fail_do_not_use_up_the_budget)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = with_builds(seed, 1000);
        for (uint32_t c = 0; c < land->problem.candidate_count; c++)
            land->fails[c] = land->problem.builds.of[c] % 7 != 0;
        ck_assert_uint_eq(count_compiles(land), BUILDS);
        ck_assert_double_le(regret_of(land, gt_search_verdict(land->search).winner), 1.02);
    }
}

TEST(builds_that_cost_less_than_a_sample_change_nothing)
{
    uint64_t digests[2];
    for (int has_builds = 0; has_builds < 2; has_builds++) {
        landscape *land = with_builds(0, 0.5);
        land->problem.baseline = 0;
        if (!has_builds)
            land->problem.builds = (gt_search_builds){0};
        run_search(land);
        digests[has_builds] = land->digest;
    }
    ck_assert_uint_eq(digests[0], digests[1]);
}

TEST(samples_are_added_where_they_cost_little_beside_a_compile)
{
    const double costs[] = {100, 1e5, 1e9};
    size_t launches[GT_COUNT(costs)];
    for (size_t i = 0; i < GT_COUNT(costs); i++) {
        landscape *land = with_builds(0, costs[i]);
        run_search(land);
        launches[i] = land->launches;
    }
    ck_assert_uint_gt(launches[1], 2 * launches[0]);
    ck_assert_uint_eq(launches[2], launches[1]);
}

/* Most of the builds have no candidate here, and the number of cores is not given. */
LOOP_TEST(rejecting_each_winner_in_turn_reaches_every_build, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    landscape *land = with_builds(0, 1000);
    land->problem.candidate_count = 6 * LANDSCAPE_MULTIPLES;
    land->problem.builds.parallel = 0;
    land->problem.effort = (gridtune_effort)_i;
    uint32_t winners = 0;
    for (uint32_t winner; (winner = run_search(land).winner) != GT_NO_CANDIDATE; winners++)
        gt_search_reject(land->search, winner);
    ck_assert_uint_eq(winners, land->problem.candidate_count);
}
