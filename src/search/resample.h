/* Second samples for candidates whose first may have been taken at another clock speed.
 *
 * The two earliest contenders are sampled again. If their times have moved, the others follow in
 * order, until theirs no longer do. The GPU may still be drifting meanwhile, so the first contender
 * becomes a reference at both ends of each batch, and the resamples are ranked relative to it. */
#ifndef GT_SEARCH_RESAMPLE_H
#define GT_SEARCH_RESAMPLE_H

#include "search/history.h"

#define GT_RESAMPLE_MAX_BATCH 64

/* Starts as all zeros. */
typedef struct gt_resample {
    uint32_t place; /* in the history's `asked` */
    uint32_t last[GT_RESAMPLE_MAX_BATCH];
    double before[GT_RESAMPLE_MAX_BATCH]; /* their log times before that batch */
    size_t last_count;
    size_t batches;
    bool settled;

    double direction; /* 1 if the GPU has slowed down, -1 if it has sped up */
    uint32_t reference;
    double reference_first; /* its log time when it became the reference, less the drift then */
} gt_resample;

/* `batch` has room for two more than there are candidates. Returns its size, or 0 once times have
 * stopped moving. */
size_t gt_resample_next(gt_resample *resample, gt_history *history, uint32_t *batch);

#endif
