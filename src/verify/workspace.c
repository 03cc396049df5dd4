#include "verify/workspace.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <stdlib.h>

/* About what it costs to pin a copy on the host, and to move it across the bus a few times. */
#define HOST_MS_PER_BYTE 1e-6

enum { ALIGNMENT = 256 };

/* A context's id is never used again, so after a device reset, which frees this memory, nothing
 * finds the entry. The list takes no lock, which a fork could leave held. */
typedef struct gt_kept_memory {
    struct gt_kept_memory *next;
    uint64_t context;
    atomic_bool in_use;
    gt_workspace_block pinned, device;
} kept_memory;

static _Atomic(kept_memory *) all_kept;

static kept_memory *take_kept(uint64_t context)
{
    for (kept_memory *kept = all_kept; kept; kept = kept->next)
        if (kept->context == context && !atomic_exchange(&kept->in_use, true))
            return kept;
    kept_memory *added = calloc(1, sizeof *added);
    if (!added)
        return NULL;
    added->context = context;
    added->in_use = true;
    added->pinned =
        (gt_workspace_block){.bytes = sizeof(gt_gate), .kind = GT_PINNED_MEMORY, .is_kept = true};
    added->device = (gt_workspace_block){
        .bytes = GT_WORKSPACE_DEVICE_BYTES, .kind = GT_DEVICE_MEMORY, .is_kept = true};
    added->next = all_kept;
    while (!atomic_compare_exchange_weak(&all_kept, &added->next, added))
        continue;
    return added;
}

static cudaError_t obtain(const gt_workspace *workspace, gt_workspace_block *block)
{
    const gridtune_allocator *lender = &workspace->allocator;
    if (block->is_lent && lender->allocate) {
        block->data = lender->allocate(lender->user, block->bytes, workspace->stream);
        return cudaSuccess;
    }
    /* Mapped memory would outlive its context. */
    if (block->is_kept)
        return gt_gpu_allocate(block->kind, block->bytes, &block->data);
    cudaError_t error = gt_gpu_allocate_mapped(block->kind, &block->bytes, &block->data);
    block->is_mapped = error != cudaErrorNotSupported;
    return block->is_mapped ? error : gt_gpu_allocate(block->kind, block->bytes, &block->data);
}

/* Gives the block its memory, unless it has it already, and lists it. A lack of room is no failure,
 * but leaves the block without data. */
static gridtune_status take_block(gt_workspace *workspace, gt_workspace_block *block)
{
    cudaError_t error = block->data ? cudaSuccess : obtain(workspace, block);
    if (block->data) {
        block->next = workspace->blocks;
        workspace->blocks = block;
    }
    return gt_cuda(error == cudaErrorMemoryAllocation ? cudaSuccess : error, "allocate memory");
}

gridtune_status gt_workspace_open(gt_workspace *workspace)
{
    kept_memory *kept = workspace->kept = take_kept(gt_gpu_context_id());
    if (!kept)
        return gt_no_memory();
    if (kept->device.data)
        GT_TRY(take_block(workspace, &kept->device));
    GT_TRY(take_block(workspace, &kept->pinned));
    if (!kept->pinned.data)
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM,
                       "the host has no room for %zu bytes of pinned memory", kept->pinned.bytes);
    workspace->gate = kept->pinned.data;
    *workspace->gate = (gt_gate){0};
    return GRIDTUNE_OK;
}

static gridtune_status carve_from_kept(gt_workspace *workspace, size_t bytes, void **data)
{
    gt_workspace_block *block = &workspace->kept->device;
    if (bytes > block->bytes - workspace->kept_bytes_used)
        return GRIDTUNE_OK;
    if (!block->data)
        GT_TRY(take_block(workspace, block));
    if (!block->data)
        return GRIDTUNE_OK;
    *data = (char *)block->data + workspace->kept_bytes_used;
    workspace->kept_bytes_used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return GRIDTUNE_OK;
}

static gridtune_status add_block(gt_workspace *workspace, gt_workspace_block wanted, void **data)
{
    gt_workspace_block *block = gt_heap_copy(&workspace->heap, &wanted, 1, sizeof wanted);
    if (!block)
        return gt_no_memory();
    GT_TRY(take_block(workspace, block));
    *data = block->data;
    return GRIDTUNE_OK;
}

gridtune_status gt_workspace_allocate_on_device(gt_workspace *workspace, size_t bytes, void **data)
{
    *data = NULL;
    gt_workspace_block wanted = {.bytes = bytes, .kind = GT_DEVICE_MEMORY};
    if (workspace->allocator.allocate && !workspace->stops_borrowing)
        GT_TRY(add_block(workspace, (gt_workspace_block){.bytes = bytes, .is_lent = true}, data));
    if (!*data)
        GT_TRY(carve_from_kept(workspace, bytes, data));
    return *data ? GRIDTUNE_OK : add_block(workspace, wanted, data);
}

gridtune_status gt_workspace_allocate(gt_workspace *workspace, size_t bytes, void **data)
{
    GT_TRY(gt_workspace_allocate_on_device(workspace, bytes, data));
    if (*data)
        return GRIDTUNE_OK;
    if (workspace->deadline_ms > 0 &&
        gt_now_ms() + HOST_MS_PER_BYTE * (double)bytes > workspace->deadline_ms)
        return gt_fail(GT_OUT_OF_TIME,
                       "the device has no room for a copy of %zu bytes, and one on the host would "
                       "take longer than the budget",
                       bytes);
    GT_TRY(
        add_block(workspace, (gt_workspace_block){.bytes = bytes, .kind = GT_PINNED_MEMORY}, data));
    if (*data)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_NO_ROOM,
                   "neither the device nor the host has room for a copy of %zu bytes; tune a "
                   "smaller size, or tune online",
                   bytes);
}

/* Mapping so much memory takes longer than the samples that need it. So the kept block serves, with
 * whatever copies it holds. */
gridtune_status gt_workspace_find_filler(gt_workspace *workspace, size_t bytes, void **data)
{
    gt_workspace_block *kept = &workspace->kept->device;
    if (bytes <= kept->bytes && !kept->data)
        GT_TRY(take_block(workspace, kept));
    *data = bytes <= kept->bytes ? kept->data : NULL;
    return *data ? GRIDTUNE_OK : gt_workspace_allocate_on_device(workspace, bytes, data);
}

void gt_workspace_close(gt_workspace *workspace)
{
    const gridtune_allocator *lender = &workspace->allocator;
    for (gt_workspace_block *block = workspace->blocks; block; block = block->next) {
        if (block->is_kept)
            continue;
        if (block->is_mapped)
            gt_gpu_free_mapped(block->data, block->bytes);
        else if (!block->is_lent)
            gt_gpu_free(block->kind, block->data);
        else if (lender->release)
            lender->release(lender->user, block->data, workspace->stream);
    }
    if (workspace->kept)
        workspace->kept->in_use = false;
    gt_heap_free(&workspace->heap);
}
