/* The process that runs trials. A fault ruins a CUDA process and a kernel cannot be stopped from
 * within one, so the sweep itself never touches CUDA, and replaces its worker when it must. */
#ifndef GT_CLI_SWEEP_FILE_WORKER_H
#define GT_CLI_SWEEP_FILE_WORKER_H

#include "cache/cache.h"
#include "cli/options/sweep_file.h"
#include "space/limits.h"

enum { CLI_MESSAGE_TEXT = 1 << 16 };

typedef enum cli_task {
    CLI_PROBE,     /* replies with `device` */
    CLI_LOAD,      /* the cubin and its symbol are in `text`, and `config` is a legal baseline */
    CLI_FILL,      /* makes the buffers */
    CLI_REFERENCE, /* runs the baseline; replies with `verifiable` */
    CLI_VERIFY,
    CLI_SAMPLE,
    CLI_IDENTIFY /* as CLI_LOAD, for the name and version in `text`; replies with the identity */
} cli_task;

/* A request or its reply. Only the used part of `text` travels. */
typedef struct cli_message {
    cli_task task;
    size_t build, trial;
    gridtune_config config;

    gridtune_status status;
    gt_trial_outcome outcome; /* for either, `text` then has the reason */
    double time_ms;
    bool verifiable;
    gt_device_limits device;

    size_t length;
    char text[CLI_MESSAGE_TEXT]; /* strings, one after the other */
} cli_message;

/* Returns false if there is no room. */
bool cli_message_add(cli_message *message, const char *string);

/* "" past the last. */
const char *cli_message_string(const cli_message *message, size_t index);

typedef struct cli_worker {
    pid_t process; /* 0 while there is none */
    int socket;
} cli_worker;

gridtune_status cli_worker_start(cli_worker *worker, const cli_file_options *options);

/* Replaces the request by its reply. If the worker dies, faults or passes the limit (0 is none),
 * it is stopped and the reply has that outcome. */
void cli_worker_ask(cli_worker *worker, cli_message *message, double limit_ms);

void cli_worker_stop(cli_worker *worker);

/* Runs in the worker. `reply` starts as zeros, and a failure's message is gridtune_last_error(). */
gridtune_status cli_serve(const cli_file_options *options, const cli_message *request,
                          cli_message *reply);

#endif
