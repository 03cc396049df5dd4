#include "trial/buffers.h"

#include "base/input.h"
#include "kernel/kernel.h"

static gridtune_status bad_buffer(size_t index, const char *problem)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "buffer %zu %s", index, problem);
}

static gridtune_status check_array(const gridtune_call *call)
{
    if (call->buffer_count > GRIDTUNE_MAX_BUFFERS)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "the call has %zu buffers, and the limit is %d",
                       call->buffer_count, GRIDTUNE_MAX_BUFFERS);
    if (call->buffer_count)
        return gt_check_sized(call->buffers, "gridtune_out, _inout, _zeroed or _scratch");
    return GRIDTUNE_OK;
}

static gridtune_status check_buffer(const gridtune_buffer *buffer, size_t index)
{
    if (buffer->type < GRIDTUNE_I8 || buffer->type > GRIDTUNE_F64)
        return bad_buffer(index, "has no valid type");
    if (buffer->role < GRIDTUNE_OUT || buffer->role > GRIDTUNE_SCRATCH)
        return bad_buffer(index, "has no valid role");
    if (!(buffer->tolerance >= 0 && buffer->tolerance < INFINITY))
        return bad_buffer(index, "has a tolerance that is negative or not finite");
    if (buffer->count == 0)
        return GRIDTUNE_OK;
    if (!buffer->data)
        return bad_buffer(index, "is NULL");
    gt_region region = gt_buffer_region(buffer);
    size_t size = gt_type_size(buffer->type), span;
    if (buffer->count > SIZE_MAX / size ||
        __builtin_mul_overflow(region.rows, region.pitch, &span) ||
        span > UINTPTR_MAX - (uintptr_t)buffer->data)
        return bad_buffer(index, "is larger than the address space");
    if (region.pitch < region.row_bytes)
        return bad_buffer(index,
                          "has a pitch that is shorter than its rows; the pitch is in bytes");
    if (((uintptr_t)buffer->data | region.pitch) & (size - 1))
        return bad_buffer(index, "has an address or pitch that is not aligned for its type");
    return GRIDTUNE_OK;
}

static uintptr_t end_of(const gt_region *region)
{
    return (uintptr_t)region->data + (region->rows - 1) * region->pitch + region->row_bytes;
}

/* Whether any row of the region has a byte in [start, end). */
static bool touches(const gt_region *region, uintptr_t start, uintptr_t end)
{
    uintptr_t first_end = (uintptr_t)region->data + region->row_bytes;
    size_t row = start < first_end ? 0 : (start - first_end) / region->pitch + 1;
    return row < region->rows && (uintptr_t)region->data + row * region->pitch < end;
}

/* Row by row, because the halves of one pitched allocation interleave without overlapping. */
static bool overlap(const gridtune_buffer *one, const gridtune_buffer *other)
{
    if (one->count == 0 || other->count == 0)
        return false;
    gt_region a = gt_buffer_region(one->rows < other->rows ? one : other);
    gt_region b = gt_buffer_region(one->rows < other->rows ? other : one);
    if (!touches(&b, (uintptr_t)a.data, end_of(&a)))
        return false;
    for (size_t row = 0; row < a.rows; row++) {
        uintptr_t start = (uintptr_t)a.data + row * a.pitch;
        if (touches(&b, start, start + a.row_bytes))
            return true;
    }
    return false;
}

gridtune_status gt_buffers_check(const gridtune_call *call)
{
    GT_TRY(check_array(call));
    for (size_t i = 0; i < call->buffer_count; i++) {
        GT_TRY(check_buffer(gt_element(call->buffers, i), i));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (overlap(gt_element(call->buffers, earlier), gt_element(call->buffers, i)))
                return gt_fail(GRIDTUNE_ERROR_INVALID,
                               "buffers %zu and %zu overlap; declare each byte once, with counts "
                               "in elements",
                               earlier, i);
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_buffers_clear_zeroed(const gridtune_call *call)
{
    GT_TRY(check_array(call));
    for (size_t i = 0; i < call->buffer_count; i++) {
        const gridtune_buffer *buffer = gt_element(call->buffers, i);
        if (buffer->role != GRIDTUNE_ZEROED || buffer->count == 0)
            continue;
        GT_TRY(check_buffer(buffer, i));
        gt_region region = gt_buffer_region(buffer);
        GT_TRY(gt_cuda(gt_gpu_fill(&region, 0, call->stream), "clear a ZEROED buffer"));
    }
    return GRIDTUNE_OK;
}
