/* Which configuration a launch gets: keys, nearest sizes, pins, strictness and the log. */
#include "stand_in/scene.h"

#include <stdlib.h>

static scene *tuned(scene *s)
{
    scene_start(s);
    assert_ok(scene_tune(s));
    return s;
}

TEST(a_launch_is_one_gpu_call_and_a_lookup_none)
{
    scene *s = tuned(scene_new());
    long calls = fake.calls;
    gridtune_plan plan = scene_lookup(s, s->n);
    ck_assert_int_eq(fake.calls, calls);
    ck_assert_uint_eq(plan.grid.x, (SCENE_ITEMS + BEST_BLOCK - 1) / BEST_BLOCK);
    fake.capturing = true;
    assert_ok(gridtune_launch(s->kernel, &s->call));
    ck_assert_int_eq(fake.calls, calls + 1);
    ck_assert(scene_is_doubled(s));
}

static int launches_of_a_cufunction;
static bool refuses_a_cufunction;

static cudaError_t note_handle(const gridtune_plan *plan)
{
    if (fake_launching->function == plan->function)
        return cudaSuccess;
    launches_of_a_cufunction++;
    return refuses_a_cufunction ? cudaErrorInvalidResourceHandle : cudaSuccess;
}

/* A reset ends the context. A stream of another context makes the driver refuse the function. */
LOOP_TEST(a_cufunction_is_launched_only_while_its_context_serves, 0, 2)
{
    scene *s = tuned(scene_new());
    s->function.outcome = note_handle;
    assert_ok(gridtune_launch(s->kernel, &s->call));
    ck_assert_int_eq(launches_of_a_cufunction, 1);

    refuses_a_cufunction = _i;
    if (!refuses_a_cufunction)
        fake_reset_device();
    fake.launches = 0;
    for (int i = 0; i < 3; i++)
        assert_ok(gridtune_launch(s->kernel, &s->call));
    ck_assert_int_eq(fake.launches, 3);
    ck_assert_int_eq(launches_of_a_cufunction, 1 + refuses_a_cufunction);
}

static double best_follows_the_size(const gridtune_plan *plan)
{
    return plan->block.x == (plan->grid.x * plan->block.x > 10000 ? 512u : 64u) ? 0.1 : 0.2;
}

TEST(the_nearest_bucket_within_a_factor_of_four_is_served)
{
    scene *s = scene_new();
    s->function.time_ms = best_follows_the_size;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    tuned(s);
    assert_served(s, 4096, "exact", 64);
    assert_served(s, 6143, "exact", 64);
    assert_served(s, 6144, "nearest", 64);
    assert_served(s, 1024, "nearest", 64);
    assert_served(s, 1023, "baseline", 256);
    assert_served(s, 24575, "nearest", 64);
    assert_served(s, 24576, "baseline", 256);

    s->call.extent[0] = 20000;
    assert_ok(scene_tune(s));
    assert_served(s, 7000, "nearest", 64);
    assert_served(s, 13000, "nearest", 512);
    s->call.keys[3] = -1;
    assert_served(s, 20000, "baseline", 256);
}

TEST(a_winner_that_is_illegal_for_the_call_gives_way)
{
    scene *s = scene_new();
    s->desc.flags = GRIDTUNE_WHOLE_BLOCKS;
    s->options.log_level = GRIDTUNE_LOG_INFO;
    s->call.extent[0] = 4608;
    tuned(s);
    assert_served(s, 4608, "exact", BEST_BLOCK);
    assert_served(s, 4096, "baseline", 256);
    assert_contains(s->log, "cannot launch here: the block does not divide the extent");
    s->call.extent[0] = 4097;
    assert_status(gridtune_launch(s->kernel, &s->call), GRIDTUNE_ERROR_ILLEGAL);
    assert_contains(gridtune_last_error(), "the baseline block_size_x=256 cannot launch at 4097");
    assert_contains(s->log, gridtune_last_error());
}

static cudaError_t launch_plainly(const gridtune_call *call, const gridtune_plan *plan)
{
    return gt_gpu_launch(plan, call);
}

LOOP_TEST(any_change_of_key_loses_the_old_winner, 0, 8)
{
    scene *s = tuned(scene_new());
    const char *warning = NULL;
    switch (_i) {
    case 0:
        s->function.code++;
        warning = "the device code or desc.version has changed";
        break;
    case 1:
        s->function.name = "another instance of the template";
        warning = "the device code";
        break;
    case 2:
        s->desc.version = "2";
        warning = "desc.version";
        break;
    case 3:
        s->desc.max_threads = 512;
        warning = "the declared space has changed";
        break;
    case 6:
        s->desc.launcher = launch_plainly;
        warning = "the declared space";
        break;
    case 4:
        fake.name = "Another GPU";
        warning = "but none for this GPU, 'Another GPU";
        break;
    case 5:
        s->desc.tag = "sparse";
        break;
    default:
        setenv("GRIDTUNE_TAG", "half a GPU", 1);
    }
    s->options.mode = GRIDTUNE_MODE_CACHED;
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_served(s, s->n, "baseline", 256);
    ck_assert_int_eq(s->warnings, warning != NULL);
    assert_contains(s->log, warning ? warning : "");
}

