#include "search/retake.h"

#include <math.h>
#include <string.h>

#define FIRST_BATCH 2
#define LEAST_BATCH 6

/* In log time: the change that starts the retakes, and the one that keeps them going. */
#define MOVED 0.025
#define STILL_MOVED 0.01

/* The median change in log time over the last batch. */
static double last_change(const gt_retake *retake, const gt_ledger *ledger)
{
    double changes[GT_RETAKE_MAX_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < retake->last_count; i++) {
        const gt_record *record = &ledger->records[retake->last[i]];
        if (gt_record_is_timed(record))
            changes[count++] = log(gt_record_sample(record, 0)) - ledger->drift - retake->before[i];
    }
    return gt_summarize(changes, count).median;
}

/* The ledger's drift, brought up to date from the anchor. */
static double measure_drift(gt_retake *retake, const gt_ledger *ledger)
{
    const gt_record *anchor = &ledger->records[retake->anchor];
    if (!gt_record_is_timed(anchor))
        return ledger->drift;
    double samples[GT_KEPT_SAMPLES];
    memcpy(samples, anchor->samples, sizeof samples);
    double level = log(gt_summarize(samples, gt_record_kept(anchor)).median);
    if (retake->batches == 2)
        retake->anchor_first = level - ledger->drift;
    return level - retake->anchor_first;
}

static void judge_first_batch(gt_retake *retake, const gt_ledger *ledger)
{
    double change = last_change(retake, ledger);
    retake->settled = fabs(change) < MOVED;
    retake->direction = copysign(1, change);
    retake->anchor = retake->last[0];
    retake->place = 0; /* the other one goes again, beside the anchor */
}

static void judge_later_batch(gt_retake *retake, gt_ledger *ledger)
{
    ledger->drift = measure_drift(retake, ledger);
    double change = last_change(retake, ledger);
    retake->settled = retake->direction * change < STILL_MOVED;
    if (retake->settled && retake->batches == 2)
        return; /* it was noise that moved, so the first samples are as good as these */
    gt_ledger_keep_latest(ledger, retake->anchor);
    for (size_t i = 0; i < retake->last_count; i++)
        gt_ledger_keep_latest(ledger, retake->last[i]);
}

static size_t list_contenders(gt_retake *retake, const gt_ledger *ledger, size_t most)
{
    double reach = gt_ledger_best_log_time(ledger) + GT_RAMP;
    size_t count = 0;
    while (count < most && count < GT_RETAKE_MAX_BATCH && retake->place < ledger->turns) {
        uint32_t candidate = ledger->history[retake->place++];
        bool anchors = retake->batches && candidate == retake->anchor;
        if (!anchors && ledger->records[candidate].log_time < reach) {
            retake->before[count] = ledger->records[candidate].log_time;
            retake->last[count++] = candidate;
        }
    }
    return count;
}

size_t gt_retake_next(gt_retake *retake, gt_ledger *ledger, uint32_t *batch)
{
    if (retake->settled || !ledger->timed)
        return 0;
    if (retake->batches == 1)
        judge_first_batch(retake, ledger);
    else if (retake->batches > 1)
        judge_later_batch(retake, ledger);

    size_t most = retake->batches ? LEAST_BATCH + ledger->turns / 32 : FIRST_BATCH;
    retake->last_count = retake->settled ? 0 : list_contenders(retake, ledger, most);
    retake->settled = retake->last_count == 0;
    if (retake->settled)
        return 0;
    bool framed = retake->batches++ && !ledger->records[retake->anchor].rejected;
    memcpy(batch + framed, retake->last, retake->last_count * sizeof *batch);
    if (framed)
        batch[0] = batch[retake->last_count + 1] = retake->anchor;
    return retake->last_count + 2 * (size_t)framed;
}
