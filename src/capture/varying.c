#include "capture/varying.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

void gt_varying_add(gt_varying *varying, size_t offset, size_t size)
{
    for (size_t at = offset; at - offset < size && at < GT_WATCHED_ARGUMENT_BYTES; at++)
        varying->bytes[at / 8] |= 1U << at % 8;
}

bool gt_varying_compare(gt_varying *varying, size_t offset, const char *a, const char *b,
                        size_t size)
{
    bool differs = memcmp(a, b, size) != 0;
    for (size_t at = 0; differs && at < size; at++)
        gt_varying_add(varying, offset + at, a[at] != b[at]);
    return differs;
}

void gt_varying_merge(gt_varying *varying, const gt_varying *more)
{
    varying->grid |= more->grid;
    for (size_t i = 0; i < sizeof more->bytes; i++)
        varying->bytes[i] |= more->bytes[i];
}

bool gt_varies(const gt_varying *varying, size_t offset, size_t size)
{
    for (size_t at = offset; at < offset + size; at++)
        if (at >= GT_WATCHED_ARGUMENT_BYTES || varying->bytes[at / 8] >> at % 8 & 1)
            return true;
    return false;
}

const char *gt_varying_write(gt_heap *heap, const gt_varying *varying)
{
    char ranges[GT_WATCHED_ARGUMENT_BYTES / 2 * sizeof " 4094-4094"];
    gt_text text = gt_text_in(ranges, sizeof ranges);
    gt_text_put(&text, varying->grid ? "grid" : "");
    for (size_t end = 0; end < GT_WATCHED_ARGUMENT_BYTES; end++) {
        size_t start = end;
        while (end < GT_WATCHED_ARGUMENT_BYTES && gt_varies(varying, end, 1))
            end++;
        if (end > start)
            gt_text_add(&text, "%s%zu-%zu", text.length ? " " : "", start, end - 1);
    }
    return gt_heap_string(heap, ranges);
}

gt_varying gt_varying_read(const char *text)
{
    gt_varying varying = {.grid = text && strncmp(text, "grid", strlen("grid")) == 0};
    for (size_t first, last; text && *text; text += 1 + strcspn(text + 1, " "))
        if (sscanf(text, "%zu-%zu", &first, &last) == 2 && first <= last)
            gt_varying_add(&varying, first, last - first + 1);
    return varying;
}
