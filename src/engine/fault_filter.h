/* Skips candidates that are likely to fault like others did. */
#ifndef GT_ENGINE_FAULT_FILTER_H
#define GT_ENGINE_FAULT_FILTER_H

#include "engine/problem.h"

/* From the build's faults in earlier tunes. In a worker only those very candidates are skipped.
 * Otherwise each fault costs the program a start, so more is skipped after each. */
void gt_skip_stored_faults(gt_problem *problem, uint32_t build);

/* After a fault or a time-out in a worker. Each costs a new process, so a block or a build that has
 * only ever failed is given up. */
void gt_skip_after_fault(gt_problem *problem, uint32_t failed);

#endif
