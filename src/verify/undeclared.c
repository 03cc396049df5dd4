#include "verify/undeclared.h"

#include "verify/buffers.h"
#include "verify/copies.h"

#include <stdio.h>
#include <stdlib.h>

/* The limits of GT_WATCH_WARN. Reading managed memory may migrate it, so less of that is read. */
enum { WARN_READS = 64, WARN_RANGES = 256, WARN_MIB = 256, WARN_MANAGED_MIB = 4 };

enum { MAX_PLACES_NAMED = 4 };

static gt_undeclared_mode mode_of(const gt_trial_options *options, const gridtune_call *call)
{
    if (options->space->flags & GRIDTUNE_FIND_BUFFERS)
        return GT_WATCH_FIND;
    if (options->audit)
        return GT_WATCH_AUDIT;
    /* A call with no buffer is GRIDTUNE_UNCHECKED, and gives up its data knowingly. */
    return call->buffer_count ? GT_WATCH_WARN : GT_WATCH_OFF;
}

/* The baseline's arguments, as `prepare` leaves them. */
static gridtune_status reach_arguments(gt_undeclared *undeclared)
{
    const gt_space *space = undeclared->options->space;
    if (space->launcher && undeclared->mode != GT_WATCH_FIND) {
        gt_reach_note(&undeclared->reach,
                      "the arguments, which a launcher may lay out in its own way");
        return GRIDTUNE_OK;
    }
    gt_shape shape = gt_shape_of(space, &space->baseline);
    gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
    bool is_legal = gt_shape_plan(space, &shape, undeclared->call, &plan) == GT_LEGAL, is_known;
    if (!is_legal && space->prepare) {
        gt_reach_note(&undeclared->reach, "the arguments, since the baseline cannot launch");
        return GRIDTUNE_OK;
    }
    GT_TRY(gt_reach_add_launch(&undeclared->reach,
                               space->variants[space->baseline.variant].function.kernel,
                               is_legal ? plan.args : undeclared->call->args, &is_known));
    if (!is_known && undeclared->mode == GT_WATCH_FIND)
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "GRIDTUNE_FIND_BUFFERS cannot search %s; declare the buffers instead",
                       undeclared->reach.unchecked);
    return GRIDTUNE_OK;
}

static gridtune_status find_reach(gt_undeclared *undeclared)
{
    const gt_space *space = undeclared->options->space;
    const gridtune_call *call = undeclared->call;
    GT_TRY(gt_reach_add_module(&undeclared->reach,
                               &space->variants[space->baseline.variant].function));
    GT_TRY(reach_arguments(undeclared));
    for (size_t i = 0; i < call->buffer_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "buffer %zu", i);
        GT_TRY(gt_reach_add_pointer(&undeclared->reach, gt_buffer_at(call, i).data, name));
    }
    return gt_reach_follow(&undeclared->reach,
                           undeclared->mode == GT_WATCH_WARN ? WARN_READS : GT_REACH_MAX_READS,
                           call->stream);
}

/* With nothing declared, memory that cannot be protected might be lost. */
static gridtune_status check_all_is_found(const gt_reach *reach)
{
    bool has_foreign = false;
    for (size_t i = 0; i < reach->count; i++)
        has_foreign |= reach->regions[i].kind == GT_ALLOCATION_FOREIGN;
    if (!reach->is_cut_short && !has_foreign)
        return GRIDTUNE_OK;
    return gt_fail(reach->is_cut_short ? GRIDTUNE_ERROR_TOO_LARGE : GRIDTUNE_ERROR_UNDECLARED,
                   "GRIDTUNE_FIND_BUFFERS cannot protect %s; declare the buffers instead",
                   reach->unchecked);
}

gridtune_status gt_undeclared_open(gt_undeclared *undeclared, const gt_trial_options *options,
                                   const gridtune_call *call)
{
    *undeclared = (gt_undeclared){.options = options, .call = call, .mode = mode_of(options, call)};
    if (undeclared->mode == GT_WATCH_OFF || options->reach)
        return GRIDTUNE_OK;
    gridtune_status status = find_reach(undeclared);
    /* Memory that cannot be read must not fail a tune that never asked for the search. */
    if (status == GRIDTUNE_ERROR_CUDA && undeclared->mode == GT_WATCH_WARN) {
        gt_log(options->logger, GRIDTUNE_LOG_INFO, "%s: undeclared writes go unchecked: %s",
               options->name, gridtune_last_error());
        undeclared->mode = GT_WATCH_OFF;
        return GRIDTUNE_OK;
    }
    GT_TRY(status);
    return undeclared->mode == GT_WATCH_FIND ? check_all_is_found(&undeclared->reach) : GRIDTUNE_OK;
}

