#include "online/sampler.h"

#include "base/clock.h"
#include "base/random.h"

#include <stdlib.h>

/* Most of the share is earned launch by launch, and the rest may be saved up, so that any
 * BUDGET_WINDOW launches in a row stay within it. */
#define EARNED_PART 0.8
#define BUDGET_WINDOW 10000.0
#define LEAST_RESERVE 4.0 /* what an unknown candidate is expected to lose */
#define EVENT_PAIR_MS 0.004

#define GAIN_TO_SWITCH 0.9 /* before the race, only a clear lead changes the incumbent */
#define LINEAR_WEIGHT 1e-3 /* until sizes have varied, time is taken to grow in proportion */
enum {
    CANDIDATE_SHOT = 1,
    MAX_REFUSALS = 64,
    MAX_SPOILT = 16,
    MAX_NOISY_RACES = 6,
    LEAST_PATIENCE = 3
};

static gridtune_kernel *kernel_of(const gt_sampler *sampler)
{
    return sampler->kernel;
}

static const gt_shape *shape_of(gt_sampler *sampler, uint32_t candidate)
{
    gridtune_kernel *kernel = kernel_of(sampler);
    return gt_winners_keep(&kernel->winners, &kernel->space,
                           &sampler->problem.trials[candidate].config);
}

gridtune_status gt_sampler_create(gridtune_kernel *kernel, gt_entry *entry,
                                  const gridtune_call *call, const gridtune_config *served,
                                  gt_sampler **created)
{
    gt_sampler *sampler = *created = calloc(1, sizeof *sampler);
    if (!sampler)
        return gt_no_memory();
    const gt_settings *settings = &kernel->tuner->settings;
    pthread_mutex_init(&sampler->lock, NULL);
    sampler->kernel = kernel;
    sampler->entry = entry;
    sampler->started_ms = gt_now_ms();
    sampler->random = settings->seed;
    sampler->worst_loss = LEAST_RESERVE;
    gt_seeds seeds = {0};
    gt_store_loaded_seeds(kernel, &entry->key, &seeds);
    GT_TRY(gt_problem_of_kernel(&sampler->problem, kernel, call, &seeds, settings->effort));
    uint32_t candidate = gt_problem_find(&sampler->problem, 0, served);
    sampler->incumbent = candidate == GT_NO_CANDIDATE ? GT_BASELINE : candidate;
    sampler->incumbent_shape = shape_of(sampler, sampler->incumbent);
    return sampler->incumbent_shape ? GRIDTUNE_OK : gt_no_memory();
}

/* Events end with their context, and may then not even be destroyed. */
static void drop_events(gt_sampler *sampler)
{
    bool alive = sampler->context && sampler->context == gt_gpu_context_id();
    for (size_t p = 0; p < GT_PROBES; p++) {
        for (size_t s = 0; s < GT_SHOTS; s++) {
            gt_shot *shot = &sampler->probes[p].shots[s];
            if (alive) {
                gt_gpu_event_destroy(shot->start);
                gt_gpu_event_destroy(shot->stop);
            }
            shot->start = shot->stop = NULL;
        }
    }
    sampler->context = 0;
}

void gt_sampler_destroy(gt_sampler *sampler)
{
    if (!sampler)
        return;
    drop_events(sampler);
    gt_problem_free(&sampler->problem);
    free(sampler);
}

static gt_probe *probe_at(gt_sampler *sampler, size_t age)
{
    return &sampler->probes[(sampler->oldest + age) % GT_PROBES];
}

/* The candidate's time over the incumbent's at the same size and moment. */
static double ratio_of(gt_size_model *model, const gt_probe *probe, const double ms[GT_SHOTS])
{
    const gt_shot *shots = probe->shots;
    double dx = shots[2].log_size - shots[0].log_size, dy = log(ms[2] / ms[0]);
    model->sum_xx += dx * dx;
    model->sum_xy += dx * dy;
    double exponent = (model->sum_xy + LINEAR_WEIGHT) / (model->sum_xx + LINEAR_WEIGHT);
    double moment =
        (double)(shots[1].launch - shots[0].launch) / (double)(shots[2].launch - shots[0].launch);
    double larger_by = shots[1].log_size - (shots[0].log_size + moment * dx);
    return ms[1] / ms[0] / exp(moment * dy + fmin(fmax(exponent, 0), 4) * larger_by);
}

