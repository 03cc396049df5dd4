#include "space/geometry.h"

#include "space/blocks.h"

#include <string.h>

/* Launch attributes that CUDA 12.1's headers lack, and that a program with newer ones may pass. */
enum { PREFERRED_CLUSTER_ATTRIBUTE = 11, CARVEOUT_ATTRIBUTE = 14 };

/* What a launch's attributes, and the kernel's own, ask of the grid. */
typedef struct launch_rules {
    unsigned cluster[3];  /* zeros for none */
    unsigned multiple[3]; /* of which the grid's sides must be */
    int carveout;
    bool cooperative;
    uint64_t most_blocks;
} launch_rules;

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static gt_refusal refusal_of_block(const gt_space *space, const gt_variant *variant,
                                   const unsigned block[3], size_t shared)
{
    for (int d = 0; d < 3; d++)
        if (block[d] == 0 || block[d] > space->device.max_block[d])
            return GT_REFUSED_BLOCK_SIDE;
    if (gt_threads(block) > variant->limits.max_threads ||
        shared > variant->limits.max_dynamic_shared)
        return GT_REFUSED_BLOCK;
    return GT_LEGAL;
}

gt_shape gt_shape_of(const gt_space *space, const gridtune_config *config)
{
    const gt_variant *variant = &space->variants[config->variant];
    gt_shape shape = {.config = *config, .variant = variant};
    bool per_item = variant->flags & GRIDTUNE_BLOCK_PER_ITEM;
    for (int d = 0; d < 3; d++) {
        uint64_t workers = d == 0 ? config->block[0] / variant->threads_per_item : config->block[d];
        shape.items[d] = (per_item ? 1 : workers) * variant->items_per_thread[d];
        shape.most[d] = space->device.max_grid[d];
    }
    if (config->grid_multiple)
        shape.most[0] =
            smaller(shape.most[0], (uint64_t)config->grid_multiple * space->device.sm_count);
    if (space->baseline_blocks && gt_config_equal(config, &space->baseline))
        shape.most[0] = smaller(shape.most[0], space->baseline_blocks);
    if ((variant->flags & GRIDTUNE_Y_SPLIT) && space->dimensions == 1)
        shape.slices = config->y_split;
    else if ((variant->flags & GRIDTUNE_Y_SPLIT) && config->y_split)
        shape.most[1] = smaller(shape.most[1], config->y_split);

    shape.shared = variant->shared_fixed + variant->shared_per_thread * gt_threads(config->block);
    shape.refusal = refusal_of_block(space, variant, config->block, shape.shared);
    if (shape.refusal == GT_LEGAL && config->block[0] % variant->threads_per_item != 0)
        shape.refusal = GT_REFUSED_THREADS_PER_ITEM;
    if (shape.refusal == GT_LEGAL && shape.slices > shape.most[1])
        shape.refusal = GT_REFUSED_GRID;
    shape.shared_room = variant->limits.max_dynamic_shared - shape.shared;
    shape.plain = shape.refusal == GT_LEGAL && !space->prepare && !space->max_blocks &&
                  !(variant->flags & GRIDTUNE_WHOLE_BLOCKS) && variant->size_multiple == 1 &&
                  !variant->limits.cluster[0];
    return shape;
}

void gt_shape_force_strides(gt_shape *shape, const gridtune_call *call)
{
    const bool is_capped[2] = {shape->config.grid_multiple != 0,
                               shape->config.y_split != 0 && !shape->slices};
    for (int d = 0; d < 2 && shape->refusal == GT_LEGAL; d++) {
        uint64_t covering = (call->extent[d] - 1) / shape->items[d] + 1;
        if (is_capped[d] && gt_shape_strides(shape, d) && covering <= shape->most[d])
            shape->most[d] = (covering + 1) / 2;
    }
}

static gt_refusal refusal_of_extent(const gt_shape *shape, const gridtune_call *call)
{
    if (call->extent[0] % shape->variant->size_multiple != 0)
        return GT_REFUSED_SIZE_MULTIPLE;
    for (int d = 0; d < 3 && (shape->variant->flags & GRIDTUNE_WHOLE_BLOCKS); d++)
        if (call->extent[d] % shape->items[d] != 0)
            return GT_REFUSED_PARTIAL_BLOCK;
    return GT_LEGAL;
}

