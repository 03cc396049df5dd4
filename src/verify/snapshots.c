#include "verify/snapshots.h"

#include "verify/buffers.h"
#include "verify/copies.h"

gridtune_status gt_snapshots_allocate(gt_snapshots *snapshots, size_t bytes, char **data)
{
    void *memory;
    GT_TRY(gt_workspace_allocate(snapshots->workspace, bytes, &memory));
    *data = memory;
    return GRIDTUNE_OK;
}

static gridtune_status add_buffer(gt_snapshots *snapshots, const gridtune_buffer *buffer,
                                  size_t index)
{
    gt_region region = gt_buffer_region(buffer);
    const char *last = (char *)region.data + gt_region_extent(&region) - 1;
    if (!gt_gpu_can_reach(region.data) || !gt_gpu_can_reach(last))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "buffer %zu is not all device or managed memory; its count is in elements",
                       index);
    snapshots->buffers[snapshots->count++] =
        (gt_saved_buffer){.buffer = *buffer, .index = index, .region = region};
    return GRIDTUNE_OK;
}

static gridtune_status take_snapshot(gt_snapshots *snapshots, gt_saved_buffer *saved)
{
    const gt_region *region = &saved->region;
    GT_TRY(gt_snapshots_allocate(snapshots, region->row_bytes * region->rows, &saved->snapshot));
    return gt_copy_region(gt_dense_like(saved->snapshot, region), *region, snapshots->call.stream,
                          "copy a buffer");
}

static gridtune_status place_buffers(gt_snapshots *snapshots)
{
    const gridtune_call *given = snapshots->footprint.call;
    gridtune_buffer *placed = gt_heap_array(&snapshots->heap, given->buffer_count, sizeof *placed);
    if (!placed)
        return gt_no_memory();
    for (size_t i = 0; i < given->buffer_count; i++) {
        placed[i] = gt_buffer_at(given, i);
        placed[i].struct_size = sizeof *placed;
        placed[i].data = gt_sandbox_address(&snapshots->sandbox, placed[i].data);
    }
    for (size_t i = 0; i < snapshots->count; i++)
        snapshots->buffers[i].region.data = placed[snapshots->buffers[i].index].data;
    snapshots->call.buffers = placed;
    return GRIDTUNE_OK;
}

/* A call with no buffer and neither setting is GRIDTUNE_UNCHECKED, and gives up its data knowingly.
 */
static bool needs_footprint(const gt_trial_options *options, const gridtune_call *call)
{
    return !options->reach && (call->buffer_count > 0 || options->audit ||
                               options->space->flags & GRIDTUNE_FIND_BUFFERS);
}

gridtune_status gt_snapshots_open(gt_snapshots *snapshots, const gt_trial_options *options,
                                  const gridtune_call *call, gt_workspace *workspace)
{
    *snapshots = (gt_snapshots){
        .options = options,
        .workspace = workspace,
        .footprint = {.options = options, .call = call},
        .undeclared = {&snapshots->footprint, &snapshots->call, .workspace = workspace}};
    gt_copy_in(&snapshots->call, call);
    snapshots->buffers =
        gt_heap_array(&snapshots->heap, call->buffer_count, sizeof *snapshots->buffers);
    if (!snapshots->buffers)
        return gt_no_memory();
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        if (buffer.role != GRIDTUNE_SCRATCH && buffer.count > 0)
            GT_TRY(add_buffer(snapshots, &buffer, i));
    }
    if (needs_footprint(options, call))
        GT_TRY(gt_footprint_find(&snapshots->footprint, options, call));
    GT_TRY(gt_sandbox_open(&snapshots->sandbox, &snapshots->footprint));
    snapshots->doubts_sandbox =
        snapshots->sandbox.count > 0 && snapshots->count > 0 && !snapshots->footprint.is_complete;
    for (size_t i = 0; i < snapshots->count; i++)
        GT_TRY(take_snapshot(snapshots, &snapshots->buffers[i]));
    return place_buffers(snapshots);
}

static gridtune_status leave_sandbox(gt_snapshots *snapshots)
{
    GT_TRY(gt_snapshots_restore_all(snapshots));
    GT_TRY(gt_cuda(gt_gpu_wait(snapshots->call.stream), "wait for the stream"));
    snapshots->doubts_sandbox = false;
    gt_undeclared_clear(&snapshots->undeclared);
    gt_sandbox_close(&snapshots->sandbox);
    GT_TRY(place_buffers(snapshots));
    return gt_undeclared_update(&snapshots->undeclared);
}

