/* gridtune run: watches a program, serves it stored variants, and tunes its launches afterwards. */
#include "cli/commands.h"
#include "cli/run/once.h"
#include "cli/run/outlook.h"
#include "cli/shared/labels.h"
#include "cli/shared/words.h"

static const cli_option options[] = {
    {"mode", "MODE",
     "tune (the default) serves what is known and tunes the rest; cached only serves; survey only "
     "ranks kernels by time; retune tunes everything again; off leaves the program alone. It beats "
     "GRIDTUNE_MODE",
     CLI_FIELD(cli_run_request, mode), .words = &cli_run_mode_names},
    {"budget", "TIME",
     "for all capturing and tuning together; 60s by default, and 0 is no limit. A bare number is "
     "milliseconds",
     CLI_DURATION(cli_run_request, budget_ms, CLI_MILLISECONDS)},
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

static int fail_as_untuned(gt_heap *heap, const gt_group *group)
{
    const gt_launch_facts *facts = &group->total.facts;
    return cli_fail(
        CLI_FAILED,
        "%s: no winner is cached for %s blocks of %s threads, and GRIDTUNE_STRICT is set",
        cli_label(heap, group->symbol), cli_block_words(facts->grid).text,
        cli_block_words(facts->block).text);
}

static int report(cli_runner *runner, cli_once *run)
{
    bool is_quiet = run->mode == GT_RUN_CACHED && !runner->asked.summary;
    json_t *summary = is_quiet ? NULL : cli_summarize_once(runner, run);
    cli_work_left left = cli_work_left_in(summary);
    int status = summary ? cli_report_summary(runner, summary) : CLI_DONE;
    if (!run->groups.count && run->has_rows && run->was_watched)
        cli_say("no launch of a CUDA kernel was seen");
    else if (run->mode == GT_RUN_CACHED && why_none_was_served[run->nearness])
        cli_say("no variant was served: %s", why_none_was_served[run->nearness]);
    else if (run->groups.count && gt_run_tunes(run->mode))
        cli_print_outlook(stderr, left);
    if (run->groups.count && run->mode != GT_RUN_CACHED)
        cli_print_next(runner, summary,
                       run->mode == GT_RUN_SURVEY || left.to_tune || left.to_confirm);
    json_decref(summary);
    return run->untuned ? fail_as_untuned(&run->groups.heap, run->untuned) : status;
}

/* Without the variable, a cache that cannot be used is only a warning. */
static int check_cache(const cli_runner *runner)
{
    if (!runner->variables.require_cache || runner->asked.mode == GT_RUN_OFF)
        return CLI_DONE;
    return cli_exit_status(gt_store_visit(&runner->tuner->store, GT_WAIT_IN_LINE,
                                          (gt_cache_query){.kinds = 1U << GT_DERIVED},
                                          &(gt_cache_visitor){0}));
}

int cli_run(int argc, char **argv)
{
    cli_runner runner = {.asked = {.options = GRIDTUNE_OPTIONS_INIT, .budget_ms = 60000}};
    int status = cli_runner_open(&runner, &cli_run_syntax, argc, argv);
    if (status != CLI_CONTINUE)
        return status;
    const cli_run_request *asked = &runner.asked;
    bool is_strict = asked->mode == GT_RUN_CACHED && runner.variables.asks_strict;
    cli_once run = {asked->mode, asked->mode != GT_RUN_CACHED || asked->summary || is_strict,
                    .budget_ms = asked->budget_ms};
    status = check_cache(&runner);
    if (status == CLI_DONE)
        status = cli_run_once(&runner, &run);
    if (run.end.has_started && run.mode != GT_RUN_OFF)
        status |= report(&runner, &run);
    gt_groups_free(&run.groups);
    cli_runner_close(&runner);
    return run.end.status ? cli_end_like(&run.end) : status;
}
