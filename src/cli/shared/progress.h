/* How a search is getting on: one redrawn bar on a terminal, and plain lines elsewhere. */
#ifndef GT_CLI_SHARED_PROGRESS_H
#define GT_CLI_SHARED_PROGRESS_H

#include "engine/loop.h"

#include <stdio.h>

typedef struct cli_progress {
    FILE *stream;
    const char *label;
    bool terminal;
    bool colours;
    bool drawn;     /* the bar is on the screen */
    double next_ms; /* the search's elapsed time at which the next update is shown */
} cli_progress;

/* `label`, "saxpy 4096" say, must last until cli_progress_finish. */
cli_progress cli_progress_start(FILE *stream, const char *label);

/* `best` is so_far->config as text, or NULL; it is shown once so_far->time_ms is known. Cheap to
 * call often: so_far->elapsed_ms limits the bar to 20 updates a second, and lines to one. */
void cli_progress_update(cli_progress *progress, const gridtune_result *so_far, const char *best);

/* The same as a loop's `progress`, whose user is the cli_progress. */
void cli_progress_follow(void *progress, const gt_loop *loop);

/* Wipes the bar, so that a message can be printed. The next update draws it again. */
void cli_progress_clear(cli_progress *progress);

/* Wipes the bar or, off a terminal, prints a closing line. `result` is NULL after a failure. */
void cli_progress_finish(cli_progress *progress, const gridtune_result *result);

#endif
