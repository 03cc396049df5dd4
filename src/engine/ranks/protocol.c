#include "engine/ranks/protocol.h"

#include "base/input.h"
#include "base/stats.h"
#include "engine/ranks/exchange.h"
#include "trial/device_lock.h"

#include <stdlib.h>

enum { PREPARE, SAMPLE, END };           /* the leader's messages */
enum { NOT_MEASURED = 0, FAULTED = -1 }; /* in place of a time */
enum {
    MAX_SHARED = 2048,    /* samples in one message */
    SHARED_PER_RANK = 64, /* so that a budget or a cancel is seen in good time */
    CALIBRATION_SAMPLES = 3
};

typedef struct assignment {
    int64_t candidate;
    gridtune_config config;
} assignment;

struct gt_group {
    gt_runner runner;
    gt_local_runner local;
    gridtune_team team;
    int leader;
    bool owns_gpu;
    size_t place, measurers; /* this rank's place among those that measure, and their number */
    double baseline_ms;      /* here; times travel as multiples of it, as GPUs and extents differ */
    gt_trial *trials;        /* by candidate: the loop's on the leader, else this rank's own */

    /* On a follower. */
    bool holds_lock, measures;
    gridtune_status failure; /* its first */
    char failure_text[GT_MESSAGE_SIZE];

    assignment assignments[MAX_SHARED];
    int64_t reports[MAX_SHARED];
};

static gridtune_status broadcast(const gt_group *group, void *bytes, size_t size)
{
    return gt_team_broadcast(&group->team, group->leader, bytes, size);
}

static gridtune_status announce(const gt_group *group, int64_t message, int64_t argument)
{
    return broadcast(group, (int64_t[]){message, argument}, 2 * sizeof(int64_t));
}

static gridtune_status count_measurers(gt_group *group, bool measures)
{
    gt_senders senders;
    GT_TRY(gt_team_find_senders(&group->team, measures, true, &senders));
    group->place = senders.below;
    group->measurers = senders.all;
    return GRIDTUNE_OK;
}

static gridtune_status run_here(gt_group *group, gt_task *task, gt_trial *const *trials,
                                size_t count, double *times_ms)
{
    return group->local.runner.run(&group->local.runner, task, trials, count, times_ms);
}

static gridtune_status calibrate(gt_group *group, gt_task *task)
{
    const gt_space *space = group->local.options->space;
    gt_trial baseline = gt_trial_of(space, &space->baseline);
    gt_trial *trials[CALIBRATION_SAMPLES];
    double times_ms[CALIBRATION_SAMPLES];
    for (int i = 0; i < CALIBRATION_SAMPLES; i++)
        trials[i] = &baseline;
    task->kind = GT_SAMPLE;
    GT_TRY(run_here(group, task, trials, CALIBRATION_SAMPLES, times_ms));
    group->baseline_ms = gt_summarize(times_ms, CALIBRATION_SAMPLES).median;
    if (baseline.outcome != GT_TRIAL_MEASURED)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the baseline cannot launch: %s",
                       baseline.reason ? baseline.reason : "");
    return GRIDTUNE_OK;
}

/* Samples this rank's share of the assignments, and fills in all the reports. */
static gridtune_status take_share(gt_group *group, gt_task *task, size_t count)
{
    gt_trial *share[SHARED_PER_RANK];
    double times_ms[SHARED_PER_RANK];
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        group->reports[i] = GT_NO_VALUE;
        if (!group->measures || i % group->measurers != group->place)
            continue;
        share[taken] = &group->trials[group->assignments[i].candidate];
        if (!share[taken]->space)
            *share[taken] = gt_trial_of(group->local.options->space, &group->assignments[i].config);
        taken++;
    }
    gridtune_status status = taken ? run_here(group, task, share, taken, times_ms) : GRIDTUNE_OK;
    for (size_t i = 0; i < taken; i++) {
        /* A positive double is a positive integer with the same bits. */
        double multiple = status == GRIDTUNE_OK ? times_ms[i] / group->baseline_ms : NOT_MEASURED;
        int64_t *report = &group->reports[group->place + i * group->measurers];
        memcpy(report, &multiple, sizeof *report);
        if (share[i]->outcome == GT_TRIAL_FAULTED)
            *report = FAULTED;
    }
    return status;
}

/* ---- On the leader ---- */

static gridtune_status prepare_all(gt_group *group, gt_task *task, gt_trial *baseline)
{
    group->trials = baseline;
    group->measures = true;
    GT_TRY(announce(group, PREPARE, task->candidate_count));
    gridtune_status calibrated = calibrate(group, task);
    GT_TRY(count_measurers(group, true));
    size_t limit = group->measurers * SHARED_PER_RANK;
    group->runner.shared_limit = group->measurers < 2 ? 0 : limit < MAX_SHARED ? limit : MAX_SHARED;
    return calibrated;
}

/* What another rank could not measure, for its extent or its own failure, is measured here. */
static gridtune_status read_report(gt_group *group, gt_task *task, gt_trial *trial, int64_t report,
                                   double *time_ms)
{
    if (report == FAULTED) {
        trial->outcome = GT_TRIAL_FAULTED;
        trial->reason = "it faulted on another rank";
    }
    if (report <= NOT_MEASURED)
        return run_here(group, task, &trial, 1, time_ms);
    memcpy(time_ms, &report, sizeof report);
    *time_ms *= group->baseline_ms;
    return GRIDTUNE_OK;
}