/* Returns the bytes that are left. */
static size_t shorten_ranges(gt_undeclared *undeclared, size_t most)
{
    size_t total = 0;
    for (size_t i = 0; i < undeclared->ranges.count; i++) {
        gt_range *range = &undeclared->ranges.items[i];
        bool is_managed = range->region->kind == GT_ALLOCATION_MANAGED;
        size_t limit = is_managed && most > (size_t)WARN_MANAGED_MIB << 20
                           ? (size_t)WARN_MANAGED_MIB << 20
                           : most;
        if (range->bytes > limit) {
            range->bytes = limit;
            gt_reach_note(&undeclared->reach, "the far parts of large allocations");
        }
        total += range->bytes;
    }
    return total;
}

/* Each range keeps its start, which is where its pointer leads. */
static void apply_warning_limits(gt_undeclared *undeclared)
{
    gt_ranges *ranges = &undeclared->ranges;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (ranges->items[i].region->kind == GT_ALLOCATION_HOST)
            gt_reach_note(&undeclared->reach, "pinned host memory");
        else if (kept == WARN_RANGES)
            gt_reach_note(&undeclared->reach, "all but the first %d ranges of memory", WARN_RANGES);
        else
            ranges->items[kept++] = ranges->items[i];
    }
    ranges->count = kept;
    size_t most = (size_t)WARN_MIB << 20;
    while (shorten_ranges(undeclared, most) > (size_t)WARN_MIB << 20)
        most /= 2;
}

/* A stale pointer may have led to memory that another thread has freed since. */
static bool still_exists(const gt_range *range)
{
    if (range->region->variable)
        return true;
    gt_gpu_allocation now = gt_gpu_find_allocation(range->start);
    return now.kind != GT_ALLOCATION_NONE &&
           range->bytes <= now.bytes - (size_t)(range->start - (char *)now.base);
}

/* Slot 2 * i + `is_last` gets the checksum of range i. That of a range that is gone stays 0. */
static gridtune_status queue_checksums(gt_undeclared *undeclared, bool is_last)
{
    for (size_t i = 0; i < undeclared->ranges.count; i++) {
        const gt_range *range = &undeclared->ranges.items[i];
        gt_scan scan = {.kind = GT_SCAN_CHECKSUM,
                        .view = gt_view_of_bytes(range->start, range->bytes, 8)};
        if (still_exists(range))
            GT_TRY(gt_scanner_scan(&undeclared->checksums, 2 * i + is_last, scan));
    }
    return GRIDTUNE_OK;
}

