#include "space/interval.h"

#include <math.h>

static const gt_interval undefined = {NAN, NAN};

/* fmin and fmax would be library calls, in the innermost loop of listing a space. */
static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static double truncated(double value)
{
    return fabs(value) < 0x1p53 ? (double)(int64_t)value : value;
}

static gt_interval around(double a, double b, double c, double d)
{
    return (gt_interval){lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d))};
}

static gt_interval truth(bool always, bool sometimes)
{
    return (gt_interval){always, sometimes};
}

static gt_interval quotient(gt_interval a, gt_interval b)
{
    if (!gt_is_always_true(b))
        return undefined;
    double first = a.low / b.low, last = a.high / b.high;
    gt_interval real = b.low == b.high ? around(first, first, last, last)
                                       : around(first, a.low / b.high, a.high / b.low, last);
    return (gt_interval){truncated(real.low), truncated(real.high)};
}

static gt_interval remainder_of(gt_interval a, gt_interval b)
{
    gt_interval whole = quotient(a, b);
    if (isnan(whole.low))
        return undefined;
    if (whole.low == whole.high) {
        double one = whole.low * b.low, other = whole.low * b.high;
        return (gt_interval){a.low - greater(one, other), a.high - lesser(one, other)};
    }
    double most = greater(-b.low, b.high);
    return (gt_interval){a.low < 0 ? -most : 0, a.high > 0 ? most : 0};
}

static gt_interval apply(gt_operator kind, gt_interval a, gt_interval b)
{
    switch (kind) {
    case GT_ADD:
        return (gt_interval){a.low + b.low, a.high + b.high};
    case GT_SUBTRACT:
        return (gt_interval){a.low - b.high, a.high - b.low};
    case GT_MULTIPLY:
        return around(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
    case GT_DIVIDE:
        return quotient(a, b);
    case GT_REMAINDER:
        return remainder_of(a, b);
    case GT_MIN:
        return (gt_interval){lesser(a.low, b.low), lesser(a.high, b.high)};
    case GT_MAX:
        return (gt_interval){greater(a.low, b.low), greater(a.high, b.high)};
    case GT_LESS:
        return truth(a.high < b.low, a.low < b.high);
    case GT_AT_MOST:
        return truth(a.high <= b.low, a.low <= b.high);
    case GT_EQUAL:
        return truth(a.low == b.high && a.high == b.low, a.low <= b.high && b.low <= a.high);
    case GT_UNEQUAL:
        return truth(a.high < b.low || b.high < a.low, a.low != b.high || a.high != b.low);
    case GT_AND:
        return truth(gt_is_always_true(a) && gt_is_always_true(b), !gt_is_always_false(b));
    default:
        return truth(gt_is_always_true(b), !gt_is_always_false(a) || !gt_is_always_false(b));
    }
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than the expression's text is long. */
static inline gt_interval operand(const gt_expression *expression, const gt_interval *variables)
{
    if (expression->kind == GT_VARIABLE)
        return variables[__builtin_ctz(expression->uses)];
    if (expression->kind == GT_NUMBER)
        return (gt_interval){(double)expression->number, (double)expression->number};
    return gt_expression_bounds(expression, variables);
}

gt_interval gt_expression_bounds(const gt_expression *expression, const gt_interval *variables)
{
    gt_operator kind = expression->kind;
    if (!expression->left)
        return operand(expression, variables);
    gt_interval left = operand(expression->left, variables);
    if (kind == GT_AND ? gt_is_always_false(left) : kind == GT_OR && gt_is_always_true(left))
        return truth(kind == GT_OR, kind == GT_OR);
    gt_interval right = operand(expression->right, variables);
    return isunordered(left.low, right.low) ? undefined : apply(kind, left, right);
}
/* NOLINTEND(misc-no-recursion) */
