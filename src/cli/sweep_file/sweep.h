/* The state of a file sweep, and its stages. Those that return int give an exit status, and have
 * then said why. */
#ifndef GT_CLI_SWEEP_FILE_SWEEP_H
#define GT_CLI_SWEEP_FILE_SWEEP_H

#include "cli/cli.h"
#include "cli/print/progress.h"
#include "cli/sweep_file/worker.h"
#include "compile/usage.h"
#include "search/search.h"
#include "space/axes.h"

/* The file, compiled with one value on each compile-time axis. */
typedef struct cli_build {
    const char *label; /* "UNROLL=4,max_registers=64" */
    gt_space space;
    uint32_t first, count; /* its candidates; the first has the baseline's launch shape */

    bool attempted;
    gt_ptx ptx;
    const gt_ptx_entry *entry;
    const char *cubin; /* NULL unless it compiled */
    gt_usage usage;
    unsigned loaded_by; /* the number of the last worker that loaded it */
} cli_build;

typedef struct cli_trial {
    size_t build;
    gridtune_config config;
    float promise, occupancy;

    gt_trial_outcome outcome;
    const char *reason; /* NULL while nothing is wrong with it */
    bool tried;         /* it was launched, or its build failed */
    bool skipped;       /* presumed to fail like its neighbours, and not launched */
    double *times_ms;
    size_t time_count;
    gt_summary summary; /* once the search is over */
} cli_trial;

typedef struct cli_file_sweep {
    cli_file_options options;
    gt_heap *heap;
    const char *arch, *name;
    gt_device_limits device;

    cli_build *builds;
    const char *last_log;

    cli_trial *trials; /* the baseline is the first */
    uint32_t trial_count;
    gt_search *search;

    cli_worker worker;
    unsigned workers_started;
    cli_message *message;
    bool verifiable;

    cli_progress progress;
    double started_ms;
    gridtune_result result;
    uint32_t winner;

    /* Of the descriptor in the header. */
    const cli_trial *anchor; /* its baseline: a verified candidate of the winning build */
    const char *version;
} cli_file_sweep;

/* builds.c */
int cli_compile_baseline(cli_file_sweep *sweep);
/* Compiles distinct builds side by side. Failures are left in their trials. */
int cli_compile_builds(cli_file_sweep *sweep, const size_t *builds, size_t count);
/* Of the source and the build's macros, bounds and device code. */
const char *cli_version_of(const cli_file_sweep *sweep, size_t build);
bool cli_macro_had_no_effect(const cli_file_sweep *sweep, size_t axis);

/* space.c */
int cli_list_trials(cli_file_sweep *sweep);
/* Once a build is compiled: rejects its trials that cannot launch. */
void cli_judge_build(cli_file_sweep *sweep, size_t build);
void cli_reject(cli_file_sweep *sweep, cli_trial *trial, gt_trial_outcome outcome,
                const char *reason);
gridtune_call cli_call_of(const cli_file_sweep *sweep);
/* The compile-time axes, then the run-time ones. */
const char *cli_trial_text(const cli_file_sweep *sweep, const cli_trial *trial,
                           gt_config_text *text);

/* trials.c */
int cli_probe_gpu(cli_file_sweep *sweep);
/* CLI_VERIFY or CLI_SAMPLE. A candidate that fails is rejected, which is no failure of this. */
int cli_run_trial(cli_file_sweep *sweep, cli_trial *trial, cli_task task);
int cli_identify(cli_file_sweep *sweep, gt_identity *identity);

/* search.c */
int cli_search_trials(cli_file_sweep *sweep);

/* header.c, store.c and print.c */
int cli_write_winner_header(const cli_file_sweep *sweep);
int cli_store_winner(const cli_file_sweep *sweep, const gt_identity *identity);
int cli_record_trials(const cli_file_sweep *sweep, const gt_identity *identity);
int cli_print_sweep(const cli_file_sweep *sweep, const gt_identity *identity);

#endif
