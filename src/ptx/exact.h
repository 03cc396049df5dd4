/* What keeps a variant's floating-point results those of its original. ptxas has two freedoms that
 * would change them: it fuses a multiply and an add that name no rounding, and it works out an
 * approximate instruction itself, with another result, once it knows the input. */
#ifndef GT_PTX_EXACT_H
#define GT_PTX_EXACT_H

#include <stdbool.h>

struct gt_ir;

/* Whether a product may reach an add, by any way that an optimiser could see through. */
bool gt_may_fuse(struct gt_ir *ir);

/* Fuses the pairs that ptxas would, or none, and leaves it no choice. */
void gt_pin_rounding(struct gt_ir *ir, bool fuses);

/* Keeps ptxas from knowing the input of an approximate instruction, wherever it might come to.
 */
void gt_hide_known_inputs(struct gt_ir *ir);

#endif
