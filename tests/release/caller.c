/* A program written against release 1.0. It is compiled against that release's header, today's, and
 * one whose structs are longer than today's, and each is run on today's library.
 *
 * Every struct and array ends where a page without access begins, so the library faults if it reads
 * or writes past the caller's size. */
#include "release/kernels.h"
#include "support/testing.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MARK = 0xa5, BASELINE_BLOCK = 256, BEST_UNROLL = 4, BUFFERS = 3, SAMPLES = 3 };

static void *guarded(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (size / page + 1) * page;
    char *start =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(start != MAP_FAILED && mprotect(start + room, page, PROT_NONE) == 0);
    return start + room - size;
}

static void *guarded_copy(const void *value, size_t size)
{
    return memcpy(guarded(size), value, size);
}

#define NEW(type, ...) guarded_copy(&(type){.struct_size = sizeof(type), __VA_ARGS__}, sizeof(type))
#define COPY(array) guarded_copy(array, sizeof(array))

/* Fields that the library does not know must keep what the caller put there. */
#ifdef LATER_FIELDS
#define mark(output) memset((output)->later, MARK, sizeof(output)->later)
#define is_marked(output)                                                                          \
    ((output)->later[0] == MARK &&                                                                 \
     !memcmp((output)->later, (output)->later + 1, sizeof(output)->later - 1))
#else
#define mark(output) (void)(output)
#define is_marked(output) true
#endif
#define assert_intact(output)                                                                      \
    ck_assert((output)->struct_size == sizeof *(output) && is_marked(output))

static outputs out, *out_pointer = &out;
static void *args[] = {&out_pointer};

static gridtune_options *options;
static gridtune_kernel_desc *desc;
static gridtune_call *call;
static gridtune_tune_options *tune_options;
static gridtune_result *result;
static gridtune_plan *plan;
static gridtune *tuner;
static gridtune_kernel *kernel, *inner_kernel;

static struct {
    int logs, prepares, launches, compares, cancels, reports, regroups;
} seen;

static void count_message(void *user, gridtune_log_level level, const char *message)
{
    ck_assert(user == &seen && message[0]);
    seen.logs += level == GRIDTUNE_LOG_INFO;
}

/* A callback indexes the buffers by its own idea of their size. */
static void check_call(const gridtune_call *given)
{
    ck_assert(given->user == &seen && given->extent[0] == ITEMS && given->keys[3] == 7 &&
              given->buffer_count == BUFFERS && given->buffers[0].data == out.numbers &&
              given->buffers[1].data == out.counts && given->buffers[1].role == GRIDTUNE_INOUT &&
              given->buffers[2].data == &out.total && given->buffers[2].count == 1);
}

static int prepare(const gridtune_call *given, gridtune_plan *proposed)
{
    check_call(given);
    seen.prepares++;
    proposed->shared_bytes = 16 * (size_t)proposed->config->axis[1];
    return proposed->block.x == BASELINE_BLOCK || proposed->config->axis[1] == BEST_UNROLL;
}

static cudaError_t launch_inner_kernel(const gridtune_call *given, const gridtune_plan *proposed)
{
    check_call(given);
    seen.launches++;
    assert_ok(gridtune_launch_config(inner_kernel, given, proposed->config));
    return cudaSuccess;
}

static int compare_counts(void *user, const void *actual, const void *reference, uint64_t count)
{
    ck_assert(user == &seen && count == ITEMS);
    seen.compares++;
    return memcmp(actual, reference, sizeof out.counts) == 0;
}

static int never_cancel(void *user)
{
    ck_assert_ptr_eq(user, tune_options);
    seen.cancels++;
    return 0;
}

static void check_progress(void *user, const gridtune_result *so_far)
{
    ck_assert(user == tune_options && so_far->struct_size > offsetof(gridtune_result, launches));
    ck_assert_uint_le(so_far->tried, so_far->candidates);
    seen.reports++;
}

static void describe_kernel(void)
{
    static const int tiles[] = {1}, unrolls[] = {2, BEST_UNROLL};
    static const unsigned blocks[] = {32, FASTEST_BLOCK, BASELINE_BLOCK};
    gridtune_variant variants[] = {gridtune_variant_of("slow", function_of(SLOW)),
                                   gridtune_variant_of("fast", function_of(FAST)),
                                   gridtune_variant_of("wrong", function_of(WRONG))};
    variants[FAST].items_per_thread[0] = 2;
    gridtune_axis axes[] = {gridtune_axis_of("tile", tiles, 1),
                            gridtune_axis_of("unroll", unrolls, 2)};
    desc = NEW(gridtune_kernel_desc, .name = "released", .baseline.block = {BASELINE_BLOCK},
               .variants = COPY(variants), .variant_count = KERNEL_KINDS, .axes = COPY(axes),
               .axis_count = 2, .blocks = COPY(blocks), .block_count = 3, .prepare = prepare,
               .tag = "last-field");
}

