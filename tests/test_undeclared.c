/* Memory that a kernel can reach but the call does not declare: by default, under the audit, with
 * GRIDTUNE_FIND_BUFFERS and behind a launcher. */
#include "stand_in/scene.h"

#include "verify/reach.h"
#include "verify/workspace.h"

#include <stdlib.h>
#include <unistd.h>

#define BYTES (SCENE_ITEMS * sizeof(float))

static float total[SCENE_ITEMS], *total_pointer = total;
static unsigned counter;

#define TOTAL(plan) ARG(plan, 3, float *)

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

static void double_and_count(const gridtune_plan *plan, float *counts)
{
    run_doubling(plan);
    for (size_t i = 0; i < SCENE_ITEMS; i++)
        counts[i]++;
}

static void counts_in_total(const gridtune_plan *plan)
{
    double_and_count(plan, TOTAL(plan));
}

typedef struct holder {
    int sizes[4];
    float *total;
} holder;

static void counts_through_a_struct(const gridtune_plan *plan)
{
    double_and_count(plan, ARG(plan, 3, holder).total);
}

static void *table[3000];

static void counts_through_tables(const gridtune_plan *plan)
{
    double_and_count(plan, ARG(plan, 3, float ***)[1][GT_COUNT(table) - 1]);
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
    ck_assert_int_le(fake.live_allocations, GT_WORKSPACE_KEPT_BLOCKS);
}

static void move_total_to(gt_allocation_kind kind)
{
    fake_remove_allocation(total);
    fake_add_allocation(total, BYTES, kind);
}

/* Gives the kernel a way to write undeclared memory, and returns how that is named. */
static const char *misdeclare(scene *s, int way)
{
    static holder in_argument = {{1, 2, 3, 4}, total};
    static void *outer[2] = {NULL, table}, *outer_pointer = outer;
    s->function.run = counts_in_total;
    switch (way) {
    case 0:
        s->function.run = run_doubling;
        s->written.count = 2500;
        return "10012 bytes at argument 2 + 10000 bytes.";
    case 1:
        s->function.run = counts_in_a_variable;
        return "4 bytes at variable counter.";
    case 2:
        s->function.run = counts_through_a_struct;
        s->function.parameters[3] = sizeof in_argument;
        s->args[3] = &in_argument;
        return "at byte 16 of argument 3.";
    case 3:
        s->function.run = counts_through_tables;
        for (size_t i = 0; i < GT_COUNT(table); i++)
            table[i] = i + 1 < GT_COUNT(table) ? &s->input[i] : total;
        fake_add_allocation(table, sizeof table, GT_ALLOCATION_DEVICE);
        fake_add_allocation(outer, sizeof outer, GT_ALLOCATION_DEVICE);
        s->args[3] = &outer_pointer;
        return "20012 bytes at a pointer reached through argument 3.";
    case 4:
        s->function.run = run_doubling;
        s->n = 1000;
        s->written = gridtune_pitched(gridtune_out(s->out, 90, GRIDTUNE_F32), 10, 400);
        return "between the declared rows, the 32";
    case 5:
        move_total_to(GT_ALLOCATION_HOST);
        break;
    case 6:
        fake.cannot_map = true;
        break;
    default:
        break;
    }
    return "20012 bytes at argument 3.";
}

enum { WAYS = 8 };

static void assert_tunes(scene *s, unsigned block, int warnings)
{
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_msg(s->result.config.block[0] == block && s->result.verified &&
                      s->warnings == warnings,
                  "block %u: %s", s->result.config.block[0], s->log);
    assert_nothing_changed(s);
}

static void assert_fails(scene *s, gridtune_status status, const char *cause)
{
    scene_start(s);
    assert_status(scene_tune(s), status);
    assert_contains(gridtune_last_error(), cause);
    assert_nothing_changed(s);
    assert_served(s, s->call.extent[0], "baseline", 256);
    ck_assert_int_ne(access(cache_file(), F_OK), 0);
}

