#include "engine/offline.h"

#include "base/clock.h"
#include "engine/fault_filter.h"

/* Samples are taken in runs of about this long, between which a tune can be stopped. */
#define RUN_MS 2.0

/* A leader is verified at once if it is this far ahead of all that were: were it wrong, it would
 * draw the search after it. Smaller leads wait for the end. */
#define LEAD_TO_VERIFY 0.95

enum {
    RUN_SAMPLES = 32,
    CLOSE_RACE_ROUNDS = 4,    /* a race that outlasts these is worth sharper samples */
    CHECKS_AFTER_STOPPING = 4 /* before falling back on what is verified already */
};

typedef struct entrant_notes {
    bool tried, verified;
} entrant_notes;

typedef struct tuning {
    const gt_request *request;
    gt_answer *answer;
    gt_contest contest;
    gt_session *session;
    entrant_notes *notes;
    uint32_t best_verified;
    uint32_t checked;
    unsigned race_rounds;
    bool verifiable, stopped;
} tuning;

gridtune_result gt_answer_result(const gt_request *request, const gt_answer *answer)
{
    const gt_finding *finding = &answer->finding;
    return (gridtune_result){.struct_size = sizeof(gridtune_result),
                             .outcome = answer->outcome,
                             .verified = finding->verified,
                             .config = finding->config,
                             .time_ms = finding->time_ms,
                             .spread = finding->spread,
                             .baseline_ms = finding->baseline_ms,
                             .elapsed_ms = gt_now_ms() - request->started_ms,
                             .candidates = finding->candidates,
                             .tried = answer->tried,
                             .rejected = answer->rejected,
                             .launches = answer->launches};
}

static double median_of(const tuning *job, uint32_t entrant)
{
    gt_summary summary = gt_search_summary(job->contest.search, entrant);
    return summary.count ? summary.median : INFINITY;
}

static bool should_stop(tuning *job)
{
    const gridtune_tune_options *options = &job->request->options;
    if (!job->stopped && options->cancel && options->cancel(options->user))
        job->stopped = job->answer->cancelled = true;
    if (options->budget_ms > 0 && gt_now_ms() - job->request->started_ms >= options->budget_ms)
        job->stopped = true;
    return job->stopped;
}

static void report_progress(tuning *job)
{
    const gridtune_tune_options *options = &job->request->options;
    uint32_t leader = options->progress ? gt_search_leader(job->contest.search) : GT_NO_CANDIDATE;
    if (leader == GT_NO_CANDIDATE)
        return;
    gt_answer so_far = *job->answer;
    so_far.outcome = GRIDTUNE_OUTCOME_UNFINISHED;
    so_far.launches = gt_session_launches(job->session);
    so_far.finding = gt_contest_finding(&job->contest, leader, GT_UNFINISHED,
                                        job->verifiable && job->notes[leader].verified);
    gridtune_result result = gt_answer_result(job->request, &so_far);
    options->progress(options->user, &result);
}

/* The baseline ran for the reference, so if it fails now the cause is not its configuration. */
static gridtune_status reject(tuning *job, uint32_t entrant)
{
    const char *reason = job->contest.entrants[entrant].reason;
    if (entrant == GT_BASELINE)
        return gt_fail(GRIDTUNE_ERROR_CUDA, "the baseline cannot launch: %s", reason ? reason : "");
    if (job->best_verified == entrant)
        job->best_verified = GT_BASELINE;
    gt_search_reject(job->contest.search, entrant);
    return GRIDTUNE_OK;
}

static gridtune_status tell(tuning *job, uint32_t entrant, double time_ms)
{
    job->answer->tried += !job->notes[entrant].tried;
    job->notes[entrant].tried = true;
    if (job->contest.entrants[entrant].outcome != GT_TRIAL_MEASURED)
        return reject(job, entrant);
    gt_search_tell(job->contest.search, entrant, time_ms);
    return GRIDTUNE_OK;
}

