/* Between the caches on disk and a kernel's winners in memory. */
#ifndef GT_HANDLE_STORED_H
#define GT_HANDLE_STORED_H

#include "handle/kernel.h"

#define GT_MAX_SEEDS 4

/* Good guesses at a winner, the closest in size first. */
typedef struct gt_seeds {
    gridtune_config configs[GT_MAX_SEEDS];
    unsigned distances[GT_MAX_SEEDS];
    size_t count;
} gt_seeds;

void gt_seeds_add(gt_seeds *seeds, const gridtune_config *config, unsigned distance);

/* For a query of the kernel's winners. */
static inline unsigned gt_kernel_kinds(const gridtune_kernel *kernel)
{
    return 1U << (kernel->builds ? GT_FROM_SOURCE : GT_DECLARED);
}

/* Under the tuner's lock: gives a new kernel its stored winners, faults and wrong configurations.
 * The caches are read once for each device. */
gridtune_status gt_kernel_load(gridtune_kernel *kernel);

/* The seeds for a key among the winners that are in memory. Runs no SQL. */
void gt_kernel_loaded_seeds(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds);

/* Reads the key's rows again, as another process may have tuned it. Adds to the seeds the winners
 * of other sizes, other keys and other GPUs. */
gridtune_status gt_kernel_reread(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds);

bool gt_kernel_is_writable(const gridtune_kernel *kernel);

/* With `always`, it replaces even a winner of higher standing. Sets the record's family, and turns
 * a `narrowed` that is not 0 into the number of the kernel's faults. */
gridtune_status gt_kernel_put_winner(gridtune_kernel *kernel, gt_winner_record *winner,
                                     bool always);

/* Remembers a candidate that faulted, in memory and on disk. Keeps gridtune_last_error(). */
void gt_kernel_put_fault(gridtune_kernel *kernel, const gridtune_config *config,
                         const char *reason);

/* For a finding's and a record's `declared_bytes`. The buffers need not have been checked. */
uint64_t gt_declared_bytes(const gridtune_call *call);

/* For a tune that is answered with a known winner. Warns, once for the kernel, if that was tuned
 * with buffers of a very different size. */
void gt_warn_of_other_buffers(gridtune_kernel *kernel, const gridtune_call *call,
                              const gt_finding *known);

#endif
