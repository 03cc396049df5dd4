#include "verify/ranges.h"

#include "verify/buffers.h"

/* What is known of the memory from `start` up to the next place where anything changes. */
typedef struct piece {
    uintptr_t start, end;
    bool is_left_out, holds_declared;
} piece;

static void end_at(piece *cut, uintptr_t place)
{
    if (place > cut->start && place < cut->end)
        cut->end = place;
}

/* Ends the piece at either edge of the interval, and says whether it lies inside. */
static bool cut_at_edges(piece *cut, const void *data, size_t bytes)
{
    end_at(cut, (uintptr_t)data);
    end_at(cut, (uintptr_t)data + bytes);
    return cut->start - (uintptr_t)data < bytes;
}

static void cut_at_known_memory(piece *cut, const gridtune_call *call,
                                const gt_workspace *workspace)
{
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        gt_region region = gt_buffer_region(&buffer);
        if (buffer.count == 0 || !cut_at_edges(cut, region.data, gt_region_extent(&region)))
            continue;
        if (region.pitch == region.row_bytes || buffer.role == GRIDTUNE_SCRATCH)
            cut->is_left_out = true;
        else
            cut->holds_declared = true;
    }
    for (const struct gt_workspace_block *block = workspace->blocks; block; block = block->next)
        cut->is_left_out |= cut_at_edges(cut, block->data, block->bytes);
}

/* Odd bytes at either end get a piece of their own, so that the rest can be scanned as words. */
static void cut_at_words(piece *cut)
{
    end_at(cut, cut->start % 4 ? cut->start - cut->start % 4 + 4 : cut->end - cut->end % 4);
}

static gridtune_status add_range(gt_ranges *ranges, const gt_range *range)
{
    gt_range *items = gt_with_room(ranges->items, ranges->count, &ranges->capacity, sizeof *items);
    if (!items)
        return gt_no_memory();
    ranges->items = items;
    items[ranges->count++] = *range;
    return GRIDTUNE_OK;
}

static gridtune_status cut_region(gt_ranges *ranges, const gt_reached *region,
                                  const gridtune_call *call, const gt_workspace *workspace)
{
    const gt_reach_pointer *pointer = region->pointers;
    for (char *at = region->base; at < region->base + region->bytes;) {
        if (pointer->next && pointer->next->address <= at)
            pointer = pointer->next;
        piece cut = {.start = (uintptr_t)at, .end = (uintptr_t)region->base + region->bytes};
        end_at(&cut, (uintptr_t)pointer->address);
        if (pointer->next)
            end_at(&cut, (uintptr_t)pointer->next->address);
        cut_at_known_memory(&cut, call, workspace);
        cut_at_words(&cut);
        gt_range range = {.start = at,
                          .bytes = cut.end - cut.start,
                          .region = region,
                          .pointer = pointer,
                          .holds_declared = cut.holds_declared};
        if (!cut.is_left_out)
            GT_TRY(add_range(ranges, &range));
        at += range.bytes;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_ranges_list(gt_ranges *ranges, const gt_reach *reach, const gridtune_call *call,
                               const gt_workspace *workspace)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < reach->count; i++) {
            const gt_reached *region = &reach->regions[i];
            bool is_first = !region->variable && !region->origin.is_indirect;
            if (is_first == (pass == 0) && !region->is_constant &&
                region->kind != GT_ALLOCATION_FOREIGN)
                GT_TRY(cut_region(ranges, region, call, workspace));
        }
    }
    return GRIDTUNE_OK;
}

void gt_range_write_place(const gt_range *range, size_t offset, gt_text *text)
{
    const gt_reach_origin *origin = &range->pointer->origin;
    ptrdiff_t distance = range->start + offset - range->pointer->address;
    gt_text_add(text, "%s%s", origin->is_indirect ? "a pointer reached through " : "",
                origin->name);
    if (distance != 0)
        gt_text_add(text, " %c %td bytes", distance < 0 ? '-' : '+',
                    distance < 0 ? -distance : distance);
}
