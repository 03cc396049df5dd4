/* Properties of every plan, over seeded random descriptors and calls. The arithmetic here is done
 * again, in 128 bits. */
#include "stand_in/scene.h"

#include "base/random.h"

__extension__ typedef unsigned __int128 wide;

enum { DESCRIPTORS = 150, MAX_CONFIGS = 200000, SMS = 4 };

static uint64_t state;

static unsigned one_in(uint32_t odds, unsigned value)
{
    return gt_random_below(&state, odds) == 0 ? value : 0;
}

static void draw_descriptor(scene *s)
{
    gridtune_kernel_desc *desc = &s->desc;
    desc->dimensions = 1 + gt_random_below(&state, 3);
    desc->baseline.block[0] = 64;
    desc->flags = one_in(2, GRIDTUNE_GRID_STRIDE) | one_in(3, GRIDTUNE_Y_SPLIT) |
                  one_in(6, GRIDTUNE_BLOCK_PER_ITEM) | one_in(6, GRIDTUNE_WHOLE_BLOCKS);
    for (int d = 0; d < 3; d++)
        desc->items_per_thread[d] = 1 + one_in(3, gt_random_below(&state, 8));
    desc->threads_per_item = 1 + one_in(4, 7);
    desc->shared_per_thread = one_in(3, 400);
    desc->size_multiple = 1 + one_in(6, 3);
    desc->max_blocks = one_in(4, 1 + gt_random_below(&state, 3000));
    s->function.registers = 16 + gt_random_below(&state, 200);
}

