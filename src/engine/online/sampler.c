#include "engine/online/sampler.h"

#include "base/clock.h"
#include "base/random.h"

#include <stdlib.h>

/* Each launch adds this part of the share to the budget. The other part bounds how large the budget
 * can grow, so that any BUDGET_WINDOW launches in a row stay within the share. */
#define STEADY_PART 0.8
#define BUDGET_WINDOW 10000.0
#define LEAST_RESERVE 4.0 /* launches that a sample of an untimed candidate is expected to cost */
#define EVENT_PAIR_MS 0.004

#define GAIN_TO_SWITCH 0.9 /* before the race, only a clear lead changes the incumbent */
#define LINEAR_WEIGHT 1e-3 /* until sizes have varied, time is taken to grow in proportion */

/* A longer kernel hardly notices what the launch before it has left in the caches. */
#define LONGEST_WITH_LEAD_IN_MS 0.1

enum { BEFORE, LEAD_IN, CANDIDATE, LEAD_BACK, AFTER }; /* the launches of a sample */
enum { MAX_REFUSALS = 64, MAX_FAILURES = 16, MAX_NOISY_RACES = 6, LEAST_SKIPS = 3 };

static const gt_shape *shape_of(gt_sampler *sampler, uint32_t candidate)
{
    gridtune_kernel *kernel = sampler->kernel;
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
    sampler->largest_cost = LEAST_RESERVE;
    gt_problem_options options = {.effort = settings->effort, .is_online = true};
    gt_kernel_loaded_seeds(kernel, &entry->key, &options.seeds);
    GT_TRY(gt_problem_of_kernel(&sampler->problem, kernel, call, options));
    uint32_t candidate = gt_problem_find(&sampler->problem, 0, served);
    sampler->incumbent = candidate == GT_NO_CANDIDATE ? GT_BASELINE : candidate;
    sampler->incumbent_shape = shape_of(sampler, sampler->incumbent);
    return sampler->incumbent_shape ? GRIDTUNE_OK : gt_no_memory();
}

/* Events end with their context, and may then not even be destroyed. */
static void drop_events(gt_sampler *sampler)
{
    bool exist = gt_gpu_context_is_alive(&sampler->context);
    for (size_t s = 0; s < GT_MAX_PENDING_SAMPLES; s++) {
        for (size_t i = 0; i < GT_SAMPLE_LAUNCHES; i++) {
            gt_timed_launch *launch = &sampler->samples[s].launches[i];
            if (exist) {
                gt_gpu_event_destroy(launch->start);
                gt_gpu_event_destroy(launch->stop);
            }
            launch->start = launch->stop = NULL;
        }
    }
    sampler->context = (gt_gpu_context){0};
}

void gt_sampler_destroy(gt_sampler *sampler)
{
    if (!sampler)
        return;
    drop_events(sampler);
    gt_problem_free(&sampler->problem);
    free(sampler);
}

static void stop_sampling(gt_sampler *sampler)
{
    drop_events(sampler);
    gt_entry_settle(sampler->entry);
}

/* ---- Reading samples ------------------------------------------------------------------------- */

/* Place 0 is the oldest. */
static gt_sample *pending_sample(gt_sampler *sampler, size_t place)
{
    return &sampler->samples[(sampler->oldest + place) % GT_MAX_PENDING_SAMPLES];
}

/* The candidate's time over the incumbent's at the same size and moment. */
static double ratio_of(gt_size_model *model, const gt_sample *sample,
                       const double ms[GT_SAMPLE_LAUNCHES])
{
    const gt_timed_launch *before = &sample->launches[BEFORE], *after = &sample->launches[AFTER];
    const gt_timed_launch *candidate = &sample->launches[CANDIDATE];
    double dx = after->log_size - before->log_size, dy = log(ms[AFTER] / ms[BEFORE]);
    model->sum_xx += dx * dx;
    model->sum_xy += dx * dy;
    double exponent = (model->sum_xy + LINEAR_WEIGHT) / (model->sum_xx + LINEAR_WEIGHT);
    double moment =
        (double)(candidate->number - before->number) / (double)(after->number - before->number);
    double larger_by = candidate->log_size - (before->log_size + moment * dx);
    return ms[CANDIDATE] / ms[BEFORE] / exp(moment * dy + fmin(fmax(exponent, 0), 4) * larger_by);
}

