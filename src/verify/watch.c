#include "verify/watch.h"

#include "base/clock.h"
#include "verify/copies.h"

#include <stdlib.h>

/* Memory that stays as it is for so long, and for twice the launch's time, is in no other use. */
#define QUIET_MS 10.0

typedef enum reference { SNAPSHOT, SEEN } reference;

/* A stale pointer may have led to memory that another thread has freed since. */
static bool still_exists(const gt_range *range)
{
    if (range->is_variable || range->is_copy)
        return true;
    gt_gpu_allocation now = gt_gpu_find_allocation(range->start);
    return now.kind != GT_ALLOCATION_NONE &&
           range->bytes <= now.bytes - (size_t)(range->start - (char *)now.base);
}

static gridtune_status make_table(gt_watch *watch, size_t count)
{
    if (!watch->scanner.on_device)
        GT_TRY(gt_scanner_open(&watch->scanner, 1, watch->workspace, &watch->heap, watch->stream));
    if (count <= watch->table_capacity)
        return GRIDTUNE_OK;
    void *data;
    gt_stretch *table = gt_heap_array(&watch->heap, 2 * count, sizeof *table);
    GT_TRY(table ? gt_workspace_allocate(watch->workspace, 2 * count * sizeof *table, &data)
                 : gt_no_memory());
    watch->table = table;
    watch->table_on_device = data;
    watch->table_capacity = 2 * count;
    return GRIDTUNE_OK;
}

/* Leaves in the table where each range differs. */
static gridtune_status look(gt_watch *watch, const gt_ranges *ranges, reference against)
{
    GT_TRY(make_table(watch, ranges->count));
    size_t longest = 0, table_bytes = ranges->count * sizeof *watch->table;
    for (size_t i = 0; i < ranges->count; i++) {
        const gt_range *range = &ranges->items[i];
        watch->table[i] = (gt_stretch){.actual = range->start,
                                       .copy = against == SEEN ? range->seen : range->snapshot,
                                       .bytes = still_exists(range) ? range->bytes : 0};
        longest = range->bytes > longest ? range->bytes : longest;
    }
    gt_scan scan = {.kind = GT_SCAN_WATCH,
                    .view = gt_view_of_bytes(NULL, longest, 1),
                    .holes = watch->holes,
                    .stretches = watch->table_on_device,
                    .stretch_count = ranges->count};
    GT_TRY(gt_copy_bytes(scan.stretches, watch->table, table_bytes, watch->stream, "watch memory"));
    GT_TRY(gt_scanner_scan(&watch->scanner, 0, scan));
    return gt_read_region(watch->table, gt_dense_region(scan.stretches, table_bytes), watch->stream,
                          "watch memory");
}

/* From the first word that differs to the last. */
static gridtune_status move_change(gt_ranges *from, size_t index, const gt_stretch *found,
                                   gt_ranges *to)
{
    gt_range whole = from->items[index];
    size_t skew = (uintptr_t)whole.start % 4;
    size_t first = (~found->first_inverted + skew) / 4 * 4, end = (found->end + skew + 3) / 4 * 4;
    first = first < skew ? 0 : first - skew;
    end = end - skew > whole.bytes ? whole.bytes : end - skew;
    GT_TRY(gt_ranges_add(to, gt_range_part(&whole, first, end - first)));
    from->items[index] = gt_range_part(&whole, 0, first);
    return gt_ranges_add(from, gt_range_part(&whole, end, whole.bytes - end));
}

/* Moves the parts that differ from one list to the other. */
static gridtune_status move_changes(gt_watch *watch, gt_ranges *from, reference against,
                                    gt_ranges *to)
{
    size_t count = from->count, kept = 0;
    if (count == 0)
        return GRIDTUNE_OK;
    GT_TRY(look(watch, from, against));
    for (size_t i = 0; i < count; i++)
        if (watch->table[i].end > 0)
            GT_TRY(move_change(from, i, &watch->table[i], to));
        else
            from->items[i].bytes = watch->table[i].bytes;
    for (size_t i = 0; i < from->count; i++)
        if (from->items[i].bytes > 0)
            from->items[kept++] = from->items[i];
    from->count = kept;
    return GRIDTUNE_OK;
}

