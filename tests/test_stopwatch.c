/* How samples are taken and when a tune stops, on the stand-in's clock. */
#include "stand_in/scene.h"

#include "handle/kernel.h"
#include "space/candidates.h"

#include <stdlib.h>

static double three_us(const gridtune_plan *plan)
{
    (void)plan;
    return 0.003;
}

static gridtune_timing measured(scene *s)
{
    scene_start(s);
    gridtune_timing timing = {.struct_size = sizeof timing, .config = {.block = {64}}};
    assert_ok(gridtune_measure(s->kernel, &s->call, &timing, 1, 9));
    assert_ok(timing.status);
    ck_assert(scene_is_untouched(s));
    return timing;
}

TEST(a_short_kernel_is_read_without_the_cost_of_events_or_restores)
{
    scene *s = scene_new();
    s->function.time_ms = three_us;
    ck_assert_double_eq_tol(measured(s).time_ms, 0.003, 1e-6);
    s->written.role = GRIDTUNE_INOUT;
    ck_assert_double_eq_tol(measured(s).time_ms, 0.003, 1e-6);
    s->desc.flags = GRIDTUNE_REPEATABLE;
    ck_assert_double_eq_tol(measured(s).time_ms, 0.003, 1e-6);
    ck_assert_int_eq(fake.gate_timeouts, 0);
}

static long launches_on_own_output;

static void run_in_place(const gridtune_plan *plan)
{
    launches_on_own_output += ARG(plan, 2, float *)[0] != -1;
    run_doubling(plan);
}

/* It stores to an address that is %rd1 plus `offset`. */
static const char *in_place_ptx(const char *offset)
{
    return format_text(".version 8.0\n.target sm_90\n.address_size 64\n"
                       ".visible .entry doubling(.param .u64 n, .param .u64 in, .param .u64 out) {"
                       ".reg .b64 %%rd<4>; ld.param.u64 %%rd1, [out]; ld.global.u64 %%rd2, [%%rd1];"
                       "add.s64 %%rd3, %%rd1, %s; st.global.u64 [%%rd3], %%rd2; ret; }",
                       offset);
}

static cudaError_t launch_plainly(const gridtune_call *call, const gridtune_plan *plan)
{
    return gt_gpu_launch(plan, call);
}

LOOP_TEST(an_in_place_kernel_runs_on_its_own_output_only_if_that_is_known_to_be_safe, 0, 5)
{
    const struct {
        const char *ptx;
        gridtune_launcher_fn launcher;
        unsigned flags;
        bool repeats;
    } cases[] = {{NULL, NULL, 0, false},
                 {NULL, NULL, GRIDTUNE_REPEATABLE, true},
                 {in_place_ptx("8"), NULL, 0, true},
                 {in_place_ptx("%rd2"), NULL, 0, false},
                 {in_place_ptx("8"), launch_plainly, 0, false}};
    scene *s = scene_new();
    s->function.time_ms = three_us;
    s->function.run = run_in_place;
    s->function.ptx = cases[_i].ptx;
    s->desc.flags = cases[_i].flags;
    s->desc.launcher = cases[_i].launcher;
    s->written.role = GRIDTUNE_INOUT;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert(scene_is_untouched(s));
    ck_assert_int_eq(launches_on_own_output > 0, cases[_i].repeats);
}

static long evictions_seen, launches_in_a_warm_cache;

static double note_eviction(const gridtune_plan *plan)
{
    launches_in_a_warm_cache += fake.evictions == evictions_seen;
    evictions_seen = fake.evictions;
    return three_us(plan);
}

TEST(a_cold_l2_is_evicted_before_every_launch)
{
    scene *s = scene_new();
    s->function.time_ms = note_eviction;
    s->desc.flags = GRIDTUNE_COLD_L2;
    measured(s);
    ck_assert_int_eq(launches_in_a_warm_cache, 1); /* the untimed one that loads the code */
}

