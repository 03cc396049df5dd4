/* What a derived variant is made from, and that as the text which the cache holds. */
#ifndef GT_DERIVE_RECIPE_H
#define GT_DERIVE_RECIPE_H

#include "binary/code.h"
#include "gpu/launch.h"
#include "ptx/derive.h"
#include "space/axes.h"

typedef enum gt_arrangement {
    GT_ORIGINAL_CODE,
    GT_SAME_BLOCK,
    GT_RESHAPED,
    GT_LOOPED, /* reshaped, and each thread may run several original ones */
    GT_ARRANGEMENTS
} gt_arrangement;

/* With a launch shape, one variant. */
typedef struct gt_recipe {
    gt_arrangement arrangement;
    bool constants;      /* the grid and the scalars that do not vary are compiled in */
    unsigned min_blocks; /* resident, with the block compiled in; 0 leaves both to the compiler */
    unsigned coarsen[2]; /* the original threads that a real one runs at once, in x and y */
    gridtune_config shape;
} gt_recipe;

/* Which parts of a launch have been seen to change: a bit for each scalar, and the grid. */
typedef struct gt_varying {
    uint64_t scalars;
    bool grid;
} gt_varying;

/* The launch that variants are derived from, and all that serving them needs to know of it. */
typedef struct gt_conditions {
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
    bool overlaps; /* the variants wait for the kernel before them: see gpu/overlap.h */
    size_t parameter_count;
    gt_scalar scalars[GT_MAX_SCALARS];
    size_t scalar_count;
    gt_varying varying;
    const char **variables; /* whose addresses the variants take */
    size_t variable_count;
    const char *general; /* the recipe of a variant without constants, as text; or "" */

    uint64_t launches; /* in the run that was watched, or 0 */

    /* The gain on the program's own launches, in thousandths; 0 until it has been confirmed. */
    unsigned confirmed_gain;
} gt_conditions;

/* The threads of the whole launch along each side. */
void gt_launch_extent(const uint32_t grid[3], const uint32_t block[3], uint64_t extent[3]);

/* `constants` is room for the request's. */
gt_derive_request gt_request_of(const gt_recipe *recipe, const gt_conditions *conditions,
                                gt_scalar constants[GT_MAX_SCALARS]);

/* Starts a descriptor that has the recipe's shape as its baseline. */
gridtune_kernel_desc gt_recipe_desc(const gt_recipe *recipe, const gt_conditions *conditions);

/* Declares its space. A function that is not loaded yet is taken to accept every block. */
gridtune_status gt_recipe_space(gt_space *space, const gridtune_kernel_desc *desc,
                                const gt_device_limits *device);

/* A recipe's text, up to its launch shape: "code=looped,coarsen_x=1,..." */
void gt_recipe_write_label(const gt_recipe *recipe, gt_text *text);
gridtune_status gt_recipe_read(const char *text, gt_recipe *recipe);

/* NULL when memory is short. */
const char *gt_conditions_write(gt_heap *heap, const gt_conditions *conditions);

gridtune_status gt_conditions_read(gt_heap *heap, const char *text, gt_conditions *conditions);

#endif
