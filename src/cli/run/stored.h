/* The summaries of runs in the cache, which show and report give again. */
#ifndef GT_CLI_RUN_STORED_H
#define GT_CLI_RUN_STORED_H

#include "cli/shared/selection.h"

gridtune_status cli_store_run(const char *cache, const json_t *summary);

/* An array, the newest first; empty if the filter narrows the cache. Release it whatever the
 * status. */
gridtune_status cli_load_runs(const char *cache, const cli_filter *filter, json_t **runs);

/* The latest of this program, on any GPU; or NULL. */
json_t *cli_load_run(const char *cache, const char *program);

/* Each with a chart of its kernels' time before and after. */
gridtune_status cli_print_runs(FILE *stream, const json_t *runs);

#endif
