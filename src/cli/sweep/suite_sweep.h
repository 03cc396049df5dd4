/* One built-in kernel at one size: tuned, compared with the usual choices, and checked. */
#ifndef GT_CLI_SWEEP_SUITE_SWEEP_H
#define GT_CLI_SWEEP_SUITE_SWEEP_H

#include "cli/shared/progress.h"
#include "cli/shared/recording.h"
#include "cli/shared/size.h"
#include "suite.h"

/* The configurations that are measured again, side by side. */
enum { CLI_WINNER, CLI_BASELINE, CLI_OCCUPANCY_CHOICE, CLI_HIGHEST_OCCUPANCY, CLI_CONTENDERS };

typedef struct cli_job_settings {
    const char *device_name;
    bool serve_only;    /* the mode allows no trial, so nothing is measured */
    const char *record; /* a file, or NULL */
    cli_record_format record_format;
    unsigned samples; /* of each candidate, in a recording */
    cli_progress *progress;
} cli_job_settings;

typedef struct cli_job {
    const suite_kernel *kernel;
    gridtune_kernel *handle;
    cli_size size;

    gridtune_result result;
    gridtune_origin origin;
    gridtune_timing timings[CLI_CONTENDERS]; /* the winner's config is always set */
    bool served;                             /* there is a winner to show */
    bool measured;
    bool matches;                /* the CPU reference, at both sizes */
    char error[GT_MESSAGE_SIZE]; /* "" if all went well */
} cli_job;

cli_size cli_suite_size(const suite_kernel *kernel, suite_size size);

/* Needs kernel, handle and size, and fills in the rest. Returns false if later jobs would fail in
 * the same way. */
bool cli_job_run(cli_job *job, const cli_job_settings *settings);

#endif
