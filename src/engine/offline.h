/* gridtune_tune for one handle: decides whether to search, runs the loop in this process, and
 * stores and serves the winner. */
#ifndef GT_ENGINE_OFFLINE_H
#define GT_ENGINE_OFFLINE_H

#include "engine/loop.h"

typedef struct gt_request {
    gridtune_kernel *kernel;
    const gridtune_call *call;
    gt_key key;
    gridtune_tune_options options; /* with the effort and budget that hold */
    double started_ms;
    gt_runner *runner; /* NULL for one in this process */

    /* Results, of this process alone. */
    bool has_searched;
    uint64_t compiled;
} gt_request;

/* What becomes of the winner that the key had. */
typedef enum gt_replacement { GT_REPLACE_IF_BETTER, GT_REPLACE, GT_KEEP } gt_replacement;

/* It holds no pointer, so that it can be sent to other ranks. */
typedef struct gt_answer {
    gt_finding finding;
    gt_replacement replacement;
    gridtune_outcome outcome;
    bool cancelled;
    uint64_t tried, rejected, launches;
} gt_answer;

/* Searches unless the winner is known. The call is not empty. */
gridtune_status gt_tune(gt_request *request, gt_answer *answer);

/* Afterwards the answer has whichever finding is served. */
gridtune_status gt_serve_answer(const gt_request *request, gt_answer *answer);

#endif
