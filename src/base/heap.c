#include "base/heap.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct gt_heap_block {
    struct gt_heap_block *older;
    max_align_t data[];
};

void *gt_heap_array(gt_heap *heap, size_t count, size_t size)
{
    if (size && count > (SIZE_MAX / 2) / size)
        return NULL;
    struct gt_heap_block *block = calloc(1, sizeof *block + count * size);
    if (!block)
        return NULL;
    block->older = heap->newest;
    heap->newest = block;
    return block->data;
}

void *gt_heap_copy(gt_heap *heap, const void *items, size_t count, size_t size)
{
    void *copy = gt_heap_array(heap, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

char *gt_heap_string(gt_heap *heap, const char *string)
{
    return gt_heap_copy(heap, string, strlen(string) + 1, 1);
}

char *gt_heap_vformat(gt_heap *heap, const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        return NULL;
    char *kept = gt_heap_string(heap, text);
    free(text);
    return kept;
}

char *gt_heap_format(gt_heap *heap, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = gt_heap_vformat(heap, format, args);
    va_end(args);
    return text;
}

void gt_heap_free(gt_heap *heap)
{
    while (heap->newest) {
        struct gt_heap_block *block = heap->newest;
        heap->newest = block->older;
        free(block);
    }
}

void *gt_with_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t larger = *capacity ? 2 * *capacity : 16;
    void *moved = realloc(items, larger * item_size);
    if (moved)
        *capacity = larger;
    return moved;
}
