/* Which builds have been compiled, and the fastest candidate of each. A build counts as compiled
 * once one of its candidates has been asked for. */
#ifndef GT_SEARCH_BUILDS_H
#define GT_SEARCH_BUILDS_H

#include "search/history.h"

typedef struct gt_build_record {
    uint32_t size;    /* in candidates */
    uint32_t fastest; /* of those asked for, if it is compiled */
    bool compiled;
    bool is_waited_for; /* it counts as compiled, but cannot be sampled yet */
} gt_build_record;

typedef struct gt_builds {
    const uint32_t *of; /* NULL if the problem has no builds */
    gt_build_record *records;
    uint32_t count;     /* of those that have a candidate */
    uint32_t available; /* candidates of compiled builds */
    uint32_t working;   /* builds that have a timed candidate, as of the last update */

    /* Candidates that were asked for and still wait for their builds; how many builds those are,
     * and how many other candidates they have. */
    const uint32_t *waiting;
    uint32_t waiting_count, waited_for, held_back;
} gt_builds;

bool gt_builds_init(gt_builds *builds, const gt_search_problem *problem);
void gt_builds_free(gt_builds *builds);

/* The candidate has been asked for. */
void gt_builds_note(gt_builds *builds, const gt_history *history, uint32_t candidate);

/* Replaces the list of waiting candidates. The earlier list must still be valid. */
void gt_builds_set_waiting(gt_builds *builds, const uint32_t *candidates, size_t count);

/* Takes in the latest samples and rejections. */
void gt_builds_update(gt_builds *builds, const gt_history *history);

static inline const gt_build_record *gt_build_of(const gt_builds *builds, uint32_t candidate)
{
    return &builds->records[builds->of[candidate]];
}

#endif
