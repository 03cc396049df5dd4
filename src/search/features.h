/* Describes a candidate to the model: where it lies on each axis, and on a few quantities that the
 * standard axes imply, such as the threads that it gives each SM. */
#ifndef GT_SEARCH_FEATURES_H
#define GT_SEARCH_FEATURES_H

#include "search/search.h"

#define GT_MAX_FEATURES (GT_SEARCH_MAX_AXES + 3)

/* Two candidates that are a distance d apart on one feature, and alike in the others, have times
 * that correlate by 1 if d is 0, and otherwise by far + near / (1 + d * d). */
typedef struct gt_correlation {
    float far;
    float near;
} gt_correlation;

typedef struct gt_features {
    const gt_search_problem *problem;
    int block[3]; /* the standard axes' indices, or -1 */
    int grid_multiple;
    int y_split;
    bool are_builds; /* each candidate is a build of its own */
    size_t count;
    uint8_t source[GT_MAX_FEATURES]; /* an axis, or one of the derived quantities */
    gt_correlation correlation[GT_MAX_FEATURES];
} gt_features;

void gt_features_init(gt_features *features, const gt_search_problem *problem);

/* Fills in one position a feature. Returns how slow the candidate is expected to be before any
 * sample, in standard deviations. */
float gt_features_describe(const gt_features *features, uint32_t candidate, float *positions);

#endif