gridtune_status gt_snapshots_admit(gt_snapshots *snapshots, const gt_space *space,
                                   const gridtune_config *config)
{
    const gridtune_call *call = snapshots->footprint.call;
    bool is_first = !snapshots->undeclared.has_started;
    if (space->prepare && !space->launcher && needs_footprint(snapshots->options, call)) {
        gt_shape shape = gt_shape_of(space, config);
        gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
        if (gt_shape_plan(space, &shape, call, &plan) == GT_LEGAL)
            GT_TRY(gt_footprint_add_plan(&snapshots->footprint, &plan));
    }
    gridtune_status status = gt_undeclared_update(&snapshots->undeclared);
    /* The room that the copies take may be enough for the snapshots. */
    bool retries = is_first && status == GRIDTUNE_ERROR_NO_ROOM && snapshots->sandbox.count > 0;
    return retries ? leave_sandbox(snapshots) : status;
}

gridtune_status gt_snapshots_test_sandbox(gt_snapshots *snapshots, bool *has_left)
{
    gt_scanner scanner;
    GT_TRY(gt_scanner_open(&scanner, 1, snapshots->workspace, &snapshots->heap,
                           snapshots->call.stream));
    *has_left = false;
    for (size_t i = 0; i < snapshots->count && !*has_left; i++) {
        const gt_saved_buffer *saved = &snapshots->buffers[i];
        gt_region home = gt_buffer_region(&saved->buffer);
        if (home.data == saved->region.data)
            continue;
        gt_scan scan = {GT_SCAN_COMPARE,
                        .view = gt_view_of_bytes(home.data, home.row_bytes * home.rows, 1)};
        scan.view.reference = saved->snapshot;
        scan.view.row_bytes = home.row_bytes;
        scan.view.pitch = home.pitch;
        GT_TRY(gt_scanner_scan_now(&scanner, 0, scan));
        *has_left = scanner.counts[0].mismatches > 0;
    }
    snapshots->doubts_sandbox = *has_left;
    return *has_left ? leave_sandbox(snapshots) : GRIDTUNE_OK;
}

static gridtune_status restore(const gt_snapshots *snapshots, const gt_saved_buffer *saved)
{
    return gt_restore_region(saved->region, saved->snapshot, snapshots->call.stream);
}

static gridtune_status restore_inout(const gt_snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++)
        if (snapshots->buffers[i].buffer.role == GRIDTUNE_INOUT)
            GT_TRY(restore(snapshots, &snapshots->buffers[i]));
    return GRIDTUNE_OK;
}

gridtune_status gt_snapshots_restore_inputs(gt_snapshots *snapshots)
{
    GT_TRY(gt_undeclared_restore_written(&snapshots->undeclared));
    return restore_inout(snapshots);
}

gridtune_status gt_snapshots_prepare_check(gt_snapshots *snapshots, unsigned char poison)
{
    snapshots->has_written = true;
    GT_TRY(gt_undeclared_restore_owned(&snapshots->undeclared));
    for (size_t i = 0; i < snapshots->count; i++)
        if (snapshots->buffers[i].buffer.role == GRIDTUNE_OUT)
            GT_TRY(
                gt_cuda(gt_gpu_fill(&snapshots->buffers[i].region, poison, snapshots->call.stream),
                        "poison a buffer"));
    return restore_inout(snapshots);
}

gridtune_status gt_snapshots_restore_all(gt_snapshots *snapshots)
{
    if (!snapshots->has_written)
        return GRIDTUNE_OK;
    gridtune_status status = gt_undeclared_put_back(&snapshots->undeclared);
    for (size_t i = 0; i < snapshots->count; i++) {
        const gt_saved_buffer *saved = &snapshots->buffers[i];
        gt_region home = gt_buffer_region(&saved->buffer);
        if (home.data != saved->region.data && !snapshots->doubts_sandbox)
            continue;
        gridtune_status own = gt_put_back(home, saved->snapshot, snapshots->call.stream);
        status = own == GRIDTUNE_OK ? status : own;
    }
    return status;
}

void gt_snapshots_close(gt_snapshots *snapshots)
{
    gt_undeclared_clear(&snapshots->undeclared);
    gt_sandbox_close(&snapshots->sandbox);
    gt_footprint_free(&snapshots->footprint);
    gt_heap_free(&snapshots->heap);
}
