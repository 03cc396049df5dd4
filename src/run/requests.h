/* What the program's processes ask of `gridtune run`. The library in them may load neither SQLite
 * nor a decompressor, since the program may want another version of those. So the parent reads the
 * caches and unpacks code for it, one request a connection. Both sides are of one build. */
#ifndef GT_RUN_REQUESTS_H
#define GT_RUN_REQUESTS_H

#include "base/span.h"
#include "gpu/gpu.h"
#include "store/cache.h"

typedef enum gt_request_kind { GT_ASK_WINNERS, GT_ASK_UNPACKED } gt_request_kind;

/* A span follows it: a kernel's symbol, or compressed code. */
typedef struct gt_run_request {
    gt_request_kind kind;
    gt_gpu_device device;
    uint64_t fingerprint;
    uint64_t flags, unpacked_size; /* as in gt_image_entry */
} gt_run_request;

/* With GRIDTUNE_OK, the winners or the unpacked span follow it. */
typedef struct gt_run_reply {
    gridtune_status status;
    char error[GT_MESSAGE_SIZE];
} gt_run_reply;

/* The socket lies in the run's private folder. These give -1 after a failure. */
int gt_requests_listen(const char *folder);
int gt_requests_accept(int listener);
int gt_requests_connect(const char *folder);

/* These return false after a failure. A span arrives with a NUL after it. */
bool gt_send_span(int socket, gt_span span);
bool gt_receive_span(int socket, gt_heap *heap, gt_span *span);

/* Derived ones, with their code but no trials. */
bool gt_send_winners(int socket, const gt_contents *contents);
bool gt_receive_winners(int socket, gt_contents *contents);

#endif
