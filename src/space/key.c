#include "space/key.h"

#include "space/axes.h"
#include "space/blocks.h"
#include "space/source.h"

#include <inttypes.h>

static void write_flags(unsigned flags, gt_text *text)
{
    static const struct {
        unsigned flag;
        const char *word;
    } words[] = {
        {GRIDTUNE_GRID_STRIDE, " grid_stride"},
        {GRIDTUNE_Y_SPLIT, " y_split"},
        {GRIDTUNE_BLOCK_PER_ITEM, " block_per_item"},
        {GRIDTUNE_WHOLE_BLOCKS, " whole_blocks"},
        {GRIDTUNE_POWERS_OF_TWO, " powers_of_two"},
        {GRIDTUNE_BITWISE, " bitwise"},
        {GRIDTUNE_COLD_L2, " cold_l2"},
        {GRIDTUNE_WARM_L2, " warm_l2"},
    };
    for (size_t i = 0; i < GT_COUNT(words); i++)
        if (flags & words[i].flag)
            gt_text_put(text, words[i].word);
}

static void write_number(const char *name, uint64_t value, uint64_t usual, gt_text *text)
{
    if (value != usual)
        gt_text_add(text, " %s=%" PRIu64, name, value);
}

static void write_sides(const char *prefix, const unsigned side[3], gt_text *text)
{
    gt_text_add(text, "%s%ux%ux%u", prefix, side[0], side[1], side[2]);
}

static void write_values(const char *name, const gt_values *values, gt_text *text)
{
    gt_text_add(text, "; %s", name);
    for (size_t i = 0; i < values->count; i++)
        gt_text_add(text, "%c%d", i ? ',' : '=', values->items[i]);
}

static void write_variant(const gt_variant *variant, gt_text *text)
{
    const unsigned *items = variant->items_per_thread;
    gt_text_put(text, variant->name ? "; variant " : "; kernel");
    gt_text_put(text, variant->name ? variant->name : "");
    write_flags(variant->flags, text);
    if (items[0] > 1 || items[1] > 1 || items[2] > 1)
        write_sides(" items_per_thread=", items, text);
    if (variant->fixed_block[0])
        write_sides(" fixed_block=", variant->fixed_block, text);
    write_number("threads_per_item", variant->threads_per_item, 1, text);
    write_number("shared_fixed", variant->shared_fixed, 0, text);
    write_number("shared_per_thread", variant->shared_per_thread, 0, text);
    write_number("size_multiple", variant->size_multiple, 1, text);
}

static void write_source(const gt_source_space *source, gt_text *text)
{
    write_variant(&source->common, text);
    gt_text_put(text, "; parameters ");
    gt_write_parameters(&source->parameters, text);
    gt_text_put(text, source->rules);
}

void gt_space_key(const gt_space *space, gt_text *text)
{
    gt_config_text baseline;
    gt_text_put(text, "baseline ");
    gt_text_put(text, gt_config_write(space, &space->baseline, &baseline));
    write_flags(space->flags & (GRIDTUNE_BITWISE | GRIDTUNE_COLD_L2 | GRIDTUNE_WARM_L2), text);
    gt_text_put(text, space->prepare ? " prepare" : "");
    gt_text_put(text, space->launcher ? " launcher" : "");
    write_number("baseline_blocks", space->baseline_blocks, 0, text);
    write_number("min_threads", space->min_threads, 0, text);
    write_number("max_threads", space->max_threads, GT_MAX_THREADS, text);
    write_number("thread_step", space->thread_step, 0, text);
    write_number("min_resident_blocks", space->min_resident, 0, text);
    write_number("max_blocks", space->max_blocks, 0, text);
    if (space->source)
        write_source(space->source, text);
    for (size_t i = 0; !space->source && i < space->variant_count; i++)
        write_variant(&space->variants[i], text);
    for (size_t i = 0; i < space->listed_block_count; i++)
        write_sides(i ? "," : "; blocks=", space->listed_blocks[i].side, text);
    if (space->own_multiples)
        write_values("grid_multiple", &space->grid_multiples, text);
    if (space->own_splits)
        write_values("y_split", &space->y_splits, text);
    for (size_t i = 0; i < space->axis_count; i++)
        write_values(space->axes[i].name, &space->axes[i].values, text);
}
