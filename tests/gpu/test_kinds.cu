// gridtune run on the kernels of tests/sources/kernel_kinds.cu.
#include "support/testing.h"

#include <cuda_runtime.h>
#include <iterator>
#include <jansson.h>

#define PROGRAM build_path("tests/kernel_kinds")
#define run_in(mode, ...)                                                                          \
    run_gridtune("run", "--mode", mode, "--summary", scratch_path("summary.json"), "--", PROGRAM,  \
                 __VA_ARGS__)

static json_t *kernels()
{
    return json_object_get(json_load_file(scratch_path("summary.json"), 0, NULL), "kernels");
}

// Returns what the program prints, after checking that variants change none of it.
static const char *assert_served(const char *kind)
{
    program_run plain = run_program(PROGRAM, kind, (char *)NULL);
    assert_contains(plain.out, "cudaSuccess");
    program_run tuning = run_in("tune", kind);
    ck_assert_str_eq(tuning.out, plain.out);
    ck_assert_str_eq(run_in("cached", kind).out, plain.out);
    json_t *kernel = json_array_get(kernels(), 0);
    ck_assert_msg(json_number_value(json_object_get(kernel, "served")) >= 8, "%s%s", tuning.err,
                  json_dumps(kernel, 0));
    return plain.out;
}

static const char *const kinds[] = {"chained",  "cooperative", "from_constants",
                                    "textured", "clustered",   "overlapping"};

// The last two need sm_90.
LOOP_TEST(each_kind_is_tuned_and_served_with_the_same_results, 0, std::size(kinds))
{
    cudaDeviceProp device;
    ck_assert(cudaGetDeviceProperties(&device, 0) == cudaSuccess);
    if (_i < 4 || device.major >= 9)
        assert_served(kinds[_i]);
}

TEST(printf_and_assert_give_the_same_text_and_error)
{
    assert_contains(assert_served("prints"), "item ");
    program_run plain = run_program(PROGRAM, "asserts", (char *)NULL),
                served = run_in("cached", "asserts");
    assert_contains(served.out, "cudaErrorAssert");
    assert_contains(served.err, "Assertion `INDEX != forbidden` failed");
    assert_contains(served.err,
                    format_text("%.*s", (int)(strstr(plain.err, "block:") - plain.err), plain.err));
}

TEST(a_kernel_that_waits_for_other_work_is_left_alone)
{
    program_run run = run_in("tune", "needs_the_host");
    assert_contains(run.out, "cudaSuccess");
    assert_contains(run.err, "replayed alone it did not end");
}
