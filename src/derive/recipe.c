#include "derive/recipe.h"

#include "base/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const arrangement_words[] = {"original", "same_block", "reshaped", "looped"};
static const gt_names arrangement_names = GT_NAMES(arrangement_words);

void gt_launch_extent(const uint32_t grid[3], const uint32_t block[3], uint64_t extent[3])
{
    for (int d = 0; d < 3; d++)
        extent[d] = (uint64_t)grid[d] * block[d];
}

gt_derive_request gt_request_of(const gt_recipe *recipe, const gt_conditions *conditions,
                                gt_scalar constants[GT_MAX_SCALARS])
{
    gt_derive_request request = gt_derive_request_for(conditions->grid, conditions->block);
    request.reshape = recipe->arrangement >= GT_RESHAPED;
    request.loop = recipe->arrangement == GT_LOOPED;
    request.min_blocks = recipe->min_blocks;
    memcpy(request.coarsen, recipe->coarsen, sizeof recipe->coarsen);
    request.shared_bytes = conditions->shared_bytes;
    request.overlaps = conditions->overlaps;
    if (request.reshape && recipe->min_blocks)
        memcpy(request.real_block, recipe->shape.block, sizeof request.real_block);
    if (recipe->constants && !conditions->varying.grid)
        memcpy(request.grid, conditions->grid, sizeof request.grid);
    request.constants = constants;
    for (size_t i = 0; recipe->constants && i < conditions->scalar_count; i++)
        if (!(conditions->varying.scalars >> i & 1))
            constants[request.constant_count++] = conditions->scalars[i];
    return request;
}

gridtune_kernel_desc gt_recipe_desc(const gt_recipe *recipe, const gt_conditions *conditions)
{
    gridtune_kernel_desc desc = GRIDTUNE_KERNEL_DESC_INIT;
    desc.baseline = recipe->shape;
    desc.dimensions =
        (unsigned)gt_derive_request_for(conditions->grid, conditions->block).dimensions;
    if (recipe->arrangement == GT_LOOPED)
        desc.flags = GRIDTUNE_GRID_STRIDE | (desc.dimensions > 1 ? GRIDTUNE_Y_SPLIT : 0);
    memcpy(desc.items_per_thread, recipe->coarsen, sizeof recipe->coarsen);
    gt_derive_request coarsened = {.coarsen = {recipe->coarsen[0], recipe->coarsen[1]}};
    desc.shared_fixed =
        (size_t)(gt_derive_parts(&coarsened) - 1) * gt_shared_stride(conditions->shared_bytes);
    return desc;
}

gridtune_status gt_recipe_space(gt_space *space, const gridtune_kernel_desc *desc,
                                const gt_device_limits *device)
{
    GT_TRY(gt_space_declare(space, desc));
    /* So that all of a kernel's variants have the same axes. */
    space->any_flags |= GRIDTUNE_GRID_STRIDE | (space->dimensions > 1 ? GRIDTUNE_Y_SPLIT : 0);
    space->device = *device;
    space->variants[0].limits =
        (gt_function_limits){.registers = 32,
                             .max_threads = device->max_threads_per_block,
                             .max_dynamic_shared = device->shared_per_block_optin,
                             .shared_carveout = -1};
    return GRIDTUNE_OK;
}

void gt_recipe_write_label(const gt_recipe *recipe, gt_text *text)
{
    gt_text_add(text, "code=%s,coarsen_x=%u,coarsen_y=%u,constants=%d,min_blocks=%u",
                arrangement_words[recipe->arrangement], recipe->coarsen[0], recipe->coarsen[1],
                recipe->constants, recipe->min_blocks);
}

static gridtune_status unreadable(const char *text)
{
    return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot read the derived winner '%.200s'", text);
}

/* The number after ",name=", or 0. */
static unsigned number_of(const char *text, const char *name)
{
    char key[32];
    snprintf(key, sizeof key, ",%s=", name);
    const char *at = strstr(text, key);
    return at ? (unsigned)strtoul(at + strlen(key), NULL, 10) : 0;
}

gridtune_status gt_recipe_read(const char *text, gt_recipe *recipe)
{
    char word[16];
    int arrangement;
    if (sscanf(text, "code=%15[a-z_]", word) != 1 ||
        gt_name_parse(&arrangement_names, "code", word, &arrangement) != GRIDTUNE_OK)
        return unreadable(text);
    *recipe = (gt_recipe){
        .arrangement = (gt_arrangement)arrangement,
        .constants = number_of(text, "constants"),
        .min_blocks = number_of(text, "min_blocks"),
        .coarsen = {number_of(text, "coarsen_x"), number_of(text, "coarsen_y")},
        .shape = {.block = {number_of(text, "block_size_x"), number_of(text, "block_size_y"),
                            number_of(text, "block_size_z")},
                  .grid_multiple = number_of(text, "grid_multiple"),
                  .y_split = number_of(text, "y_split")}};
    return GRIDTUNE_OK;
}