static void describe_call(void)
{
    gridtune_buffer buffers[BUFFERS] = {gridtune_out(out.numbers, ITEMS, GRIDTUNE_F32),
                                        gridtune_inout(out.counts, ITEMS, GRIDTUNE_I32),
                                        gridtune_zeroed(&out.total, 1, GRIDTUNE_I32)};
    buffers[1].compare = compare_counts;
    call = guarded(sizeof *call);
    *call = gridtune_call_1d(ITEMS, args, COPY(buffers), BUFFERS, NULL);
    call->keys[3] = 7;
    call->user = &seen;
}

void before_each(void)
{
    options = NEW(gridtune_options, .log_level = GRIDTUNE_LOG_INFO, .log = count_message,
                  .log_user = &seen);
    describe_kernel();
    describe_call();
    result = NEW(gridtune_result, .verified = 0);
    plan = NEW(gridtune_plan, .ticket = NULL);
    mark(result);
    mark(plan);
    tune_options = NEW(gridtune_tune_options, .result = result, .cancel = never_cancel,
                       .effort = GRIDTUNE_EFFORT_EXHAUSTIVE, .progress = check_progress);
    tune_options->user = tune_options;
    out.total = -1;
}

void after_each(void)
{
    gridtune_close(tuner);
    assert_intact(result);
    assert_intact(plan);
}

static void start(void)
{
    gridtune_close(tuner);
    assert_ok(gridtune_open(options, &tuner));
    assert_ok(gridtune_register(tuner, desc, &kernel));
}

static void assert_is_winner(const gridtune_config *config)
{
    char *text = guarded(GRIDTUNE_MAX_CONFIG_TEXT);
    assert_ok(gridtune_config_to_text(kernel, config, text, GRIDTUNE_MAX_CONFIG_TEXT));
    ck_assert_str_eq(text, "variant=fast,block_size_x=96,tile=1,unroll=4");
}

static void tune(gridtune_outcome expected)
{
    assert_ok(gridtune_tune(kernel, call, tune_options));
    ck_assert_int_eq(result->outcome, expected);
    ck_assert(result->verified && result->time_ms > 0 && result->time_ms < result->baseline_ms);
    assert_is_winner(&result->config);
    ck_assert(out.numbers[ITEMS - 1] == 0 && out.counts[ITEMS - 1] == 0 && out.total == -1);
}

TEST(it_tunes_and_launches)
{
    start();
    tune(GRIDTUNE_OUTCOME_TUNED);
    ck_assert_uint_eq(result->candidates, 12);
    ck_assert(result->tried == 12 && result->rejected > 0 && result->launches > 12);
    ck_assert(seen.logs && seen.prepares && seen.compares && seen.cancels && seen.reports);

    assert_ok(gridtune_launch(kernel, call));
    wait_for_gpu();
    ck_assert(out.numbers[ITEMS - 1] == ITEMS && out.counts[ITEMS - 1] == 1 && out.total == ITEMS);
}

TEST(its_next_start_finds_the_winner)
{
    start();
    tune(GRIDTUNE_OUTCOME_TUNED);
    options->mode = GRIDTUNE_MODE_CACHED;
    start();
    tune(GRIDTUNE_OUTCOME_CACHED);

    assert_ok(gridtune_lookup(kernel, call, plan));
    assert_is_winner(plan->config);
    ck_assert(plan->origin == GRIDTUNE_ORIGIN_EXACT && plan->function == function_of(FAST).kernel);
    ck_assert(plan->grid.x == 6 && plan->block.x == FASTEST_BLOCK && plan->args == args);
    ck_assert_uint_eq(plan->shared_bytes, 16 * BEST_UNROLL);
}

/* These two cases have their own short ways through the library. */
TEST(it_looks_up_plain_and_empty_calls)
{
    desc = NEW(gridtune_kernel_desc, .name = "plain", .function = function_of(SLOW),
               .baseline.block = {BASELINE_BLOCK});
    options->log_level = GRIDTUNE_LOG_NONE;
    call->keys[3] = 0;
    start();
    assert_ok(gridtune_lookup(kernel, call, plan));
    ck_assert(plan->grid.x == 4 && plan->origin == GRIDTUNE_ORIGIN_BASELINE);

    call->extent[0] = 0;
    assert_ok(gridtune_begin(kernel, call, plan));
    wait_for_gpu();
    ck_assert(plan->grid.x == 0 && out.total == 0);
    assert_ok(gridtune_end(kernel, call, plan));
    assert_ok(gridtune_tune(kernel, call, tune_options));
    ck_assert_int_eq(result->outcome, GRIDTUNE_OUTCOME_SKIPPED);
}

