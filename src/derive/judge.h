/* Judges a variant by the program's own launches. They are timed in pairs, one of the variant and
 * one of the original in random order, and it is their summed time that counts: a rare costly
 * launch weighs what it costs. */
#ifndef GT_DERIVE_JUDGE_H
#define GT_DERIVE_JUDGE_H

#include <stdbool.h>
#include <stdint.h>

/* Sums over pairs, each weighted by the launches that it stands for. It starts as zeros. */
typedef struct gt_pairs {
    double original_ms, variant_ms, weight;
    double original_squares, variant_squares, products;
    uint64_t count;
} gt_pairs;

void gt_pairs_add(gt_pairs *pairs, double original_ms, double variant_ms, double weight);
void gt_pairs_merge(gt_pairs *pairs, const gt_pairs *more);

enum { GT_LEAST_PAIRS = 3 };

/* The original's time over the variant's. There must be a pair. */
double gt_pairs_gain(const gt_pairs *pairs);

/* The true gain is this close 19 times in 20. Infinite below GT_LEAST_PAIRS. */
double gt_pairs_doubt(const gt_pairs *pairs);

typedef enum gt_judgement { GT_IN_DOUBT, GT_CONFIRMED, GT_WITHDRAWN } gt_judgement;

/* Of a whole run. `unseen_ms` is what a launch saves unless it is timed. */
gt_judgement gt_judge_pairs(const gt_pairs *pairs, double unseen_ms);

/* Notices when a variant that is being served turns slower, however much it has gained before. It
 * starts as zeros, but for the first three. */
typedef struct gt_slowdown_test {
    double unseen_ms;
    double highest_ms; /* the longest that the original is known to take */
    unsigned pairs_owed;

    double surprise_ms; /* a time of the variant that is beyond that, or 0 */

    /* Since the variant was last ahead. */
    double loss_ms, loss_squares, worst_loss_ms;
    gt_pairs losing;
    double longest_original_ms;
    unsigned far_longer; /* launches of the variant, since the original last set that record */
} gt_slowdown_test;

/* For a time of the variant that is in no pair. */
void gt_slowdown_see_alone(gt_slowdown_test *slowdown, double variant_ms);

/* Returns whether the variant has been shown to be slower. */
bool gt_slowdown_see_pair(gt_slowdown_test *slowdown, double original_ms, double variant_ms);

/* Whether every launch should be timed for now. */
bool gt_slowdown_suspects(const gt_slowdown_test *slowdown);

#endif
