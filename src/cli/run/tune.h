/* After the program has ended: tunes its captured launches, the costliest first. */
#ifndef GT_CLI_RUN_TUNE_H
#define GT_CLI_RUN_TUNE_H

#include "cli/run/shapes.h"
#include "cli/run/tune_capture.h"

typedef struct cli_run_tuning {
    cli_capture_tune each; /* its budget is for all together */
    const char *folder;
    int64_t retunes_before; /* winners from before this time are tuned again */
} cli_run_tuning;

/* Sets each shape's `capture`, and brings those files up to date. */
void cli_choose_captures(cli_shapes *shapes, const char *folder);

/* What goes wrong becomes a shape's reason. */
void cli_tune_shapes(cli_shapes *shapes, const cli_run_tuning *tuning);

#endif
