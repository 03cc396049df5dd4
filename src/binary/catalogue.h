/* An image's code, unpacked and fingerprinted once for all its kernels. A program built with -rdc
 * has them all in one image, which takes tens of milliseconds to read. */
#ifndef GT_BINARY_CATALOGUE_H
#define GT_BINARY_CATALOGUE_H

#include "binary/code.h"

/* Starts as zeros. Not thread-safe. */
typedef struct gt_catalogue {
    gt_heap heap;
    int arch; /* 0 until it is read */
    gt_span code;
    struct gt_catalogued *kernels;
    size_t count, capacity;
} gt_catalogue;

/* The parameters and variables of gt_code_describe, and the hash of gt_code_fingerprint. `image` is
 * the same at each call. */
gridtune_status gt_catalogue_look_up(gt_catalogue *catalogue, gt_heap *heap, gt_span image,
                                     const char *symbol, int arch, gt_code *code, uint64_t *hash);
void gt_catalogue_free(gt_catalogue *catalogue);

#endif
