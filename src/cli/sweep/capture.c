/* gridtune sweep FILE.capture: derives variants for a launch that `gridtune run` has kept. */
#include "cli/commands.h"
#include "cli/shared/export.h"
#include "cli/shared/interrupt.h"
#include "cli/shared/listing.h"
#include "cli/shared/terminal.h"
#include "cli/shared/tuning.h"
#include "derive/tune.h"

typedef struct request {
    gridtune_options options;
    bool json;
} request;

static const cli_option options[] = {
    CLI_TUNING_OPTIONS(request, options.),
    CLI_UNPROVED_OPTION,
    {"json", NULL, "print the winner as 'gridtune show' does", CLI_FIELD(request, json)},
    {0}};

const cli_syntax cli_sweep_capture_syntax = {
    "sweep",
    "Usage: gridtune sweep FILE.capture [FLAG...]\n"
    "Tunes a launch that 'gridtune run --keep' has kept, on this GPU, and stores the winner.\n",
    options, "With a FILE.cu as well, it sweeps that file's macros on the captured data.\n"};

static gridtune_status print_winner(const gt_winner_record *winner, bool as_json)
{
    cli_selection selection = {.winners = &(cli_winner){winner, false}, .winner_count = 1};
    if (as_json)
        return cli_write_json(stdout, &selection, CLI_JSON_WINNERS, true);
    cli_print_trials(stdout, winner);
    putchar('\n');
    cli_print_winners(stdout, &selection);
    return GRIDTUNE_OK;
}

int cli_sweep_capture(int argc, char **argv)
{
    request asked = {.options = GRIDTUNE_OPTIONS_INIT};
    asked.options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    char **files;
    int status = cli_parse(&cli_sweep_capture_syntax, argc, argv, &asked, &files);
    if (status != CLI_CONTINUE)
        return status;
    if (!files[0] || files[1])
        return cli_fail(CLI_USAGE, "sweep takes one capture at a time");
    if (!cli_may_run_trials("a sweep of a capture"))
        return CLI_USAGE;
    cli_progress progress = cli_progress_start(stderr, files[0]);
    gt_derivation tune = {.path = files[0],
                          .effort = asked.options.effort,
                          .budget_ms = asked.options.budget_ms,
                          .cancel = cli_interrupted,
                          .progress = cli_progress_follow,
                          .user = &progress};
    if (cli_open_tuner(asked.options, false, &progress, &tune.tuner) != GRIDTUNE_OK)
        return cli_fail(CLI_USAGE, "%s", gridtune_last_error());
    cli_catch_interrupt();
    gt_contents found = {0};
    gridtune_status tuned = gt_derive(&tune, &found);
    cli_progress_clear(&progress);
    if (tuned == GRIDTUNE_OK)
        tuned = print_winner(found.winners, asked.json);
    status = tuned == GRIDTUNE_ERROR_NO_GPU ? cli_exit_status(tuned) : cli_stored_exit(tuned);
    gt_contents_free(&found);
    gridtune_close(tune.tuner);
    return status;
}