/* Takes the first few of `entrants` on this GPU, and says how many. */
static gridtune_status sample_here(tuning *job, const uint32_t *entrants, size_t *count)
{
    gt_trial *subjects[RUN_SAMPLES] = {NULL};
    double times_ms[RUN_SAMPLES], expected_ms = 0;
    double unknown_ms = job->contest.entrants[GT_BASELINE].estimate_ms;
    size_t taken = 0;
    for (; taken < *count && taken < RUN_SAMPLES && expected_ms < RUN_MS; taken++) {
        subjects[taken] = &job->contest.entrants[entrants[taken]];
        double known_ms = subjects[taken]->estimate_ms;
        expected_ms += known_ms > 0 ? known_ms : unknown_ms > 0 ? unknown_ms : RUN_MS;
    }
    *count = taken;
    GT_TRY(gt_session_sample(job->session, subjects, taken, times_ms));
    for (size_t i = 0; i < taken; i++)
        GT_TRY(tell(job, entrants[i], times_ms[i]));
    return GRIDTUNE_OK;
}

static gridtune_status sample_with_crew(tuning *job, const uint32_t *entrants, size_t *count)
{
    const double *times_ms;
    GT_TRY(gt_crew_sample(job->request->crew, job->session, &job->contest, entrants, count,
                          &times_ms));
    for (size_t i = 0; i < *count; i++)
        GT_TRY(tell(job, entrants[i], times_ms[i]));
    return GRIDTUNE_OK;
}

/* The first run goes ahead whatever the budget, so that the baseline has a time. */
static gridtune_status run_batch(tuning *job, gt_search_batch batch)
{
    bool shared = gt_crew_can_help(job->request->crew) && !batch.racing;
    for (size_t done = 0, count; done < batch.count; done += count) {
        if (job->answer->tried > 0 && should_stop(job))
            break;
        count = batch.count - done;
        GT_TRY((shared ? sample_with_crew : sample_here)(job, batch.candidates + done, &count));
        report_progress(job);
    }
    return GRIDTUNE_OK;
}

/* Afterwards it is verified or rejected. */
static gridtune_status verify(tuning *job, uint32_t entrant)
{
    if (job->notes[entrant].verified)
        return GRIDTUNE_OK;
    job->checked++;
    GT_TRY(gt_session_verify(job->session, &job->contest.entrants[entrant]));
    if (job->contest.entrants[entrant].outcome != GT_TRIAL_MEASURED)
        return reject(job, entrant);
    job->notes[entrant].verified = true;
    if (median_of(job, entrant) < median_of(job, job->best_verified))
        job->best_verified = entrant;
    return GRIDTUNE_OK;
}

static gridtune_status verify_leaders(tuning *job)
{
    while (!should_stop(job)) {
        uint32_t leader = gt_search_leader(job->contest.search);
        if (leader == GT_NO_CANDIDATE || job->notes[leader].verified ||
            median_of(job, leader) > LEAD_TO_VERIFY * median_of(job, job->best_verified))
            break;
        GT_TRY(verify(job, leader));
    }
    return GRIDTUNE_OK;
}

static gridtune_status run_search(tuning *job)
{
    while (!job->stopped) {
        gt_search_batch batch = gt_search_ask(job->contest.search);
        if (batch.count == 0)
            break;
        job->race_rounds = batch.racing ? job->race_rounds + 1 : 0;
        gt_session_lengthen_spans(job->session, job->race_rounds > CLOSE_RACE_ROUNDS);
        GT_TRY(run_batch(job, batch));
        GT_TRY(verify_leaders(job));
    }
    return GRIDTUNE_OK;
}

/* A winner that fails its check sends the search on. */
static gridtune_status find_winner(tuning *job, gt_verdict *verdict)
{
    for (unsigned late_checks = 0; late_checks < CHECKS_AFTER_STOPPING;
         late_checks += job->stopped) {
        GT_TRY(run_search(job));
        *verdict = gt_search_verdict(job->contest.search);
        if (verdict->winner == GT_NO_CANDIDATE)
            break;
        GT_TRY(verify(job, verdict->winner));
        if (job->contest.entrants[verdict->winner].outcome == GT_TRIAL_MEASURED)
            return GRIDTUNE_OK;
    }
    *verdict = (gt_verdict){.winner = job->best_verified};
    return GRIDTUNE_OK;
}

