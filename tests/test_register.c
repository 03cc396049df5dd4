/* Opening and registering: defaults, bad input, and structs from later versions. */
#include "stand_in/scene.h"

#include <stdlib.h>

static size_t count_candidates(scene *s)
{
    size_t count;
    scene_start(s);
    assert_ok(gridtune_candidates(s->kernel, &s->call, NULL, 0, &count));
    return count;
}

TEST(opening_makes_no_gpu_call_and_no_gpu_is_its_own_status)
{
    scene *s = scene_new();
    assert_ok(gridtune_open(NULL, &s->tuner));
    ck_assert_int_eq(fake.calls, 0);
    fake.device_count = 0;
    assert_status(scene_try_start(s), GRIDTUNE_ERROR_NO_GPU);
    ck_assert_str_eq(gridtune_last_error(), "there is no usable GPU: no device is detected");
    assert_status(gridtune_tune(s->kernel, &s->call, NULL), GRIDTUNE_ERROR_INVALID);
    assert_status(gridtune_launch(s->kernel, &s->call), GRIDTUNE_ERROR_INVALID);
    gridtune_close(NULL);
}

static const char *const bad_settings[][3] = {
    {"GRIDTUNE_MODE", "fast", "tune, cached, online, retune, off"},
    {"GRIDTUNE_EFFORT", "9", "quick, default, exhaustive"},
    {"GRIDTUNE_BUDGET_MS", "soon", "a duration such as 10s"},
    {"GRIDTUNE_SEED", "-1", "takes a whole number"},
    {"GRIDTUNE_STRICT", "maybe", "0, 1"},
    {"GRIDTUNE_ONLINE_SHARE", "5", "between 0 and 1"},
    {"GRIDTUNE_PIN", "256", "kernel:name=value"},
};

LOOP_TEST(a_bad_setting_is_named, 0, GT_COUNT(bad_settings))
{
    scene *s = scene_new();
    setenv(bad_settings[_i][0], bad_settings[_i][1], 1);
    assert_status(scene_try_start(s), GRIDTUNE_ERROR_INVALID);
    assert_contains(s->log, bad_settings[_i][0]);
    assert_contains(s->log, bad_settings[_i][2]);
    setenv(bad_settings[_i][0], "", 1);
    scene_start(s);
}

static int accept_all(const gridtune_call *call, gridtune_plan *plan)
{
    (void)call, (void)plan;
    return 1;
}

#define assert_refused(change, status, cause)                                                      \
    do {                                                                                           \
        scene *s = scene_new();                                                                    \
        gridtune_kernel_desc *desc = &s->desc;                                                     \
        change;                                                                                    \
        assert_status(scene_try_start(s), status);                                                 \
        assert_contains(gridtune_last_error(), cause);                                             \
    } while (0)

TEST(a_bad_descriptor_is_named)
{
    const gridtune_status invalid = GRIDTUNE_ERROR_INVALID;
    assert_refused(desc->struct_size = 0, invalid, "GRIDTUNE_KERNEL_DESC_INIT");
    assert_refused(desc->name = NULL, invalid, "desc.name is missing");
    assert_refused(desc->name = "a\nb", invalid, "control character");
    assert_refused(desc->name = "caf\xe9", invalid, "not UTF-8, at byte 3");
    assert_refused(desc->name = format_text("%256s", ""), GRIDTUNE_ERROR_TOO_LARGE, "255 bytes");
    assert_refused(desc->function = (gridtune_function){0}, invalid, "GRIDTUNE_FUNCTION");
    assert_refused(desc->function.host = NULL, invalid, "needs desc.version");
    assert_refused(desc->baseline.block[0] = 0, invalid, "GRIDTUNE_ANY_BLOCK");
    assert_refused(desc->baseline.block[0] = 2048, invalid, "1 to 1024 threads");
    assert_refused(desc->baseline.y_split = 2, invalid, "needs GRIDTUNE_Y_SPLIT");
    assert_refused(desc->baseline.variant = 1, invalid, "only 1");
    assert_refused(desc->baseline.reserved[1] = 1, invalid, "all zeros");
    assert_refused(desc->flags = 1u << 30, invalid, "unknown");
    assert_refused(desc->min_threads = 2000, invalid, "no block is left");
    assert_refused(desc->block_count = 1, invalid, "blocks is NULL");
    assert_refused(desc->shared_fixed = 1 << 20, GRIDTUNE_ERROR_ILLEGAL, "shared memory");
    assert_refused((desc->baseline.block[0] = 992, s->function.registers = 65),
                   GRIDTUNE_ERROR_ILLEGAL, "896");
}

