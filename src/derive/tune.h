/* The one way to derive: finds and stores the fastest variant of a captured launch. */
#ifndef GT_DERIVE_TUNE_H
#define GT_DERIVE_TUNE_H

#include "capture/file.h"
#include "engine/loop.h"
#include "ptx/derivable.h"

typedef struct gt_derivation {
    gridtune *tuner;
    const gt_device *device; /* NULL for the first GPU */

    /* The launch is that of a capture's file, if there is a path. */
    const char *path;
    /* Otherwise it is described here. It is in `capture`, or with NULL is captured now from the
     * `function` of this process, which has not been launched yet. */
    const char *symbol;
    gt_span image;
    const char *ptx;             /* NULL if the image has it */
    const gt_identity *identity; /* NULL, or as gt_derived_identity has given it */
    const gt_launch *launch;
    const gt_varying *varying; /* may be NULL */
    const gt_capture *capture;
    cudaKernel_t function;
    unsigned flags; /* of a descriptor: how its buffers are found, timed and compared */

    uint64_t launches;        /* that it stands for, or 0 */
    bool is_mostly_in_graphs; /* where launches do not overlap */
    double launch_ms;         /* about how long the original takes, or 0 */

    /* NULL, or the configuration that won on another launch. If it is not slower than the original
     * on this one too, nothing is found. Otherwise this launch's winner replaces it. */
    const char *earlier_winner;
    gt_contents *rival; /* NULL, or gets a finalist that was about as fast as the winner */

    gridtune_effort effort;
    double budget_ms;
    int (*cancel)(void *user); /* these three are as the loop's */
    void (*progress)(void *user, const gt_loop *loop);
    /* May be NULL. It comes once the first builds are compiled, and before the GPU is needed. It
     * gives the budget from then on, or 0 to give up. */
    double (*await_turn)(void *user);
    void *user;
} gt_derivation;

/* The status of a search whose timings were too noisy to rank the variants. It may be retried. */
#define GT_TOO_NOISY GRIDTUNE_ERROR_NOT_TUNED

/* Adds the winner to `found`, with its code; it has none if the original won. A kernel that allows
 * no variant is GRIDTUNE_ERROR_ILLEGAL. */
gridtune_status gt_derive(const gt_derivation *derivation, gt_contents *found);

/* The analysis that gt_derive starts with, and its refusal. */
gridtune_status gt_derivable_of(gt_heap *heap, const gt_code *code, const char *symbol,
                                gt_derivable *derivable);

#endif