static void record_sample(gt_sampler *sampler, const gt_sample *sample,
                          const double ms[GT_SAMPLE_LAUNCHES])
{
    double around_ms = sqrt(ms[BEFORE] * ms[AFTER]), ratio = ratio_of(&sampler->sizes, sample, ms);
    /* A short kernel takes much less when no events surround it. */
    double untimed_ms = fmax(around_ms - EVENT_PAIR_MS, around_ms / 3);
    double lost_ms = fmax(ratio - 1, 0) * around_ms, lead_ins_ms = lost_ms + 2 * EVENT_PAIR_MS;
    double cost = (lost_ms + 3 * EVENT_PAIR_MS + sample->leads_in * lead_ins_ms) / untimed_ms;
    sampler->budget -= cost;
    sampler->largest_cost = fmax(sampler->largest_cost, cost);
    if (sampler->incumbent_ms == 0)
        sampler->incumbent_ms = around_ms;
    gt_problem_note_tried(&sampler->problem, sample->candidate);
    gt_search_tell(sampler->problem.search, sample->candidate, ratio * sampler->incumbent_ms);
}

/* Whether a thread is between gt_sampler_begin and gt_timed_launch_end for it. */
static bool is_being_launched(const gt_sample *sample)
{
    for (unsigned i = 0; i < sample->begun && i < GT_SAMPLE_LAUNCHES; i += sample->leads_in ? 1 : 2)
        if (sample->launches[i].state == GT_LAUNCH_BEGUN)
            return true;
    return false;
}

/* The incumbent and the baseline are known to launch, so their failures have another cause. */
static bool candidate_cannot_launch(const gt_sampler *sampler, const gt_sample *sample)
{
    return sample->launches[CANDIDATE].state == GT_LAUNCH_FAILED &&
           sample->launches[BEFORE].state == GT_LAUNCH_QUEUED &&
           sample->candidate != sampler->incumbent && sample->candidate != GT_BASELINE;
}

typedef enum reading { NOT_READY, READ, FAILED } reading;

static reading read_sample(gt_sampler *sampler, gt_sample *sample)
{
    if (sample->begun < GT_SAMPLE_LAUNCHES || is_being_launched(sample))
        return NOT_READY;
    if (candidate_cannot_launch(sampler, sample)) {
        gt_problem_note_tried(&sampler->problem, sample->candidate);
        gt_problem_reject(&sampler->problem, sample->candidate, GT_TRIAL_LAUNCH_FAILED,
                          "it could not be launched");
        return READ;
    }
    double ms[GT_SAMPLE_LAUNCHES] = {0};
    for (int i = AFTER; i >= BEFORE; i -= sample->leads_in ? 1 : 2) {
        gt_timed_launch *launch = &sample->launches[i];
        if (launch->state != GT_LAUNCH_QUEUED)
            return FAILED;
        cudaError_t error = gt_gpu_event_query(launch->stop);
        if (error == cudaErrorNotReady)
            return NOT_READY;
        if (error != cudaSuccess ||
            gt_gpu_elapsed(launch->start, launch->stop, &ms[i]) != cudaSuccess || !(ms[i] > 0))
            return FAILED;
    }
    record_sample(sampler, sample, ms);
    return READ;
}

/* Their candidates are sampled again later. Does nothing, and gives false, while another thread is
 * launching one of them. */
static bool discard_pending_samples(gt_sampler *sampler)
{
    for (size_t place = 0; place < sampler->pending; place++)
        if (is_being_launched(pending_sample(sampler, place)))
            return false;
    for (; sampler->pending > 0; sampler->pending--, sampler->batch_begun--)
        sampler->budget += pending_sample(sampler, sampler->pending - 1)->reserved;
    return true;
}

static void read_samples(gt_sampler *sampler)
{
    reading oldest = READ;
    while (sampler->pending > 0 &&
           (oldest = read_sample(sampler, pending_sample(sampler, 0))) == READ) {
        sampler->budget += pending_sample(sampler, 0)->reserved;
        sampler->oldest++;
        sampler->pending--;
        sampler->failures_in_a_row = 0;
    }
    if (oldest == FAILED && discard_pending_samples(sampler) &&
        ++sampler->failures_in_a_row == MAX_FAILURES) {
        stop_sampling(sampler);
        gt_log(gt_kernel_logger(sampler->kernel), GRIDTUNE_LOG_WARNING,
               "%s: online tuning stops, because its launches keep failing or cannot be timed",
               sampler->kernel->identity.kernel);
    }
}

