/* Tables of winners, faults and trials, for people. */
#ifndef GT_CLI_SHARED_LISTING_H
#define GT_CLI_SHARED_LISTING_H

#include "cli/shared/selection.h"

/* A derived winner is stored under its kernel's symbol, and shown under its signature. Any other
 * name stays as it is. */
const char *cli_name_of(gt_heap *heap, const gt_identity *identity);

/* Those of the winners, and then those of the faults. */
const char **cli_labels_in(gt_heap *heap, const cli_selection *selection, int width);

/* One table for each device. */
void cli_print_winners(FILE *stream, const cli_selection *selection);
void cli_print_faults(FILE *stream, const cli_selection *selection);

/* Every trial, the fastest first and the rejected last, with its figures or the reason. */
void cli_print_trials(FILE *stream, const gt_winner_record *winner);

/* Time over the axes, in at most 24 rows. Nothing if no axis varies or nothing was measured. */
gridtune_status cli_print_chart(FILE *stream, const gt_winner_record *winner);

/* 0 if either time is unknown. */
static inline double cli_speedup(const gt_winner_record *winner)
{
    const double shortest_ms = 1e-12; /* keeps the quotient finite */
    return winner->time_ms > shortest_ms ? winner->baseline_ms / winner->time_ms : 0;
}

static inline bool cli_has_time(const gt_trial_record *trial)
{
    return trial->outcome == GT_TRIAL_MEASURED && trial->time_ms > 0;
}

/* Release 1.0 did not note which trials it compared with the baseline. Its verified winners are
 * those with no such trial and no source. */
bool cli_knows_compared(const gt_winner_record *winner);

/* Whether it was only timed, and so may be wrong. The baseline is what the others must match. */
bool cli_is_uncompared(const gt_winner_record *winner, const gt_trial_record *trial);

#endif
