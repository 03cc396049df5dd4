/* Shorthands for copying memory in a stream's order. `action` completes "cannot ...". */
#ifndef GT_VERIFY_COPIES_H
#define GT_VERIFY_COPIES_H

#include "gpu/helpers.h"
#include "gpu/status.h"

static inline gt_region gt_dense_region(const void *data, size_t bytes)
{
    return (gt_region){(void *)data, bytes, 1, bytes};
}

/* The rows of `like` at `data`, with no gaps between them. */
static inline gt_region gt_dense_like(const void *data, const gt_region *like)
{
    return (gt_region){(void *)data, like->row_bytes, like->rows, like->row_bytes};
}

static inline gridtune_status gt_copy_region(gt_region to, gt_region from, cudaStream_t stream,
                                             const char *action)
{
    return gt_cuda(gt_gpu_copy(&to, &from, stream), action);
}

static inline gridtune_status gt_copy_bytes(void *to, const void *from, size_t bytes,
                                            cudaStream_t stream, const char *action)
{
    return gt_copy_region(gt_dense_region(to, bytes), gt_dense_region(from, bytes), stream, action);
}

/* From a snapshot, which must not push the kernel's data out of the L2 cache before a trial. */
static inline gridtune_status gt_restore_region(gt_region region, const char *snapshot,
                                                cudaStream_t stream)
{
    gt_region from = gt_dense_like(snapshot, &region);
    return gt_cuda(gt_gpu_copy_streaming(&region, &from, stream), "restore the program's data");
}

/* The program's data is worth a second attempt. */
static inline gridtune_status gt_put_back(gt_region region, const char *snapshot,
                                          cudaStream_t stream)
{
    if (gt_restore_region(region, snapshot, stream) == GRIDTUNE_OK)
        return GRIDTUNE_OK;
    return gt_restore_region(region, snapshot, stream);
}

/* Waits for the copy. A wait that fails is repeated, since the caller may free `host` next. */
static inline gridtune_status gt_read_region(void *host, gt_region from, cudaStream_t stream,
                                             const char *action)
{
    GT_TRY(gt_copy_region(gt_dense_like(host, &from), from, stream, action));
    cudaError_t error = gt_gpu_wait(stream);
    if (error != cudaSuccess)
        gt_gpu_wait(stream);
    return gt_cuda(error, action);
}

#endif