/* In one allocation. Each copy is aligned as its original is. */
static gridtune_status take_snapshots(gt_undeclared *undeclared, gt_workspace *workspace)
{
    size_t total = 0;
    for (size_t i = 0; i < undeclared->ranges.count; i++)
        total += undeclared->ranges.items[i].bytes + 16;
    void *memory;
    GT_TRY(gt_workspace_allocate(workspace, total, &memory));
    char *next = memory;
    for (size_t i = 0; i < undeclared->ranges.count; i++) {
        gt_range *range = &undeclared->ranges.items[i];
        next += ((uintptr_t)range->start - (uintptr_t)next) % 16;
        GT_TRY(gt_copy_bytes(next, range->start, range->bytes, undeclared->call->stream,
                             "copy memory"));
        range->snapshot = next;
        range->written_bytes = range->bytes;
        next += range->bytes;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_undeclared_start(gt_undeclared *undeclared, gt_workspace *workspace)
{
    if (undeclared->has_started || undeclared->mode == GT_WATCH_OFF)
        return GRIDTUNE_OK;
    /* The program's allocator could lend memory that lies inside a range. */
    workspace->stops_borrowing = true;
    const gt_reach *reach =
        undeclared->options->reach ? undeclared->options->reach : &undeclared->reach;
    undeclared->ranges.count = 0;
    GT_TRY(gt_ranges_list(&undeclared->ranges, reach, undeclared->call, workspace));
    if (undeclared->mode == GT_WATCH_WARN)
        apply_warning_limits(undeclared);
    else if (undeclared->ranges.count > 0)
        GT_TRY(take_snapshots(undeclared, workspace));
    if (undeclared->mode != GT_WATCH_FIND) {
        GT_TRY(gt_scanner_open(&undeclared->checksums, 2 * undeclared->ranges.count, workspace,
                               &undeclared->heap, undeclared->call->stream));
        GT_TRY(gt_scanner_clear(&undeclared->checksums, 0, undeclared->checksums.slots));
        GT_TRY(queue_checksums(undeclared, false));
    }
    undeclared->has_started = true;
    return GRIDTUNE_OK;
}

static gridtune_status restore(const gt_undeclared *undeclared, const gt_range *range,
                               size_t offset, size_t bytes)
{
    if (bytes == 0)
        return GRIDTUNE_OK;
    return gt_restore_region(gt_dense_region(range->start + offset, bytes),
                             range->snapshot + offset, undeclared->call->stream);
}

gridtune_status gt_undeclared_restore_written(gt_undeclared *undeclared)
{
    for (size_t i = 0; undeclared->mode == GT_WATCH_FIND && i < undeclared->ranges.count; i++) {
        const gt_range *range = &undeclared->ranges.items[i];
        GT_TRY(restore(undeclared, range, range->written_offset, range->written_bytes));
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_undeclared_restore_found(gt_undeclared *undeclared)
{
    for (size_t i = 0; undeclared->mode == GT_WATCH_FIND && i < undeclared->ranges.count; i++)
        GT_TRY(restore(undeclared, &undeclared->ranges.items[i], 0,
                       undeclared->ranges.items[i].bytes));
    return GRIDTUNE_OK;
}

static gridtune_status undo_everything(const gt_undeclared *undeclared)
{
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; undeclared->mode != GT_WATCH_WARN && i < undeclared->ranges.count; i++) {
        const gt_range *range = &undeclared->ranges.items[i];
        /* The program's data is worth a second attempt. */
        gridtune_status own = restore(undeclared, range, 0, range->bytes);
        if (own != GRIDTUNE_OK && restore(undeclared, range, 0, range->bytes) != GRIDTUNE_OK)
            status = own;
    }
    return status;
}

/* Returns the number of ranges that changed. */
static size_t write_changes(const gt_undeclared *undeclared, gt_text *text)
{
    size_t changed = 0;
    for (size_t i = 0; i < undeclared->checksums.slots / 2; i++) {
        const gt_counts *sums = &undeclared->checksums.counts[2 * i];
        const gt_range *range = &undeclared->ranges.items[i];
        if (sums[0].checksum == sums[1].checksum || !still_exists(range) ||
            ++changed > MAX_PLACES_NAMED)
            continue;
        gt_text_add(text, "%s%s the %zu bytes at ", changed > 1 ? ", and " : "",
                    range->holds_declared ? "between the declared rows of" : "within",
                    range->bytes);
        gt_range_write_place(range, 0, text);
    }
    if (changed > MAX_PLACES_NAMED)
        gt_text_add(text, ", and in %zu more places", changed - MAX_PLACES_NAMED);
    return changed;
}

static gridtune_status report(const gt_undeclared *undeclared)
{
    const gt_trial_options *options = undeclared->options;
    const char *unchecked = undeclared->reach.unchecked;
    bool is_warning = undeclared->mode == GT_WATCH_WARN;
    char message[GT_MESSAGE_SIZE];
    gt_text text = gt_text_in(message, sizeof message);
    gt_text_add(&text, "undeclared memory changed during the tune, ");
    if (write_changes(undeclared, &text) == 0) {
        if (unchecked[0])
            gt_log(options->logger, is_warning ? GRIDTUNE_LOG_DEBUG : GRIDTUNE_LOG_WARNING,
                   "%s: not checked for undeclared writes: %s", options->name, unchecked);
        return GRIDTUNE_OK;
    }
    gt_text_add(&text,
                ". %s. Declare what the kernel writes there, as INOUT if it reads it too, or "
                "set GRIDTUNE_FIND_BUFFERS. Not checked: %s",
                is_warning ? "It was not restored, as another stream may have written it"
                           : "It has been restored",
                unchecked[0] ? unchecked : "memory that no argument or variable leads to");
    if (!is_warning)
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED, "%s", message);
    gt_log(options->logger, GRIDTUNE_LOG_WARNING, "%s: %s", options->name, message);
    return GRIDTUNE_OK;
}

static gridtune_status take_last_checksums(gt_undeclared *undeclared)
{
    if (undeclared->checksums.slots == 0)
        return GRIDTUNE_OK;
    GT_TRY(queue_checksums(undeclared, true));
    GT_TRY(gt_scanner_fetch(&undeclared->checksums));
    return gt_cuda(gt_gpu_wait(undeclared->call->stream), "wait for the checksums");
}

gridtune_status gt_undeclared_finish(gt_undeclared *undeclared)
{
    if (!undeclared->has_started)
        return GRIDTUNE_OK;
    gridtune_status checked = take_last_checksums(undeclared);
    GT_TRY(undo_everything(undeclared));
    return checked == GRIDTUNE_OK ? report(undeclared) : checked;
}

void gt_undeclared_close(gt_undeclared *undeclared)
{
    free(undeclared->ranges.items);
    gt_reach_free(&undeclared->reach);
    gt_heap_free(&undeclared->heap);
}
