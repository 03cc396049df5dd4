/* Online tuning of one key. The caller holds `lock` for all but gt_shot_end.
 *
 * A sample is a probe of three launches: the incumbent, the candidate, the incumbent again. The
 * candidate counts by its ratio to the two around it, which cancels a cost that trends over time.
 * Where sizes recur, all three have one size; otherwise the ratio is corrected for size. */
#ifndef GT_ONLINE_SAMPLER_H
#define GT_ONLINE_SAMPLER_H

#include "engine/record.h"

enum { GT_PROBES = 16, GT_SHOTS = 3 };

typedef enum gt_shot_state { GT_SHOT_BEGUN, GT_SHOT_ENDED, GT_SHOT_FAILED } gt_shot_state;

/* One timed launch. */
typedef struct gt_shot {
    cudaEvent_t start, stop;
    double log_size;
    uint64_t launch; /* its number among the key's launches */
    _Atomic gt_shot_state state;
} gt_shot;

typedef struct gt_probe {
    gt_shot shots[GT_SHOTS];
    unsigned begun;
    unsigned patience; /* launches that the next shot may let pass, for one of the first's size */
    uint32_t candidate;
    double reserved; /* credit */
} gt_probe;

/* How time grows with size inside the bucket: a line through the logarithms, fitted to the two
 * launches of the incumbent in each probe. */
typedef struct gt_size_model {
    double sum_xx, sum_xy;
} gt_size_model;

typedef struct gt_sampler {
    pthread_mutex_t lock;
    gridtune_kernel *kernel;
    gt_entry *entry;
    gt_problem problem;
    double started_ms;
    uint64_t random, launches;
    uint64_t context; /* that the events belong to */

    gt_search_batch batch;
    size_t batch_done;
    gt_probe probes[GT_PROBES]; /* a ring, in the order of launch */
    size_t oldest, in_flight;
    unsigned spoilt_in_a_row, noisy_races;
    unsigned refusals; /* of the newest probe, by sizes that do not suit it */

    uint32_t incumbent;
    const gt_shape *incumbent_shape;
    double incumbent_ms; /* the unit in which ratios are told to the search */
    gt_size_model sizes;

    /* In launches of the incumbent: what exploring may still spend, and the most that it has lost
     * to one candidate. */
    double credit, worst_loss;

    gt_finding finding;
    bool unsaved;
} gt_sampler;

/* `served` is what the key gets today. Destroy the sampler whatever the status. */
gridtune_status gt_sampler_create(gridtune_kernel *kernel, gt_entry *entry,
                                  const gridtune_call *call, const gridtune_config *served,
                                  gt_sampler **sampler);
void gt_sampler_destroy(gt_sampler *sampler);

/* After the search has ended: races the leaders again. */
void gt_sampler_resume(gt_sampler *sampler);

/* Reads the events that have passed, moves the search on, and says whether to time this launch. */
bool gt_sampler_begin(gt_sampler *sampler, const gridtune_call *call, gridtune_plan *plan);
void gt_shot_end(gt_shot *shot, cudaStream_t stream, bool launched);

#endif
