/* Memory that a kernel can reach but the call does not declare: the warning, the audit, and
 * GRIDTUNE_FIND_BUFFERS. */
#include "stand_in/scene.h"

#include "verify/reach.h"
#include "verify/workspace.h"

#include <stdlib.h>
#include <unistd.h>

#define BYTES (SCENE_ITEMS * sizeof(float))

static float total[SCENE_ITEMS], *total_pointer = total;
static unsigned counter;

/* The kernel's fourth argument leads to `total`. */
static scene *scene_with(void (*run)(const gridtune_plan *))
{
    static const fake_variable variables[] = {{"counter", &counter, sizeof counter}, {0}};
    scene *s = scene_new();
    s->function.run = run;
    s->function.variables = variables;
    for (int i = 0; i < 4; i++)
        s->function.parameters[i] = 8;
    s->args[3] = &total_pointer;
    fake_add_allocation(s->input, BYTES, GT_ALLOCATION_DEVICE);
    fake_add_allocation(s->output, BYTES, GT_ALLOCATION_DEVICE);
    fake_add_allocation(total, BYTES, GT_ALLOCATION_DEVICE);
    return s;
}

static void counts_in_total(const gridtune_plan *plan)
{
    run_doubling(plan);
    for (size_t i = 0; i < SCENE_ITEMS; i++)
        total[i]++;
}

static void counts_in_a_variable(const gridtune_plan *plan)
{
    run_doubling(plan);
    counter++;
}

static void assert_nothing_changed(const scene *s)
{
    static const float zeros[SCENE_ITEMS];
    fake_synchronize();
    ck_assert(scene_is_untouched(s));
    ck_assert_mem_eq(total, zeros, BYTES);
    ck_assert_uint_eq(counter, 0);
}

/* Gives the kernel a way to write undeclared memory, and returns how that is named. */
static const char *misdeclare(scene *s, int way)
{
    static struct {
        int sizes[4];
        float *total;
    } in_argument = {{1, 2, 3, 4}, total};
    static void *table[3000], *outer[2] = {NULL, table}, *outer_pointer = outer;
    s->function.run = counts_in_total;
    switch (way) {
    case 0:
        return "20012 bytes at argument 3.";
    case 1:
        s->function.run = run_doubling;
        s->written.count = 2500;
        return "10012 bytes at argument 2 + 10000 bytes.";
    case 2:
        s->function.run = counts_in_a_variable;
        return "4 bytes at variable counter.";
    case 3:
        s->function.parameters[3] = sizeof in_argument;
        s->args[3] = &in_argument;
        return "at byte 16 of argument 3.";
    case 4:
        for (size_t i = 0; i < GT_COUNT(table); i++)
            table[i] = i + 1 < GT_COUNT(table) ? &s->input[i] : total;
        fake_add_allocation(table, sizeof table, GT_ALLOCATION_DEVICE);
        fake_add_allocation(outer, sizeof outer, GT_ALLOCATION_DEVICE);
        s->args[3] = &outer_pointer;
        return "20012 bytes at a pointer reached through argument 3.";
    default:
        s->function.run = run_doubling;
        s->n = 1000;
        s->written = gridtune_pitched(gridtune_out(s->out, 90, GRIDTUNE_F32), 10, 400);
        return "between the declared rows of the 3960 bytes at argument 2";
    }
}

enum { WAYS = 6 };

LOOP_TEST(an_undeclared_write_gets_one_warning_and_stays, 0, WAYS)
{
    scene *s = scene_with(NULL);
    const char *place = misdeclare(s, _i);
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    ck_assert_int_eq(s->warnings, 1);
    assert_contains(s->log, place);
    assert_contains(s->log, "Declare what the kernel writes there");
    assert_contains(s->log, "Not checked: ");
    ck_assert(total[0] > 0 || counter > 0 || !scene_is_untouched(s));
}

