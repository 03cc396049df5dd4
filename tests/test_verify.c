/* Buffers and verification: the data survives, and wrong candidates never win. */
#include "stand_in/scene.h"

#include "verify/workspace.h"

#include <stdlib.h>
#include <unistd.h>

#define N(plan) ARG(plan, 0, size_t)
#define IN(plan) ARG(plan, 1, float *)
#define OUT(plan) ARG(plan, 2, float *)

static scene *scene_running(void (*run)(const gridtune_plan *), gridtune_role role, unsigned flags)
{
    scene *s = scene_new();
    s->function.run = run;
    s->written.role = role;
    s->desc.flags = flags;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    return s;
}

static unsigned winning_block(scene *s)
{
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert(scene_is_untouched(s));
    return s->result.config.block[0];
}

static void assert_tune_fails(scene *s, gridtune_status status, const char *cause)
{
    scene_start(s);
    assert_status(scene_tune(s), status);
    assert_contains(gridtune_last_error(), cause);
    ck_assert(scene_is_untouched(s));
    assert_served(s, s->n, "baseline", 256);
    ck_assert_int_ne(access(cache_file(), F_OK), 0);
    ck_assert_int_le(fake.live_allocations, GT_WORKSPACE_KEPT_BLOCKS);
}

static void tree_sum(const gridtune_plan *plan)
{
    unsigned reached = 1u << (31 - __builtin_clz(plan->block.x));
    for (size_t i = 0; i < N(plan); i++)
        OUT(plan)[0] += i % plan->block.x < reached ? IN(plan)[i] : 0;
}

TEST(a_reduction_that_needs_a_power_of_two)
{
    scene *s = scene_running(tree_sum, GRIDTUNE_ZEROED, 0);
    ck_assert_uint_eq(winning_block(s), 128);
    assert_contains(s->log, "declare GRIDTUNE_POWERS_OF_TWO");
    assert_contains(cache_value("SELECT reason FROM trials WHERE outcome = 'wrong' AND config = "
                                "'block_size_x=96'"),
                    "differs in 1 of");
}

static void no_stride(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan) && i < (size_t)plan->grid.x * plan->block.x; i++)
        OUT(plan)[i] = 2 * IN(plan)[i];
}

static double by_threads_ms(const gridtune_plan *plan)
{
    return 0.1 + 1e-4 * plan->grid.x * plan->block.x / plan->grid.y;
}

LOOP_TEST(a_missing_grid_stride_even_if_the_output_was_right_before, GRIDTUNE_EFFORT_QUICK,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    scene *s = scene_running(no_stride, GRIDTUNE_OUT, GRIDTUNE_GRID_STRIDE);
    s->function.time_ms = by_threads_ms;
    s->options.effort = (gridtune_effort)_i;
    scene_start(s);
    assert_ok(gridtune_launch(s->kernel, &s->call));
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.grid_multiple, 0);
    assert_contains(s->log, "remove GRIDTUNE_GRID_STRIDE");
    assert_contains(s->log, "is unwritten");
}

static void ignores_split(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan); i++)
        OUT(plan)[i] += (float)plan->grid.y * IN(plan)[i];
}

TEST(a_split_that_is_ignored)
{
    scene *s = scene_running(ignores_split, GRIDTUNE_ZEROED, GRIDTUNE_Y_SPLIT);
    s->function.time_ms = by_threads_ms;
    winning_block(s);
    ck_assert_uint_eq(s->result.config.y_split, 1);
    assert_contains(s->log, "remove GRIDTUNE_Y_SPLIT");
}

static int cancel_soon(void *user)
{
    (void)user;
    return fake.launches > 100;
}

TEST(a_search_cut_short_among_wrong_candidates_keeps_a_right_one)
{
    scene *s = scene_running(ignores_split, GRIDTUNE_ZEROED, GRIDTUNE_Y_SPLIT);
    s->function.time_ms = by_threads_ms;
    s->tune_options.cancel = cancel_soon;
    winning_block(s);
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_UNFINISHED);
    ck_assert_uint_eq(s->result.config.y_split, 1);
}

static void no_tail(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan) - N(plan) % plan->block.x; i++)
        OUT(plan)[i] = 2 * IN(plan)[i];
}

/* The buffer is longer than what the baseline writes, so the rest must stay unwritten. */
LOOP_TEST(an_unwritten_tail_and_a_tail_that_must_stay_unwritten, 0, 2)
{
    scene *s = scene_running(no_tail, GRIDTUNE_OUT, 0);
    s->n = s->call.extent[0] = _i ? 4096 : 4096 + 64;
    ck_assert_uint_eq(winning_block(s), 128);
}

static void accumulates(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan); i++)
        OUT(plan)[i] += IN(plan)[i];
}

