#include "verify/undeclared.h"

#include "verify/buffers.h"
#include "verify/copies.h"

#include <stdlib.h>

/* Where the device has no room for all the snapshots: what is kept if a part will do, and the most
 * that goes to the host if it will not. */
#define SHORTENED_BYTES ((size_t)32 << 20)
#define MOST_ON_THE_HOST ((size_t)1 << 30)

enum { LEAST_ALIGNMENT = 256 };

static const gt_trial_options *options_of(const gt_undeclared *undeclared)
{
    return undeclared->footprint->options;
}

static bool finds_buffers(const gt_undeclared *undeclared)
{
    return options_of(undeclared)->space->flags & GRIDTUNE_FIND_BUFFERS;
}

/* ---- Listing ---- */

/* Scans leave the rows of pitched buffers out of the ranges that hold them. */
static gridtune_status start(gt_undeclared *undeclared)
{
    const gridtune_call *call = undeclared->call;
    gt_watch *watch = &undeclared->watch;
    *watch = (gt_watch){options_of(undeclared), undeclared->workspace, .stream = call->stream};
    gt_rows_of_bytes *all = gt_heap_array(&undeclared->heap, call->buffer_count, sizeof *all);
    if (!all)
        return gt_no_memory();
    size_t count = 0;
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        gt_region rows = gt_buffer_region(&buffer);
        if (rows.pitch != rows.row_bytes && rows.row_bytes > 0)
            all[count++] =
                (gt_rows_of_bytes){rows.data, rows.row_bytes, rows.pitch, gt_region_extent(&rows)};
    }
    undeclared->has_started = true;
    if (count == 0)
        return GRIDTUNE_OK;
    void *data;
    GT_TRY(gt_workspace_allocate(undeclared->workspace, count * sizeof *all, &data));
    watch->holes = (gt_holes){data, count};
    return gt_copy_bytes(data, all, count * sizeof *all, call->stream, "copy memory");
}

/* An overrun of a buffer that has no copy ends in the allocations after it. Only those in the same
 * page are sure to stay mapped, whatever other threads free. */
static gridtune_status add_neighbours(gt_undeclared *undeclared, const gt_reached *region)
{
    char *end = region->base + region->bytes;
    char *limit = end + -(uintptr_t)end % GT_GPU_MAP_UNIT;
    for (char *at = end; (at += -(uintptr_t)at % LEAST_ALIGNMENT) < limit;) {
        gt_gpu_allocation found = gt_gpu_find_allocation(at);
        const gt_reached *known = gt_reach_region_of(&undeclared->footprint->reach, at);
        if (known && known->holds_declared && !known->copy)
            break;
        if (found.kind != region->kind || (char *)found.base < end) {
            at += 1 + (at - end) / 8;
            continue;
        }
        at = (char *)found.base + found.bytes < limit ? (char *)found.base + found.bytes : limit;
        gt_reach_pointer pointer = {region->base, .origin = region->origin};
        gt_reached next = {found.base, (size_t)(at - (char *)found.base), .pointers = &pointer};
        if (!known || known->is_left_alone || known->copy)
            GT_TRY(gt_ranges_add_region(&undeclared->watch.ranges, &next, undeclared->call,
                                        undeclared->workspace));
    }
    return GRIDTUNE_OK;
}

static gridtune_status add_region(gt_undeclared *undeclared, const gt_reached *region)
{
    const gt_trial_options *options = options_of(undeclared);
    if (region->kind == GT_ALLOCATION_FOREIGN && !region->copy) {
        if (region->holds_declared || !(region->is_written || finds_buffers(undeclared)))
            return GRIDTUNE_OK;
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "%s leads to memory of another device or process, which a tune cannot "
                       "protect; declare the buffers instead",
                       region->origin.name);
    }
    /* The audit wants to hear of every candidate's writes, and not only of the winner's. */
    bool is_owned =
        options->reach || (region->copy && (!options->audit || finds_buffers(undeclared)));
    GT_TRY(gt_ranges_add_region(is_owned ? &undeclared->owned : &undeclared->watch.ranges, region,
                                undeclared->call, undeclared->workspace));
    if (region->holds_declared && !region->copy && !region->variable)
        return add_neighbours(undeclared, region);
    return GRIDTUNE_OK;
}

/* Each range keeps its start, which is where its pointer leads. */
static void shorten(gt_ranges *ranges, size_t first)
{
    for (size_t most = SHORTENED_BYTES; most > 0 && gt_ranges_room(ranges, first) > SHORTENED_BYTES;
         most /= 2)
        for (gt_range *range = ranges->items + first; range < ranges->items + ranges->count;
             range++)
            *range = gt_range_part(range, 0, range->bytes < most ? range->bytes : most);
}

static gridtune_status find_room(gt_undeclared *undeclared, gt_ranges *ranges, size_t first,
                                 void **memory)
{
    const gt_space *space = options_of(undeclared)->space;
    size_t bytes = gt_ranges_room(ranges, first);
    GT_TRY(gt_workspace_allocate_on_device(undeclared->workspace, bytes, memory));
    if (*memory)
        return GRIDTUNE_OK;
    bool needs_all = finds_buffers(undeclared) || options_of(undeclared)->audit;
    if (!needs_all && ranges == &undeclared->watch.ranges && bytes > SHORTENED_BYTES &&
        (space->launcher || undeclared->footprint->is_declared ||
         space->flags & GRIDTUNE_UNCHECKED)) {
        shorten(ranges, first);
        undeclared->is_shortened = true;
    } else if (!needs_all && bytes > MOST_ON_THE_HOST) {
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM,
                       "the device has no room to protect the %zu bytes that the kernel may write "
                       "beside its declared buffers; declare all that it writes and keep its PTX "
                       "in the binary, or set GRIDTUNE_UNCHECKED",
                       bytes);
    }
    return gt_workspace_allocate(undeclared->workspace, gt_ranges_room(ranges, first), memory);
}

