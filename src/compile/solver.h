/* Solves __launch_bounds__ for "at least N blocks on each SM, and as many threads as fit". */
#ifndef GT_COMPILE_SOLVER_H
#define GT_COMPILE_SOLVER_H

#include "compile/measure.h"

typedef struct gt_bounds_goal {
    unsigned min_blocks;
    unsigned min_threads;  /* a multiple of 32 */
    double keep_registers; /* percent of those that the kernel uses with no bound */
    size_t shared_fixed, shared_per_thread;
} gt_bounds_goal;

/* The rule that a block size breaks. The values of gt_resource come first: the blocks do not fit.
 */
typedef enum gt_bounds_rule {
    GT_RULE_SPILLS = GT_RESOURCE_COUNT,
    GT_RULE_KEEP_REGISTERS,
    GT_RULE_BLOCK_SIZE, /* no block is larger */
    GT_RULE_NONE
} gt_bounds_rule;

typedef struct gt_solution {
    unsigned max_threads; /* 0 if there is no answer */
    gt_bounds_rule rule;  /* that one warp more breaks; with no answer, that the minimum breaks */
    gt_usage usage;       /* at max_threads, or else at the minimum */
    gt_fit fit;           /* likewise */
    gt_usage unbounded;   /* with no bound at all */
    unsigned launches_today; /* the largest block of the kernel as written; 0 if that is unknown */

    /* With no answer: the compiler's errors, or else what would fit. A 0 means that nothing would.
     */
    const char *errors;
    unsigned fewer_blocks;  /* of min_threads threads */
    unsigned fewer_threads; /* in min_blocks blocks */
} gt_solution;

/* One kernel on one architecture. */
typedef struct gt_bounds_row {
    const gt_ptx_entry *entry;
    const gt_arch *arch;
    gt_solution solution;
} gt_bounds_row;

/* Asks for up to `count` builds that gt_solve_bounds may well need, the likeliest first. They are
 * for cores that would be idle while the file is compiled for the first time. */
void gt_want_likely_builds(gt_measurer *measurer, const gt_bounds_goal *goal, const gt_arch *arch,
                           size_t count);

/* Fills in each row's solution. The entries are from the build as written, unless that failed. */
gridtune_status gt_solve_bounds(gt_measurer *measurer, const gt_bounds_goal *goal,
                                gt_bounds_row *rows, size_t count);

#endif