static launch_rules rules_of(const gt_shape *shape, const gridtune_call *call)
{
    const gt_function_limits *function = &shape->variant->limits;
    launch_rules rules = {.carveout = function->shared_carveout};
    unsigned preferred[3] = {0};
    memcpy(rules.cluster, function->cluster, sizeof rules.cluster);
    for (size_t i = 0; call->attributes && i < call->attribute_count; i++) {
        const cudaLaunchAttributeValue *value = &call->attributes[i].val;
        int id = (int)call->attributes[i].id;
        if (id == cudaLaunchAttributeCooperative)
            rules.cooperative = value->cooperative;
        else if (id == cudaLaunchAttributeClusterDimension)
            memcpy(rules.cluster, value, sizeof rules.cluster);
        else if (id == PREFERRED_CLUSTER_ATTRIBUTE)
            memcpy(preferred, value, sizeof preferred);
        else if (id == CARVEOUT_ATTRIBUTE)
            memcpy(&rules.carveout, value, sizeof rules.carveout);
    }
    /* A preferred cluster is a multiple of the regular one, and has no effect without it. */
    for (int d = 0; d < 3; d++) {
        rules.multiple[d] = rules.cluster[0] && preferred[d] ? preferred[d] : rules.cluster[d];
        rules.multiple[d] += rules.multiple[d] == 0;
    }
    return rules;
}

uint64_t gt_shape_step(const gt_shape *shape, const gridtune_call *call, int dimension)
{
    return shape->items[dimension] * rules_of(shape, call).multiple[dimension];
}

unsigned gt_plan_resident(const gt_space *space, const gt_shape *shape, const gridtune_plan *plan)
{
    return gt_resident_blocks(&space->device, &shape->variant->limits,
                              plan->block.x * plan->block.y * plan->block.z, plan->shared_bytes);
}

double gt_plan_occupancy(const gt_space *space, const gt_shape *shape, const gridtune_plan *plan)
{
    return gt_occupancy(&space->device, &shape->variant->limits,
                        plan->block.x * plan->block.y * plan->block.z, plan->shared_bytes);
}

/* Only the driver knows the kernel's named barriers, and how clusters fit the GPU's groups of SMs.
 * But it overlooks a launch's own carve-out, and accepts a grid that then faults. So it is asked
 * about blocks with so much shared memory that no more fit than the carve-out allows. */
static uint64_t cooperative_limit(const gt_space *space, const gt_shape *shape,
                                  const gridtune_call *call, launch_rules rules, gridtune_plan plan)
{
    gt_function_limits function = shape->variant->limits;
    function.shared_carveout = rules.carveout;
    gt_fit fit = gt_fit_of(&space->device, &function, plan.block.x * plan.block.y * plan.block.z,
                           plan.shared_bytes);
    uint64_t limit = (uint64_t)fit.blocks * space->device.sm_count;
    if (!space->count_resident || limit == 0)
        return limit;
    if (fit.blocks < gt_plan_resident(space, shape, &plan)) {
        size_t each = space->device.shared_per_sm / fit.blocks / fit.shared_unit * fit.shared_unit;
        plan.shared_bytes += each - fit.shared_per_block;
    }
    const unsigned *cluster = rules.cluster[0] ? rules.cluster : NULL;
    return smaller(limit, space->count_resident(&plan, cluster, call->stream));
}

static uint64_t block_limit(const gt_space *space, const gt_shape *shape, const gridtune_call *call,
                            launch_rules rules, const gridtune_plan *plan)
{
    uint64_t limit = space->max_blocks ? space->max_blocks : UINT64_MAX;
    return rules.cooperative ? smaller(limit, cooperative_limit(space, shape, call, rules, *plan))
                             : limit;
}

/* Blocks past the extent are harmless only to a kernel that checks its bounds. */
static void round_up_to_clusters(const gt_shape *shape, launch_rules rules, gridtune_plan *plan)
{
    unsigned *grid[3] = {&plan->grid.x, &plan->grid.y, &plan->grid.z};
    unsigned unchecked = GRIDTUNE_WHOLE_BLOCKS | GRIDTUNE_BLOCK_PER_ITEM;
    for (int d = 0; d < 3; d++) {
        uint64_t multiple = rules.multiple[d];
        uint64_t rounded = (*grid[d] + multiple - 1) / multiple * multiple;
        bool is_slices = d == 1 && shape->slices;
        if (!is_slices && (gt_shape_strides(shape, d) || !(shape->variant->flags & unchecked)))
            *grid[d] = (unsigned)smaller(rounded, UINT32_MAX);
    }
}

/* A kernel that strides can make do with fewer blocks. */
static void shrink_to_limit(const gt_space *space, const gt_shape *shape, launch_rules rules,
                            gridtune_plan *plan)
{
    unsigned *grid[2] = {&plan->grid.x, &plan->grid.y};
    for (int d = 0; d < (shape->slices ? 1 : 2); d++) {
        uint64_t room =
            smaller(rules.most_blocks / *grid[1 - d] / plan->grid.z, space->device.max_grid[d]);
        room -= room % rules.multiple[d];
        if (gt_shape_strides(shape, d))
            *grid[d] = (unsigned)smaller(*grid[d], room ? room : rules.multiple[d]);
    }
}

