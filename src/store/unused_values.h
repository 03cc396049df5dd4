/* Format 1 noted the value of every scalar argument of a derived winner, a key passed by value too.
 */
#ifndef GT_STORE_UNUSED_VALUES_H
#define GT_STORE_UNUSED_VALUES_H

#include "store/cache.h"

/* Takes those that no code of the winner has compiled in out of its contracts, and names its code
 * anew, since a hash covers the contract. Code that it lacks is read from the cache at `path`. */
gridtune_status gt_drop_unused_values(const char *path, gt_heap *heap, gt_winner_record *winner);

#endif
