/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
#ifndef GT_CLI_COMMANDS_H
#define GT_CLI_COMMANDS_H

#include "cli/shared/options.h"

int cli_tune_program(int argc, char **argv);
int cli_run(int argc, char **argv);
int cli_sweep(int argc, char **argv);
int cli_sweep_file(int argc, char **argv);    /* sweep, when it is given a source file */
int cli_sweep_capture(int argc, char **argv); /* and when it is given only a capture */
int cli_show(int argc, char **argv);
int cli_report(int argc, char **argv);
int cli_export(int argc, char **argv);
int cli_import(int argc, char **argv);
int cli_prune(int argc, char **argv);
int cli_replay(int argc, char **argv);
int cli_inspect(int argc, char **argv);
int cli_explain(int argc, char **argv);
int cli_bounds(int argc, char **argv);

extern const cli_syntax cli_tune_syntax, cli_run_syntax, cli_sweep_capture_syntax, cli_show_syntax,
    cli_report_syntax, cli_export_syntax, cli_import_syntax, cli_prune_syntax, cli_replay_syntax,
    cli_inspect_syntax, cli_explain_syntax, cli_bounds_syntax;

#endif
