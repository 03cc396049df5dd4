/* How gridtune run and tune search, with real processes on the scripted driver. */
#include "under_run.h"

static const char *config_after(program_run run)
{
    return cli_text_in(kernel_after(run), "config");
}

/* A search of the whole grid makes hundreds. */
TEST(a_long_launch_is_ranked_on_a_part_of_its_grid_and_its_winner_serves_the_whole)
{
    set_up();
    setenv("SCALE_WIDE", write_scratch("launches", ""), 1);
    assert_contains(config_after(run_with(PROGRAM, "wide", "once")), "block_size_x=64");
    ck_assert_uint_le(strlen(read_file(scratch_path("launches"), NULL)), 50);
    ck_assert_str_eq(cache_value("SELECT round(baseline_ms) FROM winners"), "500.0");
    assert_output(run_gridtune("run", "--mode", "cached", PROGRAM, "wide", "once"), "1 variants");
}

/* It reads and writes 16,000 bytes in 1 ms. */
LOOP_TEST(a_search_ends_at_once_if_the_original_is_at_the_memory_s_limit, 0, 2)
{
    set_up();
    setenv("SCALE_MEMORY_KHZ", _i ? "35000" : "38000", 1);
    const json_t *kernel = kernel_after(run_with(PROGRAM));
    ck_assert_int_eq(strstr(cli_text_in(kernel, "reason"), "at the memory's limit") != NULL, _i);
    ck_assert_int_eq(*cli_text_in(kernel, "config") == '\0', _i);
    ck_assert_str_eq(cache_value("SELECT state FROM winners"), "final");
}

TEST(a_winner_that_loses_on_the_costliest_launch_gives_way_to_that_launch_s)
{
    set_up();
    assert_contains(config_after(run_with(PROGRAM, "fifths")), "block_size_x=64");
    setenv("SCALE_FIFTHS", "1", 1);
    assert_contains(config_after(run_with("--mode", "retune", PROGRAM, "fifths")),
                    "block_size_x=128");
    ck_assert(
        json_is_true(json_object_get(kernel_after(run_with(PROGRAM, "fifths")), "confirmed")));
}

LOOP_TEST(the_program_s_own_launches_settle_a_close_race, 0, 2)
{
    set_up();
    setenv("SCALE_CLOSE", "1", 1);
    program_run run = run_gridtune("tune", "--summary", scratch_path("summary.json"), PROGRAM,
                                   _i ? "favours-128" : "all");
    assert_contains(config_after(run), _i ? "block_size_x=128" : "block_size_x=64");
    assert_contains(run.err, "run 3");
    ck_assert_str_eq(cache_value("SELECT round(confirmed_gain) FROM winners"), _i ? "6.0" : "5.0");
}

TEST(a_race_that_is_not_run_leaves_the_confirmed_winner)
{
    set_up();
    setenv("SCALE_CLOSE", "1", 1);
    assert_exit(run_gridtune("tune", "--runs", "2", PROGRAM, "favours-128"), 0);
    assert_contains(cache_value("SELECT config FROM winners WHERE confirmed_gain > 0"),
                    "block_size_x=64");
}

TEST(several_kernels_are_made_ready_together_and_each_gets_its_own_winner)
{
    set_up();
    kernel_after(run_with("--", "sh", "-c", "$0 && $0 small && $0 tiny && $0 wide",
                          build_path("tests/scale_program")));
    ck_assert_str_eq(cache_value("SELECT count(*) FROM winners WHERE state = 'final'"), "4");
}

TEST(a_cooperative_launch_gets_a_variant_that_keeps_it_as_it_is)
{
    set_up();
    assert_contains(config_after(run_with(PROGRAM, "cooperative")), "code=same_block");
    assert_output(run_cached("cooperative"), "40 variants");
}

TEST(no_variant_of_such_a_launch_keeps_fewer_blocks_resident)
{
    set_up();
    setenv("SCALE_REGISTERS", "1", 1);
    ck_assert_str_eq(config_after(run_with(PROGRAM, "cooperative")), "");
    assert_contains(run_gridtune("export").out, "fewer blocks resident");
}

TEST(a_kernel_that_does_not_end_alone_is_left_alone)
{
    set_up();
    setenv("SCALE_WAITS_IN_VAIN", "1", 1);
    const json_t *kernel = kernel_after(run_with(PROGRAM, "cooperative"));
    assert_contains(cli_text_in(kernel, "reason"), "replayed alone it did not end");
    ck_assert_str_eq(cli_text_in(shape_of(kernel), "outlook"), "given up");
}

LOOP_TEST(a_noisy_search_names_its_cause_and_gets_one_more_run, 0, 2)
{
    set_up();
    setenv(_i ? "SCALE_CROWDED" : "SCALE_NOISY", "1", 1);
    const json_t *kernel = kernel_after(run_with(PROGRAM));
    assert_contains(cli_text_in(kernel, "reason"), _i ? "other work" : "differed too much");
    ck_assert_str_eq(cli_text_in(shape_of(kernel), "outlook"), "tune");
    ck_assert_str_eq(cli_text_in(shape_of(kernel_after(run_with(PROGRAM))), "outlook"), "given up");
    unsetenv(_i ? "SCALE_CROWDED" : "SCALE_NOISY");
    assert_contains(config_after(run_with(PROGRAM)), "block_size_x=64");
}
