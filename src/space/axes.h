/* A configuration seen as numbered, named axes, and as "name=value,..." text. */
#ifndef GT_SPACE_AXES_H
#define GT_SPACE_AXES_H

#include "space/space.h"

enum {
    GT_AXIS_VARIANT,
    GT_AXIS_BLOCK_X,
    GT_AXIS_BLOCK_Y,
    GT_AXIS_BLOCK_Z,
    GT_AXIS_GRID_MULTIPLE,
    GT_AXIS_Y_SPLIT,
    GT_AXIS_USER,
    GT_AXIS_COUNT = GT_AXIS_USER + GRIDTUNE_MAX_AXES
};

bool gt_axis_exists(const gt_space *space, unsigned axis);
bool gt_axis_is_ordered(const gt_space *space, unsigned axis);
const char *gt_axis_name(const gt_space *space, unsigned axis);
int gt_axis_value(const gridtune_config *config, unsigned axis);
int *gt_axis_field(gridtune_config *config, unsigned axis);

/* A variant by its name, anything else as a number. */
void gt_axis_write_value(const gt_space *space, unsigned axis, int value, gt_text *text);

bool gt_values_have(const gt_values *values, int value);

/* Keeps `items` ascending and distinct. It has room for one more. */
void gt_insert_value(int *items, size_t *count, int value);

int gt_order_ints(const void *left, const void *right);

typedef struct gt_config_text {
    char text[GRIDTUNE_MAX_CONFIG_TEXT];
} gt_config_text;

/* The configuration's variant must exist. */
const char *gt_config_write(const gt_space *space, const gridtune_config *config,
                            gt_config_text *buffer);

/* Gives only normal configurations that the space admits. */
gridtune_status gt_config_read(const gt_space *space, const char *text, gridtune_config *config);

#endif
