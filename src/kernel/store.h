/* Between the caches on disk and the winners in memory. A cache that cannot be used costs one
 * warning and is then left alone, unless the program requires it. */
#ifndef GT_KERNEL_STORE_H
#define GT_KERNEL_STORE_H

#include "kernel/kernel.h"

#define GT_MAX_SEEDS 4

/* Good guesses at a winner, the closest in size first. */
typedef struct gt_seeds {
    gridtune_config configs[GT_MAX_SEEDS];
    unsigned distances[GT_MAX_SEEDS];
    size_t count;
} gt_seeds;

void gt_seeds_add(gt_seeds *seeds, const gridtune_config *config, unsigned distance);

bool gt_same_identity(const gt_identity *a, const gt_identity *b);

/* Under the tuner's lock: reads all of a device's winners and faults into memory. */
gridtune_status gt_store_load_device(gridtune *tuner, gt_device *device);

/* Gives a new kernel its share of them. */
gridtune_status gt_store_adopt_loaded(gridtune_kernel *kernel);

/* The seeds among them for a key. Runs no SQL. */
void gt_store_loaded_seeds(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds);

/* Reads the kernel's rows again, as another process may have tuned it, and adds to the seeds. */
gridtune_status gt_store_reread(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds);

bool gt_store_is_writable(const gridtune_kernel *kernel);
/* With `always`, it replaces even a winner of higher standing. */
gridtune_status gt_store_put_winner(gridtune_kernel *kernel, gt_winner_record *winner, bool always);

/* Remembers a candidate that faulted, in memory and on disk. Keeps gridtune_last_error(). */
void gt_store_put_fault(gridtune_kernel *kernel, const gridtune_config *config, const char *reason);

#endif