static cudaError_t launch_and_wait(const gridtune_call *call, const gridtune_plan *plan)
{
    cudaError_t error = gt_gpu_launch(plan, call);
    return error == cudaSuccess ? gt_gpu_wait(call->stream) : error;
}

TEST(a_launcher_that_synchronizes_pays_two_time_outs)
{
    scene *s = scene_new();
    s->desc.launcher = launch_and_wait;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    ck_assert_int_eq(fake.gate_timeouts, 2);
}

TEST(blocking_launches_get_no_gate)
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    ck_assert_double_gt(measured(scene_new()).time_ms, 0.2);
    ck_assert_int_eq(fake.gates, 0);
}

static unsigned faulting_block;

static cudaError_t fault_with_one_block(const gridtune_plan *plan)
{
    return plan->block.x == faulting_block ? cudaErrorIllegalAddress : cudaSuccess;
}

LOOP_TEST(a_fault_among_queued_spans_is_laid_on_its_own_candidate, 0, 8)
{
    scene *s = scene_new();
    faulting_block = 32 + 96 * (unsigned)_i;
    s->function.time_ms = three_us;
    s->function.outcome = fault_with_one_block;
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_DEVICE_FAULT);
    assert_contains(gridtune_last_error(), format_text("block_size_x=%u faulted", faulting_block));
}

static cudaError_t refuse_64(const gridtune_call *call, const gridtune_plan *plan)
{
    return plan->block.x == 64 ? cudaErrorLaunchFailure : gt_gpu_launch(plan, call);
}

TEST(a_launchers_own_error_is_no_fault)
{
    scene *s = scene_new();
    s->desc.launcher = refuse_64;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.rejected, 1);
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
}

static double crowding_later(const gridtune_plan *plan)
{
    fake.crowding_ms = fake.launches > 20 ? 0.004 : 0;
    return bowl_ms(plan);
}

LOOP_TEST(steady_contention_keeps_the_baseline_and_is_not_final, 0, 2)
{
    scene *s = scene_new();
    fake.crowding_ms = 0.004;
    if (_i)
        s->function.time_ms = crowding_later;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_NOISY);
    ck_assert_uint_eq(s->result.config.block[0], 256);
    assert_contains(s->log, "is the GPU busy?");

    fake.crowding_ms = 0;
    s->function.time_ms = bowl_ms;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_TUNED);
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
}

static unsigned largest_cold_loser;

/* Smaller blocks are faster, but in a cold cache the smallest lose to all others. */
static double warm_or_cold_ms(const gridtune_plan *plan)
{
    bool is_cold = fake.evictions != evictions_seen;
    evictions_seen = fake.evictions;
    if (is_cold)
        return plan->block.x <= largest_cold_loser ? 0.021 : 0.02;
    return 0.005 + 1e-5 * plan->block.x;
}

LOOP_TEST(a_winner_does_not_lose_in_a_cold_l2_unless_it_is_said_to_be_warm, 0, 4)
{
    const struct {
        unsigned flags, largest_loser, winner;
    } cases[] = {{0, 0, 32}, {0, 96, 128}, {0, 224, 256}, {GRIDTUNE_WARM_L2, 96, 32}};
    scene *s = scene_new();
    s->function.time_ms = warm_or_cold_ms;
    s->desc.flags = cases[_i].flags;
    largest_cold_loser = cases[_i].largest_loser;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_TUNED);
    ck_assert_uint_eq(s->result.config.block[0], cases[_i].winner);
    ck_assert(s->result.verified && scene_is_untouched(s));
    ck_assert_double_eq_tol(s->result.time_ms, 0.005 + 1e-5 * cases[_i].winner, 1e-6);
    ck_assert_double_eq_tol(s->result.cold_ms, _i < 2 ? 0.02 : 0, 1e-6);
}

/* The best block's cold times in turn, of which the last repeats. */
static const double *cold_samples_ms;

