// The examples, as a user runs them.
#include "support/testing.h"

#include <string>

static program_run run_example(const char *name)
{
    program_run run = run_program(build_path(format_text("examples/%s", name)), (char *)NULL);
    assert_exit(run, 0);
    ck_assert_str_eq(run.err, "");
    return run;
}

// The rest of the line that `marker` is in.
static std::string after(const char *text, const char *marker)
{
    assert_contains(text, marker);
    const char *start = strstr(text, marker) + strlen(marker);
    return std::string(start, strcspn(start, "\n"));
}

TEST(a_second_process_serves_what_the_first_tuned)
{
    assert_contains(run_example("production").out, "baseline block_size_x=256");
    std::string winner = after(run_example("tune_once").out, "tuned ");
    ck_assert(after(run_example("tune_once").out, "cached ") == winner);
    ck_assert(after(run_example("production").out, "exact ") == winner);
}

TEST(the_cpp_examples_get_right_answers)
{
    assert_contains(run_example("tune_once_cpp").out, "tuned");
    assert_contains(run_example("solver").out, "relative residual");
}

TEST(the_next_start_serves_the_online_winner)
{
    program_run first = run_example("lennard_jones");
    assert_contains(first.out, "first step: baseline");
    ck_assert(after(run_example("lennard_jones").out, "first step: exact ") ==
              after(first.out, "last step: exact "));
}
