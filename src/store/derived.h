/* Derived winners, which belong to an identity rather than to a kernel handle. They are stored with
 * the same modes, shipped cache, retries and warnings as other winners. */
#ifndef GT_STORE_DERIVED_H
#define GT_STORE_DERIVED_H

#include "store/store.h"

/* Adds to `found`, for each of the identity's keys, the derived winner that
 * prevails, without trials or code. The identity's device is not read, and a NULL space matches
 * any. Free `found` whatever the status. */
gridtune_status gt_store_read_derived(gt_store *store, const gt_model *model,
                                      const gt_identity *identity, gt_contents *found);

/* Adds every derived winner of the caches, with the code, in the order of reading. */
gridtune_status gt_store_preload_derived(gt_store *store, gt_contents *preloaded);

/* As gt_store_read_derived, but from those, and so with the code. */
gridtune_status gt_store_select_derived(gt_store *store, const gt_contents *preloaded,
                                        const gt_model *model, const gt_identity *identity,
                                        gt_contents *found);

/* The code of a winner from gt_store_read_derived, from malloc. `*bytes` is NULL if the winner
 * names none, and also, after one warning, if the code is missing or is not this winner's. */
gridtune_status gt_store_read_code(gt_store *store, const gt_winner_record *winner,
                                   gt_code_kind kind, void **bytes, size_t *size);

/* The winner has `conditions`, and the bytes and size of whatever code it has; the hashes are
 * worked out here. With `always`, it
 * replaces even a winner of higher standing. */
gridtune_status gt_store_put_derived(gt_store *store, const gt_winner_record *winner, bool always);

/* Replaces a winner that did not deliver with one that says the original won: its
 * `baseline_config`, and no code. That also hides a shipped winner, and keeps the key from being
 * tuned again, unless its search was unfinished. */
gridtune_status gt_store_withdraw_derived(gt_store *store, const gt_winner_record *winner,
                                          const char *reason);

#endif
