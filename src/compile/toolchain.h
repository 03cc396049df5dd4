/* Runs nvcc on one source file, several jobs at a time, in a temporary folder. */
#ifndef GT_COMPILE_TOOLCHAIN_H
#define GT_COMPILE_TOOLCHAIN_H

#include "compile/jobs.h"
#include "compile/ptx.h"

typedef struct gt_toolchain {
    gt_heap *heap;
    const char *source;
    const char *nvcc; /* NULL: on PATH, or else under CUDA_HOME or /usr/local/cuda */
    const char **flags;
    size_t flag_count;
    unsigned parallel; /* 0: one job a core */
    double limit_ms;   /* for one job; 0 is none */
    int (*cancel)(void *user);
    void *user;

    /* Set by gt_toolchain_open. */
    const char *source_text, *input;
    const char *program; /* where nvcc was found */
    gt_scratch scratch;
} gt_toolchain;

/* At most one of max_threads and max_registers is set. All zero is no limit. */
typedef struct gt_bounds {
    unsigned max_threads, min_blocks; /* as in __launch_bounds__ */
    unsigned max_registers;           /* as in __maxnreg__ */
} gt_bounds;

/* A prelude that gives every kernel these bounds in place of its own. They have to be in the
 * source, not options of ptxas: the PTX itself changes with them, and so do the registers. */
const char *gt_bounds_prelude(gt_heap *heap, gt_bounds bounds);

gridtune_status gt_toolchain_open(gt_toolchain *toolchain);

/* Removes the folder. Harmless on a toolchain that did not open. */
void gt_toolchain_close(gt_toolchain *toolchain);

/* Writes a header into the folder. */
gridtune_status gt_scratch_header(gt_toolchain *toolchain, const char *text, const char **path);

/* From the source to PTX, with the text of `prelude` included ahead of it. */
gridtune_status gt_ptx_job(gt_toolchain *toolchain, const char *arch, const char *prelude,
                           gt_job *job);

/* From PTX to a cubin of one kernel, with the report of ptxas in the log. `override`, unless NULL,
 * replaces the launch bounds in the PTX. */
gt_job gt_cubin_job(gt_toolchain *toolchain, const char *arch, const gt_ptx *ptx,
                    const gt_ptx_entry *entry, const gt_bounds *override);

/* A job that fails is no failure of the run; a compiler that cannot be started is. */
gridtune_status gt_run_jobs(gt_toolchain *toolchain, gt_job *jobs, size_t count);

/* Reads and parses the output of a PTX job that is done. */
gridtune_status gt_read_ptx(gt_toolchain *toolchain, const gt_job *job, gt_ptx *ptx);

#endif
