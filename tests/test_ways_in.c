/* Programs that would find the driver past `gridtune run`: they are served, or told why not. */
#include "under_run.h"

#include "run/rpath.h"

static const char *const programs[] = {"tests/scale_rpath", "tests/scale_library"};

#ifdef __SANITIZE_ADDRESS__
LOOP_TEST(nothing_is_preloaded_into_a_program_that_would_refuse_it, 0, GT_COUNT(programs))
{
    set_up();
    program_run run = run_gridtune("run", "--mode", "cached", build_path(programs[_i]));
    assert_output(run, "0 variants");
    assert_contains(run.err, "link it with -Wl,--enable-new-dtags");
}
#elif !defined(__SANITIZE_THREAD__)
LOOP_TEST(a_program_with_the_driver_in_its_rpath_is_served, 0, GT_COUNT(programs))
{
    const char *program = build_path(programs[_i]);
    set_up();
    ck_assert_double_eq(cli_number_in(kernel_after(run_with(program)), "launches"), 40);
    program_run run = run_gridtune("run", "--mode", "cached", program);
    assert_output(run, "40 variants");
    ck_assert_str_eq(run.err, "");

    ck_assert_int_eq(symlink(program, scratch_path("on-the-path")), 0);
    assert_output(run_gridtune("run", "--mode", "cached", "timeout", "60", "on-the-path"),
                  "40 variants");
}

/* Each stays for long enough to be seen, as a program that starts CUDA does. */
LOOP_TEST(a_process_that_gets_past_is_named_with_the_cause, 0, 3)
{
    static const char *const cases[][2] = {
        {"LD_PRELOAD=$0/libcublas_scale.so", "libcublas_scale.so leads straight to the driver"},
        {"LD_PRELOAD=$0/driver/libcuda.so.1", "by its path"},
        {"LD_PRELOAD=libcuda.so.1 LD_LIBRARY_PATH=$0/driver:$LD_LIBRARY_PATH",
         "with another LD_LIBRARY_PATH"}};
    set_up();
    program_run run =
        run_gridtune("run", "--mode", "cached", "sh", "-c",
                     format_text("%s sleep 2; exit 3", cases[_i][0]), build_path("tests"));
    assert_exit(run, 3);
    assert_contains(run.err, "the program was not followed");
    assert_contains(run.err, cases[_i][1]);
}
#endif

TEST(a_program_keeps_a_driver_of_its_own)
{
    set_up();
    assert_exit(run_program("cp", "-r", build_path("tests/driver"), build_path(programs[0]),
                            scratch_path(""), NULL),
                0);
    program_run run = run_gridtune("run", "--mode", "cached", scratch_path("scale_rpath"));
    assert_output(run, "0 variants");
    assert_contains(run.err, "the DT_RPATH of");
    assert_contains(run.err, "put that folder first in LD_LIBRARY_PATH");

    setenv("LD_LIBRARY_PATH", scratch_path("driver"), 1);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    ck_assert_ptr_nonnull(kernel_after(run_with(scratch_path("scale_rpath"))));
#endif
}

TEST(other_programs_get_nothing_preloaded_and_no_message)
{
    set_up();
    unsetenv("LD_PRELOAD");
    unsetenv("PYTHONPATH");
    program_run run = run_gridtune("run", "--mode", "cached", "sh", "-c",
                                   "sleep 0.2; echo \"[$LD_PRELOAD$PYTHONPATH]\"",
                                   build_path("tests/scale_program"));
    ck_assert_str_eq(run.out, "[]\n");
    ck_assert_str_eq(run.err, "");
}

LOOP_TEST(inside_ncu_or_around_it_the_program_runs_as_it_is, 0, 2)
{
    set_up();
    kernel_after(run_with(PROGRAM));
    ck_assert_int_eq(symlink(build_path("tests/scale_program"), scratch_path("ncu")), 0);
    if (_i)
        setenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR", ".", 1);
    program_run run = run_gridtune("run", _i ? build_path("tests/scale_program") : "ncu");
    assert_output(run, "0 variants");
    assert_contains(run.err, "ncu takes the driver's calls itself");
}

TEST(a_word_may_name_anything)
{
    const char *cut = scratch_path("cut"), *pipe = scratch_path("pipe");
    assert_exit(run_program("cp", build_path(programs[0]), cut, NULL), 0);
    ck_assert_int_eq(truncate(cut, 5000), 0);
    ck_assert_int_eq(mkfifo(pipe, 0700), 0);
    const char *words[] = {cut, pipe, scratch_path(""), "", format_text("%9000d", 1), NULL, NULL};
    gt_heap heap = {0};
    ck_assert_ptr_null(gt_rpath_in_command(&heap, (char **)words).driver);
    words[5] = build_path(programs[1]);
    assert_contains(gt_rpath_in_command(&heap, (char **)words).file, "libcublas_scale.so");
    gt_heap_free(&heap);
}
