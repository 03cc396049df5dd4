/* What a worker process and its parent send each other. The worker's program is part of the
 * library, so the two always agree on these structs. Pointers in them mean nothing on arrival. */
#ifndef GT_CAPTURE_WORKER_MESSAGE_H
#define GT_CAPTURE_WORKER_MESSAGE_H

#include "base/worker_socket.h"
#include "capture/worker.h"
#include "trial/runner.h"

typedef enum gt_message_kind {
    GT_CHOOSE_DEVICE, /* the one with the UUID of `device`, or the first; the reply describes it */
    GT_LOAD,          /* a space and its code, numbered from 0; the symbol and the image follow */
    GT_COMPILE,       /* the image follows, and the reply is followed by its cubin */
    GT_REPLAY,        /* the capture, for `call`, with space 0 as the original; names follow */
    GT_RUN            /* the task */
} gt_message_kind;

typedef struct gt_sent_trial {
    uint32_t space;
    gt_trial trial;
    double time_ms;
    char reason[GT_REASON_SIZE];
} gt_sent_trial;

/* A request, which the worker changes into its reply. */
typedef struct gt_message {
    gt_message_kind kind;
    gridtune_status status;
    char error[GT_MESSAGE_SIZE];

    bool has_uuid;
    gt_gpu_device device;
    double peak_bytes_per_ms;

    gt_space space;
    gt_variant variant;
    bool is_baseline;
    size_t symbol_size, image_size;

    gridtune_call call;
    gt_variant_rules rules; /* zeros unless variants are derived */
    size_t names_size;

    gt_task task;
    size_t count;
    gt_sent_trial trials[GT_TASK_TRIALS];
} gt_message;

#endif
