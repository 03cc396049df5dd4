#include "trial/guard.h"

#include "trial/buffers.h"
#include "trial/copies.h"

gridtune_status gt_guard_allocate(gt_guard *guard, size_t bytes, char **data)
{
    void *memory;
    GT_TRY(gt_workspace_allocate(guard->workspace, bytes, &memory));
    *data = memory;
    return GRIDTUNE_OK;
}

static gridtune_status add_buffer(gt_guard *guard, const gridtune_buffer *buffer, size_t index)
{
    gt_region region = gt_buffer_region(buffer);
    const char *last = (char *)region.data + gt_region_extent(&region) - 1;
    if (!gt_gpu_can_reach(region.data) || !gt_gpu_can_reach(last))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "buffer %zu is not all device or managed memory; its count is in elements",
                       index);
    guard->buffers[guard->count++] =
        (gt_guarded){.buffer = *buffer, .index = index, .region = region};
    return GRIDTUNE_OK;
}

static gridtune_status take_snapshot(gt_guard *guard, gt_guarded *guarded)
{
    const gt_region *region = &guarded->region;
    GT_TRY(gt_guard_allocate(guard, region->row_bytes * region->rows, &guarded->snapshot));
    return gt_copy_region(gt_dense_like(guarded->snapshot, region), *region, guard->call->stream,
                          "copy a buffer");
}

gridtune_status gt_guard_open(gt_guard *guard, const gt_trial_options *options,
                              const gridtune_call *call, gt_workspace *workspace)
{
    *guard = (gt_guard){.options = options, .call = call, .workspace = workspace};
    guard->buffers = gt_heap_array(&guard->heap, call->buffer_count, sizeof *guard->buffers);
    if (!guard->buffers)
        return gt_no_memory();
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        if (buffer.role != GRIDTUNE_SCRATCH && buffer.count > 0)
            GT_TRY(add_buffer(guard, &buffer, i));
    }
    GT_TRY(gt_watch_open(&guard->watch, options, call));
    for (size_t i = 0; i < guard->count; i++)
        GT_TRY(take_snapshot(guard, &guard->buffers[i]));
    return GRIDTUNE_OK;
}

static gridtune_status restore(const gt_guard *guard, const gt_guarded *guarded)
{
    return gt_restore_region(guarded->region, guarded->snapshot, guard->call->stream);
}

static gridtune_status restore_inout(const gt_guard *guard)
{
    for (size_t i = 0; i < guard->count; i++)
        if (guard->buffers[i].buffer.role == GRIDTUNE_INOUT)
            GT_TRY(restore(guard, &guard->buffers[i]));
    return GRIDTUNE_OK;
}

gridtune_status gt_guard_restore_inputs(gt_guard *guard)
{
    GT_TRY(gt_watch_start(&guard->watch, guard->workspace));
    GT_TRY(gt_watch_restore_written(&guard->watch));
    return restore_inout(guard);
}

gridtune_status gt_guard_prepare_check(gt_guard *guard, unsigned char poison)
{
    guard->has_written = true;
    GT_TRY(gt_watch_restore_found(&guard->watch));
    for (size_t i = 0; i < guard->count; i++)
        if (guard->buffers[i].buffer.role == GRIDTUNE_OUT)
            GT_TRY(gt_cuda(gt_gpu_fill(&guard->buffers[i].region, poison, guard->call->stream),
                           "poison a buffer"));
    return restore_inout(guard);
}

gridtune_status gt_guard_restore_all(gt_guard *guard)
{
    if (!guard->has_written)
        return GRIDTUNE_OK;
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; i < guard->count; i++) {
        /* The program's data is worth a second attempt. */
        gridtune_status own = restore(guard, &guard->buffers[i]);
        if (own != GRIDTUNE_OK && restore(guard, &guard->buffers[i]) != GRIDTUNE_OK)
            status = own;
    }
    gridtune_status watched = gt_watch_finish(&guard->watch);
    return status == GRIDTUNE_OK ? watched : status;
}

void gt_guard_close(gt_guard *guard)
{
    gt_watch_close(&guard->watch);
    gt_heap_free(&guard->heap);
}
