/* Chooses which candidates to sample next and when to stop: a state machine over timings, with no
 * clock and no GPU. Tune-once, online tuning, MPI, file sweeps and replay all drive it like this:
 *
 *   while ((batch = gt_search_ask(search)).count)
 *       for each candidate in the batch: gt_search_tell or gt_search_reject
 *   verdict = gt_search_verdict(search);
 *
 * The same problem, seed and timings give the same requests. */
#ifndef GT_SEARCH_SEARCH_H
#define GT_SEARCH_SEARCH_H

#include "base/stats.h"

#include <gridtune.h>
#include <stdbool.h>

#define GT_SEARCH_MAX_AXES 32
#define GT_NO_CANDIDATE UINT32_MAX

typedef struct gt_search_axis {
    const char *name; /* "block_size_x", "grid_multiple" (where 0 is a covering grid), ... */
    uint32_t count;
    const double *values; /* ascending; NULL if the axis is unordered */
} gt_search_axis;

/* Candidates that differ only in their launch share a build, which is compiled when the first of
 * them is sampled. All zeros if nothing needs compiling. */
typedef struct gt_search_builds {
    const uint32_t *of; /* each candidate's build, below `count` */
    uint32_t count;
    double cost;       /* of compiling one, in ms; a rough guess will do */
    unsigned parallel; /* this many compile side by side, in the time of one */
} gt_search_builds;

/* Everything that it points at must outlive the search. */
typedef struct gt_search_problem {
    const gt_search_axis *axes;
    size_t axis_count;

    /* Row c holds candidate c's index on each axis. Rows are distinct and in any order; a
     * combination with no row is a hole. */
    const uint16_t *coordinates;
    uint32_t candidate_count; /* 1 to GRIDTUNE_MAX_CANDIDATES + 1 (a baseline outside the space) */

    uint32_t baseline; /* displaced only by a confirmed margin; or GT_NO_CANDIDATE */

    /* Sampled first, best guess first: winners of neighbouring sizes or of older code. */
    const uint32_t *seeds;
    size_t seed_count;

    /* NULL, or for each candidate the share of the GPU that it keeps busy, 0 to 1, from occupancy
     * and wave counts. It may order the search, and never excludes. */
    const float *promise;

    gt_search_builds builds;

    gridtune_effort effort;
    bool is_online; /* a sample takes many of the program's launches, and is noisier */
    uint64_t seed;
} gt_search_problem;

typedef struct gt_search_batch {
    const uint32_t *candidates; /* one sample each, in this order; a candidate may recur */
    size_t count;               /* 0 when the search is over */
    bool racing; /* the finalists and the baseline: measure them all on one GPU, in order */
} gt_search_batch;

typedef struct gt_verdict {
    uint32_t winner; /* GT_NO_CANDIDATE if none has a time */
    bool noisy;      /* too noisy to separate, so the winner is the baseline, if there is one */
} gt_verdict;

typedef struct gt_search gt_search;

/* All memory is allocated here, in proportion to the space, so that nothing below can fail. */
gridtune_status gt_search_create(const gt_search_problem *problem, gt_search **search);
void gt_search_destroy(gt_search *search);

/* The batch is valid until the next ask. Its samples do not depend on each other, so they may be
 * shared out among ranks. Ask again only when each has been told, or its candidate rejected. */
gt_search_batch gt_search_ask(gt_search *search);

/* Takes the place of gt_search_ask while candidates of earlier batches wait for their builds, so
 * that a core need not be idle until the slowest compile ends. An empty batch here means only that
 * there is nothing to do before one of them has been told. */
gt_search_batch gt_search_ask_ahead(gt_search *search, const uint32_t *waiting, size_t count);

/* One sample, in ms. A sample of a rejected candidate is ignored. */
void gt_search_tell(gt_search *search, uint32_t candidate, double time);

/* The candidate failed or was wrong, and never wins. This may come at any time, for any candidate.
 * After the end it reopens the search if that is needed to name another winner. */
void gt_search_reject(gt_search *search, uint32_t candidate);

/* The candidate that looks fastest now, margin aside; or GT_NO_CANDIDATE. Cheap between batches. */
uint32_t gt_search_leader(const gt_search *search);

/* Valid at any time, in the middle of a batch too: a search cut short gives its best so far. */
gt_verdict gt_search_verdict(const gt_search *search);

/* Of a candidate's samples; of those in the race, if it raced. */
gt_summary gt_search_summary(const gt_search *search, uint32_t candidate);

/* After the end: forgets the leaders' samples and races them again, to follow drift. */
void gt_search_recheck(gt_search *search);

#endif
