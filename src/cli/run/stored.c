#include "cli/run/stored.h"

#include "cli/run/summary.h"
#include "cli/shared/table.h"
#include "compile/memory.h"
#include "store/runs.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BAR_CELLS = 24, CHARTED_KERNELS = 8 };

static bool has_ending(const char *word, const char *ending)
{
    const char *dot = strrchr(word, '.');
    return dot && strcmp(dot, ending) == 0;
}

/* Any other argument may be a secret. */
static bool names_code(char *const *words, char *const *word)
{
    struct stat file;
    if (word >= words + 2 && strcmp(word[-1], "-m") == 0 &&
        strncmp(basename(word[-2]), "python", strlen("python")) == 0)
        return true;
    return stat(*word, &file) == 0 && S_ISREG(file.st_mode) &&
           (file.st_mode & S_IXUSR || has_ending(*word, ".py") || has_ending(*word, ".jl") ||
            has_ending(*word, ".sh"));
}

json_t *cli_name_program(const cli_program *program)
{
    gt_heap heap = {0};
    char **words = program->words;
    const char *name = words[0];
    bool is_relative = *name != '/' && strchr(name, '/');
    for (char **word = words + 1; *word; word++) {
        if (!names_code(words, word))
            continue;
        name = gt_must_format(&heap, "%s %s", name, *word);
        is_relative |= **word != '/';
    }
    char *folder = is_relative ? getcwd(NULL, 0) : NULL;
    json_t *named = json_pack("{s:o, s:o}", "program", cli_text_or_null(&heap, name), "folder",
                              cli_text_or_null(&heap, folder));
    free(folder);
    gt_heap_free(&heap);
    return gt_must(named);
}

static const char *title_of(gt_heap *heap, const json_t *run)
{
    const char *folder = cli_text_in(run, "folder");
    return gt_must_format(heap, "%s%s%s", cli_text_in(run, "program"), *folder ? " in " : "",
                          folder);
}

gridtune_status cli_store_run(const char *cache, const json_t *summary)
{
    gt_heap heap = {0};
    char *text = gt_must(json_dumps(summary, JSON_COMPACT | JSON_REAL_PRECISION(6)));
    gridtune_status status =
        gt_cache_put_run(cache, title_of(&heap, summary), cli_text_in(summary, "device"), text);
    free(text);
    gt_heap_free(&heap);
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
    GT_TRY(gt_cache_read_runs(cache, add_run, *runs));
    for (size_t i = 0; i < json_array_size(*runs); i++)
        cli_put_into_words(json_array_get(*runs, i));
    return GRIDTUNE_OK;
}

json_t *cli_load_run(const char *cache, const cli_program *program)
{
    gt_heap heap = {0};
    json_t *runs = json_array(), *named = cli_name_program(program), *found = NULL;
    const char *title = title_of(&heap, named);
    gt_cache_read_runs(cache, add_run, runs);
    for (size_t i = 0; i < json_array_size(runs) && !found; i++)
        if (strcmp(title_of(&heap, json_array_get(runs, i)), title) == 0)
            found = json_incref(json_array_get(runs, i));
    json_decref(runs);
    json_decref(named);
    gt_heap_free(&heap);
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

static void print_chart(FILE *stream, const json_t *kernels)
{
    double most_ms = cli_number_in(json_array_get(kernels, 0), "before_ms");
    if (!(most_ms > 0))
        return;
    cli_table table = {.alignment = "llrl"};
    const char **labels = cli_kernel_labels(&table.heap, kernels, cli_label_width(stream));
    cli_heading(&table, (const char *[]){"kernel", "", "time", "", NULL});
    for (size_t i = 0; i < json_array_size(kernels) && i < CHARTED_KERNELS; i++) {
        const json_t *kernel = json_array_get(kernels, i);
        add_bar(&table, labels[i], "before", cli_number_in(kernel, "before_ms"), most_ms);
        add_bar(&table, "", "after", cli_number_in(kernel, "after_ms"), most_ms);
    }
    fputc('\n', stream);
    cli_table_print(&table, stream);
}

void cli_print_runs(FILE *stream, const json_t *runs)
{
    gt_heap heap = {0};
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        fputc('\n', stream);
        cli_paragraph(stream, CLI_BOLD, "The latest run of %s on %s", title_of(&heap, run),
                      cli_text_in(run, "device"));
        cli_print_run_summary(stream, run);
        print_chart(stream, json_object_get(run, "kernels"));
    }
    gt_heap_free(&heap);
}
