#include "capture/worker.h"

#include "base/clock.h"
#include "base/worker_image.h"
#include "capture/worker_message.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* For all that is not a trial: a new context, loading code and copying memory. */
#define SETUP_LIMIT_MS 300000.0

/* Taking the reference runs the baseline several times. */
enum { REFERENCE_TRIALS = 3, REFERENCE_SETUP_MS = 10000 };

enum { REPLAY_TRIES = 4 };

struct gt_worker {
    gt_runner runner;
    gt_heap heap;
    const gt_capture *capture;
    gridtune_call call;
    double limit_ms;
    gt_trial baseline;
    gt_gpu_device device;
    bool has_uuid;
    gt_task reference;        /* as it came back */
    const gt_space *original; /* NULL if that is the baseline's */
    gt_variant_rules rules;
    double peak_bytes_per_ms;
    char *names;
    size_t names_size;

    /* Of the present process. */
    gt_worker_process process;
    bool has_device, has_reference;
    const gt_space **loaded;
    size_t loaded_count, loaded_capacity;
    gt_trial_outcome end; /* why the last one was stopped */
    bool has_died;        /* without a reply, and before its time limit */

    gt_message message;
};

/* Returns the status that waitpid gives. */
static int stop(gt_worker *worker)
{
    worker->has_device = worker->has_reference = false;
    worker->loaded_count = 0;
    return gt_worker_kill(&worker->process);
}

static bool replies_within(int socket, double limit_ms)
{
    double deadline = gt_now_ms() + limit_ms, left;
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    while ((left = deadline - gt_now_ms()) > 0)
        if (poll(&watched, 1, (int)ceil(fmin(left, 1e6))) > 0)
            return true;
    return false;
}

