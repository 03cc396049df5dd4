/* The search among the derived variants of one launch. */
#ifndef GT_DERIVE_SEARCH_H
#define GT_DERIVE_SEARCH_H

#include "capture/worker.h"
#include "derive/provider.h"
#include "derive/tune.h"

/* First searches the launch shapes, which share a few builds, and then applies the passes for
 * finalists to the fastest. `seed` is NULL, or a configuration to try first. The record lives in
 * the kernel's heap, and lacks its identity. */
gridtune_status gt_search_variants(const gt_derivation *given, gt_derived_kernel *kernel,
                                   gt_worker *worker, const char *seed, gt_winner_record *record);

#endif
