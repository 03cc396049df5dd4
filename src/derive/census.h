/* Which kernels have a derived winner in the caches, by name alone. */
#ifndef GT_DERIVE_CENSUS_H
#define GT_DERIVE_CENSUS_H

#include "base/span.h"
#include "store/store.h"

/* Starts as zeros. It holds no pointer, so processes can share it. */
typedef struct gt_census {
    size_t winners, servable, outdated;
    uint16_t
        first_served[1 << 16]; /* by a hash of the name. A collision costs a look at the cache */
} gt_census;

void gt_census_take(gt_census *census, gt_store *store);

/* The least gt_first_launch_to_serve of its servable winners, or 0 if it has none. */
unsigned gt_census_first_served(const gt_census *census, gt_span symbol);

#endif