TEST(bad_axes_and_a_space_past_the_limit_are_refused)
{
    static int values[200];
    for (int i = 0; i < 200; i++)
        values[i] = i;
    gridtune_axis axes[] = {gridtune_axis_of("a", values, 200), gridtune_axis_of("b", values, 200)};
#define WITH_AXES (desc->axes = axes, desc->axis_count = 2, desc->prepare = accept_all)
    assert_refused(WITH_AXES, GRIDTUNE_ERROR_TOO_LARGE, "1280000 candidates");
    assert_refused((WITH_AXES, desc->prepare = NULL), GRIDTUNE_ERROR_INVALID, "has neither");
    axes[1].name = "y_split";
    assert_refused(WITH_AXES, GRIDTUNE_ERROR_INVALID, "already an axis named");
    axes[1].name = "b,c";
    assert_refused(WITH_AXES, GRIDTUNE_ERROR_INVALID, "has a comma");
}

TEST(blocks_are_narrowed_as_declared)
{
    scene *s = scene_new();
    ck_assert_uint_eq(count_candidates(s), 32);
    s->desc.flags = GRIDTUNE_POWERS_OF_TWO;
    ck_assert_uint_eq(count_candidates(s), 6);
    s->desc.flags = 0;
    s->desc.min_threads = 100;
    s->desc.max_threads = 700;
    s->desc.thread_step = 128;
    ck_assert_uint_eq(count_candidates(s), 5);
    s->desc.min_resident_blocks = 5;
    ck_assert_uint_eq(count_candidates(s), 3);

    /* The baseline is a candidate even outside the space. */
    s = scene_new();
    s->desc.blocks = (const unsigned[]){10, 10, 32, 4};
    s->desc.block_count = 2;
    s->desc.dimensions = 2;
    ck_assert_uint_eq(count_candidates(s), 3);
}

TEST(the_resident_count_is_a_multiple_and_no_grid_comes_twice)
{
    scene *s = scene_new();
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    s->desc.min_threads = s->desc.max_threads = s->desc.baseline.block[0] = 384;
    s->call.extent[0] = 384 * 4 * 8;
    ck_assert_uint_eq(count_candidates(s), 7);
    gridtune_config configs[7];
    size_t count;
    assert_ok(gridtune_candidates(s->kernel, &s->call, configs, 7, &count));
    for (unsigned i = 0; i < 7; i++)
        ck_assert_uint_eq(configs[i].grid_multiple, i);
}

TEST(any_block_is_the_occupancy_choice_and_limits_are_reported)
{
    scene *s = scene_new();
    s->function.registers = 40;
    s->desc.baseline.block[0] = GRIDTUNE_ANY_BLOCK;
    scene_start(s);
    assert_served(s, s->n, "baseline", 768);
    s->desc.flags = GRIDTUNE_WHOLE_BLOCKS;
    scene_start(s);
    assert_served(s, 4352, "baseline", 32);
    s->desc.flags = 0;
    s->desc.dimensions = 2;
    s->function.registers = 65;
    scene_start(s);
    gridtune_config choice;
    assert_ok(gridtune_occupancy_choice(s->kernel, &s->call, &choice));
    ck_assert_uint_eq(choice.block[0] * choice.block[1], 896);

    unsigned threads;
    assert_ok(gridtune_largest_block(s->kernel, 0, 1, 0, &threads));
    ck_assert_uint_eq(threads, 896);
    assert_ok(gridtune_largest_block(s->kernel, 0, 3, 0, &threads));
    ck_assert_uint_eq(threads, 288);
    assert_ok(gridtune_largest_block(s->kernel, 0, 3, 100 << 10, &threads));
    ck_assert_uint_eq(threads, 0);
}

TEST(the_descriptor_is_copied_and_an_equal_one_gives_the_same_handle)
{
    scene *s = scene_new();
    char name[] = "zähler";
    s->desc.name = name;
    scene_start(s);
    gridtune_kernel *again;
    assert_ok(gridtune_register(s->tuner, &s->desc, &again));
    ck_assert_ptr_eq(again, s->kernel);
    name[0] = 'x';
    assert_ok(scene_tune(s));
    ck_assert_str_eq(cache_value("SELECT kernel FROM winners"), "zähler");
}

TEST(arrays_are_read_with_their_own_stride)
{
    scene *s = scene_new();
    struct {
        gridtune_buffer known;
        char later[24];
    } longer[] = {{gridtune_out(s->out, 3, GRIDTUNE_F32), "x"},
                  {gridtune_out(s->out + 3, s->n - 3, GRIDTUNE_F32), "y"}};
    longer[0].known.struct_size = longer[1].known.struct_size = sizeof *longer;
    s->call.buffers = &longer[0].known;
    s->call.buffer_count = 2;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert(scene_is_untouched(s));
}
