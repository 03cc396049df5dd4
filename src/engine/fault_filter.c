#include "engine/fault_filter.h"

#include "engine/advice.h"
#include "space/blocks.h"

/* In the program's own process, counting each variant and block once. */
enum {
    FAULTS_FOR_A_VARIANT = 2,   /* other than the baseline's */
    FAULTS_FOR_A_PATTERN = 2,   /* what they have in common is then avoided */
    FAULTS_WITH_NO_PATTERN = 3, /* the baseline's variant then keeps the baseline's shape */
    FAULTS_FOR_A_KERNEL = 8
};

/* In a worker, with no success. */
enum { FAULTS_FOR_A_BLOCK = 2, FAULTS_FOR_A_BUILD = 3 };

typedef struct suspects {
    bool variants[GRIDTUNE_MAX_VARIANTS];
    unsigned risks;
    unsigned fault_count;
} suspects;

static bool same_block(const gridtune_config *a, const gridtune_config *b)
{
    return a->variant == b->variant && gt_order_blocks(a->block, b->block) == 0;
}

/* Whether one of the build's first `count` faults had this variant and block. */
static bool block_faulted(const gt_build *build, size_t count, const gridtune_config *config)
{
    for (size_t i = 0; i < count; i++)
        if (same_block(&build->faults[i], config))
            return true;
    return false;
}

/* The builds of a source count as one variant. */
static unsigned variant_of(const gt_build *build, const gridtune_config *config)
{
    return build->space->source ? 0 : config->variant;
}

static size_t variant_count(const gt_space *space)
{
    return space->source ? 1 : space->variant_count;
}

/* A variant that keeps faulting explains its own faults, which then say nothing of the others. */
static suspects suspects_of(const gt_problem *problem, const gt_build *build)
{
    suspects found = {.risks = ~0u};
    unsigned counts[GRIDTUNE_MAX_VARIANTS] = {0}, usual = build->space->baseline.variant;
    for (size_t i = 0; i < build->fault_count; i++) {
        if (block_faulted(build, i, &build->faults[i]))
            continue;
        found.fault_count++;
        unsigned variant = variant_of(build, &build->faults[i]);
        found.variants[variant] = ++counts[variant] >= FAULTS_FOR_A_VARIANT && variant != usual;
    }
    unsigned unexplained = 0;
    for (size_t variant = 0; variant < variant_count(build->space); variant++)
        unexplained += found.variants[variant] ? 0 : counts[variant];
    for (size_t i = 0; i < build->fault_count; i++)
        if (!found.variants[variant_of(build, &build->faults[i])])
            found.risks &= gt_risks_of(problem, build->space, &build->faults[i]);
    if (unexplained < FAULTS_FOR_A_PATTERN)
        found.risks = 0;
    found.variants[usual] = !found.risks && counts[usual] >= FAULTS_WITH_NO_PATTERN;
    if (!found.risks && found.fault_count >= FAULTS_FOR_A_KERNEL)
        memset(found.variants, true, sizeof found.variants);
    return found;
}

static void warn_of_suspects(const gt_problem *problem, const gt_space *space,
                             const suspects *found)
{
    char advice[GT_MESSAGE_SIZE / 2];
    gt_text text = gt_text_in(advice, sizeof advice);
    gt_write_remedies(found->risks, &text);
    for (size_t i = 0; i < variant_count(space); i++)
        if (found->variants[i] && i != space->baseline.variant)
            gt_text_add(&text, "; check the alignment and size_multiple of variant %s",
                        space->variants[i].name);
    gt_log(problem->options.logger, GRIDTUNE_LOG_WARNING,
           "%s: several candidates faulted in earlier tunes, so %s%s; 'gridtune prune --faults' "
           "has them tried again",
           problem->options.name,
           problem->candidates == 1 ? "only the baseline runs" : "all like them are skipped",
           advice);
}

static bool has_faulted(const gt_build *build, const gridtune_config *config)
{
    for (size_t i = 0; i < build->fault_count; i++)
        if (gt_config_equal(&build->faults[i], config))
            return true;
    return false;
}

static bool is_suspect(const gt_problem *problem, const gt_build *build, const suspects *found,
                       const gridtune_config *config)
{
    if (problem->options.survives_faults)
        return has_faulted(build, config);
    return found->variants[variant_of(build, config)] ||
           block_faulted(build, build->fault_count, config) ||
           (found->risks && (found->risks & gt_risks_of(problem, build->space, config)));
}

void gt_skip_stored_faults(gt_problem *problem, uint32_t index)
{
    const gt_build *build = &problem->options.provider->builds[index];
    if (build->fault_count == 0)
        return;
    suspects found = suspects_of(problem, build);
    for (uint32_t i = problem->ranges[index].first; i < problem->ranges[index].end; i++) {
        if (i == GT_BASELINE || !is_suspect(problem, build, &found, &problem->trials[i].config))
            continue;
        gt_problem_skip(problem, i, GT_TRIAL_FAULTED,
                        "skipped: it, or one like it, faulted in an earlier tune");
        problem->narrowed = true;
    }
    for (uint32_t i = problem->ranges[index].first; i < problem->ranges[index].end; i++)
        if (problem->options.survives_faults && has_faulted(build, &problem->trials[i].config))
            gt_skip_after_fault(problem, i);
    if (index == 0 && found.fault_count > 1 && !problem->options.survives_faults)
        warn_of_suspects(problem, build->space, &found);
}

/* In this tune, or in an earlier one. */
static bool ended_a_worker(const gt_problem *problem, uint32_t candidate)
{
    const gt_trial *trial = &problem->trials[candidate];
    if (problem->notes[candidate].skipped)
        return has_faulted(gt_problem_build(problem, candidate), &trial->config);
    return trial->outcome == GT_TRIAL_FAULTED || trial->outcome == GT_TRIAL_TIMED_OUT;
}

/* With `block`, only the build's candidates with that configuration's block count. */
static void skip_if_hopeless(gt_problem *problem, uint32_t failed, const gridtune_config *block)
{
    gt_build_range range = problem->ranges[problem->notes[failed].build];
    unsigned faults = 0;
    for (uint32_t i = range.first; i < range.end; i++) {
        if (block && !same_block(&problem->trials[i].config, block))
            continue;
        if (problem->notes[i].tried && gt_problem_is_open(problem, i))
            return;
        faults += ended_a_worker(problem, i);
    }
    if (block ? faults < FAULTS_FOR_A_BLOCK
              : faults < FAULTS_FOR_A_BUILD || !ended_a_worker(problem, range.first))
        return;
    for (uint32_t i = range.first + 1; i < range.end; i++)
        if (!block || same_block(&problem->trials[i].config, block))
            gt_problem_skip(problem, i, problem->trials[failed].outcome,
                            block ? "not launched, after failures of its build and block"
                                  : "not launched, after failures of its build");
}

void gt_skip_after_fault(gt_problem *problem, uint32_t failed)
{
    if (problem->trials[failed].outcome == GT_TRIAL_FAULTED)
        skip_if_hopeless(problem, failed, &problem->trials[failed].config);
    skip_if_hopeless(problem, failed, NULL);
}
