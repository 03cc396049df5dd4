/* Whether a kernel may run again on its own output, as it does in a loop. That times it best, but
 * it would make a sort look fast, and take a counter that indexes out of bounds. */
#ifndef GT_TRIAL_REPEATABLE_H
#define GT_TRIAL_REPEATABLE_H

#include "space/space.h"

/* True with GRIDTUNE_REPEATABLE, or if the PTX of every variant shows that its data decides no
 * address and no branch. Whatever cannot be read counts as false. */
bool gt_is_repeatable(const gt_space *space);

#endif
