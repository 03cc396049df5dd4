#include "compile/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *gt_must(const void *allocated)
{
    if (!allocated) {
        fputs("gridtune: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return (void *)allocated;
}

void *gt_must_array(gt_heap *heap, size_t count, size_t size)
{
    return gt_must(gt_heap_array(heap, count, size));
}

void *gt_must_grow(gt_heap *heap, void *items, size_t count, size_t size)
{
    /* Capacities are powers of two, so the count alone tells when an array is full. */
    if (count & (count - 1))
        return items;
    void *larger = gt_must_array(heap, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

char *gt_must_format(gt_heap *heap, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = gt_heap_vformat(heap, format, args);
    va_end(args);
    return gt_must(text);
}

char *gt_must_copy(gt_heap *heap, const char *text, size_t length)
{
    return memcpy(gt_must_array(heap, length + 1, 1), text, length);
}
