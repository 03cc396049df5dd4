/* Which launches are captured, and what varies between them. */
#ifndef GT_RUN_PRELOAD_CAPTURES_H
#define GT_RUN_PRELOAD_CAPTURES_H

#include "run/preload/watch.h"

/* Before a launch that a variant could be made for, with the row's lock. `entry` may be NULL. */
void gt_capture_if_due(gt_watched *watched, const gt_derived_entry *entry, const gt_launch *launch);

#endif
