#include "derive/provider.h"

#include "gpu/gpu.h"
#include "ptx/data_flow.h"
#include "space/blocks.h"

#include <stdlib.h>

#define TYPICAL_COMPILE_MS 50.0
#define COMPILE_LIMIT_MS 60000.0

enum { MAX_BLOCKS = 512, MOST_PARTS = 4, MOST_COARSENED_THREADS = 512 };

/* A block may have this much without an attribute that the original might lack. */
enum { PLAIN_SHARED_BYTES = 48 << 10 };

/* A loop pays most with a few original threads for each real one, whatever the size. */
static const unsigned grid_multiples[] = {0, 1, 2, 4, 8, 16, 32, 128, 512};
static const unsigned y_splits[] = {0, 1, 4, 16, 64, 256, 1024};

static gridtune_status describe_launch(gt_derived_kernel *source, const gt_launch *launch)
{
    const gt_derivable *derivable = &source->derivable;
    gt_conditions *conditions = &source->conditions;
    *conditions = (gt_conditions){
        .shared_bytes = (uint32_t)launch->shared_bytes,
        .overlaps = derivable->can_overlap && source->device.major >= 9,
        .parameter_count = derivable->parameter_count,
        .variables = gt_heap_array(&source->heap, derivable->variable_count, sizeof(char *)),
        .variable_count = derivable->variable_count,
        .general = ""};
    if (!conditions->variables)
        return gt_no_memory();
    for (size_t i = 0; i < derivable->variable_count; i++)
        conditions->variables[i] = derivable->variables[i].name;
    memcpy(conditions->grid, launch->grid, sizeof conditions->grid);
    memcpy(conditions->block, launch->block, sizeof conditions->block);
    conditions->scalar_count = gt_derive_scalars(derivable, launch->args, conditions->scalars);
    return GRIDTUNE_OK;
}

gridtune_status gt_derived_kernel_open(gt_derived_kernel *source, const gt_launch *launch)
{
    const gt_code *code = source->code;
    if (!code->ptx)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "%s", code->no_ptx);
    gt_ptx_module *module = gt_heap_array(&source->heap, 1, sizeof *module);
    if (!module)
        return gt_no_memory();
    GT_TRY(gt_ptx_read(&source->heap, gt_span_of(code->ptx), module));
    GT_TRY(gt_derive_analyze(&source->heap, module, source->symbol, &source->derivable));
    if (!source->derivable.allowed)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "%s", source->derivable.reason);
    if (source->derivable.textures)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "uses textures or surfaces, which a copy lacks");
    if (source->derivable.parameter_count > GT_MAX_DERIVED_PARAMETERS)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "has over %d parameters", GT_MAX_DERIVED_PARAMETERS);
    if (gt_ptx_is_data_independent(module, source->symbol))
        source->flags |= GRIDTUNE_REPEATABLE;
    /* Every launch of the kernel shares the winner, so the tolerance of a declared buffer must not
     * let it change bits that only atomics could. Found memory is compared exactly anyway. */
    if (!source->derivable.atomics && !(source->flags & GRIDTUNE_FIND_BUFFERS))
        source->flags |= GRIDTUNE_BITWISE;
    source->ptxas = (gt_ptxas){.arch = code->target,
                               .options = code->ptxas_options,
                               .driver_version = gt_gpu_driver_version(),
                               .limits = {.limit_ms = COMPILE_LIMIT_MS}};
    return describe_launch(source, launch);
}

void gt_derived_kernel_free(gt_derived_kernel *source)
{
    for (gt_derived_build *build = source->builds; build; build = build->older)
        gt_space_free(&build->space);
    gt_heap_free(&source->heap);
}

static gridtune_status write_ptx(gt_derived_kernel *source, const gt_recipe *recipe,
                                 const char **kept)
{
    gt_scalar constants[GT_MAX_SCALARS];
    gt_derive_request request = gt_request_of(recipe, &source->conditions, constants);
    char *ptx;
    GT_TRY(gt_derive_write(&source->derivable, &request, &ptx));
    *kept = gt_heap_string(&source->heap, ptx);
    free(ptx);
    return *kept ? GRIDTUNE_OK : gt_no_memory();
}

