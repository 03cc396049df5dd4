#include "cli/run/summary.h"

#include "base/text.h"
#include "cli/run/outlook.h"
#include "cli/shared/listing.h"
#include "compile/memory.h"
#include "derive/shapes.h"

#include <math.h>

/* An edit is worth naming if it saves this much of what the winner saves, and that is not little.
 */
#define LEAST_SAVING 0.75
#define LEAST_GAIN 1.05

/* Bytes that are not UTF-8 become '?'. */
static json_t *text_or_null(gt_heap *heap, const char *text)
{
    if (!text)
        return json_null();
    char *copy = gt_must_format(heap, "%s", text);
    for (char *at = copy; *at; at += gt_utf8_length(at))
        if (!gt_utf8_length(at))
            *at = '?';
    return json_string(copy);
}

static const char *sides_of(gt_heap *heap, const uint32_t sides[3])
{
    return sides[2] > 1   ? gt_must_format(heap, "%ux%ux%u", sides[0], sides[1], sides[2])
           : sides[1] > 1 ? gt_must_format(heap, "%ux%u", sides[0], sides[1])
                          : gt_must_format(heap, "%u", sides[0]);
}

/* NULL if the variant needs more than a new block and a launch bound. */
static const char *edit_for(gt_heap *heap, const char *config, const uint32_t original[3])
{
    gt_recipe recipe = gt_recipe_of(config), plain = {0};
    unsigned min_blocks = plain.levels[GT_PASS_min_blocks] = recipe.levels[GT_PASS_min_blocks];
    plain.levels[GT_PASS_code] = recipe.levels[GT_PASS_code];
    if (plain.levels[GT_PASS_code] == GT_LOOPED ||
        memcmp(recipe.levels, plain.levels, sizeof plain.levels) != 0)
        return NULL;
    gridtune_config shape = gt_shape_in(config);
    const uint32_t *block = shape.block;
    char edit[128] = "";
    gt_text text = gt_text_in(edit, sizeof edit);
    if (!gt_same_sides(block, original))
        gt_text_add(&text, "launch with %s threads", sides_of(heap, block));
    if (min_blocks)
        gt_text_add(&text, "%sadd __launch_bounds__(%u, %u)", text.length ? " and " : "",
                    block[0] * block[1] * block[2], min_blocks);
    return text.length ? gt_must_format(heap, "%s", edit) : NULL;
}

