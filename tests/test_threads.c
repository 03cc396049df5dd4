/* Many threads on one tuner. `make check-threads` runs this under ThreadSanitizer. */
#include "scale_program.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 8, KEYS = 3, MEETING_TIMEOUT_MS = 30000 };

static scene *shared;
static pthread_barrier_t start;
static atomic_int searches, failures;

static void run_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, scene_new()), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(failures, 0);
}

static void expect(bool holds)
{
    if (!holds)
        failures++;
}

static void *register_tune_and_launch(void *own)
{
    scene *s = own;
    pthread_barrier_wait(&start);
    expect(gridtune_register(shared->tuner, &shared->desc, &s->kernel) == GRIDTUNE_OK);
    for (int key = 0; key < KEYS; key++) {
        s->call.keys[0] = key;
        expect(gridtune_launch(s->kernel, &s->call) == GRIDTUNE_OK);
        expect(scene_tune(s) == GRIDTUNE_OK);
        searches += s->result.launches > 0;
        for (int i = 0; i < 50; i++)
            expect(gridtune_launch(s->kernel, &s->call) == GRIDTUNE_OK &&
                   fake_last_launch.block.x == BEST_BLOCK);
    }
    expect(scene_is_doubled(s));
    return NULL;
}

LOOP_TEST(threads_that_ask_for_one_key_tune_it_once, 0, 2)
{
    shared = scene_new();
    shared->options.mode = _i ? GRIDTUNE_MODE_RETUNE : GRIDTUNE_MODE_TUNE;
    assert_ok(gridtune_open(&shared->options, &shared->tuner));
    run_threads(register_tune_and_launch);
    ck_assert_int_eq(searches, KEYS);
}

/* Each tune stops in its first trial until all have come that far. The time-out only ends a test
 * that has failed. */
static void meet_the_other_tunes(const gridtune_plan *plan)
{
    static _Thread_local bool has_arrived;
    static atomic_int arrived;
    if (!has_arrived) {
        has_arrived = true;
        arrived++;
        for (int ms = 0; arrived < THREADS && failures == 0; ms++) {
            expect(ms < MEETING_TIMEOUT_MS);
            usleep(1000);
        }
    }
    run_doubling(plan);
}

static void *tune_on_a_device_of_its_own(void *own)
{
    static atomic_int next_device;
    scene *s = own;
    fake_current_device = next_device++;
    pthread_barrier_wait(&start);
    expect(gridtune_register(shared->tuner, &shared->desc, &s->kernel) == GRIDTUNE_OK);
    expect(scene_tune(s) == GRIDTUNE_OK && s->result.config.block[0] == BEST_BLOCK);
    expect(gridtune_launch(s->kernel, &s->call) == GRIDTUNE_OK);
    return NULL;
}

TEST(devices_are_tuned_side_by_side)
{
    fake.device_count = THREADS;
    shared = scene_new();
    shared->function.run = meet_the_other_tunes;
    assert_ok(gridtune_open(&shared->options, &shared->tuner));
    run_threads(tune_on_a_device_of_its_own);
    ck_assert_int_eq(shared->warnings, 0);
    ck_assert_str_eq(cache_value("SELECT count(*) FROM winners"), "1");
}

static void *learn_pin_and_flush(void *own)
{
    scene *s = own;
    s->n = 1;
    pthread_barrier_wait(&start);
    for (int i = 0; i < 5000; i++) {
        s->call.keys[0] = i % 2;
        expect(gridtune_launch(shared->kernel, &s->call) == GRIDTUNE_OK);
        if (i % 1000 == 0)
            expect(gridtune_pin(shared->kernel, &(gridtune_config){.block = {64}}) == GRIDTUNE_OK &&
                   gridtune_pin(shared->kernel, NULL) == GRIDTUNE_OK &&
                   gridtune_flush(shared->tuner) == GRIDTUNE_OK);
    }
    return NULL;
}

TEST(threads_learn_online_together)
{
    shared = scene_new();
    shared->options.mode = GRIDTUNE_MODE_ONLINE;
    shared->options.online_recheck = 500;
    shared->desc.flags = GRIDTUNE_ONLINE;
    scene_start(shared);
    run_threads(learn_pin_and_flush);
    ck_assert_int_eq(fake.launches, THREADS * 5000);
    scene_close(shared);
    ck_assert_int_eq(fake.live_events, 0);
}

static unsigned *outputs[THREADS];

/* Half of the threads have another factor. Each goes on until it has been served for a while. */
static void *launch_derived(void *own)
{
    static atomic_uint threads;
    unsigned thread = threads++, factor = SCALE_FACTOR + thread % 2 * 7;
    unsigned *out = outputs[thread];
    void *args[] = {&program.n, &factor, &program.in, (void *)&out};
    (void)own;
    pthread_barrier_wait(&start);
    for (int served = 0, ms = 0; served < 100 && failures == 0; expect(ms < MEETING_TIMEOUT_MS)) {
        out[5] = 7;
        bool is_served = try_launch(NULL, args);
        expect(!gt_gpu_wait(NULL) && out[5] == (is_served ? 6 * factor : 7));
        served += is_served;
        ms += !is_served && usleep(1000) == 0;
    }
    return NULL;
}

TEST(threads_may_adopt_one_launch_while_it_is_derived)
{
    set_up(false);
    for (int i = 0; i < THREADS; i++)
        ck_assert(
            !gt_gpu_allocate(GT_DEVICE_MEMORY, sizeof(int) * SCALE_ITEMS, (void **)&outputs[i]));
    run_threads(launch_derived);
    ck_assert_int_le(logged("derived in"), 2);
}

static void *launch_once(void *own)
{
    expect(gridtune_launch(shared->kernel, &((scene *)own)->call) == GRIDTUNE_OK &&
           !gt_gpu_wait(NULL));
    return NULL;
}

/* compute-sanitizer counts each failed call as an error of the program. */
TEST(no_call_fails_on_purpose_even_in_a_new_thread)
{
    shared = scene_new();
    memcpy(shared->function.parameters, (size_t[]){8, 8, 8}, 3 * sizeof(size_t));
    scene_start(shared);
    assert_ok(scene_tune(shared));
    run_threads(launch_once);
    ck_assert_int_eq(fake.refusals, 0);
}
