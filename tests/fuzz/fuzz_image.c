/* Files, fatbins and cubins, as inspect and a tune read them. */
#include "binary/code.h"
#include "binary/fingerprint.h"

#include <stdlib.h>

static gridtune_status read_kernel(gt_span symbol, uint64_t hash, void *image)
{
    gt_heap heap = {0};
    gt_code code;
    (void)hash;
    if (gt_code_read(&heap, *(gt_span *)image, gt_span_string(&heap, symbol), 90, &code) ==
            GRIDTUNE_OK &&
        !code.ptx == !code.no_ptx[0])
        abort();
    gt_heap_free(&heap);
    return GRIDTUNE_OK;
}

static gridtune_status read_image(gt_span image, void *user)
{
    (void)user;
    return gt_fingerprint_image(image, 0, read_kernel, &image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gt_file_images((gt_span){(const char *)data, size}, read_image, NULL);
    /* As in a capture's file, where the fatbins after the first are its objects. */
    if (gt_image_objects((gt_span){(const char *)data, size}).size)
        read_image((gt_span){(const char *)data, size}, NULL);
    return 0;
}
