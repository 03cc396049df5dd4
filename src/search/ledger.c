#include "search/ledger.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool gt_ledger_init(gt_ledger *ledger, uint32_t count)
{
    *ledger = (gt_ledger){.count = count};
    ledger->records = calloc(count, sizeof *ledger->records);
    ledger->bracket = calloc(count, 2 * sizeof *ledger->bracket);
    ledger->history = calloc(count, sizeof *ledger->history);
    if (!ledger->records || !ledger->bracket || !ledger->history)
        return false;
    for (uint32_t c = 0; c < count; c++) {
        ledger->records[c].log_time = INFINITY;
        ledger->bracket[count + c] = c;
    }
    for (size_t node = count - 1; node > 0; node--)
        ledger->bracket[node] = ledger->bracket[2 * node];
    return true;
}

void gt_ledger_free(gt_ledger *ledger)
{
    free(ledger->records);
    free(ledger->bracket);
    free(ledger->history);
}

static void place(gt_ledger *ledger, uint32_t candidate, double log_time)
{
    const gt_record *records = ledger->records;
    ledger->records[candidate].log_time = log_time;
    for (size_t node = (ledger->count + candidate) / 2; node > 0; node /= 2) {
        uint32_t left = ledger->bracket[2 * node];
        uint32_t right = ledger->bracket[2 * node + 1];
        ledger->bracket[node] = records[right].log_time < records[left].log_time ? right : left;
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

bool gt_ledger_claim(gt_ledger *ledger, uint32_t candidate)
{
    gt_record *record = &ledger->records[candidate];
    if (record->claimed)
        return false;
    record->claimed = true;
    ledger->history[ledger->turns++] = candidate;
    return true;
}

void gt_ledger_add(gt_ledger *ledger, uint32_t candidate, double time)
{
    gt_record *record = &ledger->records[candidate];
    if (record->rejected)
        return;
    gt_ledger_claim(ledger, candidate);
    ledger->timed += record->count == 0;
    record->samples[record->count++ % GT_KEPT_SAMPLES] = time;
    place(ledger, candidate, estimate(record) - ledger->drift);
}

void gt_ledger_keep_latest(gt_ledger *ledger, uint32_t candidate)
{
    gt_record *record = &ledger->records[candidate];
    if (!gt_record_is_timed(record))
        return;
    record->samples[0] = gt_record_sample(record, 0);
    record->count = 1;
    place(ledger, candidate, estimate(record) - ledger->drift);
}

void gt_ledger_reject(gt_ledger *ledger, uint32_t candidate)
{
    gt_record *record = &ledger->records[candidate];
    ledger->timed -= gt_record_is_timed(record);
    ledger->wrong += gt_record_is_timed(record);
    gt_ledger_claim(ledger, candidate);
    record->rejected = true;
    place(ledger, candidate, INFINITY);
}

uint32_t gt_ledger_fastest(const gt_ledger *ledger)
{
    return ledger->timed ? ledger->bracket[1] : GT_NO_CANDIDATE;
}

double gt_ledger_best_log_time(const gt_ledger *ledger)
{
    return ledger->records[ledger->bracket[1]].log_time;
}

size_t gt_ledger_top(gt_ledger *ledger, uint32_t *candidates, size_t most)
{
    size_t count = most < ledger->timed ? most : ledger->timed;
    double log_times[GT_LEDGER_MAX_TOP];
    for (size_t i = 0; i < count; i++) {
        candidates[i] = ledger->bracket[1];
        log_times[i] = ledger->records[candidates[i]].log_time;
        place(ledger, candidates[i], INFINITY);
    }
    for (size_t i = 0; i < count; i++)
        place(ledger, candidates[i], log_times[i]);
    return count;
}
