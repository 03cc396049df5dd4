/* gridtune_tune: modes, efforts, budgets, and what it refuses. */
#include "stand_in/scene.h"
#include "verify/workspace.h"

#include <stdlib.h>
#include <unistd.h>

static scene *tuned_scene(void)
{
    scene *s = scene_new();
    scene_start(s);
    assert_ok(scene_tune(s));
    return s;
}

static void assert_outcome(scene *s, gridtune_outcome outcome, bool launches)
{
    long before = fake.launches;
    assert_ok(scene_tune(s));
    ck_assert_str_eq(gridtune_outcome_name(s->result.outcome), gridtune_outcome_name(outcome));
    ck_assert_int_eq(fake.launches > before, launches);
    ck_assert_int_eq(s->result.launches, fake.launches - before);
}

TEST(the_fastest_block_wins_and_is_stored_with_its_trials)
{
    scene *s = scene_new();
    s->function.registers = 65;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
    ck_assert(s->result.verified && scene_is_untouched(s));
    ck_assert_uint_eq(s->result.candidates, 896 / 32);
    ck_assert_uint_eq(s->result.tried, 896 / 32);
    ck_assert_double_eq_tol(s->result.time_ms, 0.2, 1e-6);
    assert_served(s, s->n, "exact", BEST_BLOCK);

    ck_assert_str_eq(cache_value("SELECT config FROM winners"), "block_size_x=96");
    ck_assert_str_eq(cache_value("SELECT count(*) FROM trials"), "32");
    ck_assert_str_eq(cache_value("SELECT registers || ' ' || occupancy FROM trials WHERE config = "
                                 "'block_size_x=896'"),
                     "65 0.4375");
    assert_contains(cache_value("SELECT reason FROM trials WHERE config = 'block_size_x=992'"),
                    "registers");
    ck_assert_int_le(fake.live_allocations, GT_WORKSPACE_KEPT_BLOCKS);
    ck_assert_int_eq(fake.live_events + fake.open_ranges, 0);
    ck_assert_int_gt(fake.ranges, 28);
}

TEST(a_cached_winner_costs_no_trial)
{
    scene *s = tuned_scene();
    assert_outcome(s, GRIDTUNE_OUTCOME_CACHED, false);
    scene_start(s);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    assert_outcome(s, GRIDTUNE_OUTCOME_CACHED, false);
    ck_assert_double_gt(s->result.baseline_ms, s->result.time_ms);
}

LOOP_TEST(a_miss_rereads_what_another_process_stored, 0, 2)
{
    scene *late = scene_new();
    late->options.mode = _i ? GRIDTUNE_MODE_CACHED : GRIDTUNE_MODE_TUNE;
    scene_start(late);
    tuned_scene();
    assert_outcome(late, GRIDTUNE_OUTCOME_CACHED, false);
    assert_served(late, late->n, "exact", BEST_BLOCK);
}

LOOP_TEST(cached_and_off_run_no_trial_and_create_no_file, 0, 2)
{
    scene *s = scene_new();
    s->options.mode = _i ? GRIDTUNE_MODE_CACHED : GRIDTUNE_MODE_OFF;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_SKIPPED, false);
    ck_assert_uint_eq(s->result.config.block[0], 256);
    scene_close(s);
    ck_assert_int_ne(access(cache_file(), F_OK), 0);
}

LOOP_TEST(cached_and_off_leave_the_file_as_it_is, 0, 2)
{
    scene *s = tuned_scene();
    size_t size, size_after;
    const char *before = read_file(cache_file(), &size);
    setenv("GRIDTUNE_MODE", _i ? "cached" : "off", 1);
    s->options.mode = GRIDTUNE_MODE_RETUNE;
    scene_start(s);
    assert_served(s, s->n, _i ? "exact" : "baseline", _i ? BEST_BLOCK : 256);
    s->call.keys[0] = 1;
    assert_outcome(s, GRIDTUNE_OUTCOME_SKIPPED, false);
    scene_close(s);
    ck_assert_mem_eq(read_file(cache_file(), &size_after), before, size);
    ck_assert_uint_eq(size_after, size);
}

TEST(retune_searches_once_a_key)
{
    scene *s = tuned_scene();
    s->options.mode = GRIDTUNE_MODE_RETUNE;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
    assert_outcome(s, GRIDTUNE_OUTCOME_CACHED, false);
    ck_assert_str_eq(cache_value("SELECT count(*) FROM winners"), "1");
}

TEST(only_a_higher_effort_searches_again)
{
    scene *s = tuned_scene();
    s->tune_options.effort = GRIDTUNE_EFFORT_QUICK;
    assert_outcome(s, GRIDTUNE_OUTCOME_CACHED, false);
    s->tune_options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    setenv("GRIDTUNE_EFFORT", "quick", 1);
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_CACHED, false);
    unsetenv("GRIDTUNE_EFFORT");
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
}

static int cancel_after_a_while(void *user)
{
    (void)user;
    return fake.launches > 20;
}

