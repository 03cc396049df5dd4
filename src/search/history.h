/* What is known of each candidate, and which looks fastest. */
#ifndef GT_SEARCH_HISTORY_H
#define GT_SEARCH_HISTORY_H

#include "search/search.h"

#define GT_KEPT_SAMPLES 3

/* How much a clock that is still ramping up can add to a log time. */
#define GT_CLOCK_RAMP 0.15

typedef struct gt_record {
    double samples[GT_KEPT_SAMPLES]; /* the latest ones, as they were told */
    double log_time;                 /* of their lower median; INFINITY if none, or if rejected */
    uint32_t count;                  /* of all that were told */
    bool is_asked;                   /* it was asked for, or rejected */
    bool rejected;
} gt_record;

typedef struct gt_history {
    gt_record *records;
    uint32_t *tree;  /* a tournament tree: node n holds the faster of nodes 2n and 2n + 1 */
    uint32_t *asked; /* the candidates asked for, in that order */
    uint32_t count;
    uint32_t asked_count; /* the length of `asked` */
    uint32_t timed;       /* candidates with a time, and not rejected */
    double drift;         /* how much slower the GPU has become: taken off each new log time */
} gt_history;

bool gt_history_init(gt_history *history, uint32_t count);
void gt_history_free(gt_history *history);

/* False if the candidate has been asked for already, or is rejected. */
bool gt_history_mark_asked(gt_history *history, uint32_t candidate);

void gt_history_add(gt_history *history, uint32_t candidate, double time);

/* Drops all but the latest sample, and ranks that by the current drift. */
void gt_history_keep_latest(gt_history *history, uint32_t candidate);

void gt_history_reject(gt_history *history, uint32_t candidate);

/* GT_NO_CANDIDATE if none has a time. */
uint32_t gt_history_fastest(const gt_history *history);

/* That candidate's log time; INFINITY if there is none. */
double gt_history_best_log_time(const gt_history *history);

/* Lists up to `most` timed candidates, fastest first, and returns how many. */
#define GT_HISTORY_MAX_TOP 48
size_t gt_history_top(gt_history *history, uint32_t *candidates, size_t most);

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
