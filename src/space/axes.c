#include "space/axes.h"

#include "space/source.h"

#include <stdlib.h>
#include <string.h>

static bool parameters_set_the_block(const gt_space *space)
{
    return space->source && space->source->block[0] && space->source->parameters.count > 0;
}

bool gt_axis_exists(const gt_space *space, unsigned axis)
{
    if (axis == GT_AXIS_VARIANT)
        return space->variants[0].name != NULL;
    if (axis <= GT_AXIS_BLOCK_Z)
        return axis - GT_AXIS_BLOCK_X < space->dimensions && !parameters_set_the_block(space);
    if (axis == GT_AXIS_GRID_MULTIPLE)
        return space->any_flags & GRIDTUNE_GRID_STRIDE;
    if (axis == GT_AXIS_Y_SPLIT)
        return space->any_flags & GRIDTUNE_Y_SPLIT;
    return axis - GT_AXIS_USER < space->axis_count;
}

bool gt_axis_is_ordered(const gt_space *space, unsigned axis)
{
    return axis < GT_AXIS_USER ? axis != GT_AXIS_VARIANT
                               : !space->axes[axis - GT_AXIS_USER].unordered;
}

const char *gt_axis_name(const gt_space *space, unsigned axis)
{
    static const char *const names[] = {"variant",      "block_size_x",  "block_size_y",
                                        "block_size_z", "grid_multiple", "y_split"};
    return axis < GT_AXIS_USER ? names[axis] : space->axes[axis - GT_AXIS_USER].name;
}

int *gt_axis_field(gridtune_config *config, unsigned axis)
{
    if (axis == GT_AXIS_VARIANT)
        return (int *)&config->variant;
    if (axis <= GT_AXIS_BLOCK_Z)
        return (int *)&config->block[axis - GT_AXIS_BLOCK_X];
    if (axis == GT_AXIS_GRID_MULTIPLE)
        return (int *)&config->grid_multiple;
    if (axis == GT_AXIS_Y_SPLIT)
        return (int *)&config->y_split;
    return &config->axis[axis - GT_AXIS_USER];
}

int gt_axis_value(const gridtune_config *config, unsigned axis)
{
    return *gt_axis_field((gridtune_config *)config, axis);
}

int gt_order_ints(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;
    return (a > b) - (a < b);
}

bool gt_values_have(const gt_values *values, int value)
{
    return bsearch(&value, values->items, values->count, sizeof value, gt_order_ints) != NULL;
}

void gt_insert_value(int *items, size_t *count, int value)
{
    if (gt_values_have(&(gt_values){items, *count}, value))
        return;
    size_t place = (*count)++;
    for (; place > 0 && items[place - 1] > value; place--)
        items[place] = items[place - 1];
    items[place] = value;
}

void gt_axis_write_value(const gt_space *space, unsigned axis, int value, gt_text *text)
{
    if (axis == GT_AXIS_VARIANT)
        gt_text_put(text, space->variants[value].name);
    else
        gt_text_add(text, "%d", value);
}

const char *gt_config_write(const gt_space *space, const gridtune_config *config,
                            gt_config_text *buffer)
{
    gt_text text = gt_text_in(buffer->text, sizeof buffer->text);
    if (space->source) {
        gt_places places = gt_build_places(&space->source->parameters, config->variant);
        gt_write_values(&space->source->parameters, &places, &text);
    }
    for (unsigned axis = 0; axis < GT_AXIS_COUNT; axis++) {
        if (!gt_axis_exists(space, axis))
            continue;
        gt_text_put(&text, text.length ? "," : "");
        gt_text_put(&text, gt_axis_name(space, axis));
        gt_text_put(&text, "=");
        gt_axis_write_value(space, axis, gt_axis_value(config, axis), &text);
    }
    return buffer->text;
}
