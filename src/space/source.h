/* The space of a kernel from source. Its variants are the builds of its parameters. There may be a
 * million, so each is worked out only when it is needed. */
#ifndef GT_SPACE_SOURCE_H
#define GT_SPACE_SOURCE_H

#include "space/parameters.h"
#include "space/space.h"

typedef struct gt_source_space {
    gt_parameters parameters;
    const gt_expression *block[3], *items_per_thread[3], *shared_bytes; /* each may be NULL */
    const char *rules; /* the expressions and constraints, for the space's key */
    gt_variant common; /* as the descriptor gives it */
} gt_source_space;

/* Like gt_space_declare. Only variant 0 is filled in, and `source` must outlive the space. Free
 * `source->parameters` too, whatever the status. */
gridtune_status gt_space_declare_source(gt_space *space, gt_source_space *source,
                                        const gridtune_kernel_desc *desc,
                                        const gridtune_source *given);

/* These two are in variants.c. A build's variant has no function and no limits. */
gt_variant gt_variant_of_build(const gt_source_space *source, uint32_t build);

/* How a variant of any space is launched, whether or not it has been filled in. */
gt_variant gt_declared_variant(const gt_space *space, unsigned index);

#endif
