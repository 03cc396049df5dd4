/* Checks a descriptor and copies it into a space. */
#include "space/space.h"

#include "base/input.h"
#include "space/axes.h"
#include "space/blocks.h"
#include "space/candidates.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    VARIANT_FLAGS = GRIDTUNE_GRID_STRIDE | GRIDTUNE_Y_SPLIT | GRIDTUNE_BLOCK_PER_ITEM |
                    GRIDTUNE_WHOLE_BLOCKS | GRIDTUNE_POWERS_OF_TWO,
    KERNEL_FLAGS = VARIANT_FLAGS | GRIDTUNE_REPEATABLE | GRIDTUNE_BITWISE | GRIDTUNE_UNCHECKED |
                   GRIDTUNE_COLD_L2 | GRIDTUNE_ONLINE | GRIDTUNE_FIND_BUFFERS | GRIDTUNE_WARM_L2 |
                   GRIDTUNE_DERIVE,
};

static const int default_multiples[] = {0, 1, 2, 3, 4, 6, 8, 12, 16, 32};
static const int default_splits[] = {0, 1, 2, 4, 8, 16, 32, 64, 128, 256};

/* A name that stands in a configuration's text. */
static gridtune_status copy_label(gt_space *space, const char *what, const char *name,
                                  const char **copy)
{
    GT_TRY(gt_check_name(what, name));
    if (strpbrk(name, ",;:= "))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "%s '%s' has a comma, semicolon, colon, space or '='", what, name);
    *copy = gt_heap_string(&space->heap, name);
    return *copy ? GRIDTUNE_OK : gt_no_memory();
}

static gridtune_status check_list(const char *what, const void *items, size_t count, size_t most)
{
    if (count > most)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "%s has %zu entries, and the limit is %zu", what,
                       count, most);
    if (!items != !count)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s is %s", what,
                       items ? "given with a count of 0" : "NULL, but its count is not 0");
    return GRIDTUNE_OK;
}

/* Sorts, drops repeats, and returns the new count. */
static size_t sort_distinct(void *items, size_t count, size_t size,
                            int (*order)(const void *, const void *))
{
    char *bytes = items;
    size_t kept = 0;
    qsort(items, count, size, order);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || order(bytes + (kept - 1) * size, bytes + i * size) != 0)
            memmove(bytes + kept++ * size, bytes + i * size, size);
    return kept;
}

static gridtune_status copy_values(gt_space *space, const char *what, const int *items,
                                   size_t count, gt_values *values)
{
    GT_TRY(check_list(what, items, count, GRIDTUNE_MAX_AXIS_VALUES));
    if (count == 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s has no values", what);
    int *copy = gt_heap_copy(&space->heap, items, count, sizeof *copy);
    if (!copy)
        return gt_no_memory();
    *values = (gt_values){copy, sort_distinct(copy, count, sizeof *copy, gt_order_ints)};
    return GRIDTUNE_OK;
}

static gridtune_status copy_grid_values(gt_space *space, const char *what, const unsigned *items,
                                        size_t count, int least, gt_values *values)
{
    GT_TRY(copy_values(space, what, (const int *)items, count, values));
    if (values->items[0] < least || values->items[values->count - 1] > USHRT_MAX)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s must lie between %d and %d", what, least,
                       USHRT_MAX);
    return GRIDTUNE_OK;
}

static gridtune_status declare_grids(gt_space *space, const gridtune_kernel_desc *desc)
{
    unsigned least_split = gt_unsplit(space);
    space->grid_multiples = (gt_values){default_multiples, GT_COUNT(default_multiples)};
    space->y_splits =
        (gt_values){default_splits + least_split, GT_COUNT(default_splits) - least_split};
    space->own_multiples = desc->grid_multiples || desc->grid_multiple_count;
    space->own_splits = desc->y_splits || desc->y_split_count;
    if (space->own_multiples && !(space->any_flags & GRIDTUNE_GRID_STRIDE))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "grid_multiples needs GRIDTUNE_GRID_STRIDE");
    if (space->own_splits && !(space->any_flags & GRIDTUNE_Y_SPLIT))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "y_splits needs GRIDTUNE_Y_SPLIT");
    if (space->own_multiples)
        GT_TRY(copy_grid_values(space, "grid_multiples", desc->grid_multiples,
                                desc->grid_multiple_count, 0, &space->grid_multiples));
    if (space->own_splits)
        GT_TRY(copy_grid_values(space, "y_splits", desc->y_splits, desc->y_split_count,
                                (int)least_split, &space->y_splits));
    return GRIDTUNE_OK;
}

