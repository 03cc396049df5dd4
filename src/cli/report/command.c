/* gridtune report: writes the cache as one self-contained page. The records travel as JSON inside
 * it, and its script draws them, so no name is ever part of the markup. */
#include "cli/commands.h"
#include "cli/run/stored.h"
#include "cli/shared/export.h"
#include "cli/shared/output.h"
#include "cli/shared/terminal.h"

#include <string.h>

typedef struct request {
    cli_filter filter;
    const char *output;
} request;

static const cli_option options[] = {{"output", "FILE", "the page; '-' is standard output",
                                      CLI_FIELD(request, output), .letter = 'o'},
                                     CLI_FILTER_OPTIONS(request),
                                     {0}};

const cli_syntax cli_report_syntax = {
    "report",
    "Usage: gridtune report -o FILE.html [KERNEL...] [FLAG...]\n"
    "Writes one page that works offline: the winners, and for each a heat map of its space and a\n"
    "plot of time against occupancy.\n",
    options, NULL};

#define INCLUDE(file) ".incbin \"src/cli/report/" file "\"\n"
#define EMBED(symbol, includes)                                                                    \
    __asm__(".pushsection .rodata\n" symbol ":\n" includes ".byte 0\n.popsection")

EMBED("cli_page_markup", INCLUDE("page.html"));
EMBED("cli_page_style", INCLUDE("page.css"));
EMBED("cli_page_script", INCLUDE("model.js") INCLUDE("charts.js") INCLUDE("page.js"));
extern const __attribute__((visibility("hidden"))) char cli_page_markup[], cli_page_style[],
    cli_page_script[];

typedef struct page {
    cli_selection selection;
    json_t *runs;
} page;

/* The markup has @S, @D, @R and @J where the style, the records, the runs and the script go. */
static gridtune_status write_page(FILE *file, const void *contents)
{
    const page *parts = contents;
    for (const char *at = cli_page_markup; *at; at++) {
        if (*at != '@')
            fputc(*at, file);
        else if (*++at == 'D')
            GT_TRY(cli_write_json(file, &parts->selection, CLI_JSON_REPORT, true));
        else if (*at == 'R')
            cli_write_script_json(file, parts->runs);
        else
            fputs(*at == 'S' ? cli_page_style : cli_page_script, file);
    }
    return GRIDTUNE_OK;
}

static int save_page(const page *parts, const char *output)
{
    const cli_selection *selection = &parts->selection;
    cli_warn_of_left_out(selection->path, selection->contents.left_out);
    if (strcmp(output, "-") == 0 || cli_is_stdout(output))
        return cli_exit_status(write_page(stdout, parts));
    int status = cli_check_outputs(&(cli_files){.outputs = {output}, .cache = selection->path});
    if (status == CLI_DONE)
        status = cli_exit_status(cli_write_file(output, write_page, parts));
    if (status == CLI_DONE)
        cli_say("wrote %s to '%s'", cli_count(selection->winner_count, "winner").text, output);
    return status;
}

static int report(const cli_filter *filter, const char *output)
{
    page parts = {0};
    int status = cli_stored_exit(cli_select(filter, &parts.selection));
    if (status == CLI_DONE)
        status = cli_stored_exit(cli_load_runs(parts.selection.path, filter, &parts.runs));
    if (status == CLI_DONE)
        status = save_page(&parts, output);
    json_decref(parts.runs);
    cli_selection_free(&parts.selection);
    return status;
}

int cli_report(int argc, char **argv)
{
    request asked = {.filter.with_trials = true};
    int parsed = cli_parse_filtered(&cli_report_syntax, argc, argv, &asked, &asked.filter);
    if (parsed != CLI_CONTINUE)
        return parsed;
    if (!asked.output)
        return cli_fail(CLI_USAGE, "report needs -o FILE.html");
    return report(&asked.filter, asked.output);
}
