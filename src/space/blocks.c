#include "space/blocks.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_Z = 64 };

int gt_order_blocks(const void *left, const void *right)
{
    const unsigned *a = left, *b = right;
    for (int d = 0; d < 3; d++)
        if (a[d] != b[d])
            return a[d] < b[d] ? -1 : 1;
    return 0;
}

static bool is_power_of_two(unsigned value)
{
    return (value & (value - 1)) == 0;
}

static unsigned longest_side(const gt_space *space, unsigned dimension)
{
    if (dimension >= space->dimensions)
        return 1;
    return dimension == 2 ? MAX_BLOCK_Z : GT_MAX_THREADS;
}

static bool is_default_block(const gt_space *space, const unsigned side[3])
{
    for (unsigned d = 0; d < 3; d++)
        if (side[d] == 0 || side[d] > longest_side(space, d))
            return false;
    return (is_power_of_two(side[0]) || side[0] % GT_WARP == 0) && is_power_of_two(side[1]) &&
           is_power_of_two(side[2]) && gt_threads(side) % GT_WARP == 0 &&
           gt_threads(side) <= GT_MAX_THREADS;
}

static bool survives_narrowing(const gt_space *space, const gt_variant *variant,
                               const unsigned side[3])
{
    unsigned threads = gt_threads(side);
    if (threads < space->min_threads || threads > space->max_threads)
        return false;
    if (space->thread_step && threads % space->thread_step != 0)
        return false;
    if ((variant->flags & GRIDTUNE_POWERS_OF_TWO) && !is_power_of_two(threads))
        return false;
    return side[0] % variant->threads_per_item == 0;
}

bool gt_blocks_have(const gt_space *space, const gt_variant *variant, const unsigned side[3])
{
    if (variant->fixed_block[0])
        return gt_order_blocks(variant->fixed_block, side) == 0;
    bool offered = space->listed_blocks
                       ? bsearch(side, space->listed_blocks, space->listed_block_count,
                                 sizeof(gt_sides), gt_order_blocks) != NULL
                       : is_default_block(space, side);
    return offered && survives_narrowing(space, variant, side);
}

static void add(const unsigned side[3], gt_sides *blocks, size_t *count)
{
    if (blocks)
        memcpy(blocks[*count].side, side, sizeof blocks->side);
    ++*count;
}

static void offer(const gt_space *space, const gt_variant *variant, const unsigned side[3],
                  gt_sides *blocks, size_t *count)
{
    if (survives_narrowing(space, variant, side))
        add(side, blocks, count);
}

size_t gt_blocks_of(const gt_space *space, const gt_variant *variant, gt_sides *blocks)
{
    size_t count = 0;
    if (variant->fixed_block[0]) {
        add(variant->fixed_block, blocks, &count);
    } else if (space->listed_blocks) {
        for (size_t i = 0; i < space->listed_block_count; i++)
            offer(space, variant, space->listed_blocks[i].side, blocks, &count);
    } else {
        unsigned most_y = longest_side(space, 1), most_z = longest_side(space, 2);
        for (unsigned x = 1; x <= GT_MAX_THREADS; x += x < GT_WARP ? x : GT_WARP)
            for (unsigned y = 1; y <= most_y && x * y <= GT_MAX_THREADS; y *= 2)
                for (unsigned z = 1; z <= most_z && x * y * z <= GT_MAX_THREADS; z *= 2)
                    if (x * y * z % GT_WARP == 0)
                        offer(space, variant, (unsigned[]){x, y, z}, blocks, &count);
    }
    return count;
}
