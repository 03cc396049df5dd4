#include "space/candidates.h"

#include "base/random.h"
#include "space/blocks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct listing {
    const gt_space *space;
    const gridtune_call *call;
    gt_candidates *list;
    size_t capacity;

    /* A group is a variant, a block and a value of each of the user's axes, with all their grids. A
     * subset takes one group in `stride`, on average. */
    gt_subset subset;
    size_t combinations, stride, groups_to_skip;
} listing;

static gt_refusal plan_config(const listing *state, const gridtune_config *config, gt_shape *shape,
                              gridtune_plan *plan)
{
    *shape = gt_shape_of(state->space, config);
    *plan = (gridtune_plan){.struct_size = sizeof *plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
    return gt_shape_plan(state->space, shape, state->call, plan);
}

static gt_candidate assess(const listing *state, const gridtune_config *config, gridtune_plan *plan)
{
    const gt_space *space = state->space;
    gt_shape shape;
    gt_candidate candidate = {*config, plan_config(state, config, &shape, plan), 0, 0};
    if (candidate.refusal != GT_LEGAL)
        return candidate;
    unsigned resident = gt_plan_resident(space, &shape, plan);
    if (resident < space->min_resident && !gt_config_equal(config, &space->baseline))
        candidate.refusal = GT_REFUSED_FEW_RESIDENT;
    double waves = (double)plan->grid.x * plan->grid.y * plan->grid.z /
                   ((double)(resident ? resident : 1) * space->device.sm_count);
    candidate.occupancy = (float)gt_plan_occupancy(space, &shape, plan);
    candidate.promise = candidate.occupancy * (float)(waves / ceil(waves));
    return candidate;
}

gt_candidate gt_candidate_of(const gt_space *space, const gridtune_call *call,
                             const gridtune_config *config)
{
    gridtune_plan plan;
    return assess(&(listing){.space = space, .call = call}, config, &plan);
}

static gridtune_status append(listing *state, const gt_candidate *candidate)
{
    gt_candidates *list = state->list;
    gt_candidate *items = gt_with_room(list->items, list->count, &state->capacity, sizeof *items);
    if (!items)
        return gt_no_memory();
    list->items = items;
    list->items[list->count++] = *candidate;
    return GRIDTUNE_OK;
}

static bool has_grid(const listing *state, const gridtune_config *config, dim3 grid)
{
    gt_shape shape;
    gridtune_plan plan;
    return plan_config(state, config, &shape, &plan) == GT_LEGAL && plan.grid.x == grid.x &&
           plan.grid.y == grid.y && plan.grid.z == grid.z;
}

/* Whether an earlier value of `field` gives the same grid. A grid grows with the value until it is
 * capped, and 0 stands for the cap, so only the first value and the previous one can. */
static bool repeats(const listing *state, gridtune_config *config, unsigned *field,
                    const gt_values *values, size_t index, dim3 grid)
{
    if (index == 0)
        return false;
    unsigned own = *field;
    *field = (unsigned)values->items[0];
    bool same = has_grid(state, config, grid);
    *field = (unsigned)values->items[index - 1];
    same = same || has_grid(state, config, grid);
    *field = own;
    return same;
}

static gridtune_status list_grids(listing *state, gridtune_config config,
                                  const gt_values *multiples, const gt_values *splits)
{
    for (size_t m = 0; m < multiples->count; m++) {
        for (size_t s = 0; s < splits->count; s++) {
            config.grid_multiple = (unsigned)multiples->items[m];
            config.y_split = (unsigned)splits->items[s];
            if (gt_config_equal(&config, &state->space->baseline))
                continue;
            gridtune_plan plan;
            gt_candidate candidate = assess(state, &config, &plan);
            if (candidate.refusal == GT_LEGAL &&
                (repeats(state, &config, &config.grid_multiple, multiples, m, plan.grid) ||
                 repeats(state, &config, &config.y_split, splits, s, plan.grid)))
                continue;
            GT_TRY(append(state, &candidate));
        }
    }
    return GRIDTUNE_OK;
}

static gt_values multiples_of(const gt_space *space, unsigned variant)
{
    static const int covering = 0;
    bool strides = space->variants[variant].flags & GRIDTUNE_GRID_STRIDE;
    return strides ? space->grid_multiples : (gt_values){&covering, 1};
}

static gridtune_status list_block(listing *state, const gridtune_config *config)
{
    const gt_space *space = state->space;
    unsigned flags = space->variants[config->variant].flags;
    const int unsplit = (int)gt_unsplit(space);
    gt_values multiples = multiples_of(space, config->variant);
    gt_values splits = flags & GRIDTUNE_Y_SPLIT ? space->y_splits : (gt_values){&unsplit, 1};

    int with_resident[16];
    gt_shape shape;
    gridtune_plan plan;
    if ((flags & GRIDTUNE_GRID_STRIDE) && !space->own_multiples &&
        plan_config(state, config, &shape, &plan) == GT_LEGAL) {
        int most = multiples.items[multiples.count - 1];
        int resident = (int)gt_plan_resident(space, &shape, &plan);
        memcpy(with_resident, multiples.items, multiples.count * sizeof *with_resident);
        gt_insert_value(with_resident, &multiples.count, resident < most ? resident : most);
        multiples.items = with_resident;
    }
    return list_grids(state, *config, &multiples, &splits);
}

/* SIZE_MAX if the space lacks one of its values. */
static size_t combination_of(const gt_space *space, const gridtune_config *config)
{
    size_t combination = 0;
    for (size_t i = space->axis_count; i-- > 0;) {
        const gt_values *values = &space->axes[i].values;
        const int *found =
            bsearch(&config->axis[i], values->items, values->count, sizeof(int), gt_order_ints);
        if (!found)
            return SIZE_MAX;
        combination = combination * values->count + (size_t)(found - values->items);
    }
    return combination;
}

/* The first group with this variant and block, from `first` on, that is to be listed. */
static size_t next_group(listing *state, const gridtune_config *config, size_t first)
{
    if (state->stride == 1)
        return first;
    size_t drawn = first + state->groups_to_skip;
    size_t next = drawn < state->combinations ? drawn : state->combinations;
    for (size_t i = 0; i < state->subset.wanted_count; i++) {
        const gridtune_config *wanted = &state->subset.wanted[i];
        size_t own = combination_of(state->space, wanted);
        if (wanted->variant == config->variant && own >= first && own < next &&
            memcmp(wanted->block, config->block, sizeof config->block) == 0)
            next = own;
    }
    if (next == drawn && next < state->combinations)
        state->groups_to_skip = gt_random(&state->subset.seed) % (2 * state->stride - 1);
    else
        state->groups_to_skip -= next - first;
    return next;
}

static gridtune_status list_user_axes(listing *state, gridtune_config config)
{
    const gt_space *space = state->space;
    for (size_t group = next_group(state, &config, 0); group < state->combinations;
         group = next_group(state, &config, group + 1)) {
        for (size_t i = 0, digits = group; i < space->axis_count; i++) {
            const gt_values *values = &space->axes[i].values;
            config.axis[i] = values->items[digits % values->count];
            digits /= values->count;
        }
        GT_TRY(list_block(state, &config));
    }
    return GRIDTUNE_OK;
}

static size_t stride_of(const listing *state, gt_sides *blocks)
{
    const gt_space *space = state->space;
    size_t size = 0;
    for (unsigned variant = 0; state->subset.most && variant < space->variant_count; variant++) {
        bool splits = space->variants[variant].flags & GRIDTUNE_Y_SPLIT;
        size += gt_blocks_of(space, &space->variants[variant], blocks) * state->combinations *
                multiples_of(space, variant).count * (splits ? space->y_splits.count : 1);
    }
    return size ? (size - 1) / state->subset.most + 1 : 1;
}

static gridtune_status list_all(listing *state, gt_sides *blocks)
{
    const gt_space *space = state->space;
    state->combinations = 1;
    for (size_t i = 0; i < space->axis_count; i++)
        state->combinations *= space->axes[i].values.count;
    state->stride = stride_of(state, blocks);
    state->list->is_partial = state->stride > 1;

    gridtune_plan plan;
    gt_candidate baseline = assess(state, &space->baseline, &plan);
    GT_TRY(append(state, &baseline));
    for (unsigned variant = 0; variant < space->variant_count; variant++) {
        size_t block_count = gt_blocks_of(space, &space->variants[variant], blocks);
        for (size_t i = 0; i < block_count; i++) {
            gridtune_config config = {.variant = variant, .y_split = gt_unsplit(space)};
            memcpy(config.block, blocks[i].side, sizeof config.block);
            GT_TRY(list_user_axes(state, config));
        }
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_candidates_list_some(const gt_space *space, const gridtune_call *call,
                                        gt_subset subset, gt_candidates *list)
{
    *list = (gt_candidates){0};
    listing state = {.space = space, .call = call, .list = list, .subset = subset};
    gt_sides *blocks = malloc(GT_MAX_BLOCKS * sizeof *blocks);
    gridtune_status status = blocks ? list_all(&state, blocks) : gt_no_memory();
    free(blocks);
    return status;
}

gridtune_status gt_candidates_list(const gt_space *space, const gridtune_call *call,
                                   gt_candidates *list)
{
    return gt_candidates_list_some(space, call, (gt_subset){0}, list);
}

void gt_candidates_free(gt_candidates *list)
{
    free(list->items);
    *list = (gt_candidates){0};
}

/* Higher is better, and 0 cannot launch. Among blocks of one size, the API has no preference:
 * people who use it in 2-D take rows of one warp. */
static uint64_t occupancy_score(const gt_space *space, const gridtune_call *call,
                                const gridtune_config *config)
{
    gt_shape shape = gt_shape_of(space, config);
    gridtune_plan plan = {.struct_size = sizeof plan,
                          .block = {config->block[0], config->block[1], config->block[2]},
                          .shared_bytes = shape.shared,
                          .origin = GRIDTUNE_ORIGIN_TRIAL};
    if ((call ? gt_shape_plan(space, &shape, call, &plan) : shape.refusal) != GT_LEGAL)
        return 0;
    uint64_t resident = gt_plan_resident(space, &shape, &plan), threads = gt_threads(config->block);
    if (resident < space->min_resident)
        return 0;
    /* With no extent to go by, the smallest block divides the most of them. */
    if (!call && (shape.variant->flags & GRIDTUNE_WHOLE_BLOCKS))
        return (GT_MAX_THREADS + 1 - threads) << 1 | (config->block[0] == GT_WARP);
    return (resident * threads) << 16 | threads << 1 | (config->block[0] == GT_WARP);
}

gridtune_status gt_occupancy_choice(const gt_space *space, const gridtune_call *call,
                                    gridtune_config *choice)
{
    gt_sides *blocks = calloc(GT_MAX_BLOCKS, sizeof *blocks);
    if (!blocks)
        return gt_no_memory();
    gridtune_config config = space->baseline;
    size_t count = gt_blocks_of(space, &space->variants[config.variant], blocks);
    uint64_t best = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(config.block, blocks[i].side, sizeof config.block);
        uint64_t score = occupancy_score(space, call, &config);
        if (score > 0 && score >= best) {
            best = score;
            *choice = config;
        }
    }
    free(blocks);
    return best ? GRIDTUNE_OK
                : gt_fail(GRIDTUNE_ERROR_ILLEGAL, "no block of the baseline's variant can launch");
}