static void accept(const gt_derived_kernel *source, const gt_assembly *assembly, gt_build *build,
                   gt_variant *variant)
{
    size_t shared =
        assembly->usage.static_shared + variant->shared_fixed + source->conditions.shared_bytes;
    if (variant->shared_fixed && shared > PLAIN_SHARED_BYTES) {
        build->failure = "the variant has too much shared memory";
        build->state = GT_BUILD_FAILED;
    } else if (assembly->state == GT_JOB_DONE) {
        variant->image = (gt_image){assembly->cubin, assembly->cubin_size, source->symbol};
        variant->limits = gt_usage_limits(&assembly->usage, &source->device, 0);
        variant->limits.max_threads =
            gt_largest_resident_block(&source->device, &variant->limits, 1, 0, 0);
        build->state = GT_BUILD_READY;
    } else if (assembly->state == GT_JOB_FAILED) {
        build->failure = "ptxas refused the variant";
        build->state = GT_BUILD_FAILED;
    } else if (source->ptxas.obstacle != GT_PTXAS_USABLE) {
        variant->image = (gt_image){assembly->ptx, strlen(assembly->ptx) + 1, source->symbol};
        build->state = GT_BUILD_READY;
    }
}

static gridtune_status compile(gt_provider *provider, const uint32_t *builds, size_t count,
                               int (*cancel)(void *user), void *user)
{
    gt_derived_provider *derived = (gt_derived_provider *)provider;
    gt_derived_kernel *source = derived->source;
    gt_assembly assemblies[GT_MAX_DERIVED_BUILDS];
    for (size_t i = 0; i < count; i++)
        assemblies[i] =
            (gt_assembly){.ptx = derived->details[builds[i]]->ptx, .entry = source->symbol};
    source->ptxas.limits.cancel = cancel;
    source->ptxas.limits.user = user;
    GT_TRY(gt_ptxas_assemble(&source->ptxas, &source->heap, assemblies, count));
    for (size_t i = 0; i < count; i++)
        accept(source, &assemblies[i], &derived->builds[builds[i]],
               derived->details[builds[i]]->space.variants);
    return GRIDTUNE_OK;
}

static void start(gt_derived_provider *provider, gt_derived_kernel *source)
{
    static const double factors[] = {1, 2, MOST_PARTS};
    static const gt_build_axis axes[] = {{"code", GT_ARRANGEMENTS, NULL},
                                         {"coarsen_x", GT_COUNT(factors), factors},
                                         {"coarsen_y", GT_COUNT(factors), factors},
                                         {"constants", 2, NULL},
                                         {"min_blocks", GT_MAX_MIN_BLOCKS + 1, NULL}};
    *provider = (gt_derived_provider){.provider = {.builds = provider->builds,
                                                   .axes = axes,
                                                   .axis_count = GT_COUNT(axes),
                                                   .compile = compile,
                                                   .parallel = gt_core_count(),
                                                   .compile_ms = TYPICAL_COMPILE_MS},
                                      .source = source};
}

/* Adds nothing if the kernel does not allow the recipe. */
static gridtune_status add_build(gt_derived_provider *provider, const gt_recipe *recipe,
                                 gridtune_kernel_desc *desc)
{
    gt_derived_kernel *source = provider->source;
    const char *ptx = NULL;
    gridtune_status status =
        recipe->arrangement == GT_ORIGINAL_CODE ? GRIDTUNE_OK : write_ptx(source, recipe, &ptx);
    if (status != GRIDTUNE_OK)
        return status == GRIDTUNE_ERROR_ILLEGAL ? GRIDTUNE_OK : status;
    char label[80];
    gt_text text = gt_text_in(label, sizeof label);
    gt_recipe_write_label(recipe, &text);
    gt_derived_build *build = gt_heap_array(&source->heap, 1, sizeof *build);
    const char *kept_label = gt_heap_string(&source->heap, label);
    if (!build || !kept_label)
        return gt_no_memory();
    *build =
        (gt_derived_build){.older = source->builds,
                           .recipe = *recipe,
                           .ptx = ptx,
                           .coordinates = {recipe->arrangement, (uint16_t)(recipe->coarsen[0] / 2),
                                           (uint16_t)(recipe->coarsen[1] / 2), recipe->constants,
                                           (uint16_t)recipe->min_blocks}};
    source->builds = build;
    desc->flags |= source->flags;
    GT_TRY(gt_recipe_space(&build->space, desc, &source->device));
    build->space.variants[0].overlaps = ptx && source->conditions.overlaps;
    provider->details[provider->provider.build_count] = build;
    provider->builds[provider->provider.build_count++] =
        (gt_build){.label = kept_label,
                   .coordinates = build->coordinates,
                   .state = GT_BUILD_PENDING,
                   .space = &build->space};
    return GRIDTUNE_OK;
}

