/* gridtune export: prints winners, their trials and faults as JSON. */
#include "cli/formats/export.h"
#include "cli/print/terminal.h"

#include <stdlib.h>

static const char help[] = "Usage: gridtune export [KERNEL...] [FLAG...] > FILE.json\n"
                           "Prints winners, their trials and faults as JSON that 'gridtune import' "
                           "reads.\n\n" CLI_FILTER_HELP
                           "  --no-trials       leave out the trials, which serving does not need\n"
                           "  --json            changes nothing: an export is always JSON\n";

static gridtune_status print_export(const cli_selection *selection, bool with_trials)
{
    char *text;
    size_t size;
    gridtune_status status =
        cli_selection_to_json(selection, CLI_JSON_EXPORT, with_trials, &text, &size);
    if (status == GRIDTUNE_OK) {
        fwrite(text, 1, size, stdout);
        cli_warn_of_left_out(selection->path, selection->contents.left_out);
        if (!selection->winner_count)
            cli_say("warning: found no winners in the cache '%s'", selection->path);
        if (size > (size_t)CLI_MAX_EXPORT_MIB << 20)
            cli_say("warning: import reads at most %d MiB of JSON; export fewer kernels, use "
                    "--no-trials, or import the cache itself",
                    CLI_MAX_EXPORT_MIB);
    }
    free(text);
    return status;
}

int cli_export(int argc, char **argv)
{
    static const struct option options[] = {CLI_FILTER_OPTIONS,
                                            {"no-trials", no_argument, NULL, 'n'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    cli_filter filter = {.with_trials = true};
    for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout), CLI_DONE;
        if (option == 'n')
            filter.with_trials = false;
        else if (option != 'j' && !cli_filter_option(&filter, option, optarg))
            return CLI_USAGE;
    }
    if (!cli_filter_kernels(&filter, argc, argv))
        return CLI_USAGE;

    cli_selection selection;
    gridtune_status status = cli_select(&filter, &selection);
    if (status == GRIDTUNE_OK)
        status = print_export(&selection, filter.with_trials);
    cli_selection_free(&selection);
    return cli_stored_exit(status);
}
