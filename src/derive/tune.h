/* Finds and stores the fastest derived variant for a captured launch. */
#ifndef GT_DERIVE_TUNE_H
#define GT_DERIVE_TUNE_H

#include "capture/worker.h"
#include "derive/provider.h"
#include "engine/loop.h"

typedef struct gt_derivation {
    gridtune *tuner;
    gt_identity identity;      /* from gt_derived_identity */
    gt_derived_kernel *source; /* open, with what varies noted in its conditions */
    gt_worker *worker;         /* new, for a capture with the kernel's own arguments */
    gridtune_effort effort;
    double budget_ms;

    /* As the loop's. */
    int (*cancel)(void *user);
    void (*progress)(void *user, const gt_loop *loop);
    void *user;
} gt_derivation;

/* First searches the launch shapes, which share a few builds, and then the register bounds of the
 * fastest shapes. The record, with its code, lives in the source's heap. If the original wins it
 * has no code, and if the timings were too noisy it is not stored. Nor is an unfinished one that
 * gains no more than the stored winner. */
gridtune_status gt_derive(const gt_derivation *derivation, gt_winner_record *record);

#endif
