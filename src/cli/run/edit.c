#include "cli/run/edit.h"

#include "base/text.h"
#include "cli/shared/listing.h"
#include "cli/shared/words.h"
#include "compile/memory.h"
#include "derive/shapes.h"

#include <math.h>
#include <string.h>

/* An edit is worth naming if it saves this much of what the winner saves, and that is not little.
 */
#define LEAST_SAVING 0.75
#define LEAST_GAIN 1.05

/* The launch must have exactly the threads that it had, since nothing says that the kernel checks
 * its bounds. */
static bool takes_block(const gt_group *group, const uint32_t block[3], uint32_t grid[3])
{
    uint64_t extent[3];
    gt_launch_extent(group->total.facts.grid, group->total.facts.block, extent);
    bool takes = group->winner->takes_any_block && !group->total.facts.varying.grid;
    for (int d = 0; d < 3; d++) {
        takes = takes && extent[d] % block[d] == 0 &&
                extent[d] / block[d] <= (d ? UINT16_MAX : INT32_MAX);
        grid[d] = (uint32_t)(extent[d] / block[d]);
    }
    return takes;
}

/* __launch_bounds__ would apply to all of the kernel's launches, so they must share the block. */
static bool has_other_blocks(const gt_groups *groups, const gt_group *group, bool or_sizes)
{
    for (const gt_group *other = groups->items; other < groups->items + groups->count; other++)
        if (other != group && strcmp(other->symbol, group->symbol) == 0 &&
            (or_sizes || !gt_same_sides(other->total.facts.block, group->total.facts.block)))
            return true;
    return false;
}

/* NULL if the variant needs more than a new block and a launch bound. */
static const char *edit_for(gt_groups *groups, const gt_group *group, const char *config)
{
    gt_recipe recipe = gt_recipe_of(config), plain = {0};
    unsigned min_blocks = plain.levels[GT_PASS_min_blocks] = recipe.levels[GT_PASS_min_blocks];
    plain.levels[GT_PASS_code] = recipe.levels[GT_PASS_code];
    gridtune_config shape = gt_shape_in(config);
    uint32_t grid[3], *block = shape.block;
    bool reshapes = !gt_same_sides(block, group->total.facts.block);
    if (plain.levels[GT_PASS_code] == GT_LOOPED ||
        memcmp(recipe.levels, plain.levels, sizeof plain.levels) != 0 ||
        (reshapes && !takes_block(group, block, grid)) ||
        (min_blocks && has_other_blocks(groups, group, reshapes)))
        return NULL;
    char edit[160] = "";
    gt_text text = gt_text_in(edit, sizeof edit);
    if (reshapes)
        gt_text_add(&text, "launch %s blocks of %s threads", cli_block_words(grid).text,
                    cli_block_words(block).text);
    if (min_blocks)
        gt_text_add(&text, "%sadd __launch_bounds__(%u, %u)", text.length ? " and " : "",
                    block[0] * block[1] * block[2], min_blocks);
    return text.length ? gt_must_format(&groups->heap, "%s", edit) : NULL;
}

/* The shortest edit that would do. */
const char *cli_suggest_edit(gt_groups *groups, const gt_group *group)
{
    const gt_winner_record *winner = group->winner;
    /* An edit to the source would not get what overlapping saves. */
    double before_ms = winner->baseline_ms - (gt_winner_overlaps(winner) ? GT_OVERLAP_MS : 0);
    if (before_ms < LEAST_GAIN * fmax(winner->time_ms, GT_LAUNCH_MS))
        return NULL;
    double enough_ms = before_ms - LEAST_SAVING * (before_ms - winner->time_ms);
    const char *best = edit_for(groups, group, winner->config);
    double best_ms = winner->time_ms;
    for (const gt_trial_record *trial = winner->trials;
         trial < winner->trials + winner->trial_count; trial++) {
        const char *edit = cli_has_time(trial) && trial->time_ms <= enough_ms
                               ? edit_for(groups, group, trial->config)
                               : NULL;
        bool is_shorter = edit && best && strstr(best, " and ") && !strstr(edit, " and ");
        bool is_longer = edit && best && !strstr(best, " and ") && strstr(edit, " and ");
        if (edit && (!best || is_shorter || (!is_longer && trial->time_ms < best_ms))) {
            best = edit;
            best_ms = trial->time_ms;
        }
    }
    return best;
}
