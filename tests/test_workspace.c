/* A tune's use of memory and streams, and what it costs in calls. */
#include "stand_in/scene.h"

#include "verify/workspace.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static double short_bowl_ms(const gridtune_plan *plan)
{
    return bowl_ms(plan) / 20;
}

static scene *retuning_scene(void)
{
    scene *s = scene_new();
    s->function.time_ms = short_bowl_ms;
    s->options.mode = GRIDTUNE_MODE_RETUNE;
    return s;
}

static void assert_tunes(scene *s)
{
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_TUNED);
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    ck_assert(scene_is_untouched(s));
    ck_assert_int_le(fake.live_allocations, GT_WORKSPACE_KEPT_BLOCKS);
}

TEST(a_tune_of_a_10_us_kernel_stays_within_its_calls)
{
    scene *s = retuning_scene();
    assert_tunes(s);
    fake.waits = fake.allocations = fake.launches = fake.calls = 0;
    assert_tunes(s);
    ck_assert_int_eq(fake.allocations, 0);
    ck_assert_int_le(fake.waits, 22);
    ck_assert_int_le(fake.launches, 65);
    ck_assert_int_le(fake.calls, 560);
    ck_assert_int_eq(fake.live_events + fake.live_streams, 0);
}

/* With the copies in the kept memory, in memory of their own, and on the host. */
LOOP_TEST(a_tune_never_waits_for_another_stream, 0, 6)
{
    const size_t rooms[] = {SIZE_MAX, 1 << 22, 1000};
    scene *s = retuning_scene();
    s->call.stream = _i % 2 ? fake_stream_new(FAKE_GREEN) : NULL;
    fake.device_room = rooms[_i / 2];
    scene_start(s);
    fake.device_waits = 0;
    fake_set_busy(fake_stream_new(FAKE_NON_BLOCKING), true);
    assert_tunes(s);
    scene_close(s);
    ck_assert_int_eq(fake.stalls + fake.device_waits, 0);
}

static cudaStream_t captured;
static long launch_that_begins_capture;

static double begin_capture_meanwhile(const gridtune_plan *plan)
{
    if (fake.launches == launch_that_begins_capture)
        fake_begin_capture(captured, cudaStreamCaptureModeGlobal);
    return short_bowl_ms(plan);
}

static scene *scene_with_capture_at(long launch)
{
    scene *s = retuning_scene();
    s->function.time_ms = begin_capture_meanwhile;
    captured = fake_stream_new(FAKE_BLOCKING);
    launch_that_begins_capture = launch;
    return s;
}

LOOP_TEST(a_capture_that_begins_meanwhile_harms_neither_the_tune_nor_itself, 0, 4)
{
    scene *s = scene_with_capture_at(1 + 10 * _i);
    s->call.stream = _i % 2 ? cudaStreamLegacy : NULL;
    assert_tunes(s);
    ck_assert(fake_end_capture(captured));
}

static cudaError_t launch_on_the_legacy_stream(const gridtune_call *call, const gridtune_plan *plan)
{
    gridtune_call own = *call;
    own.stream = NULL;
    return gt_gpu_launch(plan, &own);
}

TEST(a_launch_that_a_capture_refuses_is_no_fault_and_loses_nothing)
{
    scene *s = scene_with_capture_at(10);
    s->desc.launcher = launch_on_the_legacy_stream;
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_CAPTURING);
    ck_assert(scene_is_untouched(s));
    fake_end_capture(captured);
    assert_tunes(s);
    ck_assert_uint_eq(s->result.tried, 32);
    ck_assert_uint_eq(s->result.rejected, 0);
}

TEST(the_kept_memory_survives_a_reset_and_a_fork)
{
    scene *s = retuning_scene();
    s->options.cache = GRIDTUNE_NO_CACHE;
    assert_tunes(s);
    fake_reset_device();
    assert_tunes(s);
    scene_start(s);
    pid_t child = fork();
    if (child == 0)
        _exit(scene_tune(s) != GRIDTUNE_OK || s->result.config.block[0] != BEST_BLOCK);
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
    assert_tunes(s);
}

typedef struct pool {
    cudaStream_t stream;
    size_t room;
    int lent, returned;
} pool;

static void *lend(void *user, size_t bytes, cudaStream_t stream)
{
    pool *own = user;
    ck_assert_ptr_eq(stream, own->stream);
    own->lent += bytes <= own->room;
    return bytes <= own->room ? malloc(bytes) : NULL;
}

static void take_back(void *user, void *data, cudaStream_t stream)
{
    pool *own = user;
    ck_assert_ptr_eq(stream, own->stream);
    own->returned++;
    free(data);
}

LOOP_TEST(the_programs_allocator_lends_the_copies_if_it_can, 0, 3)
{
    scene *s = retuning_scene();
    pool own = {_i == 1 ? fake_stream_new(FAKE_NON_BLOCKING) : NULL, .room = _i < 2 ? SIZE_MAX : 0};
    s->call.stream = own.stream;
    s->options.allocator = (gridtune_allocator){lend, take_back, &own};
    fake.device_room = own.room ? 0 : SIZE_MAX;
    assert_tunes(s);
    ck_assert_int_eq(own.lent >= 2, own.room > 0);
    ck_assert_int_eq(own.returned, own.lent);
    ck_assert_int_lt(fake.pinned_bytes, sizeof s->output);
}

TEST(copies_on_the_host_are_not_begun_if_the_budget_cannot_pay_for_them)
{
    scene *s = retuning_scene();
    fake.device_room = 1000;
    s->tune_options.budget_ms = 1e-3;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_UNFINISHED);
    ck_assert_int_eq(fake.launches, 0);
    ck_assert_uint_eq(s->result.config.block[0], 256);
    assert_contains(s->log, "longer than the budget");
    s->options.mode = GRIDTUNE_MODE_TUNE;
    s->tune_options.budget_ms = 0;
    assert_tunes(s);
    ck_assert_int_eq(s->warnings, 0);
}
