/* What the search finds: on whole and broken spaces, at each effort, whatever is rejected. */
#include "support/landscape.h"
#include "support/testing.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

#define SEEDS 20

/* Loop tests run once an effort. */
static landscape *at_effort(landscape *land, int effort)
{
    land->problem.effort = (gridtune_effort)effort;
    return land;
}

static void assert_finds_the_best(landscape *land)
{
    static const double most[] = {0, 1.2, 1.02, 1.01};
    ck_assert_double_le(regret_of(land, run_search(land).winner), most[land->problem.effort]);
}

static uint64_t digest_for(uint64_t seed, int effort)
{
    landscape *land = at_effort(make_landscape(3, 10, 1, 0), effort);
    land->problem.seed = seed;
    run_search(land);
    return land->digest;
}

LOOP_TEST(a_seed_fixes_the_requests, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    uint64_t first = digest_for(7, _i);
    ck_assert_uint_eq(digest_for(7, _i), first);
    ck_assert_uint_ne(digest_for(8, _i), first);
}

LOOP_TEST(the_best_is_found_in_small_and_large_spaces, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        assert_finds_the_best(at_effort(make_landscape(1, 1, 1, seed), _i));
        assert_finds_the_best(at_effort(make_landscape(1, 10, 1, seed), _i));
        assert_finds_the_best(at_effort(make_landscape(6, 10, 1, seed), _i));
    }
}

TEST(efforts_differ_in_what_they_sample)
{
    landscape *land = at_effort(make_landscape(3, 10, 1, 1), GRIDTUNE_EFFORT_QUICK);
    run_search(land);
    size_t quick = land->launches;
    run_search(land = make_landscape(3, 10, 1, 1));
    ck_assert_uint_lt(quick, land->launches);
    ck_assert_uint_lt(land->launches, land->problem.candidate_count / 5);

    run_search(land = at_effort(make_landscape(3, 10, 1, 1), GRIDTUNE_EFFORT_EXHAUSTIVE));
    for (uint32_t c = 0; c < land->problem.candidate_count; c++)
        ck_assert_uint_ge(land->launches_of[c], 1);
    ck_assert_uint_eq(land->largest_batch, land->problem.candidate_count);
}

LOOP_TEST(holes_and_failures_are_got_around, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        assert_finds_the_best(at_effort(make_landscape(6, 10, 3, seed), _i));

        landscape *land = at_effort(make_landscape(2, 10, 1, seed), _i);
        for (uint32_t c = 0; c < land->problem.candidate_count; c++)
            land->fails[c] = land->blocks[land->rows[c][1]] > 512;
        assert_finds_the_best(land);
        for (uint32_t c = 0; c < land->problem.candidate_count; c++)
            ck_assert(!land->fails[c] || land->launches_of[c] <= 1);
    }
}

TEST(an_unordered_axis_has_no_neighbours)
{
    /* The best variant lies between the two worst. */
    static const double factors[] = {1.1, 1.2, 5, 1, 5, 1.1};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = make_landscape(6, 1, 1, seed);
        for (uint32_t c = 0; c < land->problem.candidate_count; c++)
            land->times[c] = factors[land->rows[c][0]] * (1 + 0.002 * land->rows[c][1]);
        ck_assert_uint_eq(land->rows[run_search(land).winner][0], 3);
    }
}

LOOP_TEST(the_baseline_and_the_seeds_come_first, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    landscape *land = at_effort(make_landscape(3, 10, 1, 0), _i);
    const uint32_t seeds[] = {500, 3, 500, 17};
    land->problem.baseline = 3;
    land->problem.seeds = seeds;
    land->problem.seed_count = 4;
    land->times[17] = 0.5; /* nothing else points to it */
    assert_ok(gt_search_create(&land->problem, &land->search));
    gt_search_batch batch = gt_search_ask(land->search);
    ck_assert_uint_eq(batch.count, 3);
    ck_assert(batch.candidates[0] == 3 && batch.candidates[1] == 500 && batch.candidates[2] == 17);
    for (size_t i = 0; i < batch.count; i++)
        gt_search_tell(land->search, batch.candidates[i], land->times[batch.candidates[i]]);
    ck_assert_uint_eq(run_search(land).winner, 17);
    ck_assert_uint_ge(land->raced[3], 1);
}

