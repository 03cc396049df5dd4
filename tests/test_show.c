/* gridtune show and prune, and the selection that they share with export and report. */
#include "support/stored.h"

#include "cli/shared/listing.h"
#include "store/stamp.h"

#include <pty.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Of the program's build that lies there now, or of an earlier one. */
static void stamp_winner(gt_winner_record *winner, bool is_current)
{
    gt_stamp now = gt_stamp_of_file(build_path("bin/gridtune"));
    winner->family = "_Z5saxpyv";
    winner->stamp = format_text("%s%s", is_current ? "" : "1", now.text);
}

/* On the A100: saxpy at two sizes, one of them under an old fingerprint with a fault, and a fresh
 * reduce with a fault. On an A10: saxpy under the old fingerprint, which there is the latest. */
static void store_fleet(void)
{
    gt_winner_record winner = sample_winner("saxpy", 1024);
    stamp_winner(&winner, false);
    store(winner);
    store_fault(sample_fault("saxpy"));
    winner.identity.device = "Test GPU A10, sm_86, 72 SMs, 22 GiB";
    store(winner);
    winner = sample_winner("saxpy", 65536);
    stamp_winner(&winner, true);
    winner.identity.fingerprint = "version:2";
    winner.tuned_at = time(NULL) - 3 * 86400;
    store(winner);
    winner = sample_winner("reduce", 4096);
    winner.tuned_at = time(NULL);
    store(winner);
    store_fault(sample_fault("reduce"));
}

TEST(an_empty_cache_shows_nothing_and_is_not_created)
{
    program_run run = run_gridtune("show");
    assert_exit(run, 0);
    ck_assert_str_eq(run.out, "");
    assert_contains(run.err, "no winners");
    ck_assert_str_eq(run_gridtune("show", "--json").out, "[]\n");
    ck_assert_int_eq(run_gridtune("prune", "--all").status, 0);
    ck_assert_int_eq(run_gridtune("export").status, 0);
    ck_assert(!file_exists(cache_path()));
}

TEST(show_lists_winners_and_faults)
{
    store_fleet();
    program_run run = run_gridtune("show");
    assert_exit(run, 0);
    assert_contains(run.out, SAMPLE_DEVICE "\n");
    assert_contains(run.out, "saxpy    1024  125.0 us     4.00x  2023-11-14  "
                             "block_size_x=128,y_split=2  (superseded)\n");
    assert_contains(run.out, "reduce  2023-11-14  block_size_x=64,y_split=4  an illegal address\n");

    json_t *winners = json_output(run_gridtune("show", "--json"));
    ck_assert_uint_eq(json_array_size(winners), 4);
    json_t *first = json_array_get(winners, 0);
    ck_assert_str_eq(json_string_value(json_object_get(first, "kernel")), "saxpy");
    ck_assert_double_eq(json_number_value(json_object_get(first, "speedup")), 4);
    ck_assert_double_eq(json_number_value(json_object_get(first, "cold_speedup")), 1.25);
    assert_contains(run_gridtune("show", "saxpy").out,
                    "in a cold L2  1.25x: 500.0 us against 625.0 us\n");
    ck_assert(json_is_false(json_object_get(first, "superseded")));
    ck_assert_ptr_null(json_object_get(first, "trials"));
    ck_assert_uint_eq(json_array_size(json_output(run_gridtune("show", "--faults", "--json"))), 2);
}

TEST(a_kernel_shows_every_trial_and_a_chart)
{
    store(sample_winner("it's", 4096));
    program_run run = run_gridtune("show", "it's");
    assert_exit(run, 0);
    assert_contains(
        run.out,
        "  125.0 us    1.0%       12    40     16        50%  block_size_x=128,y_split=2  winner\n"
        "  300.0 us    3.0%        3    40      0       100%  block_size_x=512,y_split=1  occ");
    assert_contains(run.out, "block_size_x=64,y_split=2  wrong: element 7 differs\n");
    assert_contains(run.out, "block_size_x=512,y_split=4  illegal: too many registers\n");
    assert_contains(run.out, "  Speed: block_size_x across, y_split down\n"
                             "  1 ·    ·    ▂▂▂▂B▃▃▃▃O\n"
                             "  2 x    ▇▇▇▇W·    ·    \n"
                             "  4 ·    ·    ·    x    \n"
                             "    64   128  256  512\n");
    assert_contains(run.out, "tried 4 of 11 legal candidates");
    assert_contains(run.out, "GRIDTUNE_PIN='it'\\''s:block_size_x=128,y_split=2'\n");

    json_t *winner = json_array_get(json_output(run_gridtune("show", "it's", "--json")), 0);
    ck_assert_uint_eq(json_array_size(json_object_get(winner, "trials")), 5);
}