TEST(a_version_outlasts_the_code_and_the_ordinal_is_no_part_of_the_key)
{
    scene *s = scene_new();
    s->desc.version = "1";
    tuned(s);
    s->function.code++;
    fake.uuid++;
    fake_current_device = 1;
    scene_start(s);
    assert_served(s, s->n, "exact", BEST_BLOCK);
}

/* A launcher may run any of the binary's kernels. */
LOOP_TEST(an_edit_to_another_kernel_costs_a_retune_only_with_a_launcher, 0, 2)
{
    scene *s = scene_new();
    s->desc.launcher = _i ? launch_plainly : NULL;
    s->function.fingerprint = 7;
    tuned(s);
    s->function.code++;
    scene_start(s);
    assert_served(s, s->n, _i ? "baseline" : "exact", _i ? 256 : BEST_BLOCK);
    s->function.fingerprint++;
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
}

TEST(instances_of_a_template_do_not_supersede_each_other)
{
    static fake_kernel in_binary;
    scene *s = scene_new();
    in_binary = s->function;
    s->desc.function = fake_function(&in_binary);
    tuned(s);
    in_binary.name = "another instance";
    tuned(s);
    cache_value("UPDATE winners SET stamp = '1' || stamp"); /* as if from an earlier build */
    in_binary.code++;
    tuned(s);
    assert_exit(run_gridtune("prune", "--superseded"), 0);
    ck_assert_str_eq(cache_value("SELECT group_concat(source) FROM winners"),
                     "doubling,another instance");
}

/* Caches hold this text, so it may never change. */
TEST(the_key_of_a_space_is_fixed)
{
    static const unsigned blocks[] = {256, 64, 64}, multiples[] = {4, 0};
    scene *s = scene_new();
    gridtune_variant variants[] = {gridtune_variant_of("a", s->desc.function),
                                   gridtune_variant_of("b", s->desc.function)};
    variants[1].items_per_thread[0] = 4;
    variants[1].flags = GRIDTUNE_GRID_STRIDE;
    s->desc = (gridtune_kernel_desc){.struct_size = sizeof s->desc,
                                     .name = "it's; DROP TABLE winners",
                                     .baseline = {.block = {256}},
                                     .flags = GRIDTUNE_REPEATABLE | GRIDTUNE_COLD_L2,
                                     .variants = variants,
                                     .variant_count = 2,
                                     .shared_per_thread = 4,
                                     .blocks = blocks,
                                     .block_count = 3,
                                     .grid_multiples = multiples,
                                     .grid_multiple_count = 2,
                                     .version = "7"};
    tuned(s);
    ck_assert_str_eq(
        cache_value(
            "SELECT device || '|' || kernel || '|' || fingerprint || '|' || space FROM winners"),
        "Stand-in GPU, sm_90, 4 SMs, 16 GiB|it's; DROP TABLE winners|version:7|"
        "baseline variant=a,block_size_x=256,grid_multiple=0 cold_l2; variant a "
        "shared_per_thread=4; variant b grid_stride items_per_thread=4x1x1 shared_per_thread=4; "
        "blocks=64x1x1,256x1x1; grid_multiple=0,4");
}

TEST(a_pin_beats_the_winner_and_the_environment_beats_the_pin)
{
    scene *s = tuned(scene_new());
    gridtune_config pin = {.block = {64}};
    assert_served(s, s->n, "exact", BEST_BLOCK);
    assert_ok(gridtune_pin(s->kernel, &pin));
    assert_served(s, s->n, "pinned", 64);
    assert_served(s, 1, "pinned", 64);
    s->call.keys[0] = 1;
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_SKIPPED);
    s->call.keys[0] = 0;
    assert_ok(gridtune_pin(s->kernel, NULL));
    assert_served(s, s->n, "exact", BEST_BLOCK);

    s->desc.name = "solver::step";
    setenv("GRIDTUNE_PIN", "solver::step: block_size_x = 512; block_size_x=32;typo:y_split=2", 1);
    scene_start(s);
    assert_ok(gridtune_pin(s->kernel, &pin));
    assert_served(s, s->n, "pinned", 512);
    scene_close(s);
    assert_contains(s->log, "'typo:y_split=2' was used for no kernel");
    s->desc.name = "other";
    scene_start(s);
    assert_served(s, s->n, "pinned", 32);

    setenv("GRIDTUNE_PIN", "other:block_size_x=33", 1);
    assert_status(scene_try_start(s), GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), "GRIDTUNE_PIN: a block of 33 x 1 x 1 is not in");
    s->function.registers = 100;
    setenv("GRIDTUNE_PIN", "other:block_size_x=1024", 1);
    assert_status(scene_try_start(s), GRIDTUNE_ERROR_ILLEGAL);
}

