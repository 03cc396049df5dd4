#include "compile/nvrtc_workers.h"

#include "compile/nvrtc_message.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

bool gt_nvrtc_workers_start(gt_nvrtc_workers *workers, uint32_t build, const gt_nvrtc_job *job)
{
    gt_nvrtc_worker *idle = NULL;
    for (gt_nvrtc_worker *own = workers->items; own < workers->items + workers->count; own++) {
        if (own->is_busy && own->build == build)
            return true;
        idle = idle || own->is_busy ? idle : own;
    }
    if (!idle && workers->count < GT_MAX_JOBS)
        idle = &workers->items[workers->count++];
    if (!idle || (!idle->process.child && gt_worker_spawn(GT_NO_CAPTURE, &idle->process) != 0))
        return false;
    idle->build = build;
    idle->is_busy = gt_nvrtc_send_job(idle->process.socket, job);
    if (!idle->is_busy)
        gt_worker_kill(&idle->process);
    return idle->is_busy;
}

static gt_nvrtc_result result_of(gt_nvrtc_worker *worker)
{
    gt_nvrtc_result result = {0};
    worker->is_busy = false;
    if (gt_nvrtc_receive_result(worker->process.socket, &result))
        return result;
    /* SIGKILL says only that memory is short, here or in the system. */
    int status = gt_worker_kill(&worker->process);
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL &&
        asprintf(&result.log, "the compiler crashed: %s", strsignal(WTERMSIG(status))) < 0)
        result.log = NULL;
    return result;
}

bool gt_nvrtc_workers_collect(gt_nvrtc_workers *workers, int limit_ms, uint32_t *build,
                              gt_nvrtc_result *result)
{
    struct pollfd sockets[GT_MAX_JOBS];
    for (size_t i = 0; i < workers->count; i++) {
        const gt_nvrtc_worker *worker = &workers->items[i];
        sockets[i] = (struct pollfd){worker->is_busy ? worker->process.socket : -1, POLLIN, 0};
    }
    poll(sockets, workers->count, limit_ms);
    for (size_t i = 0; i < workers->count; i++) {
        if (!sockets[i].revents)
            continue;
        *build = workers->items[i].build;
        *result = result_of(&workers->items[i]);
        return true;
    }
    return false;
}

void gt_nvrtc_workers_stop(gt_nvrtc_workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        gt_worker_kill(&workers->items[i].process);
    *workers = (gt_nvrtc_workers){0};
}
