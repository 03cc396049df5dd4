#include "verify/sandbox.h"

#include "verify/buffers.h"
#include "verify/copies.h"

enum { MARGIN = 64 << 10 };

/* Scratch for each block or thread grows with the grid, which can be this many times the
 * baseline's. Pinning memory is slow, so the host gets less room. */
enum { MOST_GROWTH = 1024, MOST_ROOM = 256 << 20, MOST_PINNED_ROOM = 1 << 20 };

static bool starts_a_buffer(const gridtune_call *call, const char *address)
{
    for (size_t i = 0; i < call->buffer_count; i++)
        if (gt_element(call->buffers, i)->data == address)
            return true;
    return false;
}

/* An argument that points at the start of one allocation may mean the end of the one before. It
 * means both if their copies touch too. */
static bool is_tied_to_next(const gt_footprint *footprint, const gt_reached *region)
{
    const gt_reached *next = region + 1;
    return next < footprint->reach.regions + footprint->reach.count && region->has_argument &&
           next->base == region->base + region->bytes &&
           next->arguments_at_base > starts_a_buffer(footprint->call, next->base);
}

static bool is_worth_a_copy(const gt_reached *first, const gt_reached *last)
{
    bool may_be_written = false;
    for (const gt_reached *region = first; region <= last; region++) {
        if (!region->has_argument || region->is_reached_indirectly || region->variable ||
            (region->kind == GT_ALLOCATION_FOREIGN && region->holds_declared))
            return false;
        may_be_written |= !region->is_left_alone;
    }
    return may_be_written;
}

/* What has a value for each item overruns by a block's edge, and what is smaller by any amount. */
static size_t room_for(const gridtune_call *call, size_t bytes, bool is_scratch)
{
    double items = (double)call->extent[0] * (double)call->extent[1] * (double)call->extent[2];
    double growth = is_scratch || (double)bytes < items ? MOST_GROWTH : 1;
    return (size_t)fmin(growth * (double)bytes, MOST_ROOM);
}

static size_t room_after(const gridtune_call *call, const gt_reached *first, size_t bytes)
{
    size_t room = first->is_written ? room_for(call, bytes, false) : 0;
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer = gt_buffer_at(call, i);
        gt_region region = gt_buffer_region(&buffer);
        size_t own = room_for(call, gt_region_extent(&region), buffer.role == GRIDTUNE_SCRATCH);
        if ((uintptr_t)buffer.data - (uintptr_t)first->base < bytes && own > room)
            room = own;
    }
    return first->kind == GT_ALLOCATION_HOST && room > MOST_PINNED_ROOM ? MOST_PINNED_ROOM : room;
}

/* Beside an output: small negative integers, and NaNs that any arithmetic changes, even adding 0.
 * Elsewhere zeros, so that copying one margin into another shows too. */
static gridtune_status fill_margin(char *start, bool is_beside_output, cudaStream_t stream)
{
    gt_region all = gt_dense_region(start, MARGIN);
    gt_region quiet_bits = {start + (6 - (uintptr_t)start) % 8, 1, MARGIN / 8, 8};
    GT_TRY(gt_cuda(gt_gpu_fill(&all, is_beside_output ? 0xff : 0, stream), "fill a margin"));
    return is_beside_output ? gt_cuda(gt_gpu_fill(&quiet_bits, 0xf7, stream), "fill a margin")
                            : GRIDTUNE_OK;
}