/* A variable that both the kernel and others write could only be restored at their cost. */
static gridtune_status give_up(gt_watch *watch, gt_ranges *foreign)
{
    for (; foreign->count > 0; foreign->count--) {
        const gt_range *range = &foreign->items[foreign->count - 1];
        char place[GT_MESSAGE_SIZE / 2];
        gt_text text = gt_text_in(place, sizeof place);
        gt_range_write_place(range, 0, &text);
        if (range->is_variable && range->is_written)
            return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                           "the kernel writes %s, and so does other work; tune while that is idle",
                           place);
        gt_log(watch->options->logger, GRIDTUNE_LOG_INFO,
               "%s: other work writes the %zu bytes at %s, so they go unchecked",
               watch->options->name, range->bytes, place);
    }
    return GRIDTUNE_OK;
}

static gridtune_status pause_for(const gt_watch *watch, double ms)
{
    GT_TRY(gt_cuda(gt_gpu_wait(watch->stream), "wait for the stream"));
    struct timespec left = {(time_t)(ms / 1e3), (long)(fmod(ms, 1e3) * 1e6)};
    while (nanosleep(&left, &left) != 0)
        continue;
    return GRIDTUNE_OK;
}

/* Leaves in `retried` what has not changed any further by itself. */
static gridtune_status wait_for_quiet(gt_watch *watch, double run_ms)
{
    gt_ranges *suspects = &watch->suspects;
    void *memory;
    GT_TRY(gt_workspace_allocate(watch->workspace, gt_ranges_room(suspects, 0), &memory));
    GT_TRY(gt_ranges_copy(suspects, 0, memory, watch->stream));
    GT_TRY(pause_for(watch, QUIET_MS + 2 * run_ms));
    GT_TRY(move_changes(watch, suspects, SEEN, &watch->foreign));
    GT_TRY(move_changes(watch, suspects, SNAPSHOT, &watch->retried));
    return gt_ranges_move(suspects, &watch->ranges);
}

static gridtune_status undo(const gt_watch *watch, const gt_ranges *ranges, reference to)
{
    for (const gt_range *range = ranges->items; range < ranges->items + ranges->count; range++)
        GT_TRY(gt_range_restore(range, to == SEEN ? range->seen : range->snapshot, watch->stream));
    return GRIDTUNE_OK;
}

/* A launch may store what is there already, so the change is taken back while it runs again. */
static gridtune_status retry(gt_watch *watch, gridtune_status (*run)(void *user), void *user)
{
    GT_TRY(undo(watch, &watch->retried, SNAPSHOT));
    GT_TRY(run(user));
    GT_TRY(move_changes(watch, &watch->retried, SNAPSHOT, &watch->own));
    GT_TRY(undo(watch, &watch->retried, SEEN));
    watch->retried.count = 0;
    return undo(watch, &watch->own, SNAPSHOT);
}

static bool has_written_variable(const gt_ranges *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].is_variable && ranges->items[i].is_written)
            return true;
    return false;
}

gridtune_status gt_watch_run(gt_watch *watch, gridtune_status (*run)(void *user), void *user)
{
    GT_TRY(gt_ranges_move(&watch->own, &watch->ranges));
    if (watch->ranges.count == 0)
        return run(user);
    if (!watch->has_run && has_written_variable(&watch->ranges))
        GT_TRY(pause_for(watch, QUIET_MS));
    GT_TRY(move_changes(watch, &watch->ranges, SNAPSHOT, &watch->foreign));
    GT_TRY(give_up(watch, &watch->foreign));

    double started_ms = gt_now_ms();
    watch->has_run = watch->is_unsettled = true;
    GT_TRY(run(user));
    GT_TRY(move_changes(watch, &watch->ranges, SNAPSHOT, &watch->suspects));
    if (watch->suspects.count > 0)
        GT_TRY(wait_for_quiet(watch, gt_now_ms() - started_ms));
    if (watch->retried.count > 0)
        GT_TRY(retry(watch, run, user));
    watch->is_unsettled = false;
    return give_up(watch, &watch->foreign);
}

gridtune_status gt_watch_finish(gt_watch *watch)
{
    if (!watch->is_unsettled)
        return GRIDTUNE_OK;
    gridtune_status status = move_changes(watch, &watch->ranges, SNAPSHOT, &watch->suspects);
    const gt_ranges *lists[] = {&watch->suspects, &watch->retried, &watch->own};
    for (size_t i = 0; i < GT_COUNT(lists); i++) {
        gridtune_status own = gt_ranges_put_back(lists[i], watch->stream);
        status = own == GRIDTUNE_OK ? status : own;
    }
    return status;
}

void gt_watch_close(gt_watch *watch)
{
    gt_ranges *lists[] = {&watch->ranges, &watch->own, &watch->foreign, &watch->suspects,
                          &watch->retried};
    for (size_t i = 0; i < GT_COUNT(lists); i++)
        free(lists[i]->items);
    gt_heap_free(&watch->heap);
}
