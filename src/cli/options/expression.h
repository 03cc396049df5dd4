/* Arithmetic in flags, such as "n*3" or "TILE*TILE*4". */
#ifndef GT_CLI_OPTIONS_EXPRESSION_H
#define GT_CLI_OPTIONS_EXPRESSION_H

#include "base/error.h"

#include <stdbool.h>

/* long double, so that every 64-bit integer is exact. */
typedef struct cli_variable {
    const char *name;
    long double value; /* NaN if it is not a number */
} cli_variable;

typedef struct cli_scope {
    const cli_variable *variables;
    size_t count;
} cli_scope;

/* Numbers with an optional K, M or G, names, + - * / and parentheses. If `whole`, division
 * truncates and the result must be a whole number. */
gridtune_status cli_evaluate(const char *text, cli_scope scope, bool whole, long double *value);

/* A whole number from `least` to `most`. */
gridtune_status cli_evaluate_count(const char *text, cli_scope scope, uint64_t least, uint64_t most,
                                   uint64_t *count);

/* The length of the C identifier at the start of `text`, or 0. */
size_t cli_identifier_length(const char *text);

#endif
