/* Runs nvcc on one source file, several jobs at a time, in a temporary folder. */
#ifndef GT_COMPILE_TOOLCHAIN_H
#define GT_COMPILE_TOOLCHAIN_H

#include "compile/jobs.h"
#include "compile/ptx.h"
#include "compile/usage.h"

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

/* The first nvcc that has __maxnreg__. Older ones ignore it without a word. */
enum { GT_MAX_REGISTERS_SINCE = 12040 };

/* At most one of max_threads and max_registers is set. All zero is no limit. */
typedef struct gt_bounds {
    unsigned max_threads, min_blocks; /* as in __launch_bounds__ */
    unsigned max_registers;           /* as in __maxnreg__ */
} gt_bounds;

/* A prelude that gives every kernel these bounds in place of its own. They have to be in the
 * source, not options of ptxas: the PTX itself changes with them, and so do the registers. */
const char *gt_bounds_prelude(gt_heap *heap, gt_bounds bounds);

gridtune_status gt_toolchain_open(gt_toolchain *toolchain);

/* Fails, naming `feature`, if nvcc is older than `version`. The toolchain must be open. */
gridtune_status gt_toolchain_require(gt_toolchain *toolchain, int version, const char *feature);

/* Removes the folder. Harmless on a toolchain that did not open. */
void gt_toolchain_close(gt_toolchain *toolchain);

/* Writes a header into the folder. */
gridtune_status gt_scratch_header(gt_toolchain *toolchain, const char *text, const char **path);

/* From the source to PTX, with the text of `prelude` included ahead of it. */
gridtune_status gt_ptx_job(gt_toolchain *toolchain, const char *arch, const char *prelude,
                           gt_job *job);

/* Likewise, and instantiates a kernel such as "relax<float, 4>". */
gridtune_status gt_instance_job(gt_toolchain *toolchain, const char *arch, const char *prelude,
                                const char *kernel, gt_job *job);

/* From PTX to a cubin of one kernel, with the report of ptxas in the log. `ptxas_option` may be
 * NULL. */
gt_job gt_cubin_job(gt_toolchain *toolchain, const char *arch, const gt_ptx *ptx,
                    const gt_ptx_entry *entry, const char *ptxas_option);

/* A job that fails is no failure of the run; a compiler that cannot be started is, and so is one
 * that lacks the architecture. */
gridtune_status gt_run_jobs(gt_toolchain *toolchain, gt_job *jobs, size_t count);

/* Reads and parses the output of a PTX job that is done. */
gridtune_status gt_read_ptx(gt_toolchain *toolchain, const gt_job *job, gt_ptx *ptx);

/* Reads what the kernel of a cubin job that is done uses. */
gridtune_status gt_read_usage(gt_toolchain *toolchain, const gt_job *job, const gt_ptx_entry *entry,
                              gt_usage *usage);

#endif
