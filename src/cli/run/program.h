/* The program under `gridtune run`, as a child that keeps its files, signals and exit status. */
#ifndef GT_CLI_RUN_PROGRAM_H
#define GT_CLI_RUN_PROGRAM_H

#include "cli/run/input.h"
#include "run/answers.h"
#include "run/folder.h"

typedef struct cli_program {
    char **words;
    cli_input *input; /* NULL if it simply has this process's */
    bool is_muted;    /* its standard output is dropped */
} cli_program;

typedef struct cli_program_end {
    int status; /* as waitpid gives it */
    bool has_started;
    bool was_told_to_end; /* this process got SIGTERM or SIGHUP meanwhile */
    bool was_interrupted; /* or SIGINT */
} cli_program_end;

/* Runs it, answers it and passes signals on, until it ends. The folder goes first in its
 * search paths, unless it is NULL, and a way past it is reported. From then on, signals that would
 * end this process only set a flag. */
cli_program_end cli_run_program(const cli_program *program, const gt_run_folder *folder,
                                gt_answers *answers);

/* That flag. It fits gt_derivation.cancel, and ignores its argument. */
int cli_run_is_cancelled(void *unused);

/* Returns the program's exit status, or ends this process by the program's signal. */
int cli_end_like(const cli_program_end *end);

#endif