static gt_refusal refusal_of_grid(const gt_space *space, launch_rules rules,
                                  const gridtune_plan *plan)
{
    const unsigned grid[3] = {plan->grid.x, plan->grid.y, plan->grid.z};
    for (int d = 0; d < 3; d++) {
        if (grid[d] == 0 || grid[d] > space->device.max_grid[d])
            return GT_REFUSED_GRID;
        if (grid[d] % rules.multiple[d] != 0)
            return GT_REFUSED_CLUSTER;
    }
    uint64_t blocks = (uint64_t)grid[0] * grid[1] * grid[2];
    if (space->max_blocks && blocks > space->max_blocks)
        return GT_REFUSED_MAX_BLOCKS;
    return blocks > rules.most_blocks ? GT_REFUSED_COOPERATIVE : GT_LEGAL;
}

static gt_refusal prepare(const gt_space *space, const gt_shape *shape, const gridtune_call *call,
                          gridtune_plan *plan)
{
    if (!space->prepare(call, plan))
        return GT_REFUSED_BY_PREPARE;
    const unsigned block[3] = {plan->block.x, plan->block.y, plan->block.z};
    if (refusal_of_block(space, shape->variant, block, plan->shared_bytes) != GT_LEGAL)
        return GT_REFUSED_AFTER_PREPARE;
    return GT_LEGAL;
}

gt_refusal gt_shape_plan_fully(const gt_space *space, const gt_shape *shape,
                               const gridtune_call *call, gridtune_plan *plan)
{
    gt_refusal refusal = shape->refusal;
    if (refusal == GT_LEGAL)
        refusal = refusal_of_extent(shape, call);
    if (refusal == GT_LEGAL)
        refusal = gt_shape_cover(shape, call, plan);
    if (refusal != GT_LEGAL)
        return refusal;
    launch_rules rules = rules_of(shape, call);
    rules.most_blocks = block_limit(space, shape, call, rules, plan);
    round_up_to_clusters(shape, rules, plan);
    shrink_to_limit(space, shape, rules, plan);
    if (space->prepare) {
        if ((refusal = prepare(space, shape, call, plan)) != GT_LEGAL)
            return refusal;
        rules.most_blocks = block_limit(space, shape, call, rules, plan);
    }
    return refusal_of_grid(space, rules, plan);
}

const char *gt_refusal_reason(const gt_space *space, const gt_shape *shape,
                              const gridtune_call *call, gt_refusal refusal, gt_reason *reason)
{
    static const char *const sentences[] = {
        [GT_LEGAL] = "",
        [GT_REFUSED_BLOCK_SIDE] = "a side of the block is longer than the device allows",
        [GT_REFUSED_THREADS_PER_ITEM] = "the block's x is not a multiple of threads_per_item",
        [GT_REFUSED_SIZE_MULTIPLE] = "the extent is not a multiple of the variant's size_multiple",
        [GT_REFUSED_PARTIAL_BLOCK] = "the block does not divide the extent, as WHOLE_BLOCKS needs",
        [GT_REFUSED_SPLIT_OF_ROWS] =
            "a 1-D kernel with Y_SPLIT uses grid.y for slices, so extent[1] must be 1",
        [GT_REFUSED_GRID] = "the grid is empty, or larger than the device allows",
        [GT_REFUSED_MAX_BLOCKS] = "the grid has more blocks than max_blocks",
        [GT_REFUSED_CLUSTER] = "the grid is not a whole number of clusters",
        [GT_REFUSED_COOPERATIVE] = "a cooperative grid cannot have more blocks than are resident",
        [GT_REFUSED_BY_PREPARE] = "the prepare callback rejected it",
        [GT_REFUSED_AFTER_PREPARE] =
            "the prepare callback set a block or shared memory that cannot launch",
        [GT_REFUSED_FEW_RESIDENT] = "fewer blocks are resident than min_resident_blocks",
        [GT_REFUSED_RAGGED_EDGE] =
            "it would leave a ragged edge, with which it has not been verified",
    };
    if (refusal != GT_REFUSED_BLOCK)
        return sentences[refusal];
    gt_text text = gt_text_in(reason->text, sizeof reason->text);
    size_t added = call ? smaller(call->shared_bytes, SIZE_MAX / 2) : 0;
    gt_explain_refusal(&space->device, &shape->variant->limits, gt_threads(shape->config.block),
                       shape->shared + added, &text);
    return reason->text;
}

gridtune_status gt_shape_check(const gt_space *space, const gridtune_config *config,
                               const char *subject)
{
    gt_shape shape = gt_shape_of(space, config);
    if (shape.refusal == GT_LEGAL)
        return GRIDTUNE_OK;
    gt_reason reason;
    return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "%s cannot launch: %s", subject,
                   gt_refusal_reason(space, &shape, NULL, shape.refusal, &reason));
}
