/* Online tuning, on the stand-in's clock. */
#include "stand_in/scene.h"

#include "base/random.h"

#include <stdlib.h>
#include <unistd.h>

static scene *online_scene(void)
{
    scene *s = scene_new();
    s->options.mode = GRIDTUNE_MODE_ONLINE;
    s->desc.flags = GRIDTUNE_ONLINE;
    s->function.run = NULL;
    s->call.buffer_count = 0;
    fake.lag = 20;
    return s;
}

static void launch_times(scene *s, long times)
{
    long before = fake.launches, failed = 0;
    for (long i = 0; i < times; i++)
        failed += gridtune_launch(s->kernel, &s->call) != GRIDTUNE_OK;
    ck_assert_int_eq(failed, 0);
    ck_assert_int_eq(fake.launches - before, times);
    ck_assert_int_eq(fake.waits, 0);
}

TEST(it_settles_without_waiting_and_the_next_start_serves_the_winner)
{
    scene *s = online_scene();
    s->desc.flags |= GRIDTUNE_GRID_STRIDE;
    fake.noise = 0.01;
    scene_start(s);
    launch_times(s, 10000);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    ck_assert_int_eq(fake.live_events, 0);
    ck_assert_int_ne(access(cache_file(), F_OK), 0);
    long calls = fake.calls;
    launch_times(s, 100);
    ck_assert_int_eq(fake.calls - calls, 100);

    assert_ok(gridtune_flush(s->tuner));
    ck_assert_str_eq(cache_value("SELECT state || verified || config FROM winners"),
                     "final0block_size_x=96,grid_multiple=0");
    scene_start(s);
    long events = fake.events_recorded;
    launch_times(s, 1000);
    ck_assert_int_eq(fake.events_recorded, events);
    ck_assert_uint_eq(fake_last_launch.block.x, BEST_BLOCK);
}

TEST(an_unfinished_search_is_written_at_close_and_taken_up_again)
{
    scene *s = online_scene();
    scene_start(s);
    launch_times(s, 400);
    scene_start(s);
    ck_assert_str_eq(cache_value("SELECT state FROM winners"), "unfinished");
    launch_times(s, 10000);
    scene_close(s);
    ck_assert_str_eq(cache_value("SELECT state || config FROM winners"), "finalblock_size_x=96");
}

/* The best block is the fastest in a loop of its own, and the slowest after any other. */
static double affine_ms(const gridtune_plan *plan)
{
    static unsigned previous;
    bool is_repeated = plan->block.x == previous;
    previous = plan->block.x;
    if (plan->block.x == BEST_BLOCK)
        return is_repeated ? 0.04 : 0.06;
    return is_repeated ? 0.05 : 0.052;
}

TEST(a_short_kernel_is_timed_as_in_a_loop_of_each_configuration)
{
    scene *s = online_scene();
    s->function.time_ms = affine_ms;
    scene_start(s);
    launch_times(s, 10000);
    assert_served(s, s->n, "exact", BEST_BLOCK);
}

/* Most shapes that fill the GPU are about as fast. */
static double plateau_ms(const gridtune_plan *plan)
{
    double threads = (double)plan->block.x * plan->grid.x;
    return 0.006 * fmax(1, sqrt(2e5 / threads)) * (1 + 1e-8 * threads);
}

LOOP_TEST(noise_does_not_lengthen_the_search_of_a_short_kernel, 0, 8)
{
    scene *s = online_scene();
    s->desc.flags |= GRIDTUNE_GRID_STRIDE;
    s->function.time_ms = plateau_ms;
    s->call.extent[0] = 4000037;
    s->options.seed = 1 + (uint64_t)_i;
    s->options.log_level = GRIDTUNE_LOG_INFO;
    fake.noise = 0.12;
    scene_start(s);
    launch_times(s, 30000);
    assert_contains(s->log, "settled");
}

static double unit_ms;

/* The baseline is the best, so all that a run takes beyond its time is exploration. */
static double steep_ms(const gridtune_plan *plan)
{
    return unit_ms * (plan->block.x == 256 ? 1 : 2 + plan->block.x % 19);
}

LOOP_TEST(exploring_stays_within_its_share_of_any_10000_launches, 0, 4)
{
    scene *s = online_scene();
    double share = _i % 2 ? 0.01 : 0.05;
    unit_ms = _i < 2 ? 0.2 : 0.004;
    s->function.time_ms = steep_ms;
    s->desc.flags |= GRIDTUNE_Y_SPLIT;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    s->options.online_share = _i % 2 ? share : 0;
    scene_start(s);
    double clock_ms[40];
    for (int i = 0; i < 40; i++) {
        clock_ms[i] = fake_clock_ms;
        launch_times(s, 1000);
        if (i >= 10)
            ck_assert_double_le((clock_ms[i] - clock_ms[i - 10]) / (10000 * unit_ms), 1 + share);
    }
    ck_assert_double_gt(clock_ms[10] / (10000 * unit_ms), 1 + share / 4);
}

