/* A tuner's use of its two caches, the shipped one and its own. A cache that cannot be used costs
 * one warning, unless the program requires it. It is then left alone, unless it was only locked. */
#ifndef GT_STORE_STORE_H
#define GT_STORE_STORE_H

#include "base/log.h"
#include "store/key.h"
#include "store/standing.h"

/* Set the first six, which must outlive it, and zero the rest. */
typedef struct gt_store {
    const gt_logger *logger;
    gridtune_mode mode;
    const char *cache, *shipped_cache; /* or NULL */
    const char *cache_problem;         /* why there is no cache, unless the user asked for none */
    bool require_cache;

    gt_kept_connection connection;
    atomic_bool unreadable, unwritable, shipped_unreadable;
    atomic_bool is_locked;                        /* the latest wait timed out */
    _Atomic(gt_change *) waiting;                 /* for the lock, the oldest first */
    atomic_bool has_been_locked, has_lacked_code; /* each is logged once */
} gt_store;

typedef gridtune_status (*gt_cache_reader)(const char *path, gt_layer layer,
                                           gt_cache_client *client, void *user);

/* Calls `read` for each usable cache, the shipped one first. */
gridtune_status gt_store_read(gt_store *store, gt_patience patience, gt_cache_reader read,
                              void *user);

/* The same, with gt_cache_read. */
gridtune_status gt_store_visit(gt_store *store, gt_patience patience, gt_cache_query query,
                               const gt_cache_visitor *visitor);

/* False in the modes that do not write, and once the cache has proved unusable. */
bool gt_store_is_writable(const gt_store *store);

/* If the cache stays locked, a copy of the change is kept for the next write or flush. */
gridtune_status gt_store_write(gt_store *store, gt_change change);

/* Writes what has been kept, waiting in line for the lock, and closes the file. */
gridtune_status gt_store_flush(gt_store *store);

/* Warns of whatever is still kept, and frees it. */
void gt_store_close(gt_store *store);

/* In cached mode, warns once if the caches have winners, but none for this device. */
gridtune_status gt_warn_of_other_device(gt_store *store, const gt_model *model);

#endif
