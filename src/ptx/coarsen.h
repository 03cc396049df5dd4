/* Makes one real thread run several original ones at once, its parts, so that their loads are in
 * flight together and what they have in common is computed once.
 *
 * The parts take turns, an instruction each. That is one of the orders in which the GPU could have
 * run them. At a branch on which they disagree, each runs alone as far as the branch's join. */
#ifndef GT_PTX_COARSEN_H
#define GT_PTX_COARSEN_H

#include "ptx/derive.h"

/* Replaces `*ptx`, a variant from malloc that is written for the part GT_PART. A kernel that does
 * not allow it, or would grow too long, is GRIDTUNE_ERROR_ILLEGAL. */
gridtune_status gt_coarsen(const gt_derive_request *request, gt_span symbol, char **ptx);

#endif