/* The fast candidates lie in a small dip, far from where the rest of the space points. */
static landscape *with_a_dip(uint64_t seed)
{
    enum { VARIANT = 0, BLOCK = 8, MULTIPLE = 8 };
    landscape *land = make_landscape(6, 10, 1, seed);
    for (uint32_t c = 0; c < land->problem.candidate_count; c++) {
        int steps = abs(land->rows[c][1] - BLOCK) + abs(land->rows[c][2] - MULTIPLE);
        if (land->rows[c][0] == VARIANT && steps <= 2)
            land->times[c] = 0.7 + 0.05 * steps;
    }
    return land;
}

TEST(a_seed_leads_to_a_better_candidate_near_it)
{
    int found[2] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        for (size_t seeded = 0; seeded < 2; seeded++) {
            landscape *land = with_a_dip(seed);
            uint32_t two_blocks_off = best_candidate(land) + 2 * LANDSCAPE_MULTIPLES;
            land->problem.seeds = &two_blocks_off;
            land->problem.seed_count = seeded;
            found[seeded] += run_search(land).winner == best_candidate(land);
        }
    }
    ck_assert_int_ge(found[1], SEEDS * 9 / 10);
    ck_assert_int_le(found[0], SEEDS / 4);
}

LOOP_TEST(poor_seeds_do_not_hide_the_best, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    static const uint32_t seeds[] = {1, 2, 11, 12};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = at_effort(make_landscape(3, 10, 1, seed), _i);
        land->problem.seeds = seeds;
        land->problem.seed_count = 4;
        assert_finds_the_best(land);
    }
}

LOOP_TEST(promise_orders_but_never_excludes, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    static float promise[LANDSCAPE_SIZE];
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = at_effort(make_landscape(2, 10, 1, seed), _i);
        for (uint32_t c = 0; c < land->problem.candidate_count; c++)
            promise[c] = land->rows[c][0] == 0 ? 1 : 0.25f; /* the slower variant looks better */
        land->problem.promise = promise;
        ck_assert_uint_eq(land->rows[run_some(land, 1).winner][0], 0);

        land = at_effort(make_landscape(2, 10, 1, seed), _i);
        land->problem.promise = promise;
        assert_finds_the_best(land);
    }
}

LOOP_TEST(wrong_candidates_that_are_fastest_do_not_hide_the_rest, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
        /* Either three variants of the four, or nine candidates in ten. */
        landscape *land = at_effort(make_landscape(4, 10, 1, seed), _i);
        for (uint32_t c = 0; c < land->problem.candidate_count; c++) {
            land->wrong[c] = (seed % 2 ? land->rows[c][0] : gt_random_below(&land->random, 10)) > 0;
            land->times[c] *= land->wrong[c] ? 0.3 : 1;
        }
        assert_finds_the_best(land);
    }
}

static size_t candidates_timed(bool is_rough, double launch_ms)
{
    landscape *land = make_landscape(1, LANDSCAPE_MULTIPLES, 1, 1);
    size_t timed = 0;
    for (uint32_t c = 0; c < land->problem.candidate_count; c++)
        land->times[c] = launch_ms * (is_rough ? 1 + 0.15 * gt_random_unit(&land->random) : 1);
    run_search(land);
    for (uint32_t c = 0; c < land->problem.candidate_count; c++)
        timed += land->launches_of[c] > 0;
    return timed;
}

TEST(more_is_explored_where_neighbours_disagree_and_launches_are_short)
{
    size_t usual = candidates_timed(false, 0.02);
    ck_assert_uint_le(usual, 40);
    ck_assert_uint_gt(candidates_timed(true, 0.02), 2 * usual);
    ck_assert_uint_eq(candidates_timed(true, 2), usual);
}

TEST(any_of_32_blocks_is_found_at_default_effort)
{
    for (uint32_t needle = 0; needle < LANDSCAPE_BLOCKS; needle++) {
        landscape *land = make_landscape(1, 1, 1, needle);
        land->times[needle] = 0.9;
        ck_assert_uint_eq(run_search(land).winner, needle);
    }
}

LOOP_TEST(seeds_do_not_use_up_the_budget_of_a_tiny_space, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    static const uint32_t seeds[] = {0, 1, 2, 3};
    landscape *land = at_effort(make_landscape(1, 1, 1, 0), _i);
    land->problem.candidate_count = 8;
    land->times[7] = 0.5;
    land->problem.seeds = seeds;
    land->problem.seed_count = 4;
    ck_assert_uint_eq(run_search(land).winner, 7);
}

