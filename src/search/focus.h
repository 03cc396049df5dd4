/* The candidates that the model considers at one time. A small space fits whole. Of a large one the
 * focus holds the surroundings of a fast candidate and a random share of the rest, so that the cost
 * of choosing a sample does not grow with the space. */
#ifndef GT_SEARCH_FOCUS_H
#define GT_SEARCH_FOCUS_H

#include "search/builds.h"

#define GT_FOCUS_MAX_SLOTS 640
#define GT_FOCUS_MAX_KNOWN 48
#define GT_FOCUS_MAX_FILLS 96

/* Which of the candidates that have not been asked for may enter. */
typedef enum gt_scope {
    GT_SCOPE_NONE,
    GT_SCOPE_ALL,
    GT_SCOPE_COMPILED,
    GT_SCOPE_UNCOMPILED
} gt_scope;

typedef struct gt_focus {
    const gt_search_problem *problem;
    gt_ledger *ledger;
    gt_builds builds;
    uint64_t random;
    gt_scope scope;

    uint32_t members[GT_FOCUS_MAX_SLOTS];
    size_t count;
    size_t known; /* this many members, the first, had had their turn when the focus was filled */

    uint32_t centres[GT_FOCUS_MAX_FILLS];
    size_t fills;

    uint32_t *order;    /* every candidate, shuffled */
    uint32_t swept;     /* all before this place in `order` have had their turn */
    uint8_t *distances; /* of every candidate from the centre */
} gt_focus;

bool gt_focus_init(gt_focus *focus, const gt_search_problem *problem, gt_ledger *ledger);
void gt_focus_free(gt_focus *focus);

/* Takes time in proportion to the space, so it gives false after GT_FOCUS_MAX_FILLS times with no
 * compile between them. */
bool gt_focus_fill(gt_focus *focus, gt_scope scope);

/* Whether the candidate is within the scope, and has not been asked for. */
bool gt_focus_admits(const gt_focus *focus, uint32_t candidate);

/* Gives up to `most` candidates of the whole space their turn, at random. Returns how many. */
size_t gt_focus_sweep(gt_focus *focus, uint32_t *batch, size_t most);

/* Lists up to `most` timed candidates that are one step from `centre` along one ordered axis. */
size_t gt_adjacent(const gt_search_problem *problem, const gt_ledger *ledger, uint32_t centre,
                   uint32_t *candidates, size_t most);

static inline bool gt_lists(const uint32_t *candidates, size_t count, uint32_t candidate)
{
    for (size_t i = 0; i < count; i++)
        if (candidates[i] == candidate)
            return true;
    return false;
}

#endif
