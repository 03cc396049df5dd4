#include "verify/ranges.h"

#include "verify/buffers.h"
#include "verify/copies.h"

enum { MAX_PLACES_NAMED = 4 };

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
        if (region.pitch == region.row_bytes)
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

gridtune_status gt_ranges_add(gt_ranges *ranges, gt_range range)
{
    if (range.bytes == 0)
        return GRIDTUNE_OK;
    gt_range *items = gt_with_room(ranges->items, ranges->count, &ranges->capacity, sizeof *items);
    if (!items)
        return gt_no_memory();
    ranges->items = items;
    items[ranges->count++] = range;
    return GRIDTUNE_OK;
}

gridtune_status gt_ranges_move(gt_ranges *from, gt_ranges *to)
{
    for (size_t i = 0; i < from->count; i++)
        GT_TRY(gt_ranges_add(to, from->items[i]));
    from->count = 0;
    return GRIDTUNE_OK;
}

gridtune_status gt_ranges_add_region(gt_ranges *ranges, const gt_reached *region,
                                     const gridtune_call *call, const gt_workspace *workspace)
{
    char *base = region->copy ? region->copy : region->base;
    char *end = base + region->bytes + region->margin_after;
    const gt_reach_pointer *pointer = region->pointers;
    for (char *at = base - region->margin_before; at < end;) {
        if (pointer->next && pointer->next->address - region->base <= at - base)
            pointer = pointer->next;
        char *target = base + (pointer->address - region->base);
        piece cut = {.start = (uintptr_t)at, .end = (uintptr_t)end};
        if (!region->copy)
            end_at(&cut, (uintptr_t)target);
        if (pointer->next)
            end_at(&cut, (uintptr_t)(base + (pointer->next->address - region->base)));
        cut_at_known_memory(&cut, call, workspace);
        cut_at_words(&cut);
        gt_range range = {.start = at,
                          .bytes = cut.end - cut.start,
                          .pointer = target,
                          .origin = pointer->origin,
                          .holds_declared = cut.holds_declared,
                          .is_copy = region->copy != NULL,
                          .is_variable = region->variable != NULL,
                          .is_written = region->is_written,
                          .written_bytes = cut.end - cut.start};
        if (!cut.is_left_out)
            GT_TRY(gt_ranges_add(ranges, range));
        at += range.bytes;
    }
    return GRIDTUNE_OK;
}

gt_range gt_range_part(const gt_range *range, size_t offset, size_t bytes)
{
    gt_range part = *range;
    part.start += offset;
    part.snapshot = part.snapshot ? part.snapshot + offset : NULL;
    part.seen = part.seen ? part.seen + offset : NULL;
    part.written_offset = 0;
    part.written_bytes = part.bytes = bytes;
    return part;
}

void gt_range_write_place(const gt_range *range, size_t offset, gt_text *text)
{
    ptrdiff_t distance = range->start + offset - range->pointer;
    gt_text_add(text, "%s%s", range->origin.is_indirect ? "a pointer reached through " : "",
                range->origin.name);
    if (distance != 0)
        gt_text_add(text, " %c %td bytes", distance < 0 ? '-' : '+',
                    distance < 0 ? -distance : distance);
}

size_t gt_ranges_write_places(const gt_ranges *ranges, gt_text *text)
{
    size_t named = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const gt_range *range = &ranges->items[i];
        if (range->written_bytes == 0 || ++named > MAX_PLACES_NAMED)
            continue;
        gt_text_add(text, "%s%sthe %zu bytes at ", named > 1 ? ", and " : "",
                    range->holds_declared ? "between the declared rows, " : "",
                    range->written_bytes);
        gt_range_write_place(range, range->written_offset, text);
    }
    if (named > MAX_PLACES_NAMED)
        gt_text_add(text, ", and %zu more places", named - MAX_PLACES_NAMED);
    return named;
}

gridtune_status gt_range_restore(const gt_range *range, const char *copy, cudaStream_t stream)
{
    if (range->bytes == 0)
        return GRIDTUNE_OK;
    return gt_restore_region(gt_dense_region(range->start, range->bytes), copy, stream);
}

gridtune_status gt_ranges_put_back(const gt_ranges *ranges, cudaStream_t stream)
{
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; i < ranges->count; i++) {
        const gt_range *range = &ranges->items[i];
        gridtune_status own =
            range->is_copy
                ? GRIDTUNE_OK
                : gt_put_back(gt_dense_region(range->start, range->bytes), range->snapshot, stream);
        status = own == GRIDTUNE_OK ? status : own;
    }
    return status;
}

size_t gt_ranges_room(const gt_ranges *ranges, size_t first)
{
    size_t total = 0;
    for (size_t i = first; i < ranges->count; i++)
        total += ranges->items[i].bytes + 16;
    return total;
}

/* Each copy is aligned as its original is. */
gridtune_status gt_ranges_copy(gt_ranges *ranges, size_t first, char *memory, cudaStream_t stream)
{
    for (size_t i = first; i < ranges->count; i++) {
        gt_range *range = &ranges->items[i];
        memory += ((uintptr_t)range->start - (uintptr_t)memory) % 16;
        GT_TRY(gt_copy_bytes(memory, range->start, range->bytes, stream, "copy memory"));
        *(range->snapshot ? &range->seen : &range->snapshot) = memory;
        memory += range->bytes;
    }
    return GRIDTUNE_OK;
}
