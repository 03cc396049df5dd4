/* Runs compilers as child processes, several at a time.
 *
 * This is safe inside any program: it keeps no global state, and starts them as in base/child.h,
 * without the program's LD_PRELOAD. */
#ifndef GT_COMPILE_JOBS_H
#define GT_COMPILE_JOBS_H

#include "base/child.h"
#include "compile/files.h"

#include <limits.h>
#include <stdbool.h>

typedef struct gt_job_limits {
    unsigned parallel;         /* 0: one job a core */
    double limit_ms;           /* for one job; 0 is none */
    int (*cancel)(void *user); /* NULL, or polled about every millisecond */
    void *user;
} gt_job_limits;

typedef enum gt_job_state {
    GT_JOB_WAITING, /* and so it stays if the run is cancelled */
    GT_JOB_DONE,
    GT_JOB_FAILED
} gt_job_state;

typedef struct gt_job {
    const char **argv;  /* ends in NULL; the first is a path from gt_find_tool */
    const char *output; /* the file that it makes, for the caller's use */

    gt_job_state state;
    const char *log; /* all that it printed, once it has ended */

    /* Private. */
    gt_child *child;
    double started_ms;
    const char *log_path;
} gt_job;

/* The cores that this thread may run on. */
unsigned gt_core_count(void);

/* Looks for a program of the CUDA toolkit on PATH, and then under CUDA_HOME or, if that is not set,
 * /usr/local/cuda. A name with a slash is only checked. On failure, errno says why. */
bool gt_find_tool(const char *name, char path[PATH_MAX]);

/* Starts the jobs in order, and returns when none is running. A job that fails or passes the time
 * limit is no failure of the run, and neither is a cancellation. The logs are in `heap`. */
gridtune_status gt_jobs_run(gt_scratch *scratch, gt_heap *heap, const gt_job_limits *limits,
                            gt_job *jobs, size_t count);

#endif
