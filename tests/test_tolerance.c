/* Each element is judged by its own field and update: no large value hides an error in a small one,
 * and rounding alone rejects nothing. */
#include "stand_in/scene.h"
#include "support/planted.h"

#include "base/random.h"
#include "verify/elements.h"

#include <stdlib.h>

enum { SEEDS = 400, SEEDS_PER_TEST = 50 };

/* The best block writes `tried`, and the baseline `right`, or in turn with it `right_too`. */
static const void *right, *right_too, *tried;
static size_t output_bytes;
static planted_values output;

static void copy_the_answer(const gridtune_plan *plan)
{
    static unsigned runs;
    const void *of_baseline = right_too && runs++ % 2 ? right_too : right;
    memcpy(&output, plan->block.x == BEST_BLOCK ? tried : of_baseline, output_bytes);
}

static scene *scene_of_two_blocks(void)
{
    static const unsigned blocks[] = {BEST_BLOCK};
    scene *s = scene_new();
    setenv("GRIDTUNE_CACHE", GRIDTUNE_NO_CACHE, 1);
    s->function.run = copy_the_answer;
    s->desc.blocks = blocks;
    s->desc.block_count = 1;
    return s;
}

static bool wins(scene *s, const void *reference, const void *candidate, size_t bytes)
{
    right = reference;
    tried = candidate;
    output_bytes = bytes;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert(s->result.verified);
    return s->result.config.block[0] == BEST_BLOCK;
}

LOOP_TEST(no_planted_error_wins_and_every_reordered_sum_does, 0, SEEDS / SEEDS_PER_TEST)
{
    static planted_case c;
    scene *s = scene_of_two_blocks();
    for (int seed = _i * SEEDS_PER_TEST; seed < (_i + 1) * SEEDS_PER_TEST; seed++) {
        plant_error((uint64_t)seed, &c);
        size_t bytes = (size_t)PLANTED_COUNT * gt_type_size(c.type);
        output = c.before;
        s->written = gridtune_buffer_of(&output, PLANTED_COUNT, c.type, c.role);
        /* In every third case, the baseline's own sums come in either order. */
        right_too = seed % 3 || c.is_ambiguous ? NULL : &c.reordered;
        ck_assert_msg(!wins(s, &c.right, &c.wrong, bytes), "%s", c.description);
        ck_assert_msg(wins(s, &c.right, &c.reordered, bytes) || c.is_ambiguous, "%s: %s",
                      c.description, s->log);
    }
}

static planted_values reference, candidate;

static bool floats_win(scene *s, gridtune_role role, double tolerance)
{
    s->written = gridtune_buffer_of(&output, PLANTED_COUNT, GRIDTUNE_F32, role);
    s->written.tolerance = tolerance;
    return wins(s, &reference, &candidate, sizeof reference.f32);
}

TEST(a_mask_hides_no_zeros_but_from_an_explicit_tolerance)
{
    uint64_t random = 1;
    for (size_t i = 0; i < PLANTED_COUNT; i++)
        reference.f32[i] = 1 + 2 * (float)gt_random_unit(&random);
    reference.f32[7] = candidate.f32[7] = -1e9f;
    scene *s = scene_of_two_blocks();
    ck_assert(!floats_win(s, GRIDTUNE_OUT, 0));
    assert_contains(s->log, "differs in 2999 of 3000 elements");
    ck_assert(floats_win(s, GRIDTUNE_OUT, 1e-4));
}

TEST(a_lone_value_among_masks_is_judged_by_itself)
{
    for (size_t i = 0; i < PLANTED_COUNT; i++)
        reference.f32[i] = candidate.f32[i] = -1e9f;
    reference.f32[1500] = 1.5f;
    candidate.f32[1500] = 1.5015f;
    ck_assert(!floats_win(scene_of_two_blocks(), GRIDTUNE_OUT, 0));
}

LOOP_TEST(masses_hide_no_error_in_a_force, 0, 2)
{
    uint64_t random = 2;
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        float unit = (float)gt_random_unit(&random);
        output.f32[i] = i % 3 == 2 ? (_i ? 16000 * (1 + unit) : 16000) : unit;
        reference.f32[i] = i % 3 == 1 ? unit + 0.5f : output.f32[i];
        candidate.f32[i] = i % 3 == 1 ? unit + 0.25f : output.f32[i];
    }
    ck_assert(!floats_win(scene_of_two_blocks(), GRIDTUNE_INOUT, 0));
}

