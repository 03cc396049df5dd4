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

void gt_vigil_see_alone(gt_vigil *vigil, double variant_ms)
{
    if (vigil->surprise_ms > 0 || variant_ms < vigil->highest_ms + noise_of(vigil->highest_ms))
        return;
    vigil->surprise_ms = variant_ms;
    vigil->pairs_owed = PAIRS_FOR_A_SURPRISE;
}

/* The next must be a quarter longer, so a program can give only so many. */
static void settle_surprise(gt_vigil *vigil, double original_ms)
{
    vigil->highest_ms = fmax(vigil->highest_ms, original_ms);
    vigil->pairs_owed -= vigil->pairs_owed > 0;
    if (vigil->surprise_ms == 0 || (vigil->pairs_owed && vigil->highest_ms < vigil->surprise_ms))
        return;
    vigil->highest_ms = fmax(vigil->highest_ms, 1.25 * vigil->surprise_ms);
    vigil->surprise_ms = 0;
    vigil->pairs_owed = 0;
}

static double losing_noise(const gt_vigil *vigil)
{
    return noise_of(vigil->losing.original_ms / (double)vigil->losing.count);
}

/* Where costly launches cannot be paired with their like, they swing the sum both ways. But it is
 * as unlikely by chance that the five longest are all the variant's. */
static bool has_longest(gt_vigil *vigil, double original_ms, double variant_ms)
{
    if (original_ms > vigil->longest_original_ms + noise_of(original_ms)) {
        vigil->longest_original_ms = original_ms;
        vigil->far_longer = 0;
    }
    vigil->far_longer += variant_ms > 2 * vigil->longest_original_ms + NOISE_MS;
    return vigil->far_longer >= ENOUGH_FAR_LONGER;
}

/* A cumulative sum that restarts at zero. If the two are equally fast, the random order gives each
 * difference a random sign, whatever the launches cost. One stall alone never decides. */
bool gt_vigil_see_pair(gt_vigil *vigil, double original_ms, double variant_ms)
{
    settle_surprise(vigil, original_ms);
    double loss_ms = variant_ms - vigil->unseen_ms - original_ms;
    vigil->loss_ms += loss_ms;
    vigil->loss_squares += loss_ms * loss_ms;
    vigil->worst_loss_ms = fmax(vigil->worst_loss_ms, loss_ms);
    gt_pairs_add(&vigil->losing, original_ms, variant_ms, 1);
    bool has_enough = vigil->losing.count >= ENOUGH_PAIRS;
    bool is_beyond_chance = has_longest(vigil, original_ms, variant_ms) ||
                            vigil->loss_ms > LOSS_IN_DEVIATIONS * sqrt(vigil->loss_squares);
    if (vigil->loss_ms - vigil->worst_loss_ms > LOSS_IN_NOISES * losing_noise(vigil) &&
        (has_enough || is_beyond_chance))
        return true;
    if (vigil->loss_ms <= 0 || has_enough) {
        vigil->loss_ms = vigil->loss_squares = vigil->worst_loss_ms = 0;
        vigil->losing = (gt_pairs){0};
        vigil->longest_original_ms = 0;
        vigil->far_longer = 0;
    }
    return false;
}

bool gt_vigil_suspects(const gt_vigil *vigil)
{
    return vigil->pairs_owed || (vigil->losing.count && vigil->loss_ms > losing_noise(vigil));
}
