/* What both kinds of sweep say about a tune. */
#ifndef GT_CLI_PRINT_RESULT_H
#define GT_CLI_PRINT_RESULT_H

#include <gridtune.h>
#include <jansson.h>

/* What the user should know about such a winner, or NULL if the search simply ended. */
const char *cli_outcome_note(gridtune_outcome outcome);

/* Adds outcome, candidates, tried, rejected, launches and elapsed_ms to `object`, and returns it.
 * On failure it releases the object and returns NULL, which it also takes. */
json_t *cli_with_result(json_t *object, const gridtune_result *result);

#endif
