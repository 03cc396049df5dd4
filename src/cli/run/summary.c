#include "cli/run/summary.h"

#include "base/text.h"
#include "cli/run/edit.h"
#include "cli/run/outlook.h"
#include "cli/shared/listing.h"
#include "cli/shared/words.h"
#include "compile/memory.h"
#include "derive/shapes.h"

#include <math.h>

json_t *cli_text_or_null(gt_heap *heap, const char *text)
{
    if (!text)
        return json_null();
    char *copy = gt_must_format(heap, "%s", text);
    for (char *at = copy; *at; at += gt_utf8_length(at))
        if (!gt_utf8_length(at))
            *at = '?';
    return json_string(copy);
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

/* How many times faster still it could be, at the memory's peak. */
static json_t *headroom_of(const gt_winner_record *winner)
{
    const double shortest_ms = 1e-9;
    return winner && winner->memory_ms > shortest_ms
               ? json_real(fmax(winner->time_ms / winner->memory_ms, 1))
               : json_null();
}

static json_t *group_json(gt_groups *groups, const gt_group *group, const char *mode)
{
    gt_heap *heap = &groups->heap;
    const gt_profile_row *total = &group->total;
    const uint32_t *grid = total->facts.grid, *block = total->facts.block;
    bool has_variant = gt_group_has_variant(group);
    return gt_must(json_pack(
        "{s:[I,I,I], s:[I,I,I], s:I, s:I, s:I, s:f, s:f, s:f, s:f, s:o, s:b, s:b, s:o, s:o, s:s?, "
        "s:b, s:o}",
        "grid", (json_int_t)grid[0], (json_int_t)grid[1], (json_int_t)grid[2], "block",
        (json_int_t)block[0], (json_int_t)block[1], (json_int_t)block[2], "launches",
        (json_int_t)total->launches, "graph_launches", (json_int_t)total->graph_launches, "served",
        (json_int_t)total->served, "gpu_ms", gt_group_ms(group), "before_ms",
        gt_group_original_ms(group), "after_ms", tuned_ms(groups, group), "gain",
        gt_group_gain(group), "config",
        cli_text_or_null(heap, has_variant ? group->winner->config : NULL), "confirmed",
        has_variant && group->winner->confirmed_gain > 0, "measured", gt_group_is_measured(group),
        "edit", cli_text_or_null(heap, has_variant ? cli_suggest_edit(groups, group) : NULL),
        "reason", cli_text_or_null(heap, reason_of(group, mode)), "outlook",
        cli_outlook_word(group->outlook), "starts_early",
        has_variant && cli_starts_early(group->winner), "headroom", headroom_of(group->winner)));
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

/* The one that covers most of the time. Groups that have a variant share the reason null. */
static json_t *main_reason(const json_t *groups)
{
    json_t *totals_ms = json_object(), *reason = NULL;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const char *own = cli_text_in(group, "reason");
        json_object_set_new(
            totals_ms, own,
            json_real(cli_number_in(totals_ms, own) + cli_number_in(group, "before_ms")));
    }
    double most_ms = -1;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        double ms = cli_number_in(totals_ms, cli_text_in(group, "reason"));
        reason = ms > most_ms ? json_object_get(group, "reason") : reason;
        most_ms = fmax(ms, most_ms);
    }
    json_decref(totals_ms);
    return reason;
}

/* A kernel's variant is that of the costliest group that has one. */
static void describe_kernel(json_t *kernel)
{
    static const char *const keys[] = {"config", "starts_early", "confirmed", "measured", "edit"};
    json_t *groups = json_object_get(kernel, "shapes"), *leader = json_array_get(groups, 0);
    json_object_set(kernel, "headroom", json_object_get(leader, "headroom"));
    json_object_set(kernel, "reason", main_reason(groups));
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

json_t *cli_run_summary(gt_groups *groups, const char *mode)
{
    gt_heap *heap = &groups->heap;
    json_t **found = gt_must_array(heap, groups->count, sizeof(json_t *));
    json_t *by_symbol = json_object(), *kernels = json_array();
    size_t count = 0;
    for (const gt_group *group = groups->items; group < groups->items + groups->count; group++) {
        json_t *kernel = json_object_get(by_symbol, group->symbol);
        if (!kernel) {
            kernel = found[count++] =
                gt_must(json_pack("{s:o, s:o, s:[]}", "kernel", cli_text_or_null(heap, group->name),
                                  "symbol", cli_text_or_null(heap, group->symbol), "shapes"));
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
    json_t *summary = gt_must(
        json_pack("{s:s, s:o, s:b}", "mode", mode, "device",
                  cli_text_or_null(heap, groups->count ? groups->items->device->model.name : NULL),
                  "complete", !groups->is_incomplete));
    add_up(summary, kernels);
    json_object_set_new(summary, "kernels", kernels);
    return summary;
}