static void score(gt_sampler *sampler, const gt_probe *probe, const double ms[GT_SHOTS])
{
    double around_ms = sqrt(ms[0] * ms[2]), ratio = ratio_of(&sampler->sizes, probe, ms);
    /* A short kernel takes much less when no events surround it. */
    double untimed_ms = fmax(around_ms - EVENT_PAIR_MS, around_ms / 3);
    double loss = (fmax(ratio - 1, 0) * around_ms + GT_SHOTS * EVENT_PAIR_MS) / untimed_ms;
    sampler->credit -= loss;
    sampler->worst_loss = fmax(sampler->worst_loss, loss);
    if (sampler->incumbent_ms == 0)
        sampler->incumbent_ms = around_ms;
    gt_problem_note_tried(&sampler->problem, probe->candidate);
    gt_search_tell(sampler->problem.search, probe->candidate, ratio * sampler->incumbent_ms);
}

static bool has_ended(const gt_probe *probe)
{
    for (unsigned s = 0; s < probe->begun; s++)
        if (probe->shots[s].state == GT_SHOT_BEGUN)
            return false;
    return true;
}

typedef enum reading { ON_ITS_WAY, READ, SPOILT } reading;

static reading read_probe(gt_sampler *sampler, gt_probe *probe)
{
    if (probe->begun < GT_SHOTS || !has_ended(probe))
        return ON_ITS_WAY;
    /* What is being served has shown that it runs, so a failure is not its configuration's. */
    if (probe->shots[CANDIDATE_SHOT].state == GT_SHOT_FAILED &&
        probe->shots[0].state == GT_SHOT_ENDED && probe->candidate != sampler->incumbent &&
        probe->candidate != GT_BASELINE) {
        gt_problem_note_tried(&sampler->problem, probe->candidate);
        gt_problem_reject(&sampler->problem, probe->candidate, GT_TRIAL_LAUNCH_FAILED,
                          "it could not be launched");
        return READ;
    }
    double ms[GT_SHOTS] = {0};
    for (int s = GT_SHOTS - 1; s >= 0; s--) {
        gt_shot *shot = &probe->shots[s];
        if (shot->state == GT_SHOT_ENDED &&
            gt_gpu_elapsed(shot->start, shot->stop, &ms[s]) == cudaErrorNotReady)
            return ON_ITS_WAY;
        if (!(ms[s] > 0))
            return SPOILT;
    }
    score(sampler, probe, ms);
    return READ;
}

/* Takes back the probes on their way, so that they are made again. Another thread may still be
 * inside a shot, and then this has to wait. */
static bool rewind_probes(gt_sampler *sampler)
{
    for (size_t age = 0; age < sampler->in_flight; age++)
        if (!has_ended(probe_at(sampler, age)))
            return false;
    for (; sampler->in_flight > 0; sampler->in_flight--, sampler->batch_done--)
        sampler->credit += probe_at(sampler, sampler->in_flight - 1)->reserved;
    return true;
}

static void rest(gt_sampler *sampler)
{
    drop_events(sampler);
    sampler->entry->launches_unchecked = 0;
    sampler->entry->settled = true;
}