static void keeps_the_maximum(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan); i++)
        OUT(plan)[i] = fmaxf(OUT(plan)[i], -IN(plan)[i]);
}

LOOP_TEST(an_undeclared_accumulation, 0, 2)
{
    scene *s = scene_running(_i ? accumulates : keeps_the_maximum, GRIDTUNE_OUT, 0);
    assert_tune_fails(s, GRIDTUNE_ERROR_UNDECLARED, "declare it INOUT or ZEROED");
}

static void changes_its_input(const gridtune_plan *plan)
{
    run_doubling(plan);
    IN(plan)[3]++;
}

TEST(a_baseline_that_disagrees_with_itself)
{
    assert_tune_fails(scene_running(changes_its_input, GRIDTUNE_OUT, 0), GRIDTUNE_ERROR_UNDECLARED,
                      "declare every buffer that it writes");
}

static float constant;

static void writes_the_constant(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan); i++)
        OUT(plan)[i] = constant;
}

LOOP_TEST(a_reference_that_says_nothing, 0, 5)
{
    static const gridtune_role roles[] = {GRIDTUNE_OUT, GRIDTUNE_INOUT, GRIDTUNE_ZEROED};
    constant = _i == 4 ? NAN : 0;
    scene *s = scene_running(_i < 3 ? NULL : writes_the_constant, roles[_i % 3], 0);
    assert_tune_fails(s, GRIDTUNE_ERROR_UNINFORMATIVE, "unchanged, all zero or all NaN");
    s->desc.flags = GRIDTUNE_UNCHECKED;
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
    ck_assert(!s->result.verified);
}

TEST(an_unverified_winner_serves_only_those_who_waived_the_check)
{
    scene *s = scene_running(NULL, GRIDTUNE_SCRATCH, 0);
    assert_tune_fails(s, GRIDTUNE_ERROR_UNDECLARED, "empty or SCRATCH");
    s->desc.flags = GRIDTUNE_UNCHECKED;
    s->call.buffer_count = 0;
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
    ck_assert_str_eq(cache_value("SELECT verified FROM winners"), "0");
    scene_start(s);
    assert_served(s, s->n, "exact", BEST_BLOCK);
    s->desc.flags = 0;
    scene_start(s);
    assert_served(s, s->n, "baseline", 256);
}

static int spoilt_inputs;

static void needs_its_input(const gridtune_plan *plan)
{
    spoilt_inputs += OUT(plan)[0] != constant;
    accumulates(plan);
    OUT(plan)[0] = 9;
}

static double short_ms(const gridtune_plan *plan)
{
    return bowl_ms(plan) / 50;
}

LOOP_TEST(every_trial_sees_the_same_input, 0, 2)
{
    scene *s = scene_running(needs_its_input, _i ? GRIDTUNE_INOUT : GRIDTUNE_ZEROED, 0);
    constant = _i ? -1 : 0;
    s->function.time_ms = short_ms;
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
    ck_assert_double_lt(s->result.time_ms, 0.01);
    assert_ok(gridtune_launch(s->kernel, &s->call));
    ck_assert_int_eq(spoilt_inputs, 0);
}

/* Fills the output with `usual`; the best block puts `odd` in one element. */
static const struct typed_case {
    gridtune_type type;
    bool passes;
    uint64_t usual, odd;
} typed_cases[] = {
    {GRIDTUNE_I8, false, 5, 6},
    {GRIDTUNE_U8, false, 200, 201},
    {GRIDTUNE_I16, false, 30000, 30001},
    {GRIDTUNE_U16, false, 60000, 60001},
    {GRIDTUNE_I32, false, 1 << 30, (1 << 30) + 1},
    {GRIDTUNE_U32, false, 1u << 31, (1u << 31) + 1},
    {GRIDTUNE_I64, false, 1ull << 62, (1ull << 62) + 1},
    {GRIDTUNE_U64, false, 1ull << 63, (1ull << 63) + 1},
    {GRIDTUNE_F16, true, 0x3c00, 0x3c04},
    {GRIDTUNE_F16, false, 0x3c00, 0x3c10},
    {GRIDTUNE_F16, false, 0x0010, 0x0020}, /* subnormal */
    {GRIDTUNE_BF16, true, 0x3f80, 0x3f84},
    {GRIDTUNE_BF16, false, 0x3f80, 0x3f90},
    {GRIDTUNE_F32, true, 0x3f800000, 0x3f800400},
    {GRIDTUNE_F32, false, 0x3f800000, 0x3f801000},
    {GRIDTUNE_F32, false, 0x3f800000, 0x7fc00000}, /* NaN */
    {GRIDTUNE_F32, false, 0x7f800000, 0xff800000}, /* infinities */
    {GRIDTUNE_F64, true, 0x3ff0000000000000, 0x3ff0000000010000},
    {GRIDTUNE_F64, false, 0x3ff0000000000000, 0x3ff0000001000000},
    {GRIDTUNE_F64, true, 0x7e00000000000000, 0x7e00000000010000}, /* squares overflow */
    {GRIDTUNE_F64, false, 0x7e00000000000000, 0x7e00000001000000},
};
static const struct typed_case *typed;
enum { COLUMNS = 10, ROWS = 7, PITCH = 128 };

