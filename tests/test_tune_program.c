/* gridtune tune, with real processes on the scripted driver. */
#include "cli/tune/compare.h"
#include "under_run.h"

#define tune_with(...) run_gridtune("tune", "--summary", scratch_path("summary.json"), __VA_ARGS__)

/* The script has the program as $0, and gets a line in $LOG for each time that it is run. */
static program_run tune_script(const char *script)
{
    setenv("LOG", scratch_path("log"), 1);
    return tune_with("--", "sh", "-c", format_text("echo >>\"$LOG\"; %s", script),
                     build_path("tests/scale_program"));
}

static size_t runs_made(void)
{
    return strlen(read_file(scratch_path("log"), NULL));
}

static double figure(const char *part, const char *name)
{
    json_t *summary = json_load_file(scratch_path("summary.json"), 0, NULL);
    double value = cli_number_in(
        part ? json_object_get(json_object_get(summary, "delivered"), part) : summary, name);
    json_decref(summary);
    return value;
}

TEST(one_command_tunes_confirms_and_measures)
{
    set_up();
    program_run run = tune_script("$0");
    ck_assert(json_is_true(json_object_get(kernel_after(run), "confirmed")));
    ck_assert_str_eq(run.out, "0 variants, 0 specialised, 0 stalls\n");
    ck_assert_ptr_eq(strstr(run.err, "gridtune: 'sh' will be run a dozen times"), run.err);
    assert_contains(run.err, "whole process");
    ck_assert_double_eq(figure(NULL, "runs"), 2);
    ck_assert_double_eq_tol(figure("kernels", "plain_ms"), 40, 0.5);
    ck_assert_double_eq_tol(figure("kernels", "gain"), 5, 0.1);
    ck_assert_double_eq((double)runs_made(),
                        2 + 2 * (figure("process", "rounds") + figure("kernels", "rounds")));
    assert_output(run_cached("all"), "40 variants");
}

LOOP_TEST(a_kernel_that_is_launched_once_is_judged_over_several_runs, 0, 2)
{
    set_up();
    const json_t *kernel = kernel_after(tune_with(PROGRAM, "once", _i ? "slow" : "fast"));
    ck_assert_int_eq(strncmp(cli_text_in(kernel, "reason"), "withdrawn: 0.83x", 16) == 0, _i);
    ck_assert_str_eq(cache_value("SELECT round(confirmed_gain) FROM winners"), _i ? "0.0" : "5.0");
    assert_output(run_cached("once"), _i ? "0 variants" : "1 variants");
}

TEST(what_cannot_be_tuned_is_given_up)
{
    set_up();
    program_run run = tune_script("$0 zeros");
    assert_contains(cli_text_in(kernel_after(run), "reason"), "only zeros");
    assert_contains(run.err, "No kernel has a faster variant");
    ck_assert_uint_eq(runs_made(), 2);
    ck_assert_double_eq(figure("process", "rounds"), 0);
}

TEST(a_kernel_that_is_given_up_keeps_its_reason_while_others_get_more_runs)
{
    set_up();
    program_run run = tune_script("$0 && $0 zeros small once");
    assert_exit(run, 0);
    ck_assert_double_ge(figure(NULL, "runs"), 2);
    const char *summary = read_file(scratch_path("summary.json"), NULL);
    assert_contains(summary, "given up");
    assert_contains(summary, "only zeros");
}

TEST(it_keeps_to_its_limits_and_names_the_flag)
{
    set_up();
    assert_contains(tune_with("--runs", "1", PROGRAM, "zeros").err, "raise --runs");
    assert_contains(tune_with("--budget", "1e-9", PROGRAM).err, "raise --budget");
    ck_assert_double_eq(figure(NULL, "runs"), 1);
}

LOOP_TEST(each_run_gets_the_same_input, 0, 3)
{
    static const char *const ways[] = {"seq 100000 >$LOG.in; $0 tune sh -c \"$CHECK\" $1 <$LOG.in",
                                       "seq 100000 | $0 tune sh -c \"$CHECK\" $1",
                                       "yes | $0 tune sh -c 'read l && [ $l = y ] && $0' $1"};
    set_up();
    setenv("LOG", scratch_path("log"), 1);
    setenv("CHECK", "[ \"$(cksum)\" = \"$(seq 100000 | cksum)\" ] && $0", 1);
    program_run run = run_script(ways[_i]);
    assert_exit(run, 0);
    assert_contains(run.err, "whole process");
}

TEST(an_input_that_never_comes_holds_nothing_up)
{
    set_up();
    setenv("FIFO", scratch_path("fifo"), 1);
    assert_exit(run_script("mkfifo $FIFO; exec 3<>$FIFO; $0 tune --budget 1e-9 $1 <$FIFO"), 0);
}

LOOP_TEST(it_stops_at_a_run_that_fails_or_is_interrupted_and_keeps_what_it_has, 0, 4)
{
    size_t last = _i % 2 ? 5 : 2;
    set_up();
    signal(SIGINT, SIG_DFL);
    program_run run =
        tune_script(format_text("$0; [ $(wc -l <\"$LOG\") != %zu ] || %s", last,
                                _i / 2 ? "{ kill -INT $PPID; kill -INT $$; }" : "exit 7"));
    assert_exit(run, _i / 2 ? 128 + SIGINT : 7);
    assert_contains(run.err, "stopped, since the program");
    ck_assert_uint_eq(runs_made(), last);
    assert_nothing_is_left();
    assert_output(run_cached("all"), "40 variants");
}

TEST(what_it_cannot_do_is_refused_with_the_cause)
{
    set_up();
    assert_exit(run_gridtune("tune"), 2);
    assert_exit(run_gridtune("tune", scratch_path("missing")), 127);
    program_run run = tune_script("true");
    assert_exit(run, 1);
    assert_contains(run.err, "no launch of a CUDA kernel");
    assert_contains(tune_with("--cache", ":memory:", PROGRAM).err, "needs a cache");
    setenv("OMPI_COMM_WORLD_SIZE", "2", 1);
    assert_contains(tune_script("$0").err, "gridtune tune -- mpirun");
    ck_assert_uint_eq(runs_made(), 1);
}

static gt_pairs pairs_of(double gain, double scatter)
{
    gt_pairs pairs = {0};
    for (int i = 0; i < 6; i++)
        gt_pairs_add(&pairs, gain * (1 + (i % 2 ? scatter : -scatter)), 1, 1);
    return pairs;
}

TEST(serving_is_advised_only_for_a_gain_beyond_doubt)
{
    cli_comparison slower = {pairs_of(0.96, 0.001), pairs_of(1.5, 0.001), .withdrawn = 0};
    cli_comparison doubtful = {pairs_of(1.01, 0.1), pairs_of(1.01, 0.1), .withdrawn = 0};
    cli_comparison faster = {pairs_of(0.99, 0.1), pairs_of(1.2, 0.01), .withdrawn = 0};
    ck_assert(cli_is_slower_served(&slower));
    ck_assert(cli_shows_no_gain(&doubtful) && !cli_is_slower_served(&doubtful));
    ck_assert(!cli_shows_no_gain(&faster) && !cli_is_slower_served(&faster));
}