static void read_probes(gt_sampler *sampler)
{
    reading oldest = READ;
    while (sampler->in_flight > 0 && (oldest = read_probe(sampler, probe_at(sampler, 0))) == READ) {
        sampler->credit += probe_at(sampler, 0)->reserved;
        sampler->oldest++;
        sampler->in_flight--;
        sampler->spoilt_in_a_row = 0;
    }
    if (oldest == SPOILT && rewind_probes(sampler) && ++sampler->spoilt_in_a_row == MAX_SPOILT) {
        rest(sampler);
        gt_log(gt_kernel_logger(kernel_of(sampler)), GRIDTUNE_LOG_WARNING,
               "%s: online tuning stops, because its launches keep failing or cannot be timed",
               kernel_of(sampler)->identity.kernel);
    }
}

static void serve(gt_sampler *sampler, uint32_t candidate, gt_winner_state state)
{
    gridtune_kernel *kernel = kernel_of(sampler);
    const gt_shape *shape = shape_of(sampler, candidate);
    gt_finding finding = gt_problem_finding(&sampler->problem, candidate, state, false);
    if (!shape || gt_winners_offer(&kernel->winners, &kernel->space, &sampler->entry->key,
                                   &finding) != GRIDTUNE_OK)
        return;
    if (candidate != sampler->incumbent)
        sampler->incumbent_ms = finding.time_ms;
    sampler->incumbent = candidate;
    sampler->incumbent_shape = shape;
    sampler->finding = finding;
    sampler->unsaved = true;
}

static void settle(gt_sampler *sampler, gt_verdict verdict)
{
    gridtune_kernel *kernel = kernel_of(sampler);
    bool has_winner = sampler->finding.effort && sampler->finding.state == GT_FINAL;
    if (verdict.noisy && !has_winner)
        gt_winners_forget(&kernel->winners, &sampler->entry->key);
    if (verdict.winner != GT_NO_CANDIDATE && !(verdict.noisy && has_winner))
        serve(sampler, verdict.winner, verdict.noisy ? GT_NOISY : GT_FINAL);
    sampler->noisy_races = 0;
    rest(sampler);
    gt_config_text text;
    gt_log(gt_kernel_logger(kernel),
           verdict.noisy && !has_winner ? GRIDTUNE_LOG_WARNING : GRIDTUNE_LOG_INFO,
           "%s: online tuning settled on %s%s", kernel->identity.kernel,
           gt_config_write(&kernel->space, &sampler->incumbent_shape->config, &text),
           verdict.noisy ? ", because the timings are too noisy to separate the candidates" : "");
}

/* A race is measured against one incumbent throughout, so that its samples compare. */
static void ask(gt_sampler *sampler)
{
    gt_search *search = sampler->problem.search;
    uint32_t leader = gt_search_leader(search);
    if (!sampler->batch.racing && leader != GT_NO_CANDIDATE &&
        gt_search_summary(search, leader).median < GAIN_TO_SWITCH * sampler->incumbent_ms)
        serve(sampler, leader, GT_UNFINISHED);
    sampler->batch = gt_search_ask(search);
    sampler->batch_done = 0;
    if (sampler->batch.count > 0)
        return;
    /* These timings have no gate, so a busy spell on the host spoils a race. It may pass. */
    gt_verdict verdict = gt_search_verdict(search);
    if (verdict.noisy && ++sampler->noisy_races < MAX_NOISY_RACES)
        gt_sampler_resume(sampler);
    else
        settle(sampler, verdict);
}

/* The probe that this launch continues or starts, if any. */
static gt_probe *next_probe(gt_sampler *sampler, double most_credit)
{
    if (sampler->in_flight > 0 && probe_at(sampler, sampler->in_flight - 1)->begun < GT_SHOTS)
        return probe_at(sampler, sampler->in_flight - 1);
    if (sampler->batch_done == sampler->batch.count || sampler->in_flight == GT_PROBES)
        return NULL;
    uint32_t candidate = sampler->batch.candidates[sampler->batch_done];
    gt_summary known = gt_search_summary(sampler->problem.search, candidate);
    double loss = known.count ? known.median / sampler->incumbent_ms : sampler->worst_loss;
    double reserve = fmin(loss, most_credit);
    if (sampler->credit < reserve)
        return NULL;
    /* At random, so that probes do not fall in step with a rhythm of the program's. */
    if (gt_random_below(&sampler->random, 3) == 0)
        return NULL;
    gt_probe *probe = probe_at(sampler, sampler->in_flight++);
    probe->begun = 0;
    probe->candidate = candidate;
    probe->reserved = reserve;
    sampler->credit -= reserve;
    sampler->batch_done++;
    sampler->refusals = 0;
    return probe;
}

