/* A kept capture, as sweep reads it up to the start of the search. */
#include "capture/file.h"
#include "derive/tune.h"

#include <stdlib.h>

static void read_kernel(const gt_capture_file *file)
{
    gt_heap heap = {0};
    gt_code code;
    gt_derivable derivable;
    void *args[GT_MAX_DERIVED_PARAMETERS];
    gt_capture_file_launch(file, args);
    if (gt_capture_file_code(file, &heap, 90, &code) == GRIDTUNE_OK)
        gt_derivable_of(&heap, &code, file->symbol, &derivable);
    gt_heap_free(&heap);
}

/* As the worker does, which trusts what has been checked. */
static void read_parts(const gt_capture *capture)
{
    const gt_part *part;
    const char *end = (const char *)capture->mapped + capture->size;
    for (uint64_t offset = 0; (part = gt_capture_next(capture, &offset));)
        if (strlen(gt_part_name(part)) >= part->name_room ||
            (!part->is_zero &&
             (uint64_t)(end - (const char *)gt_part_contents(part)) < part->bytes))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gt_capture_file file = {.capture = {.file = -1, .size = size, .mapped = (void *)data}};
    if (gt_capture_file_check(&file) == GRIDTUNE_OK) {
        read_parts(&file.capture);
        read_kernel(&file);
    }
    return 0;
}
