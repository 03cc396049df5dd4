/* The check that goes on while a variant is served, and what it decides: when to return to the
 * original, and when to tune. */
#include "scale_program.h"

#include "support/stored.h"

/* With the GPU a launch behind, no sample is dropped because this process was held up. */
enum { LAG = 2 };

static double (*original_ms)(unsigned factor), (*variant_ms)(unsigned factor);

static double scripted_ms(const gridtune_plan *plan)
{
    const scale_kernel *script = plan->function;
    return (script->is_variant ? variant_ms : original_ms)(*(unsigned *)plan->args[1]);
}

static const fake_kernel *load_scripted(const void *image, const char *symbol)
{
    fake_kernel *loaded = (fake_kernel *)load_scale(image, symbol);
    loaded->time_ms = scripted_ms;
    return loaded;
}

/* The worker finds 1 ms for the original, and 0.4 ms for the variant of any factor. */
static void serve_with(double (*original)(unsigned), double (*variant)(unsigned))
{
    set_up(false);
    fake.load = load_scripted;
    fake.lag = LAG;
    program.kernel->time_ms = scripted_ms;
    program.kernel->ptx = SCALE_PTX("");
    original_ms = original;
    variant_ms = variant;
    ck_assert_ptr_nonnull(launch());
    program.scene->options.mode = GRIDTUNE_MODE_CACHED;
    scene_start(program.scene);
}

/* The scripted time of these launches and their events, over that of the original alone. */
static double share_of_plain(unsigned launches, unsigned (*factor_at)(unsigned step))
{
    double began_ms = fake_clock_ms, plain_ms = 0;
    for (unsigned step = 0; step < launches; step++) {
        program.factor = factor_at(step);
        plain_ms += original_ms(program.factor);
        if (!try_launch(NULL, program.args))
            fake_clock_ms += original_ms(program.factor);
        fake_synchronize();
    }
    return (fake_clock_ms - began_ms) / plain_ms;
}

static double one_ms(unsigned factor)
{
    (void)factor;
    return 1;
}

static double as_tuned(unsigned factor)
{
    return 0.4 * one_ms(factor);
}

static unsigned counting(unsigned step)
{
    return step;
}

static unsigned cycling(unsigned step)
{
    return step % 5;
}

static unsigned in_phases(unsigned step)
{
    return step / 500;
}

LOOP_TEST(checking_costs_under_half_a_percent, 0, 2)
{
    serve_with(one_ms, as_tuned);
    double share = share_of_plain(20000, _i ? counting : cycling);
    ck_assert_double_gt(share, 0.4 * 1.001);
    ck_assert_double_lt(share, 0.4 * 1.005);
    ck_assert_int_eq(program.scene->warnings, 0);
    scene_close(program.scene);
    ck_assert_int_eq(fake.live_events, 0);
}

static double costly_fifth(unsigned factor)
{
    return factor % 5 == 4 ? 10 : 1;
}

static double far_costlier_fifth(unsigned factor)
{
    return factor % 5 == 4 ? 30 : 0.4;
}

LOOP_TEST(a_loss_on_every_fifth_launch_brings_the_original_back_and_writes_nothing, 0, 2)
{
    serve_with(costly_fifth, far_costlier_fifth);
    file_bytes before = remember_file(cache_file());
    ck_assert_double_lt(share_of_plain(2000, _i ? counting : cycling), 1.05);
    ck_assert_int_eq(program.scene->warnings, 1);
    assert_contains(program.scene->log, "the original runs from now on");
    ck_assert_ptr_null(launch());
    scene_close(program.scene);
    assert_unchanged(before);
}

static double falling(unsigned factor)
{
    return factor < 2 ? 1 : 0.3;
}

/* The variant's own time never changes, so only launches of the original can show this. */
TEST(a_later_phase_in_which_the_original_is_faster_is_noticed)
{
    serve_with(falling, as_tuned);
    ck_assert_double_lt(share_of_plain(10000, in_phases), 1);
    ck_assert_int_eq(logged("the original runs from now on"), 1);
}

static double cheap_or_not(unsigned factor)
{
    return factor % 5 == 4 ? 50 : 1;
}

static double nine_tenths(unsigned factor)
{
    return 0.9 * cheap_or_not(factor);
}

TEST(launches_of_unequal_cost_are_compared_with_their_like)
{
    serve_with(cheap_or_not, nine_tenths);
    ck_assert_double_lt(share_of_plain(20000, cycling), 0.905);
    ck_assert_int_eq(program.scene->warnings, 0);
}

TEST(a_size_is_tuned_once_its_launches_have_taken_as_long_as_a_tune)
{
    set_up(false);
    program.scene->options.budget_ms = 0;
    scene_start(program.scene);
    for (program.n = 3000; program.n > 10; program.n /= 2)
        ck_assert_ptr_null(launch());
    ck_assert_int_eq(fake.copies, 0);
    program.n = SCALE_ITEMS;
    int launches = 0;
    while (!launch())
        ck_assert_int_lt(++launches, 420);
    ck_assert_int_gt(launches, 390);

    scene_start(program.scene);
    ck_assert_ptr_nonnull(launch());
}

TEST(a_nearby_size_gets_the_general_variant_until_it_has_its_own)
{
    set_up(false);
    ck_assert(launch()->has_factor);
    program.scene->options.budget_ms = 0;
    scene_start(program.scene);
    fake.lag = LAG;
    program.n = 700;
    ck_assert_ptr_null(launch());
    program.n = 1000;
    ck_assert(!launch()->has_factor);
    int variants = 0;
    for (int i = 0; i < 100; i++)
        variants += launch() != NULL;
    ck_assert_int_eq(variants, 97); /* the rest check it at once */
    ck_assert_int_eq(logged("derived in"), 0);
    for (int i = 0; i < 2000; i++)
        launch();
    ck_assert_int_eq(logged("derived in"), 1);
}