static double scripted_cold_ms(const gridtune_plan *plan)
{
    bool is_cold = fake.evictions != evictions_seen, is_best = plan->block.x == BEST_BLOCK;
    evictions_seen = fake.evictions;
    if (!is_cold)
        return is_best ? 0.004 : 0.005;
    return !is_best ? 0.008 : cold_samples_ms[1] > 0 ? *cold_samples_ms++ : *cold_samples_ms;
}

LOOP_TEST(the_cold_check_takes_few_samples_and_fails_only_on_a_loss_that_it_can_resolve, 0, 4)
{
    const struct {
        double samples_ms[3];
        unsigned winner, evictions;
    } cases[] = {{{0.0045}, BEST_BLOCK, 2}, /* the baseline's one is only for the report */
                 {{0.00815}, BEST_BLOCK, 4},
                 {{0.009, 0.008}, BEST_BLOCK, 5},
                 {{0.00825}, 256, 5}};
    scene *s = scene_new();
    s->function.time_ms = scripted_cold_ms;
    cold_samples_ms = cases[_i].samples_ms;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], cases[_i].winner);
    ck_assert_int_eq(fake.evictions, cases[_i].evictions);
}

static void assert_cold_times(const scene *s, double winner_ms, double baseline_ms)
{
    ck_assert_double_eq_tol(s->result.cold_ms, winner_ms, 1e-6);
    ck_assert_double_eq_tol(s->result.cold_baseline_ms, baseline_ms, 1e-6);
}

LOOP_TEST(the_gain_is_reported_for_a_cold_l2_too_and_also_from_the_cache, 0, 2)
{
    /* A first sample that was disturbed does not count. */
    const double samples_ms[][3] = {{0.0045}, {0.02, 0.0078}}, winner_ms = samples_ms[_i][_i];
    scene *s = scene_new();
    s->options.log_level = GRIDTUNE_LOG_INFO;
    s->function.time_ms = scripted_cold_ms;
    cold_samples_ms = samples_ms[_i];
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_double_eq_tol(s->result.baseline_ms / s->result.time_ms, 1.25, 1e-3);
    assert_cold_times(s, winner_ms, 0.008);
    assert_contains(s->log, format_text("; in a cold L2 cache, %g ms and 0.008 ms", winner_ms));

    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_CACHED);
    assert_cold_times(s, winner_ms, 0.008);
}

TEST(without_room_to_evict_no_warm_time_is_reported_as_cold)
{
    scene *s = scene_new();
    fake.device_room = 1000;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    ck_assert_int_eq(fake.evictions, 0);
    assert_cold_times(s, 0, 0);
}

LOOP_TEST(there_is_no_second_state_under_an_l2_flag_or_if_the_baseline_stays, 0, 3)
{
    const unsigned flags[] = {GRIDTUNE_WARM_L2, GRIDTUNE_COLD_L2, 0};
    scene *s = scene_new();
    s->options.log_level = GRIDTUNE_LOG_INFO;
    s->desc.flags = flags[_i];
    s->function.time_ms = scripted_cold_ms;
    cold_samples_ms = (const double[]){flags[_i] ? 0.007 : 0.009, 0};
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], flags[_i] ? BEST_BLOCK : 256);
    assert_cold_times(s, 0, 0);
    ck_assert_ptr_null(strstr(s->log, "in a cold L2"));
}

static long most_between_waits;

static double count_between_waits(const gridtune_plan *plan)
{
    static long waits_seen, launches;
    launches = fake.waits == waits_seen ? launches + 1 : 1;
    waits_seen = fake.waits;
    most_between_waits = launches > most_between_waits ? launches : most_between_waits;
    return three_us(plan);
}

