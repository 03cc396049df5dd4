#include "run/job.h"

#include "base/clock.h"
#include "run/profile.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

struct gt_tune_job {
    gt_derivation given, own;
    gt_device device;
    gt_run_path path;
    gt_launch_facts facts;
    double deadline_ms, budget_ms;
    pthread_t thread;
    sem_t turn;
    atomic_bool is_abandoned;

    gridtune_status status;
    char error[GT_MESSAGE_SIZE];
    gt_contents found;
};

/* A budget of 0 would be no limit. */
static double left_ms(const gt_tune_job *job)
{
    return fmax(job->deadline_ms - gt_now_ms(), 1);
}

static int cancel(void *user)
{
    const gt_tune_job *job = user;
    return job->is_abandoned || job->given.cancel(job->given.user);
}

static void progress(void *user, const gt_loop *loop)
{
    const gt_tune_job *job = user;
    job->given.progress(job->given.user, loop);
}

static double await_turn(void *user)
{
    gt_tune_job *job = user;
    TEMP_FAILURE_RETRY(sem_wait(&job->turn));
    return job->is_abandoned ? 0 : fmin(job->budget_ms, left_ms(job));
}

static void *work(void *user)
{
    gt_tune_job *job = user;
    job->status = gt_capture_file_update(job->path.text, &job->facts);
    if (job->status == GRIDTUNE_OK)
        job->status = gt_derive(&job->own, &job->found);
    snprintf(job->error, sizeof job->error, "%s", gridtune_last_error());
    return NULL;
}

gt_tune_job *gt_job_start(const gt_derivation *derivation, const gt_launch_facts *facts,
                          double deadline_ms)
{
    gt_tune_job *job = malloc(sizeof *job);
    if (!job)
        return NULL;
    *job = (gt_tune_job){.given = *derivation,
                         .own = *derivation,
                         .device = *derivation->device,
                         .facts = *facts,
                         .deadline_ms = deadline_ms};
    snprintf(job->path.text, sizeof job->path.text, "%s", derivation->path);
    job->own.device = &job->device;
    job->own.path = job->path.text;
    job->own.budget_ms = isfinite(deadline_ms) ? left_ms(job) : 0;
    job->own.cancel = cancel;
    job->own.progress = derivation->progress ? progress : NULL;
    job->own.await_turn = await_turn;
    job->own.user = job;
    sem_init(&job->turn, 0, 0);
    if (pthread_create(&job->thread, NULL, work, job) == 0)
        return job;
    free(job);
    return NULL;
}

gridtune_status gt_job_finish(gt_tune_job *job, double budget_ms, gt_contents *found)
{
    if (!job)
        return gt_no_memory();
    job->budget_ms = budget_ms;
    sem_post(&job->turn);
    pthread_join(job->thread, NULL);
    gridtune_status status =
        job->status == GRIDTUNE_OK ? GRIDTUNE_OK : gt_fail(job->status, "%s", job->error);
    gt_contents_free(found);
    *found = job->found;
    sem_destroy(&job->turn);
    free(job);
    return status;
}

void gt_job_abandon(gt_tune_job *job)
{
    gt_contents found = {0};
    if (!job)
        return;
    job->is_abandoned = true;
    gt_job_finish(job, 0, &found);
    gt_contents_free(&found);
}
