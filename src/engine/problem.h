/* A search over one kernel's candidates for one call, and the record that it leaves. Tune-once and
 * online tuning differ only in how they get its samples. */
#ifndef GT_ENGINE_PROBLEM_H
#define GT_ENGINE_PROBLEM_H

#include "kernel/store.h"
#include "search/search.h"
#include "space/candidates.h"
#include "trial/session.h"

/* The search's number for the baseline. */
#define GT_BASELINE 0u

typedef struct gt_contest {
    gridtune_kernel *kernel;
    gt_heap heap;
    gt_key key;
    gt_winner_record record; /* what is known of it from the start */
    gt_candidates list;

    /* The entrants are the candidates that are legal, and not suspected of faulting. */
    gt_trial *entrants;
    uint32_t *listed_at;      /* each one's place in the list */
    gt_trial_record *refused; /* the others */
    size_t refused_count;

    gt_search_problem problem;
    gt_search *search;
} gt_contest;

/* Free the contest whatever the status. It keeps nothing of the call. */
gridtune_status gt_contest_open(gt_contest *contest, gridtune_kernel *kernel,
                                const gridtune_call *call, const gt_seeds *seeds,
                                gridtune_effort effort);
void gt_contest_free(gt_contest *contest);

/* GT_NO_CANDIDATE if it is not an entrant. */
uint32_t gt_contest_find(const gt_contest *contest, const gridtune_config *config);

gt_finding gt_contest_finding(const gt_contest *contest, uint32_t winner, gt_winner_state state,
                              bool verified);

/* The finding with every trial so far, for the cache. It points into `heap` and the contest. */
gridtune_status gt_contest_record(const gt_contest *contest, const gt_finding *finding,
                                  double elapsed_ms, gt_heap *heap, gt_winner_record *record);

#endif