static double size_of_launch, trend;

static double slight_lead_ms(const gridtune_plan *plan)
{
    double off = fabs(log2((double)plan->block.x / BEST_BLOCK));
    return 0.2 * (1 + 0.1 * off) * pow(size_of_launch / 4096, 2) * trend;
}

/* The best block's lead is 4%, and the sizes and the trend each change the time by over 100%. */
LOOP_TEST(varying_sizes_and_a_trend_do_not_bias_the_choice, 0, 12)
{
    scene *s = online_scene();
    s->function.time_ms = slight_lead_ms;
    s->options.seed = (uint64_t)_i;
    scene_start(s);
    uint64_t random = (uint64_t)_i;
    for (int step = 0; step < 10000; step++) {
        uint32_t extras[] = {gt_random_below(&random, 2048), step % 2 * 2047u, step % 3 * 1023u};
        s->call.extent[0] = 4096 + extras[_i % 3];
        size_of_launch = (double)s->call.extent[0];
        trend = exp(step * (_i % 2 ? 1e-3 : -2e-4));
        gridtune_launch(s->kernel, &s->call);
    }
    assert_served(s, 4096, "exact", BEST_BLOCK);
}

LOOP_TEST(only_kernels_that_opted_in_learn_and_never_in_a_capture, 0, 4)
{
    scene *s = online_scene();
    s->desc.flags = _i == 0 ? 0 : _i == 1 ? GRIDTUNE_ONLINE | GRIDTUNE_BITWISE : GRIDTUNE_ONLINE;
    s->options.mode = _i == 2 ? GRIDTUNE_MODE_TUNE : GRIDTUNE_MODE_ONLINE;
    fake.capturing = _i == 3;
    scene_start(s);
    launch_times(s, 2000);
    ck_assert_int_eq(fake.events_recorded, 0);
    assert_served(s, s->n, "baseline", 256);
}

static double moved_ms(const gridtune_plan *plan)
{
    return plan->block.x == 128 ? 0.15 : bowl_ms(plan);
}

TEST(a_verified_winner_is_never_replaced)
{
    scene *learning = online_scene(), *tuning = scene_new();
    learning->function.time_ms = moved_ms;
    scene_start(learning);
    launch_times(learning, 10000);
    scene_start(tuning);
    assert_ok(scene_tune(tuning));
    fake.waits = 0;

    learning->options.online_recheck = 100;
    scene_start(learning);
    launch_times(learning, 10000);
    assert_served(learning, learning->n, "exact", BEST_BLOCK);
    scene_close(learning);
    ck_assert_str_eq(cache_value("SELECT verified || config FROM winners"), "1block_size_x=96");
}

LOOP_TEST(a_recheck_follows_drift, 0, 3)
{
    scene *s = online_scene();
    s->options.online_recheck = _i ? 1000 : 0;
    scene_start(s);
    launch_times(s, 10000);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    if (_i == 2)
        scene_start(s);
    s->function.time_ms = moved_ms;
    launch_times(s, 10000);
    assert_served(s, s->n, "exact", _i ? 128 : BEST_BLOCK);
}

static unsigned best_block_now;

/* The old leaders keep their order, and the new best was among the slowest. */
static double second_phase_ms(const gridtune_plan *plan)
{
    return fmin(bowl_ms(plan), 0.08 * (1 + 2 * fabs(log2((double)plan->block.x / best_block_now))));
}

LOOP_TEST(a_recheck_finds_a_winner_that_used_to_be_slow, 0, 6)
{
    scene *s = online_scene();
    s->desc.flags |= GRIDTUNE_GRID_STRIDE;
    s->options.online_recheck = 1000;
    s->options.seed = (uint64_t)_i;
    fake.noise = 0.01;
    scene_start(s);
    launch_times(s, 10000);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    best_block_now = _i % 2 ? 1024 : 512;
    s->function.time_ms = second_phase_ms;
    launch_times(s, 10000);
    assert_served(s, s->n, "exact", best_block_now);
    scene_close(s);
    ck_assert_str_eq(cache_value("SELECT state || (time_ms < 0.1) FROM winners"), "final1");
}

TEST(rechecks_keep_a_winner_that_is_still_the_best)
{
    scene *s = online_scene();
    s->desc.flags |= GRIDTUNE_GRID_STRIDE;
    s->options.online_recheck = 100;
    fake.noise = 0.01;
    scene_start(s);
    launch_times(s, 10000);
    double start_ms = fake_clock_ms;
    for (int i = 0; i < 200; i++) {
        launch_times(s, 200);
        assert_served(s, s->n, "exact", BEST_BLOCK);
    }
    ck_assert_double_le((fake_clock_ms - start_ms) / (40000 * 0.201), 1.05);
}

