/* One run of a program under gridtune: it is watched and served, and afterwards tuned. */
#ifndef GT_CLI_RUN_ONCE_H
#define GT_CLI_RUN_ONCE_H

#include "cli/run/program.h"
#include "cli/shared/tuning.h"
#include "run/folder.h"
#include "run/groups.h"
#include "run/rivals.h"

extern const gt_names cli_run_mode_names;

/* What the command line asks of it. */
typedef struct cli_run_request {
    gridtune_options options;
    gt_run_mode mode;
    double budget_ms; /* for all kernels together; that of `options` is for each */
    const char *summary, *keep;
    unsigned capture_limit_mib;
    unsigned most_runs;
} cli_run_request;

/* Rows for a table of options for that. */
/* clang-format off */
#define CLI_RUN_OPTIONS                                                                            \
    {"summary", "FILE", "also write the summary there, as JSON",                                   \
     CLI_FIELD(cli_run_request, summary)},                                                         \
    {"effort", "LEVEL", "quick, default or exhaustive",                                            \
     CLI_FIELD(cli_run_request, options.effort), .words = &gt_effort_names,                        \
     .variable = "GRIDTUNE_EFFORT"},                                                               \
    {"kernel-budget", "TIME", "for the search of one kernel; by default its share of --budget",    \
     CLI_DURATION(cli_run_request, options.budget_ms, CLI_MILLISECONDS),                           \
     .variable = "GRIDTUNE_BUDGET_MS"},                                                            \
    {"seed", "N", "of everything random", CLI_FIELD(cli_run_request, options.seed),                \
     .variable = "GRIDTUNE_SEED"},                                                                 \
    CLI_UNPROVED_OPTION,                                                                           \
    {"capture-limit", "MIB", "for all captures of a run together; 8192 by default",                \
     CLI_FIELD(cli_run_request, capture_limit_mib)},                                               \
    {"cache", "FILE", CLI_CACHE_HELP, CLI_FIELD(cli_run_request, options.cache),                   \
     .variable = "GRIDTUNE_CACHE"}
/* clang-format on */

/* What all runs of a command share. */
typedef struct cli_runner {
    cli_run_request asked;
    cli_program program;
    gt_settings variables; /* what the environment alone says */
    gridtune *tuner;
    cli_progress progress;
} cli_runner;

/* Reads the flags and the program's words, checks the outputs and opens the tuner. Returns
 * CLI_CONTINUE, or the exit status. `asked` has the defaults. */
int cli_runner_open(cli_runner *runner, const cli_syntax *syntax, int argc, char **argv);

void cli_runner_close(cli_runner *runner);

/* Set the first six, and zero the rest. */
typedef struct cli_once {
    gt_run_mode mode;
    bool has_rows, only_times; /* as in gt_profile */
    double budget_ms;
    const json_t *earlier; /* the summary of the run before this one, or NULL for the stored one */
    gt_rivals *rivals;     /* NULL unless more runs follow */

    cli_program_end end;
    double program_ms; /* without its captures */
    gt_groups groups;
    gt_nearness nearness;
    const gt_group *untuned; /* with GRIDTUNE_STRICT, the costliest that lacks a winner */
    bool was_watched;        /* or it ran as it is, which has been said */
} cli_once;

/* Returns an exit status for all but the program itself. Free `groups` afterwards. */
int cli_run_once(cli_runner *runner, cli_once *run);

/* Of a run that has ended. One that tuned also leaves it in the cache. */
json_t *cli_summarize_once(cli_runner *runner, cli_once *run);

/* Prints the summary, and writes it to the file that was asked for. Returns an exit status. */
int cli_report_summary(const cli_runner *runner, json_t *summary);

bool cli_has_variant(const json_t *summary);

/* The last line: the command that tunes further, or else the one that serves. */
void cli_print_next(const cli_runner *runner, const json_t *summary, bool is_to_tune);

#endif