static gridtune_status check_sides(const gt_space *space, const char *what, const unsigned side[3])
{
    uint64_t threads = 1;
    for (unsigned d = 0; d < 3; d++) {
        if (d >= space->dimensions && side[d] > 1)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "%s has more sides than the %u of dimensions",
                           what, space->dimensions);
        threads = side[d] > GT_MAX_THREADS ? 0 : threads * side[d];
    }
    if (threads == 0 || threads > GT_MAX_THREADS)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s is %u x %u x %u; a block has 1 to %u threads",
                       what, side[0], side[1], side[2], GT_MAX_THREADS);
    return GRIDTUNE_OK;
}

static gridtune_status declare_blocks(gt_space *space, const gridtune_kernel_desc *desc)
{
    space->min_threads = desc->min_threads;
    space->max_threads = desc->max_threads ? desc->max_threads : GT_MAX_THREADS;
    space->thread_step = desc->thread_step;
    space->min_resident = desc->min_resident_blocks;
    GT_TRY(check_list("blocks", desc->blocks, desc->block_count, GRIDTUNE_MAX_AXIS_VALUES));
    if (!desc->blocks)
        return GRIDTUNE_OK;
    gt_sides *blocks = gt_heap_array(&space->heap, desc->block_count, sizeof *blocks);
    if (!blocks)
        return gt_no_memory();
    for (size_t i = 0; i < desc->block_count; i++) {
        for (unsigned d = 0; d < 3; d++)
            blocks[i].side[d] = d < space->dimensions ? desc->blocks[i * space->dimensions + d] : 1;
        GT_TRY(check_sides(space, "an entry of blocks", blocks[i].side));
    }
    space->listed_blocks = blocks;
    space->listed_block_count =
        sort_distinct(blocks, desc->block_count, sizeof *blocks, gt_order_blocks);
    return GRIDTUNE_OK;
}

static uint64_t own_or(uint64_t own, uint64_t inherited)
{
    return own ? own : inherited;
}

static unsigned first_given(unsigned own, unsigned inherited)
{
    return (unsigned)own_or(own, own_or(inherited, 1));
}

static gridtune_status declare_variant(gt_space *space, const gridtune_kernel_desc *desc,
                                       const gridtune_variant *given, gt_variant *variant)
{
    if (given->flags & ~(unsigned)VARIANT_FLAGS)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "flags 0x%x cannot be set on a variant",
                       given->flags & ~(unsigned)VARIANT_FLAGS);
    variant->function = given->function;
    variant->flags = (desc->flags | given->flags) & VARIANT_FLAGS;
    variant->threads_per_item = first_given(given->threads_per_item, desc->threads_per_item);
    variant->shared_fixed = own_or(given->shared_fixed, desc->shared_fixed);
    variant->shared_per_thread = own_or(given->shared_per_thread, desc->shared_per_thread);
    variant->size_multiple = own_or(given->size_multiple, own_or(desc->size_multiple, 1));
    for (int d = 0; d < 3; d++) {
        variant->items_per_thread[d] =
            first_given(given->items_per_thread[d], desc->items_per_thread[d]);
        variant->fixed_block[d] = given->fixed_block[0] ? first_given(given->fixed_block[d], 1) : 0;
    }
    space->any_flags |= variant->flags;
    if (variant->shared_fixed > GT_MAX_SHARED_BYTES ||
        variant->shared_per_thread > GT_MAX_SHARED_BYTES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "no GPU has the shared memory that is declared");
    if (variant->fixed_block[0])
        return check_sides(space, "a variant's fixed_block", variant->fixed_block);
    return GRIDTUNE_OK;
}

