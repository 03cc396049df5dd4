#include "engine/fault_filter.h"

#include "space/blocks.h"

/* What a candidate has that the kernel may not cope with. */
enum {
    ODD_BLOCK,
    CUT_GRID,
    SPLIT,
    PARTIAL_BLOCK,
    OTHER_VARIANT,
    LARGER_BLOCK,
    SMALLER_BLOCK,
    TRAITS
};

static unsigned traits_of(const gt_contest *contest, const gridtune_config *config)
{
    const gt_space *space = &contest->kernel->space;
    gt_shape shape = gt_shape_of(space, config);
    unsigned threads = gt_threads(config->block);
    bool partial = false;
    for (int d = 0; d < 3; d++)
        partial = partial || (shape.items[d] && contest->record.extent[d] % shape.items[d] != 0);
    return ((threads & (threads - 1)) != 0) << ODD_BLOCK |
           (config->grid_multiple != 0) << CUT_GRID |
           (config->y_split != gt_unsplit(space)) << SPLIT | partial << PARTIAL_BLOCK |
           (config->variant != space->baseline.variant) << OTHER_VARIANT |
           (threads > gt_threads(space->baseline.block)) << LARGER_BLOCK |
           (threads < gt_threads(space->baseline.block)) << SMALLER_BLOCK;
}

static void write_advice(unsigned traits, gt_text *text)
{
    static const char *const remedies[TRAITS] = {
        [ODD_BLOCK] = "if its block must be a power of two, declare GRIDTUNE_POWERS_OF_TWO",
        [CUT_GRID] = "if it has no grid-stride loop, remove GRIDTUNE_GRID_STRIDE",
        [SPLIT] = "if it does not share its work over grid.y, remove GRIDTUNE_Y_SPLIT",
        [PARTIAL_BLOCK] = "if its block must divide the extent, declare GRIDTUNE_WHOLE_BLOCKS",
        [OTHER_VARIANT] = "check that variant's items_per_thread, size_multiple and fixed_block",
        [LARGER_BLOCK] = "if its block has an upper limit, declare max_threads",
        [SMALLER_BLOCK] = "if its block has a lower limit, declare min_threads",
    };
    for (int trait = 0; trait < TRAITS; trait++)
        if (traits & 1u << trait)
            gt_text_add(text, "; %s", remedies[trait]);
    if (text->length == 0)
        gt_text_add(text, "; declare the blocks that it is correct for, or if these are rounding "
                          "errors, a tolerance");
}

gt_suspects gt_suspects_of(const gt_contest *contest)
{
    gt_suspects suspects = {0};
    gridtune_kernel *kernel = contest->kernel;
    suspects.count = gt_winners_faults(&kernel->winners, suspects.faults, GT_MAX_FAULTS);
    if (suspects.count < 2)
        return suspects;
    suspects.traits = ~traits_of(contest, &kernel->space.baseline);
    for (size_t i = 0; i < suspects.count; i++)
        suspects.traits &= traits_of(contest, &suspects.faults[i]);

    char advice[GT_MESSAGE_SIZE / 2];
    gt_text text = gt_text_in(advice, sizeof advice);
    write_advice(suspects.traits, &text);
    gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
           "%s: several candidates faulted in earlier tunes, so %s%s", kernel->identity.kernel,
           suspects.count == GT_MAX_FAULTS ? "only the baseline runs" : "all like them are skipped",
           advice);
    return suspects;
}

bool gt_is_suspect(const gt_contest *contest, const gt_suspects *suspects,
                   const gridtune_config *config)
{
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->faults[i].variant == config->variant &&
            gt_order_blocks(suspects->faults[i].block, config->block) == 0)
            return true;
    return suspects->count == GT_MAX_FAULTS ||
           (suspects->traits && (traits_of(contest, config) & suspects->traits));
}

void gt_advise_on_wrong(const gt_contest *contest, uint32_t checked)
{
    const gt_space *space = &contest->kernel->space;
    const gt_trial *example = NULL;
    unsigned wrong = 0, common = ~traits_of(contest, &space->baseline);
    for (uint32_t i = 0; i < contest->problem.candidate_count; i++) {
        if (contest->entrants[i].outcome != GT_TRIAL_WRONG)
            continue;
        example = &contest->entrants[i];
        common &= traits_of(contest, &example->config);
        wrong++;
    }
    if (!example)
        return;

    char advice[GT_MESSAGE_SIZE / 2];
    gt_text text = gt_text_in(advice, sizeof advice);
    write_advice(common, &text);
    gt_config_text config;
    gt_log(gt_kernel_logger(contest->kernel), GRIDTUNE_LOG_WARNING,
           "%s: %u of the %u candidates checked disagree with the baseline and were rejected, such "
           "as %s (%s)%s",
           contest->kernel->identity.kernel, wrong, checked,
           gt_config_write(space, &example->config, &config),
           example->reason ? example->reason : "", advice);
}
