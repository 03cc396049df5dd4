/* gridtune run: watches a program, serves it stored variants, and tunes its launches afterwards. */
#include "cli/commands.h"
#include "cli/run/once.h"
#include "cli/run/outlook.h"

static const cli_option options[] = {
    {"mode", "MODE",
     "tune (the default) serves what is known and tunes the rest; cached only serves; survey only "
     "ranks kernels by time; retune tunes everything again",
     CLI_FIELD(cli_run_request, mode), .words = &cli_run_mode_names},
    {"budget", "MS", "for all capturing and tuning together; 60000 by default, and 0 is no limit",
     CLI_FIELD(cli_run_request, options.budget_ms), .most = 1e12},
    {"keep", "FOLDER", "keep the captures there, for 'gridtune sweep'",
     CLI_FIELD(cli_run_request, keep)},
    CLI_RUN_OPTIONS,
    {0}};

const cli_syntax cli_run_syntax = {
    "run",
    "Usage: gridtune run [FLAG...] -- PROGRAM [ARGUMENT...]\n"
    "Runs a CUDA program as it is, with the variants of its kernels that the cache holds. Once it\n"
    "has ended, tunes copies of its launches, and prints where the time went and what was "
    "gained.\n",
    options, "The program keeps its input, output, signals and exit status.\n"};

static const char *const why_none_was_served[] = {
    [GT_NO_WINNER_BY_NAME] = "the cache has none for the program's kernels, or they were launched "
                             "too few times to pay for loading one",
    [GT_NO_WINNER_FOR_CODE] = "the cache's are for another build of the program, or another GPU",
    [GT_NO_WINNER_FOR_SIZE] = "the cache has none for these blocks, at sizes near these",
    [GT_WINNER_NOT_LOADED] = "none was loaded, as the launches were too few to pay for that or the "
                             "GPU was never idle",
    [GT_WINNER_UNSUITED] = "the cache's have other arguments or grids compiled in",
    [GT_SERVED] = NULL};

static int report(cli_runner *runner, cli_once *run)
{
    json_t *summary = cli_summarize_once(runner, run);
    int status = cli_report_summary(runner, summary);
    if (!run->groups.count && run->has_rows && run->was_watched)
        cli_say("no launch of a CUDA kernel was seen");
    else if (run->mode == GT_RUN_CACHED && why_none_was_served[run->nearness])
        cli_say("no variant was served: %s", why_none_was_served[run->nearness]);
    else if (run->groups.count && gt_run_tunes(run->mode))
        cli_print_outlook(stderr, summary);
    json_decref(summary);
    return status;
}

int cli_run(int argc, char **argv)
{
    cli_runner runner = {.asked.options = GRIDTUNE_OPTIONS_INIT};
    runner.asked.options.budget_ms = 60000;
    int status = cli_runner_open(&runner, &cli_run_syntax, argc, argv);
    if (status != CLI_CONTINUE)
        return status;
    const cli_run_request *asked = &runner.asked;
    cli_once run = {asked->mode, asked->mode != GT_RUN_CACHED || asked->summary,
                    .budget_ms = asked->options.budget_ms};
    status = cli_run_once(&runner, &run);
    if (run.end.has_started)
        status |= report(&runner, &run);
    gt_groups_free(&run.groups);
    gridtune_close(runner.tuner);
    return run.end.status ? cli_end_like(&run.end) : status;
}
