/* The buffers that a call declares. */
#ifndef GT_VERIFY_BUFFERS_H
#define GT_VERIFY_BUFFERS_H

#include "base/input.h"
#include "gpu/gpu.h"
#include "verify/elements.h"

/* A whole copy, with zeros for the fields that the program's struct lacks. */
static inline gridtune_buffer gt_buffer_at(const gridtune_call *call, size_t index)
{
    gridtune_buffer buffer;
    gt_copy_in(&buffer, gt_element(call->buffers, index));
    return buffer;
}

/* The rest take such a copy. */

static inline size_t gt_buffer_element_size(const gridtune_buffer *buffer)
{
    return buffer->element_size ? buffer->element_size : gt_type_size(buffer->type);
}

/* A plain array counts as structs of one field. */
static inline size_t gt_buffer_field_count(const gridtune_buffer *buffer)
{
    return buffer->element_size ? buffer->field_count : 1;
}

/* With its defaults filled in. */
gridtune_field gt_buffer_field(const gridtune_buffer *buffer, size_t index);

static inline gt_region gt_buffer_region(const gridtune_buffer *buffer)
{
    size_t row_bytes = buffer->count * gt_buffer_element_size(buffer);
    bool is_pitched = buffer->rows > 1;
    return (gt_region){buffer->data, row_bytes, is_pitched ? buffer->rows : 1,
                       is_pitched ? buffer->pitch : row_bytes};
}

/* From the first byte to the last, gaps included. */
static inline size_t gt_region_extent(const gt_region *region)
{
    return (region->rows - 1) * region->pitch + region->row_bytes;
}

/* Each buffer makes sense, and no two overlap. Makes no CUDA call. */
gridtune_status gt_buffers_check(const gridtune_call *call);

/* Queues the clearing on the call's stream. */
gridtune_status gt_buffers_clear_zeroed(const gridtune_call *call);

#endif
