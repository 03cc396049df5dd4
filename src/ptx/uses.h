/* Where each symbol is written and read, and the one propagation over that. */
#ifndef GT_PTX_USES_H
#define GT_PTX_USES_H

#include "ptx/ir.h"

typedef struct gt_mention {
    struct gt_mention *next;
    gt_instruction *instruction;
} gt_mention;

typedef struct gt_uses {
    gt_mention *reads, *writes;
    unsigned write_count; /* a parameter has one from its caller */
} gt_uses;

/* For each symbol, by its id. It holds until the IR is changed. */
const gt_uses *gt_find_uses(gt_ir *ir);

/* Gives each symbol a set of bits, which flow from an instruction's inputs to its results. The
 * order of instructions is ignored, which can only find more bits. Start from zeros but for the
 * first four. */
typedef struct gt_spread {
    gt_ir *ir;
    /* The bits of the instruction's results. It is asked again whenever an input gains one, and may
     * itself call the functions below. */
    uint64_t (*through)(struct gt_spread *spread, const gt_instruction *instruction);
    void *user;
    bool follows_results; /* it is also asked again whenever a result gains a bit */

    uint64_t *bits; /* for each symbol */
    const gt_uses *uses;
    gt_symbol **changed;
    bool *is_changed, repeats;
    size_t changed_count;
} gt_spread;

/* Adding first bits is optional, and comes between these two. */
void gt_spread_start(gt_spread *spread);
void gt_spread_finish(gt_spread *spread);

void gt_spread_add(gt_spread *spread, gt_symbol *symbol, uint64_t bits);

/* Has every instruction asked again, after a change to something else that `through` reads. */
static inline void gt_spread_repeat(gt_spread *spread)
{
    spread->repeats = true;
}

typedef enum gt_inputs {
    GT_VALUES = 1,
    GT_ADDRESSES = 2,
    GT_PREDICATE = 4,
    GT_ALL_INPUTS = 7
} gt_inputs;

/* The bits of the inputs of those kinds. */
uint64_t gt_spread_inputs(const gt_spread *spread, const gt_instruction *instruction,
                          unsigned kinds);

#endif
