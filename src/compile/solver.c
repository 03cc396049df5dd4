/* Each row is solved from the start in every round, from what has been measured so far. A row that
 * lacks a measurement asks for it, and for those that it may need next, and waits for the next
 * round. So the compilers of all kernels and architectures run side by side. */
#include "compile/solver.h"

#include <math.h>
#include <string.h>

enum { LARGEST_BLOCK = 1024, MOST_REGISTERS = 255 };

typedef struct problem {
    gt_measurer *measurer;
    const gt_bounds_goal *goal;
    const gt_arch *arch;
    const gt_ptx_entry *entry;
    gt_solution *solution;
    gt_usage fixed; /* what the kernel needs whatever the compiler does */
    bool waiting;   /* for a measurement; the solution is then not final */
} problem;

static gt_bounds bounds_for(const problem *p, unsigned threads)
{
    return (gt_bounds){.max_threads = threads, .min_blocks = p->goal->min_blocks};
}

static gt_fit fit_of(const problem *p, const gt_usage *usage, unsigned threads)
{
    gt_function_limits function = gt_usage_limits(usage, &p->arch->limits, 0);
    return gt_fit_of(&p->arch->limits, &function, threads,
                     p->goal->shared_fixed + p->goal->shared_per_thread * threads);
}

/* The resource that is too scarce for the blocks, if any is. */
static gt_bounds_rule scarce_resource(const problem *p, const gt_usage *usage, gt_bounds bounds)
{
    gt_fit fit = fit_of(p, usage, bounds.max_threads);
    for (int resource = 0; resource < GT_RESOURCE_COUNT; resource++)
        if (fit.blocks < bounds.min_blocks && fit.blocks_by[resource] == fit.blocks)
            return (gt_bounds_rule)resource;
    return GT_RULE_NONE;
}

/* The most registers with which the blocks are resident, or 0 if they never are. */
static unsigned register_budget(const problem *p, gt_bounds bounds)
{
    gt_usage usage = p->fixed;
    usage.registers = MOST_REGISTERS;
    while (usage.registers && scarce_resource(p, &usage, bounds) != GT_RULE_NONE)
        usage.registers--;
    return usage.registers;
}

/* A kernel that spills with no bound, as a recursive one does, spills more or less at the
 * compiler's whim. Only a budget that takes registers away is to blame for more. */
static gt_bounds_rule judge_fit(const problem *p, const gt_usage *usage, gt_bounds bounds)
{
    const gt_usage *unbounded = &p->solution->unbounded;
    if (usage->spill_bytes > unbounded->spill_bytes &&
        (!unbounded->spill_bytes || register_budget(p, bounds) < unbounded->registers))
        return GT_RULE_SPILLS;
    return scarce_resource(p, usage, bounds);
}

/* Fewer registers are a loss only if the budget forced them, beyond what the minimum itself does.
 */
static bool loses_registers(const problem *p, unsigned registers, unsigned budget)
{
    unsigned wanted = register_budget(p, bounds_for(p, p->goal->min_threads));
    if (p->solution->unbounded.registers < wanted)
        wanted = p->solution->unbounded.registers;
    return budget < wanted && registers < ceil(wanted * p->goal->keep_registers / 100);
}

static gt_bounds_rule judge(const problem *p, const gt_usage *usage, gt_bounds bounds)
{
    gt_bounds_rule rule = judge_fit(p, usage, bounds);
    if (rule == GT_RULE_NONE && loses_registers(p, usage->registers, register_budget(p, bounds)))
        return GT_RULE_KEEP_REGISTERS;
    return rule;
}

static const gt_measurement *want(problem *p, gt_bounds bounds, unsigned threads)
{
    const gt_ptx_build *build = gt_want_build(p->measurer, p->arch, bounds);
    const gt_measurement *measurement = gt_want_usage(p->measurer, build, p->entry, threads);
    p->waiting |= measurement->state == GT_JOB_WAITING;
    return measurement;
}

/* NULL if it is not known yet, or if the kernel does not compile. */
static const gt_usage *usage_with(problem *p, gt_bounds bounds, unsigned threads)
{
    const gt_measurement *measurement = want(p, bounds, threads);
    if (measurement->state == GT_JOB_FAILED)
        p->solution->errors = measurement->log;
    return measurement->state == GT_JOB_DONE ? &measurement->usage : NULL;
}

/* The smallest block that has the same budget as this one. */
static unsigned smallest_with_same_budget(const problem *p, unsigned threads)
{
    unsigned budget = register_budget(p, bounds_for(p, threads));
    while (threads > p->goal->min_threads &&
           register_budget(p, bounds_for(p, threads - GT_WARP)) == budget)
        threads -= GT_WARP;
    return threads;
}

/* Sizes with one budget nearly always compile alike, and making PTX is slow. So those below `top`
 * are compiled only if the smallest passes a quick trial on the PTX of `top`. Returns whether one
 * is the answer. */
static bool search_one_budget(problem *p, unsigned top, unsigned bottom)
{
    for (unsigned threads = top; threads >= bottom; threads -= GT_WARP) {
        const gt_usage *usage = usage_with(p, bounds_for(p, threads), 0);
        if (!usage)
            return false;
        gt_bounds_rule rule = judge(p, usage, bounds_for(p, threads));
        if (rule == GT_RULE_NONE) {
            p->solution->max_threads = threads;
            p->solution->usage = *usage;
            return true;
        }
        p->solution->rule = rule;
        const gt_usage *trial = threads > bottom ? usage_with(p, bounds_for(p, top), bottom) : NULL;
        if (!trial || judge(p, trial, bounds_for(p, bottom)) != GT_RULE_NONE)
            return false;
    }
    return false;
}

