#include "compile/jobs.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct run {
    gt_scratch *scratch;
    gt_heap *heap;
    const gt_job_limits *limits;
    const char **environment;
} run;

unsigned gt_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

static bool is_program(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return false;
    errno = EACCES;
    return S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

bool gt_find_tool(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/')) {
        snprintf(path, PATH_MAX, "%s", name);
        return is_program(path);
    }
    for (const char *folder = secure_getenv("PATH"); folder && *folder;) {
        size_t length = strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", (int)length, folder, name);
        if (length && is_program(path))
            return true;
        folder += length + (folder[length] == ':');
    }
    const char *home = secure_getenv("CUDA_HOME");
    snprintf(path, PATH_MAX, "%s/bin/%s", home && *home ? home : "/usr/local/cuda", name);
    return is_program(path);
}

static size_t list_length(const char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

static bool is_inherited(const char *variable)
{
    static const char *const withheld[] = {"TMPDIR=", "LD_PRELOAD=", "LD_AUDIT="};
    for (size_t i = 0; i < GT_COUNT(withheld); i++)
        if (strncmp(variable, withheld[i], strlen(withheld[i])) == 0)
            return false;
    return true;
}

/* TMPDIR is the scratch folder, so that a compiler that is killed leaves nothing behind. */
static gridtune_status make_environment(run *r)
{
    char tmpdir[sizeof "TMPDIR=" + sizeof r->scratch->folder];
    snprintf(tmpdir, sizeof tmpdir, "TMPDIR=%s", r->scratch->folder);
    size_t count = list_length((const char *const *)environ), kept = 0;
    r->environment = gt_heap_array(r->heap, count + 2, sizeof *r->environment);
    if (!r->environment)
        return gt_no_memory();
    for (size_t i = 0; i < count; i++)
        if (is_inherited(environ[i]))
            r->environment[kept++] = environ[i];
    r->environment[kept] = gt_heap_string(r->heap, tmpdir);
    return r->environment[kept] ? GRIDTUNE_OK : gt_no_memory();
}

static int spawn(const run *r, gt_job *job)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int error = ENOMEM;
    if (!posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&files, 1, job->log_path, O_WRONLY | O_CREAT, 0600) &&
        !posix_spawn_file_actions_adddup2(&files, 1, 2))
        error = gt_child_start(&job->child, job->argv[0], &files, (char *const *)job->argv,
                               (char *const *)r->environment);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static gridtune_status start(const run *r, gt_job *job)
{
    job->log_path = gt_scratch_path(r->scratch, r->heap, "log");
    if (!job->log_path)
        return gt_no_memory();
    job->started_ms = gt_now_ms();
    int error = spawn(r, job);
    if (!error)
        return GRIDTUNE_OK;
    return gt_fail(error == ENOMEM ? GRIDTUNE_ERROR_NO_MEMORY : GRIDTUNE_ERROR_INVALID,
                   "cannot start %s: %s", job->argv[0], strerror(error));
}

/* Returns whether it had succeeded. */
static bool stop(gt_job *job)
{
    bool has_succeeded = job->child && gt_child_end(job->child) == 0;
    job->child = NULL;
    return has_succeeded;
}

/* Gives a started job its state and log, if it has ended or run out of time. */
static gridtune_status collect(const run *r, gt_job *job)
{
    if (gt_child_has_ended(job->child)) {
        char *log;
        GT_TRY(gt_read_file(r->heap, job->log_path, &log, NULL));
        job->log = log;
        job->state = stop(job) ? GT_JOB_DONE : GT_JOB_FAILED;
    } else if (r->limits->limit_ms && gt_now_ms() - job->started_ms >= r->limits->limit_ms) {
        stop(job);
        char log[NAME_MAX + 64];
        snprintf(log, sizeof log, "error: %s was stopped after %g s\n", basename(job->argv[0]),
                 r->limits->limit_ms / 1e3);
        job->log = gt_heap_string(r->heap, log);
        if (!job->log)
            return gt_no_memory();
        job->state = GT_JOB_FAILED;
    }
    return GRIDTUNE_OK;
}

static gridtune_status run_all(const run *r, gt_job *jobs, size_t count)
{
    const gt_job_limits *limits = r->limits;
    size_t parallel = limits->parallel ? limits->parallel : gt_core_count();
    size_t started = 0, ended = 0;
    while (ended < count && !(limits->cancel && limits->cancel(limits->user))) {
        if (started < count && started - ended < parallel) {
            GT_TRY(start(r, &jobs[started++]));
            continue;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        for (size_t i = 0; i < started; i++) {
            if (jobs[i].state != GT_JOB_WAITING)
                continue;
            GT_TRY(collect(r, &jobs[i]));
            ended += jobs[i].state != GT_JOB_WAITING;
        }
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_jobs_run(gt_scratch *scratch, gt_heap *heap, const gt_job_limits *limits,
                            gt_job *jobs, size_t count)
{
    run r = {.scratch = scratch, .heap = heap, .limits = limits};
    GT_TRY(make_environment(&r));
    gridtune_status status = run_all(&r, jobs, count);
    for (size_t i = 0; i < count; i++)
        stop(&jobs[i]);
    return status;
}