TEST(its_launcher_gets_its_own_call)
{
    start();
    inner_kernel = kernel;
    desc->name = "outer";
    desc->launcher = launch_inner_kernel;
    assert_ok(gridtune_register(tuner, desc, &kernel));
    tune(GRIDTUNE_OUTCOME_TUNED);
    ck_assert_int_gt(seen.launches, 12);
}

TEST(it_tunes_online_around_its_own_launches)
{
    options->mode = GRIDTUNE_MODE_ONLINE;
    options->online_share = 0.5;
    desc->variant_count = WRONG;
    start();
    inner_kernel = kernel;
    desc->name = "online";
    desc->flags = GRIDTUNE_ONLINE;
    assert_ok(gridtune_register(tuner, desc, &kernel));
    for (int step = 0; step < 2000; step++) {
        assert_ok(gridtune_begin(kernel, call, plan));
        launch_inner_kernel(call, plan);
        assert_ok(gridtune_end(kernel, call, plan));
        assert_intact(plan);
    }
    assert_ok(gridtune_flush(tuner));
    ck_assert_int_eq(plan->origin, GRIDTUNE_ORIGIN_EXACT);
    assert_is_winner(plan->config);
}

static int regroup_alone(void *user, int colour)
{
    ck_assert(user == &seen && colour >= 0);
    seen.regroups++;
    return 0;
}

static int maximum_alone(void *user, int64_t *values, size_t count)
{
    ck_assert(user == &seen && (values || count == 0));
    return 0;
}

TEST(it_tunes_as_a_team)
{
    tune_options->team = NEW(gridtune_team, .size = 1, .user = &seen, .regroup = regroup_alone,
                             .maximum = maximum_alone);
    start();
    tune(GRIDTUNE_OUTCOME_TUNED);
    ck_assert_int_gt(seen.regroups, 0);
}

TEST(it_measures_an_array_of_timings)
{
    enum { COUNT = 3 };
    start();
    gridtune_timing *timings = guarded(COUNT * sizeof *timings);
    for (unsigned i = 0; i < COUNT; i++) {
        timings[i] = (gridtune_timing)GRIDTUNE_TIMING_INIT;
        timings[i].config = (gridtune_config){i, {FASTEST_BLOCK}, .axis = {1, BEST_UNROLL}};
        timings[i].samples_ms = guarded(SAMPLES * sizeof(double));
        mark(&timings[i]);
    }
    assert_ok(gridtune_measure(kernel, call, timings, COUNT, SAMPLES));
    for (unsigned i = 0; i < COUNT; i++) {
        assert_intact(&timings[i]);
        ck_assert(timings[i].status == GRIDTUNE_OK && timings[i].occupancy > 0);
        ck_assert_double_eq_tol(timings[i].time_ms, 1.0 / (1 << i), 0.01);
        ck_assert_double_eq_tol(timings[i].samples_ms[SAMPLES - 1], 1.0 / (1 << i), 0.01);
    }
}

TEST(it_lists_and_pins_configurations)
{
    enum { CAPACITY = 5 };
    start();
    gridtune_config *configs = guarded(CAPACITY * sizeof *configs), *last = &configs[CAPACITY - 1];
    size_t count;
    assert_ok(gridtune_candidates(kernel, call, configs, CAPACITY, &count));
    ck_assert_uint_eq(count, 12);
    for (size_t i = 0; i < CAPACITY; i++)
        assert_ok(gridtune_launch_config(kernel, call, &configs[i]));

    assert_ok(gridtune_baseline(kernel, last));
    ck_assert(last->block[0] == BASELINE_BLOCK && last->axis[1] == 2);
    assert_ok(gridtune_occupancy_choice(kernel, call, last));
    assert_ok(gridtune_config_from_text(kernel, "variant=fast,block_size_x=96,unroll=4", last));
    assert_ok(gridtune_pin(kernel, last));
    assert_ok(gridtune_lookup(kernel, call, plan));
    ck_assert_int_eq(plan->origin, GRIDTUNE_ORIGIN_PINNED);
    assert_is_winner(plan->config);
}
