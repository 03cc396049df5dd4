/* Recognises a loop around a compare-and-swap that expects the value that it last read, and ends on
 * success. It repeats only if another thread has changed that value, and so waits for nobody. */
#ifndef GT_PTX_RETRIES_H
#define GT_PTX_RETRIES_H

#include "ptx/flow.h"

/* Where the node's branch goes only after such a failure, or NULL. The flow has its joins, and
 * `region` is for this function to use. */
const gt_node *gt_find_retry(gt_flow *flow, const gt_uses *uses, gt_node *node,
                             gt_flow_region *region);

#endif