LOOP_TEST(undeclared_output_is_left_as_it_was_and_named_once, 0, WAYS)
{
    scene *s = scene_with(NULL);
    const char *place = misdeclare(s, _i);
    assert_tunes(s, BEST_BLOCK, 1);
    assert_contains(s->log, place);
    s->call.keys[0] = 1;
    assert_ok(scene_tune(s));
    gridtune_timing timing = GRIDTUNE_TIMING_INIT;
    timing.config.block[0] = 64;
    assert_ok(gridtune_measure(s->kernel, &s->call, &timing, 1, 5));
    ck_assert_int_eq(s->warnings, 1);
    assert_nothing_changed(s);
}

static void (*right_run)(const gridtune_plan *plan);

static void leaves_it_out_at_the_best(const gridtune_plan *plan)
{
    (plan->block.x == BEST_BLOCK ? run_doubling : right_run)(plan);
}

LOOP_TEST(undeclared_output_is_compared, 1, WAYS)
{
    scene *s = scene_with(NULL);
    misdeclare(s, _i == 4 ? WAYS : _i);
    right_run = s->function.run;
    s->function.run = leaves_it_out_at_the_best;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    assert_tunes(s, 128, 2);
}

LOOP_TEST(the_audit_fails_with_nothing_changed_or_stored, 0, WAYS)
{
    setenv("GRIDTUNE_AUDIT", "1", 1);
    scene *s = scene_with(NULL);
    assert_fails(s, GRIDTUNE_ERROR_UNDECLARED, misdeclare(s, _i));
}

static cudaError_t launch_as_planned(const gridtune_call *call, const gridtune_plan *plan)
{
    return gt_gpu_launch(plan, call);
}

LOOP_TEST(a_launcher_that_writes_undeclared_memory_fails_with_nothing_changed, 0, WAYS)
{
    scene *s = scene_with(NULL);
    s->desc.launcher = launch_as_planned;
    assert_fails(s, GRIDTUNE_ERROR_UNDECLARED, misdeclare(s, _i));
    ck_assert_int_eq(fake.launches, 2);
}

LOOP_TEST(found_buffers_are_protected_with_none_or_some_declared, 0, 4 * WAYS)
{
    scene *s = scene_with(NULL);
    misdeclare(s, _i % WAYS);
    s->desc.flags = GRIDTUNE_FIND_BUFFERS;
    s->call.buffer_count = _i / WAYS % 2;
    s->desc.launcher = _i / WAYS / 2 ? launch_as_planned : NULL;
    assert_tunes(s, BEST_BLOCK, 0);
}

LOOP_TEST(a_full_declaration_passes_in_silence, 0, 4)
{
    scene *s = scene_with(counts_in_total);
    gridtune_buffer buffers[] = {s->written, gridtune_scratch(total, BYTES)};
    s->call.buffers = buffers;
    s->call.buffer_count = 2;
    s->options.audit = _i % 2;
    s->desc.launcher = _i / 2 ? launch_as_planned : NULL;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_msg(s->warnings == 0, "%s", s->log);
    ck_assert_int_eq(total[0] > 0, _i / 2);
}

static void counts_in_any_way(const gridtune_plan *plan)
{
    static float runs;
    run_doubling(plan);
    TOTAL(plan)[0] = ++runs;
}

TEST(unchecked_undeclared_output_need_not_agree)
{
    scene *s = scene_with(counts_in_any_way);
    assert_fails(s, GRIDTUNE_ERROR_UNDECLARED, "disagrees with itself");
    s->desc.flags = GRIDTUNE_UNCHECKED;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    assert_nothing_changed(s);
}

/* ---- Overruns ---- */

enum { BASELINE_BLOCKS = (SCENE_ITEMS + 255) / 256 };

static void marks_its_blocks(const gridtune_plan *plan)
{
    run_doubling(plan);
    for (unsigned i = 0; i < 64 * plan->grid.x; i++)
        TOTAL(plan)[i] = 1;
}