/* The compiler's use of registers is not monotonic in the bounds, so this goes down from the top.
 */
static void find_largest(problem *p)
{
    gt_solution *solution = p->solution;
    solution->rule = GT_RULE_BLOCK_SIZE;
    unsigned asked = 0;
    for (unsigned top = LARGEST_BLOCK, bottom; top >= p->goal->min_threads;
         top = bottom - GT_WARP) {
        unsigned budget = register_budget(p, bounds_for(p, top));
        bottom = smallest_with_same_budget(p, top);
        if (!budget) {
            solution->rule = scarce_resource(p, &p->fixed, bounds_for(p, bottom));
            continue;
        }
        if (loses_registers(p, budget, budget)) {
            solution->rule = GT_RULE_KEEP_REGISTERS;
            continue;
        }
        if (search_one_budget(p, top, bottom) || solution->errors)
            return;
        /* Ask ahead for what the cores can take, up to a budget that takes no register away, which
         * is nearly always good. */
        if (p->waiting && (budget >= solution->unbounded.registers ||
                           ++asked >= p->measurer->toolchain->parallel))
            return;
    }
}

/* Bisects for the most blocks, or the most warps a block, that fit below the goal. */
static unsigned find_fewer(problem *p, bool of_blocks)
{
    const gt_bounds_goal *goal = p->goal;
    unsigned good = 0, bad = of_blocks ? goal->min_blocks : goal->min_threads / GT_WARP;
    while (bad - good > 1) {
        unsigned middle = (good + bad) / 2;
        gt_bounds bounds =
            of_blocks ? (gt_bounds){goal->min_threads, middle, 0} : bounds_for(p, middle * GT_WARP);
        const gt_usage *usage = register_budget(p, bounds) ? usage_with(p, bounds, 0) : &p->fixed;
        if (!usage)
            return 0;
        *(judge_fit(p, usage, bounds) == GT_RULE_NONE ? &good : &bad) = middle;
    }
    return of_blocks ? good : good * GT_WARP;
}

/* The minimum itself, which the search may have passed over after a quick trial. */
static void try_minimum(problem *p)
{
    gt_solution *solution = p->solution;
    gt_bounds minimum = bounds_for(p, p->goal->min_threads);
    const gt_usage *usage = register_budget(p, minimum) ? usage_with(p, minimum, 0) : &p->fixed;
    if (!usage)
        return;
    solution->usage = *usage;
    gt_bounds_rule rule = judge_fit(p, usage, minimum);
    if (rule == GT_RULE_NONE) {
        solution->max_threads = minimum.max_threads;
        return;
    }
    solution->rule = rule;
    solution->fewer_blocks = find_fewer(p, true);
    solution->fewer_threads = find_fewer(p, false);
}

static void solve(problem *p)
{
    gt_solution *solution = p->solution;
    *solution = (gt_solution){0};
    const gt_measurement *written = want(p, GT_AS_WRITTEN, 0);
    bool differs = p->entry->has_bounds || written->build->state == GT_JOB_FAILED;
    const gt_usage *unbounded = usage_with(p, differs ? (gt_bounds){0} : GT_AS_WRITTEN, 0);
    if (!unbounded)
        return;
    solution->unbounded = *unbounded;
    p->fixed =
        (gt_usage){.barriers = unbounded->barriers, .static_shared = unbounded->static_shared};
    if (written->state == GT_JOB_DONE) {
        gt_function_limits today =
            gt_usage_limits(&written->usage, &p->arch->limits, p->entry->max_threads);
        solution->launches_today = gt_largest_block(&p->arch->limits, &today, p->goal->shared_fixed,
                                                    p->goal->shared_per_thread);
    }
    find_largest(p);
    if (!p->waiting && !solution->max_threads && !solution->errors)
        try_minimum(p);
    solution->fit = fit_of(p, &solution->usage,
                           solution->max_threads ? solution->max_threads : p->goal->min_threads);
}

gridtune_status gt_solve_bounds(gt_measurer *measurer, const gt_bounds_goal *goal,
                                gt_bounds_row *rows, size_t count)
{
    for (;;) {
        bool waiting = false;
        for (gt_bounds_row *row = rows; row < rows + count; row++) {
            problem p = {.measurer = measurer,
                         .goal = goal,
                         .arch = row->arch,
                         .entry = row->entry,
                         .solution = &row->solution};
            solve(&p);
            waiting |= p.waiting;
        }
        if (!waiting)
            return GRIDTUNE_OK;
        GT_TRY(gt_measure_wanted(measurer));
    }
}

void gt_want_likely_builds(gt_measurer *measurer, const gt_bounds_goal *goal, const gt_arch *arch,
                           size_t count)
{
    if (count && strcasestr(measurer->toolchain->source_text, "launch_bounds")) {
        gt_want_build(measurer, arch, (gt_bounds){0});
        count--;
    }
    problem p = {.goal = goal, .arch = arch};
    for (unsigned top = LARGEST_BLOCK; count && top >= goal->min_threads;
         top = smallest_with_same_budget(&p, top) - GT_WARP) {
        if (register_budget(&p, bounds_for(&p, top))) {
            gt_want_build(measurer, arch, bounds_for(&p, top));
            count--;
        }
    }
}
