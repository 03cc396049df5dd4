/* Bounds on an expression's value, given bounds on its variables. One evaluation thus accepts or
 * rules out many combinations of values. */
#ifndef GT_SPACE_INTERVAL_H
#define GT_SPACE_INTERVAL_H

#include "space/expression.h"

/* NaN if a division by zero may occur. */
typedef struct gt_interval {
    double low, high;
} gt_interval;

/* Division truncates. If each variable has one value, so has the result; it is exact while all
 * numbers stay below 2^53. */
gt_interval gt_expression_bounds(const gt_expression *expression, const gt_interval *variables);

static inline bool gt_is_always_true(gt_interval value)
{
    return value.low > 0 || value.high < 0;
}

static inline bool gt_is_always_false(gt_interval value)
{
    return value.low == 0 && value.high == 0;
}

#endif
