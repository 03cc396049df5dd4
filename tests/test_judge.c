/* The judgement of a variant by a program's own launches, on times that are made up. */
#include "support/testing.h"

#include "base/random.h"
#include "derive/judge.h"

#include <math.h>

static uint64_t seed = 1;

static double noisy(double ms, double share)
{
    return ms * (1 + share * (2 * gt_random_unit(&seed) - 1));
}

static gt_pairs steady_pairs(int count, double original_ms, double variant_ms, double noise)
{
    gt_pairs pairs = {0};
    for (int i = 0; i < count; i++)
        gt_pairs_add(&pairs, noisy(original_ms, noise), noisy(variant_ms, noise), 1);
    return pairs;
}

static gt_judgement judged(gt_pairs pairs, double unseen_ms)
{
    return gt_judge_pairs(&pairs, unseen_ms);
}

TEST(a_clear_case_takes_three_pairs_and_a_close_one_more)
{
    ck_assert_int_eq(judged((gt_pairs){0}, 0), GT_IN_DOUBT);
    ck_assert_int_eq(judged(steady_pairs(2, 2, 1, 0), 0), GT_IN_DOUBT);
    ck_assert_int_eq(judged(steady_pairs(3, 2, 1, 0.02), 0), GT_CONFIRMED);
    ck_assert_int_eq(judged(steady_pairs(3, 1, 2, 0.02), 0), GT_WITHDRAWN);
    ck_assert_int_eq(judged(steady_pairs(4, 1.03, 1, 0.2), 0), GT_IN_DOUBT);
    ck_assert_int_eq(judged(steady_pairs(2000, 1.03, 1, 0.2), 0), GT_CONFIRMED);
    ck_assert_int_eq(judged(steady_pairs(64, 1.005, 1, 0), 0), GT_WITHDRAWN);
}

TEST(a_rare_costly_launch_weighs_what_it_costs)
{
    gt_pairs pairs = steady_pairs(80, 0.016, 0.01, 0), costly = steady_pairs(20, 1, 1.1, 0);
    ck_assert_int_eq(judged(pairs, 0), GT_CONFIRMED);
    gt_pairs_merge(&pairs, &costly);
    ck_assert_double_eq_tol(gt_pairs_gain(&pairs), 21.28 / 22.8, 1e-9);
    ck_assert_int_eq(judged(pairs, 0), GT_WITHDRAWN);
}

TEST(what_timing_hides_counts_for_the_variant)
{
    ck_assert_int_eq(judged(steady_pairs(64, 0.005, 0.005, 0), 0), GT_WITHDRAWN);
    ck_assert_int_eq(judged(steady_pairs(64, 0.005, 0.005, 0), 0.0005), GT_CONFIRMED);
    ck_assert_int_eq(judged(steady_pairs(64, 0.005, 0.006, 0), 0.0005), GT_WITHDRAWN);
}

LOOP_TEST(the_doubt_covers_the_true_gain_19_times_in_20, 3, 9)
{
    enum { TRIES = 4000 };
    int covered = 0;
    for (int i = 0; i < TRIES; i++) {
        gt_pairs pairs = steady_pairs(_i, 1.2, 1, 0.05);
        covered += fabs(gt_pairs_gain(&pairs) - 1.2) <= gt_pairs_doubt(&pairs);
    }
    ck_assert_double_eq_tol((double)covered / TRIES, 0.95, 0.02);
}

TEST(a_variant_that_turns_slower_is_noticed_however_much_it_has_gained)
{
    gt_slowdown_test slowdown = {.highest_ms = 1};
    for (int i = 0; i < 1000; i++)
        ck_assert(!gt_slowdown_see_pair(&slowdown, 1, 0.5) && !gt_slowdown_suspects(&slowdown));
    int pairs = 1;
    for (; !gt_slowdown_see_pair(&slowdown, 1, 1.05); pairs++)
        ck_assert(gt_slowdown_suspects(&slowdown));
    ck_assert_int_le(pairs, 5);
}

TEST(neither_noise_nor_a_stall_now_and_then_ends_a_variant_that_gains)
{
    gt_slowdown_test lengthy = {.highest_ms = 1},
                     brief = {.unseen_ms = 0.0005, .highest_ms = 0.005};
    for (int i = 0; i < 100000; i++) {
        double stall_ms = i % 1000 == 0 ? 5 : 0;
        if (gt_slowdown_see_pair(&lengthy, noisy(1.05, 0.04), noisy(1, 0.04) + stall_ms) ||
            gt_slowdown_see_pair(&brief, noisy(0.005, 0.3), noisy(0.005, 0.3) + stall_ms))
            ck_abort_msg("at pair %d", i);
    }
}

TEST(a_launch_that_takes_longer_than_the_original_ever_has_asks_for_pairs)
{
    gt_slowdown_test slowdown = {.highest_ms = 1};
    gt_slowdown_see_alone(&slowdown, 0.99);
    ck_assert(!gt_slowdown_suspects(&slowdown));
    gt_slowdown_see_alone(&slowdown, 3);
    gt_slowdown_see_pair(&slowdown, 1, 0.5);
    ck_assert(gt_slowdown_suspects(&slowdown));
    gt_slowdown_see_pair(&slowdown, 6, 3);
    gt_slowdown_see_alone(&slowdown, 3);
    ck_assert(!gt_slowdown_suspects(&slowdown));
}
