/* gridtune run and the environment, and what it says and keeps of a run. */
#include "under_run.h"

#include <stdlib.h>

TEST(the_mode_comes_from_the_variable_unless_a_flag_gives_it)
{
    set_up();
    setenv("GRIDTUNE_MODE", "cached", 1);
    ck_assert_ptr_null(strstr(run_gridtune("run", PROGRAM).err, "tuning"));
    ck_assert_str_ne(cli_text_in(kernel_after(run_with("--mode", "tune", PROGRAM)), "config"), "");
    assert_output(run_gridtune("run", PROGRAM), "40 variants");
    assert_contains(run_gridtune("tune", PROGRAM).err, "this GRIDTUNE_MODE forbids");
    setenv("GRIDTUNE_MODE", "off", 1);
    program_run run = run_gridtune("run", PROGRAM);
    assert_output(run, "0 variants");
    ck_assert_str_eq(run.err, "");
    assert_output(run_cached(NULL), "40 variants");
    setenv("GRIDTUNE_MODE", "survey", 1);
    assert_exit(run_gridtune("run", PROGRAM), 2);
}

TEST(strict_fails_a_cached_run_whose_size_was_not_tuned)
{
    set_up();
    setenv("GRIDTUNE_STRICT", "1", 1);
    program_run run = run_cached(NULL);
    assert_exit(run, 1);
    assert_contains(run.err, "scale: no winner is cached for 16 blocks of 256 threads");
    kernel_after(run_with(PROGRAM));
    run = run_cached(NULL);
    assert_exit(run, 0);
    ck_assert_str_eq(run.err, "");
    run = run_cached("small");
    assert_exit(run, 1);
    assert_contains(run.out, "0 variants");
}

TEST(the_variable_budget_is_for_each_search_and_its_flag_beats_it)
{
    set_up();
    setenv("GRIDTUNE_BUDGET_MS", "1us", 1);
    ck_assert_str_eq(cli_text_in(kernel_after(run_with(PROGRAM)), "config"), "");
    ck_assert_str_ne(
        cli_text_in(kernel_after(run_with("--kernel-budget", "1m", PROGRAM)), "config"), "");
}

TEST(a_required_cache_that_cannot_be_read_stops_the_run)
{
    set_up();
    setenv("GRIDTUNE_CACHE", write_scratch("notes.txt", "This is no cache, but a page of text.\n"),
           1);
    assert_output(run_cached(NULL), "0 variants");
    setenv("GRIDTUNE_REQUIRE_CACHE", "1", 1);
    program_run run = run_cached(NULL);
    assert_exit(run, 1);
    ck_assert_str_eq(run.out, "");
}

TEST(the_summary_has_words_and_ends_with_the_next_command)
{
    set_up();
    program_run run = run_with(PROGRAM);
    ck_assert_str_eq(cli_text_in(kernel_after(run), "winner"),
                     "64 threads, in a loop, sizes compiled in");
    assert_contains(run.err, "64 threads, in a loop, sizes compiled in\n");
    assert_contains(run.err, "\nNext: gridtune tune -- /");
    assert_contains(run_with(PROGRAM).err, "\nNext: gridtune run --mode cached -- /");
    const char *shown = run_gridtune("show", "scale").out;
    ck_assert_ptr_null(strstr(shown, "code="));
    ck_assert_str_eq(cache_value("SELECT group_concat(DISTINCT registers) FROM trials"), "24");
}

TEST(scripts_are_filed_apart_without_their_arguments)
{
    set_up();
    const char *text = format_text("exec %s\n", build_path("tests/scale_program"));
    assert_exit(run_gridtune("run", "--", "sh", write_scratch("one.sh", text), "hunter2"), 0);
    assert_exit(run_gridtune("run", "--", "sh", write_scratch("two.sh", text), "--key=hunter2"), 0);
    const char *runs = run_gridtune("show", "--runs", "--json").out;
    assert_contains(runs, format_text("\"sh %s\"", scratch_path("one.sh")));
    assert_contains(runs, format_text("\"sh %s\"", scratch_path("two.sh")));
    ck_assert_ptr_null(strstr(runs, "hunter2"));
}
