/* Times a program plain against served, in alternation. That also judges the winners that one run
 * cannot: those of kernels that are launched once, or only in graphs. */
#ifndef GT_CLI_TUNE_COMPARE_H
#define GT_CLI_TUNE_COMPARE_H

#include "cli/run/once.h"

typedef struct cli_comparison {
    gt_pairs process, kernels; /* a pair for each round */
    size_t withdrawn;
    cli_program_end end; /* of the latest run */
} cli_comparison;

/* Whether the runs may go on after one that ended so. */
bool cli_may_go_on(const cli_program_end *end);

/* It stops at a run that fails. The two numbers are those of an earlier run. */
cli_comparison cli_compare(cli_runner *runner, double launches, double run_ms);

/* The whole process, beyond doubt. */
bool cli_is_slower_served(const cli_comparison *comparison);

/* It has been timed, and neither the kernels nor the process gain beyond doubt. */
bool cli_shows_no_gain(const cli_comparison *comparison);

json_t *cli_comparison_json(const cli_comparison *comparison);
void cli_print_comparison(FILE *stream, const cli_comparison *comparison);

#endif
