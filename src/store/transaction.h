/* One transaction on one cache file. */
#ifndef GT_STORE_TRANSACTION_H
#define GT_STORE_TRANSACTION_H

#include "store/database.h"

typedef gridtune_status (*gt_transaction_fn)(gt_database *database, void *user);

/* Commits if `work` succeeds. GT_READ and GT_CHANGE do not call it on a missing or empty file. */
gridtune_status gt_transact(const char *path, gt_access access, gt_cache_client *client,
                            gt_transaction_fn work, void *user);

#endif
