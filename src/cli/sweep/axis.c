#include "cli/sweep/axis.h"

#include "cli/shared/nvcc_options.h"
#include "cli/shared/size.h"
#include "space/parameters.h"

#include <math.h>
#include <string.h>

#define invalid(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

typedef gridtune_status value_reader(gt_heap *heap, cli_axis_value *value);

static gridtune_status read_register_cap(gt_heap *heap, cli_axis_value *value)
{
    uint64_t cap;
    GT_TRY(gt_evaluate_count(value->text, (gt_bindings){0}, 16, 255, &cap));
    *value = (cli_axis_value){
        gt_must_format(heap, "%u", (unsigned)cap), (double)cap, {.max_registers = (unsigned)cap}};
    return GRIDTUNE_OK;
}

static gridtune_status read_launch_bound(gt_heap *heap, cli_axis_value *value)
{
    cli_size sides;
    if (cli_size_from_text(value->text, &sides) != GRIDTUNE_OK || sides.dimensions > 2 ||
        sides.extent[0] > 1024 || sides.extent[1] > 32)
        return invalid("a bound is THREADS or THREADSxBLOCKS, up to 1024x32, not '%.64s'",
                       value->text);
    gt_bounds bounds = {.max_threads = (unsigned)sides.extent[0],
                        .min_blocks = sides.dimensions == 2 ? (unsigned)sides.extent[1] : 0};
    char *text = gt_must_array(heap, CLI_SIZE_TEXT, 1);
    *value = (cli_axis_value){cli_size_to_text(&sides, text), NAN, bounds};
    return GRIDTUNE_OK;
}

static gridtune_status add_values(gt_heap *heap, const char *list, value_reader *read,
                                  cli_axis *axis)
{
    const char **texts;
    size_t count = cli_split(heap, list, &texts);
    if (count > CLI_MAX_BUILDS)
        return invalid("there are more than %d values", CLI_MAX_BUILDS);
    for (size_t i = 0; i < count; i++) {
        cli_axis_value value = {.text = texts[i]};
        GT_TRY(read(heap, &value));
        for (size_t earlier = 0; earlier < axis->count; earlier++)
            if (!strcmp(axis->values[earlier].text, value.text) ||
                axis->values[earlier].number == value.number)
                return invalid("the value %s is given twice", value.text);
        axis->values = gt_must_grow(heap, axis->values, axis->count, sizeof value);
        axis->values[axis->count++] = value;
    }
    return GRIDTUNE_OK;
}

static gridtune_status copy_macro(gt_heap *heap, const gt_parameter_values *macro, cli_axis *axis)
{
    static const char *const taken[] = {"y_split", "grid_multiple", "max_registers",
                                        "launch_bounds"};
    for (size_t i = 0; i < GT_COUNT(taken); i++)
        if (strcmp(macro->name, taken[i]) == 0)
            return invalid("%s names an axis of gridtune's; define OTHER, and pass -D%s=OTHER",
                           taken[i], taken[i]);
    axis->name = gt_must_format(heap, "%s", macro->name);
    axis->values = gt_must_array(heap, macro->count, sizeof *axis->values);
    axis->count = macro->count;
    for (size_t i = 0; i < macro->count; i++)
        axis->values[macro->positions[i]] =
            (cli_axis_value){.text = gt_must_format(heap, "%s", macro->texts[i]),
                             .number = gt_number_of(macro->texts[i])};
    return GRIDTUNE_OK;
}

gridtune_status cli_axis_of_macro(gt_heap *heap, const char *text, cli_axis *axis)
{
    gt_parameters parameters = {0};
    *axis = (cli_axis){.text = text};
    gridtune_status status = gt_parameters_add(&parameters, text);
    if (status == GRIDTUNE_OK)
        status = copy_macro(heap, parameters.items, axis);
    gt_parameters_free(&parameters);
    return status;
}

static cli_axis unlimited(gt_heap *heap, const char *name, double number)
{
    cli_axis axis = {name, gt_must_array(heap, 1, sizeof *axis.values), .count = 1};
    axis.values[0] = (cli_axis_value){.text = "0", .number = number};
    return axis;
}

gridtune_status cli_axis_of_register_caps(gt_heap *heap, const char *text, cli_axis *axis)
{
    /* For the search, no cap lies just past the highest. */
    *axis = unlimited(heap, "max_registers", 256);
    return add_values(heap, text, read_register_cap, axis);
}

gridtune_status cli_axis_of_launch_bounds(gt_heap *heap, const char *text, cli_axis *axis)
{
    *axis = unlimited(heap, "launch_bounds", NAN);
    return add_values(heap, text, read_launch_bound, axis);
}
