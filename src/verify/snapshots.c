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
    return gt_copy_region(gt_dense_like(saved->snapshot, region), *region, snapshots->call->stream,
                          "copy a buffer");
}

gridtune_status gt_snapshots_open(gt_snapshots *snapshots, const gt_trial_options *options,
                                  const gridtune_call *call, gt_workspace *workspace)
{
    *snapshots = (gt_snapshots){.options = options, .call = call, .workspace = workspace};
    snapshots->buffers =
        gt_heap_array(&snapshots->heap, call->buffer_count, sizeof *snapshots->buffers);
    if (!snapshots->buffers)
        return gt_no_memory();
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        if (buffer.role != GRIDTUNE_SCRATCH && buffer.count > 0)
            GT_TRY(add_buffer(snapshots, &buffer, i));
    }
    GT_TRY(gt_undeclared_open(&snapshots->undeclared, options, call));
    for (size_t i = 0; i < snapshots->count; i++)
        GT_TRY(take_snapshot(snapshots, &snapshots->buffers[i]));
    return GRIDTUNE_OK;
}

static gridtune_status restore(const gt_snapshots *snapshots, const gt_saved_buffer *saved)
{
    return gt_restore_region(saved->region, saved->snapshot, snapshots->call->stream);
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
    GT_TRY(gt_undeclared_start(&snapshots->undeclared, snapshots->workspace));
    GT_TRY(gt_undeclared_restore_written(&snapshots->undeclared));
    return restore_inout(snapshots);
}

gridtune_status gt_snapshots_prepare_check(gt_snapshots *snapshots, unsigned char poison)
{
    snapshots->has_written = true;
    GT_TRY(gt_undeclared_restore_found(&snapshots->undeclared));
    for (size_t i = 0; i < snapshots->count; i++)
        if (snapshots->buffers[i].buffer.role == GRIDTUNE_OUT)
            GT_TRY(
                gt_cuda(gt_gpu_fill(&snapshots->buffers[i].region, poison, snapshots->call->stream),
                        "poison a buffer"));
    return restore_inout(snapshots);
}

gridtune_status gt_snapshots_restore_all(gt_snapshots *snapshots)
{
    if (!snapshots->has_written)
        return GRIDTUNE_OK;
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; i < snapshots->count; i++) {
        /* The program's data is worth a second attempt. */
        gridtune_status own = restore(snapshots, &snapshots->buffers[i]);
        if (own != GRIDTUNE_OK && restore(snapshots, &snapshots->buffers[i]) != GRIDTUNE_OK)
            status = own;
    }
    gridtune_status watched = gt_undeclared_finish(&snapshots->undeclared);
    return status == GRIDTUNE_OK ? watched : status;
}

void gt_snapshots_close(gt_snapshots *snapshots)
{
    gt_undeclared_close(&snapshots->undeclared);
    gt_heap_free(&snapshots->heap);
}