/* What this search has shown of the winner that the key had before it. */
static gt_bearing bearing_on_known(const tuning *job, uint32_t winner, gt_winner_state state)
{
    gt_finding known = gt_winners_finding(&job->request->kernel->winners, &job->request->key, NULL);
    uint32_t entrant =
        known.effort ? gt_contest_find(&job->contest, &known.config) : GT_NO_CANDIDATE;
    if (entrant == GT_NO_CANDIDATE || entrant == GT_BASELINE || entrant == winner)
        return GT_REPLACE_IF_BETTER;
    if (job->contest.entrants[entrant].outcome != GT_TRIAL_MEASURED)
        return GT_REPLACE;
    bool has_lost = job->notes[entrant].tried && median_of(job, winner) < median_of(job, entrant);
    return state == GT_FINAL || has_lost ? GT_REPLACE_IF_BETTER : GT_KEEP;
}

static void conclude(tuning *job, gt_verdict verdict)
{
    static const gridtune_outcome outcomes[] = {[GT_FINAL] = GRIDTUNE_OUTCOME_TUNED,
                                                [GT_UNFINISHED] = GRIDTUNE_OUTCOME_UNFINISHED,
                                                [GT_NOISY] = GRIDTUNE_OUTCOME_NOISY};
    gt_answer *answer = job->answer;
    gt_winner_state state = job->stopped ? GT_UNFINISHED : verdict.noisy ? GT_NOISY : GT_FINAL;
    answer->outcome = outcomes[state];
    answer->bearing = bearing_on_known(job, verdict.winner, state);
    answer->finding = gt_contest_finding(&job->contest, verdict.winner, state, job->verifiable);
    answer->launches = gt_session_launches(job->session);
    for (uint32_t i = 0; i < job->contest.problem.candidate_count; i++)
        answer->rejected += job->contest.entrants[i].outcome != GT_TRIAL_MEASURED;
    gt_advise_on_wrong(&job->contest, job->checked);
}

static gridtune_status compete(tuning *job)
{
    const gt_request *request = job->request;
    GT_TRY(gt_contest_open(&job->contest, request->kernel, request->call, &request->seeds,
                           request->options.effort));
    job->notes =
        gt_heap_array(&job->contest.heap, job->contest.problem.candidate_count, sizeof *job->notes);
    if (!job->notes)
        return gt_no_memory();
    GT_TRY(gt_session_open(&request->kernel->trial_options, request->call, &job->session));
    GT_TRY(gt_session_take_reference(job->session, &job->verifiable));
    job->notes[GT_BASELINE].verified = true;
    if (request->crew)
        GT_TRY(gt_crew_muster(request->crew, job->session, &job->contest));
    gt_verdict verdict;
    GT_TRY(find_winner(job, &verdict));
    conclude(job, verdict);
    return GRIDTUNE_OK;
}

static void remember_faults(tuning *job)
{
    for (uint32_t i = GT_BASELINE + 1; job->session && i < job->contest.problem.candidate_count;
         i++) {
        const gt_trial *entrant = &job->contest.entrants[i];
        if (entrant->outcome == GT_TRIAL_FAULTED)
            gt_store_put_fault(job->request->kernel, &entrant->config,
                               entrant->reason ? entrant->reason : "it faulted");
    }
}

gridtune_status gt_job_run(const gt_request *request, gt_answer *answer)
{
    *answer = (gt_answer){0};
    tuning job = {.request = request, .answer = answer, .best_verified = GT_BASELINE};
    gridtune_status status = compete(&job);
    remember_faults(&job);

    /* The record is made while the session still holds the reasons, and written once the program's
     * data is back. */
    gt_winner_record record;
    bool stores = status == GRIDTUNE_OK && answer->bearing != GT_KEEP &&
                  gt_store_is_writable(request->kernel);
    if (stores)
        status = gt_contest_record(&job.contest, &answer->finding,
                                   gt_now_ms() - request->started_ms, &job.contest.heap, &record);
    status = gt_session_close(job.session, status);
    if (stores && status == GRIDTUNE_OK)
        status = gt_store_put_winner(request->kernel, &record, answer->bearing == GT_REPLACE);
    gt_contest_free(&job.contest);
    return status;
}
