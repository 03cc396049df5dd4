/* The connection between a worker process and its parent. */
#ifndef GT_BASE_WORKER_SOCKET_H
#define GT_BASE_WORKER_SOCKET_H

#include <stdbool.h>
#include <stddef.h>

/* The worker's descriptors. One that has no capture is a compiler. */
enum { GT_WORKER_SOCKET = 3, GT_WORKER_CAPTURE = 4 };
#define GT_WORKER_COMPILES "compile" /* its argument then */

/* These return false once the other side has gone. */
bool gt_send(int socket, const void *bytes, size_t size);
bool gt_receive(int socket, void *bytes, size_t size);

#endif