static int accept_all(const gridtune_call *call, gridtune_plan *plan)
{
    (void)call, (void)plan;
    return 1;
}

TEST(a_configuration_goes_to_text_and_back)
{
    static const int depths[] = {3, -1};
    scene *s = scene_new();
    gridtune_axis axis = gridtune_axis_of("depth", depths, 2);
    s->desc.axes = &axis;
    s->desc.axis_count = 1;
    s->desc.prepare = accept_all;
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    scene_start(s);

    gridtune_config config;
    char text[GRIDTUNE_MAX_CONFIG_TEXT];
    assert_ok(gridtune_config_from_text(s->kernel, "grid_multiple=2", &config));
    assert_ok(gridtune_config_to_text(s->kernel, &config, text, sizeof text));
    ck_assert_str_eq(text, "block_size_x=256,grid_multiple=2,depth=3");
    assert_status(gridtune_config_to_text(s->kernel, &config, text, 5), GRIDTUNE_ERROR_TOO_LARGE);
    assert_ok(gridtune_launch_config(s->kernel, &s->call, &config));
    ck_assert_uint_eq(fake_last_launch.grid.x, 2 * 4);
    config.y_split = 2;
    assert_status(gridtune_launch_config(s->kernel, &s->call, &config), GRIDTUNE_ERROR_INVALID);

    static const char *const bad[][2] = {{"", "not of the form"},
                                         {"y_split=2", "no axis 'y_split'"},
                                         {"depth=2", "depth=2 is not in"},
                                         {"depth=3,depth=3", "given twice"},
                                         {"block_size_x=-32", "cannot be '-32'"},
                                         {"block_size_x=4294967552", "cannot be"}};
    for (size_t i = 0; i < GT_COUNT(bad); i++) {
        assert_status(gridtune_config_from_text(s->kernel, bad[i][0], &config),
                      GRIDTUNE_ERROR_INVALID);
        assert_contains(gridtune_last_error(), bad[i][1]);
    }
}

TEST(strict_makes_a_miss_an_error_in_cached_mode_only)
{
    setenv("GRIDTUNE_STRICT", "1", 1);
    scene *s = tuned(scene_new());
    assert_served(s, 2 * s->n, "nearest", BEST_BLOCK);
    s->options.mode = GRIDTUNE_MODE_CACHED;
    tuned(s);
    assert_ok(gridtune_launch(s->kernel, &s->call));
    s->call.extent[0] *= 2;
    assert_status(scene_tune(s), GRIDTUNE_ERROR_NOT_TUNED);
    assert_status(gridtune_launch(s->kernel, &s->call), GRIDTUNE_ERROR_NOT_TUNED);
    assert_contains(gridtune_last_error(), "no winner is cached for 10006 x 1 x 1");
}

TEST(the_log_says_what_is_served_whenever_it_changes)
{
    scene *s = tuned(scene_new());
    setenv("GRIDTUNE_LOG", "info", 1);
    scene_start(s);
    for (uint64_t extent = 5000; extent < 7000; extent += 100)
        scene_lookup(s, extent);
    ck_assert_str_eq(s->log,
                     "doubling: serving block_size_x=96 at 5000 x 1 x 1 (exact: it won at this "
                     "size)\ndoubling: serving block_size_x=96 at 6200 x 1 x 1 (nearest: it won at "
                     "a size near this one)\n");
}

static void assert_same_lookup(const scene *quick, const scene *full, const uint64_t extent[3])
{
    gridtune_call call =
        gridtune_call_3d(extent[0], extent[1], extent[2], quick->call.args, NULL, 0, NULL);
    gridtune_plan a = {.struct_size = sizeof a, .ticket = &a}, b = a;
    gridtune_status status = gridtune_lookup(full->kernel, &call, &b);
    bool agree = gridtune_lookup(quick->kernel, &call, &a) == status;
    if (agree && status == GRIDTUNE_OK)
        agree = a.origin == b.origin && !memcmp(a.config, b.config, sizeof *a.config) &&
                !memcmp(&a.grid, &b.grid, sizeof a.grid) &&
                !memcmp(&a.block, &b.block, sizeof a.block) && a.shared_bytes == b.shared_bytes &&
                a.args == b.args && !a.ticket && a.struct_size == sizeof a;
    if (!agree)
        ck_abort_msg("they differ at %zu x %zu x %zu", extent[0], extent[1], extent[2]);
}