static gridtune_status declare_variants(gt_space *space, const gridtune_kernel_desc *desc)
{
    GT_TRY(check_list("variants", desc->variants, desc->variant_count, GRIDTUNE_MAX_VARIANTS));
    size_t count = desc->variants ? desc->variant_count : 1;
    space->variants = gt_heap_array(&space->heap, count, sizeof *space->variants);
    if (!space->variants)
        return gt_no_memory();
    space->variant_count = count;
    if (!desc->variants)
        return declare_variant(space, desc, &(gridtune_variant){.function = desc->function},
                               space->variants);
    if (desc->function.kernel || desc->function.host)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "give either function or variants, not both");
    for (size_t i = 0; i < count; i++) {
        GT_TRY(gt_check_sized(gt_element(desc->variants, i), "gridtune_variant_of"));
        gridtune_variant variant;
        gt_copy_in(&variant, gt_element(desc->variants, i));
        GT_TRY(copy_label(space, "a variant's name", variant.name, &space->variants[i].name));
        GT_TRY(declare_variant(space, desc, &variant, &space->variants[i]));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(space->variants[earlier].name, variant.name) == 0)
                return gt_fail(GRIDTUNE_ERROR_INVALID, "two variants are named '%s'", variant.name);
    }
    return GRIDTUNE_OK;
}

static gridtune_status declare_axes(gt_space *space, const gridtune_kernel_desc *desc)
{
    GT_TRY(check_list("axes", desc->axes, desc->axis_count, GRIDTUNE_MAX_AXES));
    if (desc->axes && !desc->prepare && !desc->launcher)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "axes reach a kernel only through prepare or launcher, and it has neither");
    for (size_t i = 0; desc->axes && i < desc->axis_count; i++) {
        const gridtune_axis *axis = gt_element(desc->axes, i);
        gt_user_axis *copy = &space->axes[i];
        GT_TRY(gt_check_sized(axis, "gridtune_axis_of"));
        GT_TRY(copy_label(space, "an axis's name", axis->name, &copy->name));
        GT_TRY(copy_values(space, copy->name, axis->values, axis->count, &copy->values));
        for (unsigned other = 0; other < GT_AXIS_USER + i; other++)
            if (strcmp(gt_axis_name(space, other), copy->name) == 0)
                return gt_fail(GRIDTUNE_ERROR_INVALID, "there is already an axis named '%s'",
                               copy->name);
        copy->unordered = axis->unordered;
        space->axis_count++;
    }
    return GRIDTUNE_OK;
}

static gridtune_status declare_baseline(gt_space *space, const gridtune_kernel_desc *desc)
{
    if (desc->baseline.variant >= space->variant_count)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "baseline.variant is %u, but there are only %zu",
                       desc->baseline.variant, space->variant_count);
    GT_TRY(gt_config_check_reserved(&desc->baseline));
    gridtune_config *baseline = &space->baseline;
    *baseline = gt_config_normal(space, &desc->baseline);
    for (size_t i = 0; i < space->axis_count; i++)
        if (baseline->axis[i] == 0 && !gt_values_have(&space->axes[i].values, 0))
            baseline->axis[i] = gt_element(desc->axes, i)->values[0];

    const gt_variant *variant = &space->variants[baseline->variant];
    if (baseline->grid_multiple && !(variant->flags & GRIDTUNE_GRID_STRIDE))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "baseline.grid_multiple needs GRIDTUNE_GRID_STRIDE");
    space->baseline_blocks = desc->baseline_blocks;
    if (space->baseline_blocks && !(variant->flags & GRIDTUNE_GRID_STRIDE))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "baseline_blocks needs GRIDTUNE_GRID_STRIDE");
    if (space->baseline_blocks && baseline->grid_multiple)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "set baseline_blocks or baseline.grid_multiple, not both");
    if (space->baseline_blocks > INT32_MAX)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "baseline_blocks is more than a grid can have");
    if (baseline->y_split != gt_unsplit(space) && !(variant->flags & GRIDTUNE_Y_SPLIT))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "baseline.y_split needs GRIDTUNE_Y_SPLIT");
    if (baseline->block[0] == GRIDTUNE_ANY_BLOCK)
        return GRIDTUNE_OK;
    if (baseline->block[0] == 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "set baseline.block to the block that the program launches today, or "
                       "baseline.block[0] to GRIDTUNE_ANY_BLOCK if every block is correct");
    if (variant->fixed_block[0] &&
        memcmp(variant->fixed_block, baseline->block, sizeof baseline->block) != 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "baseline.block is not its variant's fixed_block");
    return check_sides(space, "baseline.block", baseline->block);
}