TEST(a_cancelled_search_keeps_its_best_and_is_taken_up_again)
{
    scene *s = scene_new();
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    s->tune_options.cancel = cancel_after_a_while;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_UNFINISHED, true);
    ck_assert(s->result.verified && scene_is_untouched(s));
    ck_assert_uint_lt(s->result.tried, s->result.candidates);
    ck_assert_double_le(s->result.time_ms, s->result.baseline_ms);
    assert_served(s, s->n, "exact", s->result.config.block[0]);
    ck_assert_str_eq(cache_value("SELECT state FROM winners"), "unfinished");

    s->tune_options.cancel = NULL;
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
    ck_assert_str_eq(cache_value("SELECT state FROM winners"), "final");
}

TEST(a_spent_budget_is_paid_once_a_start)
{
    scene *s = scene_new();
    s->options.budget_ms = 1e-9;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_UNFINISHED, true);
    ck_assert(scene_is_untouched(s));
    assert_outcome(s, GRIDTUNE_OUTCOME_UNFINISHED, false);
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_UNFINISHED, true);
}

static double flat_ms(const gridtune_plan *plan)
{
    return plan->block.x == 64 ? 0.1995 : 0.2;
}

TEST(a_tiny_margin_does_not_displace_the_baseline)
{
    scene *s = scene_new();
    s->function.time_ms = flat_ms;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
    assert_served(s, s->n, "exact", 256);
}

TEST(a_busy_gpu_keeps_the_baseline_and_says_so)
{
    scene *s = scene_new();
    s->function.time_ms = flat_ms;
    fake.noise = 1.5;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_NOISY, true);
    assert_contains(s->log, "too noisy");
    assert_served(s, s->n, "baseline", 256);
    ck_assert_str_eq(cache_value("SELECT state FROM winners"), "noisy");
    assert_outcome(s, GRIDTUNE_OUTCOME_NOISY, false);
    fake.noise = 0;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
}

static void count_progress(void *user, const gridtune_result *so_far)
{
    uint64_t *tried = user;
    ck_assert_uint_ge(so_far->tried, *tried);
    ck_assert_double_gt(so_far->time_ms, 0);
    *tried = so_far->tried;
}

TEST(progress_counts_up_to_the_result)
{
    scene *s = scene_new();
    uint64_t tried = 0;
    s->tune_options.progress = count_progress;
    s->tune_options.user = &tried;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(tried, s->result.tried);
}

static void assert_refused(scene *s, gridtune_status status, const char *cause)
{
    assert_status(scene_tune(s), status);
    assert_contains(gridtune_last_error(), cause);
    assert_contains(s->log, cause);
    ck_assert_int_eq(fake.launches + fake.fills, 0);
    ck_assert_int_le(fake.live_allocations, GT_WORKSPACE_KEPT_BLOCKS);
}

TEST(a_tune_that_cannot_be_safe_touches_nothing)
{
    scene *s = scene_new();
    fake.device_count = 2;
    scene_start(s);
    fake.pending = cudaErrorInvalidValue;
    assert_refused(s, GRIDTUNE_ERROR_PENDING, "pending");
    fake.pending = cudaSuccess;
    fake.capturing = true;
    assert_refused(s, GRIDTUNE_ERROR_CAPTURING, "capture");
    fake.capturing = false;
    fake_current_device = 1;
    assert_refused(s, GRIDTUNE_ERROR_WRONG_DEVICE, "registered on device 0");
    assert_status(gridtune_launch(s->kernel, &s->call), GRIDTUNE_ERROR_WRONG_DEVICE);
    fake_current_device = 0;
    fake.unreachable = s->out;
    assert_refused(s, GRIDTUNE_ERROR_INVALID, "not all device or managed memory");
    s->call.buffer_count = 0;
    assert_refused(s, GRIDTUNE_ERROR_UNDECLARED, "declares no buffer");
}

LOOP_TEST(an_empty_extent_launches_nothing_but_clears_a_sum, 0, 3)
{
    scene *s = scene_new();
    s->written = gridtune_zeroed(s->out, 1, GRIDTUNE_F32);
    s->call.extent[_i] = 0;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_SKIPPED, false);
    ck_assert(scene_is_untouched(s));
    assert_ok(gridtune_launch(s->kernel, &s->call));
    ck_assert_int_eq(fake.launches, 0);
    fake_synchronize();
    ck_assert_float_eq(s->out[0], 0);
}

static cudaError_t refuses_the_best(const gridtune_plan *plan)
{
    return plan->block.x == BEST_BLOCK ? cudaErrorLaunchOutOfResources : cudaSuccess;
}

TEST(a_candidate_that_cannot_launch_is_recorded_and_skipped)
{
    scene *s = scene_new();
    s->function.outcome = refuses_the_best;
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_served(s, s->n, "exact", 128);
    ck_assert_str_eq(cache_value("SELECT config FROM trials WHERE outcome = 'launch_failed'"),
                     "block_size_x=96");
}

static int launches_before_the_fault;

static cudaError_t best_faults(const gridtune_plan *plan)
{
    bool faults = plan->block.x == BEST_BLOCK && launches_before_the_fault-- <= 0;
    return faults ? cudaErrorIllegalAddress : cudaSuccess;
}

