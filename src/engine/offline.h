/* One gridtune_tune that runs trials: the search, its samples, verification and the cache write. */
#ifndef GT_ENGINE_OFFLINE_H
#define GT_ENGINE_OFFLINE_H

#include "engine/problem.h"
#include "ranks/protocol.h"

typedef struct gt_request {
    gridtune_kernel *kernel;
    const gridtune_call *call;
    gt_key key;
    gridtune_tune_options options; /* with the effort and budget that hold */
    double started_ms;
    gt_seeds seeds;
    gt_crew *crew; /* the other ranks, or NULL */
} gt_request;

/* Whether an answer replaces the winner that its key had. */
typedef enum gt_bearing { GT_REPLACE_IF_BETTER, GT_REPLACE, GT_KEEP } gt_bearing;

typedef struct gt_answer {
    gt_finding finding;
    gt_bearing bearing;
    gridtune_outcome outcome;
    bool cancelled;
    uint64_t tried, rejected, launches;
} gt_answer;

/* The caller has the device's turn, and serves the answer. */
gridtune_status gt_job_run(const gt_request *request, gt_answer *answer);

gridtune_result gt_answer_result(const gt_request *request, const gt_answer *answer);

#endif
