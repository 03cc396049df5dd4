/* gridtune export: prints winners, their trials and faults as JSON. */
#include "cli/commands.h"
#include "cli/shared/export.h"
#include "cli/shared/terminal.h"

typedef struct request {
    cli_filter filter;
    bool no_trials, json;
} request;

static const cli_option options[] = {
    CLI_FILTER_OPTIONS(request),
    {"no-trials", NULL, "leave out the trials that serving does not need: all but the wrong ones",
     CLI_FIELD(request, no_trials)},
    {"json", NULL, "changes nothing: an export is always JSON", CLI_FIELD(request, json)},
    {0}};

const cli_syntax cli_export_syntax = {
    "export",
    "Usage: gridtune export [KERNEL...] [FLAG...] > FILE.json\n"
    "Prints winners, their trials and code, and faults as JSON that 'gridtune import' reads.\n",
    options, NULL};

static gridtune_status print_export(const cli_selection *selection, bool with_trials)
{
    cli_warn_of_left_out(selection->path, selection->contents.left_out);
    if (!selection->winner_count)
        cli_say("warning: found no winners in the cache '%s'", selection->path);
    return cli_write_json(stdout, selection, CLI_JSON_EXPORT, with_trials);
}

int cli_export(int argc, char **argv)
{
    request asked = {.filter = {.with_trials = true, .with_code = true}};
    int parsed = cli_parse_filtered(&cli_export_syntax, argc, argv, &asked, &asked.filter);
    if (parsed != CLI_CONTINUE)
        return parsed;

    cli_selection selection;
    gridtune_status status = cli_select(&asked.filter, &selection);
    if (status == GRIDTUNE_OK)
        status = print_export(&selection, !asked.no_trials);
    cli_selection_free(&selection);
    return cli_stored_exit(status);
}