LOOP_TEST(the_audit_fails_with_nothing_changed_or_stored, 0, WAYS)
{
    setenv("GRIDTUNE_AUDIT", "1", 1);
    scene *s = scene_with(NULL);
    const char *place = misdeclare(s, _i);
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_UNDECLARED);
    assert_contains(gridtune_last_error(), place);
    assert_nothing_changed(s);
    assert_served(s, s->call.extent[0], "baseline", 256);
    ck_assert_int_ne(access(cache_file(), F_OK), 0);
}

LOOP_TEST(found_buffers_are_protected_with_none_or_some_declared, 0, 2 * WAYS)
{
    scene *s = scene_with(NULL);
    misdeclare(s, _i % WAYS);
    s->desc.flags = GRIDTUNE_FIND_BUFFERS;
    s->call.buffer_count = _i / WAYS;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    ck_assert(s->result.verified);
    ck_assert_msg(s->warnings == 0, "%s", s->log);
    assert_nothing_changed(s);
}

LOOP_TEST(a_full_declaration_passes_in_silence, 0, 2)
{
    scene *s = scene_with(counts_in_total);
    gridtune_buffer buffers[] = {s->written, gridtune_scratch(total, BYTES)};
    s->call.buffers = buffers;
    s->call.buffer_count = 2;
    s->options.audit = _i;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_msg(s->warnings == 0, "%s", s->log);
}

static char pool[1 << 20] __attribute__((aligned(256)));
static size_t pool_used;

static void *take_from_pool(void *user, size_t bytes, cudaStream_t stream)
{
    (void)user, (void)stream;
    pool_used += (bytes + 255) / 256 * 256;
    return pool_used <= sizeof pool ? pool + pool_used - (bytes + 255) / 256 * 256 : NULL;
}

static void return_to_pool(void *user, void *data, cudaStream_t stream)
{
    (void)user, (void)data, (void)stream;
}

static void counts_through_its_argument(const gridtune_plan *plan)
{
    run_doubling(plan);
    ARG(plan, 3, float *)[9]++;
}

LOOP_TEST(in_a_pool_the_argument_is_named_and_our_own_copies_are_not, 0, 2)
{
    scene *s = scene_with(counts_through_its_argument);
    fake_add_allocation(pool, sizeof pool, GT_ALLOCATION_DEVICE);
    s->in = memcpy(take_from_pool(NULL, BYTES, NULL), s->input, BYTES);
    total_pointer = take_from_pool(NULL, BYTES, NULL);
    s->written.data = s->out = take_from_pool(NULL, BYTES, NULL);
    s->options.allocator = (gridtune_allocator){take_from_pool, return_to_pool, NULL};
    s->options.audit = _i;
    scene_start(s);
    assert_status(scene_tune(s), _i ? GRIDTUNE_ERROR_UNDECLARED : GRIDTUNE_OK);
    assert_contains(s->log, "during the tune, within the 20224 bytes at argument 3. ");
    ck_assert_int_eq(total_pointer[9] == 0, _i);
}

/* The program has freed an array but still passes its address, and our memory now lies there. */
TEST(a_stale_pointer_into_our_own_memory_is_let_be)
{
    scene *s = scene_with(run_doubling);
    s->options.audit = 1;
    scene_start(s);
    gt_workspace workspace = {0};
    void *ours;
    assert_ok(gt_workspace_open(&workspace));
    assert_ok(gt_workspace_allocate(&workspace, 1, &ours));
    gt_workspace_close(&workspace);
    ck_assert_int_eq(gt_gpu_find_allocation(ours).kind, GT_ALLOCATION_DEVICE);
    total_pointer = ours;
    assert_ok(scene_tune(s));
}

static void free_total(void *user, const gridtune_result *so_far)
{
    (void)user, (void)so_far;
    if (total[0] == 0)
        fake_remove_allocation(total);
    total[0] = 1;
}

TEST(memory_that_is_freed_during_the_tune_is_let_be)
{
    scene *s = scene_with(run_doubling);
    s->tune_options.progress = free_total;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_float_eq(total[0], 1);
    ck_assert_int_eq(s->warnings, 0);
}

