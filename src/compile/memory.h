/* Allocation from a heap for the executable alone: running out of memory ends the process. */
#ifndef GT_COMPILE_MEMORY_H
#define GT_COMPILE_MEMORY_H

#include "compile/files.h"

/* Returns its argument, unless that is NULL. */
void *gt_must(const void *allocated) __attribute__((returns_nonnull));

/* Zeroed. */
void *gt_must_array(gt_heap *heap, size_t count, size_t size) __attribute__((returns_nonnull));

/* Returns an array with room for one element more than `count`: `items`, or a larger copy. */
void *gt_must_grow(gt_heap *heap, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));

char *gt_must_format(gt_heap *heap, const char *format, ...) GT_PRINTF(2, 3)
    __attribute__((returns_nonnull));

/* The first `length` bytes, and a NUL. */
char *gt_must_copy(gt_heap *heap, const char *text, size_t length) __attribute__((returns_nonnull));

#endif
