#include "trial/workspace.h"

typedef gt_workspace_block block;

gridtune_status gt_workspace_open(gt_workspace *workspace)
{
    cudaError_t error =
        gt_gpu_allocate(GT_PINNED_MEMORY, GT_WORKSPACE_PINNED_BYTES, &workspace->pinned);
    if (error == cudaErrorMemoryAllocation)
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM, "the host has no room for %u bytes of pinned memory",
                       GT_WORKSPACE_PINNED_BYTES);
    return gt_cuda(error, "allocate pinned memory");
}

gridtune_status gt_workspace_allocate(gt_workspace *workspace, size_t bytes, void **data)
{
    block *added = gt_heap_array(&workspace->heap, 1, sizeof *added);
    if (!added)
        return gt_no_memory();
    *added = (block){.next = workspace->blocks, .bytes = bytes, .kind = GT_DEVICE_MEMORY};
    workspace->blocks = added;
    cudaError_t error = gt_gpu_allocate(added->kind, bytes, &added->data);
    if (error == cudaErrorMemoryAllocation) {
        added->kind = GT_PINNED_MEMORY;
        error = gt_gpu_allocate(added->kind, bytes, &added->data);
    }
    *data = added->data;
    if (error == cudaErrorMemoryAllocation)
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM,
                       "neither the device nor the host has room for a copy of %zu bytes; tune a "
                       "smaller size, or tune online",
                       bytes);
    return gt_cuda(error, "allocate memory for a copy");
}

void gt_workspace_close(gt_workspace *workspace)
{
    for (block *each = workspace->blocks; each; each = each->next)
        gt_gpu_free(each->kind, each->data);
    gt_gpu_free(GT_PINNED_MEMORY, workspace->pinned);
    gt_heap_free(&workspace->heap);
}
