/* Online tuning of one key. The caller holds `lock` for all but gt_timed_launch_end.
 *
 * A sample is three timed launches: the incumbent (the best configuration so far), a candidate, and
 * the incumbent again. The candidate counts by its ratio to the two around it, which cancels a cost
 * that trends over time. Where sizes recur, all three have one size; otherwise the ratio is
 * corrected for size.
 *
 * A short kernel is faster where each SM finds the data of its last launch, as in a loop of one
 * configuration. So there the second and third each follow a lead-in, whose time is not used. */
#ifndef GT_ENGINE_ONLINE_SAMPLER_H
#define GT_ENGINE_ONLINE_SAMPLER_H

#include "engine/record.h"
#include "handle/kernel.h"

enum { GT_MAX_PENDING_SAMPLES = 16, GT_SAMPLE_LAUNCHES = 5 };

typedef enum gt_launch_state {
    GT_LAUNCH_BEGUN, /* only its first event is queued */
    GT_LAUNCH_QUEUED,
    GT_LAUNCH_FAILED
} gt_launch_state;

typedef struct gt_timed_launch {
    cudaEvent_t start, stop;
    double log_size;
    uint64_t number; /* among the key's launches */
    _Atomic gt_launch_state state;
} gt_timed_launch;

typedef struct gt_sample {
    gt_timed_launch launches[GT_SAMPLE_LAUNCHES];
    unsigned begun; /* the place of the next */
    bool leads_in;
    unsigned skips_left; /* launches to leave untimed while waiting for one of the first's size */
    uint32_t candidate;
    double reserved; /* of the budget, until the sample is read */
} gt_sample;

/* How time grows with size inside the bucket: a line through the logarithms, fitted to the two
 * launches of the incumbent in each sample. */
typedef struct gt_size_model {
    double sum_xx, sum_xy;
} gt_size_model;

typedef struct gt_sampler {
    pthread_mutex_t lock;
    gt_entry *entry;
    gridtune_kernel *kernel;
    gt_problem problem;
    uint32_t previous_winner; /* where a recheck's search starts */
    double started_ms;
    uint64_t random, launch_count;
    gt_gpu_context context; /* that the events belong to */

    gt_search_batch batch;
    size_t batch_begun;
    gt_sample samples[GT_MAX_PENDING_SAMPLES]; /* a ring of those begun and not yet read */
    size_t oldest, pending;
    unsigned failures_in_a_row, noisy_races;
    unsigned refusals; /* launches whose size was illegal for the newest sample */

    uint32_t incumbent;
    const gt_shape *incumbent_shape;
    double incumbent_ms; /* the unit in which ratios are told to the search; 0 until it is timed */
    gt_size_model sizes;

    /* The time that sampling may still add to the program, and the most that one sample has added.
     * Both are in launches of the incumbent. */
    double budget, largest_cost;

    gt_finding finding;
    bool unsaved;
} gt_sampler;

/* The key's launches are served without sampling, until a recheck is due. */
static inline void gt_entry_settle(gt_entry *entry)
{
    entry->launches_unchecked = 0;
    entry->settled = true;
}

/* `served` is what the key gets today. Destroy the sampler whatever the status. */
gridtune_status gt_sampler_create(gridtune_kernel *kernel, gt_entry *entry,
                                  const gridtune_call *call, const gridtune_config *served,
                                  gt_sampler **sampler);
void gt_sampler_destroy(gt_sampler *sampler);

/* For a settled key: searches again, or goes on with a search that had to stop. */
void gt_sampler_recheck(gt_sampler *sampler);

/* Reads the events that have passed, moves the search on, and says whether to time this launch. If
 * so, the plan's ticket is its gt_timed_launch. */
bool gt_sampler_begin(gt_sampler *sampler, const gridtune_call *call, gridtune_plan *plan);
void gt_timed_launch_end(gt_timed_launch *launch, cudaStream_t stream, bool launched);

#endif
