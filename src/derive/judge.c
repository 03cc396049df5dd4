#include "derive/judge.h"

#include <math.h>

/* Events add a little to both times, so the program's own launches need show less than a trial. */
#define LEAST_GAIN 1.01

/* Less than this is the noise of one timed launch. */
#define NOISE_MS 0.005
#define NOISE_SHARE 0.02

/* A loss must reach so many times that noise, and so many deviations of a sum of random signs. */
#define LOSS_IN_NOISES 4
#define LOSS_IN_DEVIATIONS 2

enum { ENOUGH_PAIRS = 64, PAIRS_FOR_A_SURPRISE = 8, ENOUGH_FAR_LONGER = 5 };

void gt_pairs_add(gt_pairs *pairs, double original_ms, double variant_ms, double weight)
{
    double original = original_ms * weight, variant = variant_ms * weight;
    gt_pairs_merge(pairs, &(gt_pairs){original, variant, weight, original * original,
                                      variant * variant, original * variant, 1});
}

void gt_pairs_merge(gt_pairs *pairs, const gt_pairs *more)
{
    pairs->original_ms += more->original_ms;
    pairs->variant_ms += more->variant_ms;
    pairs->weight += more->weight;
    pairs->original_squares += more->original_squares;
    pairs->variant_squares += more->variant_squares;
    pairs->products += more->products;
    pairs->count += more->count;
}

double gt_pairs_gain(const gt_pairs *pairs)
{
    return pairs->original_ms / pairs->variant_ms;
}

/* The standard error of a ratio, times a fit to Student's t. */
double gt_pairs_doubt(const gt_pairs *pairs)
{
    if (pairs->count < GT_LEAST_PAIRS)
        return INFINITY;
    double gain = gt_pairs_gain(pairs), freedom = (double)pairs->count - 1;
    double residual =
        pairs->original_squares - 2 * gain * pairs->products + gain * gain * pairs->variant_squares;
    double student = 1.96 + 2.4 / freedom + 4.4 / (freedom * freedom);
    return student * sqrt(fmax(residual, 0) * (freedom + 1) / freedom) / pairs->variant_ms;
}

/* What many pairs leave in doubt is judged by the sums themselves. */
gt_judgement gt_judge_pairs(const gt_pairs *pairs, double unseen_ms)
{
    if (!pairs->count)
        return GT_IN_DOUBT;
    double gain = gt_pairs_gain(pairs) + unseen_ms * pairs->weight / pairs->variant_ms;
    double doubt = pairs->count < ENOUGH_PAIRS ? gt_pairs_doubt(pairs) : 0;
    if (gain >= LEAST_GAIN && gain - doubt > 1)
        return GT_CONFIRMED;
    return gain + doubt < LEAST_GAIN ? GT_WITHDRAWN : GT_IN_DOUBT;
}

static double noise_of(double ms)
{
    return NOISE_MS + NOISE_SHARE * ms;
}

void gt_slowdown_see_alone(gt_slowdown_test *slowdown, double variant_ms)
{
    if (slowdown->surprise_ms > 0 ||
        variant_ms < slowdown->highest_ms + noise_of(slowdown->highest_ms))
        return;
    slowdown->surprise_ms = variant_ms;
    slowdown->pairs_owed = PAIRS_FOR_A_SURPRISE;
}

/* A later time is a surprise only if it is a quarter longer, which bounds the extra pairs. */
static void settle_surprise(gt_slowdown_test *slowdown, double original_ms)
{
    slowdown->highest_ms = fmax(slowdown->highest_ms, original_ms);
    slowdown->pairs_owed -= slowdown->pairs_owed > 0;
    if (slowdown->surprise_ms == 0 ||
        (slowdown->pairs_owed && slowdown->highest_ms < slowdown->surprise_ms))
        return;
    slowdown->highest_ms = fmax(slowdown->highest_ms, 1.25 * slowdown->surprise_ms);
    slowdown->surprise_ms = 0;
    slowdown->pairs_owed = 0;
}

static double losing_noise(const gt_slowdown_test *slowdown)
{
    return noise_of(slowdown->losing.original_ms / (double)slowdown->losing.count);
}

/* Where costly launches cannot be paired with their like, they swing the sum both ways. But it is
 * as unlikely by chance that the five longest are all the variant's. */
static bool has_longest(gt_slowdown_test *slowdown, double original_ms, double variant_ms)
{
    if (original_ms > slowdown->longest_original_ms + noise_of(original_ms)) {
        slowdown->longest_original_ms = original_ms;
        slowdown->far_longer = 0;
    }
    slowdown->far_longer += variant_ms > 2 * slowdown->longest_original_ms + NOISE_MS;
    return slowdown->far_longer >= ENOUGH_FAR_LONGER;
}

/* A cumulative sum that restarts at zero. If the two are equally fast, the random order gives each
 * difference a random sign, whatever the launches cost. One stall alone never decides. */
bool gt_slowdown_see_pair(gt_slowdown_test *slowdown, double original_ms, double variant_ms)
{
    settle_surprise(slowdown, original_ms);
    double loss_ms = variant_ms - slowdown->unseen_ms - original_ms;
    slowdown->loss_ms += loss_ms;
    slowdown->loss_squares += loss_ms * loss_ms;
    slowdown->worst_loss_ms = fmax(slowdown->worst_loss_ms, loss_ms);
    gt_pairs_add(&slowdown->losing, original_ms, variant_ms, 1);
    bool has_enough = slowdown->losing.count >= ENOUGH_PAIRS;
    bool is_beyond_chance = has_longest(slowdown, original_ms, variant_ms) ||
                            slowdown->loss_ms > LOSS_IN_DEVIATIONS * sqrt(slowdown->loss_squares);
    if (slowdown->loss_ms - slowdown->worst_loss_ms > LOSS_IN_NOISES * losing_noise(slowdown) &&
        (has_enough || is_beyond_chance))
        return true;
    if (slowdown->loss_ms <= 0 || has_enough) {
        slowdown->loss_ms = slowdown->loss_squares = slowdown->worst_loss_ms = 0;
        slowdown->losing = (gt_pairs){0};
        slowdown->longest_original_ms = 0;
        slowdown->far_longer = 0;
    }
    return false;
}

bool gt_slowdown_suspects(const gt_slowdown_test *slowdown)
{
    return slowdown->pairs_owed ||
           (slowdown->losing.count && slowdown->loss_ms > losing_noise(slowdown));
}
