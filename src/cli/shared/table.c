#include "cli/shared/table.h"

#include "cli/shared/cli.h"
#include "cli/shared/labels.h"
#include "compile/memory.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

/* With less room than LEAST_ROOM, a last cell that does not fit goes under its row. */
enum { GAP = 2, LEAST_ROOM = 24, INDENT = 6, NARROWEST_LABEL = 24 };

typedef struct cli_table_cell {
    const char *text;
    cli_style style;
} cell;

int cli_columns_of(FILE *stream)
{
    struct winsize window;
    if (ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
        return window.ws_col;
    const char *given = cli_getenv("COLUMNS");
    long columns = given ? strtol(given, NULL, 10) : 0;
    return columns > 0 && columns <= USHRT_MAX ? (int)columns : 0;
}

int cli_label_width(FILE *stream)
{
    int width = cli_columns_of(stream) * 2 / 5;
    return !width || width > CLI_WIDEST_LABEL ? CLI_WIDEST_LABEL
           : width < NARROWEST_LABEL          ? NARROWEST_LABEL
                                              : width;
}

static void put_styled(FILE *stream, cell styled)
{
    static const char *const codes[] = {
        [CLI_BOLD] = "1", [CLI_DIM] = "2", [CLI_GOOD] = "32", [CLI_BAD] = "33"};
    bool has_colour = styled.style != CLI_PLAIN && cli_colours(stream);
    if (has_colour)
        fprintf(stream, "\033[%sm", codes[styled.style]);
    cli_put_plain(stream, styled.text);
    fputs(has_colour ? "\033[0m" : "", stream);
}

/* Up to the last space or comma that fits. A longer word stays whole, so that it can be copied. */
static size_t line_length(const char *text, int room)
{
    size_t length = strlen(text), end = 0;
    for (size_t at = 1; at < length && (!end || at <= (size_t)room); at++)
        end = text[at] == ' ' || (text[at - 1] == ',' && !memchr(text, '\'', at)) ? at : end;
    return length <= (size_t)room || !end ? length : end;
}

/* The cursor is at `indent`. */
static void put_wrapped(FILE *stream, gt_heap *heap, cell whole, int indent)
{
    int columns = cli_columns_of(stream);
    int room = !columns ? INT_MAX : columns > indent ? columns - indent : 1;
    for (const char *rest = whole.text; *rest;) {
        size_t length = line_length(rest, room);
        put_styled(stream, (cell){gt_must_copy(heap, rest, length), whole.style});
        rest += length + strspn(rest + length, " ");
        if (*rest)
            fprintf(stream, "\n%*s", indent, "");
    }
}

void cli_paragraph(FILE *stream, cli_style style, const char *format, ...)
{
    gt_heap heap = {0};
    va_list args;
    va_start(args, format);
    put_wrapped(stream, &heap, (cell){gt_must(gt_heap_vformat(&heap, format, args)), style}, 0);
    va_end(args);
    fputc('\n', stream);
    gt_heap_free(&heap);
}

void cli_cell(cli_table *table, const char *format, ...)
{
    table->cells = gt_must_grow(&table->heap, table->cells, table->count, sizeof(cell));
    va_list args;
    va_start(args, format);
    table->cells[table->count++] =
        (cell){gt_must(gt_heap_vformat(&table->heap, format, args)), CLI_PLAIN};
    va_end(args);
}

void cli_colour(cli_table *table, cli_style style)
{
    table->cells[table->count - 1].style = style;
}

void cli_heading(cli_table *table, const char *const *titles)
{
    for (size_t i = 0; table->alignment[i]; i++) {
        cli_cell(table, "%s", titles[i]);
        cli_colour(table, CLI_DIM);
    }
}

/* Padding is held back until text follows it, so that no line ends in spaces. */
static void print_row(FILE *stream, cli_table *table, const int *widths, const cell *cells)
{
    int pending = 0, column = GAP, columns = cli_columns_of(stream);
    size_t last = strlen(table->alignment) - 1;
    for (size_t i = 0; i < last; column += GAP + widths[i++]) {
        int slack = widths[i] - cli_put_plain(NULL, cells[i].text);
        pending += GAP + (table->alignment[i] == 'r' ? slack : 0);
        if (*cells[i].text) {
            fprintf(stream, "%*s", pending, "");
            put_styled(stream, cells[i]);
            pending = 0;
        }
        pending += table->alignment[i] == 'l' ? slack : 0;
    }
    bool goes_under = columns && columns - column < LEAST_ROOM && columns - column < widths[last];
    if (*cells[last].text) {
        fprintf(stream, "%s%*s", goes_under ? "\n" : "", goes_under ? INDENT : pending + GAP, "");
        put_wrapped(stream, &table->heap, cells[last], goes_under ? INDENT : column);
    }
    fputc('\n', stream);
}

void cli_table_print(cli_table *table, FILE *stream)
{
    size_t columns = strlen(table->alignment);
    int *widths = gt_must_array(&table->heap, columns, sizeof *widths);
    for (size_t i = 0; i < table->count; i++) {
        int width = cli_put_plain(NULL, table->cells[i].text);
        widths[i % columns] = width > widths[i % columns] ? width : widths[i % columns];
    }
    for (size_t first = 0; first + columns <= table->count; first += columns)
        print_row(stream, table, widths, table->cells + first);
    gt_heap_free(&table->heap);
}
