#include "cli/shared/progress.h"

#include "base/text.h"
#include "cli/shared/cli.h"
#include "cli/shared/table.h"
#include "cli/shared/words.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { BAR_CELLS = 16, BAR_INTERVAL_MS = 50, LINE_INTERVAL_MS = 1000, USUAL_COLUMNS = 80 };

cli_progress cli_progress_start(FILE *stream, const char *label)
{
    const char *kind = getenv("TERM");
    bool terminal = isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
    return (cli_progress){.stream = stream,
                          .label = label,
                          .terminal = terminal,
                          .colours = terminal && cli_colours(stream),
                          .next_ms = terminal ? 0 : LINE_INTERVAL_MS};
}

/* Prints as much of `text` as there is room for: a line that wraps cannot be redrawn. */
static void print_within(FILE *stream, const char *text, int *room)
{
    if (*room > 0)
        *room -= fprintf(stream, "%.*s", *room, text);
}

static void draw_bar(cli_progress *progress, const gridtune_result *so_far, const char *status)
{
    char bar[] = " [................] ";
    for (uint64_t cell = 0; cell < BAR_CELLS && so_far->tried > 0; cell++)
        if ((cell + 1) * so_far->candidates <= so_far->tried * BAR_CELLS)
            bar[2 + cell] = '#';
    int columns = cli_columns_of(progress->stream), room = (columns ? columns : USUAL_COLUMNS) - 1;
    fputc('\r', progress->stream);
    print_within(progress->stream, progress->label, &room);
    fputs(progress->colours ? "\033[36m" : "", progress->stream);
    print_within(progress->stream, bar, &room);
    fputs(progress->colours ? "\033[0m" : "", progress->stream);
    print_within(progress->stream, status, &room);
    fputs("\033[K", progress->stream);
    progress->drawn = true;
}

void cli_progress_update(cli_progress *progress, const gridtune_result *so_far, const char *best)
{
    if (so_far->elapsed_ms < progress->next_ms)
        return;
    progress->next_ms =
        so_far->elapsed_ms + (progress->terminal ? BAR_INTERVAL_MS : LINE_INTERVAL_MS);

    char status[512];
    gt_text text = gt_text_in(status, sizeof status);
    gt_text_add(&text, "%" PRIu64 "/%" PRIu64, so_far->tried, so_far->candidates);
    if (best && so_far->time_ms > 0)
        gt_text_add(&text, ", best %s: %s", cli_duration(so_far->time_ms).text, best);
    if (progress->terminal)
        draw_bar(progress, so_far, status);
    else
        fprintf(progress->stream, "%s: %s\n", progress->label, status);
    fflush(progress->stream);
}

void cli_progress_clear(cli_progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", progress->stream);
    progress->drawn = false;
    fflush(progress->stream);
}

void cli_progress_follow(void *progress, const gt_loop *loop)
{
    gridtune_result so_far = gt_loop_result(loop);
    gt_config_text text;
    const char *config = gt_problem_text(loop->problem, loop->winner, &text);
    bool is_derived = loop->problem->options.provider->is_derived;
    cli_progress_update(progress, &so_far,
                        is_derived ? cli_variant_words(config, false).text : config);
}

void cli_progress_finish(cli_progress *progress, const gridtune_result *result)
{
    if (!progress->terminal && result && result->tried > 0)
        fprintf(progress->stream, "%s: tried %" PRIu64 " of %" PRIu64 " candidates in %s\n",
                progress->label, result->tried, result->candidates,
                cli_duration(result->elapsed_ms).text);
    cli_progress_clear(progress);
}
