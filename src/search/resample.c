#include "search/resample.h"

#include <math.h>
#include <string.h>

#define FIRST_BATCH 2
#define LEAST_BATCH 6

/* In log time: the change that starts the resamples, and the one that keeps them going. */
#define MOVED 0.025
#define STILL_MOVED 0.01

/* The median change in log time over the last batch. */
static double last_change(const gt_resample *resample, const gt_history *history)
{
    double changes[GT_RESAMPLE_MAX_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < resample->last_count; i++) {
        const gt_record *record = &history->records[resample->last[i]];
        if (gt_record_is_timed(record))
            changes[count++] =
                log(gt_record_sample(record, 0)) - history->drift - resample->before[i];
    }
    return gt_summarize(changes, count).median;
}

/* The history's drift, brought up to date from the reference. */
static double measure_drift(gt_resample *resample, const gt_history *history)
{
    const gt_record *reference = &history->records[resample->reference];
    if (!gt_record_is_timed(reference))
        return history->drift;
    double samples[GT_KEPT_SAMPLES];
    memcpy(samples, reference->samples, sizeof samples);
    double level = log(gt_summarize(samples, gt_record_kept(reference)).median);
    if (resample->batches == 2)
        resample->reference_first = level - history->drift;
    return level - resample->reference_first;
}

static void judge_first_batch(gt_resample *resample, const gt_history *history)
{
    double change = last_change(resample, history);
    resample->settled = fabs(change) < MOVED;
    resample->direction = copysign(1, change);
    resample->reference = resample->last[0];
    resample->place = 0; /* the other one goes again, beside the reference */
}

static void judge_later_batch(gt_resample *resample, gt_history *history)
{
    history->drift = measure_drift(resample, history);
    double change = last_change(resample, history);
    resample->settled = resample->direction * change < STILL_MOVED;
    if (resample->settled && resample->batches == 2)
        return; /* it was noise that moved, so the first samples are as good as these */
    gt_history_keep_latest(history, resample->reference);
    for (size_t i = 0; i < resample->last_count; i++)
        gt_history_keep_latest(history, resample->last[i]);
}

static size_t list_contenders(gt_resample *resample, const gt_history *history, size_t most)
{
    double reach = gt_history_best_log_time(history) + GT_CLOCK_RAMP;
    size_t count = 0;
    while (count < most && count < GT_RESAMPLE_MAX_BATCH &&
           resample->place < history->asked_count) {
        uint32_t candidate = history->asked[resample->place++];
        bool is_reference = resample->batches && candidate == resample->reference;
        if (!is_reference && history->records[candidate].log_time < reach) {
            resample->before[count] = history->records[candidate].log_time;
            resample->last[count++] = candidate;
        }
    }
    return count;
}

size_t gt_resample_next(gt_resample *resample, gt_history *history, uint32_t *batch)
{
    if (resample->settled || !history->timed)
        return 0;
    if (resample->batches == 1)
        judge_first_batch(resample, history);
    else if (resample->batches > 1)
        judge_later_batch(resample, history);

    size_t most = resample->batches ? LEAST_BATCH + history->asked_count / 32 : FIRST_BATCH;
    resample->last_count = resample->settled ? 0 : list_contenders(resample, history, most);
    resample->settled = resample->last_count == 0;
    if (resample->settled)
        return 0;
    bool has_reference = resample->batches++ && !history->records[resample->reference].rejected;
    memcpy(batch + has_reference, resample->last, resample->last_count * sizeof *batch);
    if (has_reference)
        batch[0] = batch[resample->last_count + 1] = resample->reference;
    return resample->last_count + 2 * (size_t)has_reference;
}
