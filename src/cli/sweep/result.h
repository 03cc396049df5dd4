/* What both kinds of sweep say about a tune. */
#ifndef GT_CLI_SWEEP_RESULT_H
#define GT_CLI_SWEEP_RESULT_H

#include <gridtune.h>
#include <jansson.h>

/* What the user should know about such a winner, or NULL if the search simply ended. */
const char *cli_outcome_note(gridtune_outcome outcome);

/* cli_json_merge with outcome, candidates, tried, rejected, launches, elapsed_ms and cold_speedup.
 */
json_t *cli_with_result(json_t *object, const gridtune_result *result);

/* 0 if it is unknown. */
double cli_cold_speedup(const gridtune_result *result);

#endif
