/* A folder under TMPDIR that only its owner can read, and that ends with this process, however
 * that ends. It holds files, but no folders. */
#ifndef GT_RUN_PRIVATE_FOLDER_H
#define GT_RUN_PRIVATE_FOLDER_H

#include "base/error.h"

#include <limits.h>
#include <sys/types.h>

/* Starts as zeros. */
typedef struct gt_private_folder {
    char path[PATH_MAX]; /* absolute */
    int descriptor;      /* holds the lock that marks it as in use */
    pid_t cleaner;       /* the process that removes it if this one is killed */
    int lifeline;        /* the pipe whose end tells it so */
} gt_private_folder;

/* It forks, so call it before any thread starts. Close the folder whatever the status. */
gridtune_status gt_private_folder_open(gt_private_folder *folder);
void gt_private_folder_close(gt_private_folder *folder);

#endif
