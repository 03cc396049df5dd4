/* What gridtune sweep does before it needs a GPU, and without one. */
#include "support/testing.h"

#include "base/error.h"

#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static program_run sweep_without_gpu(const char *a, const char *b, const char *c)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    return run_gridtune("sweep", a, b, c);
}

static const struct {
    const char *args[3];
    const char *message;
} wrong_usages[] = {
    {{"saxpi"}, "no built-in kernel 'saxpi'; give a FILE.cu or any of allpairs, ljforce"},
    {{"--colour"}, "its flags are --size, --effort"},
    {{"--size"}, "--size needs a value"},
    {{"--size", "big"}, "4096, 1e6, 64K or 1920x1080"},
    {{"--size", "64,"}, "'' is not a size"},
    {{"allpairs", "--size", "64,1e6"}, "allpairs takes at most 262144 bodies, not 1000000"},
    {{"allpairs", "--size", "1Kx1K"}, "not 1048576"},
    {{"stencil", "--size", "1e6"}, "not 1000000x1000000"},
    {{"stencil", "--size", "4x4x4"}, "one or two sides"},
    {{"--effort", "most"}, "quick, default, exhaustive"},
    {{"--budget", "-1"}, "--budget takes a duration"},
    {{"--seed", "x"}, "--seed takes a whole number"},
    {{"--cache", ""}, "--cache cannot be empty"},
    {{"--record", "all.json"}, "one kernel and one size"},
    {{"saxpy", "--record=x.json", "--size=1,2"}, "one kernel and one size"},
    {{"saxpy", "--record-format", "t4"}, "--record-format goes with --record"},
    {{"saxpy", "--record-format", "csv"}, "kernel-tuner, t4"},
    {{"saxpy", "--budgett", "0.5"}, "did you mean --budget?"},
    {{"saxpy", "--samples", "4"}, "--samples goes with --record"},
    {{"saxpy", "--record=x.json", "--samples=0"}, "from 1 to 1000"},
    {{"--cache", "value.cu", "saxpi"}, "no built-in kernel 'saxpi'"},
};

LOOP_TEST(wrong_usage_comes_before_the_missing_gpu, 0, GT_COUNT(wrong_usages))
{
    const char *const *args = wrong_usages[_i].args;
    program_run run = sweep_without_gpu(args[0], args[1], args[2]);
    assert_exit(run, 2);
    assert_contains(run.err, wrong_usages[_i].message);
    ck_assert_str_eq(run.out, "");
}

TEST(the_environment_is_checked_too)
{
    setenv("GRIDTUNE_MODE", "cached", 1);
    program_run run = sweep_without_gpu("saxpy", "--record", scratch_path("saxpy.json"));
    assert_exit(run, 2);
    assert_contains(run.err, "GRIDTUNE_MODE forbids");

    setenv("GRIDTUNE_MODE", "fast", 1);
    run = sweep_without_gpu("saxpy", NULL, NULL);
    assert_exit(run, 2);
    assert_contains(run.err, "GRIDTUNE_MODE");
}

TEST(a_recording_never_replaces_the_cache)
{
    const char *cache = write_scratch("winners.db", "the winners");
    ck_assert_int_eq(symlink(cache, scratch_path("link.json")), 0);
    setenv("GRIDTUNE_CACHE", cache, 1);
    program_run run = sweep_without_gpu("saxpy", "--record", scratch_path("link.json"));
    assert_exit(run, 2);
    assert_contains(run.err, "link.json' is the cache itself");

    run = sweep_without_gpu("saxpy", "--record=new.db", "--cache=new.db");
    assert_exit(run, 2);
    assert_contains(run.err, "'new.db' is the cache itself");
}

TEST(a_flag_beats_the_environment)
{
    setenv("GRIDTUNE_EFFORT", "nonsense", 1);
    program_run run = sweep_without_gpu("saxpy", NULL, NULL);
    assert_exit(run, 2);
    run = sweep_without_gpu("saxpy", "--effort", "quick");
    assert_exit(run, 3);
}

TEST(without_a_gpu_it_says_why_and_stores_nothing)
{
    program_run run = sweep_without_gpu("--json", "--cache", scratch_path("new.db"));
    assert_exit(run, 3);
    assert_contains(run.err, "no usable GPU: ");
    ck_assert_str_eq(strchr(run.err, '\n'), "\n");
    ck_assert_str_eq(run.out, "");
    ck_assert_int_ne(access(scratch_path("new.db"), F_OK), 0);
}

TEST(help_and_the_list_need_no_gpu)
{
    program_run run = sweep_without_gpu("--help", NULL, NULL);
    assert_exit(run, 0);
    assert_contains(run.out, "--record FILE");

    run = sweep_without_gpu("--list", NULL, NULL);
    assert_exit(run, 0);
    assert_contains(run.out, "adi_y_double 1536x1536 cells");

    run = sweep_without_gpu("--list", "--json", NULL);
    json_t *list = json_loads(run.out, 0, NULL);
    const char *name;
    int size;
    ck_assert_uint_eq(json_array_size(list), 14);
    ck_assert_int_eq(json_unpack(list, "[{ss s[i!]}]", "kernel", &name, "size", &size), 0);
    ck_assert_str_eq(name, "allpairs");
    ck_assert_int_eq(size, 16384);
    json_decref(list);
}

TEST(any_source_file_gets_the_file_sweep)
{
    static const char *const names[] = {"mine.cu", "k.cuh", "K.CU", "k.cpp", "k.cu.in", "dir/k"};
    for (size_t i = 0; i < GT_COUNT(names); i++) {
        program_run run = sweep_without_gpu("--json", names[i], "--help");
        assert_exit(run, 0);
        assert_contains(run.out, "--kernel");
    }
}
