/* Many allocations with one lifetime, so that their owner has one thing to free. */
#ifndef GT_BASE_HEAP_H
#define GT_BASE_HEAP_H

#include <stdarg.h>
#include <stddef.h>

/* Starts as {0}. Not thread-safe. */
typedef struct gt_heap {
    struct gt_heap_block *newest;
} gt_heap;

/* These return NULL when memory is short. New memory is zeroed. */
void *gt_heap_array(gt_heap *heap, size_t count, size_t size);
void *gt_heap_copy(gt_heap *heap, const void *items, size_t count, size_t size);
char *gt_heap_string(gt_heap *heap, const char *string);
char *gt_heap_format(gt_heap *heap, const char *format, ...) __attribute__((format(printf, 2, 3)));
char *gt_heap_vformat(gt_heap *heap, const char *format, va_list args);

void gt_heap_free(gt_heap *heap);

/* For an array from malloc: the array, moved if that was needed to hold one more item. On NULL the
 * old one is still valid. */
void *gt_with_room(void *items, size_t count, size_t *capacity, size_t item_size);

#endif