static void ignore_message(void *user, gridtune_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

/* Logging sends every lookup the whole way. */
LOOP_TEST(the_quick_lookup_agrees_with_the_full_one, 0, 6)
{
    static const struct {
        unsigned flags, block[3];
        const char *winner;
    } spaces[] = {{0, {256}, "block_size_x=96"},
                  {GRIDTUNE_BLOCK_PER_ITEM, {256}, "block_size_x=96"},
                  {GRIDTUNE_GRID_STRIDE | GRIDTUNE_Y_SPLIT,
                   {256},
                   "block_size_x=64,grid_multiple=3,y_split=4"},
                  {0, {16, 16}, "block_size_x=32,block_size_y=4"},
                  {GRIDTUNE_Y_SPLIT, {16, 16}, "block_size_x=32,block_size_y=4,y_split=2"},
                  {0, {8, 8, 4}, "block_size_x=32,block_size_y=4,block_size_z=2"}};
    static const uint64_t edges[] = {0, UINT32_MAX, 1ull << 32, INT64_MAX, 1ull << 63, UINT64_MAX};
    scene *quick = scene_new(), *full = scene_new();
    quick->desc.flags = spaces[_i].flags;
    quick->desc.shared_per_thread = 8;
    memcpy(quick->desc.baseline.block, spaces[_i].block, sizeof spaces[_i].block);
    tuned(quick);
    cache_value(format_text("UPDATE winners SET config = '%s'", spaces[_i].winner));
    full->desc = quick->desc;
    full->options.log_level = GRIDTUNE_LOG_INFO;
    full->options.log = ignore_message;
    scene_start(full);
    for (uint64_t other = 1; other < 1 << 23; other *= other < 4 ? 2 : 7) {
        scene_start(quick);
        ck_assert_int_eq(scene_lookup(quick, quick->n).origin, GRIDTUNE_ORIGIN_EXACT);
        for (uint64_t x = 1; x < 1ull << 42; x += x / 9 + 1) {
            uint64_t whole = (x + 95) / 96 * 96;
            assert_same_lookup(quick, full, (uint64_t[]){x, other, 1});
            assert_same_lookup(quick, full, (uint64_t[]){whole, other, 1});
            assert_same_lookup(quick, full, (uint64_t[]){whole + 1, other + 1, 1});
            assert_same_lookup(quick, full, (uint64_t[]){x / 64 + 1, 3, other + x % 2});
        }
        for (size_t i = 0; i < GT_COUNT(edges); i++) {
            assert_same_lookup(quick, full, (uint64_t[]){edges[i], other, 1});
            assert_same_lookup(quick, full, (uint64_t[]){other, edges[i], 1});
            assert_same_lookup(quick, full, (uint64_t[]){1, other, edges[i]});
        }
    }
}

TEST(each_of_many_keys_has_its_own_winner)
{
    enum { KEYS = 2000 };
    scene *s = tuned(scene_new());
    cache_value(
        "CREATE TEMP TABLE copies AS WITH RECURSIVE keys(key) AS (SELECT 1 UNION ALL SELECT "
        "key + 1 FROM keys LIMIT 2000) SELECT winners.* FROM winners, keys;"
        "UPDATE copies SET id = NULL, key_1 = rowid << 32, config = 'block_size_x=' || "
        "(rowid % 32 * 32 + 32); INSERT INTO winners SELECT * FROM copies");
    scene_start(s);
    for (int64_t key = 1; key <= KEYS; key += 7) {
        s->call.keys[1] = key << 32;
        assert_served(s, s->n, "exact", (key % 32 + 1) * 32);
        assert_served(s, 2 * s->n, "nearest", (key % 32 + 1) * 32);
        s->call.keys[1]++;
        assert_served(s, s->n, "baseline", 256);
    }
}

LOOP_TEST(a_pin_can_name_any_kernel, 0, 4)
{
    static const char *const names[][2] = {
        {"a;b=c", "a\\;b=c"}, {"a\\b\\", "a\\b\\"}, {"a\\;", "a\\\\;"}, {" a", " a"}};
    scene *s = scene_new();
    s->desc.name = names[_i][0];
    setenv("GRIDTUNE_PIN", format_text("other:y_split=2;%s:block_size_x=64;\r", names[_i][1]), 1);
    scene_start(s);
    assert_served(s, s->n, "pinned", 64);
}
