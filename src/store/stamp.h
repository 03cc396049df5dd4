/* Which build of which executable or library a kernel came from: "SIZE:MODIFIED PATH". */
#ifndef GT_STORE_STAMP_H
#define GT_STORE_STAMP_H

#include <limits.h>
#include <stdbool.h>

typedef struct gt_stamp {
    char text[PATH_MAX + 64];
} gt_stamp;

/* These give "" if there is no such file, as for code that a program has compiled or read in. */
gt_stamp gt_stamp_of_file(const char *path);
gt_stamp gt_stamp_of_loaded(const void *address);

const char *gt_stamp_path(const char *stamp);

/* Whether that build is the one that lies at its path now. */
bool gt_stamp_is_current(const char *stamp);

#endif
