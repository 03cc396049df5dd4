/* Shows that a kernel's variants will round as its running code does. docs/derived.md has the
 * reasoning, and ptx/exact.h the guess that is checked here. */
#ifndef GT_DERIVE_PROOF_H
#define GT_DERIVE_PROOF_H

#include "capture/worker.h"
#include "derive/provider.h"

/* Starts with gt_prove_origin, and settles the occasion's `is_unfused`. Without a proof it is
 * GRIDTUNE_ERROR_ILLEGAL, with the reason. The worker is needed only where the driver has to
 * compile. */
gridtune_status gt_prove_rounding(gt_derived_kernel *kernel, gt_worker *worker);

#endif
