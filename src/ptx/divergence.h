/* Finds the values that can differ between the original threads of a coarsened variant. The threads
 * that one real thread runs are its parts. */
#ifndef GT_PTX_DIVERGENCE_H
#define GT_PTX_DIVERGENCE_H

#include "ptx/flow.h"

enum {
    GT_DIFFERS_BY_PART = 1,
    GT_DIFFERS_IN_WARP = 2,
    GT_DIFFERS_IN_BLOCK = 4,
    GT_DIFFERS_IN_TIME = 8 /* it may come from another thread, with no barrier between */
};

typedef struct gt_divergence {
    gt_spread spread; /* has those bits for each symbol */
    gt_flow flow;     /* with its joins */
    gt_flow_region region;
    uint32_t row;
    unsigned char *followed; /* for each node: the bits that its region's registers have got */
    const gt_node **is_live; /* for each symbol: the latest branch across which it is live */
} gt_divergence;

/* For the IR's first function, in which `part` has the number of the part, and each conditional
 * branch is alone in its block. `row` is the real block's side in x, or 0 if that is not known.
 *
 * Each part has shared and local memory of its own. A register that parts share is the same for
 * them all wherever they are together, and holds nothing across the code that they may run apart.
 */
void gt_find_divergence(gt_ir *ir, gt_symbol *part, uint32_t row, gt_divergence *found);

unsigned gt_divergence_of(const gt_divergence *found, const gt_instruction *instruction);

/* Whether it is a call, or reads or writes what a call passes in memory. */
bool gt_is_of_call(const gt_instruction *instruction);

#endif
