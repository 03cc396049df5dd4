/* A race. Each round samples every finalist once, and finalists are compared only within a round,
 * so that whatever changes the GPU's speed between rounds cancels. */
#ifndef GT_SEARCH_RACE_H
#define GT_SEARCH_RACE_H

#include "search/history.h"

#define GT_RACE_MAX_FINALISTS GT_HISTORY_MAX_TOP
#define GT_RACE_MAX_ROUNDS 32

/* The fewest rounds whose median ignores an outlier. */
#define GT_RACE_FULL_ROUNDS 3

typedef struct gt_finalist {
    uint32_t candidate;
    bool running;
    double earlier; /* its log time before the race; INFINITY if it had none */
    double score;   /* its log time, less the finalists' median in the same rounds */
    double scatter; /* its own standard deviation, on the high side */
    size_t count;
    double times[GT_RACE_MAX_ROUNDS]; /* as they were told */
    double log_times[GT_RACE_MAX_ROUNDS];
} gt_finalist;

typedef struct gt_race_rules {
    uint32_t baseline;   /* one of the entrants, or GT_NO_CANDIDATE */
    size_t most_samples; /* samples to spend on near-ties */
    double drop_errors;  /* a finalist drops out when it is this many standard errors behind */
} gt_race_rules;

typedef struct gt_race {
    gt_race_rules rules;
    gt_finalist finalists[GT_RACE_MAX_FINALISTS];
    size_t count;
    size_t rounds;  /* asked for */
    size_t judged;  /* the rounds behind the scores */
    size_t samples; /* asked for */
    size_t leader;  /* an index into `finalists` */
    double noise;   /* the standard deviation of one log time */
} gt_race;

/* `entrants` are fastest first. With no `history`, their earlier times are ignored. */
void gt_race_start(gt_race *race, const gt_history *history, const uint32_t *entrants, size_t count,
                   gt_race_rules rules);

/* Returns the size of the batch, or 0 when the race is decided. */
size_t gt_race_next(gt_race *race, uint32_t *batch);

/* These ignore a candidate that did not enter. Rejecting the leader voids the race. */
void gt_race_tell(gt_race *race, uint32_t candidate, double time);
void gt_race_reject(gt_race *race, uint32_t candidate);

/* NULL if the candidate did not enter. */
const gt_finalist *gt_race_finalist(const gt_race *race, uint32_t candidate);

/* Lists up to `most` of those still running, best first, and returns how many. */
size_t gt_race_standings(const gt_race *race, uint32_t *candidates, size_t most);

uint32_t gt_race_leader(const gt_race *race);
gt_verdict gt_race_verdict(const gt_race *race);

#endif
