#include "search/features.h"

#include <math.h>
#include <string.h>

/* Derived features: threads a block, threads an SM, and the share of the GPU in use. */
enum { THREADS = GT_SEARCH_MAX_AXES, LOAD, BUSY };

/* A typical SM. These only shape the prior, which the samples overrule. */
#define WARP 32.0
#define SM_THREADS 2048.0
#define SM_SCHEDULERS 4.0
#define SM_BLOCKS 32.0
#define COVERING_MULTIPLE 64.0 /* what a covering grid is taken to be */
#define COVERING_SPLIT 512.0

/* The constants from here on are rounded from a fit to recorded sweeps. Regret changes little
 * around them. */
static const gt_correlation unordered_axis = {0.45f, 0};
static const gt_correlation ordered_axis = {0.45f, 0.25f};
static const gt_correlation unordered_parameter = {0.6f, 0};
static const gt_correlation ordered_parameter = {0.4f, 0.4f};
static const gt_correlation derived_feature = {0.6f, 0.4f};

/* Distances: from end to end of an axis, and from an idle GPU to a full one. Twice the threads are
 * a distance of 1. */
#define ORDERED_LENGTH 1.5
#define BUSY_LENGTH 6.0

/* How much faster a candidate is expected to be, in standard deviations. */
#define PER_LOG_BUSY 0.4
#define PER_BLOCK_DOUBLING 0.15
#define PER_SPLIT_DOUBLING 0.07
#define IF_POWER_OF_TWO 0.4
#define IF_EVEN_WARPS                                                                              \
    0.5 /* the block gives each of an SM's schedulers the same number of warps                     \
         */

static int find_axis(const gt_search_problem *problem, const char *name)
{
    for (size_t axis = 0; axis < problem->axis_count; axis++)
        if (problem->axes[axis].values && strcmp(problem->axes[axis].name, name) == 0)
            return (int)axis;
    return -1;
}

static bool varies(const gt_features *features, int axis)
{
    return axis >= 0 && features->problem->axes[axis].count > 1;
}

static bool is_ordered(const gt_search_axis *axis)
{
    return axis->values && axis->count > 2;
}

static void add_feature(gt_features *features, size_t source, gt_correlation correlation)
{
    features->source[features->count] = (uint8_t)source;
    features->correlation[features->count++] = correlation;
}

void gt_features_init(gt_features *features, const gt_search_problem *problem)
{
    *features = (gt_features){
        .problem = problem,
        .block = {find_axis(problem, "block_size_x"), find_axis(problem, "block_size_y"),
                  find_axis(problem, "block_size_z")},
        .grid_multiple = find_axis(problem, "grid_multiple"),
        .y_split = find_axis(problem, "y_split"),
        .are_builds = problem->builds.count >= problem->candidate_count,
    };
    for (size_t axis = 0; axis < problem->axis_count; axis++) {
        if (is_ordered(&problem->axes[axis]))
            add_feature(features, axis, features->are_builds ? ordered_parameter : ordered_axis);
        else if (varies(features, (int)axis))
            add_feature(features, axis,
                        features->are_builds ? unordered_parameter : unordered_axis);
    }

    int sides = 0;
    for (size_t side = 0; side < 3; side++)
        sides += varies(features, features->block[side]);
    if (sides)
        add_feature(features, THREADS, derived_feature);
    if (sides && (varies(features, features->grid_multiple) || varies(features, features->y_split)))
        add_feature(features, LOAD, derived_feature);
    if (sides || problem->promise)
        add_feature(features, BUSY, derived_feature);
}

static uint32_t index_on(const gt_features *features, uint32_t candidate, size_t axis)
{
    return features->problem->coordinates[candidate * features->problem->axis_count + axis];
}

/* At least 1, or `otherwise`: for an axis that is absent, and for a 0 that means covering. */
static double value_on(const gt_features *features, uint32_t candidate, int axis, double otherwise)
{
    if (axis < 0)
        return otherwise;
    double value =
        features->problem->axes[axis].values[index_on(features, candidate, (size_t)axis)];
    return value >= 1 ? fmin(value, UINT32_MAX) : otherwise;
}

static double position_on(const gt_features *features, uint32_t candidate, size_t axis)
{
    const gt_search_axis *line = &features->problem->axes[axis];
    uint32_t index = index_on(features, candidate, axis);
    if (!is_ordered(line))
        return index;
    bool covers = (int)axis == features->grid_multiple || (int)axis == features->y_split;
    if (covers && line->values[0] == 0)
        index = (index + line->count - 1) % line->count;
    return ORDERED_LENGTH * index / (line->count - 1);
}

/* The share of an SM's threads in use, averaged over the waves of `blocks` blocks. */
static double busy_share(double threads, double blocks, bool covering)
{
    double resident = fmax(1, fmin(SM_BLOCKS, floor(SM_THREADS / (WARP * ceil(threads / WARP)))));
    double running = covering ? resident : blocks / ceil(blocks / resident);
    return fmin(1, running * threads / SM_THREADS);
}

static double block_advantage(double threads)
{
    int exponent;
    return PER_BLOCK_DOUBLING * log2(threads / 256) +
           IF_POWER_OF_TWO * (frexp(threads, &exponent) == 0.5) +
           IF_EVEN_WARPS * (fmod(threads, SM_SCHEDULERS * WARP) == 0);
}

float gt_features_describe(const gt_features *features, uint32_t candidate, float *positions)
{
    double threads = 1;
    for (size_t side = 0; side < 3; side++)
        threads *= value_on(features, candidate, features->block[side], 1);
    double multiple = value_on(features, candidate, features->grid_multiple, 0);
    double split = varies(features, features->y_split)
                       ? value_on(features, candidate, features->y_split, COVERING_SPLIT)
                       : 1;
    bool covering = multiple == 0;
    double blocks = (covering ? COVERING_MULTIPLE : multiple) * split; /* for each SM */
    const float *promise = features->problem->promise;
    double busy = promise ? promise[candidate] : busy_share(threads, blocks, covering);
    const double derived[] = {log2(threads), log2(threads * blocks), BUSY_LENGTH * busy};
    for (size_t t = 0; t < features->count; t++) {
        size_t source = features->source[t];
        positions[t] = (float)(source >= THREADS ? derived[source - THREADS]
                                                 : position_on(features, candidate, source));
    }
    /* A build with fewer threads gives each more work, and is as often faster as slower. */
    double busy_advantage = features->are_builds ? 0 : PER_LOG_BUSY * log(fmax(busy, 0.01));
    return (float)-(busy_advantage + PER_SPLIT_DOUBLING * log2(split) + block_advantage(threads));
}
