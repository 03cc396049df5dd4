/* What the loop concludes from candidates that fault or are wrong. */
#include "stand_in/scene.h"

static cudaError_t always_faults(const gridtune_plan *plan)
{
    (void)plan;
    return cudaErrorMisalignedAddress;
}

static double quick_ms(const gridtune_plan *plan)
{
    return bowl_ms(plan) / 8;
}

/* Starts the program until a tune ends well. Returns how often it had to restart. */
static int restarts_until_tuned(scene *s)
{
    int restarts = -1;
    do {
        ck_assert_int_lt(++restarts, 10);
        fake.faulted = false;
        scene_start(s);
    } while (scene_tune(s) == GRIDTUNE_ERROR_DEVICE_FAULT);
    return restarts;
}

static scene *scene_with_a_misaligned_variant(void)
{
    static fake_kernel misaligned, sound;
    static gridtune_variant variants[3];
    scene *s = scene_new();
    misaligned = sound = s->function;
    misaligned.outcome = always_faults;
    sound.time_ms = quick_ms;
    variants[0] = gridtune_variant_of("plain", fake_function(&s->function));
    variants[1] = gridtune_variant_of("misaligned", fake_function(&misaligned));
    variants[2] = gridtune_variant_of("sound", fake_function(&sound));
    s->desc.function = (gridtune_function){0};
    s->desc.variants = variants;
    s->desc.variant_count = 3;
    return s;
}

LOOP_TEST(a_variant_that_faults_does_not_ban_a_sound_one, 0, 6)
{
    scene *s = scene_with_a_misaligned_variant();
    s->options.seed = (uint64_t)_i;
    s->options.effort = _i % 2 ? GRIDTUNE_EFFORT_EXHAUSTIVE : GRIDTUNE_EFFORT_DEFAULT;
    ck_assert_int_le(restarts_until_tuned(s), 2);
    ck_assert_str_eq(cache_value("SELECT config FROM winners"), "variant=sound,block_size_x=96");
    ck_assert_str_eq(
        cache_value("SELECT count(*) FROM faults WHERE config NOT LIKE '%misaligned%'"), "0");
}

static cudaError_t best_faults(const gridtune_plan *plan)
{
    return plan->block.x == BEST_BLOCK ? cudaErrorIllegalAddress : cudaSuccess;
}

TEST(a_search_narrowed_by_faults_is_repeated_once_they_are_pruned)
{
    scene *s = scene_new();
    s->function.outcome = best_faults;
    ck_assert_int_eq(restarts_until_tuned(s), 1);
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_CACHED);
    ck_assert_uint_eq(s->result.config.block[0], 128);

    s->function.outcome = NULL;
    assert_exit(run_gridtune("prune", "--faults"), 0);
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_TUNED);
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
}

/* As a sum in another order might, the fastest block gives the baseline's bits and the rest do not.
 */
static void matches_by_chance(const gridtune_plan *plan)
{
    run_doubling(plan);
    if (plan->block.x != 256 && plan->block.x != BEST_BLOCK)
        ARG(plan, 2, float *)[3] = nextafterf(ARG(plan, 2, float *)[3], INFINITY);
}

LOOP_TEST(bitwise_keeps_the_baseline_shape_once_another_changes_the_bits, GRIDTUNE_EFFORT_DEFAULT,
          GRIDTUNE_EFFORT_EXHAUSTIVE + 1)
{
    scene *s = scene_new();
    s->function.run = matches_by_chance;
    s->desc.flags = GRIDTUNE_BITWISE;
    s->options.effort = (gridtune_effort)_i;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], 256);
    assert_contains(cache_value("SELECT reason FROM trials WHERE config = 'block_size_x=96'"),
                    "only by chance");
}

static void rounds_otherwise(const gridtune_plan *plan)
{
    run_doubling(plan);
    ARG(plan, 2, float *)[3] = nextafterf(ARG(plan, 2, float *)[3], INFINITY);
}

TEST(bitwise_does_not_blame_the_shape_for_a_variant_that_rounds_otherwise)
{
    scene *s = scene_new();
    fake_kernel fused = s->function;
    fused.run = rounds_otherwise;
    fused.time_ms = quick_ms;
    gridtune_variant variants[] = {gridtune_variant_of("plain", fake_function(&s->function)),
                                   gridtune_variant_of("fused", fake_function(&fused))};
    s->desc.function = (gridtune_function){0};
    s->desc.variants = variants;
    s->desc.variant_count = 2;
    s->desc.flags = GRIDTUNE_BITWISE;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_str_eq(cache_value("SELECT config FROM winners"), "variant=plain,block_size_x=96");
}

static void sums_for_each_block(const gridtune_plan *plan)
{
    for (unsigned block = 0; block < plan->grid.x; block++) {
        float sum = 1;
        for (size_t i = 0; i < plan->block.x && block * plan->block.x + i < SCENE_ITEMS; i++)
            sum += ARG(plan, 1, float *)[block * plan->block.x + i];
        ARG(plan, 2, float *)[block] = sum;
    }
}

TEST(partial_sums_get_advice_that_can_help)
{
    scene *s = scene_new();
    s->function.run = sums_for_each_block;
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], 256);
    assert_contains(s->log, "one value for each block");
    ck_assert_ptr_null(strstr(s->log, "min_threads"));
}
