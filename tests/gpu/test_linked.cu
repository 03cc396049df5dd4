// A program built with -rdc, whose kernels use functions and variables of another file.
#include "support/testing.h"

#include <cstdlib>
#include <initializer_list>
#include <jansson.h>

#define STEPS "1000"

TEST(gridtune_run_serves_variants_that_give_the_same_bits)
{
    const char *program = build_path("tests/linked"), *path = scratch_path("summary.json");
    program_run plain = run_program(program, STEPS, NULL);
    assert_exit(plain, 0);
    for (const char *mode : {"tune", "cached"}) {
        program_run run = run_gridtune("run", "--mode", mode, "--effort", "quick", "--summary",
                                       path, "--", program, STEPS);
        assert_exit(run, 0);
        ck_assert_str_eq(run.out, plain.out);
    }
    json_t *kernels = json_object_get(json_load_file(path, 0, NULL), "kernels");
    ck_assert_uint_eq(json_array_size(kernels), 3);
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        json_t *kernel = json_array_get(kernels, i);
        ck_assert_msg(json_number_value(json_object_get(kernel, "served")) > 500, "%s",
                      json_dumps(kernel, 0));
    }
}

TEST(a_one_line_launch_derives_from_it)
{
    program_run plain = run_program(build_path("tests/linked"), STEPS, NULL);
    setenv("GRIDTUNE_BUDGET_MS", "500", 1);
    setenv("GRIDTUNE_LOG", "info", 1);
    program_run run = run_program(build_path("tests/linked_with_gridtune"), STEPS, NULL);
    assert_exit(run, 0);
    ck_assert_str_eq(run.out, plain.out);
    for (const char *kernel : {"alone", "across", "waves"})
        assert_contains(run.err, format_text("%s: derived in", kernel));
}
