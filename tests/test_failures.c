/* Fails each allocation and each GPU call of a program in turn. The linker sends the library's
 * allocations through the wrappers here; SQLite's own are failed in the cache's suite. */
#include "scale_program.h"
#include "verify/workspace.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static bool watching;
static long allocations, failing_allocation;

static bool may_allocate(void)
{
    return !watching || ++allocations != failing_allocation;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *old, size_t size)
{
    return may_allocate() ? __real_realloc(old, size) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void wrong_at_the_best(const gridtune_plan *plan)
{
    run_doubling(plan);
    ARG(plan, 2, float *)[0] += (float)(plan->block.x == BEST_BLOCK);
}

static scene *small_scene(void)
{
    static const unsigned blocks[] = {64, 96, 128, 1024};
    scene *s = scene_new();
    s->function.run = wrong_at_the_best;
    s->function.registers = 65;
    s->desc.blocks = blocks;
    s->desc.block_count = 4;
    s->n = s->written.count = 8;
    s->options.pin = "other:block_size_x=64";
    return s;
}

/* Leaks on the host are LeakSanitizer's to find. */
static void run_and_check(scene *s, long failure)
{
    unlink(cache_file());
    for (int start = 0; start < 2; start++) {
        gt_set_error("%s", "");
        watching = true;
        gridtune_status status = scene_try_start(s);
        if (status == GRIDTUNE_OK)
            status = scene_tune(s);
        watching = false;
        ck_assert_msg(status == GRIDTUNE_OK || *gridtune_last_error(), "failure %ld", failure);
        ck_assert_msg(status != GRIDTUNE_ERROR_DEVICE_FAULT, "failure %ld", failure);
        ck_assert_msg(scene_is_untouched(s), "failure %ld lost data", failure);
        ck_assert_msg(fake.live_allocations <= GT_WORKSPACE_KEPT_BLOCKS &&
                          fake.live_streams + fake.live_events + fake.open_ranges == 0 &&
                          fake.gate_timeouts == 0,
                      "failure %ld left something behind", failure);
        ck_assert_msg(!s->kernel || scene_lookup(s, SCENE_ITEMS).block.x != BEST_BLOCK,
                      "failure %ld let a wrong candidate win", failure);
    }
}

TEST(every_allocation_may_fail)
{
    scene *s = small_scene();
    do {
        allocations = 0;
        run_and_check(s, ++failing_allocation);
    } while (allocations >= failing_allocation);
    ck_assert_int_gt(failing_allocation, 50);
    assert_served(s, SCENE_ITEMS, "exact", 128);
}

LOOP_TEST(every_gpu_call_may_fail, GRIDTUNE_OUT, GRIDTUNE_ZEROED + 1)
{
    scene *s = small_scene();
    s->written.role = (gridtune_role)_i;
    do {
        fake.calls = 0;
        run_and_check(s, ++fake.failing_call);
    } while (fake.calls >= fake.failing_call);
    ck_assert_int_gt(fake.failing_call, 100);
    assert_served(s, SCENE_ITEMS, "exact", 128);
}

/* A launch says whether it happened, and the learner never adds or loses one. */
LOOP_TEST(online_tuning_survives_both, 0, 2)
{
    scene *s = small_scene();
    s->options.mode = GRIDTUNE_MODE_ONLINE;
    s->options.online_share = 1;
    s->desc.flags = GRIDTUNE_ONLINE;
    for (long failure = 1; failure < 400; failure++) {
        unlink(cache_file());
        fake.failing_call = 0;
        scene_start(s);
        fake.launches = fake.calls = allocations = 0;
        *(_i ? &fake.failing_call : &failing_allocation) = failure;
        long launched = 0;
        watching = true;
        for (int i = 0; i < 200; i++)
            launched += gridtune_launch(s->kernel, &s->call) == GRIDTUNE_OK;
        scene_close(s);
        watching = false;
        ck_assert_int_ge(launched, 199);
        ck_assert_int_eq(fake.launches, launched);
        ck_assert_int_eq(fake.live_events + fake.open_ranges, 0);
    }
}

TEST(serving_sizes_that_keep_changing_allocates_nothing)
{
    scene *s = small_scene();
    scene_start(s);
    assert_ok(scene_tune(s));
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    long served = 0;
    allocations = 0;
    watching = true;
    for (s->call.extent[0] = 1; s->call.extent[0] <= 100000; s->call.extent[0]++)
        served += gridtune_lookup(s->kernel, &s->call, &plan) == GRIDTUNE_OK &&
                  gridtune_launch(s->kernel, &s->call) == GRIDTUNE_OK;
    watching = false;
    ck_assert_int_eq(served, 100000);
    ck_assert_int_eq(allocations, 0);
}

static int lowest_free_descriptor(void)
{
    int copy = dup(STDERR_FILENO);
    close(copy);
    return copy;
}

/* The program's launch happens once or not at all, and no wrong variant is served then or later. */
static void derive_and_check(bool is_stored, long failure)
{
    scene_close(program.scene);
    if (!is_stored)
        unlink(cache_file());
    long failing = fake.failing_call;
    fake.failing_call = 0;
    scene_start(program.scene);
    fake.failing_call = failing;
    fake.calls = fake.launches = allocations = 0;
    program.out[5] = 7;
    watching = true;
    bool has_launched = try_launch(NULL, program.args);
    watching = false;
    fake_synchronize();
    ck_assert_msg(fake.launches == has_launched, "failure %ld", failure);
    ck_assert_msg(program.out[5] == (has_launched ? 6 * program.factor : 7), "failure %ld",
                  failure);
    ck_assert_msg(waitpid(-1, NULL, WNOHANG) < 0, "failure %ld left a process", failure);
    ck_assert_msg(lowest_free_descriptor() < 16, "failure %ld left descriptors", failure);
}

/* A whole tune takes too long to repeat for every failure, so those that come late are sampled. */
static long after(long failure)
{
    return failure + 1 + failure / 16;
}

LOOP_TEST(deriving_and_serving_survive_both, 0, 4)
{
    bool is_stored = _i & 1;
    long *failing = _i & 2 ? &fake.failing_call : &failing_allocation;
    setenv("SCALE_WRONG", "1", 1);
    set_up(false);
    derive_and_check(false, 0);
    for (*failing = 1;
         derive_and_check(is_stored, *failing), *failing <= (_i & 2 ? fake.calls : allocations);)
        *failing = after(*failing);
    ck_assert_int_gt(*failing, 10);
    ck_assert_int_eq(fake.launches, 1);
}

TEST(a_call_may_fail_in_every_worker)
{
    setenv("SCALE_WRONG", "1", 1);
    set_up(false);
    for (long failure = 1; failure < 3000; failure += 1 + failure / 2) {
        setenv("SCALE_FAILING_CALL", format_text("%ld", failure), 1);
        derive_and_check(false, failure);
    }
}
