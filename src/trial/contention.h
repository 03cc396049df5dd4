/* Tells whether other work competes for the GPU. Steady competition slows every sample alike, so
 * their scatter does not show it.
 *
 * A probe times one kernel in two ways: as a single block, and as nearly as many blocks as the GPU
 * holds at once. On an idle GPU the two take equally long. On a busy one, some of the many must
 * wait. */
#ifndef GT_TRIAL_CONTENTION_H
#define GT_TRIAL_CONTENTION_H

#include "gpu/gpu.h"

#define GT_PROBES_KEPT 12

/* The first launch may slip into a gap between other kernels, but the second follows at once. */
#define GT_PROBE_LAUNCHES 2

/* Starts as zeros. */
typedef struct gt_contention {
    double idle_ms; /* the least time of a single block */
    double full_ms[GT_PROBES_KEPT];
    unsigned probes, slow_probes; /* the second counts among those kept */
    size_t samples_since_probe;
    bool is_found;
} gt_contention;

/* Whether a probe should follow so many more samples. */
bool gt_contention_wants_probe(gt_contention *contention, size_t samples);

/* Queues the probe's kernel, as one block or as many. */
cudaError_t gt_contention_launch(const gt_device_limits *device, bool fills, cudaStream_t stream);

void gt_contention_note(gt_contention *contention, double single_ms, double full_ms);

#endif
