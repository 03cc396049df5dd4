#include "cli/options/expression.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 256 }; /* which also bounds the recursion */

typedef struct reader {
    const char *at;
    cli_scope scope;
    bool whole;
} reader;

size_t cli_identifier_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

static bool take(reader *r, char wanted)
{
    r->at += strspn(r->at, " ");
    bool found = *r->at == wanted;
    r->at += found;
    return found;
}

/* From here on, NaN stands for anything that cannot be read. */
static long double read_number(reader *r)
{
    if (!isdigit((unsigned char)*r->at) && *r->at != '.')
        return NAN;
    char *end;
    long double value = strtold(r->at, &end);
    r->at = end;
    return ldexpl(value, take(r, 'K') ? 10 : take(r, 'M') ? 20 : take(r, 'G') ? 30 : 0);
}

static long double read_variable(reader *r, size_t length)
{
    const char *name = r->at;
    r->at += length;
    for (size_t i = 0; i < r->scope.count; i++) {
        const cli_variable *variable = &r->scope.variables[i];
        if (strncmp(variable->name, name, length) == 0 && !variable->name[length])
            return variable->value;
    }
    return NAN;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than the text is long. */
static long double read_sum(reader *r);

static long double read_factor(reader *r)
{
    if (take(r, '-'))
        return -read_factor(r);
    if (take(r, '(')) {
        long double value = read_sum(r);
        return take(r, ')') ? value : NAN;
    }
    size_t length = cli_identifier_length(r->at);
    return length ? read_variable(r, length) : read_number(r);
}

static long double read_product(reader *r)
{
    for (long double value = read_factor(r);;) {
        if (take(r, '*')) {
            value *= read_factor(r);
        } else if (take(r, '/')) {
            long double divisor = read_factor(r);
            value = divisor == 0 ? NAN : r->whole ? truncl(value / divisor) : value / divisor;
        } else {
            return value;
        }
    }
}

static long double read_sum(reader *r)
{
    for (long double value = read_product(r);;) {
        if (take(r, '+'))
            value += read_product(r);
        else if (take(r, '-'))
            value -= read_product(r);
        else
            return value;
    }
}
/* NOLINTEND(misc-no-recursion) */

gridtune_status cli_evaluate(const char *text, cli_scope scope, bool whole, long double *value)
{
    reader r = {text, scope, whole};
    *value = strlen(text) <= LONGEST ? read_sum(&r) : NAN;
    if (!*r.at && isfinite(*value) && (!whole || *value == truncl(*value)))
        return GRIDTUNE_OK;
    char names[GT_MESSAGE_SIZE / 4];
    gt_text list = gt_text_in(names, sizeof names);
    for (size_t i = 0; i < scope.count; i++)
        if (!isnan(scope.variables[i].value))
            gt_text_add(&list, ", %s", scope.variables[i].name);
    return gt_fail(GRIDTUNE_ERROR_INVALID,
                   "'%.64s' does not give a %snumber; it may use numbers%s and + - * / ( )", text,
                   whole ? "whole " : "", names);
}

gridtune_status cli_evaluate_count(const char *text, cli_scope scope, uint64_t least, uint64_t most,
                                   uint64_t *count)
{
    long double value;
    GT_TRY(cli_evaluate(text, scope, true, &value));
    if (value < least || value > most)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "'%.64s' must be from %" PRIu64 " to %" PRIu64, text,
                       least, most);
    *count = (uint64_t)value;
    return GRIDTUNE_OK;
}
