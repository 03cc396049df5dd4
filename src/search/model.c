#include "search/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The loops over slots are all of the search's CPU time, and -O2 does not vectorize them. */
typedef float lanes __attribute__((vector_size(16), may_alias));
typedef int32_t lane_mask __attribute__((vector_size(16)));
#define LANES (sizeof(lanes) / sizeof(float))

#define NOISE 0.1f /* the variance that no feature explains */

bool gt_model_init(gt_model *model, const gt_features *features, size_t most_slots,
                   size_t most_points)
{
    size_t stride = (most_slots + LANES - 1) / LANES * LANES;
    size_t cleared = (3 + features->count) * stride;
    float *rows = aligned_alloc(sizeof(lanes), (cleared + most_points * stride) * sizeof *rows);
    if (!rows)
        return false;
    memset(rows, 0, cleared * sizeof *rows);
    *model = (gt_model){
        .features = features,
        .stride = stride,
        .prior = rows,
        .mean = rows + stride,
        .variance = rows + 2 * stride,
        .positions = rows + 3 * stride,
        .factor = rows + cleared,
    };
    return true;
}

void gt_model_free(gt_model *model)
{
    free(model->prior);
}

void gt_model_reset(gt_model *model, const uint32_t *members, size_t count)
{
    model->point_count = 0;
    for (size_t slot = 0; slot < count; slot++) {
        float positions[GT_MAX_FEATURES];
        model->prior[slot] = gt_features_describe(model->features, members[slot], positions);
        model->variance[slot] = 1;
        for (size_t t = 0; t < model->features->count; t++)
            model->positions[t * model->stride + slot] = positions[t];
    }
}

static void fill_covariance(const gt_model *model, uint32_t slot, lanes *row)
{
    size_t width = model->stride / LANES;
    for (size_t i = 0; i < width; i++)
        row[i] = (lanes){1, 1, 1, 1};
    for (size_t t = 0; t < model->features->count; t++) {
        gt_correlation correlation = model->features->correlation[t];
        const lanes *positions = (const lanes *)(model->positions + t * model->stride);
        float here = model->positions[t * model->stride + slot];
        lanes own = (lanes){1, 1, 1, 1} - correlation.far - correlation.near;
        for (size_t i = 0; i < width; i++) {
            lanes distance = positions[i] - here;
            lanes if_same = (lanes)((lane_mask)own & (distance == 0));
            row[i] *= correlation.far + correlation.near / (1 + distance * distance) + if_same;
        }
    }
}

/* Adds the first `count` rows of the factor to `sum`, each times its weight. Four at a time, which
 * halves the memory traffic. */
static void add_rows(const gt_model *model, const float *weights, size_t count, lanes *sum)
{
    size_t width = model->stride / LANES;
    const lanes *rows = (const lanes *)model->factor;
    size_t p = 0;
    for (; p + 4 <= count; p += 4, rows += 4 * width) {
        float a = weights[p], b = weights[p + 1], c = weights[p + 2], d = weights[p + 3];
        for (size_t i = 0; i < width; i++)
            sum[i] += (a * rows[i] + b * rows[width + i]) +
                      (c * rows[2 * width + i] + d * rows[3 * width + i]);
    }
    for (; p < count; p++, rows += width)
        for (size_t i = 0; i < width; i++)
            sum[i] += weights[p] * rows[i];
}

void gt_model_add_point(gt_model *model, uint32_t slot)
{
    size_t point = model->point_count++;
    lanes *row = (lanes *)(model->factor + point * model->stride);
    float weights[GT_MODEL_MAX_POINTS];
    for (size_t p = 0; p < point; p++)
        weights[p] = -model->factor[p * model->stride + slot];
    fill_covariance(model, slot, row);
    add_rows(model, weights, point, row);

    model->slots[point] = slot;
    model->pivots[point] = sqrtf(fmaxf(model->variance[slot], 0) + NOISE);
    float scale = 1 / model->pivots[point];
    lanes *variance = (lanes *)model->variance;
    for (size_t i = 0; i < model->stride / LANES; i++) {
        row[i] *= scale;
        variance[i] -= row[i] * row[i];
    }
}

void gt_model_fit(gt_model *model, const float *values)
{
    float weights[GT_MODEL_MAX_POINTS];
    for (size_t p = 0; p < model->point_count; p++)
        weights[p] = values[p] - model->prior[model->slots[p]];
    for (size_t p = 0; p < model->point_count; p++) {
        const float *row = model->factor + p * model->stride;
        weights[p] /= model->pivots[p];
        for (size_t later = p + 1; later < model->point_count; later++)
            weights[later] -= weights[p] * row[model->slots[later]];
    }
    memcpy(model->mean, model->prior, model->stride * sizeof *model->mean);
    add_rows(model, weights, model->point_count, (lanes *)model->mean);
}
