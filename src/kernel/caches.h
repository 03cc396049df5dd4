/* A tuner's use of its two caches, the shipped one and its own. A cache that cannot be used costs
 * one warning, unless the program requires it. It is then left alone, unless it was only locked. */
#ifndef GT_KERNEL_CACHES_H
#define GT_KERNEL_CACHES_H

#include "kernel/kernel.h"

typedef gridtune_status (*gt_cache_reader)(const char *path, gt_cache_client *client, void *user);

/* Calls `read` for each usable cache, the shipped one first. */
gridtune_status gt_caches_read(gridtune *tuner, gt_patience patience, gt_cache_reader read,
                               void *user);

/* The same, with gt_cache_read. */
gridtune_status gt_caches_visit(gridtune *tuner, gt_patience patience, gt_cache_query query,
                                const gt_cache_visitor *visitor);

/* False in the modes that do not write, and once the cache has proved unusable. */
bool gt_caches_are_writable(const gridtune *tuner);

/* If the cache stays locked, a copy of the change is kept for the next write or flush. */
gridtune_status gt_caches_write(gridtune *tuner, gt_change change);

/* Writes what has been kept, waiting in line for the lock, and closes the file. */
gridtune_status gt_store_flush(gridtune *tuner);

/* Warns of whatever is still kept, and frees it. */
void gt_caches_close(gridtune *tuner);

/* In cached mode, warns once if the caches have winners, but none for this device. */
gridtune_status gt_warn_of_other_device(gridtune *tuner, const gt_device *device);

#endif
