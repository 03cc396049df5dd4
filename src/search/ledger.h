/* What is known of each candidate, and who looks fastest. */
#ifndef GT_SEARCH_LEDGER_H
#define GT_SEARCH_LEDGER_H

#include "search/search.h"

#define GT_KEPT_SAMPLES 3

/* How much a clock that is still ramping up can add to a log time. */
#define GT_RAMP 0.15

typedef struct gt_record {
    double samples[GT_KEPT_SAMPLES]; /* the latest ones, as they were told */
    double log_time;                 /* of their lower median; INFINITY if none, or if rejected */
    uint32_t count;                  /* of all that were told */
    bool claimed;                    /* it has had its turn */
    bool rejected;
} gt_record;

typedef struct gt_ledger {
    gt_record *records;
    uint32_t *bracket; /* a knockout tournament: node n holds the faster of nodes 2n and 2n + 1 */
    uint32_t *history; /* the candidates asked for, in the order of their turns */
    uint32_t count;
    uint32_t turns; /* the length of `history` */
    uint32_t timed; /* candidates with a time, and not rejected */
    uint32_t wrong; /* candidates rejected after they were timed */
    double drift;   /* how much slower the GPU has become: taken off each new log time */
} gt_ledger;

bool gt_ledger_init(gt_ledger *ledger, uint32_t count);
void gt_ledger_free(gt_ledger *ledger);

/* Gives the candidate its turn. False if it has had one, or is rejected. */
bool gt_ledger_claim(gt_ledger *ledger, uint32_t candidate);

void gt_ledger_add(gt_ledger *ledger, uint32_t candidate, double time);

/* Drops all but the latest sample, and ranks that by the current drift. */
void gt_ledger_keep_latest(gt_ledger *ledger, uint32_t candidate);

void gt_ledger_reject(gt_ledger *ledger, uint32_t candidate);

/* GT_NO_CANDIDATE if none has a time. */
uint32_t gt_ledger_fastest(const gt_ledger *ledger);

/* That candidate's log time; INFINITY if there is none. */
double gt_ledger_best_log_time(const gt_ledger *ledger);

/* Lists up to `most` timed candidates, fastest first, and returns how many. */
#define GT_LEDGER_MAX_TOP 48
size_t gt_ledger_top(gt_ledger *ledger, uint32_t *candidates, size_t most);

static inline bool gt_record_is_timed(const gt_record *record)
{
    return record->count && !record->rejected;
}

static inline size_t gt_record_kept(const gt_record *record)
{
    return record->count < GT_KEPT_SAMPLES ? record->count : GT_KEPT_SAMPLES;
}

/* The sample told `age` samples before the latest one. */
static inline double gt_record_sample(const gt_record *record, uint32_t age)
{
    return record->samples[(record->count - 1 - age) % GT_KEPT_SAMPLES];
}

#endif