static gridtune_status copy_regions(gt_sandbox *sandbox, gt_reached *first, gt_reached *last)
{
    const gridtune_call *call = sandbox->footprint->call;
    size_t bytes = (size_t)(last->base + last->bytes - first->base);
    gt_memory kind = first->kind == GT_ALLOCATION_HOST ? GT_PINNED_MEMORY : GT_DEVICE_MEMORY;
    gt_fenced *block = &sandbox->blocks[sandbox->count];
    cudaError_t error;
    for (size_t room = room_after(call, first, bytes);; room /= 16) {
        error = gt_gpu_allocate_fenced(kind, (uintptr_t)first->base - MARGIN,
                                       MARGIN + bytes + MARGIN + room, block);
        if (error != cudaErrorMemoryAllocation || room == 0)
            break;
    }
    if (error == cudaErrorMemoryAllocation || error == cudaErrorNotSupported)
        return GRIDTUNE_OK;
    GT_TRY(gt_cuda(error, "allocate memory"));
    sandbox->count++;
    for (gt_reached *region = first; region <= last; region++) {
        region->copy = block->data + MARGIN + (region->base - first->base);
        GT_TRY(
            gt_copy_bytes(region->copy, region->base, region->bytes, call->stream, "copy memory"));
    }
    first->margin_before = last->margin_after = MARGIN;
    GT_TRY(fill_margin(block->data, first->holds_declared || first->is_written, call->stream));
    return fill_margin(last->copy + last->bytes, last->holds_declared || last->is_written,
                       call->stream);
}

gridtune_status gt_sandbox_open(gt_sandbox *sandbox, gt_footprint *footprint)
{
    gt_reach *reach = &footprint->reach;
    *sandbox = (gt_sandbox){.footprint = footprint};
    if (footprint->is_opaque || reach->count == 0)
        return GRIDTUNE_OK;
    if (!(sandbox->blocks = gt_heap_array(&reach->heap, reach->count, sizeof *sandbox->blocks)))
        return gt_no_memory();
    for (gt_reached *first = reach->regions, *last; first < reach->regions + reach->count;
         first = last + 1) {
        for (last = first; is_tied_to_next(footprint, last);)
            last++;
        if (is_worth_a_copy(first, last))
            GT_TRY(copy_regions(sandbox, first, last));
    }
    return GRIDTUNE_OK;
}

void *gt_sandbox_address(const gt_sandbox *sandbox, void *address)
{
    if (sandbox->count == 0 || !address)
        return address;
    const gt_reached *region = gt_reach_region_of(&sandbox->footprint->reach, address);
    if (!region)
        region = gt_reach_region_of(&sandbox->footprint->reach, (char *)address - 1);
    return region && region->copy ? region->copy + ((char *)address - region->base) : address;
}

/* A number and the stale padding after it can look like a pointer. A copy's address differs only in
 * its upper half, so the number stays as it is. */
gridtune_status gt_sandbox_redirect(const gt_sandbox *sandbox, gridtune_plan *plan)
{
    if (sandbox->count == 0 || !plan->args)
        return GRIDTUNE_OK;
    const gt_argument_layout *layout;
    GT_TRY(gt_footprint_layout(sandbox->footprint, plan->function, &layout));
    if (!layout->parameters)
        return gt_fail(GRIDTUNE_ERROR_CUDA, "cannot list the parameters of a variant");
    for (size_t i = 0; i < layout->count; i++) {
        char *value = memcpy(layout->args[i], plan->args[i], layout->parameters[i].size);
        for (size_t at = 0; at + sizeof(void *) <= layout->parameters[i].size; at += 4) {
            void *word;
            memcpy(&word, value + at, sizeof word);
            void *moved = gt_sandbox_address(sandbox, word);
            memcpy(value + at, &moved, sizeof moved);
            at += moved != word ? 4 : 0;
        }
    }
    plan->args = layout->args;
    return GRIDTUNE_OK;
}

void gt_sandbox_close(gt_sandbox *sandbox)
{
    for (size_t i = 0; sandbox->count && i < sandbox->footprint->reach.count; i++) {
        gt_reached *region = &sandbox->footprint->reach.regions[i];
        region->copy = NULL;
        region->margin_before = region->margin_after = 0;
    }
    while (sandbox->count > 0)
        gt_gpu_free_fenced(&sandbox->blocks[--sandbox->count]);
}
