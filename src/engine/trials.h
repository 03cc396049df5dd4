/* Hands a winner's trials to the program's `trial` callback, if it has one. */
#ifndef GT_ENGINE_TRIALS_H
#define GT_ENGINE_TRIALS_H

#include "handle/kernel.h"

void gt_report_trials(const gridtune_tune_options *options, const gt_winner_record *winner);

/* Those that the caches hold for the key's winner, which may be none. */
gridtune_status gt_report_stored_trials(const gridtune_tune_options *options,
                                        gridtune_kernel *kernel, const gt_key *key,
                                        const gridtune_config *winner);

#endif
