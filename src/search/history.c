#include "search/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool gt_history_init(gt_history *history, uint32_t count)
{
    *history = (gt_history){.count = count};
    history->records = calloc(count, sizeof *history->records);
    history->tree = calloc(count, 2 * sizeof *history->tree);
    history->asked = calloc(count, sizeof *history->asked);
    if (!history->records || !history->tree || !history->asked)
        return false;
    for (uint32_t c = 0; c < count; c++) {
        history->records[c].log_time = INFINITY;
        history->tree[count + c] = c;
    }
    for (size_t node = count - 1; node > 0; node--)
        history->tree[node] = history->tree[2 * node];
    return true;
}

void gt_history_free(gt_history *history)
{
    free(history->records);
    free(history->tree);
    free(history->asked);
}

static void place(gt_history *history, uint32_t candidate, double log_time)
{
    const gt_record *records = history->records;
    history->records[candidate].log_time = log_time;
    for (size_t node = (history->count + candidate) / 2; node > 0; node /= 2) {
        uint32_t left = history->tree[2 * node];
        uint32_t right = history->tree[2 * node + 1];
        history->tree[node] = records[right].log_time < records[left].log_time ? right : left;
    }
}

/* Of two samples the lower, because disturbances nearly always slow a launch down. */
static double estimate(const gt_record *record)
{
    if (!gt_record_is_timed(record))
        return INFINITY;
    double sorted[GT_KEPT_SAMPLES];
    size_t kept = gt_record_kept(record);
    memcpy(sorted, record->samples, sizeof sorted);
    gt_summarize(sorted, kept);
    return log(sorted[(kept - 1) / 2]);
}

bool gt_history_mark_asked(gt_history *history, uint32_t candidate)
{
    gt_record *record = &history->records[candidate];
    if (record->is_asked)
        return false;
    record->is_asked = true;
    history->asked[history->asked_count++] = candidate;
    return true;
}

void gt_history_add(gt_history *history, uint32_t candidate, double time)
{
    gt_record *record = &history->records[candidate];
    if (record->rejected)
        return;
    gt_history_mark_asked(history, candidate);
    history->timed += record->count == 0;
    record->samples[record->count++ % GT_KEPT_SAMPLES] = time;
    place(history, candidate, estimate(record) - history->drift);
}

void gt_history_keep_latest(gt_history *history, uint32_t candidate)
{
    gt_record *record = &history->records[candidate];
    if (!gt_record_is_timed(record))
        return;
    record->samples[0] = gt_record_sample(record, 0);
    record->count = 1;
    place(history, candidate, estimate(record) - history->drift);
}

void gt_history_reject(gt_history *history, uint32_t candidate)
{
    gt_record *record = &history->records[candidate];
    history->timed -= gt_record_is_timed(record);
    gt_history_mark_asked(history, candidate);
    record->rejected = true;
    place(history, candidate, INFINITY);
}

uint32_t gt_history_fastest(const gt_history *history)
{
    return history->timed ? history->tree[1] : GT_NO_CANDIDATE;
}

double gt_history_best_log_time(const gt_history *history)
{
    return history->records[history->tree[1]].log_time;
}

size_t gt_history_top(gt_history *history, uint32_t *candidates, size_t most)
{
    size_t count = most < history->timed ? most : history->timed;
    double log_times[GT_HISTORY_MAX_TOP];
    for (size_t i = 0; i < count; i++) {
        candidates[i] = history->tree[1];
        log_times[i] = history->records[candidates[i]].log_time;
        place(history, candidates[i], INFINITY);
    }
    for (size_t i = 0; i < count; i++)
        place(history, candidates[i], log_times[i]);
    return count;
}
