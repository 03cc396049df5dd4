/* What people read and type: labels, winners, tables, durations and mistyped words. */
#include "support/testing.h"

#include "base/text.h"
#include "cli/shared/labels.h"
#include "cli/shared/table.h"
#include "cli/shared/words.h"

#include <math.h>
#include <stdlib.h>

static gt_heap heap;

#define KOKKOS(functor)                                                                            \
    "_ZN6Kokkos4Impl33cuda_parallel_launch_local_memoryINS0_11ParallelForI" functor                \
    "NS_4CudaEEEEEvT_"

TEST(a_label_starts_with_what_the_program_wrote)
{
    static const char *const cases[][2] = {
        {"saxpy", "saxpy"},
        {"a declared <name>, (as it is)", "a declared <name>, (as it is)"},
        {"_ZN6solver5relaxIdLi26EEEvPT_", "solver::relax<double, 26>"},
        {"_ZN3cub6detail8for_each13static_kernelIlN6thrust7wrapperI5DriftEEEEvT_T0_",
         "Drift in for_each"},
        {KOKKOS("Z4mainEUliE0_"), "main::lambda#2 in ParallelFor"},
        {KOKKOS("NS0_8ViewFillIiEE"), "ViewFill"},
        {"_ZN6clover6launchIZ9ideal_gasiEUliiE_EEvT_", "ideal_gas::lambda#1 in launch"},
        {"_ZN8__main__3mixB2v1B8cw51cXTLEi", "__main__::mix"}};
    for (size_t i = 0; i < GT_COUNT(cases); i++)
        ck_assert_str_eq(cli_label(&heap, cases[i][0]), cases[i][1]);
}

LOOP_TEST(labels_differ_and_fit, 24, 57)
{
    const char *symbols[] = {KOKKOS("NS0_8ViewFillIiEE"),
                             KOKKOS("NS0_8ViewFillIlEE"),
                             "_Z1kPf",
                             "_Z1kPd",
                             "_ZN12_GLOBAL__N_11kEPf",
                             KOKKOS("Z47update_the_halo_of_the_left_tile_with_a_messagevEUliE_"),
                             KOKKOS("Z47update_the_halo_of_the_left_tile_with_a_messagevEUliE0_"),
                             KOKKOS("Z47update_the_halo_of_the_last_tile_with_a_messagevEUliE0_"),
                             "_Z1kPd"};
    size_t count = GT_COUNT(symbols);
    cli_label_all(&heap, symbols, count, _i);
    for (size_t i = 0; i < count - 1; i++) {
        ck_assert_uint_le(strlen(symbols[i]), _i);
        for (size_t other = 0; other < i; other++)
            ck_assert_str_ne(symbols[i], symbols[other]);
    }
    ck_assert_str_eq(symbols[1], "ViewFill [long]");
    ck_assert_str_eq(symbols[3], symbols[count - 1]);
    assert_contains(symbols[5], "lambda#1");
}

TEST(a_winner_is_said_in_words)
{
    static const char *const cases[][2] = {
        {"code=reshaped,constants=1,coarsen_x=2,coarsen_y=1,min_blocks=0,block_size_x=128,grid_"
         "multiple=0",
         "128 threads, 2 items each, sizes compiled in"},
        {"code=looped,block_size_x=32,block_size_y=4,grid_multiple=8",
         "32x4 threads, in a loop of 8 blocks an SM"},
        {"code=same_block,min_blocks=6,block_size_x=256",
         "256 threads as before, registers for 6 blocks an SM"},
        {"code=original,block_size_x=256", "the original"}};
    for (size_t i = 0; i < GT_COUNT(cases); i++)
        ck_assert_str_eq(cli_variant_words(cases[i][0], false).text, cases[i][1]);
}

static const char *table_in(const char *columns)
{
    setenv("COLUMNS", columns, 1);
    FILE *file = fopen(scratch_path("table"), "we");
    ck_assert_ptr_nonnull(file);
    cli_table table = {.alignment = "lrl"};
    cli_heading(&table, (const char *[]){"kernel", "time", "why"});
    cli_heading(&table, (const char *[]){"k", "1", "one two three four five six seven"});
    cli_table_print(&table, file);
    fclose(file);
    return read_file(scratch_path("table"), NULL);
}

TEST(a_table_wraps_its_last_column)
{
    assert_contains(table_in(""), "  k          1  one two three four five six seven\n");
    assert_contains(table_in("40"), "1  one two three four five\n                six seven\n");
    assert_contains(table_in("30"), "1\n      one two three four five\n      six seven\n");
}

TEST(durations_take_units)
{
    static const struct {
        const char *text;
        double ms;
    } cases[] = {{"250", 500},  {"1e3", 2000},   {"250ms", 250}, {"10s", 1e4},
                 {"1.5m", 9e4}, {"2 min", 12e4}, {"1H", 36e5}};
    for (size_t i = 0; i < GT_COUNT(cases); i++)
        ck_assert_double_eq(gt_duration_ms(cases[i].text, 2), cases[i].ms);
    static const char *const wrong[] = {"", "s", "-1s", "inf", "0x1d", "10 parsecs", "1e999"};
    for (size_t i = 0; i < GT_COUNT(wrong); i++)
        ck_assert_msg(isnan(gt_duration_ms(wrong[i], 1)), "%s", wrong[i]);
    assert_exit(run_gridtune("run", "--budget", "10s", "--", "true"), 0);
    assert_contains(run_gridtune("run", "--budget", "soon", "--", "true").err,
                    "such as 500ms, 10s");
}

TEST(a_mistyped_word_gets_the_nearest)
{
    assert_contains(run_gridtune("tnue").err, "did you mean 'tune'?");
    assert_contains(run_gridtune("help", "inpsect").err, "did you mean 'inspect'?");
    assert_contains(run_gridtune("run", "--budgte=3", "true").err, "did you mean --budget?");
    assert_contains(run_gridtune("xyzzy").err, "the commands are tune, run");
    ck_assert_str_eq(run_gridtune("help", "run").out, run_gridtune("run", "--help").out);
}