/* The scratch has room for the baseline's blocks, and another allocation follows it. */
LOOP_TEST(an_overrun_of_the_scratch_harms_nothing, 0, 3)
{
    static _Alignas(1 << 16) float memory[1 << 14];
    static const float zeros[GT_COUNT(memory)];
    size_t bytes = 64 * BASELINE_BLOCKS * sizeof(float);
    scene *s = scene_with(marks_its_blocks);
    fake_add_allocation(total_pointer = memory, bytes, GT_ALLOCATION_DEVICE);
    fake_add_allocation((char *)memory + bytes, sizeof memory - bytes, GT_ALLOCATION_DEVICE);
    gridtune_buffer buffers[] = {s->written, gridtune_scratch(memory, bytes)};
    s->call.buffers = buffers;
    s->call.buffer_count = 2;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    fake.cannot_map = _i == 1;
    s->desc.launcher = _i == 2 ? launch_as_planned : NULL;
    if (s->desc.launcher)
        assert_fails(s, GRIDTUNE_ERROR_UNDECLARED, "at argument 3 + 5120 bytes");
    else
        assert_tunes(s, 256, 1);
    assert_contains(s->log, "declare max_blocks");
    ck_assert(memcmp((char *)memory + bytes, zeros, sizeof memory - bytes) == 0);
}

static void copies_whole_blocks(const gridtune_plan *plan)
{
    for (unsigned i = 0; i < plan->grid.x * plan->block.x; i++)
        ARG(plan, 2, float *)[i] = ARG(plan, 1, float *)[i];
}

TEST(a_ragged_edge_that_runs_past_the_end_is_rejected)
{
    scene *s = scene_with(copies_whole_blocks);
    s->written.count = s->call.extent[0] = 4096;
    fake_remove_allocation(s->input);
    fake_remove_allocation(s->output);
    fake_add_allocation(s->input, 4096 * sizeof(float), GT_ALLOCATION_DEVICE);
    fake_add_allocation(s->output, 4096 * sizeof(float), GT_ALLOCATION_DEVICE);
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    assert_tunes(s, 128, 1);
}

/* ---- Other work ---- */

static float shared[4 * SCENE_ITEMS];
static long launch_with_company;

/* Another stream writes behind the kernel's own part, while a launch runs. */
static double time_in_company(const gridtune_plan *plan)
{
    if (fake.launches == launch_with_company || launch_with_company < 0)
        shared[2 * SCENE_ITEMS + fake.launches % 100]++;
    return bowl_ms(plan);
}

static float sum_of_shared(void)
{
    float sum = 0;
    for (size_t i = 0; i < GT_COUNT(shared); i++)
        sum += shared[i];
    return sum;
}

static scene *scene_in_company(void (*run)(const gridtune_plan *), long launch)
{
    scene *s = scene_with(run);
    fake_add_allocation(total_pointer = shared, sizeof shared, GT_ALLOCATION_DEVICE);
    s->function.time_ms = time_in_company;
    launch_with_company = launch;
    return s;
}

TEST(on_copies_no_write_of_another_stream_is_undone)
{
    assert_tunes(scene_in_company(counts_in_total, -1), BEST_BLOCK, 1);
    ck_assert_float_eq(sum_of_shared(), (float)fake.launches);
}

LOOP_TEST(in_place_a_write_that_no_launch_repeats_is_not_undone, 1, 12)
{
    scene *s =
        scene_in_company(_i % 2 ? counts_in_total : run_doubling, (_i + 1) / 2 * (_i / 4 + 1));
    fake.cannot_map = true;
    s->desc.launcher = _i % 2 ? NULL : launch_as_planned;
    assert_tunes(s, BEST_BLOCK, _i % 2);
    ck_assert_float_eq(sum_of_shared(), 1);
}

/* ---- Pointers that are hard to redirect ---- */

static void doubles_up_to_the_end(const gridtune_plan *plan)
{
    ptrdiff_t count = TOTAL(plan) - ARG(plan, 1, float *);
    ck_assert_int_eq(count, SCENE_ITEMS);
    run_doubling(plan);
}

/* The scene's input ends where its output begins. */
LOOP_TEST(a_pointer_to_the_end_of_an_allocation_moves_with_it, 0, 2)
{
    scene *s = scene_with(doubles_up_to_the_end);
    if (_i) {
        fake_remove_allocation(s->output);
        fake_add_allocation(s->written.data = s->out = shared, BYTES, GT_ALLOCATION_DEVICE);
    }
    total_pointer = s->input + SCENE_ITEMS;
    assert_tunes(s, BEST_BLOCK, 0);
}

