/* Online tuning: the search's samples come from the program's own launches. */
#ifndef GT_ENGINE_ONLINE_ONLINE_H
#define GT_ENGINE_ONLINE_ONLINE_H

#include "handle/kernel.h"

typedef enum gt_launched_by { GT_WE_LAUNCH, GT_PROGRAM_LAUNCHES } gt_launched_by;

/* Whether this launch is to be timed. If so, the plan is filled in, its first event is queued, and
 * gt_online_end must follow. Never waits. */
bool gt_online_begin(gridtune_kernel *kernel, const gridtune_call *call, gridtune_plan *plan,
                     gt_launched_by by);
void gt_online_end(const gridtune_call *call, gridtune_plan *plan, bool launched);

/* Writes what has been learnt since the last flush. */
gridtune_status gt_online_flush(gridtune_kernel *kernel);
void gt_online_free(gridtune_kernel *kernel);

#endif