/* A request that could not be sent shows here too, as the end of the process. */
static gridtune_status await_reply(gt_worker *worker, double limit_ms)
{
    gt_message *message = &worker->message;
    bool is_late = !replies_within(worker->process.socket, limit_ms);
    worker->has_died = !is_late && !gt_receive(worker->process.socket, message, sizeof *message);
    if (!is_late && !worker->has_died) {
        worker->end = message->status == GRIDTUNE_ERROR_DEVICE_FAULT ? GT_TRIAL_FAULTED
                                                                     : GT_TRIAL_LAUNCH_FAILED;
        return message->status == GRIDTUNE_OK ? GRIDTUNE_OK
                                              : gt_fail(message->status, "%s", message->error);
    }
    int status = stop(worker);
    message->count = 0;
    worker->end = is_late ? GT_TRIAL_TIMED_OUT : GT_TRIAL_FAULTED;
    if (is_late)
        return gt_fail(GRIDTUNE_ERROR_CUDA, "it passed the time limit of %g s", limit_ms / 1e3);
    return gt_fail(GRIDTUNE_ERROR_CUDA, "the worker process died: %s",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

static void send_request(gt_worker *worker, gt_message_kind kind)
{
    worker->message.kind = kind;
    gt_send(worker->process.socket, &worker->message, sizeof worker->message);
}

static gridtune_status start(gt_worker *worker)
{
    int error = gt_worker_spawn(worker->capture->file, &worker->process);
    if (error)
        return gt_fail(GRIDTUNE_ERROR_NO_MEMORY, "cannot start a worker: %s", strerror(error));
    worker->message.has_uuid = worker->has_uuid;
    worker->message.device = worker->device;
    send_request(worker, GT_CHOOSE_DEVICE);
    return GRIDTUNE_OK;
}

gridtune_status gt_worker_device(gt_worker *worker, gt_gpu_device *device)
{
    if (!worker->process.child)
        GT_TRY(start(worker));
    if (!worker->has_device) {
        gridtune_status status = await_reply(worker, SETUP_LIMIT_MS);
        if (status != GRIDTUNE_OK) {
            stop(worker);
            return status;
        }
        worker->device = worker->message.device;
        worker->peak_bytes_per_ms = worker->message.peak_bytes_per_ms;
        worker->has_device = true;
    }
    *device = worker->device;
    return GRIDTUNE_OK;
}

gridtune_status gt_worker_compile(gt_worker *worker, gt_span image, gt_heap *heap, gt_span *cubin)
{
    gt_gpu_device device;
    GT_TRY(gt_worker_device(worker, &device));
    worker->message.image_size = image.size;
    send_request(worker, GT_COMPILE);
    gt_send(worker->process.socket, image.data, image.size);
    GT_TRY(await_reply(worker, SETUP_LIMIT_MS));
    char *bytes = gt_heap_array(heap, worker->message.image_size, 1);
    *cubin = (gt_span){bytes, worker->message.image_size};
    if (bytes && gt_receive(worker->process.socket, bytes, cubin->size))
        return GRIDTUNE_OK;
    stop(worker);
    return bytes ? gt_fail(GRIDTUNE_ERROR_CUDA, "the worker process died") : gt_no_memory();
}

static gridtune_status load(gt_worker *worker, const gt_space *space, uint32_t *number)
{
    for (*number = 0; *number < worker->loaded_count; ++*number)
        if (worker->loaded[*number] == space)
            return GRIDTUNE_OK;
    const gt_space **loaded = gt_with_room(worker->loaded, worker->loaded_count,
                                           &worker->loaded_capacity, sizeof(gt_space *));
    if (!loaded)
        return gt_no_memory();
    worker->loaded = loaded;

    gt_message *message = &worker->message;
    const gt_image *image = &space->variants[0].image;
    message->space = *space;
    message->variant = space->variants[0];
    message->is_baseline = space == worker->baseline.space;
    message->symbol_size = strlen(image->symbol) + 1;
    message->image_size = image->size;
    send_request(worker, GT_LOAD);
    gt_send(worker->process.socket, image->symbol, message->symbol_size);
    gt_send(worker->process.socket, image->bytes, image->size);
    GT_TRY(await_reply(worker, SETUP_LIMIT_MS));
    loaded[worker->loaded_count++] = space;
    /* Of code that ptxas has not compiled, only the driver knows these. */
    gt_function_limits *limits = &space->variants[0].limits;
    limits->registers = message->variant.limits.registers;
    limits->local_bytes = message->variant.limits.local_bytes;
    limits->static_shared = message->variant.limits.static_shared;
    return GRIDTUNE_OK;
}

static void reject(gt_worker *worker, gt_trial *trial, gt_trial_outcome outcome, const char *reason)
{
    trial->outcome = outcome;
    trial->reason = gt_heap_string(&worker->heap, reason);
}

static void read_trials(gt_worker *worker, gt_trial *const *trials, double *times_ms)
{
    for (size_t i = 0; i < worker->message.count; i++) {
        gt_sent_trial *sent = &worker->message.trials[i];
        sent->trial.space = trials[i]->space;
        *trials[i] = sent->trial;
        if (sent->trial.outcome != GT_TRIAL_MEASURED)
            reject(worker, trials[i], sent->trial.outcome, sent->reason);
        if (times_ms)
            times_ms[i] = sent->time_ms;
    }
}

/* One attempt. A failure may leave the process unusable, so it is stopped. */
static gridtune_status attempt(gt_worker *worker, gt_task *task, gt_trial *const *trials,
                               size_t count, double *times_ms, double limit_ms)
{
    gt_message *message = &worker->message;
    gridtune_status status = GRIDTUNE_OK;
    uint32_t spaces[GT_TASK_TRIALS];
    for (size_t i = 0; i < count && status == GRIDTUNE_OK; i++)
        status = load(worker, trials[i]->space, &spaces[i]);
    if (status == GRIDTUNE_OK) {
        for (size_t i = 0; i < count; i++)
            message->trials[i] = (gt_sent_trial){.space = spaces[i], .trial = *trials[i]};
        message->task = *task;
        message->count = count;
        send_request(worker, GT_RUN);
        status = await_reply(worker, limit_ms);
        *task = message->task;
        read_trials(worker, trials, times_ms);
    }
    if (status != GRIDTUNE_OK)
        stop(worker);
    return status;
}

static gridtune_status with_context(const char *context, gridtune_status status)
{
    return status == GRIDTUNE_OK ? status
                                 : gt_fail(status, "%s: %s", context, gridtune_last_error());
}

static gridtune_status replay(gt_worker *worker)
{
    gt_gpu_device device;
    uint32_t number;
    GT_TRY(gt_worker_device(worker, &device));
    GT_TRY(with_context(
        "the baseline failed",
        load(worker, worker->original ? worker->original : worker->baseline.space, &number)));
    worker->message.call = worker->call;
    worker->message.rules = worker->rules;
    worker->message.names_size = worker->names_size;
    send_request(worker, GT_REPLAY);
    gt_send(worker->process.socket, worker->names, worker->names_size);
    return with_context("cannot set up the arguments", await_reply(worker, SETUP_LIMIT_MS));
}

static gridtune_status take_reference(gt_worker *worker, gt_task *task)
{
    /* The addresses that the capture needs may be taken in this process, and free in another. */
    gridtune_status status;
    for (int tries = 1; (status = replay(worker)) != GRIDTUNE_OK; tries++) {
        stop(worker);
        if (status != GRIDTUNE_ERROR_NO_ROOM || tries == REPLAY_TRIES)
            return status;
    }
    gt_trial baseline = worker->baseline, *trial = &baseline;
    GT_TRY(with_context("the baseline failed",
                        attempt(worker, task, &trial, 1, NULL,
                                REFERENCE_TRIALS * worker->limit_ms + REFERENCE_SETUP_MS)));
    worker->has_reference = true;
    worker->reference = *task;
    worker->reference.launches = 0;
    return GRIDTUNE_OK;
}

static gridtune_status make_ready(gt_worker *worker)
{
    return worker->has_reference ? GRIDTUNE_OK
                                 : take_reference(worker, &(gt_task){.kind = GT_TAKE_REFERENCE});
}

/* A wrong candidate may have written past its output and into the input. */
static void stop_if_inputs_changed(gt_worker *worker)
{
    gt_trial baseline = worker->baseline, *trial = &baseline;
    if (attempt(worker, &(gt_task){.kind = GT_VERIFY}, &trial, 1, NULL, worker->limit_ms) ==
            GRIDTUNE_OK &&
        baseline.outcome != GT_TRIAL_MEASURED)
        stop(worker);
}

/* Runs one trial by itself, so that a fault or a time-out can be blamed on it. */
static gridtune_status run_alone(gt_worker *worker, gt_task *task, gt_trial *trial, double *time_ms)
{
    if (trial->outcome != GT_TRIAL_MEASURED)
        return GRIDTUNE_OK;
    GT_TRY(make_ready(worker));
    gridtune_status status = attempt(worker, task, &trial, 1, time_ms, worker->limit_ms);
    /* A fault on the GPU is reported in a reply. A death is more likely the work of a user, or of
     * the system when memory is short, so the trial is blamed only if it happens again. */
    if (status == GRIDTUNE_ERROR_CUDA && worker->has_died) {
        GT_TRY(make_ready(worker));
        status = attempt(worker, task, &trial, 1, time_ms, worker->limit_ms);
    }
    if (status == GRIDTUNE_ERROR_NO_MEMORY)
        return status;
    if (status != GRIDTUNE_OK && trial->outcome == GT_TRIAL_MEASURED)
        reject(worker, trial, worker->end, gridtune_last_error());
    if (status == GRIDTUNE_OK && trial->outcome == GT_TRIAL_WRONG)
        stop_if_inputs_changed(worker);
    return GRIDTUNE_OK;
}

static gridtune_status run(gt_runner *runner, gt_task *task, gt_trial *const *trials, size_t count,
                           double *times_ms)
{
    gt_worker *worker = (gt_worker *)runner;
    if (task->kind == GT_TAKE_REFERENCE) {
        worker->baseline = gt_trial_of(trials[0]->space, &trials[0]->config);
        if (!worker->has_reference)
            return take_reference(worker, task);
        *task = worker->reference;
        return GRIDTUNE_OK;
    }
    if (count > 1) {
        GT_TRY(make_ready(worker));
        if (attempt(worker, task, trials, count, times_ms, (double)count * worker->limit_ms) ==
            GRIDTUNE_OK)
            return GRIDTUNE_OK;
    }
    for (size_t i = 0; i < count; i++)
        GT_TRY(run_alone(worker, task, trials[i], times_ms ? &times_ms[i] : NULL));
    return GRIDTUNE_OK;
}

static gridtune_status finish(gt_runner *runner, gridtune_status status)
{
    (void)runner;
    return status;
}

gridtune_status gt_worker_create(const unsigned char *uuid, const gt_capture *capture,
                                 gt_worker **created)
{
    gt_worker *worker = *created = calloc(1, sizeof *worker);
    if (!worker)
        return gt_no_memory();
    worker->runner = (gt_runner){.run = run, .finish = finish, .survives_faults = true};
    worker->capture = capture;
    worker->has_uuid = uuid != NULL;
    if (uuid)
        memcpy(worker->device.uuid, uuid, sizeof worker->device.uuid);
    return start(worker);
}

gt_runner *gt_worker_runner(gt_worker *worker, const gridtune_call *call, double limit_ms)
{
    if (worker->has_reference)
        stop(worker);
    worker->call = (gridtune_call){.shared_bytes = call->shared_bytes};
    memcpy(worker->call.extent, call->extent, sizeof call->extent);
    worker->limit_ms = limit_ms > 0 ? limit_ms : INFINITY;
    return &worker->runner;
}

double gt_worker_peak_bytes_per_ms(const gt_worker *worker)
{
    return worker->peak_bytes_per_ms;
}

gridtune_status gt_worker_add_derived(gt_worker *worker, const gt_space *original,
                                      const gt_variant_rules *rules, const char *const *variables,
                                      size_t count)
{
    worker->original = original;
    worker->rules = *rules;
    worker->names_size = 0;
    for (size_t i = 0; i < count; i++)
        worker->names_size += strlen(variables[i]) + 1;
    char *end = worker->names = gt_heap_array(&worker->heap, worker->names_size, 1);
    for (size_t i = 0; end && i < count; i++)
        end = stpcpy(end, variables[i]) + 1;
    return end ? GRIDTUNE_OK : gt_no_memory();
}

void gt_worker_destroy(gt_worker *worker)
{
    if (!worker)
        return;
    stop(worker);
    free(worker->loaded);
    gt_heap_free(&worker->heap);
    free(worker);
}
