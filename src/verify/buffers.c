#include "verify/buffers.h"

#include "base/input.h"
#include "verify/options.h"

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

gridtune_field gt_buffer_field(const gridtune_buffer *buffer, size_t index)
{
    gridtune_field field = {.type = buffer->type};
    if (buffer->element_size)
        gt_copy_in(&field, gt_element(buffer->fields, index));
    field.count = field.count ? field.count : 1;
    field.tolerance = field.tolerance != 0 ? field.tolerance : buffer->tolerance;
    return field;
}

/* Returns what is wrong with it, or NULL. */
static const char *problem_of(const gridtune_buffer *buffer, const gridtune_field *field)
{
    if (field->type < GRIDTUNE_I8 || field->type > GRIDTUNE_F64)
        return "has no valid type";
    if (!(field->tolerance >= 0 && field->tolerance < INFINITY))
        return "has a tolerance that is negative or not finite";
    size_t size = gt_type_size(field->type), element_size = gt_buffer_element_size(buffer);
    if (field->offset > element_size || field->count > (element_size - field->offset) / size)
        return "ends beyond its struct";
    if ((field->offset | element_size) % size != 0)
        return "has an offset or struct size that is not aligned for its type";
    size_t pitch = buffer->rows > 1 ? buffer->pitch : 0;
    if (buffer->count > 0 && ((uintptr_t)buffer->data | pitch) % size != 0)
        return "has an address or pitch that is not aligned for its type";
    return NULL;
}

static gridtune_status check_fields(const gridtune_buffer *buffer, size_t index)
{
    if (buffer->field_count > GRIDTUNE_MAX_FIELDS)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "buffer %zu has %zu fields, and the limit is %d",
                       index, buffer->field_count, GRIDTUNE_MAX_FIELDS);
    if ((buffer->element_size == 0) != (buffer->field_count == 0))
        return bad_buffer(index, "needs both fields and the size of its struct, or neither");
    if (buffer->field_count > 0 && !gt_is_sized(buffer->fields))
        return bad_buffer(index, "has fields that are NULL or not from gridtune_field_of");
    for (size_t i = 0; i < gt_buffer_field_count(buffer); i++) {
        gridtune_field field = gt_buffer_field(buffer, i);
        const char *problem = problem_of(buffer, &field);
        if (problem && buffer->element_size)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "field %zu of buffer %zu %s", i, index, problem);
        if (problem)
            return bad_buffer(index, problem);
    }
    return GRIDTUNE_OK;
}

static gridtune_status check_buffer(const gridtune_buffer *buffer, size_t index)
{
    GT_TRY(check_fields(buffer, index));
    if (buffer->role < GRIDTUNE_OUT || buffer->role > GRIDTUNE_SCRATCH)
        return bad_buffer(index, "has no valid role");
    if (buffer->count == 0)
        return GRIDTUNE_OK;
    if (!buffer->data)
        return bad_buffer(index, "is NULL");
    gt_region region = gt_buffer_region(buffer);
    size_t span;
    if (buffer->count > SIZE_MAX / gt_buffer_element_size(buffer) ||
        __builtin_mul_overflow(region.rows, region.pitch, &span) ||
        span > UINTPTR_MAX - (uintptr_t)buffer->data)
        return bad_buffer(index, "is larger than the address space");
    if (region.pitch < region.row_bytes)
        return bad_buffer(index,
                          "has a pitch that is shorter than its rows; the pitch is in bytes");
    return GRIDTUNE_OK;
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
    if (!touches(&b, (uintptr_t)a.data, (uintptr_t)a.data + gt_region_extent(&a)))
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
        gridtune_buffer buffer = gt_buffer_at(call, i);
        GT_TRY(check_buffer(&buffer, i));
        for (size_t earlier = 0; earlier < i; earlier++) {
            gridtune_buffer other = gt_buffer_at(call, earlier);
            if (overlap(&other, &buffer))
                return gt_fail(GRIDTUNE_ERROR_INVALID,
                               "buffers %zu and %zu overlap; declare each byte once, with counts "
                               "in elements",
                               earlier, i);
        }
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_buffers_clear_zeroed(const gridtune_call *call)
{
    GT_TRY(check_array(call));
    for (size_t i = 0; i < call->buffer_count; i++) {
        const gridtune_buffer *given = gt_element(call->buffers, i);
        if (given->role != GRIDTUNE_ZEROED || given->count == 0)
            continue;
        gridtune_buffer buffer = gt_buffer_at(call, i);
        GT_TRY(check_buffer(&buffer, i));
        gt_region region = gt_buffer_region(&buffer);
        GT_TRY(gt_cuda(gt_gpu_fill(&region, 0, call->stream), "clear a ZEROED buffer"));
    }
    return GRIDTUNE_OK;
}
