#include "cli/run/summary.h"

#include "cli/shared/terminal.h"
#include "compile/memory.h"

enum { MOST_ROWS = 25 };

static bool is_unconfirmed(const json_t *kernel)
{
    return *cli_text_in(kernel, "config") && !json_is_true(json_object_get(kernel, "confirmed")) &&
           !json_is_true(json_object_get(kernel, "measured"));
}

static bool is_from_earlier(const json_t *kernel)
{
    return json_is_true(json_object_get(kernel, "confirmed")) &&
           json_is_false(json_object_get(kernel, "measured"));
}

static void add_row(cli_table *table, const json_t *kernel, double total_ms)
{
    double ms = cli_number_in(kernel, "before_ms");
    cli_cell(table, "%s", cli_short_name(&table->heap, cli_text_in(kernel, "kernel")));
    cli_cell(table, "%.0f%%", total_ms > 0 ? 100 * ms / total_ms : 0);
    cli_cell(table, "%.0f", cli_number_in(kernel, "launches"));
    cli_cell(table, "%s", cli_duration(ms).text);
    if (*cli_text_in(kernel, "config"))
        cli_cell(table, "%.2fx%s", cli_number_in(kernel, "gain"),
                 is_unconfirmed(kernel)    ? "*"
                 : is_from_earlier(kernel) ? "+"
                                           : "");
    else
        cli_cell(table, "-");
    cli_cell(table, "%s%s", cli_text_in(kernel, "config"), cli_text_in(kernel, "reason"));
}

static void print_edits(FILE *stream, const json_t *kernels, size_t count)
{
    gt_heap heap = {0};
    const char *heading = "\nIn the source, this would give most of the gain:\n";
    for (size_t i = 0; i < count; i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (!*cli_text_in(kernel, "edit"))
            continue;
        fputs(heading, stream);
        heading = "";
        cli_put_plain(stream, gt_must_format(&heap, "  %s: %s",
                                             cli_short_name(&heap, cli_text_in(kernel, "kernel")),
                                             cli_text_in(kernel, "edit")));
        fputc('\n', stream);
    }
    gt_heap_free(&heap);
}

static void print_total(FILE *stream, const json_t *summary, bool has_unconfirmed, bool has_earlier)
{
    fputc('\n', stream);
    if (has_unconfirmed)
        fputs("* On a copy of one launch; not yet confirmed on the program's own.\n", stream);
    if (has_earlier)
        fputs("+ From earlier runs; this one had too few launches to measure it.\n", stream);
    if (cli_number_in(summary, "graph_launches") > 0)
        fputs("Launches in graphs are not timed, but take the time of others or of a copy.\n",
              stream);
    if (json_is_false(json_object_get(summary, "complete")))
        fprintf(stream, "Launches of over %d shapes were seen; the rest are left out.\n",
                GT_PROFILE_ROWS);
    fprintf(stream, "GPU time in kernels: %s",
            cli_duration(cli_number_in(summary, "before_ms")).text);
    if (strcmp(cli_text_in(summary, "mode"), "survey") != 0)
        fprintf(stream, " as written, %s tuned: %.2fx",
                cli_duration(cli_number_in(summary, "after_ms")).text,
                cli_number_in(summary, "gain"));
    fputs(".\n", stream);
}

gridtune_status cli_print_run_summary(FILE *stream, const json_t *summary)
{
    const json_t *kernels = json_object_get(summary, "kernels");
    size_t count = json_array_size(kernels), shown = count < MOST_ROWS ? count : MOST_ROWS;
    bool has_unconfirmed = false, has_earlier = false;
    cli_table table = {.alignment = "lrrrrl"};
    cli_heading(&table, (const char *[]){"kernel", "share", "launches", "time", "gain",
                                         "winner, or why it was left alone", NULL});
    for (size_t i = 0; i < shown; i++) {
        add_row(&table, json_array_get(kernels, i), cli_number_in(summary, "before_ms"));
        has_unconfirmed |= is_unconfirmed(json_array_get(kernels, i));
        has_earlier |= is_from_earlier(json_array_get(kernels, i));
    }
    GT_TRY(cli_table_print(&table, stream));
    if (shown < count)
        fprintf(stream, "and %s, which --summary lists\n",
                cli_count(count - shown, "cheaper kernel").text);
    print_edits(stream, kernels, shown);
    print_total(stream, summary, has_unconfirmed, has_earlier);
    return GRIDTUNE_OK;
}

const char *cli_short_name(gt_heap *heap, const char *name)
{
    enum { LONGEST = 48 };
    size_t length = strcspn(name, "(");
    /* Namespaces go first, as they tell kernels apart the least. */
    for (const char *colons; length > LONGEST && (colons = strstr(name, "::")) &&
                             colons < name + strcspn(name, "<(");) {
        name = colons + strlen("::");
        length = strcspn(name, "(");
    }
    return length <= LONGEST ? gt_must_copy(heap, name, length)
                             : gt_must_format(heap, "%.*s...", LONGEST - 3, name);
}