static bool start_shot(gt_shot *shot, const gridtune_call *call)
{
    return (shot->start || gt_gpu_event_create(&shot->start) == cudaSuccess) &&
           (shot->stop || gt_gpu_event_create(&shot->stop) == cudaSuccess) &&
           gt_gpu_event_record(shot->start, call->stream) == cudaSuccess;
}

static bool shoot(gt_sampler *sampler, gt_probe *probe, const gridtune_call *call,
                  gridtune_plan *plan)
{
    double log_size =
        log((double)call->extent[0] * (double)call->extent[1] * (double)call->extent[2]);
    if (probe->begun > 0 && log_size != probe->shots[0].log_size && probe->patience > 0) {
        probe->patience--;
        return false;
    }
    bool is_candidate = probe->begun == CANDIDATE_SHOT;
    const gt_shape *shape =
        is_candidate ? shape_of(sampler, probe->candidate) : sampler->incumbent_shape;
    plan->origin = GRIDTUNE_ORIGIN_TRIAL;
    bool is_legal =
        shape && gt_shape_plan(&kernel_of(sampler)->space, shape, call, plan) == GT_LEGAL;
    /* Another size in the bucket may suit it. */
    if (!is_legal && ++sampler->refusals < MAX_REFUSALS)
        return false;
    gt_shot *shot = &probe->shots[probe->begun++];
    shot->log_size = log_size;
    shot->launch = sampler->launches;
    probe->patience = LEAST_PATIENCE + gt_random_below(&sampler->random, LEAST_PATIENCE);
    bool started = is_legal && start_shot(shot, call);
    shot->state = started ? GT_SHOT_BEGUN : GT_SHOT_FAILED;
    plan->ticket = started ? shot : NULL;
    if (started)
        gt_gpu_range_begin(is_candidate ? "gridtune online trial" : "gridtune online reference");
    return started;
}

void gt_shot_end(gt_shot *shot, cudaStream_t stream, bool launched)
{
    gt_gpu_range_end();
    bool ended = launched && gt_gpu_event_record(shot->stop, stream) == cudaSuccess;
    shot->state = ended ? GT_SHOT_ENDED : GT_SHOT_FAILED;
}

/* After a device reset, the probes that were on their way are made again. */
static bool follow_context(gt_sampler *sampler)
{
    uint64_t context = gt_gpu_context_id();
    if (context == sampler->context)
        return true;
    if (!rewind_probes(sampler))
        return false;
    drop_events(sampler);
    sampler->context = context;
    return true;
}

void gt_sampler_resume(gt_sampler *sampler)
{
    if (sampler->batch.count == 0) {
        gt_search_recheck(sampler->problem.search);
        sampler->batch.racing = true;
    }
    sampler->spoilt_in_a_row = 0;
    sampler->entry->settled = false;
}

bool gt_sampler_begin(gt_sampler *sampler, const gridtune_call *call, gridtune_plan *plan)
{
    double share = kernel_of(sampler)->tuner->settings.online_share;
    double most_credit = (1 - EARNED_PART) * share * BUDGET_WINDOW;
    sampler->credit = fmin(sampler->credit + EARNED_PART * share, most_credit);

    sampler->launches++;
    if (!follow_context(sampler))
        return false;
    read_probes(sampler);
    if (sampler->entry->settled)
        return false;
    if (sampler->in_flight == 0 && sampler->batch_done == sampler->batch.count)
        ask(sampler);
    gt_probe *probe = next_probe(sampler, most_credit);
    return probe && shoot(sampler, probe, call, plan);
}
