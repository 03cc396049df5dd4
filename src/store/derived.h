/* Derived winners, which belong to an identity rather than to a handle, and stored code. */
#ifndef GT_STORE_DERIVED_H
#define GT_STORE_DERIVED_H

#include "store/code_hash.h"
#include "store/store.h"

/* Adds to `found`, for each of the identity's keys, the derived winner that prevails, with its
 * code but no trials. It may be unsound. One whose code is damaged is left out, after one warning.
 * The identity's device is not read, and a NULL space matches any. Free `found` whatever the
 * status. */
gridtune_status gt_store_read_derived(gt_store *store, const gt_model *model,
                                      const gt_identity *identity, gt_contents *found);

/* Every derived winner of the caches, with its code. Start from zeros. */
typedef struct gt_preloaded {
    gt_contents layers[GT_OWN + 1];
} gt_preloaded;

/* False if that failed, or a winner is impossible. Nothing is then left to free. */
bool gt_store_preload_derived(gt_store *store, gt_preloaded *preloaded);

/* As gt_store_read_derived, but from those. */
gridtune_status gt_store_select_derived(gt_store *store, const gt_preloaded *preloaded,
                                        const gt_model *model, const gt_identity *identity,
                                        gt_contents *found);

/* The code of a winner that was read without it, from malloc. `*bytes` is NULL if the winner names
 * none, and also, after one warning, if the code is missing or is not this winner's. */
gridtune_status gt_store_read_code(gt_store *store, const gt_winner_record *winner,
                                   gt_code_kind kind, void **bytes, size_t *size);

/* The winner has the bytes and size of whatever code it has; the hashes are worked out here. With
 * `always`, it replaces even a winner that would prevail. */
gridtune_status gt_store_put_with_code(gt_store *store, const gt_winner_record *winner,
                                       bool always);

/* Stores a winner that has its code again, with the gain that the program's launches showed. */
gridtune_status gt_store_confirm_derived(gt_store *store, const gt_winner_record *winner,
                                         double gain);

/* Replaces a winner that did not deliver with one that says the original won: its
 * `baseline_config`, and no code. That also hides a shipped winner, and keeps the key from being
 * tuned again, unless its search was unfinished. */
gridtune_status gt_store_withdraw_derived(gt_store *store, const gt_winner_record *winner,
                                          const char *reason);

#endif
