/* From the options and a build's macros to its descriptor. */
#include "cli/sweep/file_options.h"

#include "cli/shared/nvcc_options.h"
#include "space/axes.h"
#include "space/expression.h"

#include <limits.h>
#include <math.h>
#include <string.h>

typedef struct describer {
    gt_heap *heap;
    gt_bindings macros;
    gridtune_kernel_desc *desc;
} describer;

static gridtune_status of_flag(const char *flag, gridtune_status status)
{
    return status == GRIDTUNE_OK ? status : gt_fail(status, "%s: %s", flag, gridtune_last_error());
}

/* Leaves 0, the descriptor's default, if the flag was not given. */
static gridtune_status read_count(const describer *d, const char *flag, const char *text,
                                  uint64_t least, uint64_t *count)
{
    *count = 0;
    return text ? of_flag(flag, gt_evaluate_count(text, d->macros, least, INT_MAX, count))
                : GRIDTUNE_OK;
}

/* "16x16", or expressions between commas. */
static gridtune_status read_sides(const describer *d, const char *flag, const char *text,
                                  unsigned sides[3], unsigned *dimensions)
{
    cli_size size;
    GT_TRY(of_flag(flag, cli_sides_from_text(text, d->macros, &size)));
    for (unsigned i = 0; i < size.dimensions; i++)
        sides[i] = (unsigned)size.extent[i];
    *dimensions = size.dimensions;
    return GRIDTUNE_OK;
}

static gridtune_status read_block(const describer *d, const char *flag, const char *text,
                                  unsigned sides[3], unsigned *dimensions)
{
    GT_TRY(read_sides(d, flag, text, sides, dimensions));
    double threads = 1;
    for (unsigned i = 0; i < *dimensions; i++)
        threads *= sides[i];
    if (threads > GT_MAX_THREADS)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "%s %s has %.0f threads; a block has 1 to %u threads", flag, text, threads,
                       GT_MAX_THREADS);
    return GRIDTUNE_OK;
}

static gridtune_status read_block_list(const describer *d, const char *list)
{
    gridtune_kernel_desc *desc = d->desc;
    const char **pieces;
    desc->block_count = cli_split(d->heap, list, &pieces);
    unsigned *blocks = gt_must_array(d->heap, desc->block_count + 1, 3 * sizeof *blocks);
    desc->blocks = blocks;
    for (size_t i = 0; i < desc->block_count; i++) {
        unsigned dimensions;
        GT_TRY(read_block(d, "--blocks", pieces[i], blocks + i * desc->dimensions, &dimensions));
        if (dimensions != desc->dimensions)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "--blocks: %s has %u sides, and --block has %u",
                           pieces[i], dimensions, desc->dimensions);
    }
    return GRIDTUNE_OK;
}

bool cli_block_is_compiled_in(const cli_file_options *options)
{
    cli_size sides;
    return strcmp(options->block, "any") != 0 &&
           cli_sides_from_text(options->block, (gt_bindings){0}, &sides) != GRIDTUNE_OK;
}

int cli_side_named(const char *macro)
{
    for (int d = 0; d < 3; d++)
        if (strcmp(macro, gt_axis_name(NULL, GT_AXIS_BLOCK_X + d)) == 0)
            return d;
    return -1;
}

/* In results, such a macro stands for the axis of the same name. */
static gridtune_status check_named_sides(const describer *d, const cli_file_options *options)
{
    for (size_t i = 0; i < d->macros.count; i++) {
        const gt_variable *macro = &d->macros.variables[i];
        int side = cli_side_named(macro->name);
        if (side >= 0 && (!cli_block_is_compiled_in(options) ||
                          macro->value != fmax(d->desc->baseline.block[side], 1)))
            return gt_fail(GRIDTUNE_ERROR_INVALID,
                           "the macro %s must be that side of --block, as in --block "
                           "block_size_x,block_size_y",
                           macro->name);
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_blocks(const describer *d, const cli_file_options *options)
{
    gridtune_kernel_desc *desc = d->desc;
    if (strcmp(options->block, "any") == 0) {
        desc->baseline.block[0] = GRIDTUNE_ANY_BLOCK;
        desc->dimensions = options->size.dimensions;
    } else {
        GT_TRY(read_block(d, "--block", options->block, desc->baseline.block, &desc->dimensions));
        if (cli_block_is_compiled_in(options)) {
            if (options->blocks)
                return gt_fail(GRIDTUNE_ERROR_INVALID,
                               "a --block that is compiled in leaves no --blocks to choose from");
            size_t size = sizeof desc->baseline.block;
            desc->blocks = memcpy(gt_must_array(d->heap, 1, size), desc->baseline.block, size);
            desc->block_count = 1;
        }
    }
    return options->blocks ? read_block_list(d, options->blocks) : GRIDTUNE_OK;
}

gridtune_status cli_describe_build(const cli_file_options *options, uint32_t build,
                                   gridtune_kernel_desc *desc)
{
    const gt_parameters *macros = &options->axes.macros;
    gt_places places = gt_nvcc_places(&options->axes, build);
    gt_variable values[GRIDTUNE_MAX_PARAMETERS];
    for (size_t i = 0; i < macros->count; i++)
        values[i] =
            (gt_variable){macros->items[i].name, gt_number_of(gt_value_text(macros, &places, i))};
    describer d = {options->toolchain.heap, {values, macros->count}, desc};
    *desc = options->desc;
    GT_TRY(read_blocks(&d, options));
    GT_TRY(check_named_sides(&d, options));
    unsigned dimensions;
    if (options->items_per_thread)
        GT_TRY(read_sides(&d, "--items-per-thread", options->items_per_thread,
                          desc->items_per_thread, &dimensions));
    uint64_t threads_per_item, shared, shared_per_thread;
    GT_TRY(read_count(&d, "--threads-per-item", options->threads_per_item, 1, &threads_per_item));
    GT_TRY(read_count(&d, "--shared", options->shared, 0, &shared));
    GT_TRY(
        read_count(&d, "--shared-per-thread", options->shared_per_thread, 0, &shared_per_thread));
    desc->threads_per_item = (unsigned)threads_per_item;
    desc->shared_fixed = shared;
    desc->shared_per_thread = shared_per_thread;
    return read_count(&d, "--size-multiple", options->size_multiple, 1, &desc->size_multiple);
}
