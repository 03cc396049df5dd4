#include "trial/replay.h"

#include "gpu/status.h"

static gridtune_status upload(const gt_part *part, void *data)
{
    gt_region to = {data, part->bytes, 1, part->bytes}, from = to;
    from.data = (void *)gt_part_contents(part);
    GT_TRY(gt_cuda(part->is_zero ? gt_gpu_fill(&to, 0, NULL) : gt_gpu_copy(&to, &from, NULL),
                   "fill a buffer"));
    return gt_cuda(gt_gpu_wait(NULL), "fill a buffer");
}

static gridtune_status make_buffer(const gt_part *part, size_t argument, void **data)
{
    cudaError_t error = gt_gpu_allocate(GT_DEVICE_MEMORY, part->bytes, data);
    if (error != cudaSuccess)
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM, "cannot allocate %zu bytes for argument %zu: %s",
                       (size_t)part->bytes, argument + 1, gt_gpu_error_text(error));
    return upload(part, *data);
}

gridtune_status gt_replay(const gt_capture *capture, gt_heap *heap, gridtune_call *call)
{
    size_t parts = 0, arguments = 0;
    for (uint64_t offset = 0; gt_capture_next(capture, &offset);)
        parts++;
    void **pointers = gt_heap_array(heap, parts, sizeof *pointers);
    gridtune_buffer *written = gt_heap_array(heap, parts, sizeof *written);
    call->args = gt_heap_array(heap, parts, sizeof *call->args);
    call->buffers = written;
    if (!pointers || !written || !call->args)
        return gt_no_memory();

    const gt_part *part;
    for (uint64_t offset = 0; (part = gt_capture_next(capture, &offset)); arguments++) {
        call->args[arguments] = (void *)gt_part_contents(part);
        if (part->kind != GT_PART_BUFFER)
            continue;
        GT_TRY(make_buffer(part, arguments, &pointers[arguments]));
        call->args[arguments] = &pointers[arguments];
        if (!part->role)
            continue;
        written[call->buffer_count] = gridtune_buffer_of(
            pointers[arguments], part->bytes / gt_type_size(part->type), part->type, part->role);
        written[call->buffer_count++].tolerance = part->tolerance;
    }
    return GRIDTUNE_OK;
}
