/* Starts the worker's program. It is embedded in the library, so that nothing need be installed or
 * found; and it is a new program, since a fork of one that has used CUDA cannot use it. */
#ifndef GT_BASE_WORKER_IMAGE_H
#define GT_BASE_WORKER_IMAGE_H

#include "base/child.h"

typedef struct gt_worker_process {
    gt_child *child; /* NULL while there is none */
    int socket;
} gt_worker_process;

enum { GT_NO_CAPTURE = -1 };

/* The process gets a copy of the descriptor `capture`. With GT_NO_CAPTURE it runs compiles instead
 * of trials. Returns 0 or an errno value. */
int gt_worker_spawn(int capture, gt_worker_process *process);

/* Returns the status that waitpid gives. Does nothing if there is no process. */
int gt_worker_kill(gt_worker_process *process);

#endif
