/* gridtune report, in headless Chromium. report_probe.js does the pointing. */
#include "store/runs.h"
#include "support/stored.h"

#define HOSTILE "</script><!--<img src=x onerror=window.injected=1>&amp;\"'@D"

static const char *write_report(void)
{
    program_run run = run_gridtune("report", "-o", scratch_path("report.html"));
    assert_exit(run, 0);
    return read_file(scratch_path("report.html"), NULL);
}

/* What the probe saw. */
static const char *browse(const char *page)
{
    static const char launch[] =
        "for name in chromium chromium-browser google-chrome; do"
        "  command -v $name >/dev/null && exec $name \"$@\"; "
        "done; echo 'Chromium is not installed; run make setup' >&2; exit 1";
    const char *probe = read_file(source_path("tests/report_probe.js"), NULL);
    const char *path =
        write_scratch("probed.html", format_text("%s<script>%s</script>", page, probe));
    program_run run = run_program("sh", "-c", launch, "sh", "--headless", "--no-sandbox",
                                  "--disable-gpu", "--disable-background-networking",
                                  "--disable-component-update", "--window-size=1280,900",
                                  format_text("--user-data-dir=%s", scratch_path("profile")),
                                  "--dump-dom", format_text("file://%s", path), NULL);
    assert_exit(run, 0);
    const char *failure = strstr(run.out, "\nprobe failed");
    ck_assert_msg(!failure, "%.900s", failure);
    assert_contains(run.out, "\nnot a number: false\n");
    assert_contains(run.out, "\nrequests: 0\n");
    return run.out;
}

static void store_shapes(void)
{
    gt_winner_record winner = sample_winner("map", 4096);
    gt_trial_record trials[5];
    winner.trials = memcpy(trials, winner.trials, sizeof trials);
    trials[2].compared = true;
    store(winner);

    static const gt_trial_record curve[] = {
        {.config = "block_size_x=64", GT_TRIAL_MEASURED, "", 2, 0, 1, 8, 0, 0.5},
        {.config = "block_size_x=100", GT_TRIAL_MEASURED, "", 3, 0, 1, 8, 0, 1}};
    winner = sample_winner("curve", 4096);
    winner.axes = "block_size_x=32,64,128";
    winner.config = curve[0].config;
    winner.baseline_config = curve[1].config; /* outside the axes */
    winner.occupancy_config = "";
    winner.trials = curve;
    winner.trial_count = GT_COUNT(curve);
    store(winner);

    winner = sample_winner("large", 4096);
    give_trials(&winner, 2 * 32 * 8 * 10);
    store(winner);

    winner = sample_winner("no trials", 4096);
    winner.kind = GT_DERIVED;
    winner.code[GT_SPECIALISED].contract = "n=4096";
    winner.trial_count = 0;
    winner.time_ms = winner.baseline_ms = 0;
    store(winner);
}

static void store_hostile(void)
{
    static const gt_trial_record trials[] = {
        {.config = "__proto__=<i>,<img/src>=1", GT_TRIAL_MEASURED, "", 1, 0, 1, 8, 0, 1},
        {.config = "__proto__=constructor,<img/src>=2", GT_TRIAL_WRONG, HOSTILE, 0, 0, 0, 8, 0, 1}};
    gt_winner_record winner = sample_winner(HOSTILE, 1);
    winner.identity = (gt_identity){HOSTILE, HOSTILE, HOSTILE, HOSTILE, HOSTILE};
    winner.config = winner.baseline_config = trials[0].config;
    winner.occupancy_config = winner.axes = "";
    winner.trials = trials;
    winner.trial_count = GT_COUNT(trials);
    store(winner);
    gt_fault_record fault = {winner.identity, trials[1].config, HOSTILE, 0};
    store_fault(fault);
}

