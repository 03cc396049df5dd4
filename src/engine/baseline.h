/* Compares single candidates with the baseline, by samples that the search never sees. */
#ifndef GT_ENGINE_BASELINE_H
#define GT_ENGINE_BASELINE_H

#include "engine/loop.h"

/* Whether the candidate is faster by the margin that displaces the baseline. */
gridtune_status gt_beats_baseline(gt_loop *loop, uint32_t candidate, bool *wins);

/* Candidates are timed with their data in the L2 cache, where the program's launches may not find
 * it. Unless the kernel's flags say which state applies, this replaces a winner that loses to the
 * baseline in a cold cache by the fastest verified one that does not. */
gridtune_status gt_avoid_cold_loss(gt_loop *loop);

/* After the loop: its winner's time in a cold cache, and that of `baseline`, which is sampled if
 * the check above has not done so. Zeros if no check was made. */
gridtune_status gt_time_cold(gt_loop *loop, uint32_t baseline, gt_cold_times *times);

#endif
