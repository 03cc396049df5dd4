/* A run of bytes or text that somebody else owns, and reads that stay inside it. */
#ifndef GT_BASE_SPAN_H
#define GT_BASE_SPAN_H

#include "base/heap.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct gt_span {
    const char *data;
    size_t size;
} gt_span;

/* The arguments for "%.*s". */
#define GT_SPAN(span) (int)(span).size, (span).data

static inline gt_span gt_span_of(const char *string)
{
    return (gt_span){string, strlen(string)};
}

static inline bool gt_span_equal(gt_span a, gt_span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool gt_span_is(gt_span span, const char *string)
{
    return gt_span_equal(span, gt_span_of(string));
}

static inline bool gt_span_starts(gt_span span, const char *prefix)
{
    return span.size >= strlen(prefix) && memcmp(span.data, prefix, strlen(prefix)) == 0;
}

/* What is left after the first `count` bytes. */
static inline gt_span gt_span_after(gt_span span, size_t count)
{
    count = count < span.size ? count : span.size;
    return (gt_span){span.data + count, span.size - count};
}

/* A copy with a NUL, or NULL when memory is short. */
static inline char *gt_span_string(gt_heap *heap, gt_span span)
{
    char *string = (char *)gt_heap_array(heap, span.size + 1, 1);
    return string && span.size ? (char *)memcpy(string, span.data, span.size) : string;
}

/* An order for sorting and searching. It is not alphabetical. */
static inline int gt_span_compare(gt_span a, gt_span b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

/* These two return false if what is asked for does not lie wholly inside the span. */
static inline bool gt_span_part(gt_span span, uint64_t offset, uint64_t size, gt_span *part)
{
    if (!span.data || offset > span.size || size > span.size - offset)
        return false;
    *part = (gt_span){span.data + offset, size};
    return true;
}

static inline bool gt_span_read(gt_span span, uint64_t offset, void *value, size_t size)
{
    gt_span part;
    if (!gt_span_part(span, offset, size, &part))
        return false;
    memcpy(value, part.data, size);
    return true;
}

#endif
