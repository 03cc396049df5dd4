/* When to derive variants, and when one is worth serving. Every entry point asks here, so a stored
 * winner means the same whoever made it. */
#ifndef GT_DERIVE_POLICY_H
#define GT_DERIVE_POLICY_H

#include "store/cache.h"

/* A launch takes the host about this long, so a shorter kernel waits for the host. */
#define GT_LAUNCH_MS 0.004

/* What overlapping may save a launch. */
#define GT_OVERLAP_MS 0.001

enum {
    /* Launches that a winner's constants must fail to suit before it is derived again without those
     * that changed. */
    GT_MISMATCHES_TO_DERIVE_AGAIN = 32,
    GT_CONFIRMING_PAIRS = 64
};

/* Whether it has a variant that may be served. `winner` may be NULL here and below. */
bool gt_is_servable(const gt_winner_record *winner);

/* Whether a search with this effort and budget could improve on the winner. */
bool gt_needs_deriving(const gt_winner_record *winner, gridtune_effort effort, double budget_ms);

/* Whether a finished search's winner is stored in place of the known one. */
bool gt_is_worth_storing(const gt_winner_record *found, const gt_winner_record *known);

/* Whether a variant that overlaps is worth serving even if its trial shows no gain. */
bool gt_gains_by_overlapping(double original_ms);

bool gt_is_worth_serving(double original_ms, double variant_ms, bool overlaps);
bool gt_constants_pay(double general_ms, double specialised_ms);

/* The number of the launch at which loading the winner's variants has come to pay. */
uint16_t gt_first_launch_to_serve(const gt_winner_record *winner);

/* An event before a launch keeps it from overlapping. So a winner that may owe its gain to that is
 * confirmed on runs of launches. */
bool gt_is_confirmed_on_runs(const gt_winner_record *winner, bool overlaps);

typedef enum gt_judgement { GT_IN_DOUBT, GT_CONFIRMED, GT_WITHDRAWN } gt_judgement;

/* From the gains of up to GT_CONFIRMING_PAIRS pairs of the program's own launches, which it sorts.
 */
gt_judgement gt_judge_gains(double *gains, size_t count, double *gain);

#endif
