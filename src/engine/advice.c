#include "engine/advice.h"

#include "space/blocks.h"

enum { ODD_BLOCK, CUT_GRID, SPLIT, PARTIAL_BLOCK, LARGER_BLOCK, SMALLER_BLOCK, RISKS };

static unsigned all_risks(const gt_problem *problem, const gt_space *space,
                          const gridtune_config *config)
{
    gt_shape shape = gt_shape_of(space, config);
    unsigned threads = gt_threads(config->block);
    bool partial = false;
    for (int d = 0; d < 3; d++)
        partial = partial || (shape.items[d] && problem->extent[d] % shape.items[d] != 0);
    return ((threads & (threads - 1)) != 0) << ODD_BLOCK |
           (config->grid_multiple != 0) << CUT_GRID |
           (config->y_split != gt_unsplit(space)) << SPLIT | partial << PARTIAL_BLOCK |
           (threads > gt_threads(space->baseline.block)) << LARGER_BLOCK |
           (threads < gt_threads(space->baseline.block)) << SMALLER_BLOCK;
}

unsigned gt_risks_of(const gt_problem *problem, const gt_space *space,
                     const gridtune_config *config)
{
    return all_risks(problem, space, config) & ~all_risks(problem, space, &space->baseline);
}

void gt_write_remedies(unsigned risks, gt_text *text)
{
    static const char *const remedies[RISKS] = {
        [ODD_BLOCK] = "if its block must be a power of two, declare GRIDTUNE_POWERS_OF_TWO",
        [CUT_GRID] = "if it has no grid-stride loop, remove GRIDTUNE_GRID_STRIDE",
        [SPLIT] = "if it does not share its work over grid.y, remove GRIDTUNE_Y_SPLIT",
        [PARTIAL_BLOCK] = "if its block must divide the extent, declare GRIDTUNE_WHOLE_BLOCKS",
        [LARGER_BLOCK] = "if its block has an upper limit, declare max_threads",
        [SMALLER_BLOCK] = "if its block has a lower limit, declare min_threads",
    };
    for (int risk = 0; risk < RISKS; risk++)
        if (risks & 1u << risk)
            gt_text_add(text, "; %s", remedies[risk]);
}

/* What all the wrong candidates have in common. */
typedef struct wrong_ones {
    unsigned count, risks;
    uint32_t example;
    bool in_other_variants;
    bool follow_the_grid; /* any of them writes more elements, with more blocks */
} wrong_ones;

static void write_advice(const wrong_ones *wrong, gt_text *text)
{
    if (wrong->follow_the_grid) {
        gt_text_add(text,
                    "; it seems to write one value for each block, as partial sums do: "
                    "declare that buffer SCRATCH, and tune both passes through desc.launcher; "
                    "if it is SCRATCH already, declare max_blocks");
        return;
    }
    gt_write_remedies(wrong->risks, text);
    if (wrong->in_other_variants)
        gt_text_add(text, "; check that variant's items_per_thread, size_multiple and fixed_block");
    if (text->length == 0)
        gt_text_add(text, "; declare the blocks that it is correct for");
    gt_text_add(text, "; or if these are rounding errors, give the buffer a tolerance");
}

static double blocks_of(const gt_problem *problem, const gt_space *space,
                        const gridtune_config *config)
{
    gt_shape shape = gt_shape_of(space, config);
    gridtune_call call = {.extent = {problem->extent[0], problem->extent[1], problem->extent[2]}};
    gridtune_plan plan;
    gt_shape_cover(&shape, &call, &plan);
    return (double)plan.grid.x * plan.grid.y * plan.grid.z;
}

/* Whether it wrote more than the baseline, with more blocks. Writing less has many causes. */
static bool follows_the_grid(const gt_problem *problem, const gt_trial *trial)
{
    const gt_space *space = trial->space;
    double more_blocks =
        blocks_of(problem, space, &trial->config) - blocks_of(problem, space, &space->baseline);
    return more_blocks > 0 && trial->writes > 0;
}

void gt_advise_on_wrong(const gt_problem *problem)
{
    wrong_ones wrong = {.risks = ~0u, .in_other_variants = true};
    unsigned right = 0;
    for (uint32_t i = GT_BASELINE + 1; i < problem->count; i++) {
        const gt_trial *trial = &problem->trials[i];
        right += problem->notes[i].verified;
        if (trial->outcome != GT_TRIAL_WRONG)
            continue;
        wrong.count++;
        wrong.example = i;
        wrong.risks &= gt_risks_of(problem, trial->space, &trial->config);
        wrong.follow_the_grid |= follows_the_grid(problem, trial);
        wrong.in_other_variants &= trial->config.variant != trial->space->baseline.variant;
    }
    if (wrong.count == 0)
        return;

    char advice[GT_MESSAGE_SIZE / 2];
    gt_text text = gt_text_in(advice, sizeof advice);
    write_advice(&wrong, &text);
    gt_config_text config;
    gt_log(problem->options.logger, GRIDTUNE_LOG_WARNING,
           "%s: %u of the %u candidates checked disagree with the baseline and were rejected, such "
           "as %s (%s)%s",
           problem->options.name, wrong.count, wrong.count + right,
           gt_problem_text(problem, wrong.example, &config), problem->trials[wrong.example].reason,
           advice);
}