LOOP_TEST(an_error_that_added_masks_absorb_is_seen_beside_them, 0, 2)
{
    uint64_t random = 4;
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        float mask = gt_random_unit(&random) < (_i ? 0.9 : 0.5) ? -1e4f : 0;
        reference.f32[i] = mask + 1 + (float)gt_random_unit(&random);
        candidate.f32[i] = reference.f32[i] + 0.1f;
    }
    scene *s = scene_of_two_blocks();
    ck_assert(!floats_win(s, GRIDTUNE_OUT, 0));
    assert_contains(s->log, _i ? "small elements that differ by as much as large ones"
                               : "differs in 1545 of 3000 elements");
}

/* For all but the smallest positions, half of the step is lost in the rounding. */
TEST(a_halved_step_is_seen_in_the_small_values)
{
    uint64_t random = 5;
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        output.f32[i] = i % 500 ? 500 + 500 * (float)gt_random_unit(&random) : 1;
        reference.f32[i] = output.f32[i] + 2e-4f;
        candidate.f32[i] = output.f32[i] + 1e-4f;
    }
    ck_assert(!floats_win(scene_of_two_blocks(), GRIDTUNE_INOUT, 0));
}

/* Each term is rounded to the last place of a value far larger than the update. */
TEST(terms_added_in_place_may_come_in_any_order)
{
    uint64_t random = 6;
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        float terms[64];
        output.f32[i] = 100 + 900 * (float)gt_random_unit(&random);
        reference.f32[i] = candidate.f32[i] = output.f32[i];
        float sum = 0;
        for (size_t k = 0; k < GT_COUNT(terms); k++)
            sum += terms[k] = 0.1f * (float)(gt_random_unit(&random) - 0.5);
        reference.f32[i] += sum;
        for (size_t k = GT_COUNT(terms); k > 0; k--)
            candidate.f32[i] += terms[k - 1];
    }
    scene *s = scene_of_two_blocks();
    ck_assert_msg(floats_win(s, GRIDTUNE_INOUT, 0), "%s", s->log);
}

/* Forces in a perfect lattice: beside the boundary's, they are nothing but rounding errors. */
TEST(what_the_baseline_itself_varies_by_always_passes)
{
    static planted_values other_order;
    uint64_t random = 3;
    planted_values *all[] = {&reference, &other_order, &candidate};
    for (size_t i = 0; i < PLANTED_COUNT; i++)
        for (size_t k = 0; k < GT_COUNT(all); k++)
            all[k]->f32[i] = i < 100 ? 5 : 1e-7f * (float)(gt_random_unit(&random) - 0.5);
    right_too = &other_order;
    scene *s = scene_of_two_blocks();
    ck_assert(floats_win(s, GRIDTUNE_OUT, 0));
    candidate.f32[2000] = 1e-5f;
    ck_assert(!floats_win(s, GRIDTUNE_OUT, 0));
}

/* Even elements are of any size, and one of them has cancelled. Odd ones are a field of ones. */
TEST(sums_of_any_size_may_cancel_only_if_the_baselines_do_and_hide_no_other_field)
{
    static planted_values other_order;
    uint64_t random = 7;
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        reference.f32[i] = i % 2 ? 1 : (float)pow(10, 9 * gt_random_unit(&random));
        other_order.f32[i] = i % 2 ? 1 : nextafterf(reference.f32[i], 0);
    }
    reference.f32[1000] = 1;
    other_order.f32[1000] = 1.5f;
    candidate = other_order;
    scene *s = scene_of_two_blocks();
    ck_assert(!floats_win(s, GRIDTUNE_OUT, 0));
    right_too = &other_order;
    ck_assert_msg(floats_win(s, GRIDTUNE_OUT, 0), "%s", s->log);
    candidate.f32[2001] = 1.001f;
    ck_assert(!floats_win(s, GRIDTUNE_OUT, 0));
}

/* ---- Errors that lean one way ---- */