TEST(the_page_draws_every_shape_of_space_and_answers_the_pointer)
{
    static const char *const expected[] = {
        "summary: 5 winners on 2 devices, 4.00× as fast",
        "first: winners\n",
        "| map 4,096 125.0 µs 4.00× 2.40× block_size_x=128,y_split=2 |",
        "map winner: 125.0 µs · Winner block_size_x=128, y_split=2 1.00× the best time",
        "12 samples, spread 1.0% occupancy 50%, 40 registers, 16 local bytes\n",
        "map baseline: 500.0 µs · Baseline block_size_x=256, y_split=1 4.00× the best",
        "map occupancy: 300.0 µs · Occupancy API block_size_x=512, y_split=1",
        "map rejected: Rejected: wrong block_size_x=64, y_split=2 element 7 differs\n",
        "map untried: Untried block_size_x=128, y_split=1\n",
        "map counts: 3,2\n",
        "0 local bytes Not compared with the baseline, so it may be wrong\n",
        "map uncompared: 1,1\n",
        "2 rejected · 1 not compared",
        "curve uncompared: 0\n",
        "no trialsderived",
        "scatter winner: 125.0 µs · Winner",
        "scatter baseline: 500.0 µs · Baseline",
        "scatter occupancy: 300.0 µs · Occupancy API",
        "curve winner: 2.00 ms · Winner block_size_x=64",
        "curve baseline: 3.00 ms · Baseline block_size_x=100",
        "curve untried: Untried block_size_x=32\n",
        "large at first: 2,640\n",
        " 8 tried here, 0 rejected",
        "large sliced: 2,512\n",
        "variant=v0, block_size_x=32, y_split=1, tile=3 ",
        "lightness rises: true\n",
    };
    store_shapes();
    store_hostile();
    const char *seen = browse(write_report());
    for (size_t i = 0; i < GT_COUNT(expected); i++)
        assert_contains(seen, expected[i]);

    assert_contains(seen, "hostile title: " HOSTILE "\n");
    assert_contains(seen,
                    "hostile tip: Rejected: wrong __proto__=constructor, <img/src>=2 " HOSTILE);
    assert_contains(seen, "hostile fault: " HOSTILE "\n");
    assert_contains(seen, "injected: 0 elements, undefined\n");
}

TEST(a_run_shows_where_the_time_goes_and_what_became_of_it)
{
    static const char run[] =
        "{\"program\": \"./solve\", \"device\": \"GPU\", \"before_ms\": 100, \"after_ms\": 70, "
        "\"gain\": 1.43,"
        " \"delivered\": {\"process\": {\"gain\": 1.2, \"doubt\": 0.01}}, \"kernels\": ["
        "{\"symbol\": \"_Z5relaxPf\", \"launches\": 10, \"before_ms\": 60, \"after_ms\": 30, "
        "\"gain\": 2,"
        " \"config\": \"code=reshaped,coarsen_x=2,block_size_x=128\", \"confirmed\": true, "
        "\"headroom\": 1.25},"
        "{\"symbol\": \"<img src=x onerror=window.injected=1>\", \"launches\": 5, \"before_ms\": "
        "40,"
        " \"after_ms\": 40, \"reason\": \"has no PTX\"}]}";
    assert_ok(gt_cache_put_run(cache_path(), "./solve", "GPU", run));
    const char *seen = browse(write_report());
    assert_contains(seen, "100.0 ms as written, 70.00 ms tuned: 1.43×");
    assert_contains(seen, "plain against served: 1.20× ± 0.01");
    assert_contains(seen, "60% Runs a faster variant 40% Left alone: has no PTX");
    assert_contains(seen, "relax 60% 10 60.00 ms 30.00 ms 2.00× ≤ 1.25× 128 threads, 2 items each");
    assert_contains(seen,
                    "<img src=x onerror=window.injected=1> 40% 5 40.00 ms 40.00 ms – has no PTX");
}

TEST(every_recorded_winner_is_drawn)
{
    ck_assert_int_eq(run_gridtune("import", source_path("data/winners.json")).status, 0);
    size_t count = load_all(cache_path())->winner_count;
    const char *expected = format_text("scatters: %zu,%zu,%zu\n", count, count, count);
    const char *seen = browse(write_report());
    assert_contains(seen, expected);
}

TEST(an_empty_cache_gives_a_page_that_says_so)
{
    const char *seen = browse(write_report());
    assert_contains(seen, "summary: The cache has no winners");
    ck_assert(!file_exists(cache_path()));
}

TEST(the_page_does_not_overwrite_the_cache_and_a_failed_write_is_an_error)
{
    store(sample_winner("saxpy", 4096));
    file_bytes before = remember_file(cache_path());
    program_run run = run_gridtune("report", "-o", scratch_path("./cache.db"));
    assert_exit(run, 2);
    assert_unchanged(before);
    run = run_gridtune("report", "-o", scratch_path("missing/report.html"));
    assert_exit(run, 1);
    assert_contains(run.err, "missing/report.html");
    ck_assert_str_eq(run_gridtune("report", "-o", "-").out, write_report());
}
