/* gridtune report: writes the cache as one self-contained page. The records travel as JSON inside
 * it, and its script draws them, so no name is ever part of the markup. */
#include "cli/formats/export.h"
#include "cli/print/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: gridtune report -o FILE.html [KERNEL...] [FLAG...]\n"
    "Writes one page that works offline: the winners, and for each a heat map of its space and a\n"
    "plot of time against occupancy.\n\n"
    "  -o, --output FILE the page; '-' is standard output\n" CLI_FILTER_HELP;

#define INCLUDE(file) ".incbin \"src/cli/print/report/" file "\"\n"
#define EMBED(symbol, includes)                                                                    \
    __asm__(".pushsection .rodata\n" symbol ":\n" includes ".byte 0\n.popsection")

EMBED("cli_page_markup", INCLUDE("page.html"));
EMBED("cli_page_style", INCLUDE("page.css"));
EMBED("cli_page_script", INCLUDE("model.js") INCLUDE("charts.js") INCLUDE("page.js"));
extern const __attribute__((visibility("hidden"))) char cli_page_markup[], cli_page_style[],
    cli_page_script[];

/* In JSON a '<' occurs only inside strings, where its escape cannot end the script element. */
static void write_data(FILE *file, const char *json)
{
    while (*json) {
        size_t plain = strcspn(json, "<");
        fwrite(json, 1, plain, file);
        json += plain;
        if (*json) {
            fputs("\\u003c", file);
            json++;
        }
    }
}

/* The markup has @S, @D and @J where the style, the data and the script go. */
static void write_page(FILE *file, const char *json)
{
    for (const char *at = cli_page_markup; *at; at++) {
        if (*at != '@')
            fputc(*at, file);
        else if (*++at == 'D')
            write_data(file, json);
        else
            fputs(*at == 'S' ? cli_page_style : cli_page_script, file);
    }
}

static int save_page(const cli_selection *selection, const char *output, const char *json)
{
    cli_warn_of_left_out(selection->path, selection->contents.left_out);
    if (strcmp(output, "-") == 0) {
        write_page(stdout, json);
        return CLI_DONE;
    }
    if (!cli_spares_cache(output, selection->path))
        return CLI_USAGE;
    FILE *file = fopen(output, "w");
    if (file)
        write_page(file, json);
    bool failed = !file || ferror(file);
    if ((file && fclose(file) != 0) || failed)
        return cli_fail(CLI_FAILED, "cannot write '%s': %s", output, strerror(errno));
    cli_say("wrote %s to '%s'", cli_count(selection->winner_count, "winner").text, output);
    return CLI_DONE;
}

static int report(const cli_filter *filter, const char *output)
{
    cli_selection selection;
    char *json = NULL;
    size_t size;
    gridtune_status status = cli_select(filter, &selection);
    if (status == GRIDTUNE_OK)
        status = cli_selection_to_json(&selection, CLI_JSON_REPORT, true, &json, &size);
    int exit_status =
        status == GRIDTUNE_OK ? save_page(&selection, output, json) : cli_stored_exit(status);
    free(json);
    cli_selection_free(&selection);
    return exit_status;
}

int cli_report(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            CLI_FILTER_OPTIONS,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    cli_filter filter = {.with_trials = true};
    const char *output = NULL;
    for (int option; (option = cli_next_option(argc, argv, ":ho:", options)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout), CLI_DONE;
        if (option == 'o')
            output = optarg;
        else if (!cli_filter_option(&filter, option, optarg))
            return CLI_USAGE;
    }
    if (!output)
        return cli_fail(CLI_USAGE, "report needs -o FILE.html");
    return cli_filter_kernels(&filter, argc, argv) ? report(&filter, output) : CLI_USAGE;
}