TEST(events_are_destroyed_whichever_device_is_current_at_close)
{
    scene *s = online_scene();
    fake.device_count = 2;
    scene_start(s);
    launch_times(s, 300);
    ck_assert_int_gt(fake.live_events, 0);
    fake_current_device = 1;
    scene_close(s);
    ck_assert_int_eq(fake.live_events, 0);
    ck_assert_int_eq(fake_current_device, 1);
}

/* The driver aborts if an event from before a reset is used. */
LOOP_TEST(a_reset_ends_the_events_but_not_the_search, 0, 2)
{
    scene *s = online_scene();
    scene_start(s);
    launch_times(s, 300);
    fake_reset_device();
    if (_i) {
        launch_times(s, 10000);
        assert_served(s, s->n, "exact", BEST_BLOCK);
    }
    scene_close(s);
    ck_assert_int_eq(fake.live_events, 0);
}

TEST(it_samples_a_green_contexts_stream_and_leaves_another_streams_capture_valid)
{
    scene *s = online_scene();
    cudaStream_t captured = fake_stream_new(FAKE_NON_BLOCKING);
    s->call.stream = fake_stream_new(FAKE_GREEN);
    scene_start(s);
    fake_begin_capture(captured, cudaStreamCaptureModeGlobal);
    launch_times(s, 10000);
    ck_assert(fake_end_capture(captured));
    assert_served(s, s->n, "exact", BEST_BLOCK);
}

static cudaError_t refuses_the_best(const gridtune_plan *plan)
{
    return plan->block.x == BEST_BLOCK ? cudaErrorLaunchOutOfResources : cudaSuccess;
}

TEST(a_step_happens_even_if_its_candidate_cannot_launch)
{
    scene *s = online_scene();
    s->function.outcome = refuses_the_best;
    scene_start(s);
    launch_times(s, 10000);
    assert_served(s, s->n, "exact", 128);
}

TEST(begin_and_end_learn_from_the_programs_own_launch)
{
    scene *s = online_scene();
    s->written = gridtune_zeroed(s->out, 1, GRIDTUNE_F32);
    s->call.buffer_count = 1;
    s->function.outcome = refuses_the_best;
    scene_start(s);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    int good_steps = 0;
    for (int step = 0; step < 10000; step++) {
        s->out[0] = 1;
        bool began = gridtune_begin(s->kernel, &s->call, &plan) == GRIDTUNE_OK;
        fake_synchronize();
        bool cleared = began && s->out[0] == 0;
        fake.pending = gt_gpu_launch(&plan, &s->call);
        good_steps += gridtune_end(s->kernel, &s->call, &plan) == GRIDTUNE_OK && cleared;
        fake.pending = cudaSuccess;
    }
    ck_assert_int_eq(good_steps, 10000);
    assert_served(s, s->n, "exact", 128);
}

LOOP_TEST(nothing_is_stored_when_nothing_could_be_timed, 0, 2)
{
    scene *s = online_scene();
    scene_start(s);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    for (int step = 0; step < 5000; step++) {
        /* An error from before each launch, or from each launch. */
        fake.pending = _i ? cudaErrorPeerAccessAlreadyEnabled : cudaSuccess;
        gridtune_begin(s->kernel, &s->call, &plan);
        fake.pending = cudaErrorInvalidValue;
        gridtune_end(s->kernel, &s->call, &plan);
    }
    scene_close(s);
    ck_assert_int_eq(s->warnings, 1);
    assert_contains(s->log, _i ? "pauses" : "stops");
    ck_assert_int_ne(access(cache_file(), F_OK), 0);
}

TEST(keys_that_keep_changing_get_a_bounded_number_of_samplers)
{
    scene *s = online_scene();
    scene_start(s);
    for (s->call.keys[0] = 0; s->call.keys[0] < 1000; s->call.keys[0]++)
        launch_times(s, 1);
    ck_assert_int_eq(s->warnings, 1);
    assert_contains(s->log, "256 keys");
}

static double slight_gain_ms(const gridtune_plan *plan)
{
    return plan->block.x == 256 ? 0.2 : 0.19;
}

LOOP_TEST(a_noisy_spell_is_waited_out_and_lasting_noise_keeps_the_baseline, 0, 2)
{
    scene *s = online_scene();
    s->function.time_ms = slight_gain_ms;
    fake.noise = 1.5;
    scene_start(s);
    launch_times(s, _i ? 100000 : 3000);
    fake.noise = 0;
    launch_times(s, 10000);
    ck_assert_str_eq(gridtune_origin_name(scene_lookup(s, s->n).origin), _i ? "baseline" : "exact");
    scene_close(s);
    ck_assert_str_eq(cache_value("SELECT state FROM winners"), _i ? "noisy" : "final");
}
