/* Finds what wrong or faulting candidates have in common, and tells the user what to declare. */
#ifndef GT_ENGINE_FAULT_FILTER_H
#define GT_ENGINE_FAULT_FILTER_H

#include "engine/problem.h"

#define GT_MAX_FAULTS 3

/* Each fault costs the program a start, so more is skipped after each: first the variant and block
 * that faulted, then all that resembles both faults, and then everything but the baseline. */
typedef struct gt_suspects {
    gridtune_config faults[GT_MAX_FAULTS];
    size_t count;
    unsigned traits;
} gt_suspects;

/* Warns from the second fault on. */
gt_suspects gt_suspects_of(const gt_contest *contest);
bool gt_is_suspect(const gt_contest *contest, const gt_suspects *suspects,
                   const gridtune_config *config);

/* One warning, if any of the `checked` entrants was wrong. */
void gt_advise_on_wrong(const gt_contest *contest, uint32_t checked);

#endif
