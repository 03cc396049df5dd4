/* What a kernel is called wherever people read it. A library's launcher tells nothing, so the label
 * starts with the program's own functor, or with the function around its lambda. */
#ifndef GT_CLI_LABELS_H
#define GT_CLI_LABELS_H

#include "base/heap.h"

enum { CLI_WIDEST_LABEL = 56 };

/* "solver::relax<double, 26>", "Drift in for_each", "main::lambda#2 in ParallelFor". A name that is
 * no C++ symbol stays as it is. */
const char *cli_label(gt_heap *heap, const char *symbol);

/* Replaces each symbol by its label, in at most `width` bytes if it is of C++. Those of different
 * symbols differ. */
void cli_label_all(gt_heap *heap, const char **symbols, size_t count, int width);

#endif