static void checks_its_number(const gridtune_plan *plan)
{
    ck_assert_uint_eq(ARG(plan, 3, uint32_t), (uint32_t)(uintptr_t)total);
    ck_assert_ptr_ne(TOTAL(plan), total);
    run_doubling(plan);
}

TEST(a_number_that_its_padding_makes_look_like_a_pointer_stays)
{
    assert_tunes(scene_with(checks_its_number), BEST_BLOCK, 0);
}

static float *hidden_output;

static void errs_through_a_hidden_pointer(const gridtune_plan *plan)
{
    for (size_t i = 0; i < SCENE_ITEMS; i++)
        hidden_output[i] = plan->block.x == BEST_BLOCK ? 1 : 2;
}

LOOP_TEST(a_declared_buffer_that_no_argument_explains_is_used_in_place, 0, 2)
{
    scene *s = scene_with(errs_through_a_hidden_pointer);
    hidden_output = s->output;
    s->out = _i ? NULL : s->out;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    assert_tunes(s, 128, 1);
}

static int gives_the_best_other_memory(const gridtune_call *call, gridtune_plan *plan)
{
    *(float **)call->args[3] = plan->block.x == BEST_BLOCK ? total : NULL;
    return 1;
}

static void counts_if_it_can(const gridtune_plan *plan)
{
    (TOTAL(plan) ? counts_in_total : run_doubling)(plan);
}

TEST(memory_that_prepare_gives_one_candidate_is_protected)
{
    scene *s = scene_with(counts_if_it_can);
    s->desc.prepare = gives_the_best_other_memory;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    assert_tunes(s, 128, 1);
}

/* ---- With PTX ---- */

static float *seen_input;

static void notes_its_input(const gridtune_plan *plan)
{
    seen_input = ARG(plan, 1, float *);
    run_doubling(plan);
}

/* It loads through %in, and stores through %out. */
static scene *scene_with_ptx(const char *more)
{
    scene *s = scene_with(notes_its_input);
    s->function.ptx = format_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n"
        ".entry doubling(.param .u64 n, .param .u64 in, .param .u64 out, .param .u64 total) {\n"
        ".reg .b32 %%r; .reg .b64 %%in, %%out, %%total; ld.param.u64 %%in, [in];\n"
        "ld.param.u64 %%out, [out]; ld.param.u64 %%total, [total];\n"
        "ld.global.u32 %%r, [%%in]; st.global.u32 [%%out], %%r;\n%s\nret;\n}\n",
        more);
    return s;
}

LOOP_TEST(what_the_ptx_only_reads_is_not_copied, 0, 2)
{
    scene *s = scene_with_ptx(_i ? "ld.u64 %total, [%in]; st.u32 [%total], 1;" : "");
    assert_tunes(s, BEST_BLOCK, 0);
    ck_assert_int_eq(seen_input == s->input, !_i);
}

LOOP_TEST(nothing_runs_if_the_ptx_writes_what_cannot_be_protected, 0, 2)
{
    scene *s =
        scene_with_ptx(_i ? "sust.b.1d.b32.trap [%total, {%r}], {%r};" : "st.u32 [%total], 1;");
    fake_remove_allocation(total);
    assert_fails(s, GRIDTUNE_ERROR_UNDECLARED, _i ? "a surface" : "pageable memory");
    ck_assert_int_eq(fake.launches, 0);
    s->desc.flags = GRIDTUNE_UNCHECKED;
    scene_start(s);
    assert_ok(scene_tune(s));
}

/* The output lies at the start of a pool that fills the device. */
LOOP_TEST(without_room_only_the_ptx_can_vouch_for_a_pool, 0, 2)
{
    size_t bytes = (size_t)2 << 30;
    scene *s = scene_with_ptx(_i ? "st.u32 [%total], 1;" : "");
    s->written.data = s->out = calloc(bytes, 1);
    fake_add_allocation(s->out, bytes, GT_ALLOCATION_DEVICE);
    fake.device_room = GT_WORKSPACE_DEVICE_BYTES;
    s->desc.blocks = (const unsigned[]){BEST_BLOCK};
    s->desc.block_count = 1;
    if (_i)
        assert_fails(s, GRIDTUNE_ERROR_NO_ROOM, "no room to protect");
    else
        assert_tunes(s, BEST_BLOCK, 0);
    ck_assert_int_eq(fake.launches > 0, !_i);
    ck_assert_float_eq(s->out[0], 0);
    free(s->out);
}

