/* A winner is served with a ragged edge only if its tune had one, or the baseline has. */
#include "stand_in/scene.h"

enum { WHOLE = 6 * 768 }; /* both BEST_BLOCK and the baseline's 256 divide it */

static scene *scene_tuned_at(uint64_t extent, int64_t key, unsigned flags)
{
    scene *s = scene_new();
    s->n = s->call.extent[0] = extent;
    s->call.keys[0] = key;
    s->desc.flags = flags;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    return s;
}

/* With and without the memo, which a key bypasses, and before and after a restart. */
LOOP_TEST(an_untried_edge_gets_the_baseline, 0, 4)
{
    scene *s = scene_tuned_at(WHOLE, _i % 2, 0);
    if (_i / 2)
        scene_start(s);
    for (uint64_t extent = 2048; extent < 16384; extent++) {
        bool is_untried = extent % BEST_BLOCK != 0 && extent % 256 == 0;
        gridtune_plan plan = scene_lookup(s, extent);
        if (plan.block.x != (is_untried ? 256 : BEST_BLOCK) ||
            plan.grid.x != (extent - 1) / plan.block.x + 1 ||
            (plan.origin == GRIDTUNE_ORIGIN_BASELINE) != is_untried)
            ck_abort_msg("%u blocks of %u at %u", plan.grid.x, plan.block.x, (unsigned)extent);
    }
}

LOOP_TEST(one_tune_with_an_edge_vouches_for_every_size, 0, 2)
{
    scene *s = scene_tuned_at(WHOLE, 0, 0);
    assert_served(s, WHOLE + 256, "baseline", 256);
    s->n = s->call.extent[0] = 1024;
    assert_ok(scene_tune(s));
    if (_i)
        scene_start(s);
    assert_served(s, 1024, "exact", BEST_BLOCK);
    assert_served(s, WHOLE + 256, "exact", BEST_BLOCK);
}

TEST(a_pin_and_an_online_kernel_need_no_such_tune)
{
    assert_served(scene_tuned_at(WHOLE, 0, GRIDTUNE_ONLINE), WHOLE + 256, "exact", BEST_BLOCK);
    scene *s = scene_tuned_at(WHOLE, 0, 0);
    assert_ok(gridtune_pin(s->kernel, &s->result.config));
    assert_served(s, WHOLE + 256, "pinned", BEST_BLOCK);
}

TEST(whole_blocks_in_a_partial_cluster_are_an_edge_too)
{
    scene *s = scene_tuned_at(WHOLE, 0, 0);
    cudaLaunchAttribute pairs = {cudaLaunchAttributeClusterDimension, .val.clusterDim = {2, 1, 1}};
    s->call.attributes = &pairs;
    s->call.attribute_count = 1;
    assert_served(s, WHOLE, "exact", BEST_BLOCK);
    assert_served(s, WHOLE + 512, "baseline", 256);
    assert_served(s, WHOLE + 256, "exact", BEST_BLOCK);
}

static double tall_is_faster(const gridtune_plan *plan)
{
    return plan->block.y == 8 ? 0.1 : 0.2;
}

TEST(an_edge_on_one_side_says_nothing_of_another)
{
    scene *s = scene_new();
    s->function.time_ms = tall_is_faster;
    s->desc.baseline = (gridtune_config){.block = {32, 2}};
    s->desc.blocks = (const unsigned[]){64, 8};
    s->desc.block_count = 1;
    s->call.extent[0] = 100;
    s->call.extent[1] = 64;
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_served(s, 96, "exact", 64);
    s->call.extent[1] = 66;
    assert_served(s, 100, "baseline", 32);
    s->call.extent[1] = 67;
    assert_served(s, 100, "exact", 64);
}
