/* The state of a file sweep, which its command, its printer and its header's writer share. */
#ifndef GT_CLI_SWEEP_FILE_H
#define GT_CLI_SWEEP_FILE_H

#include "capture/worker.h"
#include "cli/shared/progress.h"
#include "cli/sweep/builds.h"
#include "engine/loop.h"
#include "handle/kernel.h"

typedef struct cli_samples {
    double *times_ms;
    size_t count;
} cli_samples;

typedef struct cli_file_sweep {
    cli_file_options options;
    gt_heap *heap;
    const char *name;
    cli_progress progress;
    const char *last_log;

    gt_nvcc_provider nvcc;
    gt_capture capture;
    gt_worker *worker;
    gt_gpu_device device;
    gridtune *tuner;
    const gt_device *cached_device;
    const char *device_name; /* as in the cache */
    gt_contents stored;      /* for kernels of this name */

    gridtune_call call;
    gt_problem problem;
    gt_loop loop;
    cli_samples *samples; /* of each candidate, for --record */
    gridtune_result result;

    /* The baseline of the descriptor in the header: the user's launch shape in the winning build,
     * or the winner if that shape fails there. */
    uint32_t header_baseline;
    gt_cold_times header_cold; /* of the winner and that baseline */

    gt_contents derived; /* with --derive: one winner, unless the kernel allows no variant */
} cli_file_sweep;

static inline const gt_nvcc_build *cli_build_of(const cli_file_sweep *sweep, uint32_t candidate)
{
    return &sweep->nvcc.builds[sweep->problem.notes[candidate].build];
}

/* These return an exit status. */
int cli_derive_from_winner(cli_file_sweep *sweep);
int cli_write_winner_header(const cli_file_sweep *sweep);
int cli_print_file_sweep(const cli_file_sweep *sweep);

#endif
