/* The dynamic loader searches a DT_RPATH before LD_LIBRARY_PATH, so one that holds a driver leads a
 * program past the run's folder. */
#ifndef GT_RUN_RPATH_H
#define GT_RUN_RPATH_H

#include "base/heap.h"

#include <stdbool.h>

typedef struct gt_rpath {
    const char *file, *driver; /* the first with such a DT_RPATH, and what that finds; or NULL */
    bool needs_asan;           /* which ends a program that has anything preloaded */
} gt_rpath;

/* Looks at a program or library, and at those of its libraries that are not the system's. Any file
 * is safe to read. */
gt_rpath gt_rpath_of(gt_heap *heap, const char *path);

/* The same for each word of a command that names a program, as in "mpirun -n 2 ./simulate". */
gt_rpath gt_rpath_in_command(gt_heap *heap, char *const *words);

bool gt_is_same_file(const char *a, const char *b);

#endif