TEST(the_chart_of_a_large_space_stays_small)
{
    gt_winner_record winner = sample_winner("large", 1);
    give_trials(&winner, 20000);
    FILE *file = fopen(scratch_path("chart"), "w");
    assert_ok(cli_print_chart(file, &winner));
    fclose(file);
    const char *chart = read_file(scratch_path("chart"), NULL);
    assert_contains(chart, "tile down; the best over variant, y_split, neighbouring tile\n");
    int lines = 0;
    for (; *chart; chart++)
        lines += *chart == '\n';
    ck_assert_int_eq(lines, 24 + 4);
}

static bool chart_has_colour(void)
{
    int master, slave;
    ck_assert_int_eq(openpty(&master, &slave, NULL, NULL, NULL), 0);
    FILE *terminal = fdopen(slave, "w");
    gt_winner_record winner = sample_winner("saxpy", 1);
    assert_ok(cli_print_chart(terminal, &winner));
    fclose(terminal);
    bool coloured = false;
    for (char byte; read(master, &byte, 1) == 1;)
        coloured |= byte == '\033';
    close(master);
    return coloured;
}

TEST(a_terminal_gets_colour_unless_refused)
{
    unsetenv("NO_COLOR");
    ck_assert(chart_has_colour());
    setenv("NO_COLOR", "1", 1);
    ck_assert(!chart_has_colour());
}

TEST(stored_text_cannot_steer_the_terminal)
{
    gt_fault_record fault = sample_fault("csi\xc2\x9b");
    fault.reason = "\033[2J\a\nnext";
    store_fault(fault);
    program_run run = run_gridtune("show");
    assert_contains(run.out, "csi\\xc2\\x9b ");
    assert_contains(run.out, "\\x1b[2J\\x07 next\n");
    run = run_gridtune("show", "other");
    assert_contains(run.err, "csi\\xc2\\x9b\n");
}

TEST(a_mistake_gets_the_choices)
{
    store_fleet();
    const struct {
        program_run run;
        const char *message;
    } cases[] = {
        {run_gridtune("show", "saxpi"), "the choices are saxpy, reduce"},
        {run_gridtune("export", "saxpy", "reduze"), "no kernel 'reduze'"},
        {run_gridtune("show", "--device", "H100"), "40 GiB; Test GPU A10,"},
        {run_gridtune("show", "saxpy", "--size", "4K"), "the choices are 1024, 65536"},
        {run_gridtune("show", "--jsn"), "--json"},
        {run_gridtune("import"), "needs a file"},
        {run_gridtune("report"), "-o FILE.html"},
        {run_gridtune("prune"), "needs a condition"},
        {run_gridtune("prune", "--dry-run"), "needs a condition"},
        {run_gridtune("prune", "--kernel", ""), "cannot be empty"},
        {run_gridtune("prune", "--all", "--cache", ""), "cannot be empty"},
        {run_gridtune("prune", "--older-than", "-1"), "90d"},
        {run_gridtune("prune", "--older-than", "3months"), "90d"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        assert_exit(cases[i].run, 2);
        assert_contains(cases[i].run.err, cases[i].message);
    }
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 4);
}

static const struct {
    const char *flags[2];
    size_t winners, faults; /* that go */
} prunes[] = {
    {{"saxpy"}, 3, 1},
    {{"--kernel=saxpy", "--kernel=reduce"}, 4, 2},
    {{"--kernel=sax"}, 0, 0},
    {{"--device=a10"}, 1, 0},
    {{"--device=sm_80", "saxpy"}, 2, 1},
    {{"--size=64K"}, 1, 0},
    {{"--older-than=4d"}, 2, 2},
    {{"--older-than=71h"}, 3, 2},
    {{"--older-than=2"}, 3, 2},
    {{"--superseded"}, 1, 1},
    {{"--superseded", "--size=1024"}, 1, 0},
    {{"--faults"}, 0, 2},
    {{"--faults", "reduce"}, 0, 1},
    {{"--impossible"}, 0, 0},
    {{"--all"}, 4, 2},
};

