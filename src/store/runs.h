/* The summary of each program's latest `gridtune run`, as text that the cache does not read. */
#ifndef GT_STORE_RUNS_H
#define GT_STORE_RUNS_H

#include "store/cache.h"

/* Older ones are dropped. */
#define GT_KEPT_RUNS 20

gridtune_status gt_cache_put_run(const char *path, const char *program, const char *device,
                                 const char *summary);

/* The newest first. */
gridtune_status gt_cache_read_runs(const char *path, void (*visit)(void *user, const char *summary),
                                   void *user);

gridtune_status gt_cache_remove_runs(const char *path);

#endif
