/* Runs NVRTC in worker processes. Threads would not do: NVRTC's C++ front end runs under one lock,
 * and a compile cannot be interrupted. */
#ifndef GT_COMPILE_NVRTC_WORKERS_H
#define GT_COMPILE_NVRTC_WORKERS_H

#include "base/worker_image.h"
#include "compile/nvrtc.h"

#define GT_MAX_JOBS 256

typedef struct gt_nvrtc_worker {
    gt_worker_process process;
    bool is_busy;
    uint32_t build;
} gt_nvrtc_worker;

/* Starts as zeros. A process is started when there is a job for it, and kept for later ones. */
typedef struct gt_nvrtc_workers {
    gt_nvrtc_worker items[GT_MAX_JOBS];
    size_t count;
} gt_nvrtc_workers;

/* Gives the job to a worker, unless one has that build already. False if none can take it. */
bool gt_nvrtc_workers_start(gt_nvrtc_workers *workers, uint32_t build, const gt_nvrtc_job *job);

/* Waits up to `limit_ms` for a job to end, and returns whether one has. If its worker could not
 * compile at all, the result has neither code nor log. */
bool gt_nvrtc_workers_collect(gt_nvrtc_workers *workers, int limit_ms, uint32_t *build,
                              gt_nvrtc_result *result);

/* Ends every process, and with it any compile that still runs. */
void gt_nvrtc_workers_stop(gt_nvrtc_workers *workers);

#endif