LOOP_TEST(rejecting_each_winner_in_turn_ends_with_none, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    landscape *land = at_effort(make_landscape(1, 4, 1, 0), _i);
    land->problem.baseline = 5;
    uint32_t winners = 0;
    for (uint32_t winner; (winner = run_search(land).winner) != GT_NO_CANDIDATE; winners++) {
        /* Quick effort samples too little to rank a whole space, but never names a reject. */
        double regret = regret_of(land, winner);
        ck_assert(_i == GRIDTUNE_EFFORT_QUICK || regret <= 1.05);
        land->wrong[winner] = true;
        gt_search_reject(land->search, winner);
    }
    ck_assert_uint_eq(winners, land->problem.candidate_count);
}

TEST(the_only_survivor_of_a_huge_space_is_found)
{
    enum { SIDE = 200, COUNT = SIDE * SIDE, SURVIVOR = 12345 };
    static uint16_t rows[COUNT][2];
    for (uint32_t c = 0; c < COUNT; c++) {
        rows[c][0] = c % SIDE;
        rows[c][1] = c / SIDE;
    }
    const gt_search_axis axes[] = {{"a", SIDE, NULL}, {"b", SIDE, NULL}};
    gt_search_problem problem = {axes, 2, &rows[0][0], COUNT, .baseline = GT_NO_CANDIDATE};
    gt_search *search;
    assert_ok(gt_search_create(&problem, &search));
    for (gt_search_batch batch; (batch = gt_search_ask(search)).count;) {
        for (size_t i = 0; i < batch.count; i++) {
            gt_search_tell(search, batch.candidates[i], 1);
            if (batch.candidates[i] != SURVIVOR)
                gt_search_reject(search, batch.candidates[i]);
        }
    }
    ck_assert_uint_eq(gt_search_verdict(search).winner, SURVIVOR);
    gt_search_destroy(search);
}

LOOP_TEST(rejections_may_come_at_any_moment, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < 5 * SEEDS; seed++) {
        landscape *land = at_effort(make_landscape(1, 2, 1, seed), _i);
        land->problem.baseline = 9;
        assert_ok(gt_search_create(&land->problem, &land->search));
        for (gt_search_batch batch; (batch = gt_search_ask(land->search)).count;) {
            for (size_t i = 0; i < batch.count; i++) {
                gt_search_tell(land->search, batch.candidates[i], land->times[batch.candidates[i]]);
                uint32_t victim = gt_random_below(&land->random, 400);
                victim = victim >= 380 ? gt_search_leader(land->search) : victim;
                if (victim >= land->problem.candidate_count)
                    continue;
                land->wrong[victim] = true;
                gt_search_reject(land->search, victim);
                uint32_t winner = gt_search_verdict(land->search).winner;
                ck_assert(winner == GT_NO_CANDIDATE || !land->wrong[winner]);
            }
        }
        ck_assert_double_le(regret_of(land, gt_search_verdict(land->search).winner), 1.2);
    }
}

LOOP_TEST(a_single_candidate_wins_unless_it_fails, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    landscape *land = at_effort(make_landscape(1, 1, 1, 0), _i);
    land->problem.candidate_count = 1;
    land->problem.baseline = 0;
    land->noise = 0;
    gt_verdict verdict = run_search(land);
    ck_assert(verdict.winner == 0 && !verdict.noisy);
    ck_assert_uint_le(land->launches, 5);
    gt_summary summary = gt_search_summary(land->search, 0);
    ck_assert_uint_eq(summary.count, land->raced[0]);
    ck_assert_double_eq(summary.median, land->times[0]);

    gt_search_reject(land->search, 0);
    ck_assert_uint_eq(run_search(land).winner, GT_NO_CANDIDATE);
    gt_search_recheck(land->search);
    ck_assert_uint_eq(gt_search_ask(land->search).count, 0);
}

LOOP_TEST(samples_that_are_not_times_are_ignored, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    landscape *land = at_effort(make_landscape(1, 1, 1, 0), _i);
    for (uint32_t c = 0; c < land->problem.candidate_count; c++)
        land->times[c] = c == 11 ? 5 : (const double[]){0, -1, NAN, INFINITY}[c % 4];
    ck_assert_uint_eq(run_search(land).winner, 11);
}

TEST(a_space_past_the_limit_is_refused)
{
    gt_search *search;
    gt_search_problem problem = {.candidate_count = GRIDTUNE_MAX_CANDIDATES + 2};
    assert_status(gt_search_create(&problem, &search), GRIDTUNE_ERROR_TOO_LARGE);
    assert_contains(gridtune_last_error(), "1000000");
    problem.candidate_count = 0;
    assert_status(gt_search_create(&problem, &search), GRIDTUNE_ERROR_INVALID);
}
