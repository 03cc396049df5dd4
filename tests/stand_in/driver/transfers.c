/* Fills and copies. */
#include "stand_in/driver/model.h"

#define COPY_MS 1.0 /* long enough to show if a restore ever falls inside a timed span */
#define WRITE_MS 0.001

typedef struct transfer {
    work item;
    gt_region to;
    const char *from; /* NULL for a fill */
    size_t from_pitch;
    unsigned char byte;
} transfer;

static void run_transfer(work *item)
{
    const transfer *t = (transfer *)item;
    for (size_t row = 0; row < t->to.rows; row++) {
        char *to = (char *)t->to.data + row * t->to.pitch;
        if (t->from)
            memcpy(to, t->from + row * t->from_pitch, t->to.row_bytes);
        else
            memset(to, t->byte, t->to.row_bytes);
    }
}

static CUresult submit_transfer(transfer wanted, CUstream stream)
{
    transfer *item = zeroed(sizeof *item);
    *item = wanted;
    item->item.run = run_transfer;
    TRY(submit(stream, &item->item));
    tally(wanted.from ? &fake.copies : &fake.fills, 1);
    fake_clock_ms += wanted.from ? COPY_MS : 0;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char byte, size_t width,
                           size_t height, CUstream stream)
{
    return submit_transfer(
        (transfer){.to = {gt_pointer_to(to), width, height, pitch}, .byte = byte}, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream)
{
    return cuMemsetD2D8Async(to, bytes, byte, bytes, 1, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    gt_region to = {gt_pointer_to(copy->dstDevice), copy->WidthInBytes, copy->Height,
                    copy->dstPitch};
    if (copy->srcPitch < to.row_bytes || to.pitch < to.row_bytes || !copy->srcDevice)
        return CUDA_ERROR_INVALID_VALUE;
    return submit_transfer(
        (transfer){.to = to, .from = gt_pointer_to(copy->srcDevice), .from_pitch = copy->srcPitch},
        stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return cuMemcpy2DAsync(&(CUDA_MEMCPY2D){.srcDevice = from,
                                            .srcPitch = bytes,
                                            .dstDevice = to,
                                            .dstPitch = bytes,
                                            .WidthInBytes = bytes,
                                            .Height = 1},
                           stream);
}

typedef struct word_write {
    work item;
    unsigned *to, value;
} word_write;

static void run_word_write(work *item)
{
    *((word_write *)item)->to = ((word_write *)item)->value;
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned flags)
{
    word_write *item = zeroed(sizeof *item);
    *item = (word_write){{.run = run_word_write}, gt_pointer_to(to), value};
    (void)flags;
    fake_clock_ms += WRITE_MS;
    return submit(stream, &item->item);
}