static void put_rounded(planted_values *values, gridtune_type type, size_t index, double value)
{
    if (type == GRIDTUNE_F32) {
        values->f32[index] = (float)value;
        return;
    }
    int exponent, fraction_bits = type == GRIDTUNE_F16 ? 10 : 7;
    long units = lrint(ldexp(frexp(fabs(value), &exponent), fraction_bits + 1));
    long biased = exponent + (type == GRIDTUNE_F16 ? 13 : 125);
    uint16_t bits = (uint16_t)((value < 0) << 15 | ((biased << fraction_bits) + units));
    memcpy((char *)values + 2 * index, &bits, sizeof bits);
}

typedef enum row_kind { POSITIVE, OF_EITHER_SIGN, ALL_ALIKE } row_kind;

/* The reference adds each row forwards. The candidate adds it in four lanes, but for its end. */
static bool row_sums_win(scene *s, gridtune_type type, int columns, int dropped, row_kind kind)
{
    enum { ROWS = 256 };
    uint64_t random = 8;
    for (size_t row = 0; row < ROWS; row++) {
        float sum = 0, lanes[4] = {0};
        for (int column = 0; column < columns; column++) {
            float term = kind == ALL_ALIKE ? 0.1f : (float)gt_random_unit(&random);
            term = kind == OF_EITHER_SIGN && row % 2 ? -term : term;
            sum += term;
            lanes[column % 4] += column < columns - dropped ? term : 0;
        }
        put_rounded(&reference, type, row, sum);
        put_rounded(&candidate, type, row, (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]));
    }
    s->written = gridtune_out(&output, ROWS, type);
    return wins(s, &reference, &candidate, ROWS * gt_type_size(type));
}

static const struct lossy_case {
    gridtune_type type;
    int columns, dropped;
    row_kind kind;
} lossy_cases[] = {
    {GRIDTUNE_BF16, 255, 7, POSITIVE},  {GRIDTUNE_BF16, 255, 7, OF_EITHER_SIGN},
    {GRIDTUNE_BF16, 255, 7, ALL_ALIKE}, {GRIDTUNE_BF16, 255, 1, POSITIVE},
    {GRIDTUNE_BF16, 1023, 7, POSITIVE}, {GRIDTUNE_F16, 1023, 3, POSITIVE},
    {GRIDTUNE_F16, 4095, 3, POSITIVE},  {GRIDTUNE_F32, 32767, 3, OF_EITHER_SIGN},
};

LOOP_TEST(sums_that_drop_columns_lose_and_reordered_ones_win, 0, GT_COUNT(lossy_cases))
{
    const struct lossy_case *c = &lossy_cases[_i];
    scene *s = scene_of_two_blocks();
    ck_assert(!row_sums_win(s, c->type, c->columns, c->dropped, c->kind));
    assert_contains(s->log, "lean one way");
    ck_assert_msg(row_sums_win(s, c->type, c->columns, 0, c->kind), "%s", s->log);
}

TEST(equal_sums_may_all_be_rounded_one_way)
{
    scene *s = scene_of_two_blocks();
    ck_assert_msg(row_sums_win(s, GRIDTUNE_F32, 4096, 0, ALL_ALIKE), "%s", s->log);
    ck_assert_float_gt(fabsf(candidate.f32[0] / reference.f32[0] - 1), 2e-5f);
}

/* As a softmax's elements are, by their reordered sum. */
LOOP_TEST(every_element_may_be_scaled_by_one_rounding_error, GRIDTUNE_F16, GRIDTUNE_F32 + 1)
{
    uint64_t random = 9;
    for (size_t i = 0; i < PLANTED_COUNT; i++) {
        double value = 1 + gt_random_unit(&random);
        put_rounded(&reference, (gridtune_type)_i, i, value);
        put_rounded(&candidate, (gridtune_type)_i, i, value * (1 + 1e-5));
    }
    scene *s = scene_of_two_blocks();
    s->written = gridtune_out(&output, PLANTED_COUNT, (gridtune_type)_i);
    ck_assert_msg(wins(s, &reference, &candidate, sizeof reference.f32), "%s", s->log);
}

typedef struct body {
    int16_t id, padding;
    float position[3];
    double energy;
} body;

enum { BODIES = 100 };

static gridtune_field body_fields[3];

static gridtune_buffer bodies_at(void *data, uint64_t count, gridtune_role role)
{
    body_fields[0] = gridtune_field_of(offsetof(body, id), GRIDTUNE_I16);
    body_fields[1] = gridtune_field_of(offsetof(body, position), GRIDTUNE_F32);
    body_fields[1].count = 3;
    body_fields[2] = gridtune_field_of(offsetof(body, energy), GRIDTUNE_F64);
    body_fields[2].tolerance = 1e-3;
    return gridtune_structs(data, count, sizeof(body), role, body_fields, GT_COUNT(body_fields));
}

