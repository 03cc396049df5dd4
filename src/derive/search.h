/* The search among the derived variants of one launch. */
#ifndef GT_DERIVE_SEARCH_H
#define GT_DERIVE_SEARCH_H

#include "capture/worker.h"
#include "derive/provider.h"
#include "derive/tune.h"

/* Each lives in the kernel's heap and lacks its identity. One that was not found has no `config`.
 */
typedef struct gt_found_variants {
    gt_winner_record winner, rival;
} gt_found_variants;

/* First searches the launch shapes, which share a few builds, and then applies the passes for
 * finalists to the fastest. A long launch does both on some of its blocks. `seed` is NULL, or a
 * configuration to try first. */
gridtune_status gt_search_variants(const gt_derivation *given, gt_derived_kernel *kernel,
                                   gt_worker *worker, const char *seed, gt_found_variants *found);

#endif