gridtune_status gt_space_check_size(const gt_space *space)
{
    double candidates = 0;
    /* Every build of a source has as many launch shapes as the first. */
    for (size_t i = 0; i < (space->source ? 1 : space->variant_count); i++) {
        const gt_variant *variant = &space->variants[i];
        double count = (double)gt_blocks_of(space, variant, NULL);
        if (variant->flags & GRIDTUNE_GRID_STRIDE)
            count *= (double)(space->grid_multiples.count + !space->own_multiples);
        if (variant->flags & GRIDTUNE_Y_SPLIT)
            count *= (double)space->y_splits.count;
        candidates += space->source ? count * (double)space->variant_count : count;
    }
    for (size_t i = 0; i < space->axis_count; i++)
        candidates *= (double)space->axes[i].values.count;
    if (candidates == 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "no block is left by min_threads, max_threads, thread_step, "
                       "threads_per_item, blocks and GRIDTUNE_POWERS_OF_TWO together");
    if (candidates > GRIDTUNE_MAX_CANDIDATES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                       "the space has %.0f candidates, and the limit is %d; narrow an axis",
                       candidates, GRIDTUNE_MAX_CANDIDATES);
    return GRIDTUNE_OK;
}

static unsigned dimensions_of(const gridtune_kernel_desc *desc)
{
    if (desc->dimensions)
        return desc->dimensions;
    /* {256, 1, 1} is how many people write a 1-D block. */
    return desc->baseline.block[2] > 1 ? 3 : desc->baseline.block[1] > 1 ? 2 : 1;
}

gridtune_status gt_space_declare(gt_space *space, const gridtune_kernel_desc *desc)
{
    *space = (gt_space){.flags = desc->flags,
                        .any_flags = desc->flags,
                        .dimensions = dimensions_of(desc),
                        .max_blocks = desc->max_blocks,
                        .launcher = desc->launcher,
                        .prepare = desc->prepare};
    if (desc->flags & ~(unsigned)KERNEL_FLAGS)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "flags 0x%x are unknown",
                       desc->flags & ~(unsigned)KERNEL_FLAGS);
    if ((desc->flags & GRIDTUNE_DERIVE) && desc->launcher)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "GRIDTUNE_DERIVE cannot replace a launcher's launches");
    if (space->dimensions > 3)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "dimensions is %u, not 1, 2 or 3", desc->dimensions);
    GT_TRY(declare_variants(space, desc));
    GT_TRY(declare_axes(space, desc));
    GT_TRY(declare_blocks(space, desc));
    GT_TRY(declare_grids(space, desc));
    GT_TRY(declare_baseline(space, desc));
    return gt_space_check_size(space);
}

gridtune_status gt_space_settle(gt_space *space)
{
    if (space->baseline_blocks)
        space->baseline.grid_multiple =
            (unsigned)((space->baseline_blocks - 1) / space->device.sm_count + 1);
    if (space->baseline.block[0] == GRIDTUNE_ANY_BLOCK) {
        gridtune_config choice;
        GT_TRY(gt_occupancy_choice(space, NULL, &choice));
        space->baseline = choice;
    }
    return gt_shape_check(space, &space->baseline, "the baseline");
}

void gt_space_free(gt_space *space)
{
    gt_heap_free(&space->heap);
}
