#include "space/expression.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct reader {
    gt_heap *heap;
    const char *at;
    gt_bindings scope;
    bool lacks_memory;
    const char *ambiguity; /* NULL, or what reads otherwise in Python than in C */
} reader;

enum { OR_LEVEL, AND_LEVEL, EQUALITY_LEVEL, ORDER_LEVEL, SUM_LEVEL, PRODUCT_LEVEL };

/* One that begins like another comes before it. */
static const struct binary {
    const char *token;
    int level;
    gt_operator kind;
    bool swaps;
} binaries[] = {{"||", OR_LEVEL, GT_OR, false},           {"or", OR_LEVEL, GT_OR, false},
                {"&&", AND_LEVEL, GT_AND, false},         {"and", AND_LEVEL, GT_AND, false},
                {"==", EQUALITY_LEVEL, GT_EQUAL, false},  {"!=", EQUALITY_LEVEL, GT_UNEQUAL, false},
                {"<=", ORDER_LEVEL, GT_AT_MOST, false},   {">=", ORDER_LEVEL, GT_AT_MOST, true},
                {"<", ORDER_LEVEL, GT_LESS, false},       {">", ORDER_LEVEL, GT_LESS, true},
                {"+", SUM_LEVEL, GT_ADD, false},          {"-", SUM_LEVEL, GT_SUBTRACT, false},
                {"*", PRODUCT_LEVEL, GT_MULTIPLY, false}, {"/", PRODUCT_LEVEL, GT_DIVIDE, false},
                {"%", PRODUCT_LEVEL, GT_REMAINDER, false}};

static const gt_expression zero = {.number = 0}, one = {.number = 1};

size_t gt_identifier_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

/* A word must be whole. */
static bool take(reader *r, const char *token)
{
    r->at += strspn(r->at, " \t\r\n");
    size_t length = strlen(token);
    bool found = strncmp(r->at, token, length) == 0 &&
                 (!gt_identifier_length(token) || gt_identifier_length(r->at) == length);
    r->at += found ? length : 0;
    return found;
}

/* From here on, NULL stands for anything that cannot be read. */
static const gt_expression *keep(reader *r, gt_expression node)
{
    const gt_expression *kept = gt_heap_copy(r->heap, &node, 1, sizeof node);
    r->lacks_memory = r->lacks_memory || !kept;
    return kept;
}

static const gt_expression *join(reader *r, gt_operator kind, const gt_expression *left,
                                 const gt_expression *right)
{
    return left && right ? keep(r, (gt_expression){0, left, right, kind, left->uses | right->uses})
                         : NULL;
}

static const gt_expression *read_number(reader *r)
{
    char *end;
    long double value = gt_read_number(r->at, &end);
    if (end == r->at || (!isdigit((unsigned char)*r->at) && *r->at != '.'))
        return NULL;
    r->at = end;
    int exponent = take(r, "K") ? 10 : take(r, "M") ? 20 : take(r, "G") ? 30 : 0;
    return keep(r, (gt_expression){.number = ldexpl(value, exponent)});
}

