/* What the baseline writes: keeps it as the reference, and compares later runs with it. */
#ifndef GT_VERIFY_OUTPUTS_H
#define GT_VERIFY_OUTPUTS_H

#include "verify/snapshots.h"

/* What follows this in a difference's text is the program's data: for the log, never the cache. */
#define GT_BEFORE_VALUES "; element "

/* How a run differs from the reference. */
typedef struct gt_difference {
    char text[512]; /* empty if it does not */
    int writes;     /* above 0 if it wrote more elements, below 0 if fewer */
} gt_difference;

/* What to do with the output of a run. */
typedef struct gt_inspection {
    gt_scan_kind kind;    /* SURVEY for the baseline's first run, REPEAT for its others */
    unsigned char poison; /* that the OUT buffers were filled with */
} gt_inspection;

typedef struct gt_outputs gt_outputs;

/* Finds room for the references, before gt_snapshots_admit ends the borrowing. */
gridtune_status gt_outputs_reserve(gt_snapshots *snapshots);

/* Once the undeclared memory has all its output. The outputs live as long as the snapshots. */
gridtune_status gt_outputs_open(gt_snapshots *snapshots, gt_outputs **outputs);

/* Queues the scans behind a launch. Wait for the stream before calling one of the next two. */
gridtune_status gt_outputs_inspect(gt_outputs *outputs, gt_inspection inspection);

/* After a SURVEY: makes the output the reference. */
gridtune_status gt_outputs_keep(gt_outputs *outputs);

/* After any other inspection. */
gridtune_status gt_outputs_judge(gt_outputs *outputs, gt_difference *difference);

/* Whether the reference can tell right candidates from wrong ones. */
bool gt_outputs_are_informative(const gt_outputs *outputs);

#endif
