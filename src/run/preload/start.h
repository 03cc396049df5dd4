/* Joins this process to its `gridtune run`. */
#ifndef GT_RUN_PRELOAD_START_H
#define GT_RUN_PRELOAD_START_H

#include <stdbool.h>

/* Sets gt_process, once. Returns whether the process takes part. */
bool gt_process_start(void);

#endif
