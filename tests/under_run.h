/* Runs sources/scale_program.c under gridtune, on the scripted driver. */
#ifndef GT_TESTS_UNDER_RUN_H
#define GT_TESTS_UNDER_RUN_H

#include "stand_in/scene.h"

#include "cli/run/summary.h"
#include "scripts/scale.h"

/* The arguments are flags of run, then "--", and then what scale_program is told. */
#define PROGRAM "--", build_path("tests/scale_program")
#define run_with(...) run_gridtune("run", "--summary", scratch_path("summary.json"), __VA_ARGS__)
#define run_script(script)                                                                         \
    run_program("sh", "-c", script, build_path("bin/gridtune"), build_path("tests/scale_program"), \
                NULL)

/* Without ptxas the driver is given PTX, in which the script can see what was compiled in. */
static inline void set_up(void)
{
    setenv("LD_LIBRARY_PATH", build_path("tests/driver"), 1);
    setenv("STAND_IN_SCRIPT", build_path("tests/scripts/scale.so"), 1);
    mkdir(scratch_path("tmp"), 0700);
    setenv("TMPDIR", scratch_path("tmp"), 1);
    chmod(write_scratch("ptxas", "#!/bin/sh\nexit 127\n"), 0700);
    setenv("PATH", format_text("%s:%s", scratch_path(""), getenv("PATH")), 1);
}

static inline void assert_nothing_is_left(void)
{
    ck_assert_str_eq(run_program("ls", "-A", scratch_path("tmp"), NULL).out, "");
}

/* The summary's first kernel, after a run that succeeded. */
static inline const json_t *kernel_after(program_run run)
{
    static json_t *summary;
    assert_exit(run, 0);
    assert_nothing_is_left();
    json_decref(summary);
    summary = json_load_file(scratch_path("summary.json"), 0, NULL);
    ck_assert_ptr_nonnull(json_object_get(summary, "kernels"));
    return json_array_get(json_object_get(summary, "kernels"), 0);
}

static inline void assert_output(program_run run, const char *start)
{
    assert_exit(run, 0);
    ck_assert_msg(strncmp(run.out, start, strlen(start)) == 0, "%s%s", run.out, run.err);
}

static inline program_run run_cached(const char *word)
{
    return run_gridtune("run", "--mode", "cached", PROGRAM, word);
}

/* The first block and size bucket of a kernel. */
static inline const json_t *shape_of(const json_t *kernel)
{
    return json_array_get(json_object_get(kernel, "shapes"), 0);
}

#endif
