#include "ranks/protocol.h"

#include "base/input.h"
#include "ranks/exchange.h"
#include "trial/device_lock.h"

#include <stdlib.h>

enum { MUSTER, SAMPLE, DISMISS };        /* orders */
enum { NOT_MEASURED = 0, FAULTED = -1 }; /* in place of a time */
enum {
    MAX_ROUND = 2048,    /* samples that one order shares out */
    ROUND_PER_RANK = 64, /* so that a budget or a cancel is seen in good time */
    CALIBRATION_SAMPLES = 3
};

typedef struct task {
    int64_t entrant;
    gridtune_config config;
} task;

struct gt_crew {
    gridtune_team team;
    gridtune_kernel *kernel;
    const gridtune_call *call;
    int leader;
    bool owns_gpu;
    size_t hand, hands;      /* this rank's place among those that measure, and their number */
    double baseline_ms;      /* here; times travel as multiples of it, as GPUs and extents differ */
    gridtune_status trouble; /* a follower's first failure */
    char trouble_text[GT_MESSAGE_SIZE];

    /* A follower's own. */
    gt_session *session;
    gt_trial *trials;
    bool has_turn;

    task tasks[MAX_ROUND];
    int64_t reports[MAX_ROUND];
    double times_ms[MAX_ROUND];
};

gridtune_status gt_crew_new(const gridtune_team *team, gridtune_kernel *kernel,
                            const gridtune_call *call, gt_crew **crew)
{
    /* A rank that cannot run trials must not become the leader. */
    if (kernel->tuner->settings.mode != GRIDTUNE_MODE_CACHED)
        GT_TRY(gt_session_check(&kernel->trial_options, call));
    if (!(*crew = calloc(1, sizeof **crew)))
        return gt_no_memory();
    gt_copy_in(&(*crew)->team, team);
    (*crew)->kernel = kernel;
    (*crew)->call = call;
    return GRIDTUNE_OK;
}

void gt_crew_assign(gt_crew *crew, const gt_schedule *schedule)
{
    crew->leader = schedule->leader;
    crew->owns_gpu = schedule->owns_gpu;
}

void gt_crew_free(gt_crew *crew)
{
    free(crew);
}

bool gt_crew_can_help(const gt_crew *crew)
{
    return crew && crew->hands > 1;
}

static gridtune_status broadcast(const gt_crew *crew, void *bytes, size_t size)
{
    return gt_team_broadcast(&crew->team, crew->leader, bytes, size);
}

static gridtune_status count_hands(gt_crew *crew, bool measures)
{
    gt_roll hands;
    GT_TRY(gt_team_roll_call(&crew->team, measures, true, &hands));
    crew->hand = hands.below;
    crew->hands = hands.all;
    return GRIDTUNE_OK;
}

static gridtune_status calibrate(gt_crew *crew, gt_session *session)
{
    gt_trial baseline = gt_trial_of(&crew->kernel->space, &crew->kernel->space.baseline);
    gt_trial *trials[CALIBRATION_SAMPLES];
    double times_ms[CALIBRATION_SAMPLES];
    for (int i = 0; i < CALIBRATION_SAMPLES; i++)
        trials[i] = &baseline;
    GT_TRY(gt_session_sample(session, trials, CALIBRATION_SAMPLES, times_ms));
    crew->baseline_ms = gt_summarize(times_ms, CALIBRATION_SAMPLES).median;
    if (baseline.outcome != GT_TRIAL_MEASURED)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the baseline cannot launch: %s",
                       baseline.reason ? baseline.reason : "");
    return GRIDTUNE_OK;
}

static gridtune_status give_order(gt_crew *crew, int64_t order, int64_t argument)
{
    return broadcast(crew, (int64_t[]){order, argument}, 2 * sizeof(int64_t));
}

gridtune_status gt_crew_muster(gt_crew *crew, gt_session *session, gt_contest *contest)
{
    GT_TRY(give_order(crew, MUSTER, contest->problem.candidate_count));
    gridtune_status calibrated = calibrate(crew, session);
    GT_TRY(count_hands(crew, true));
    return calibrated;
}

/* Samples this rank's share of the tasks, and fills in all the reports. */
static gridtune_status take_share(gt_crew *crew, gt_session *session, gt_trial *all, size_t count)
{
    gt_trial *share[ROUND_PER_RANK];
    double times_ms[ROUND_PER_RANK];
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        crew->reports[i] = GT_SILENT;
        if (!session || i % crew->hands != crew->hand)
            continue;
        share[taken] = &all[crew->tasks[i].entrant];
        if (!share[taken]->space)
            *share[taken] = gt_trial_of(&crew->kernel->space, &crew->tasks[i].config);
        taken++;
    }
    gridtune_status status =
        taken ? gt_session_sample(session, share, taken, times_ms) : GRIDTUNE_OK;
    for (size_t i = 0; i < taken; i++) {
        /* A positive double is a positive integer with the same bits. */
        double multiple = status == GRIDTUNE_OK ? times_ms[i] / crew->baseline_ms : NOT_MEASURED;
        int64_t *report = &crew->reports[crew->hand + i * crew->hands];
        memcpy(report, &multiple, sizeof *report);
        if (share[i]->outcome == GT_TRIAL_FAULTED)
            *report = FAULTED;
    }
    return status;
}