LOOP_TEST(no_more_launches_are_queued_at_once_than_the_gpu_fetches_ahead, 0, 2)
{
    scene *s = scene_new();
    s->function.time_ms = count_between_waits;
    s->options.effort = _i ? GRIDTUNE_EFFORT_EXHAUSTIVE : GRIDTUNE_EFFORT_DEFAULT;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_ge(most_between_waits, 8);
    ck_assert_int_le(most_between_waits, 1 + 8); /* an untimed one may go ahead of the gate */
}

static double slow_gain;

static double slow_ms(const gridtune_plan *plan)
{
    return plan->block.x == 256 ? 200 : 200 / slow_gain;
}

LOOP_TEST(a_slow_kernel_is_searched_only_while_much_can_be_won, 0, 2)
{
    scene *s = scene_new();
    s->function.time_ms = slow_ms;
    slow_gain = _i ? 1.3 : 1.03;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_TUNED);
    ck_assert_uint_ne(s->result.config.block[0], 256);
    ck_assert(s->result.verified);
    if (_i)
        ck_assert_uint_eq(s->result.tried, 32);
    else
        ck_assert_uint_le(s->result.launches, 18);
}

static long candidates_prepared;

static int count_candidates(const gridtune_call *call, gridtune_plan *plan)
{
    (void)call, (void)plan;
    candidates_prepared++;
    return 1;
}

TEST(a_small_budget_lists_little_of_a_huge_space)
{
    static int values[GRIDTUNE_MAX_AXIS_VALUES];
    for (int i = 0; i < GRIDTUNE_MAX_AXIS_VALUES; i++)
        values[i] = i;
    gridtune_axis axis = gridtune_axis_of("unroll", values, GT_COUNT(values));
    scene *s = scene_new();
    s->desc.axes = &axis;
    s->desc.axis_count = 1;
    s->desc.prepare = count_candidates;
    s->tune_options.budget_ms = 5;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_UNFINISHED);
    ck_assert_int_lt(candidates_prepared, 2000);
    ck_assert_uint_gt(s->result.candidates, 1000);

    gridtune_config wanted = s->result.config;
    wanted.block[0] = 992;
    wanted.axis[0] = 1234;
    gt_candidates list;
    assert_ok(gt_candidates_list_some(&s->kernel->space, &s->call, (gt_subset){100, &wanted, 1, 0},
                                      &list));
    size_t found = 0;
    for (size_t i = 0; i < list.count; i++)
        found += gt_config_equal(&list.items[i].config, &wanted);
    ck_assert_uint_eq(found, 1);
    ck_assert(list.is_partial && list.count > 70 && list.count < 130);
    gt_candidates_free(&list);
}

/* The clock starts 12% slow and speeds up throughout, by more than the best block's lead. */
static double ramping_ms(const gridtune_plan *plan)
{
    double ramp = 1 + 0.12 * exp(-(double)fake.launches / 30);
    return 0.2 * ramp * (plan->block.x == 128 ? 0.96 : 1);
}

LOOP_TEST(a_ramping_clock_does_not_pick_the_winner, 0, 8)
{
    scene *s = scene_new();
    s->function.time_ms = ramping_ms;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    s->options.seed = (uint64_t)_i;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], 128);
}

TEST(measuring_gives_samples_and_marks_what_cannot_launch)
{
    scene *s = scene_new();
    s->function.registers = 65;
    scene_start(s);
    double samples[3] = {0};
    gridtune_timing timings[] = {
        {.struct_size = sizeof *timings, .config = {.block = {96}}, .samples_ms = samples},
        {.struct_size = sizeof *timings, .config = {.block = {992}}}};
    assert_ok(gridtune_measure(s->kernel, &s->call, timings, 2, 0));
    ck_assert_int_eq(fake.launches, 0);
    ck_assert_double_eq(timings[0].occupancy, 27.0 / 64);
    assert_ok(gridtune_measure(s->kernel, &s->call, timings, 2, 3));
    ck_assert_double_eq_tol(samples[2], 0.2, 1e-6);
    ck_assert_int_eq(timings[1].status, GRIDTUNE_ERROR_ILLEGAL);
}
