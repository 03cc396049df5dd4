#include "cli/run/stored.h"

#include "cli/run/summary.h"
#include "cli/shared/terminal.h"
#include "compile/memory.h"
#include "store/runs.h"

#include <math.h>

enum { BAR_CELLS = 40, CHARTED_KERNELS = 8 };

gridtune_status cli_store_run(const char *cache, const json_t *summary)
{
    char *text = gt_must(json_dumps(summary, JSON_COMPACT | JSON_REAL_PRECISION(6)));
    gridtune_status status = gt_cache_put_run(cache, cli_text_in(summary, "program"),
                                              cli_text_in(summary, "device"), text);
    free(text);
    return status;
}

/* One that is damaged is left out. */
static void add_run(void *runs, const char *text)
{
    json_t *summary = json_loads(text, 0, NULL), *kernels = json_object_get(summary, "kernels");
    bool is_whole = json_is_array(kernels);
    for (size_t i = 0; i < json_array_size(kernels); i++)
        is_whole = is_whole && json_is_object(json_array_get(kernels, i));
    if (is_whole)
        json_array_append(runs, summary);
    json_decref(summary);
}

gridtune_status cli_load_runs(const char *cache, const cli_filter *filter, json_t **runs)
{
    *runs = json_array();
    if (filter->kernel_count || filter->device || filter->size.dimensions)
        return GRIDTUNE_OK;
    return gt_cache_read_runs(cache, add_run, *runs);
}

json_t *cli_load_run(const char *cache, const char *program)
{
    json_t *runs = json_array(), *found = NULL;
    gt_cache_read_runs(cache, add_run, runs);
    for (size_t i = 0; i < json_array_size(runs) && !found; i++)
        if (strcmp(cli_text_in(json_array_get(runs, i), "program"), program) == 0)
            found = json_incref(json_array_get(runs, i));
    json_decref(runs);
    return found;
}

static void add_bar(cli_table *table, const char *name, const char *when, double ms, double most_ms)
{
    char bar[BAR_CELLS + 1] = "";
    memset(bar, '#', ms > 0 ? (size_t)ceil(BAR_CELLS * fmin(ms / most_ms, 1)) : 0);
    cli_cell(table, "%s", name);
    cli_cell(table, "%s", when);
    cli_cell(table, "%s", cli_duration(ms).text);
    cli_cell(table, "%s", bar);
}

static gridtune_status print_chart(FILE *stream, const json_t *kernels)
{
    double most_ms = cli_number_in(json_array_get(kernels, 0), "before_ms");
    if (!(most_ms > 0))
        return GRIDTUNE_OK;
    cli_table table = {.alignment = "llrl"};
    cli_heading(&table, (const char *[]){"kernel", "", "time", "", NULL});
    for (size_t i = 0; i < json_array_size(kernels) && i < CHARTED_KERNELS; i++) {
        const json_t *kernel = json_array_get(kernels, i);
        add_bar(&table, cli_short_name(&table.heap, cli_text_in(kernel, "kernel")), "before",
                cli_number_in(kernel, "before_ms"), most_ms);
        add_bar(&table, "", "after", cli_number_in(kernel, "after_ms"), most_ms);
    }
    fputc('\n', stream);
    return cli_table_print(&table, stream);
}

gridtune_status cli_print_runs(FILE *stream, const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        fputs("\nThe latest run of ", stream);
        cli_put_plain(stream, cli_text_in(run, "program"));
        fputs(" on ", stream);
        cli_put_plain(stream, cli_text_in(run, "device"));
        fputc('\n', stream);
        GT_TRY(cli_print_run_summary(stream, run));
        GT_TRY(print_chart(stream, json_object_get(run, "kernels")));
    }
    return GRIDTUNE_OK;
}
