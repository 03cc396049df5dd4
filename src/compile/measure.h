/* Compiles one source file under several launch bounds, to learn what its kernels use.
 *
 * Callers first say all that they want, and gt_measure_wanted then runs the compilers for all of it
 * side by side. Asking again for the same thing returns the same record, so nothing is done twice.
 */
#ifndef GT_COMPILE_MEASURE_H
#define GT_COMPILE_MEASURE_H

#include "compile/arch.h"
#include "compile/toolchain.h"
#include "compile/usage.h"

/* In place of bounds: each kernel keeps its own. */
#define GT_AS_WRITTEN ((gt_bounds){.max_threads = UINT_MAX})

/* The whole file as PTX. */
typedef struct gt_ptx_build {
    const gt_arch *arch;
    gt_bounds bounds;

    gt_job_state state;
    const char *log;
    gt_ptx ptx; /* if done */

    struct gt_ptx_build *next;
} gt_ptx_build;

/* One kernel of a build, assembled. */
typedef struct gt_measurement {
    const gt_ptx_build *build;
    const gt_ptx_entry *entry; /* from any build of the file */
    unsigned threads;          /* 0, or fewer than the build's, to put in the PTX in their place */

    gt_job_state state;
    const char *log;
    gt_usage usage; /* if done */

    struct gt_measurement *next;
} gt_measurement;

typedef struct gt_measurer {
    gt_toolchain *toolchain; /* open */
    const char *prelude;     /* NULL, or more text to include ahead of the source */
    gt_ptx_build *builds;
    gt_measurement *measurements;
} gt_measurer;

/* What is new is GT_JOB_WAITING until the next gt_measure_wanted. */
const gt_ptx_build *gt_want_build(gt_measurer *measurer, const gt_arch *arch, gt_bounds bounds);
const gt_measurement *gt_want_usage(gt_measurer *measurer, const gt_ptx_build *build,
                                    const gt_ptx_entry *entry, unsigned threads);

/* Afterwards nothing is waiting. Code that does not compile is no failure of the call. */
gridtune_status gt_measure_wanted(gt_measurer *measurer);

#endif
