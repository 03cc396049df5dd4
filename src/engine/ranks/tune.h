/* A tune that all ranks of a team call together. */
#ifndef GT_ENGINE_RANKS_TUNE_H
#define GT_ENGINE_RANKS_TUNE_H

#include "engine/offline.h"

/* A rank that has nothing to tune, or has failed with `own`, passes no request. It still takes part
 * in the exchanges, so that no other rank waits for it. */
gridtune_status gt_tune_together(gt_request *request, const gridtune_team *team,
                                 gridtune_status own, gt_answer *answer);

#endif