static void writes_typed_rows(const gridtune_plan *plan)
{
    unsigned size = gt_type_size(typed->type);
    for (int i = 0; i < COLUMNS * ROWS; i++)
        memcpy((char *)OUT(plan) + i / COLUMNS * PITCH + i % COLUMNS * size,
               plan->block.x == BEST_BLOCK && i == 64 ? &typed->odd : &typed->usual, size);
}

static scene *typed_scene(const struct typed_case *chosen)
{
    typed = chosen;
    scene *s = scene_running(writes_typed_rows, GRIDTUNE_OUT, 0);
    s->out += (uintptr_t)s->out % 8 / 4;
    s->written = gridtune_pitched(gridtune_out(s->out, COLUMNS, typed->type), ROWS, PITCH);
    return s;
}

LOOP_TEST(each_type_has_its_tolerance_in_pitched_rows, 0, GT_COUNT(typed_cases))
{
    scene *s = typed_scene(&typed_cases[_i]);
    ck_assert_uint_eq(winning_block(s), typed->passes ? BEST_BLOCK : 128);
    if (!typed->passes)
        assert_contains(s->log, "1 of 70 elements; element 64 is");
}

TEST(a_tolerance_of_its_own_and_bitwise)
{
    scene *s = typed_scene(&(struct typed_case){GRIDTUNE_F32, true, 0x3f800000, 0x3f801000});
    s->written.tolerance = 1e-2;
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
    s->desc.flags = GRIDTUNE_BITWISE;
    ck_assert_uint_eq(winning_block(s), 256);
    assert_served(s, 2 * s->n, "baseline", 256);
}

static void cancels_and_has_nans(const gridtune_plan *plan)
{
    run_doubling(plan);
    OUT(plan)[0] = plan->block.x == 256 ? 0 : 1e-5f;
    OUT(plan)[1] = plan->block.x == 256 ? NAN : -NAN;
}

TEST(the_tolerance_scales_with_the_rms_and_nan_equals_nan)
{
    ck_assert_uint_eq(winning_block(scene_running(cancels_and_has_nans, GRIDTUNE_OUT, 0)),
                      BEST_BLOCK);
}

static void writes_the_poisons_value(const gridtune_plan *plan)
{
    memset(OUT(plan), GT_POISON, plan->block.x == BEST_BLOCK ? 99 : 100);
}

TEST(an_unwritten_element_is_found_where_the_poison_is_the_right_value)
{
    scene *s = scene_running(writes_the_poisons_value, GRIDTUNE_OUT, 0);
    s->written = gridtune_out(s->out, 120, GRIDTUNE_U8);
    ck_assert_uint_eq(winning_block(s), 128);
}

static void in_any_order(const gridtune_plan *plan)
{
    for (size_t i = 0; i < 100; i++)
        OUT(plan)[(i + plan->block.x) % 100] = plan->block.x == BEST_BLOCK ? 1 : IN(plan)[i];
}

static int has_the_same_sum(void *user, const void *actual, const void *reference, uint64_t count)
{
    ck_assert_ptr_nonnull(user);
    double difference = 0;
    for (uint64_t i = 0; i < count; i++)
        difference += ((const float *)actual)[i] - ((const float *)reference)[i];
    return difference == 0;
}

TEST(a_callback_replaces_the_comparison)
{
    scene *s = scene_running(in_any_order, GRIDTUNE_OUT, 0);
    s->written.compare = has_the_same_sum;
    s->call.user = s;
    ck_assert_uint_eq(winning_block(s), 128);
    assert_contains(s->log, "refused by its compare callback");
}

TEST(a_snapshot_goes_to_the_host_or_fails_with_its_own_status)
{
    scene *s = scene_running(run_doubling, GRIDTUNE_OUT, 0);
    static float large[1 << 16];
    s->out = large;
    s->written = gridtune_out(large, GT_COUNT(large), GRIDTUNE_F32);
    fake.device_room = 1000;
    fake.pinned_room = sizeof large - 1;
    assert_tune_fails(s, GRIDTUNE_ERROR_NO_ROOM, "neither the device nor the host");
    fake.pinned_room = SIZE_MAX;
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
    ck_assert_int_ge(fake.pinned_bytes, 2 * sizeof large);
}

