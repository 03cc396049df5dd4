/* The compilers' files: a private temporary folder, and whole files read and written. */
#ifndef GT_COMPILE_FILES_H
#define GT_COMPILE_FILES_H

#include "base/error.h"
#include "base/heap.h"

#include <stdbool.h>

/* nvcc hands its arguments to a shell, inside double quotes, where these keep a meaning. */
#define GT_SHELL_CHARACTERS "$`\"\\\n"

/* Starts as {0}. */
typedef struct gt_scratch {
    char folder[1024];
    unsigned files_made;
} gt_scratch;

/* Makes the folder under TMPDIR, or under /tmp if it is for nvcc, and that could not take the path.
 */
gridtune_status gt_scratch_open(gt_scratch *scratch, bool is_for_nvcc);

/* Removes the folder and all in it. Harmless if it is not open. */
void gt_scratch_close(gt_scratch *scratch);

/* A path in the folder that has not been used yet, or NULL when memory is short. */
const char *gt_scratch_path(gt_scratch *scratch, gt_heap *heap, const char *extension);

/* Writes `text` to a new file in the folder. */
gridtune_status gt_scratch_write(gt_scratch *scratch, gt_heap *heap, const char *extension,
                                 const char *text, const char **path);

/* A whole regular file of at most 1 GiB, and a NUL. `size` may be NULL. */
gridtune_status gt_read_file(gt_heap *heap, const char *path, char **text, size_t *size);

#endif
