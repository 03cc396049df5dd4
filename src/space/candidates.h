/* Lists a space for one call. */
#ifndef GT_SPACE_CANDIDATES_H
#define GT_SPACE_CANDIDATES_H

#include "space/axes.h"
#include "space/geometry.h"

typedef struct gt_candidate {
    gridtune_config config;
    gt_refusal refusal;
    float occupancy;
    float promise; /* the share of the GPU that it keeps busy, over all its waves */
} gt_candidate;

/* The baseline is first, in the space or not. A candidate that only repeats another's grid is left
 * out. Those that are refused are kept, with the reason. */
typedef struct gt_candidates {
    gt_candidate *items;
    size_t count;
    bool is_partial; /* only a subset of the space was listed */
} gt_candidates;

/* The call is not empty. Free the list whatever the status. */
gridtune_status gt_candidates_list(const gt_space *space, const gridtune_call *call,
                                   gt_candidates *list);
void gt_candidates_free(gt_candidates *list);

typedef struct gt_subset {
    size_t most; /* 0 for no limit */
    const gridtune_config *wanted;
    size_t wanted_count;
    uint64_t seed;
} gt_subset;

/* The same, but of a larger space it lists only about `most`, drawn at random, and those of the
 * wanted ones that the space has. The cost follows the list's length. */
gridtune_status gt_candidates_list_some(const gt_space *space, const gridtune_call *call,
                                        gt_subset subset, gt_candidates *list);

/* One configuration, as the list would have it. */
gt_candidate gt_candidate_of(const gt_space *space, const gridtune_call *call,
                             const gridtune_config *config);

/* The baseline with the block of highest occupancy, the largest among equals, as
 * cudaOccupancyMaxPotentialBlockSize chooses. With a call, only blocks legal for it count. */
gridtune_status gt_occupancy_choice(const gt_space *space, const gridtune_call *call,
                                    gridtune_config *choice);

#endif