static cudaError_t launch_with_own_arguments(const gridtune_call *call, const gridtune_plan *plan)
{
    gridtune_plan own = *plan;
    own.args = ((scene *)call->user)->args;
    return gt_gpu_launch(&own, call);
}

TEST(the_arguments_of_a_launcher_are_not_read)
{
    scene *s = scene_with(counts_in_a_variable);
    s->desc.launcher = launch_with_own_arguments;
    s->call.user = s;
    s->call.args = (void *[]){NULL};
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_contains(s->log, "Not checked: the arguments, which a launcher");
}

TEST(the_default_check_reads_little_of_a_large_allocation)
{
    size_t bytes = (size_t)6 << 20;
    scene *s = scene_with(counts_through_its_argument);
    total_pointer = calloc(bytes, 1);
    fake_add_allocation(total_pointer, bytes, GT_ALLOCATION_MANAGED);
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_contains(s->log, "the 4194304 bytes at argument 3");
    assert_contains(s->log, "Not checked: the far parts of large allocations");
    free(total_pointer);
}

/* ---- GRIDTUNE_FIND_BUFFERS ---- */

static scene *finding_scene(void (*run)(const gridtune_plan *))
{
    scene *s = scene_with(run);
    s->desc.flags = GRIDTUNE_FIND_BUFFERS;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    s->call.buffer_count = 0;
    return s;
}

static unsigned winning_block(scene *s)
{
    scene_start(s);
    assert_ok(scene_tune(s));
    assert_nothing_changed(s);
    return s->result.config.block[0];
}

static int mistake;

static void errs_at_the_best(const gridtune_plan *plan)
{
    float *out = ARG(plan, 2, float *), last = out[SCENE_ITEMS - 1];
    run_doubling(plan);
    if (plan->block.x != BEST_BLOCK)
        return;
    if (mistake == 0)
        out[5] = nextafterf(out[5], 100);
    if (mistake == 1)
        out[SCENE_ITEMS - 1] = last;
    if (mistake == 2)
        total[100]++;
    if (mistake == 3)
        ARG(plan, 1, float *)[0] = 9;
}

LOOP_TEST(a_candidate_must_write_the_same_bits_and_nothing_else, 0, 4)
{
    static const char *const reasons[] = {
        "4 bytes differ, first at argument 2 + 20 bytes", "first at argument 2 + 20008 bytes",
        "left alone are written, first at argument 3 + 400 bytes", "first at argument 1"};
    mistake = _i;
    scene *s = finding_scene(errs_at_the_best);
    ck_assert_uint_eq(winning_block(s), 128);
    assert_contains(s->log, reasons[_i]);
    ck_assert_uint_eq(s->result.rejected, 1);
    ck_assert_float_eq(s->input[0], 1);
}

static void adds_and_needs_its_input(const gridtune_plan *plan)
{
    mistake += ARG(plan, 2, float *)[77] != -1;
    for (size_t i = 50; i < 100; i++)
        ARG(plan, 2, float *)[i] += 5;
}

TEST(every_trial_starts_from_the_same_found_memory)
{
    scene *s = finding_scene(adds_and_needs_its_input);
    ck_assert_uint_eq(winning_block(s), BEST_BLOCK);
    gridtune_timing timing = GRIDTUNE_TIMING_INIT;
    timing.config.block[0] = 64;
    assert_ok(gridtune_measure(s->kernel, &s->call, &timing, 1, 5));
    assert_nothing_changed(s);
    ck_assert_int_eq(mistake, 0);
}

static uint32_t varying_base, best_is_off_by;

static void varies_in_one_word(const gridtune_plan *plan)
{
    static uint32_t runs;
    run_doubling(plan);
    uint32_t word = varying_base + runs++ % 3 + (plan->block.x == BEST_BLOCK ? best_is_off_by : 0);
    memcpy(total, &word, sizeof word);
}