/* ---- Moving the search on -------------------------------------------------------------------- */

static void make_incumbent(gt_sampler *sampler, uint32_t candidate, gt_winner_state state)
{
    gridtune_kernel *kernel = sampler->kernel;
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

static bool has_final_winner(const gt_sampler *sampler)
{
    return sampler->finding.effort && sampler->finding.state == GT_FINAL;
}

static void finish_search(gt_sampler *sampler, gt_verdict verdict)
{
    gridtune_kernel *kernel = sampler->kernel;
    bool had_winner = has_final_winner(sampler);
    if (verdict.noisy && !had_winner)
        gt_winners_forget(&kernel->winners, &sampler->entry->key);
    if (verdict.winner != GT_NO_CANDIDATE && !(verdict.noisy && had_winner))
        make_incumbent(sampler, verdict.winner, verdict.noisy ? GT_NOISY : GT_FINAL);
    sampler->noisy_races = 0;
    stop_sampling(sampler);
    gt_config_text text;
    gt_log(gt_kernel_logger(kernel),
           verdict.noisy && !had_winner ? GRIDTUNE_LOG_WARNING : GRIDTUNE_LOG_INFO,
           "%s: online tuning settled on %s%s", kernel->identity.kernel,
           gt_config_write(&kernel->space, &sampler->incumbent_shape->config, &text),
           verdict.noisy ? ", because the timings are too noisy to separate the candidates" : "");
}

static void race_again(gt_sampler *sampler)
{
    gt_search_recheck(sampler->problem.search);
    sampler->batch.racing = true;
}

/* Once the program has changed its phase, no old sample can be trusted: the best candidate may be
 * one that was slow. So a new search starts from the winner, and knows only what cannot launch. */
static bool search_again(gt_sampler *sampler)
{
    gt_problem *problem = &sampler->problem;
    gt_search_problem layout = problem->layout;
    gt_search *search;
    sampler->previous_winner = sampler->incumbent;
    layout.seeds = &sampler->previous_winner;
    layout.seed_count = 1;
    layout.seed = gt_random(&sampler->random);
    if (gt_search_create(&layout, &search) != GRIDTUNE_OK)
        return false;
    for (uint32_t candidate = 0; candidate < problem->count; candidate++)
        if (problem->notes[candidate].rejected)
            gt_search_reject(search, candidate);
    gt_search_destroy(problem->search);
    problem->search = search;
    sampler->incumbent_ms = 0;
    return true;
}

void gt_sampler_recheck(gt_sampler *sampler)
{
    if (sampler->batch.count == 0 && !search_again(sampler))
        race_again(sampler);
    sampler->failures_in_a_row = 0;
    sampler->entry->settled = false;
}

/* A final winner stays until a recheck has ended. A race is measured against one incumbent
 * throughout, so that its samples compare. */
static void next_batch(gt_sampler *sampler)
{
    gt_search *search = sampler->problem.search;
    uint32_t leader = gt_search_leader(search);
    if (!has_final_winner(sampler) && !sampler->batch.racing && leader != GT_NO_CANDIDATE &&
        gt_search_summary(search, leader).median < GAIN_TO_SWITCH * sampler->incumbent_ms)
        make_incumbent(sampler, leader, GT_UNFINISHED);
    sampler->batch = gt_search_ask(search);
    sampler->batch_begun = 0;
    if (sampler->batch.count > 0)
        return;
    /* These timings have no gate, so a host that is busy for a while spoils a race. */
    gt_verdict verdict = gt_search_verdict(search);
    if (verdict.noisy && ++sampler->noisy_races < MAX_NOISY_RACES)
        race_again(sampler);
    else
        finish_search(sampler, verdict);
}

/* ---- Timing launches ------------------------------------------------------------------------- */

/* The sample that this launch continues or starts, if any. */
static gt_sample *next_sample(gt_sampler *sampler, double largest_budget)
{
    gt_sample *newest = sampler->pending ? pending_sample(sampler, sampler->pending - 1) : NULL;
    if (newest && newest->begun < GT_SAMPLE_LAUNCHES)
        return newest;
    if (sampler->batch_begun == sampler->batch.count || sampler->pending == GT_MAX_PENDING_SAMPLES)
        return NULL;
    uint32_t candidate = sampler->batch.candidates[sampler->batch_begun];
    gt_summary known = gt_search_summary(sampler->problem.search, candidate);
    double cost = known.count ? known.median / sampler->incumbent_ms : sampler->largest_cost;
    bool leads_in = sampler->incumbent_ms > 0 && sampler->incumbent_ms < LONGEST_WITH_LEAD_IN_MS;
    double reserve = fmin(known.count && leads_in ? 2 * cost : cost, largest_budget);
    if (sampler->budget < reserve)
        return NULL;
    /* At random, so that samples do not fall in step with a cycle of the program's. */
    if (gt_random_below(&sampler->random, 3) == 0)
        return NULL;
    gt_sample *sample = pending_sample(sampler, sampler->pending++);
    sample->begun = 0;
    sample->leads_in = leads_in;
    sample->candidate = candidate;
    sample->reserved = reserve;
    sampler->budget -= reserve;
    sampler->batch_begun++;
    sampler->refusals = 0;
    return sample;
}

static bool record_start(const gt_gpu_context *context, gt_timed_launch *launch,
                         cudaStream_t stream)
{
    return (launch->start || gt_gpu_event_create_in(context, &launch->start) == cudaSuccess) &&
           (launch->stop || gt_gpu_event_create_in(context, &launch->stop) == cudaSuccess) &&
           gt_gpu_event_record(launch->start, stream) == cudaSuccess;
}

static bool begin_launch(gt_sampler *sampler, gt_sample *sample, const gridtune_call *call,
                         gridtune_plan *plan)
{
    double log_size =
        log((double)call->extent[0] * (double)call->extent[1] * (double)call->extent[2]);
    if (sample->begun > 0 && log_size != sample->launches[BEFORE].log_size && sample->skips_left) {
        sample->skips_left--;
        return false;
    }
    bool is_candidate = sample->begun == LEAD_IN || sample->begun == CANDIDATE;
    const gt_shape *shape =
        is_candidate ? shape_of(sampler, sample->candidate) : sampler->incumbent_shape;
    plan->origin = GRIDTUNE_ORIGIN_TRIAL;
    bool is_legal = shape && gt_shape_plan(&sampler->kernel->space, shape, call, plan) == GT_LEGAL;
    /* It may be legal for another size in the bucket. */
    if (!is_legal && ++sampler->refusals < MAX_REFUSALS)
        return false;
    gt_timed_launch *launch = &sample->launches[sample->begun];
    sample->begun += sample->leads_in ? 1 : 2;
    launch->log_size = log_size;
    launch->number = sampler->launch_count;
    sample->skips_left = LEAST_SKIPS + gt_random_below(&sampler->random, LEAST_SKIPS);
    bool started = is_legal && record_start(&sampler->context, launch, call->stream);
    launch->state = started ? GT_LAUNCH_BEGUN : GT_LAUNCH_FAILED;
    plan->ticket = started ? launch : NULL;
    if (started)
        gt_gpu_range_begin(is_candidate ? "gridtune online trial" : "gridtune online reference");
    return started;
}

void gt_timed_launch_end(gt_timed_launch *launch, cudaStream_t stream, bool launched)
{
    gt_gpu_range_end();
    bool queued = launched && gt_gpu_event_record(launch->stop, stream) == cudaSuccess;
    launch->state = queued ? GT_LAUNCH_QUEUED : GT_LAUNCH_FAILED;
}

/* Events must be of the stream's context, which is another after a device reset. */
static bool follow_context(gt_sampler *sampler, cudaStream_t stream)
{
    gt_gpu_context context;
    if (gt_gpu_stream_context(stream, &context) != cudaSuccess)
        return false;
    if (context.id == sampler->context.id)
        return true;
    if (!discard_pending_samples(sampler))
        return false;
    drop_events(sampler);
    sampler->context = context;
    return true;
}

bool gt_sampler_begin(gt_sampler *sampler, const gridtune_call *call, gridtune_plan *plan)
{
    double share = sampler->kernel->tuner->settings.online_share;
    double largest_budget = (1 - STEADY_PART) * share * BUDGET_WINDOW;
    sampler->budget = fmin(sampler->budget + STEADY_PART * share, largest_budget);

    sampler->launch_count++;
    if (!follow_context(sampler, call->stream))
        return false;
    read_samples(sampler);
    if (sampler->entry->settled)
        return false;
    if (sampler->pending == 0 && sampler->batch_begun == sampler->batch.count)
        next_batch(sampler);
    gt_sample *sample = next_sample(sampler, largest_budget);
    return sample && begin_launch(sampler, sample, call, plan);
}
