/* The summaries of runs in the cache, which show and report give again. */
#ifndef GT_CLI_RUN_STORED_H
#define GT_CLI_RUN_STORED_H

#include "cli/run/program.h"
#include "cli/shared/selection.h"

/* The members "program" and "folder" of a summary, which tell its program from others. Of the
 * arguments, they have only scripts, executables and Python's modules. */
json_t *cli_name_program(const cli_program *program);

gridtune_status cli_store_run(const char *cache, const json_t *summary);

/* An array, the newest first; empty if the filter narrows the cache. Release it whatever the
 * status. */
gridtune_status cli_load_runs(const char *cache, const cli_filter *filter, json_t **runs);

/* The latest of this program, on any GPU; or NULL. */
json_t *cli_load_run(const char *cache, const cli_program *program);

/* Each with a chart of its kernels' time before and after. */
void cli_print_runs(FILE *stream, const json_t *runs);

#endif