/* At its first launch, and at later ones, when several candidates are queued together. */
LOOP_TEST(a_fault_is_named_and_skipped_from_then_on, 0, 5)
{
    scene *s = scene_new();
    s->function.outcome = best_faults;
    launches_before_the_fault = _i;
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_DEVICE_FAULT);
    assert_contains(gridtune_last_error(), "doubling: block_size_x=96 faulted");
    assert_contains(gridtune_last_error(), "must restart");
    ck_assert_str_eq(cache_value("SELECT count(*) FROM winners"), "0");

    fake.faulted = false;
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_served(s, s->n, "exact", 128);
}

TEST(the_programs_own_fault_is_not_laid_on_a_candidate)
{
    scene *s = scene_new();
    s->function.outcome = best_faults;
    s->desc.baseline.block[0] = BEST_BLOCK;
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_DEVICE_FAULT);
    assert_contains(gridtune_last_error(), "the baseline block_size_x=96 faulted");
    ck_assert_int_ne(access(cache_file(), F_OK), 0);
}

static unsigned first_blocks[3];

static double note_first_blocks(const gridtune_plan *plan)
{
    for (size_t i = 0; i < GT_COUNT(first_blocks) && first_blocks[i] != plan->block.x; i++) {
        if (first_blocks[i] == 0) {
            first_blocks[i] = plan->block.x;
            break;
        }
    }
    return plan->block.x == 736 ? 0.1 : 0.2;
}

LOOP_TEST(another_size_or_older_code_seeds_the_search, 0, 2)
{
    scene *s = scene_new();
    s->function.time_ms = note_first_blocks;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    scene_start(s);
    assert_ok(scene_tune(s));
    if (_i)
        s->function.code++;
    else
        s->call.extent[0] *= 100;
    memset(first_blocks, 0, sizeof first_blocks);
    s->options.effort = GRIDTUNE_EFFORT_QUICK;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
    ck_assert_uint_eq(first_blocks[1], 736);
    ck_assert_uint_eq(s->result.config.block[0], 736);
}

TEST(a_winner_that_faults_later_is_never_served_again)
{
    scene *s = tuned_scene();
    s->function.outcome = best_faults;
    s->call.extent[0] *= 2;
    assert_status(scene_tune(s), GRIDTUNE_ERROR_DEVICE_FAULT);
    fake.faulted = false;
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
    s->call.extent[0] = s->n;
    assert_outcome(s, GRIDTUNE_OUTCOME_TUNED, true);
    ck_assert_str_eq(cache_value("SELECT config FROM winners"), "block_size_x=128");
}

static cudaError_t odd_blocks_fault(const gridtune_plan *plan)
{
    return plan->block.x & (plan->block.x - 1) ? cudaErrorIllegalAddress : cudaSuccess;
}

static cudaError_t all_others_fault(const gridtune_plan *plan)
{
    return plan->block.x != 256 ? cudaErrorIllegalAddress : cudaSuccess;
}

LOOP_TEST(a_kernel_with_many_faulting_candidates_costs_three_starts_at_most, 0, 2)
{
    scene *s = scene_new();
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    s->function.outcome = _i ? all_others_fault : odd_blocks_fault;
    int faults = -1;
    do {
        fake.faulted = false;
        scene_start(s);
    } while (++faults <= 3 && scene_tune(s) == GRIDTUNE_ERROR_DEVICE_FAULT);
    ck_assert_int_le(faults, _i ? 3 : 2);
    assert_contains(s->log, _i ? "only the baseline runs" : "declare GRIDTUNE_POWERS_OF_TWO");
    ck_assert_int_eq(scene_lookup(s, s->n).origin, GRIDTUNE_ORIGIN_EXACT);
}

TEST(after_a_noisy_search_no_other_size_stands_in)
{
    scene *s = tuned_scene();
    s->function.time_ms = flat_ms;
    fake.noise = 1.5;
    s->call.extent[0] *= 2;
    assert_outcome(s, GRIDTUNE_OUTCOME_NOISY, true);
    assert_served(s, 2 * s->n, "baseline", 256);
}

LOOP_TEST(a_search_cut_short_leaves_an_earlier_winner_and_reports_it, 0, 2)
{
    scene *s = scene_new();
    s->options.effort = GRIDTUNE_EFFORT_QUICK;
    scene_start(s);
    assert_ok(scene_tune(s));
    if (_i)
        cache_value("UPDATE winners SET state = 'unfinished'");
    s->options.effort = GRIDTUNE_EFFORT_DEFAULT;
    s->options.budget_ms = 1e-9;
    scene_start(s);
    assert_outcome(s, GRIDTUNE_OUTCOME_UNFINISHED, true);
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    assert_outcome(s, _i ? GRIDTUNE_OUTCOME_UNFINISHED : GRIDTUNE_OUTCOME_CACHED, false);
    ck_assert_str_eq(cache_value("SELECT config FROM winners"), "block_size_x=96");
}
