/* Which configurations belong to a space. */
#include "space/space.h"

#include "space/axes.h"
#include "space/blocks.h"
#include "space/source.h"

#include <string.h>

gridtune_status gt_config_check_reserved(const gridtune_config *config)
{
    if (config->reserved[0] || config->reserved[1])
        return gt_fail(GRIDTUNE_ERROR_INVALID, "a configuration must start from all zeros");
    return GRIDTUNE_OK;
}

gridtune_config gt_config_normal(const gt_space *space, const gridtune_config *config)
{
    gridtune_config normal = {.variant = config->variant,
                              .grid_multiple = config->grid_multiple,
                              .y_split = config->y_split ? config->y_split : gt_unsplit(space)};
    unsigned block[3];
    memcpy(block, config->block, sizeof block);
    if (block[0] == 0 && config->variant < space->variant_count) {
        gt_variant variant = gt_declared_variant(space, config->variant);
        memcpy(block, variant.fixed_block, sizeof block);
    }
    for (int d = 0; d < 3; d++)
        normal.block[d] = d > 0 && block[d] == 0 ? 1 : block[d];
    memcpy(normal.axis, config->axis, space->axis_count * sizeof *normal.axis);
    return normal;
}

bool gt_config_equal(const gridtune_config *a, const gridtune_config *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool has_grid_multiple(const gt_space *space, const gt_variant *variant, unsigned multiple)
{
    if (!(variant->flags & GRIDTUNE_GRID_STRIDE))
        return multiple == 0;
    /* The resident count depends on the call, so any count that it could be is admitted. */
    const gt_values *values = &space->grid_multiples;
    if (!space->own_multiples)
        return multiple <= (unsigned)values->items[values->count - 1];
    return gt_values_have(values, (int)multiple);
}

static bool has_y_split(const gt_space *space, const gt_variant *variant, unsigned split)
{
    if (!(variant->flags & GRIDTUNE_Y_SPLIT))
        return split == gt_unsplit(space);
    return gt_values_have(&space->y_splits, (int)split);
}

static gridtune_status outside(const gt_space *space, const gridtune_config *config, unsigned axis)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "%s=%d is not in the declared space",
                   gt_axis_name(space, axis), gt_axis_value(config, axis));
}

gridtune_status gt_space_admits(const gt_space *space, const gridtune_config *config)
{
    if (gt_config_equal(config, &space->baseline))
        return GRIDTUNE_OK;
    if (config->variant >= space->variant_count)
        return outside(space, config, GT_AXIS_VARIANT);
    gt_variant variant = gt_declared_variant(space, config->variant);
    if (!gt_blocks_have(space, &variant, config->block))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "a block of %u x %u x %u is not in the declared space", config->block[0],
                       config->block[1], config->block[2]);
    if (!has_grid_multiple(space, &variant, config->grid_multiple))
        return outside(space, config, GT_AXIS_GRID_MULTIPLE);
    if (!has_y_split(space, &variant, config->y_split))
        return outside(space, config, GT_AXIS_Y_SPLIT);
    for (unsigned i = 0; i < space->axis_count; i++)
        if (!gt_values_have(&space->axes[i].values, config->axis[i]))
            return outside(space, config, GT_AXIS_USER + i);
    return GRIDTUNE_OK;
}