TEST(bad_buffers_are_named)
{
    scene *s = scene_running(run_doubling, GRIDTUNE_OUT, 0);
    gridtune_buffer row = gridtune_out(s->out, 8, GRIDTUNE_F32);
    const struct {
        gridtune_buffer second;
        const char *cause;
    } cases[] = {
        {gridtune_scratch(s->out + 16 * 3 + 7, 4), "buffers 0 and 1 overlap"},
        {gridtune_pitched(gridtune_out(s->out + 8, 9, GRIDTUNE_F32), 2, 64), "overlap"},
        {gridtune_out(NULL, 1, GRIDTUNE_F32), "buffer 1 is NULL"},
        {gridtune_out(s->in, 1, (gridtune_type)0), "no valid type"},
        {gridtune_buffer_of(s->in, 1, GRIDTUNE_F32, (gridtune_role)9), "no valid role"},
        {gridtune_out(s->in, UINT64_MAX / 2, GRIDTUNE_F32), "larger than the address space"},
        {gridtune_out((char *)s->in + 1, 1, GRIDTUNE_F32), "not aligned"},
        {gridtune_pitched(gridtune_out(s->in, 8, GRIDTUNE_F32), 2, 8), "pitch is in bytes"},
    };
    gridtune_buffer buffers[2] = {gridtune_pitched(row, 4, 64)};
    s->call.buffers = buffers;
    s->call.buffer_count = 2;
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        buffers[1] = cases[i].second;
        assert_tune_fails(s, GRIDTUNE_ERROR_INVALID, cases[i].cause);
    }
    /* The right halves of the same rows interleave with them, but do not overlap. */
    buffers[1] = gridtune_pitched(gridtune_out(s->out + 8, 8, GRIDTUNE_F32), 4, 64);
    s->n = 64;
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
}

static void small_step_with_no_stride(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan) && i < (size_t)plan->grid.x * plan->block.x; i++)
        OUT(plan)[i] += 1e-5f * IN(plan)[i];
}

static void sentinel_with_no_stride(const gridtune_plan *plan)
{
    no_stride(plan);
    OUT(plan)[0] = 3.4e38f;
}

LOOP_TEST(neither_a_small_update_nor_a_sentinel_hides_skipped_work, 0, 3)
{
    static const gridtune_role roles[] = {GRIDTUNE_INOUT, GRIDTUNE_OUT, GRIDTUNE_ZEROED};
    scene *s = scene_running(_i ? sentinel_with_no_stride : small_step_with_no_stride, roles[_i],
                             GRIDTUNE_GRID_STRIDE);
    s->function.time_ms = by_threads_ms;
    winning_block(s);
    ck_assert_uint_eq(s->result.config.grid_multiple, 0);
}

static void slices_keep_the_maximum(const gridtune_plan *plan)
{
    for (size_t i = 0; i < N(plan); i++)
        OUT(plan)[i] = plan->grid.y == 1 ? IN(plan)[i] : fmaxf(OUT(plan)[i], IN(plan)[i]);
}

TEST(a_candidate_that_reads_an_out_buffer)
{
    scene *s = scene_running(slices_keep_the_maximum, GRIDTUNE_OUT, GRIDTUNE_Y_SPLIT);
    s->function.time_ms = by_threads_ms;
    winning_block(s);
    ck_assert_uint_eq(s->result.config.y_split, 1);
}

static double capped_is_faster(const gridtune_plan *plan)
{
    return plan->config->grid_multiple ? 0.1 : 0.2;
}

LOOP_TEST(a_capped_grid_must_stride_even_if_it_covers_the_tuned_extent, 0, 2)
{
    scene *s = scene_running(_i ? no_stride : run_doubling, GRIDTUNE_OUT, GRIDTUNE_GRID_STRIDE);
    s->function.time_ms = capped_is_faster;
    s->desc.grid_multiples = (const unsigned[]){8};
    s->desc.grid_multiple_count = 1;
    winning_block(s);
    ck_assert_uint_eq(s->result.config.grid_multiple, _i ? 0 : 8);
}

static int cancel_later(void *user)
{
    (void)user;
    return fake.launches > 40;
}

static void wrong_at_the_best(const gridtune_plan *plan)
{
    run_doubling(plan);
    OUT(plan)[0] += (float)(plan->block.x == BEST_BLOCK);
}

TEST(a_winner_that_is_found_wrong_goes_even_for_an_unfinished_one)
{
    scene *s = scene_running(run_doubling, GRIDTUNE_OUT, GRIDTUNE_GRID_STRIDE);
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
    fake.launches = 0;
    s->function.run = wrong_at_the_best;
    s->options.mode = GRIDTUNE_MODE_RETUNE;
    s->tune_options.cancel = cancel_later;
    ck_assert_uint_ne(winning_block(s), BEST_BLOCK);
    ck_assert_str_eq(cache_value("SELECT state FROM winners"), "unfinished");
}
