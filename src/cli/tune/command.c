/* gridtune tune: runs a program until nothing is left to tune, and measures what it then gains. */
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/run/outlook.h"
#include "cli/run/stored.h"
#include "cli/run/summary.h"
#include "cli/shared/table.h"
#include "cli/shared/terminal.h"
#include "cli/tune/compare.h"

#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>

static const cli_option options[] = {
    {"budget", "TIME",
     "for the runs that tune, the program's own time included; "
     "5m by default, and 0 is no limit. A bare number is milliseconds",
     CLI_DURATION(cli_run_request, budget_ms, CLI_MILLISECONDS)},
    {"runs", "N", "the most runs that tune; 8 by default", CLI_FIELD(cli_run_request, most_runs),
     .least = 1, .most = 1000},
    CLI_RUN_OPTIONS,
    {0}};

const cli_syntax cli_tune_syntax = {
    "tune",
    "Usage: gridtune tune [FLAG...] -- PROGRAM [ARGUMENT...]\n"
    "Runs a CUDA program again and again, until none of its kernels is left to tune or confirm.\n"
    "Then times it plain against served, and prints the gain that it gets.\n",
    options,
    "Each run gets the same standard input, and only the first shows its standard output. It "
    "stops\n"
    "if a run fails, and Ctrl-C keeps what has been found. For MPI, use 'gridtune tune -- "
    "mpirun'.\n"};

enum { MOST_COMPARISONS = 3 };

typedef struct tuning {
    cli_runner runner;
    json_t *summary; /* of the latest run that tuned */
    gt_rivals rivals;
    cli_program_end end;
    double run_ms; /* the program's own time in the latest */
    unsigned runs;
    int status;
} tuning;

/* A rank cannot call MPI_Init a second time. */
static bool is_one_of_several_ranks(void)
{
    const char *ranks = cli_getenv("OMPI_COMM_WORLD_SIZE");
    ranks = ranks ? ranks : cli_getenv("PMI_SIZE");
    return ranks && strtol(ranks, NULL, 10) > 1;
}

static void run_once(tuning *state, double budget_ms)
{
    bool retunes = !state->runs && state->runner.asked.mode == GT_RUN_RETUNE;
    cli_once run = {retunes ? GT_RUN_RETUNE : GT_RUN_TUNE, true, .budget_ms = budget_ms,
                    .earlier = state->summary, .rivals = &state->rivals};
    cli_say("run %u", ++state->runs);
    state->status |= cli_run_once(&state->runner, &run);
    state->runner.program.is_muted = true;
    state->end = run.end;
    state->run_ms = run.program_ms;
    if (run.groups.count || !state->summary) {
        json_decref(state->summary);
        state->summary = cli_summarize_once(&state->runner, &run);
    }
    if (!run.groups.count && cli_may_go_on(&run.end))
        state->status = cli_fail(run.was_watched ? CLI_FAILED : CLI_NO_GPU,
                                 "no launch of a CUDA kernel was seen");
    gt_groups_free(&run.groups);
}

static bool goes_on(const tuning *state)
{
    return state->status == CLI_DONE && cli_may_go_on(&state->end);
}

/* What is found as the budget ends still gets a run that confirms it. */
static void tune(tuning *state)
{
    const cli_run_request *asked = &state->runner.asked;
    double budget_ms = asked->budget_ms, deadline_ms = gt_now_ms() + budget_ms;
    cli_work_left left;
    do {
        run_once(state, budget_ms > 0 ? fmax(deadline_ms - gt_now_ms(), 1e-9) : 0);
        left = cli_work_left_in(state->summary);
    } while (goes_on(state) && state->runs < asked->most_runs &&
             (left.to_confirm || (left.to_tune && (budget_ms == 0 || gt_now_ms() < deadline_ms))));
    gt_rivals_close(&state->rivals, state->runner.tuner);
    if (goes_on(state) && left.to_tune)
        cli_say("%s with %.0f%% of the time still to tune; raise --%s",
                cli_count(left.to_tune, "kernel").text, 100 * left.share_to_tune,
                state->runs < asked->most_runs ? "budget" : "runs");
}

/* After a withdrawal, the summary and the times are those of winners that are no longer served. */
static cli_comparison compare(tuning *state)
{
    cli_comparison comparison = {0};
    for (int i = 0; i < MOST_COMPARISONS && goes_on(state) && cli_has_variant(state->summary);
         i++) {
        cli_say("timing it plain against served");
        comparison =
            cli_compare(&state->runner, cli_number_in(state->summary, "launches"), state->run_ms);
        state->end = comparison.end;
        if (!comparison.withdrawn)
            break;
        cli_say("withdrew %s", cli_count(comparison.withdrawn, "winner").text);
        comparison = (cli_comparison){0};
        if (goes_on(state))
            run_once(state, 1e-9);
    }
    return comparison;
}

static void report(tuning *state, const cli_comparison *comparison)
{
    int status = state->end.status;
    json_object_set_new(state->summary, "runs", json_integer(state->runs));
    json_object_set_new(state->summary, "delivered", cli_comparison_json(comparison));
    if (comparison->process.count)
        cli_exit_status(cli_store_run(state->runner.tuner->settings.cache, state->summary));
    state->status |= cli_report_summary(&state->runner, state->summary);
    cli_print_comparison(stderr, comparison);
    if (status && state->end.has_started)
        cli_say("stopped, since the program %s %d",
                WIFEXITED(status) ? "failed with status" : "was ended by signal",
                WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    else if (cli_is_slower_served(comparison))
        cli_paragraph(stderr, CLI_BAD,
                      "Serving costs this program more than it saves, so run it as it is.");
    else if (cli_shows_no_gain(comparison))
        cli_paragraph(stderr, CLI_PLAIN, "No gain could be measured, so run it as it is.");
    else if (state->status == CLI_DONE)
        cli_print_next(&state->runner, state->summary, false);
}

int cli_tune_program(int argc, char **argv)
{
    tuning state = {
        .runner.asked = {.options = GRIDTUNE_OPTIONS_INIT, .budget_ms = 300000, .most_runs = 8}};
    int status = cli_runner_open(&state.runner, &cli_tune_syntax, argc, argv);
    if (status != CLI_CONTINUE)
        return status;
    cli_input input;
    int error = cli_input_open(state.runner.program.input = &input);
    if (!cli_may_run_trials("tune")) {
        state.status = CLI_USAGE;
    } else if (is_one_of_several_ranks()) {
        state.status = cli_fail(CLI_USAGE, "a rank cannot run its program again; use 'gridtune "
                                           "tune -- mpirun ... PROGRAM'");
    } else if (error || !state.runner.tuner->settings.cache) {
        state.status = error ? cli_fail(CLI_FAILED, "cannot keep the input: %s", strerror(error))
                             : cli_fail(CLI_USAGE, "tune needs a cache that is a file");
    } else {
        cli_say("'%s' will be run a dozen times or more, with all that it writes; Ctrl-C keeps "
                "what has been found",
                state.runner.program.words[0]);
        tune(&state);
        cli_comparison comparison = compare(&state);
        report(&state, &comparison);
    }
    json_decref(state.summary);
    cli_input_close(&input);
    cli_runner_close(&state.runner);
    return state.end.status ? cli_end_like(&state.end) : state.status;
}
