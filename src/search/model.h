/* Predicts the slowness of the candidates in pool from the few that were sampled: a Gaussian
 * process whose Cholesky factor grows by one row a sample. A slot is a place in the pool, and a
 * point is a slot that was sampled. */
#ifndef GT_SEARCH_MODEL_H
#define GT_SEARCH_MODEL_H

#include "search/features.h"

#define GT_MODEL_MAX_POINTS 128

typedef struct gt_model {
    const gt_features *features;
    size_t stride;    /* floats in each row below: one a slot, padded to whole vectors */
    float *positions; /* a row a feature */
    float *factor;    /* a row a point: its covariance with each slot, earlier points removed */
    float *prior;
    float *mean;     /* as of the last fit */
    float *variance; /* up to date without a fit */

    size_t point_count;
    uint32_t slots[GT_MODEL_MAX_POINTS];
    float pivots[GT_MODEL_MAX_POINTS];
} gt_model;

bool gt_model_init(gt_model *model, const gt_features *features, size_t most_slots,
                   size_t most_points);
void gt_model_free(gt_model *model);

/* Starts again with no points, on these candidates. */
void gt_model_reset(gt_model *model, const uint32_t *members, size_t count);

/* Needs no value yet, so that the rest of a batch can keep away from this point. */
void gt_model_add_point(gt_model *model, uint32_t slot);

/* One value a point, in standard deviations. */
void gt_model_fit(gt_model *model, const float *values);

#endif