/* What another rank could not measure, for its extent or its own failure, is measured here. */
static gridtune_status read_report(gt_crew *crew, gt_session *session, gt_trial *trial,
                                   size_t index)
{
    int64_t report = crew->reports[index];
    if (report == FAULTED) {
        trial->outcome = GT_TRIAL_FAULTED;
        trial->reason = "it faulted on another rank";
    }
    if (report <= NOT_MEASURED)
        return gt_session_sample(session, &trial, 1, &crew->times_ms[index]);
    memcpy(&crew->times_ms[index], &report, sizeof report);
    crew->times_ms[index] *= crew->baseline_ms;
    return GRIDTUNE_OK;
}

gridtune_status gt_crew_sample(gt_crew *crew, gt_session *session, gt_contest *contest,
                               const uint32_t *entrants, size_t *count, const double **times_ms)
{
    size_t most =
        crew->hands * ROUND_PER_RANK < MAX_ROUND ? crew->hands * ROUND_PER_RANK : MAX_ROUND;
    *count = *count < most ? *count : most;
    *times_ms = crew->times_ms;
    for (size_t i = 0; i < *count; i++)
        crew->tasks[i] = (task){entrants[i], contest->entrants[entrants[i]].config};
    GT_TRY(give_order(crew, SAMPLE, (int64_t)*count));
    GT_TRY(broadcast(crew, crew->tasks, *count * sizeof(task)));
    gridtune_status sampled = take_share(crew, session, contest->entrants, *count);
    GT_TRY(gt_team_exchange(&crew->team, crew->reports, *count));
    GT_TRY(sampled);
    for (size_t i = 0; i < *count; i++)
        GT_TRY(read_report(crew, session, &contest->entrants[entrants[i]], i));
    return GRIDTUNE_OK;
}

static gridtune_status pass_answer(gt_crew *crew, gridtune_status status, void *answer, size_t size)
{
    if (status == GRIDTUNE_OK)
        return broadcast(crew, answer, size);
    char message[GT_MESSAGE_SIZE] = "";
    strncpy(message, gridtune_last_error(), sizeof message - 1);
    GT_TRY(broadcast(crew, message, sizeof message));
    if (crew->leader == crew->team.rank)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_TEAM, "rank %d, which leads this group, failed: %s", crew->leader,
                   message);
}

gridtune_status gt_crew_dismiss(gt_crew *crew, gridtune_status status, void *answer, size_t size)
{
    GT_TRY(give_order(crew, DISMISS, status));
    return pass_answer(crew, status, answer, size);
}

/* Puts the program's buffers back. From here on this rank only answers the exchanges. */
static void stand_down(gt_crew *crew, gridtune_status status)
{
    status = gt_session_close(crew->session, status);
    crew->session = NULL;
    free(crew->trials);
    crew->trials = NULL;
    if (crew->has_turn)
        gt_device_unlock(crew->kernel->device->ordinal);
    crew->has_turn = false;
    if (status != GRIDTUNE_OK && crew->trouble == GRIDTUNE_OK) {
        crew->trouble = status;
        strncpy(crew->trouble_text, gridtune_last_error(), sizeof crew->trouble_text - 1);
    }
}

static gridtune_status get_ready(gt_crew *crew, size_t entrant_count)
{
    if (!(crew->trials = calloc(entrant_count, sizeof *crew->trials)))
        return gt_no_memory();
    /* The thread that has the turn may be leading a crew that waits for this one's leader. */
    if (!(crew->has_turn = gt_device_trylock(crew->kernel->device->ordinal)))
        return GRIDTUNE_OK;
    GT_TRY(gt_session_open(&crew->kernel->trial_options, crew->call, &crew->session));
    return calibrate(crew, crew->session);
}

static gridtune_status obey(gt_crew *crew, int64_t order, size_t count)
{
    gridtune_status own = GRIDTUNE_OK;
    if (order == SAMPLE) {
        GT_TRY(broadcast(crew, crew->tasks, count * sizeof(task)));
        own = take_share(crew, crew->session, crew->trials, count);
    } else if (crew->owns_gpu) {
        own = get_ready(crew, count);
    }
    if (own != GRIDTUNE_OK)
        stand_down(crew, own);
    if (order == SAMPLE)
        return gt_team_exchange(&crew->team, crew->reports, count);
    return count_hands(crew, crew->session != NULL);
}

gridtune_status gt_crew_work(gt_crew *crew, gridtune_status *own, void *answer, size_t size)
{
    int64_t order[2];
    gridtune_status status;
    while ((status = broadcast(crew, order, sizeof order)) == GRIDTUNE_OK && order[0] != DISMISS &&
           (status = obey(crew, order[0], (size_t)order[1])) == GRIDTUNE_OK)
        continue;
    stand_down(crew, GRIDTUNE_OK);
    if (status == GRIDTUNE_OK)
        status = pass_answer(crew, (gridtune_status)order[1], answer, size);
    *own = crew->trouble;
    if (*own == GRIDTUNE_OK)
        return status;
    gt_set_error("%s", crew->trouble_text);
    return status == GRIDTUNE_OK ? GRIDTUNE_OK : *own;
}