static const struct binary *take_binary(reader *r, int level)
{
    for (size_t i = 0; i < GT_COUNT(binaries); i++)
        if (binaries[i].level >= level && take(r, binaries[i].token))
            return &binaries[i];
    return NULL;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than the text is long. */
static const gt_expression *read_level(reader *r, int level);

static const gt_expression *read_until(reader *r, const char *end)
{
    const gt_expression *inner = read_level(r, OR_LEVEL);
    return inner && take(r, end) ? inner : NULL;
}

static const gt_expression *read_call(reader *r, gt_operator kind)
{
    const gt_expression *first = take(r, "(") ? read_until(r, ",") : NULL;
    return first ? join(r, kind, first, read_until(r, ")")) : NULL;
}

static const gt_expression *read_operand(reader *r)
{
    for (size_t i = 0; i < r->scope.count; i++)
        if (!isnan(r->scope.variables[i].value) && take(r, r->scope.variables[i].name))
            return keep(r, (gt_expression){.kind = GT_VARIABLE, .uses = UINT32_C(1) << i});
    if (take(r, "-"))
        return join(r, GT_SUBTRACT, &zero, read_operand(r));
    if (take(r, "!"))
        return join(r, GT_EQUAL, &zero, read_operand(r));
    if (take(r, "not")) {
        const gt_expression *negated = read_operand(r);
        if (!negated || !take_binary(r, EQUALITY_LEVEL))
            return join(r, GT_EQUAL, &zero, negated);
        r->ambiguity = "leaves open what 'not' applies to; write not (...)";
        return NULL;
    }
    if (take(r, "("))
        return read_until(r, ")");
    if (take(r, "min"))
        return read_call(r, GT_MIN);
    if (take(r, "max"))
        return read_call(r, GT_MAX);
    return take(r, "true") ? &one : take(r, "false") ? &zero : read_number(r);
}

/* Reads on while the operators bind at least as tightly as `level`. */
static const gt_expression *read_level(reader *r, int level)
{
    const gt_expression *left = read_operand(r);
    for (const struct binary *next, *last = NULL; left && (next = take_binary(r, level));
         last = next) {
        /* 32 <= N <= 64 is always true in C, which nobody means. */
        if (last && last->level == next->level &&
            (next->level == EQUALITY_LEVEL || next->level == ORDER_LEVEL)) {
            r->ambiguity = "chains comparisons; join them with &&";
            return NULL;
        }
        const gt_expression *right = read_level(r, next->level + 1);
        left = next->swaps ? join(r, next->kind, right, left) : join(r, next->kind, left, right);
    }
    return left;
}

static long double apply(gt_operator kind, long double a, long double b, bool whole)
{
    switch (kind) {
    case GT_ADD:
        return a + b;
    case GT_SUBTRACT:
        return a - b;
    case GT_MULTIPLY:
        return a * b;
    case GT_DIVIDE:
        return b == 0 ? NAN : whole ? truncl(a / b) : a / b;
    case GT_REMAINDER:
        return fmodl(a, b);
    case GT_MIN:
        return a < b ? a : b;
    case GT_MAX:
        return a < b ? b : a;
    case GT_LESS:
        return a < b;
    case GT_AT_MOST:
        return a <= b;
    case GT_EQUAL:
        return a == b;
    case GT_UNEQUAL:
        return a != b;
    default: /* && or ||, which the left side has not settled */
        return b != 0;
    }
}

long double gt_expression_value(const gt_expression *expression, const gt_variable *variables,
                                bool whole)
{
    gt_operator kind = expression->kind;
    if (kind == GT_NUMBER)
        return expression->number;
    if (kind == GT_VARIABLE)
        return variables[__builtin_ctz(expression->uses)].value;
    long double left = gt_expression_value(expression->left, variables, whole);
    if (isnan(left))
        return NAN;
    if ((kind == GT_AND && left == 0) || (kind == GT_OR && left != 0))
        return left != 0;
    long double right = gt_expression_value(expression->right, variables, whole);
    return isnan(right) ? NAN : apply(kind, left, right, whole);
}
/* NOLINTEND(misc-no-recursion) */

static gridtune_status refuse(const char *text, gt_bindings scope, bool whole)
{
    char names[GT_MESSAGE_SIZE / 4];
    gt_text list = gt_text_in(names, sizeof names);
    for (size_t i = 0; i < scope.count; i++)
        if (!isnan(scope.variables[i].value))
            gt_text_add(&list, ", %s", scope.variables[i].name);
    return gt_fail(GRIDTUNE_ERROR_INVALID,
                   "'%.64s' does not give a %snumber; it may use numbers%s and + - * / ( ) %% "
                   "< <= > >= == != && || ! min max",
                   text, whole ? "whole " : "", names);
}

gridtune_status gt_expression_read(gt_heap *heap, const char *text, gt_bindings scope,
                                   const gt_expression **expression)
{
    if (strlen(text) > GT_MAX_EXPRESSION)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "'%.64s...' is longer than %d bytes", text,
                       GT_MAX_EXPRESSION);
    reader r = {.heap = heap, .at = text, .scope = scope};
    *expression = read_level(&r, OR_LEVEL);
    if (r.lacks_memory)
        return gt_no_memory();
    if (r.ambiguity)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "'%.64s' %s", text, r.ambiguity);
    return *expression && !*r.at ? GRIDTUNE_OK : refuse(text, scope, false);
}

gridtune_status gt_evaluate(const char *text, gt_bindings scope, bool whole, long double *value)
{
    gt_heap heap = {0};
    const gt_expression *expression;
    gridtune_status status = gt_expression_read(&heap, text, scope, &expression);
    *value = status == GRIDTUNE_OK ? gt_expression_value(expression, scope.variables, whole) : NAN;
    gt_heap_free(&heap);
    if (status == GRIDTUNE_ERROR_NO_MEMORY ||
        (isfinite(*value) && (!whole || *value == truncl(*value))))
        return status;
    return refuse(text, scope, whole);
}

gridtune_status gt_evaluate_count(const char *text, gt_bindings scope, uint64_t least,
                                  uint64_t most, uint64_t *count)
{
    long double value;
    GT_TRY(gt_evaluate(text, scope, true, &value));
    if (value < least || value > most)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "'%.64s' must be from %" PRIu64 " to %" PRIu64, text,
                       least, most);
    *count = (uint64_t)value;
    return GRIDTUNE_OK;
}