/* A build whose one candidate is the recipe's shape. */
static gridtune_status add_single(gt_derived_provider *provider, const gt_recipe *recipe)
{
    gridtune_kernel_desc desc = gt_recipe_desc(recipe, &provider->source->conditions);
    desc.blocks = recipe->shape.block;
    desc.block_count = 1;
    if (desc.flags & GRIDTUNE_GRID_STRIDE) {
        desc.grid_multiples = &recipe->shape.grid_multiple;
        desc.grid_multiple_count = 1;
    }
    if (desc.flags & GRIDTUNE_Y_SPLIT) {
        desc.y_splits = &recipe->shape.y_split;
        desc.y_split_count = 1;
    }
    return add_build(provider, recipe, &desc);
}

/* A side of twice the extent or more only adds idle threads, unless it fills a warp. A coarsened
 * build may get only one trial, which must not be spent on a narrow block, and it needs registers.
 */
static bool is_worth_trying(const gt_derived_kernel *source, const gt_recipe *recipe,
                            const uint32_t block[3])
{
    if (recipe->coarsen[0] * recipe->coarsen[1] > 1 &&
        (gt_threads(block) > MOST_COARSENED_THREADS ||
         (block[0] < GT_WARP && block[0] < source->conditions.block[0])))
        return false;
    uint64_t extent[3];
    gt_launch_extent(source->conditions.grid, source->conditions.block, extent);
    for (int d = 0; d < 3; d++)
        if (block[d] > source->device.max_block[d] ||
            (block[d] >= 2 * extent[d] && gt_threads(block) > GT_WARP))
            return false;
    return gt_threads(block) >= GT_WARP &&
           gt_derive_allows_block(&source->derivable, source->conditions.block, block);
}

/* Sides are powers of two, and in 1-D also three times one. Returns the number of blocks. */
static size_t list_blocks(const gt_derived_kernel *source, const gt_recipe *recipe,
                          unsigned dimensions, unsigned *list)
{
    size_t count = 0;
    unsigned most_y = dimensions > 1 ? GT_MAX_THREADS : 1, most_z = dimensions > 2 ? most_y : 1;
    for (unsigned x = 1; x <= GT_MAX_THREADS;) {
        for (unsigned y = 1; y <= most_y && x * y <= GT_MAX_THREADS; y *= 2)
            for (unsigned z = 1; z <= most_z && x * y * z <= GT_MAX_THREADS; z *= 2)
                if (is_worth_trying(source, recipe, (uint32_t[]){x, y, z}))
                    memcpy(list + dimensions * count++, (unsigned[]){x, y, z},
                           dimensions * sizeof *list);
        x += x % 3 == 0 ? x / 3 : dimensions == 1 && x >= 2 * GT_WARP ? x / 2 : x;
    }
    return count;
}

static gridtune_status add_shapes(gt_derived_provider *provider, const gt_recipe *recipe)
{
    gridtune_kernel_desc desc = gt_recipe_desc(recipe, &provider->source->conditions);
    unsigned blocks[3 * MAX_BLOCKS];
    desc.blocks = blocks;
    desc.block_count = list_blocks(provider->source, recipe, desc.dimensions, blocks);
    if (desc.flags & GRIDTUNE_GRID_STRIDE) {
        desc.grid_multiples = grid_multiples;
        desc.grid_multiple_count = GT_COUNT(grid_multiples);
    }
    if (desc.flags & GRIDTUNE_Y_SPLIT) {
        desc.y_splits = y_splits;
        desc.y_split_count = GT_COUNT(y_splits);
    }
    return desc.block_count ? add_build(provider, recipe, &desc) : GRIDTUNE_OK;
}

static bool has_constants(const gt_conditions *conditions)
{
    return !conditions->varying.grid ||
           (size_t)__builtin_popcountll(conditions->varying.scalars) < conditions->scalar_count;
}

