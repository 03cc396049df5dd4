/* Times some of a row's launches with events, and never waits for one. While a winner is being
 * confirmed, the timed launches come in pairs: one of the variant and one of the original. */
#ifndef GT_RUN_PRELOAD_SAMPLER_H
#define GT_RUN_PRELOAD_SAMPLER_H

#include "run/profile.h"

enum { GT_SAMPLES_IN_FLIGHT = 64 };

typedef struct gt_launch_sample {
    cudaEvent_t start, stop;
    double weight;
    bool is_variant;
    bool is_run;   /* of several launches, with whatever the program does between them */
    uint64_t pair; /* numbered from 1; 0 for none */
} gt_launch_sample;

/* Starts as zeros, but for the row. It is not thread-safe. */
typedef struct gt_launch_sampler {
    gt_profile_row *row;
    gt_launch_sample samples[GT_SAMPLES_IN_FLIGHT];
    uint64_t queued, read;
    uint64_t launches, launches_at_last, next_at, random;

    unsigned launches_left; /* of the sample that has begun */

    uint64_t pairs;
    bool is_pair_open, pair_began_with_variant;
    gt_launch_sample last_read;
    double last_read_ms;
} gt_launch_sampler;

typedef enum gt_confirming {
    GT_NOT_CONFIRMING,
    GT_CONFIRMING_LAUNCHES,
    GT_CONFIRMING_RUNS
} gt_confirming;

/* Before a launch. `*use_variant` says whether a variant could stand for it, and is cleared if the
 * original should run instead. Returns whether the launch is timed: then call gt_sample_end. */
bool gt_sample_begin(gt_launch_sampler *sampler, cudaStream_t stream, gt_confirming confirming,
                     bool *use_variant);

/* After a launch that succeeded. */
void gt_sample_end(gt_launch_sampler *sampler, cudaStream_t stream, bool was_variant);

/* After one that failed. */
void gt_sample_abandon(gt_launch_sampler *sampler);

/* Reads the samples that are ready, and destroys the events. Their context need not be current. */
void gt_sampler_flush(gt_launch_sampler *sampler);

#endif
