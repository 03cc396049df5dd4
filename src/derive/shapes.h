/* The launch shapes of a derived variant, as a space. Trials and serving plan launches by it. */
#ifndef GT_DERIVE_SHAPES_H
#define GT_DERIVE_SHAPES_H

#include "ptx/passes.h"
#include "space/axes.h"

/* Its candidates are the contract's own shape or, if that has no real block, all that are worth
 * trying on the occasion; otherwise that may be NULL. With no such shape, this is
 * GRIDTUNE_ERROR_ILLEGAL. The function is taken to accept every block. Free the space whatever the
 * status. */
gridtune_status gt_contract_space(gt_space *space, const gt_contract *contract,
                                  const gt_occasion *occasion, unsigned flags,
                                  const gt_device_limits *device);

void gt_contract_set_shape(gt_contract *contract, const gridtune_config *shape);

/* The shape in the text of a candidate. */
gridtune_config gt_shape_in(const char *config);

#endif
