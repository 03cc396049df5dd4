/* Which builds have been compiled, and the fastest candidate of each. A build counts as compiled
 * once one of its candidates has been asked for. */
#ifndef GT_SEARCH_BUILDS_H
#define GT_SEARCH_BUILDS_H

#include "search/history.h"

typedef struct gt_build_record {
    uint32_t size;    /* in candidates */
    uint32_t fastest; /* of those asked for, if it is compiled */
    bool compiled;
} gt_build_record;

typedef struct gt_builds {
    const uint32_t *of; /* NULL if the problem has no builds */
    gt_build_record *records;
    uint32_t count;     /* of those that have a candidate */
    uint32_t available; /* candidates of compiled builds */
    uint32_t working;   /* builds that have a timed candidate, as of the last update */
} gt_builds;

bool gt_builds_init(gt_builds *builds, const gt_search_problem *problem);
void gt_builds_free(gt_builds *builds);

/* The candidate has been asked for. */
void gt_builds_note(gt_builds *builds, const gt_history *history, uint32_t candidate);

/* Takes in the latest samples and rejections. */
void gt_builds_update(gt_builds *builds, const gt_history *history);

static inline const gt_build_record *gt_build_of(const gt_builds *builds, uint32_t candidate)
{
    return &builds->records[builds->of[candidate]];
}

#endif