LOOP_TEST(each_field_has_its_own_type_and_tolerance, 0, 4)
{
    static const struct {
        body change;
        const char *complaint;
    } cases[] = {
        {{.padding = 1, .position = {1e-5f, 0, 0}, .energy = 1e6}, NULL},
        {{.id = 1}, "field 0 of buffer 0 (inout) differs in 1 of 100 elements; element 70 is 71"},
        {{.position = {0, 0, 0.01f}}, "field 1 of buffer 0 (inout) differs in 1 of 300"},
        {{.energy = 1e7}, "field 2 of buffer 0"},
    };
    static body first[BODIES], second[BODIES];
    for (int i = 0; i < BODIES; i++)
        first[i] = second[i] = (body){(int16_t)i, 0, {1, 2, 3}, 1e9};
    const body *change = &cases[_i].change;
    second[70] = (body){(int16_t)(70 + change->id),
                        change->padding,
                        {1 + change->position[0], 2, 3 + change->position[2]},
                        1e9 + change->energy};
    scene *s = scene_of_two_blocks();
    s->written = bodies_at(&output, BODIES, GRIDTUNE_INOUT);
    ck_assert_int_eq(wins(s, first, second, sizeof first), !cases[_i].complaint);
    if (cases[_i].complaint)
        assert_contains(s->log, cases[_i].complaint);
    static const char zeros[sizeof first];
    ck_assert_mem_eq(&output, zeros, sizeof zeros);
}

static void fills_rows_of_bodies(const gridtune_plan *plan)
{
    for (int i = 0; i < 50; i++) {
        body *each = (body *)&output + i / 10 * 20 + i % 10;
        *each = (body){1, 0, {1, 2, plan->block.x == BEST_BLOCK && i == 49 ? 4 : 3}, 1};
    }
}

TEST(structs_may_lie_in_pitched_rows)
{
    scene *s = scene_of_two_blocks();
    setenv("GRIDTUNE_CACHE", scratch_path("values.db"), 1);
    s->function.run = fills_rows_of_bodies;
    s->written = gridtune_pitched(bodies_at(&output, 10, GRIDTUNE_OUT), 5, 20 * sizeof(body));
    ck_assert(!wins(s, NULL, NULL, 0));
    assert_contains(s->log, "1 of 150 elements; element 149 is 4, not 3");
    /* Values are the program's data. */
    ck_assert_str_eq(cache_value("SELECT substr(reason, -20) FROM trials WHERE outcome = 'wrong'"),
                     "in 1 of 150 elements");
}

static void assert_refused(scene *s, gridtune_status status, const char *cause)
{
    assert_status(scene_tune(s), status);
    assert_contains(gridtune_last_error(), cause);
    s->written = bodies_at(&output, BODIES, GRIDTUNE_OUT);
}

TEST(bad_fields_are_named)
{
    scene *s = scene_of_two_blocks();
    scene_start(s);
    s->written = bodies_at(&output, BODIES, GRIDTUNE_OUT);
    body_fields[1].count = UINT64_MAX / 2;
    assert_refused(s, GRIDTUNE_ERROR_INVALID, "field 1 of buffer 0 ends beyond its struct");
    body_fields[2].offset = 12;
    assert_refused(s, GRIDTUNE_ERROR_INVALID, "field 2 of buffer 0 has an offset");
    body_fields[0].type = (gridtune_type)0;
    assert_refused(s, GRIDTUNE_ERROR_INVALID, "field 0 of buffer 0 has no valid type");
    body_fields[1].tolerance = NAN;
    assert_refused(s, GRIDTUNE_ERROR_INVALID, "negative or not finite");
    s->written.fields = NULL;
    assert_refused(s, GRIDTUNE_ERROR_INVALID, "gridtune_field_of");
    s->written.element_size = 0;
    assert_refused(s, GRIDTUNE_ERROR_INVALID, "needs both fields and the size");
    s->written.field_count = GRIDTUNE_MAX_FIELDS + 1;
    assert_refused(s, GRIDTUNE_ERROR_TOO_LARGE, "the limit is 64");
}
