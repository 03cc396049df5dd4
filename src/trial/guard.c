#include "trial/guard.h"

#include "trial/buffers.h"

gridtune_status gt_guard_allocate(const gt_region *like, gt_allocation *allocation)
{
    size_t bytes = like->row_bytes * like->rows;
    *allocation =
        (gt_allocation){GT_DEVICE_MEMORY, {NULL, like->row_bytes, like->rows, like->row_bytes}};
    cudaError_t error = gt_gpu_allocate(GT_DEVICE_MEMORY, bytes, &allocation->region.data);
    if (error == cudaErrorMemoryAllocation) {
        allocation->kind = GT_PINNED_MEMORY;
        error = gt_gpu_allocate(GT_PINNED_MEMORY, bytes, &allocation->region.data);
    }
    if (error == cudaErrorMemoryAllocation)
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM,
                       "neither the device nor the host has room for a copy of %zu bytes; tune a "
                       "smaller size, or tune online",
                       bytes);
    return gt_cuda(error, "allocate memory for a copy");
}

static gridtune_status take_snapshot(gt_guard *guard, const gridtune_buffer *buffer, size_t index)
{
    gt_region region = gt_buffer_region(buffer);
    const char *last =
        (char *)region.data + (region.rows - 1) * region.pitch + region.row_bytes - 1;
    if (!gt_gpu_can_reach(region.data) || !gt_gpu_can_reach(last))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "buffer %zu is not all device or managed memory; its count is in elements",
                       index);
    gt_guarded *guarded = &guard->buffers[guard->count++];
    *guarded = (gt_guarded){.buffer = *buffer, .index = index, .region = region};
    GT_TRY(gt_guard_allocate(&region, &guarded->snapshot));
    return gt_cuda(gt_gpu_copy(&guarded->snapshot.region, &region, guard->call->stream),
                   "copy a buffer");
}

gridtune_status gt_guard_open(gt_guard *guard, const gt_trial_options *options,
                              const gridtune_call *call)
{
    guard->options = options;
    guard->call = call;
    guard->buffers = gt_heap_array(&guard->heap, call->buffer_count, sizeof *guard->buffers);
    if (!guard->buffers)
        return gt_no_memory();
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        if (buffer.role != GRIDTUNE_SCRATCH && buffer.count > 0)
            GT_TRY(take_snapshot(guard, &buffer, i));
    }
    return GRIDTUNE_OK;
}

static gridtune_status restore(const gt_guard *guard, const gt_guarded *guarded)
{
    return gt_cuda(gt_gpu_copy(&guarded->region, &guarded->snapshot.region, guard->call->stream),
                   "restore a buffer");
}

gridtune_status gt_guard_restore_inputs(gt_guard *guard)
{
    for (size_t i = 0; i < guard->count; i++)
        if (guard->buffers[i].buffer.role == GRIDTUNE_INOUT)
            GT_TRY(restore(guard, &guard->buffers[i]));
    return GRIDTUNE_OK;
}

gridtune_status gt_guard_restore_all(gt_guard *guard)
{
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; guard->has_written && i < guard->count; i++) {
        /* The program's data is worth a second attempt. */
        gridtune_status own = restore(guard, &guard->buffers[i]);
        if (own != GRIDTUNE_OK && restore(guard, &guard->buffers[i]) != GRIDTUNE_OK)
            status = own;
    }
    return status;
}

void gt_guard_close(gt_guard *guard)
{
    for (size_t i = 0; i < guard->count; i++) {
        gt_gpu_free(guard->buffers[i].snapshot.kind, guard->buffers[i].snapshot.region.data);
        gt_gpu_free(guard->buffers[i].reference.kind, guard->buffers[i].reference.region.data);
    }
    gt_gpu_free(guard->tally.kind, guard->tally.region.data);
    gt_heap_free(&guard->heap);
}
