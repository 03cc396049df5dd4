/* Finds what wrong or faulting candidates have in common, and tells the user what to declare. */
#ifndef GT_ENGINE_ADVICE_H
#define GT_ENGINE_ADVICE_H

#include "engine/problem.h"

/* A bit for each thing in a launch shape that a kernel may not cope with, such as a block that is
 * no power of two. Those of the baseline's shape are left out. */
unsigned gt_risks_of(const gt_problem *problem, const gt_space *space,
                     const gridtune_config *config);

/* "; if ..., declare ..." for each of them. */
void gt_write_remedies(unsigned risks, gt_text *text);

/* One warning, if any candidate was wrong. */
void gt_advise_on_wrong(const gt_problem *problem);

#endif
