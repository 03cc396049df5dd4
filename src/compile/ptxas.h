/* Assembles PTX into cubins with the toolkit's ptxas, on every core. Safe inside any program, as
 * compile/jobs.h is. */
#ifndef GT_COMPILE_PTXAS_H
#define GT_COMPILE_PTXAS_H

#include "compile/jobs.h"
#include "compile/ptxas_options.h"
#include "compile/usage.h"

/* Why ptxas cannot do the work, which the driver may still be able to do. */
typedef enum gt_ptxas_obstacle {
    GT_PTXAS_USABLE,
    GT_PTXAS_MISSING,     /* there is none, or it does not run */
    GT_PTXAS_TOO_OLD,     /* for the version of the PTX */
    GT_PTXAS_TOO_NEW,     /* the driver could not load its code */
    GT_PTXAS_UNKNOWN_ARCH /* it is older than the GPU, or has dropped it */
} gt_ptxas_obstacle;

/* Zero it, set the first four fields, and keep it between calls, so that ptxas is looked for once.
 * It holds nothing to free. One thread uses it at a time. */
typedef struct gt_ptxas {
    const char *arch;    /* "sm_90a" */
    const char *options; /* as for gt_ptxas_options_parse, whose refusal fails the call */
    int driver_version;  /* as from cuDriverGetVersion; 0 takes any ptxas */
    gt_job_limits limits;

    gt_ptxas_obstacle obstacle; /* once set, later calls do nothing */
    char reason[256];           /* the obstacle in words */
    int version;                /* 12020 for 12.2 */
    char path[PATH_MAX];
} gt_ptxas;

typedef struct gt_assembly {
    const char *ptx;     /* ends in a NUL */
    const char *entry;   /* NULL, or the symbol of the kernel whose usage is wanted */
    bool is_relocatable; /* compile each function alone, as -rdc does */

    gt_job_state state; /* GT_JOB_WAITING after a cancellation or an obstacle */
    const char *log;    /* unless waiting: all that ptxas printed */
    const void *cubin;  /* this and the rest: if done */
    size_t cubin_size;
    gt_usage usage;
} gt_assembly;

/* The cubins and logs are in `heap`, and no file is left behind. PTX that ptxas rejects is no
 * failure of the call, and neither is an obstacle: look at `ptxas->obstacle`, then at each state.
 */
gridtune_status gt_ptxas_assemble(gt_ptxas *ptxas, gt_heap *heap, gt_assembly *assemblies,
                                  size_t count);

#endif
