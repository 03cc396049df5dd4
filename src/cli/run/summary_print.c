#include "cli/run/summary.h"

#include "cli/shared/labels.h"
#include "cli/shared/table.h"
#include "cli/shared/words.h"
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

const char **cli_kernel_labels(gt_heap *heap, const json_t *kernels, int width)
{
    const char **labels = gt_must_array(heap, json_array_size(kernels) + 1, sizeof *labels);
    for (size_t i = 0; i < json_array_size(kernels); i++)
        labels[i] = cli_text_in(json_array_get(kernels, i), "symbol");
    cli_label_all(heap, labels, json_array_size(kernels), width);
    return labels;
}

static cli_word winner_of(const json_t *kernel)
{
    return cli_variant_words(cli_text_in(kernel, "config"),
                             json_is_true(json_object_get(kernel, "starts_early")));
}

void cli_put_into_words(json_t *summary)
{
    gt_heap heap = {0};
    json_t *kernels = json_object_get(summary, "kernels");
    const char **labels = cli_kernel_labels(&heap, kernels, CLI_WIDEST_LABEL);
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        json_t *kernel = json_array_get(kernels, i);
        json_object_set_new(kernel, "label", cli_text_or_null(&heap, labels[i]));
        json_object_set_new(kernel, "winner",
                            cli_text_or_null(&heap, *cli_text_in(kernel, "config")
                                                        ? winner_of(kernel).text
                                                        : NULL));
    }
    gt_heap_free(&heap);
}

static void add_outcome(cli_table *table, const json_t *kernel)
{
    const char *reason = cli_text_in(kernel, "reason");
    double headroom = cli_number_in(kernel, "headroom");
    if (*cli_text_in(kernel, "config")) {
        cli_cell(table, "%.2fx%s", cli_number_in(kernel, "gain"),
                 is_unconfirmed(kernel)    ? "*"
                 : is_from_earlier(kernel) ? "+"
                                           : "");
        cli_colour(table, CLI_GOOD);
        cli_cell(table, "%s%s%s", reason, *reason ? "; for the rest, " : "",
                 winner_of(kernel).text);
        return;
    }
    cli_cell(table, "-");
    if (headroom > 0 && !strstr(reason, "memory's limit"))
        cli_cell(table, "%s; the memory allows %.1fx at most", reason, headroom);
    else
        cli_cell(table, "%s", reason);
    cli_colour(table, CLI_DIM);
}

static void print_rows(FILE *stream, const json_t *summary, const char **labels, size_t count)
{
    double total_ms = cli_number_in(summary, "before_ms");
    cli_table table = {.alignment = "lrrrrl"};
    cli_heading(&table, (const char *[]){"kernel", "share", "launches", "time", "gain",
                                         "winner, or why not", NULL});
    for (size_t i = 0; i < count; i++) {
        const json_t *kernel = json_array_get(json_object_get(summary, "kernels"), i);
        double ms = cli_number_in(kernel, "before_ms");
        cli_cell(&table, "%s", labels[i]);
        cli_cell(&table, "%.0f%%", total_ms > 0 ? 100 * ms / total_ms : 0);
        cli_cell(&table, "%.0f", cli_number_in(kernel, "launches"));
        cli_cell(&table, "%s", cli_duration(ms).text);
        add_outcome(&table, kernel);
    }
    cli_table_print(&table, stream);
}

static void print_edits(FILE *stream, const json_t *kernels, const char **labels, size_t count)
{
    const char *heading = "\nIn the source, this would give most of the gain:\n";
    for (size_t i = 0; i < count; i++) {
        const char *edit = cli_text_in(json_array_get(kernels, i), "edit");
        if (!*edit)
            continue;
        fputs(heading, stream);
        heading = "";
        cli_paragraph(stream, CLI_PLAIN, "  %s: %s", labels[i], edit);
    }
}

static void print_notes(FILE *stream, const json_t *summary, size_t count)
{
    bool has_unconfirmed = false, has_earlier = false;
    for (size_t i = 0; i < count; i++) {
        const json_t *kernel = json_array_get(json_object_get(summary, "kernels"), i);
        has_unconfirmed |= is_unconfirmed(kernel);
        has_earlier |= is_from_earlier(kernel);
    }
    if (has_unconfirmed)
        fputs("* On a copy of one launch; not yet confirmed on the program's own.\n", stream);
    if (has_earlier)
        fputs("+ As measured in an earlier run.\n", stream);
    if (cli_number_in(summary, "graph_launches") > 0)
        fputs("Launches in graphs are not timed, but take the time of others or of a copy.\n",
              stream);
    if (json_is_false(json_object_get(summary, "complete")))
        fprintf(stream, "Launches of over %d shapes were seen; the rest are left out.\n",
                GT_PROFILE_ROWS);
}

void cli_print_run_summary(FILE *stream, const json_t *summary)
{
    gt_heap heap = {0};
    const json_t *kernels = json_object_get(summary, "kernels");
    const char **labels = cli_kernel_labels(&heap, kernels, cli_label_width(stream));
    size_t count = json_array_size(kernels), shown = count < MOST_ROWS ? count : MOST_ROWS;
    print_rows(stream, summary, labels, shown);
    if (shown < count)
        fprintf(stream, "and %s, which --summary lists\n",
                cli_count(count - shown, "cheaper kernel").text);
    print_edits(stream, kernels, labels, shown);
    fputc('\n', stream);
    print_notes(stream, summary, shown);
    cli_word before = cli_duration(cli_number_in(summary, "before_ms"));
    if (strcmp(cli_text_in(summary, "mode"), "survey") == 0)
        cli_paragraph(stream, CLI_BOLD, "GPU time in kernels: %s.", before.text);
    else
        cli_paragraph(stream, CLI_BOLD, "GPU time in kernels: %s as written, %s tuned: %.2fx.",
                      before.text, cli_duration(cli_number_in(summary, "after_ms")).text,
                      cli_number_in(summary, "gain"));
    gt_heap_free(&heap);
}