/* ---- Pools ---- */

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

LOOP_TEST(in_a_pool_the_argument_is_named_and_our_own_copies_are_not, 0, 4)
{
    scene *s = scene_with(counts_through_its_argument);
    fake_add_allocation(pool, sizeof pool, GT_ALLOCATION_DEVICE);
    s->in = memcpy(take_from_pool(NULL, BYTES, NULL), s->input, BYTES);
    total_pointer = take_from_pool(NULL, BYTES, NULL);
    s->written.data = s->out = take_from_pool(NULL, BYTES, NULL);
    s->options.allocator = (gridtune_allocator){take_from_pool, return_to_pool, NULL};
    s->options.audit = _i % 2;
    fake.cannot_map = _i / 2;
    scene_start(s);
    assert_status(scene_tune(s), _i % 2 ? GRIDTUNE_ERROR_UNDECLARED : GRIDTUNE_OK);
    assert_contains(s->log, "declare: the 4 bytes at argument 3 + 36 bytes. ");
    ck_assert_float_eq(total_pointer[9], 0);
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

LOOP_TEST(memory_that_is_freed_during_the_tune_is_let_be, 0, 2)
{
    scene *s = scene_with(run_doubling);
    fake.cannot_map = _i;
    s->tune_options.progress = free_total;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_float_eq(total[0], 1);
    ck_assert_int_eq(s->warnings, 0);
}

typedef struct own_layout {
    scene *scene;
    float *total;
} own_layout;

static cudaError_t launch_with_own_arguments(const gridtune_call *call, const gridtune_plan *plan)
{
    gridtune_plan own = *plan;
    own.args = ((own_layout *)call->user)->scene->args;
    return gt_gpu_launch(&own, call);
}

TEST(a_launcher_may_have_any_arguments_and_its_user_data_is_searched)
{
    static own_layout user;
    scene *s = scene_with(counts_in_total);
    user = (own_layout){s, total};
    s->desc.launcher = launch_with_own_arguments;
    s->call.user = &user;
    s->call.args = (void *[]){(void *)8};
    assert_fails(s, GRIDTUNE_ERROR_UNDECLARED, "a pointer in call->user");
}

enum { FAR = 5 << 20 };

static void counts_far_away(const gridtune_plan *plan)
{
    run_doubling(plan);
    TOTAL(plan)[FAR]++;
}

TEST(a_write_far_into_a_large_allocation_is_found)
{
    scene *s = scene_with(counts_far_away);
    total_pointer = calloc(FAR + 1, sizeof(float));
    fake_add_allocation(total_pointer, (FAR + 1) * sizeof(float), GT_ALLOCATION_MANAGED);
    s->desc.blocks = (const unsigned[]){BEST_BLOCK};
    s->desc.block_count = 1;
    assert_tunes(s, BEST_BLOCK, 1);
    assert_contains(s->log, "the 4 bytes at argument 3 + 20971520 bytes");
    ck_assert_float_eq(total_pointer[FAR], 0);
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
        TOTAL(plan)[100]++;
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
    memcpy(TOTAL(plan), &word, sizeof word);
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
        move_total_to(GT_ALLOCATION_FOREIGN);
        fake.cannot_map = true;
    }
    scene_start(s);
    assert_status(scene_tune(s), GRIDTUNE_ERROR_UNDECLARED);
    assert_contains(gridtune_last_error(), "declare the buffers instead");
    ck_assert_int_eq(fake.launches, 0);
}

/* On copies, in place, and in place under the audit. */
LOOP_TEST(undeclared_memory_survives_a_failure_of_any_call, 0, 3)
{
    scene *s = scene_with(counts_in_total);
    s->desc.blocks = (const unsigned[]){BEST_BLOCK};
    s->desc.block_count = 1;
    s->options.audit = _i == 2;
    fake.cannot_map = _i > 0;
    setenv("GRIDTUNE_CACHE", GRIDTUNE_NO_CACHE, 1);
    for (long failure = 1, calls = 1; failure <= calls;
         failure += failure < 100 || calls - failure < 30 ? 1 : 7) {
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