static void draw_call(scene *s, cudaLaunchAttribute *attribute)
{
    for (unsigned d = 0; d < 3; d++) {
        unsigned bits = d >= s->desc.dimensions ? one_in(8, 4) : one_in(4, 64) | 8 | one_in(2, 12);
        uint64_t extent = bits ? gt_random(&state) >> (64 - (bits > 64 ? 64 : bits)) : 1;
        extent = (extent >> one_in(2, gt_random_below(&state, 40))) << one_in(3, 10);
        s->call.extent[d] = extent ? extent : 1;
    }
    s->call.shared_bytes = one_in(4, 100000);
    *attribute = (cudaLaunchAttribute){.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    if (one_in(2, 1))
        *attribute = (cudaLaunchAttribute){.id = cudaLaunchAttributeClusterDimension,
                                           .val.clusterDim = {4, 1, 1}};
    s->call.attributes = attribute;
    s->call.attribute_count = one_in(4, 1);
}

static const char *fault_along(const scene *s, const gridtune_plan *plan, int d)
{
    const gridtune_kernel_desc *desc = &s->desc;
    const unsigned grid[] = {plan->grid.x, plan->grid.y, plan->grid.z};
    const unsigned block[] = {plan->block.x / desc->threads_per_item, plan->block.y, plan->block.z};
    const unsigned strides[] = {GRIDTUNE_GRID_STRIDE, GRIDTUNE_Y_SPLIT, 0};
    wide items =
        (wide)(desc->flags & GRIDTUNE_BLOCK_PER_ITEM ? 1 : block[d]) * desc->items_per_thread[d];
    bool in_clusters = s->call.attribute_count &&
                       s->call.attributes->id == cudaLaunchAttributeClusterDimension && d == 0;
    if (grid[d] == 0 || grid[d] > (d == 0 ? INT32_MAX : 65535u))
        return "the grid is out of range";
    if (d == 1 && desc->dimensions == 1 && (desc->flags & GRIDTUNE_Y_SPLIT))
        return grid[1] == plan->config->y_split && s->call.extent[1] == 1 ? NULL : "a wrong split";
    if (!(desc->flags & strides[d]) && items * grid[d] < s->call.extent[d])
        return "an item is not covered";
    if (items * (grid[d] - (in_clusters ? 4 : 1)) >= s->call.extent[d])
        return "a block has nothing to do";
    if (in_clusters && grid[d] % 4 != 0)
        return "a cluster is not whole";
    if ((desc->flags & GRIDTUNE_WHOLE_BLOCKS) && s->call.extent[d] % items != 0)
        return "a block is not whole";
    bool unchecked = desc->flags & (GRIDTUNE_WHOLE_BLOCKS | GRIDTUNE_BLOCK_PER_ITEM);
    if (unchecked && !(desc->flags & strides[d]) && items * (grid[d] - 1) >= s->call.extent[d])
        return "a block with no bounds check lies past the extent";
    return NULL;
}

static const char *fault_of(const scene *s, const gridtune_plan *plan)
{
    unsigned threads = plan->block.x * plan->block.y * plan->block.z;
    unsigned warp_registers = (s->function.registers * 32 + 255) / 256 * 256;
    wide blocks = (wide)plan->grid.x * plan->grid.y * plan->grid.z;
    bool cooperative =
        s->call.attribute_count && s->call.attributes->id == cudaLaunchAttributeCooperative;
    if (threads > 1024 || plan->block.z > 64 || threads > 16384 / warp_registers * 4 * 32)
        return "the block is too large";
    if (plan->shared_bytes != s->desc.shared_per_thread * threads + s->call.shared_bytes ||
        plan->shared_bytes > 227 << 10)
        return "the shared memory is wrong";
    if (s->call.extent[0] % s->desc.size_multiple || plan->block.x % s->desc.threads_per_item)
        return "a multiple is not kept";
    if ((s->desc.max_blocks && blocks > s->desc.max_blocks) ||
        (cooperative && blocks * threads > (wide)SMS * (65536 / warp_registers * 32)))
        return "there are too many blocks";
    const char *fault = NULL;
    for (int d = 0; d < 3 && !fault; d++)
        fault = fault_along(s, plan, d);
    return fault;
}

/* Pins a candidate of one call, and serves it to that call and to another. */
static unsigned check_served(scene *s, const gridtune_config *config)
{
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    assert_ok(gridtune_pin(s->kernel, config));
    assert_ok(gridtune_lookup(s->kernel, &s->call, &plan));
    ck_assert_int_eq(plan.origin, GRIDTUNE_ORIGIN_PINNED);
    ck_assert_pstr_eq(fault_of(s, &plan), NULL);

    gridtune_call listed = s->call;
    cudaLaunchAttribute attribute;
    draw_call(s, &attribute);
    gridtune_status status = gridtune_lookup(s->kernel, &s->call, &plan);
    if (status == GRIDTUNE_OK)
        ck_assert_pstr_eq(fault_of(s, &plan), NULL);
    else
        assert_status(status, GRIDTUNE_ERROR_ILLEGAL);
    s->call = listed;
    return 1 + (status == GRIDTUNE_OK);
}

LOOP_TEST(every_served_plan_is_legal_and_covers_its_extent, 0, 6)
{
    static gridtune_config configs[MAX_CONFIGS];
    scene *s = scene_new();
    unsigned checked = 0;
    state = (uint64_t)_i;
    for (int round = 0; round < DESCRIPTORS; round++) {
        cudaLaunchAttribute attribute;
        size_t count;
        draw_descriptor(s);
        draw_call(s, &attribute);
        scene_start(s);
        assert_ok(gridtune_candidates(s->kernel, &s->call, configs, MAX_CONFIGS, &count));
        for (int i = 0; i < 40 && count > 0; i++)
            checked += check_served(s, &configs[gt_random_below(&state, (uint32_t)count)]);
    }
    ck_assert_uint_gt(checked, 2000);
}

TEST(extents_over_two_to_the_31_are_ordinary)
{
    scene *s = scene_new();
    scene_start(s);
    ck_assert_uint_eq(scene_lookup(s, (1ull << 33) + 1).grid.x, (1u << 25) + 1);
    s->call.extent[0] = UINT64_MAX;
    assert_status(gridtune_launch(s->kernel, &s->call), GRIDTUNE_ERROR_ILLEGAL);
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    scene_start(s);
    ck_assert_uint_eq(scene_lookup(s, UINT64_MAX).grid.x, INT32_MAX);
}

static int asks_for_too_much_over_512(const gridtune_call *call, gridtune_plan *plan)
{
    (void)call;
    plan->shared_bytes = plan->block.x > 512 ? 1 << 20 : 16;
    return plan->block.x != 32;
}

TEST(what_prepare_changes_is_checked_again)
{
    scene *s = scene_new();
    s->desc.prepare = asks_for_too_much_over_512;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.candidates, 15);
    ck_assert_uint_eq(scene_lookup(s, s->n).shared_bytes, 16);
}

