/* The candidates of one kernel for one call, and the search over them. The tuning loop and online
 * tuning differ only in how they get its samples. */
#ifndef GT_ENGINE_PROBLEM_H
#define GT_ENGINE_PROBLEM_H

#include "compile/provider.h"
#include "handle/stored.h"
#include "search/search.h"
#include "space/axes.h"
#include "trial/session.h"

/* The baseline's number among the candidates. */
#define GT_BASELINE 0u

typedef struct gt_problem_options {
    const char *name;
    const gt_logger *logger;
    gt_provider *provider;
    gridtune_effort effort;
    bool is_online;
    uint64_t seed;
    double budget_ms; /* 0 is no limit */

    /* Configurations to try first, in the build of that number. */
    gt_seeds seeds;
    uint32_t seed_build;

    bool survives_faults; /* as the runner does; fewer candidates are then skipped */
} gt_problem_options;

/* What is known of a candidate, besides what its gt_trial holds. */
typedef struct gt_notes {
    uint32_t build;
    float occupancy, promise;
    bool tried;    /* it was launched, or its build failed */
    bool verified; /* it passed its latest check */
    bool skipped;  /* it was rejected without a launch, because of another candidate */
    bool rejected; /* the search has been told */
} gt_notes;

/* A build's candidates. The first has the baseline's launch shape, if that is legal. */
typedef struct gt_build_range {
    uint32_t first, end;
    const gridtune_config *occupancy_choice; /* NULL if there is none */
} gt_build_range;

typedef struct gt_problem {
    gt_problem_options options;
    gt_heap heap;
    uint64_t extent[3];
    int64_t keys[GRIDTUNE_MAX_KEYS];

    /* The search knows the first `count`. The rest, up to `listed`, can never launch. */
    gt_trial *trials;
    gt_notes *notes;
    uint32_t count, listed;
    gt_build_range *ranges;

    uint64_t candidates, tried, rejected; /* as in gridtune_result */
    bool narrowed;                        /* stored faults ruled some out */
    bool is_partial;                      /* the budget paid for listing only a part */

    gt_search_problem layout;
    gt_search *search;
} gt_problem;

/* Free the problem whatever the status. It keeps nothing of the call. */
gridtune_status gt_problem_open(gt_problem *problem, const gt_problem_options *options,
                                const gridtune_call *call);

/* Sets the options' name, logger, provider and seed from the handle, and uses its stored faults. */
gridtune_status gt_problem_of_kernel(gt_problem *problem, gridtune_kernel *kernel,
                                     const gridtune_call *call, gt_problem_options options);

void gt_problem_free(gt_problem *problem);

static inline gt_build *gt_problem_build(const gt_problem *problem, uint32_t candidate)
{
    return &problem->options.provider->builds[problem->notes[candidate].build];
}

static inline bool gt_problem_is_open(const gt_problem *problem, uint32_t candidate)
{
    return problem->trials[candidate].outcome == GT_TRIAL_MEASURED;
}

/* GT_NO_CANDIDATE if the build has no such candidate. Where builds are variants, the configuration
 * names the build. */
uint32_t gt_problem_find(const gt_problem *problem, uint32_t build, const gridtune_config *config);

/* After a build has been compiled: rejects its candidates that cannot or must not launch. */
gridtune_status gt_problem_admit(gt_problem *problem, uint32_t build, const gridtune_call *call);

void gt_problem_note_tried(gt_problem *problem, uint32_t candidate);

/* The candidate never wins. `reason` must last as long as the problem. */
void gt_problem_reject(gt_problem *problem, uint32_t candidate, gt_trial_outcome outcome,
                       const char *reason);

/* Likewise, for one that is not to blame itself. Does nothing if it is rejected already. */
void gt_problem_skip(gt_problem *problem, uint32_t candidate, gt_trial_outcome outcome,
                     const char *reason);

/* The build's label, then the launch shape. */
const char *gt_problem_text(const gt_problem *problem, uint32_t candidate, gt_config_text *text);

#endif
