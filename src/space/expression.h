/* Expressions such as "n*3" and "TILE * TILE <= 1024 && TILE % UNROLL == 0".
 *
 * They have numbers with an optional K, M or G, names, C's arithmetic, comparisons and logic, and
 * min and max. `and`, `or`, `not`, `true` and `false` are as in C++. */
#ifndef GT_SPACE_EXPRESSION_H
#define GT_SPACE_EXPRESSION_H

#include "base/error.h"
#include "base/heap.h"

#include <stdbool.h>

#define GT_MAX_EXPRESSION 1024 /* bytes, which also bounds the recursion */

/* long double, so that every 64-bit integer is exact. */
typedef struct gt_variable {
    const char *name;
    long double value; /* NaN if it is not a number */
} gt_variable;

/* At most 32 variables. */
typedef struct gt_bindings {
    const gt_variable *variables;
    size_t count;
} gt_bindings;

typedef enum gt_operator {
    GT_NUMBER,
    GT_VARIABLE,
    GT_ADD,
    GT_SUBTRACT,
    GT_MULTIPLY,
    GT_DIVIDE,
    GT_REMAINDER,
    GT_MIN,
    GT_MAX,
    GT_LESS,
    GT_AT_MOST,
    GT_EQUAL,
    GT_UNEQUAL,
    GT_AND,
    GT_OR
} gt_operator;

typedef struct gt_expression {
    long double number;
    const struct gt_expression *left, *right;
    gt_operator kind;
    uint32_t uses; /* a bit for each variable of the scope that occurs in it */
} gt_expression;

/* A variable that is not a number may not occur. */
gridtune_status gt_expression_read(gt_heap *heap, const char *text, gt_bindings scope,
                                   const gt_expression **expression);

/* If `whole`, division truncates. NaN after a division by zero that && or || does not skip. */
long double gt_expression_value(const gt_expression *expression, const gt_variable *variables,
                                bool whole);

/* Both steps. If `whole`, the result must be a whole number. */
gridtune_status gt_evaluate(const char *text, gt_bindings scope, bool whole, long double *value);

/* A whole number from `least` to `most`. */
gridtune_status gt_evaluate_count(const char *text, gt_bindings scope, uint64_t least,
                                  uint64_t most, uint64_t *count);

/* The length of the C identifier at the start of `text`, or 0. */
size_t gt_identifier_length(const char *text);

#endif
