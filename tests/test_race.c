/* What the search decides when timings mislead: drift, outliers, noise and the margin. */
#include "support/landscape.h"
#include "support/testing.h"

#include "base/random.h"

#include <math.h>

#define SEEDS 100

/* One variant with 32 blocks, all equally fast, whose baseline is candidate 7. */
enum { BASELINE = 7, CHALLENGER = 15 };

static landscape *flat(uint64_t seed, int effort, double challenger_time)
{
    static const uint32_t seeds[] = {CHALLENGER};
    landscape *land = make_landscape(1, 1, 1, seed);
    for (uint32_t c = 0; c < land->problem.candidate_count; c++)
        land->times[c] = c == CHALLENGER ? challenger_time : 1;
    land->problem.effort = (gridtune_effort)effort;
    land->problem.baseline = BASELINE;
    land->problem.seeds = seeds;
    land->problem.seed_count = 1;
    return land;
}

static void assert_verdict(gt_verdict verdict, uint32_t winner, bool noisy)
{
    ck_assert_uint_eq(verdict.winner, winner);
    ck_assert_int_eq(verdict.noisy, noisy);
}

LOOP_TEST(only_a_margin_displaces_the_baseline, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        assert_verdict(run_search(flat(seed, _i, 1)), BASELINE, false);
        assert_verdict(run_search(flat(seed, _i, 0.997)), BASELINE, false);
        landscape *land = flat(seed, _i, 0.975);
        assert_verdict(run_search(land), CHALLENGER, false);
        ck_assert_uint_ge(land->raced[BASELINE], 3);
    }
}

LOOP_TEST(near_ties_with_ordinary_noise_are_not_noisy, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    int displaced = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = flat(seed, _i, 1);
        land->noise = 0.02;
        gt_verdict verdict = run_search(land);
        ck_assert(!verdict.noisy);
        displaced += verdict.winner != BASELINE;
    }
    ck_assert_int_le(displaced, SEEDS / 20);
}

/* Another process takes the GPU for a while in half of all launches. */
static double busy(const landscape *land, uint32_t candidate, size_t launch, size_t nth)
{
    (void)candidate, (void)nth;
    uint64_t random = land->problem.seed * 100000 + launch;
    return gt_random_below(&random, 2) ? 1 : 1 + 2 * gt_random_unit(&random);
}

LOOP_TEST(a_busy_gpu_keeps_the_baseline_and_says_so, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    int kept = 0;
    for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
        landscape *land = flat(seed, _i, 0.99);
        if (seed % 2)
            land->noise = 0.2;
        else
            land->disturbance = busy;
        gt_verdict verdict = run_search(land);
        kept += verdict.winner == BASELINE && verdict.noisy;
    }
    ck_assert_int_ge(kept, 2 * SEEDS * 97 / 100);
}

LOOP_TEST(a_clear_win_stands_on_a_busy_gpu, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = flat(seed, _i, 0.4);
        land->noise = 0.2;
        assert_verdict(run_search(land), CHALLENGER, false);
    }
}

static double ramp(const landscape *land, uint32_t candidate, size_t launch, size_t nth)
{
    (void)candidate, (void)nth;
    return launch < 1 + land->problem.seed % 30 ? 1.12 : 1;
}

static double speeding_up(const landscape *land, uint32_t candidate, size_t launch, size_t nth)
{
    (void)land, (void)candidate, (void)nth;
    return 1 + 0.12 * exp(-(double)launch / 20);
}

static double slowing_down(const landscape *land, uint32_t candidate, size_t launch, size_t nth)
{
    (void)land, (void)candidate, (void)nth;
    return 1 + 0.002 * (double)launch;
}

LOOP_TEST(drift_does_not_pick_the_winner, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < 3 * SEEDS; seed++) {
        for (int wins = 0; wins < 2; wins++) {
            landscape *land = flat(seed / 3, _i, wins ? 0.96 : 1);
            land->disturbance = seed % 3 == 0 ? ramp : seed % 3 == 1 ? speeding_up : slowing_down;
            assert_verdict(run_search(land), wins ? CHALLENGER : BASELINE, false);
        }
    }
}

TEST(a_late_candidate_wins_on_a_gpu_that_slows_down)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        landscape *land = flat(seed, GRIDTUNE_EFFORT_EXHAUSTIVE, 1);
        land->times[20] = 0.97;
        land->disturbance = slowing_down;
        assert_verdict(run_search(land), 20, false);
    }
}

/* The seed chooses one launch, and whether it reads three times too slow or too fast. */
static double one_outlier(const landscape *land, uint32_t candidate, size_t launch, size_t nth)
{
    (void)candidate, (void)nth;
    uint64_t seed = land->problem.seed;
    return launch != seed / 2 ? 1 : seed % 2 ? 3 : 1.0 / 3;
}

LOOP_TEST(no_single_outlier_picks_the_winner, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
        for (int wins = 0; wins < 2; wins++) {
            landscape *land = flat(seed, _i, wins ? 0.95 : 1);
            land->disturbance = one_outlier;
            assert_verdict(run_search(land), wins ? CHALLENGER : BASELINE, false);
        }
    }
}

static double hides_the_best(const landscape *land, uint32_t candidate, size_t launch, size_t nth)
{
    (void)launch;
    return nth == 0 && candidate == best_candidate(land) ? 3 : 1;
}

TEST(an_exhaustive_search_looks_twice_beside_the_leader)
{
    landscape *land = make_landscape(1, 1, 1, 0);
    for (uint32_t c = 0; c < land->problem.candidate_count; c++)
        land->times[c] = 1 + 0.05 * fabs(c - 12.0);
    land->problem.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    land->disturbance = hides_the_best;
    ck_assert_uint_eq(run_search(land).winner, 12);
}

LOOP_TEST(a_search_cut_short_gives_its_best_so_far, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    assert_verdict(run_some(flat(0, _i, 0.5), 0), GT_NO_CANDIDATE, false);
    assert_verdict(run_some(flat(0, _i, 0.5), 1), BASELINE, false);
    for (size_t launches = 2; launches < 100; launches++) {
        assert_verdict(run_some(flat(launches, _i, 0.5), launches), CHALLENGER, false);

        /* The first launch, which is the baseline's, is slow; that is no margin. */
        landscape *land = flat(0, _i, 1);
        land->disturbance = ramp;
        assert_verdict(run_some(land, launches), BASELINE, false);
    }
}

LOOP_TEST(a_rejected_baseline_gives_way_without_a_margin, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    landscape *land = flat(0, _i, 0.995);
    land->noise = 0;
    assert_verdict(run_search(land), BASELINE, false);
    gt_search_reject(land->search, BASELINE);
    assert_verdict(run_search(land), CHALLENGER, false);
}

LOOP_TEST(a_recheck_follows_a_change, GRIDTUNE_EFFORT_QUICK, GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    landscape *land = flat(0, _i, 0.9);
    assert_verdict(run_search(land), CHALLENGER, false);
    size_t before = land->raced[CHALLENGER];
    gt_search_recheck(land->search);
    assert_verdict(gt_search_verdict(land->search), CHALLENGER, false);
    assert_verdict(run_search(land), CHALLENGER, false);
    ck_assert_uint_ge(land->raced[CHALLENGER], before + 3);

    land->times[CHALLENGER] = 1.1;
    gt_search_recheck(land->search);
    assert_verdict(run_search(land), BASELINE, false);
    ck_assert_double_eq_tol(gt_search_summary(land->search, CHALLENGER).median, 1.1, 0.02);
}