LOOP_TEST(a_sum_may_vary_about_as_much_as_the_baselines, 0, 2)
{
    varying_base = 0x42f60000;
    best_is_off_by = _i ? 100 : 10;
    ck_assert_uint_eq(winning_block(finding_scene(varies_in_one_word)), _i ? 128 : BEST_BLOCK);
}

TEST(an_integer_that_varies_cannot_be_compared)
{
    varying_base = 1000;
    scene *s = finding_scene(varies_in_one_word);
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_UNDECLARED);
    assert_contains(gridtune_last_error(), "disagrees with itself: 4 bytes");
    assert_nothing_changed(s);
}

static float constant;

static void writes_the_constant(const gridtune_plan *plan)
{
    for (size_t i = 0; i < SCENE_ITEMS; i++)
        ARG(plan, 2, float *)[i] = constant;
}

LOOP_TEST(found_output_that_is_unchanged_zero_or_nan_says_nothing, 0, 3)
{
    constant = _i == 2 ? NAN : 0;
    scene *s = finding_scene(_i ? writes_the_constant : NULL);
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_UNINFORMATIVE);
    assert_nothing_changed(s);
}

LOOP_TEST(nothing_runs_where_the_buffers_cannot_be_protected, 0, 2)
{
    scene *s = finding_scene(counts_in_total);
    if (_i == 0) {
        memset(s->function.parameters, 0, sizeof s->function.parameters);
    } else {
        fake_remove_allocation(total);
        fake_add_allocation(total, BYTES, GT_ALLOCATION_FOREIGN);
    }
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_UNDECLARED);
    assert_contains(gridtune_last_error(), "declare the buffers instead");
    ck_assert_int_eq(fake.launches, 0);
}

LOOP_TEST(found_memory_survives_a_failure_of_any_call, 0, 2)
{
    scene *s = finding_scene(counts_in_total);
    s->desc.blocks = (const unsigned[]){BEST_BLOCK};
    s->desc.block_count = 1;
    s->desc.flags = _i ? GRIDTUNE_FIND_BUFFERS : 0;
    s->call.buffer_count = s->options.audit = !_i;
    setenv("GRIDTUNE_CACHE", GRIDTUNE_NO_CACHE, 1);
    for (long failure = 1, calls = 1; failure <= calls;
         failure += failure < 60 || calls - failure < 30 ? 1 : 7) {
        fake.failing_call = 0;
        scene_start(s);
        fake.calls = 0;
        fake.failing_call = failure;
        scene_tune(s);
        calls = fake.calls > calls ? fake.calls : calls;
        assert_nothing_changed(s);
    }
}

/* ---- The search for pointers ---- */

LOOP_TEST(a_cycle_of_pointers_ends_and_a_long_list_is_cut_short, 0, 2)
{
    static void *nodes[40][2];
    for (size_t i = 0; i < GT_COUNT(nodes); i++) {
        nodes[i][0] = nodes[(i + 1) % GT_COUNT(nodes)];
        fake_add_allocation(nodes[i], sizeof(void *), GT_ALLOCATION_MANAGED);
    }
    gt_reach reach = {0};
    double number = 2.5;
    void *head = nodes[3], *args[] = {&number, &head};
    assert_ok(gt_reach_add_arguments(&reach, args, (gt_gpu_parameter[]){{0, 8}, {8, 8}}, 2));
    assert_ok(gt_reach_follow(&reach, _i ? 10 : 100, NULL));
    ck_assert_uint_eq(reach.count, _i ? 11 : 40);
    ck_assert_int_eq(reach.is_cut_short, _i);
    ck_assert_str_eq(reach.unchecked, _i ? "pointers beyond the first 10 reads of memory" : "");
    for (size_t i = 0; i < reach.count; i++) {
        const gt_reached *region = &reach.regions[i];
        ck_assert_ptr_eq(region->base, nodes[_i ? i + 3 : i]);
        ck_assert_int_eq(region->kind, GT_ALLOCATION_MANAGED);
        ck_assert_int_eq(region->origin.argument, 1);
        ck_assert_int_eq(region->origin.is_indirect, region->base != head);
    }
    gt_reach_free(&reach);
}
