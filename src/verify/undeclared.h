/* The part of a call's footprint that it does not declare. What trials have to themselves is output
 * like any other: it is restored, and compared. The rest is watched. */
#ifndef GT_VERIFY_UNDECLARED_H
#define GT_VERIFY_UNDECLARED_H

#include "verify/footprint.h"
#include "verify/watch.h"

/* Set the first three fields, and the rest to zeros. */
typedef struct gt_undeclared {
    const gt_footprint *footprint;
    const gridtune_call *call; /* with the buffers where trials have them */
    gt_workspace *workspace;

    gt_ranges owned; /* copies, a worker's memory, and what the baseline was seen to write */
    gt_watch watch;
    bool has_started, is_shortened;
    gt_heap heap;
} gt_undeclared;

/* Takes in the regions that are new in the footprint, and queues their snapshots. */
gridtune_status gt_undeclared_update(gt_undeclared *undeclared);

/* Whether the baseline is known to write any of it. */
bool gt_undeclared_has_output(const gt_undeclared *undeclared);

/* These queue the restoring of what the baseline writes, or of all that is owned. */
gridtune_status gt_undeclared_restore_written(const gt_undeclared *undeclared);
gridtune_status gt_undeclared_restore_owned(const gt_undeclared *undeclared);

/* Queues the restoring of what is the program's. The declared buffers must follow. */
gridtune_status gt_undeclared_put_back(gt_undeclared *undeclared);

/* Logs what the call should have declared, and what went unchecked. */
void gt_undeclared_report(const gt_undeclared *undeclared);

/* Leaves it as it was before the first update. */
void gt_undeclared_clear(gt_undeclared *undeclared);

#endif