static gridtune_status share_out(gt_group *group, gt_task *task, gt_trial *const *trials,
                                 size_t count, double *times_ms)
{
    for (size_t i = 0; i < count; i++)
        group->assignments[i] = (assignment){trials[i] - group->trials, trials[i]->config};
    GT_TRY(announce(group, SAMPLE, (int64_t)count));
    GT_TRY(broadcast(group, group->assignments, count * sizeof(assignment)));
    gridtune_status sampled = take_share(group, task, count);
    GT_TRY(gt_team_exchange(&group->team, group->reports, count));
    GT_TRY(sampled);
    for (size_t i = 0; i < count; i++)
        GT_TRY(read_report(group, task, trials[i], group->reports[i], &times_ms[i]));
    return GRIDTUNE_OK;
}

static gridtune_status run(gt_runner *runner, gt_task *task, gt_trial *const *trials, size_t count,
                           double *times_ms)
{
    gt_group *group = (gt_group *)runner;
    if (task->kind == GT_SAMPLE && !task->racing && runner->shared_limit)
        return share_out(group, task, trials, count, times_ms);
    GT_TRY(run_here(group, task, trials, count, times_ms));
    return task->kind == GT_TAKE_REFERENCE ? prepare_all(group, task, trials[0]) : GRIDTUNE_OK;
}

static gridtune_status finish(gt_runner *runner, gridtune_status status)
{
    gt_runner *local = &((gt_group *)runner)->local.runner;
    return local->finish(local, status);
}

gt_runner *gt_group_runner(gt_group *group)
{
    return &group->runner;
}

static gridtune_status pass_answer(gt_group *group, gridtune_status status, void *answer,
                                   size_t size)
{
    if (status == GRIDTUNE_OK)
        return broadcast(group, answer, size);
    char message[GT_MESSAGE_SIZE] = "";
    strncpy(message, gridtune_last_error(), sizeof message - 1);
    GT_TRY(broadcast(group, message, sizeof message));
    if (group->leader == group->team.rank)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_TEAM, "rank %d, which leads this group, failed: %s",
                   group->leader, message);
}

gridtune_status gt_group_send_answer(gt_group *group, gridtune_status status, void *answer,
                                     size_t size)
{
    GT_TRY(announce(group, END, status));
    return pass_answer(group, status, answer, size);
}

/* ---- On the others ---- */

/* Puts the program's buffers back. From here on this rank only answers the exchanges. */
static void stop_measuring(gt_group *group, gridtune_status status)
{
    status = finish(&group->runner, status);
    free(group->trials);
    if (group->holds_lock)
        gt_device_unlock(group->local.options->device);
    group->trials = NULL;
    group->holds_lock = group->measures = false;
    if (status != GRIDTUNE_OK && group->failure == GRIDTUNE_OK) {
        group->failure = status;
        strncpy(group->failure_text, gridtune_last_error(), sizeof group->failure_text - 1);
    }
}

static gridtune_status prepare(gt_group *group, size_t candidate_count)
{
    if (!(group->trials = calloc(candidate_count, sizeof *group->trials)))
        return gt_no_memory();
    /* The thread that holds the lock may be leading a group that waits for this one's leader. */
    group->measures = group->holds_lock = gt_device_trylock(group->local.options->device);
    return group->measures ? calibrate(group, &(gt_task){0}) : GRIDTUNE_OK;
}

static gridtune_status answer_message(gt_group *group, int64_t message, size_t count)
{
    gridtune_status own = GRIDTUNE_OK;
    if (message == SAMPLE) {
        GT_TRY(broadcast(group, group->assignments, count * sizeof(assignment)));
        own = take_share(group, &(gt_task){.kind = GT_SAMPLE}, count);
    } else if (group->owns_gpu) {
        own = prepare(group, count);
    }
    if (own != GRIDTUNE_OK)
        stop_measuring(group, own);
    if (message == SAMPLE)
        return gt_team_exchange(&group->team, group->reports, count);
    return count_measurers(group, group->measures);
}

gridtune_status gt_group_follow(gt_group *group, gridtune_status *own, void *answer, size_t size)
{
    int64_t message[2];
    gridtune_status status;
    while ((status = broadcast(group, message, sizeof message)) == GRIDTUNE_OK &&
           message[0] != END &&
           (status = answer_message(group, message[0], (size_t)message[1])) == GRIDTUNE_OK)
        continue;
    stop_measuring(group, GRIDTUNE_OK);
    if (status == GRIDTUNE_OK)
        status = pass_answer(group, (gridtune_status)message[1], answer, size);
    *own = group->failure;
    if (*own == GRIDTUNE_OK)
        return status;
    gt_set_error("%s", group->failure_text);
    return status == GRIDTUNE_OK ? GRIDTUNE_OK : *own;
}

/* ---- On every rank ---- */

gridtune_status gt_group_new(const gridtune_team *team, gridtune_kernel *kernel,
                             const gridtune_call *call, gt_group **group)
{
    /* A rank that cannot run trials must not become the leader. */
    if (kernel->tuner->settings.mode != GRIDTUNE_MODE_CACHED)
        GT_TRY(gt_session_check(&kernel->trial_options, call));
    if (!(*group = calloc(1, sizeof **group)))
        return gt_no_memory();
    (*group)->runner = (gt_runner){.run = run, .finish = finish};
    (*group)->local = gt_local_runner_of(&kernel->trial_options, call);
    gt_copy_in(&(*group)->team, team);
    return GRIDTUNE_OK;
}

void gt_group_assign(gt_group *group, const gt_schedule *schedule)
{
    group->leader = schedule->leader;
    group->owns_gpu = schedule->owns_gpu;
}
