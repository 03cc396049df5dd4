/* What the commands that tune have in common: some flags, the tuner, and a tune that shows its
 * progress and stops at Ctrl-C. */
#ifndef GT_CLI_SHARED_TUNING_H
#define GT_CLI_SHARED_TUNING_H

#include "cli/shared/options.h"
#include "cli/shared/progress.h"
#include "cli/shared/recording.h"

/* Rows for a command's table. `in` is empty, or leads to the fields, as "options." does. */
/* clang-format off */
#define CLI_TUNING_OPTIONS(type, in)                                                               \
    {"effort", "LEVEL", "quick, default or exhaustive (the default here)",                         \
     CLI_FIELD(type, in effort), .words = &gt_effort_names, .variable = "GRIDTUNE_EFFORT"},        \
    {"budget", "TIME", "end a search after 500ms or 10s, say, with the best so far, as Ctrl-C "    \
     "does; a bare number is milliseconds",                                                        \
     CLI_DURATION(type, in budget_ms, CLI_MILLISECONDS), .variable = "GRIDTUNE_BUDGET_MS"},        \
    {"seed", "N", "of everything random", CLI_FIELD(type, in seed), .variable = "GRIDTUNE_SEED"},  \
    {"cache", "FILE", CLI_CACHE_HELP, CLI_FIELD(type, in cache), .variable = "GRIDTUNE_CACHE"}
#define CLI_UNPROVED_OPTION                                                                        \
    {"unproved", NULL, "also tune and serve variants whose rounding is not proved to be the "      \
     "original's, as GRIDTUNE_UNPROVED=1 does", .parse = cli_take_unproved}
#define CLI_RECORD_FORMAT_OPTION(format)                                                           \
    {"record-format", "FORMAT", "of --record: kernel-tuner (the default) or t4", format,           \
     .words = &cli_record_format_names}
/* clang-format on */

/* The variables that a command's options read themselves, so that a flag can beat them. */
#define CLI_OPTION_VARIABLES                                                                       \
    "GRIDTUNE_EFFORT", "GRIDTUNE_BUDGET_MS", "GRIDTUNE_SEED", "GRIDTUNE_CACHE"

/* Sets the variable, so that it reaches the processes of a program too. */
cli_parser cli_take_unproved;

/* Opens a tuner that retunes, needs its cache and logs around the progress bar. The effort, budget,
 * seed and cache of `options` are final, since the rows above have read their variables. */
gridtune_status cli_open_tuner(gridtune_options options, bool has_mode_flag, cli_progress *progress,
                               gridtune **tuner);

/* These two read GRIDTUNE_MODE, and say why if they return false. */
bool cli_read_mode(bool *forbids_trials);
bool cli_may_run_trials(const char *what);

/* gridtune_tune, with its progress on stderr under `label`. */
gridtune_status cli_tune(gridtune_kernel *kernel, const gridtune_call *call, const char *label,
                         cli_progress *progress, gridtune_result *result);

#endif
