/* Finds a process that has loaded the driver past the run's folder, and says why. */
#ifndef GT_RUN_BYPASS_H
#define GT_RUN_BYPASS_H

#include "run/folder.h"
#include "run/rpath.h"

/* Whether preloading the folder's library gets in front of the driver that this finds. */
bool gt_can_preload(const gt_run_folder *folder, const gt_rpath *rpath);

/* The cause and its remedy, for a DT_RPATH that has found a driver. */
const char *gt_explain_rpath(gt_heap *heap, const gt_run_folder *folder, const gt_rpath *rpath);

/* The same for this process or one that it has started, as they are now. NULL if there is none. */
const char *gt_find_bypass(gt_heap *heap, const gt_run_folder *folder, pid_t process);

#endif
