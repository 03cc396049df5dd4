/* What has been seen to change between the launches of a kernel. Variants compile none of it in,
 * and what has varied once stays so, so that tuning again comes to an end. */
#ifndef GT_CAPTURE_VARYING_H
#define GT_CAPTURE_VARYING_H

#include "base/heap.h"

#include <stdbool.h>
#include <stdint.h>

/* Arguments beyond so many bytes are taken to vary. */
enum { GT_WATCHED_ARGUMENT_BYTES = 4096 };

/* Captures hold this struct. */
typedef struct gt_varying {
    uint32_t grid;                                /* or the shared bytes */
    uint8_t bytes[GT_WATCHED_ARGUMENT_BYTES / 8]; /* a bit for each of the packed arguments' */
} gt_varying;

void gt_varying_add(gt_varying *varying, size_t offset, size_t size);

/* Adds the bytes in which two values at this offset differ, and returns whether any does. */
bool gt_varying_compare(gt_varying *varying, size_t offset, const char *a, const char *b,
                        size_t size);
void gt_varying_merge(gt_varying *varying, const gt_varying *more);

/* Whether any of these bytes does. */
bool gt_varies(const gt_varying *varying, size_t offset, size_t size);

/* "grid 8-11 24-24". NULL when memory is short. */
const char *gt_varying_write(gt_heap *heap, const gt_varying *varying);
gt_varying gt_varying_read(const char *text);

#endif
