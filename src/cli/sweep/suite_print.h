/* The built-in sweep's results, as a table and as JSON. */
#ifndef GT_CLI_SWEEP_SUITE_PRINT_H
#define GT_CLI_SWEEP_SUITE_PRINT_H

#include "cli/sweep/suite_sweep.h"

#include <jansson.h>

void cli_sweep_print_header(const cli_job_settings *settings);
void cli_sweep_print_row(const cli_job *job, const cli_job_settings *settings);

/* NULL when memory runs out. */
json_t *cli_sweep_row_json(const cli_job *job, const cli_job_settings *settings);

/* The kernels themselves. Returns the exit status. */
int cli_sweep_list(const suite_kernel *const *kernels, size_t count, bool json);

#endif