/* Threads that do not cooperate are coarsened in any block, and others by whole blocks. Blocks are
 * not merged until SMs are left without one, or if their shared memory is large or may grow. */
static gridtune_status add_coarsened(gt_derived_provider *provider, gt_recipe recipe)
{
    const gt_derived_kernel *source = provider->source;
    const gt_conditions *conditions = &source->conditions;
    bool reshapes = source->derivable.reshape == GT_RESHAPE_ANY;
    uint64_t units[3], all = 1;
    for (int d = 0; d < 3; d++)
        all *= units[d] = (uint64_t)conditions->grid[d] * (reshapes ? conditions->block[d] : 1);
    uint64_t most = all / source->device.sm_count / (reshapes ? GT_WARP : 1);
    if ((conditions->shared_bytes && conditions->varying.grid) ||
        conditions->shared_bytes > PLAIN_SHARED_BYTES / 2)
        return GRIDTUNE_OK;
    recipe.arrangement = reshapes ? GT_RESHAPED : GT_SAME_BLOCK;
    for (int d = 0; d < 2; d++) {
        for (unsigned parts = 2; parts <= MOST_PARTS && parts <= most && parts <= units[d];
             parts *= 2) {
            recipe.coarsen[d] = parts;
            GT_TRY(reshapes ? add_shapes(provider, &recipe) : add_single(provider, &recipe));
        }
        recipe.coarsen[d] = 1;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_provide_shapes(gt_derived_provider *provider, gt_derived_kernel *source)
{
    start(provider, source);
    gt_recipe recipe = {.coarsen = {1, 1}};
    memcpy(recipe.shape.block, source->conditions.block, sizeof recipe.shape.block);
    GT_TRY(add_single(provider, &recipe));
    provider->builds[0].state = GT_BUILD_READY;
    provider->details[0]->space.variants[0].image =
        (gt_image){source->code->image.data, source->code->image.size, source->symbol};

    for (int constants = 0; constants <= has_constants(&source->conditions); constants++) {
        recipe.constants = constants;
        recipe.arrangement = GT_SAME_BLOCK;
        GT_TRY(add_single(provider, &recipe));
        recipe.arrangement = GT_RESHAPED;
        if (source->derivable.reshape != GT_RESHAPE_NONE)
            GT_TRY(add_shapes(provider, &recipe));
        recipe.arrangement = GT_LOOPED;
        if (source->derivable.loops)
            GT_TRY(add_shapes(provider, &recipe));
    }
    return add_coarsened(provider, recipe);
}

void gt_provide_original(gt_derived_provider *provider, const gt_derived_provider *shapes)
{
    start(provider, shapes->source);
    provider->builds[0] = shapes->builds[0];
    provider->details[0] = shapes->details[0];
    provider->provider.build_count = 1;
}

/* A bound of 1 leaves a thread the most registers, and the highest lets the SM fill up. */
gridtune_status gt_provide_bounds(gt_derived_provider *provider, const gt_derived_build *build,
                                  const gridtune_config *shape)
{
    gt_recipe recipe = build->recipe;
    recipe.shape = *shape;
    GT_TRY(add_single(provider, &recipe));
    uint32_t added = provider->provider.build_count - 1;
    provider->builds[added].state = GT_BUILD_READY;
    provider->details[added]->space.variants[0].image = build->space.variants[0].image;
    provider->details[added]->space.variants[0].limits = build->space.variants[0].limits;

    gt_function_limits lightest = build->space.variants[0].limits;
    lightest.registers = 1;
    unsigned most = gt_resident_blocks(
        &provider->source->device, &lightest, gt_threads(shape->block),
        build->space.variants[0].shared_fixed + provider->source->conditions.shared_bytes);
    const unsigned bounds[] = {1, (most + 1) / 2, (3 * most + 3) / 4, most};
    for (size_t i = 0; i < GT_COUNT(bounds); i++) {
        if (bounds[i] <= recipe.min_blocks || bounds[i] > GT_MAX_MIN_BLOCKS)
            continue;
        recipe.min_blocks = bounds[i];
        GT_TRY(add_single(provider, &recipe));
    }
    return GRIDTUNE_OK;
}
