/* A baseline of a fixed number of blocks, and the reduction of docs/spaces.md that needs one. */
#include "stand_in/scene.h"

enum { BASELINE_BLOCKS = 3, MAX_BLOCKS = 64 };

static float partial[MAX_BLOCKS], total = -1;
static unsigned partial_count;

static void block_sums(const gridtune_plan *plan)
{
    ck_assert_uint_le(plan->grid.x, MAX_BLOCKS);
    partial_count = plan->grid.x;
    memset(partial, 0, partial_count * sizeof *partial);
    for (size_t i = 0; i < ARG(plan, 0, size_t); i++)
        partial[i / plan->block.x % partial_count] += ARG(plan, 1, float *)[i] / 3;
}

static cudaError_t both_passes(const gridtune_call *call, const gridtune_plan *plan)
{
    cudaError_t error = gt_gpu_launch(plan, call);
    total = 0;
    for (unsigned i = 0; i < partial_count; i++)
        total += partial[i];
    return error;
}

static double more_blocks_are_faster(const gridtune_plan *plan)
{
    return 0.1 + 1.0 / plan->grid.x;
}

static scene *reduction_scene(void)
{
    static gridtune_buffer written[2];
    written[0] = gridtune_scratch(partial, sizeof partial);
    written[1] = gridtune_out(&total, 1, GRIDTUNE_F32);
    scene *s = scene_new();
    s->function.run = block_sums;
    s->function.time_ms = more_blocks_are_faster;
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    s->desc.baseline_blocks = BASELINE_BLOCKS;
    s->desc.max_blocks = MAX_BLOCKS;
    s->desc.launcher = both_passes;
    s->call.buffers = written;
    s->call.buffer_count = GT_COUNT(written);
    return s;
}

TEST(the_baseline_has_its_blocks_until_a_larger_grid_wins)
{
    scene *s = reduction_scene();
    scene_start(s);
    ck_assert_uint_eq(scene_lookup(s, s->n).grid.x, BASELINE_BLOCKS);
    ck_assert_uint_eq(scene_lookup(s, 300).grid.x, 2);
    assert_ok(scene_tune(s));
    ck_assert_double_eq_tol(s->result.baseline_ms, 0.1 + 1.0 / BASELINE_BLOCKS, 0.01);
    ck_assert(s->result.verified && s->result.rejected == 0 && s->warnings == 0);
    ck_assert_float_eq(total, -1);
    assert_ok(gridtune_launch(s->kernel, &s->call));
    ck_assert_uint_gt(partial_count, 32);
    ck_assert_float_eq_tol(total, 20007.0f / 3, 0.1f);

    s->desc.baseline_blocks++;
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
}

LOOP_TEST(a_baseline_of_blocks_must_make_sense, 0, 3)
{
    static const char *const causes[] = {"needs GRIDTUNE_GRID_STRIDE", "not both",
                                         "more than a grid"};
    scene *s = reduction_scene();
    s->desc.flags = _i == 0 ? 0 : GRIDTUNE_GRID_STRIDE;
    s->desc.baseline.grid_multiple = _i == 1;
    s->desc.baseline_blocks = _i == 2 ? UINT64_MAX : 64;
    assert_status(scene_try_start(s), GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), causes[_i]);
}