static gridtune_status take_snapshots(gt_undeclared *undeclared, gt_ranges *ranges, size_t first)
{
    void *memory;
    if (ranges->count == first)
        return GRIDTUNE_OK;
    GT_TRY(find_room(undeclared, ranges, first, &memory));
    return gt_ranges_copy(ranges, first, memory, undeclared->call->stream);
}

static gridtune_status add_new_regions(gt_undeclared *undeclared)
{
    const gt_trial_options *options = options_of(undeclared);
    const gt_reach *reach = options->reach ? options->reach : &undeclared->footprint->reach;
    size_t owned = undeclared->owned.count, watched = undeclared->watch.ranges.count;
    for (gt_reached *region = reach->regions; region < reach->regions + reach->count; region++) {
        if (!region->is_listed && !region->is_constant && (region->copy || !region->is_left_alone))
            GT_TRY(add_region(undeclared, region));
        region->is_listed = !options->reach;
    }
    /* Unless a survey narrows it, found memory is all restored before each trial. */
    for (size_t i = owned; i < undeclared->owned.count && !finds_buffers(undeclared); i++)
        undeclared->owned.items[i].written_bytes = 0;
    /* The program's allocator could lend memory that lies inside a range. */
    undeclared->workspace->stops_borrowing |= undeclared->watch.ranges.count > 0;
    GT_TRY(take_snapshots(undeclared, &undeclared->owned, owned));
    return take_snapshots(undeclared, &undeclared->watch.ranges, watched);
}

gridtune_status gt_undeclared_update(gt_undeclared *undeclared)
{
    const gt_trial_options *options = options_of(undeclared);
    /* A worker's memory is all there from the start, and is none of the program's. */
    if (options->reach && (undeclared->has_started || !finds_buffers(undeclared)))
        return GRIDTUNE_OK;
    if (!undeclared->has_started)
        GT_TRY(start(undeclared));
    size_t owned = undeclared->owned.count, watched = undeclared->watch.ranges.count;
    gridtune_status status = add_new_regions(undeclared);
    if (status != GRIDTUNE_OK) {
        undeclared->owned.count = owned;
        undeclared->watch.ranges.count = watched;
    }
    return status;
}

/* ---- Restoring ---- */

bool gt_undeclared_has_output(const gt_undeclared *undeclared)
{
    for (size_t i = 0; i < undeclared->owned.count; i++)
        if (undeclared->owned.items[i].written_bytes > 0)
            return true;
    return false;
}

gridtune_status gt_undeclared_restore_written(const gt_undeclared *undeclared)
{
    for (size_t i = 0; i < undeclared->owned.count; i++) {
        const gt_range *range = &undeclared->owned.items[i];
        /* Aligned, it copies faster. */
        size_t offset =
            range->written_bytes ? range->written_offset / 16 * 16 : range->written_offset;
        gt_range part =
            gt_range_part(range, offset, range->written_offset + range->written_bytes - offset);
        GT_TRY(gt_range_restore(&part, part.snapshot, undeclared->call->stream));
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_undeclared_restore_owned(const gt_undeclared *undeclared)
{
    for (size_t i = 0; i < undeclared->owned.count; i++) {
        const gt_range *range = &undeclared->owned.items[i];
        GT_TRY(gt_range_restore(range, range->snapshot, undeclared->call->stream));
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_undeclared_put_back(gt_undeclared *undeclared)
{
    gridtune_status watched = gt_watch_finish(&undeclared->watch);
    GT_TRY(gt_ranges_put_back(&undeclared->owned, undeclared->call->stream));
    return watched;
}

void gt_undeclared_report(const gt_undeclared *undeclared)
{
    const gt_trial_options *options = options_of(undeclared);
    const char *unchecked = undeclared->footprint->reach.unchecked;
    char places[GT_MESSAGE_SIZE / 2];
    gt_text text = gt_text_in(places, sizeof places);
    if (unchecked[0] && !undeclared->footprint->is_complete)
        gt_log(options->logger, options->audit ? GRIDTUNE_LOG_WARNING : GRIDTUNE_LOG_DEBUG,
               "%s: not checked for undeclared writes: %s", options->name, unchecked);
    if (undeclared->is_shortened)
        gt_log(options->logger, GRIDTUNE_LOG_INFO,
               "%s: the device had no room to check the far parts of large allocations",
               options->name);
    if (finds_buffers(undeclared) || gt_ranges_write_places(&undeclared->owned, &text) == 0 ||
        (options->has_named && atomic_exchange(options->has_named, true)))
        return;
    gt_log(options->logger, GRIDTUNE_LOG_WARNING,
           "%s: the kernel writes memory that the call does not declare: %s. It is left as it was, "
           "and candidates must match it bit for bit. Declare it, as INOUT if the kernel reads it "
           "too",
           options->name, places);
}

void gt_undeclared_clear(gt_undeclared *undeclared)
{
    const gt_footprint *footprint = undeclared->footprint;
    for (size_t i = 0; footprint && i < footprint->reach.count; i++)
        footprint->reach.regions[i].is_listed = false;
    free(undeclared->owned.items);
    gt_watch_close(&undeclared->watch);
    gt_heap_free(&undeclared->heap);
    *undeclared = (gt_undeclared){footprint, undeclared->call, .workspace = undeclared->workspace};
}