LOOP_TEST(prune_removes_what_its_dry_run_names, 0, GT_COUNT(prunes))
{
    store_fleet();
    const char *const *flags = prunes[_i].flags;
    size_t winners = prunes[_i].winners, faults = prunes[_i].faults;
    file_bytes before = remember_file(cache_path());
    json_t *counts = json_output(run_gridtune("prune", "--dry-run", "--json", flags[0], flags[1]));
    ck_assert_int_eq(json_integer_value(json_object_get(counts, "winners")), winners);
    ck_assert_int_eq(json_integer_value(json_object_get(counts, "faults")), faults);
    assert_unchanged(before);

    program_run run = run_gridtune("prune", flags[0], flags[1]);
    assert_exit(run, 0);
    assert_contains(run.out, format_text("Removed %zu winner", winners));
    const gt_contents *left = load_all(cache_path());
    ck_assert_uint_eq(left->winner_count, 4 - winners);
    ck_assert_uint_eq(left->fault_count, 2 - faults);
    ck_assert_str_eq(run_sql(cache_path(), "SELECT count(*) FROM trials"),
                     format_text("%zu", 5 * left->winner_count));
}

TEST(the_current_build_supersedes_whatever_the_clock_said_and_the_file_shrinks)
{
    gt_winner_record old = sample_winner("saxpy", 8192), new = sample_winner("saxpy", 4096);
    give_trials(&old, 5000);
    new.identity.fingerprint = "0000000000000000";
    stamp_winner(&old, false);
    stamp_winner(&new, true);
    store(new);
    store(old);
    size_t size = remember_file(cache_path()).size;
    ck_assert_int_eq(run_gridtune("prune", "--superseded").status, 0);
    ck_assert_str_eq(run_sql(cache_path(), "SELECT group_concat(extent_x) FROM winners"), "4096");
    ck_assert_uint_lt(remember_file(cache_path()).size, size / 4);
}

TEST(impossible_rows_earn_a_warning_and_can_be_pruned)
{
    store_fleet();
    run_sql(cache_path(), "UPDATE winners SET time_ms = -1 WHERE id < 3;"
                          "UPDATE faults SET config = '' WHERE id = 1");
    program_run run = run_gridtune("show", "--json");
    ck_assert_uint_eq(json_array_size(json_output(run)), 2);
    assert_contains(run.err, "left out 3 rows");
    ck_assert_str_eq(run_gridtune("prune", "--impossible").out,
                     "Removed 0 winners and 0 faults, and 3 impossible rows\n");
    run = run_gridtune("show", "--json");
    ck_assert_uint_eq(json_array_size(json_output(run)), 2);
    ck_assert_str_eq(run.err, "");
}

TEST(a_terminal_ends_with_the_winners)
{
    store_fleet();
    int master, slave;
    ck_assert_int_eq(openpty(&master, &slave, NULL, NULL, NULL), 0);
    setenv("NO_COLOR", "1", 1);
    pid_t child = fork();
    if (child == 0) {
        dup2(slave, STDOUT_FILENO);
        execl(build_path("bin/gridtune"), "gridtune", "show", "saxpy", (char *)NULL);
        _exit(1);
    }
    close(slave);
    static char text[1 << 16];
    for (size_t length = 0; length + 1 < sizeof text && read(master, text + length, 1) == 1;)
        length++;
    close(master);
    waitpid(child, NULL, 0);
    const char *first_winner = strstr(text, "to pin it"), *reason = sample_fault("saxpy").reason;
    ck_assert_ptr_nonnull(first_winner);
    static const char rejection[] = "element 7 differs";
    assert_contains(text, rejection);
    assert_contains(text, reason);
    ck_assert(!strstr(first_winner, rejection) && !strstr(first_winner, reason));
}

TEST(the_sizes_on_offer_can_be_typed)
{
    gt_winner_record winner = sample_winner("saxpy", 8192);
    winner.keys[0] = 2048;
    store(winner);
    program_run run = run_gridtune("show", "--size", "77");
    assert_contains(run.err, "the choices are 8192\n");
}