/* The shortest edit that would do. */
static const char *plain_edit(gt_heap *heap, const gt_group *group)
{
    const gt_winner_record *winner = group->winner;
    /* An edit to the source would not get what overlapping saves. */
    double before_ms = winner->baseline_ms - (gt_group_overlaps(heap, group) ? GT_OVERLAP_MS : 0);
    if (before_ms < LEAST_GAIN * fmax(winner->time_ms, GT_LAUNCH_MS))
        return NULL;
    double enough_ms = before_ms - LEAST_SAVING * (before_ms - winner->time_ms);
    const char *best = edit_for(heap, winner->config, group->total.facts.block);
    double best_ms = winner->time_ms;
    for (const gt_trial_record *trial = winner->trials;
         trial < winner->trials + winner->trial_count; trial++) {
        const char *edit = cli_has_time(trial) && trial->time_ms <= enough_ms
                               ? edit_for(heap, trial->config, group->total.facts.block)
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

static const char *reason_of(const gt_group *group, const char *mode)
{
    const gt_winner_record *winner = group->winner;
    if (gt_group_has_variant(group))
        return NULL;
    if (winner && winner->trial_count == 1 && *winner->trials->reason)
        return winner->trials->reason;
    if (group->reason)
        return group->reason;
    if (winner)
        return winner->state == GT_FINAL ? "no variant is faster"
                                         : "no faster variant was found in the time given";
    if (*group->total.reason)
        return group->total.reason;
    return strcmp(mode, "survey") == 0 ? "a survey does not tune" : "has not been tuned";
}

/* Of its launches, those that `cached` mode serves. Those that the winner did not suit in this run
 * will not be served in the next. */
static double served_share(const gt_groups *groups, const gt_group *group)
{
    const gt_profile_row *total = &group->total;
    double launches = (double)total->launches, suited = (double)total->suited / launches;
    if (!group->winner)
        return 0;
    double passed = total->graph_launches ? 0 : gt_first_launch_to_serve(group->winner) - 1;
    return (groups->is_cached || (!group->is_new && total->suited) ? suited : 1) *
           fmax(1 - passed / launches, 0);
}

static double tuned_ms(const gt_groups *groups, const gt_group *group)
{
    double share = served_share(groups, group);
    return gt_group_original_ms(group) * (1 - share + share / gt_group_gain(group));
}

static json_t *group_json(gt_groups *groups, const gt_group *group, const char *mode)
{
    gt_heap *heap = &groups->heap;
    const gt_profile_row *total = &group->total;
    const uint32_t *grid = total->facts.grid, *block = total->facts.block;
    bool has_variant = gt_group_has_variant(group);
    return gt_must(json_pack(
        "{s:[I,I,I], s:[I,I,I], s:I, s:I, s:I, s:f, s:f, s:f, s:f, s:o, s:b, s:b, s:o, s:o, s:s?}",
        "grid", (json_int_t)grid[0], (json_int_t)grid[1], (json_int_t)grid[2], "block",
        (json_int_t)block[0], (json_int_t)block[1], (json_int_t)block[2], "launches",
        (json_int_t)total->launches, "graph_launches", (json_int_t)total->graph_launches, "served",
        (json_int_t)total->served, "gpu_ms", gt_group_ms(group), "before_ms",
        gt_group_original_ms(group), "after_ms", tuned_ms(groups, group), "gain",
        gt_group_gain(group), "config",
        text_or_null(heap, has_variant ? group->winner->config : NULL), "confirmed",
        has_variant && group->winner->confirmed_gain > 0, "measured", gt_group_is_measured(group),
        "edit", text_or_null(heap, has_variant ? plain_edit(heap, group) : NULL), "reason",
        text_or_null(heap, reason_of(group, mode)), "outlook", cli_outlook_word(group->outlook)));
}

/* Sets the figures of `whole` from those of its parts. */
static void add_up(json_t *whole, const json_t *parts)
{
    static const char *const keys[] = {"launches", "graph_launches", "served",
                                       "gpu_ms",   "before_ms",      "after_ms"};
    for (size_t k = 0; k < GT_COUNT(keys); k++) {
        double sum = 0;
        for (size_t i = 0; i < json_array_size(parts); i++)
            sum += cli_number_in(json_array_get(parts, i), keys[k]);
        json_object_set_new(whole, keys[k],
                            strstr(keys[k], "_ms") ? json_real(sum)
                                                   : json_integer((json_int_t)sum));
    }
    double after_ms = cli_number_in(whole, "after_ms");
    json_object_set_new(whole, "gain",
                        json_real(after_ms > 0 ? cli_number_in(whole, "before_ms") / after_ms : 1));
}

/* A kernel is described by its costliest group that has a variant, or else its costliest. */
static void describe_kernel(json_t *kernel)
{
    static const char *const keys[] = {"config", "confirmed", "measured", "edit", "reason"};
    json_t *groups = json_object_get(kernel, "shapes"), *leader = json_array_get(groups, 0);
    for (size_t i = json_array_size(groups); i-- > 0;)
        if (json_is_string(json_object_get(json_array_get(groups, i), "config")))
            leader = json_array_get(groups, i);
    add_up(kernel, groups);
    for (size_t k = 0; k < GT_COUNT(keys); k++)
        json_object_set(kernel, keys[k], json_object_get(leader, keys[k]));
}

static int by_time(const void *first, const void *second)
{
    double a = cli_number_in(*(json_t *const *)first, "before_ms");
    double b = cli_number_in(*(json_t *const *)second, "before_ms");
    return (a < b) - (a > b);
}

json_t *cli_run_summary(gt_groups *groups, const char *program, const char *mode)
{
    gt_heap *heap = &groups->heap;
    json_t **found = gt_must_array(heap, groups->count, sizeof(json_t *));
    json_t *by_symbol = json_object(), *kernels = json_array();
    size_t count = 0;
    for (const gt_group *group = groups->items; group < groups->items + groups->count; group++) {
        json_t *kernel = json_object_get(by_symbol, group->symbol);
        if (!kernel) {
            kernel = found[count++] =
                gt_must(json_pack("{s:o, s:o, s:[]}", "kernel", text_or_null(heap, group->name),
                                  "symbol", text_or_null(heap, group->symbol), "shapes"));
            json_object_set_new_nocheck(by_symbol, group->symbol, kernel);
        }
        json_array_append_new(json_object_get(kernel, "shapes"), group_json(groups, group, mode));
    }
    for (size_t i = 0; i < count; i++)
        describe_kernel(found[i]);
    qsort(found, count, sizeof(json_t *), by_time);
    for (size_t i = 0; i < count; i++)
        json_array_append(kernels, found[i]);
    json_decref(by_symbol);
    json_t *summary = gt_must(json_pack(
        "{s:o, s:s, s:o, s:b}", "program", text_or_null(heap, program), "mode", mode, "device",
        text_or_null(heap, groups->count ? groups->items->device->model.name : NULL), "complete",
        !groups->is_incomplete));
    add_up(summary, kernels);
    json_object_set_new(summary, "kernels", kernels);
    return summary;
}