enum { PREFERRED_CLUSTER = 11, CARVEOUT = 14 }; /* as in the newest headers */

static cudaLaunchAttribute attribute_of(int id, unsigned value)
{
    return (cudaLaunchAttribute){.id = (cudaLaunchAttributeID)id, .val.clusterDim = {value, 1, 1}};
}

TEST(a_preferred_cluster_divides_the_grid)
{
    scene *s = scene_new();
    cudaLaunchAttribute attributes[] = {attribute_of(PREFERRED_CLUSTER, 8),
                                        attribute_of(cudaLaunchAttributeClusterDimension, 2)};
    s->call.attributes = attributes;
    s->call.attribute_count = 1;
    scene_start(s);
    ck_assert_uint_eq(scene_lookup(s, 9 * 256).grid.x, 9);
    s->call.attribute_count = 2;
    ck_assert_uint_eq(scene_lookup(s, 9 * 256).grid.x, 16);

    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    s->desc.max_blocks = 30;
    scene_start(s);
    ck_assert_uint_eq(scene_lookup(s, 1 << 20).grid.x, 24);
    s->desc.flags = GRIDTUNE_WHOLE_BLOCKS;
    scene_start(s);
    s->call.extent[0] = 10 * 256;
    assert_status(gridtune_launch(s->kernel, &s->call), GRIDTUNE_ERROR_ILLEGAL);
    assert_contains(gridtune_last_error(), "clusters");
}

/* Blocks of 32 threads, on 4 SMs of which 3 form a group. */
static const struct {
    unsigned barriers, cluster;
    int carveout;
    unsigned shared_kb, resident;
    bool is_green;
} cooperative_cases[] = {
    {.carveout = -1, .resident = 4 * 32},
#if CUDART_VERSION >= 12040 /* which brought green contexts */
    {.carveout = -1, .is_green = true, .resident = 2 * 32},
#endif
    {.barriers = 7, .carveout = -1, .resident = 4 * (64 / 7)},
    {.cluster = 5, .carveout = -1, .resident = 20 + 5},
    {.carveout = -1, .shared_kb = 20, .resident = 4 * 10},
    {.carveout = 0, .shared_kb = 20, .resident = 4 * 1},
    {.cluster = 2, .carveout = 0, .shared_kb = 20, .resident = 2 + 0},
};

LOOP_TEST(a_cooperative_grid_has_as_many_blocks_as_are_resident, 0, GT_COUNT(cooperative_cases))
{
    scene *s = scene_new();
    cudaLaunchAttribute attributes[] = {
        attribute_of(cudaLaunchAttributeCooperative, 1),
        attribute_of(CARVEOUT, (unsigned)cooperative_cases[_i].carveout),
        attribute_of(cudaLaunchAttributeClusterDimension, cooperative_cases[_i].cluster)};
    s->call.attributes = attributes;
    s->call.attribute_count = cooperative_cases[_i].cluster ? 3 : 2;
    s->call.shared_bytes = cooperative_cases[_i].shared_kb << 10;
    s->call.stream = cooperative_cases[_i].is_green ? fake_stream_new(FAKE_GREEN) : NULL;
    s->function.barriers = cooperative_cases[_i].barriers;
    s->desc.baseline.block[0] = 32;
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    scene_start(s);
    ck_assert_uint_eq(scene_lookup(s, 1 << 20).grid.x, cooperative_cases[_i].resident);

    s->desc.flags = 0;
    scene_start(s);
    s->call.extent[0] = 32 * cooperative_cases[_i].resident;
    assert_ok(gridtune_launch(s->kernel, &s->call));
    s->call.extent[0]++;
    assert_status(gridtune_launch(s->kernel, &s->call), GRIDTUNE_ERROR_ILLEGAL);
    assert_contains(gridtune_last_error(), "cooperative");
}
