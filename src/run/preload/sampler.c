#include "run/preload/sampler.h"

#include "base/random.h"
#include "gpu/driver.h"

#include <math.h>

/* A sample costs several microseconds. So after the first few there is one for this much of GPU
 * time, and the gaps widen as samples add up. */
#define GPU_MS_FOR_EACH_SAMPLE 0.4
enum { FIRST_SAMPLES = 32, LONGEST_GAP = 128, MOST_WIDENING = 16 };

enum { LAUNCHES_IN_A_RUN = 4 };

/* The first launch also pays for setting the kernel up, so the second replaces it. */
static void add_time(gt_sampled_time *time, double ms, double weight)
{
    if (time->count++ == 1)
        time->weighted_ms = time->weight = 0;
    time->weighted_ms += ms * weight;
    time->weight += weight;
}

static void note(gt_launch_sampler *sampler, const gt_launch_sample *sample, double ms)
{
    gt_profile_row *row = sampler->row;
    if (!sample->is_run)
        add_time(sample->is_variant ? &row->variant : &row->original, ms, sample->weight);
    double other_ms = sampler->last_read_ms;
    if (sample->pair && sample->pair == sampler->last_read.pair &&
        sample->is_variant != sampler->last_read.is_variant && ms > 0 && other_ms > 0 &&
        row->gain_count < GT_CONFIRMING_PAIRS)
        row->gains[row->gain_count++] = sample->is_variant ? other_ms / ms : ms / other_ms;
    sampler->last_read = *sample;
    sampler->last_read_ms = ms;
}

/* The driver is called directly, since src/gpu would give a thread without a context a new one. */
static void read_ready(gt_launch_sampler *sampler)
{
    if (sampler->read == sampler->queued)
        return;
    /* Asking about an event would otherwise break another thread's capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    gt_driver.ThreadExchangeStreamCaptureMode(&mode);
    for (; sampler->read < sampler->queued; sampler->read++) {
        const gt_launch_sample *sample = &sampler->samples[sampler->read % GT_SAMPLES_IN_FLIGHT];
        CUresult result = gt_driver.EventQuery(sample->stop);
        if (result == CUDA_ERROR_NOT_READY)
            break;
        float ms;
        if (result == CUDA_SUCCESS &&
            gt_driver.EventElapsedTime(&ms, sample->start, sample->stop) == CUDA_SUCCESS)
            note(sampler, sample, ms);
    }
    gt_driver.ThreadExchangeStreamCaptureMode(&mode);
}

/* Gaps are random, so that they cannot fall in step with the program's own loops. */
static void schedule_next(gt_launch_sampler *sampler)
{
    const gt_profile_row *row = sampler->row;
    double ms = gt_mean_ms(row->variant.count ? &row->variant : &row->original);
    double gap = ms > 0 ? fmin(GPU_MS_FOR_EACH_SAMPLE / ms, LONGEST_GAP) : LONGEST_GAP;
    uint64_t widening = sampler->queued / FIRST_SAMPLES;
    gap *= (double)(widening < MOST_WIDENING ? widening : MOST_WIDENING);
    sampler->next_at = sampler->launches + (uint64_t)(2 * gap * gt_random_unit(&sampler->random));
}

/* The first pair starts with the variant, so that a kernel that is launched once is served. */
static void join_pair(gt_launch_sampler *sampler, gt_launch_sample *sample, bool *use_variant)
{
    sampler->is_pair_open = !sampler->is_pair_open;
    if (sampler->is_pair_open)
        sampler->pair_began_with_variant =
            sampler->pairs++ == 0 || gt_random_unit(&sampler->random) < 0.5;
    sample->pair = sampler->pairs;
    *use_variant = sampler->is_pair_open == sampler->pair_began_with_variant;
}

bool gt_sample_begin(gt_launch_sampler *sampler, cudaStream_t stream, gt_confirming confirming,
                     bool *use_variant)
{
    gt_launch_sample *sample = &sampler->samples[sampler->queued % GT_SAMPLES_IN_FLIGHT];
    if (sampler->launches_left) {
        *use_variant = *use_variant && sample->is_variant;
        return true;
    }
    bool is_confirming = confirming != GT_NOT_CONFIRMING && *use_variant &&
                         sampler->row->gain_count < GT_CONFIRMING_PAIRS;
    bool ends_pair = is_confirming && sampler->is_pair_open;
    if (++sampler->launches < sampler->next_at && !ends_pair)
        return false;
    read_ready(sampler);
    bool is_run = is_confirming && confirming == GT_CONFIRMING_RUNS;
    if (!is_run)
        schedule_next(sampler);
    size_t needed = is_confirming && !ends_pair ? 2 : 1;
    if (sampler->queued - sampler->read + needed > GT_SAMPLES_IN_FLIGHT)
        return false;
    if ((!sample->start && gt_gpu_event_create(&sample->start) != cudaSuccess) ||
        (!sample->stop && gt_gpu_event_create(&sample->stop) != cudaSuccess) ||
        gt_gpu_event_record(sample->start, stream) != cudaSuccess)
        return false;
    sample->weight = (double)(sampler->launches - sampler->launches_at_last);
    sample->pair = 0;
    sampler->launches_at_last = sampler->launches;
    if (is_confirming)
        join_pair(sampler, sample, use_variant);
    sample->is_variant = *use_variant;
    sample->is_run = is_run;
    sampler->launches_left = is_run ? LAUNCHES_IN_A_RUN : 1;
    return true;
}

void gt_sample_end(gt_launch_sampler *sampler, cudaStream_t stream, bool was_variant)
{
    gt_launch_sample *sample = &sampler->samples[sampler->queued % GT_SAMPLES_IN_FLIGHT];
    if (was_variant != sample->is_variant)
        sample->pair = 0;
    sample->is_variant = was_variant;
    if (--sampler->launches_left == 0)
        sampler->queued += gt_gpu_event_record(sample->stop, stream) == cudaSuccess;
}

void gt_sample_abandon(gt_launch_sampler *sampler)
{
    sampler->launches_left = 0;
}

void gt_sampler_flush(gt_launch_sampler *sampler)
{
    read_ready(sampler);
    sampler->read = sampler->queued;
    gt_sample_abandon(sampler);
    for (size_t i = 0; i < GT_SAMPLES_IN_FLIGHT; i++) {
        gt_gpu_event_destroy(sampler->samples[i].start);
        gt_gpu_event_destroy(sampler->samples[i].stop);
        sampler->samples[i].start = sampler->samples[i].stop = NULL;
    }
}
