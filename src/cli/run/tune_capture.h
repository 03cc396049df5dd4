/* Derives and stores the winner for a capture's file. */
#ifndef GT_CLI_RUN_TUNE_CAPTURE_H
#define GT_CLI_RUN_TUNE_CAPTURE_H

#include "cli/shared/progress.h"
#include "store/cache.h"

typedef struct cli_capture_tune {
    gridtune *tuner;
    const char *path;
    const unsigned char *uuid; /* of the GPU; NULL for the first */
    uint64_t launches;         /* that the capture stands for, or 0 */
    gridtune_effort effort;
    double budget_ms;
    int (*cancel)(void *user);
    cli_progress *progress; /* the one that the tuner logs around */
} cli_capture_tune;

/* Adds the winner to `found`. */
gridtune_status cli_tune_capture(const cli_capture_tune *tune, gt_contents *found);

#endif
