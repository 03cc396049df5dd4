/* Starts the worker's program. It is embedded in the library, so that nothing need be installed or
 * found; and it is a new program, since a fork of one that has used CUDA cannot use it. */
#ifndef GT_TRIAL_WORKER_IMAGE_H
#define GT_TRIAL_WORKER_IMAGE_H

#include <sys/types.h>

/* The process gets copies of the two descriptors. Returns 0 or an errno value. */
int gt_worker_spawn(int socket, int capture, pid_t *process);

#endif
