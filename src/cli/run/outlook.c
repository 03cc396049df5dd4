#include "cli/run/outlook.h"

#include "cli/run/summary.h"
#include "cli/shared/terminal.h"
#include "compile/memory.h"

#include <math.h>

static const char *const outlook_words[] = {[GT_TO_TUNE] = "tune",
                                            [GT_TO_TUNE_WHOLE] = "tune whole",
                                            [GT_TO_CONFIRM] = "confirm",
                                            [GT_TOO_CHEAP] = "too cheap",
                                            [GT_GIVEN_UP] = "given up"};

const char *cli_outlook_word(gt_outlook outlook)
{
    return outlook_words[outlook];
}

static gt_outlook outlook_in(const json_t *shape)
{
    for (size_t i = GT_TO_TUNE; i < GT_COUNT(outlook_words); i++)
        if (strcmp(cli_text_in(shape, "outlook"), outlook_words[i]) == 0)
            return (gt_outlook)i;
    return GT_NOTHING_TO_DO;
}

/* A stored summary may hold any number. */
static uint32_t count_in(const json_t *number)
{
    return (uint32_t)fmin(fmax(json_number_value(number), 0), UINT32_MAX);
}

static gt_hint hint_of(const json_t *summary, const json_t *kernel, const json_t *shape)
{
    uint32_t grid[3], block[3];
    for (size_t d = 0; d < 3; d++) {
        grid[d] = count_in(json_array_get(json_object_get(shape, "grid"), d));
        block[d] = count_in(json_array_get(json_object_get(shape, "block"), d));
    }
    double share = cli_number_in(shape, "before_ms") / cli_number_in(summary, "before_ms");
    return (gt_hint){gt_hint_key(cli_text_in(kernel, "symbol"), grid, block),
                     count_in(json_object_get(shape, "launches")), (float)fmin(fmax(share, 0), 1),
                     outlook_in(shape)};
}

static void each_hint(const json_t *summary,
                      void (*visit)(void *user, const gt_hint *hint, const json_t *shape),
                      void *user)
{
    const json_t *kernels = json_object_get(summary, "kernels");
    for (size_t k = 0; k < json_array_size(kernels); k++) {
        const json_t *kernel = json_array_get(kernels, k),
                     *shapes = json_object_get(kernel, "shapes");
        for (size_t i = 0; i < json_array_size(shapes); i++) {
            const json_t *shape = json_array_get(shapes, i);
            gt_hint hint = hint_of(summary, kernel, shape);
            if (hint.outlook != GT_NOTHING_TO_DO)
                visit(user, &hint, shape);
        }
    }
}

static void add_hint(void *hints, const gt_hint *hint, const json_t *shape)
{
    (void)shape;
    gt_hints_add(hints, hint);
}

static void add_unless_given_up(void *hints, const gt_hint *hint, const json_t *shape)
{
    (void)shape;
    if (hint->outlook != GT_GIVEN_UP)
        gt_hints_add(hints, hint);
}

void cli_hints_of(const json_t *summary, bool stays_given_up, gt_hints *hints)
{
    each_hint(summary, stays_given_up ? add_hint : add_unless_given_up, hints);
}

static void carry_reason(void *user, const gt_hint *hint, const json_t *shape)
{
    gt_groups *groups = user;
    for (gt_group *group = groups->items; group < groups->items + groups->count; group++)
        if (group->outlook == GT_GIVEN_UP && !group->reason && group->total.hint.key == hint->key)
            group->reason = gt_must_format(&groups->heap, "%s", cli_text_in(shape, "reason"));
}

void cli_carry_reasons(const json_t *earlier, gt_groups *groups)
{
    each_hint(earlier, carry_reason, groups);
}

static void add_left(void *user, const gt_hint *hint, const json_t *shape)
{
    (void)shape;
    cli_work_left *left = user;
    left->to_tune += gt_is_to_tune(hint->outlook);
    left->share_to_tune += gt_is_to_tune(hint->outlook) ? hint->share : 0;
    left->to_confirm += hint->outlook == GT_TO_CONFIRM;
}

cli_work_left cli_work_left_in(const json_t *summary)
{
    cli_work_left left = {0};
    each_hint(summary, add_left, &left);
    return left;
}

void cli_print_outlook(FILE *stream, cli_work_left left)
{
    if (!left.to_tune && !left.to_confirm) {
        fputs("Another run would not help.\n", stream);
        return;
    }
    fputs("Another run would", stream);
    if (left.to_confirm)
        fprintf(stream, " confirm %s%s", cli_count(left.to_confirm, "winner").text,
                left.to_tune ? " and" : "");
    if (left.to_tune)
        fprintf(stream, " tune %s, with %.0f%% of the time", cli_count(left.to_tune, "kernel").text,
                100 * left.share_to_tune);
    fputs(".\n", stream);
}