/* Words, between spaces. A scalar is PARAMETER+OFFSET:SIZE=VALUE, with the value in hexadecimal. */
static void write_conditions(const gt_conditions *conditions, gt_text *text)
{
    const uint32_t *grid = conditions->grid, *block = conditions->block;
    gt_text_add(text, "%s:%ux%ux%u block:%ux%ux%u parameters:%zu",
                conditions->varying.grid ? "varying_grid" : "grid", grid[0], grid[1], grid[2],
                block[0], block[1], block[2], conditions->parameter_count);
    if (conditions->shared_bytes)
        gt_text_add(text, " shared:%u", conditions->shared_bytes);
    if (conditions->overlaps)
        gt_text_add(text, " overlaps:1");
    for (size_t i = 0; i < conditions->scalar_count; i++) {
        const gt_scalar *scalar = &conditions->scalars[i];
        gt_text_add(text, " %s:%u+%u:%u=%" PRIx64,
                    conditions->varying.scalars >> i & 1 ? "varying" : "constant",
                    scalar->parameter, scalar->offset, scalar->size, scalar->value);
    }
    for (size_t i = 0; i < conditions->variable_count; i++)
        gt_text_add(text, " variable:%s", conditions->variables[i]);
    if (*conditions->general)
        gt_text_add(text, " general:%s", conditions->general);
    if (conditions->launches)
        gt_text_add(text, " launches:%" PRIu64, conditions->launches);
    if (conditions->confirmed_gain)
        gt_text_add(text, " confirmed:%u", conditions->confirmed_gain);
}

const char *gt_conditions_write(gt_heap *heap, const gt_conditions *conditions)
{
    gt_text text = gt_text_in(NULL, 0);
    write_conditions(conditions, &text);
    char *data = gt_heap_array(heap, text.length + 1, 1);
    if (!data)
        return NULL;
    text = gt_text_in(data, text.length + 1);
    write_conditions(conditions, &text);
    return data;
}

static bool read_sides(const char *text, uint32_t sides[3])
{
    return sscanf(text, "%" SCNu32 "x%" SCNu32 "x%" SCNu32, &sides[0], &sides[1], &sides[2]) == 3;
}

static bool read_scalar(const char *text, bool varies, gt_conditions *conditions)
{
    gt_scalar scalar;
    if (conditions->scalar_count == GT_MAX_SCALARS ||
        sscanf(text, "%" SCNu32 "+%" SCNu32 ":%" SCNu32 "=%" SCNx64, &scalar.parameter,
               &scalar.offset, &scalar.size, &scalar.value) != 4 ||
        scalar.parameter >= conditions->parameter_count || scalar.size > sizeof scalar.value)
        return false;
    conditions->varying.scalars |= (uint64_t)varies << conditions->scalar_count;
    conditions->scalars[conditions->scalar_count++] = scalar;
    return true;
}

/* A word that this version does not know may be a condition that it would fail to check. */
static bool read_word(const char *name, const char *value, gt_conditions *conditions)
{
    if (strcmp(name, "grid") == 0 || strcmp(name, "varying_grid") == 0) {
        conditions->varying.grid = *name == 'v';
        return read_sides(value, conditions->grid);
    }
    if (strcmp(name, "block") == 0)
        return read_sides(value, conditions->block);
    if (strcmp(name, "constant") == 0 || strcmp(name, "varying") == 0)
        return read_scalar(value, *name == 'v', conditions);
    if (strcmp(name, "parameters") == 0)
        return (conditions->parameter_count = strtoul(value, NULL, 10)) <=
               GT_MAX_DERIVED_PARAMETERS;
    if (strcmp(name, "variable") == 0)
        conditions->variables[conditions->variable_count++] = value;
    else if (strcmp(name, "shared") == 0)
        conditions->shared_bytes = (uint32_t)strtoul(value, NULL, 10);
    else if (strcmp(name, "overlaps") == 0)
        conditions->overlaps = *value == '1';
    else if (strcmp(name, "general") == 0)
        conditions->general = value;
    else if (strcmp(name, "launches") == 0)
        conditions->launches = strtoull(value, NULL, 10);
    else if (strcmp(name, "confirmed") == 0)
        conditions->confirmed_gain = (unsigned)strtoul(value, NULL, 10);
    else
        return false;
    return true;
}

gridtune_status gt_conditions_read(gt_heap *heap, const char *text, gt_conditions *conditions)
{
    char *rest = gt_heap_string(heap, text);
    *conditions = (gt_conditions){
        .variables = gt_heap_array(heap, strlen(text) / strlen("variable:"), sizeof(char *)),
        .general = ""};
    if (!rest || !conditions->variables)
        return gt_no_memory();
    while (rest) {
        char *value = strsep(&rest, " ");
        const char *name = strsep(&value, ":");
        if (!value || !read_word(name, value, conditions))
            return unreadable(text);
    }
    return GRIDTUNE_OK;
}
