/* A winner's space as rows of bars: the block size runs across, and other axes down. Where they do
 * not all fit, a bar is the best of the candidates that share its place. */
#include "cli/shared/listing.h"
#include "cli/shared/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_AXES = 16, MAX_COLUMNS = 32, MAX_ROWS = 24, LONE_ROW_LINES = 6, WIDEST_CELL = 5 };

typedef struct chart_axis {
    const char *name;
    const char **values; /* sorted, once they are all known */
    size_t count, capacity;
    size_t places; /* on the chart: fewer than `count` if neighbours share one, 0 if not drawn */
} chart_axis;

typedef struct chart_cell {
    double time_ms;
    bool rejected;
    char mark;
} chart_cell;

typedef struct chart {
    chart_axis axes[MAX_AXES];
    size_t axis_count;
    chart_axis *across, *down[MAX_AXES];
    size_t down_count, rows;
    chart_cell cells[MAX_ROWS][MAX_COLUMNS];
    double best_ms;
    gt_heap heap;
} chart;

static const char *keep(chart *plot, const char *text, size_t length)
{
    char *copy = gt_heap_array(&plot->heap, length + 1, 1);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

/* `setting` has one value, or several with commas between them. */
static gridtune_status add_values(chart *plot, const gt_setting *setting)
{
    chart_axis *axis = plot->axes;
    while (axis < plot->axes + plot->axis_count && !gt_setting_is(setting, axis->name))
        axis++;
    if (axis == plot->axes + MAX_AXES)
        return GRIDTUNE_OK;
    if (!axis->name) {
        axis->name = keep(plot, setting->name, (size_t)setting->name_length);
        if (!axis->name)
            return gt_no_memory();
        plot->axis_count++;
    }
    for (const char *at = setting->value, *end = at + setting->value_length; at < end;) {
        const char *comma = memchr(at, ',', (size_t)(end - at));
        const char *value = keep(plot, at, (size_t)((comma ? comma : end) - at));
        const char **values =
            value ? gt_with_room(axis->values, axis->count, &axis->capacity, sizeof value) : NULL;
        if (!values)
            return gt_no_memory();
        axis->values = values;
        values[axis->count++] = value;
        at = comma ? comma + 1 : end;
    }
    return GRIDTUNE_OK;
}

static gridtune_status add_list(chart *plot, const char *list, char separator)
{
    for (gt_setting setting; gt_next_setting(&list, separator, &setting);)
        GT_TRY(add_values(plot, &setting));
    return GRIDTUNE_OK;
}

/* Numbers by value, and names such as unroll2 and unroll16 likewise. */
static int order_values(const void *first, const void *second)
{
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    return *a == '-' && *b == '-'       ? strverscmp(b, a)
           : (*a == '-') != (*b == '-') ? (*a == '-' ? -1 : 1)
                                        : strverscmp(a, b);
}

static void sort_values(chart_axis *axis)
{
    if (!axis->count)
        return;
    qsort(axis->values, axis->count, sizeof *axis->values, order_values);
    size_t distinct = 1;
    for (size_t i = 1; i < axis->count; i++)
        if (strcmp(axis->values[i], axis->values[distinct - 1]) != 0)
            axis->values[distinct++] = axis->values[i];
    axis->count = distinct;
}

static gridtune_status collect_axes(chart *plot, const gt_winner_record *winner)
{
    GT_TRY(add_list(plot, winner->axes, ';'));
    GT_TRY(add_list(plot, winner->config, ','));
    GT_TRY(add_list(plot, winner->baseline_config, ','));
    GT_TRY(add_list(plot, winner->occupancy_config, ','));
    for (size_t i = 0; i < winner->trial_count; i++)
        GT_TRY(add_list(plot, winner->trials[i].config, ','));
    for (size_t i = 0; i < plot->axis_count; i++)
        sort_values(&plot->axes[i]);
    return GRIDTUNE_OK;
}

/* The preferred axis, or else the longest, of those not yet drawn that have at most `room` values.
 */
static chart_axis *take_axis(chart *plot, const char *preferred, size_t room, size_t most_places)
{
    chart_axis *chosen = NULL;
    for (chart_axis *axis = plot->axes; axis < plot->axes + plot->axis_count; axis++) {
        if (axis->places || axis->count < 2 || axis->count > room)
            continue;
        if (!chosen || strcmp(axis->name, preferred) == 0 ||
            (axis->count > chosen->count && strcmp(chosen->name, preferred) != 0))
            chosen = axis;
    }
    if (chosen)
        chosen->places = chosen->count < most_places ? chosen->count : most_places;
    return chosen;
}

static void lay_out(chart *plot)
{
    plot->across = take_axis(plot, "block_size_x", SIZE_MAX, MAX_COLUMNS);
    plot->rows = 1;
    for (chart_axis *axis = take_axis(plot, "block_size_y", SIZE_MAX, MAX_ROWS); axis;
         axis = take_axis(plot, "variant", MAX_ROWS / plot->rows, MAX_ROWS)) {
        plot->down[plot->down_count++] = axis;
        plot->rows *= axis->places;
    }
}

static bool find_place(const chart_axis *axis, const char *config, size_t *place)
{
    for (gt_setting setting; gt_next_setting(&config, ',', &setting);) {
        if (!gt_setting_is(&setting, axis->name))
            continue;
        char text[GRIDTUNE_MAX_CONFIG_TEXT];
        snprintf(text, sizeof text, "%.*s", setting.value_length, setting.value);
        const char **found = bsearch(&(const char *){text}, axis->values, axis->count,
                                     sizeof *axis->values, order_values);
        *place = found ? (size_t)(found - axis->values) * axis->places / axis->count : 0;
        return found != NULL;
    }
    return false;
}

/* The first value in that place. */
static const char *value_at(const chart_axis *axis, size_t place)
{
    return axis->values[(place * axis->count + axis->places - 1) / axis->places];
}

static chart_cell *cell_of(chart *plot, const char *config)
{
    size_t column, row = 0;
    for (size_t i = plot->down_count, place; i-- > 0;) {
        if (!find_place(plot->down[i], config, &place))
            return NULL;
        row = row * plot->down[i]->places + place;
    }
    return find_place(plot->across, config, &column) ? &plot->cells[row][column] : NULL;
}

static void fill_cells(chart *plot, const gt_winner_record *winner)
{
    for (size_t i = 0; i < winner->trial_count; i++) {
        const gt_trial_record *trial = &winner->trials[i];
        chart_cell *cell = cell_of(plot, trial->config);
        if (!cell)
            continue;
        cell->rejected |= trial->outcome != GT_TRIAL_MEASURED;
        if (!cli_has_time(trial))
            continue;
        cell->time_ms = cell->time_ms ? fmin(cell->time_ms, trial->time_ms) : trial->time_ms;
        plot->best_ms = plot->best_ms ? fmin(plot->best_ms, trial->time_ms) : trial->time_ms;
    }
    const char *marked[] = {winner->occupancy_config, winner->baseline_config, winner->config};
    for (size_t i = 0; i < GT_COUNT(marked); i++) {
        chart_cell *cell = cell_of(plot, marked[i]);
        if (cell)
            cell->mark = "OBW"[i];
    }
}

/* A cell is a bar and then a column for its mark. Few cells are wider, so that each has a label. */
static int cell_width(const chart *plot)
{
    return (int)fmin(WIDEST_CELL, floor(2.0 * MAX_COLUMNS / (double)plot->across->places));
}

/* `line` counts up from the foot of a row that is `lines` high. */
static void print_cell(FILE *stream, const chart *plot, const chart_cell *cell, int line, int lines,
                       bool colours)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int width = cell_width(plot) - 1;
    if (cell->time_ms > 0) {
        double speed = plot->best_ms / cell->time_ms;
        /* A lone line stops at seven eighths, so that the rows stay apart. */
        int eighths = (int)fmax(1, round(speed * (8 * lines - 1))) - 8 * line;
        /* Yellow, teal and blue differ in lightness too, for colour-blind readers. */
        if (colours)
            fprintf(stream, "\033[38;5;%dm", speed >= 0.95 ? 220 : speed >= 0.75 ? 37 : 61);
        for (int i = 0; i < width; i++)
            fputs(bars[eighths < 0 ? 0 : eighths > 8 ? 8 : eighths], stream);
    } else {
        fputs(colours && !cell->rejected ? "\033[2m" : "", stream);
        fprintf(stream, "%s%*s", line ? " " : cell->rejected ? "x" : "·", width - 1, "");
    }
    fputs(colours ? "\033[0m" : "", stream);
    fputc(!line && cell->mark ? cell->mark : ' ', stream);
}

/* The row's value on each axis that runs down; with a NULL stream it is only measured. */
static int print_label(FILE *stream, const chart *plot, size_t row)
{
    int total = 0;
    size_t stride = plot->rows;
    for (size_t i = plot->down_count; i-- > 0;) {
        const chart_axis *axis = plot->down[i];
        stride /= axis->places;
        int widest = 0;
        for (size_t place = 0; place < axis->places; place++)
            widest = (int)fmax(widest, cli_put_plain(NULL, value_at(axis, place)));
        total += widest + 1;
        if (!stream)
            continue;
        const char *value = row % stride ? "" : value_at(axis, row / stride % axis->places);
        fprintf(stream, "%*s", widest - cli_put_plain(NULL, value), "");
        cli_put_plain(stream, value);
        fputc(' ', stream);
    }
    return total;
}

static void print_ticks(FILE *stream, const chart *plot)
{
    fprintf(stream, "  %*s", print_label(NULL, plot, 0), "");
    int used = 0;
    for (size_t place = 0; place < plot->across->places; place++) {
        int column = cell_width(plot) * (int)place;
        bool is_regular = plot->across->places <= MAX_COLUMNS / 2 || place % 4 == 3 || !place;
        if (!is_regular || (place && column <= used))
            continue;
        fprintf(stream, "%*s", column - used, "");
        used = column + cli_put_plain(stream, value_at(plot->across, place));
    }
    fputc('\n', stream);
}

static void print_caption(FILE *stream, const chart *plot)
{
    fputs("  Speed: ", stream);
    cli_put_plain(stream, plot->across->name);
    fputs(" across", stream);
    for (size_t i = plot->down_count; i-- > 0;) {
        fputs(i + 1 == plot->down_count ? ", " : " and ", stream);
        cli_put_plain(stream, plot->down[i]->name);
    }
    fputs(plot->down_count ? " down" : "", stream);
    const char *lead = "; the best over ";
    for (const chart_axis *axis = plot->axes; axis < plot->axes + plot->axis_count; axis++) {
        if (axis->count < 2 || axis->places == axis->count)
            continue;
        fprintf(stream, "%s%s", lead, axis->places ? "neighbouring " : "");
        cli_put_plain(stream, axis->name);
        lead = ", ";
    }
    fputc('\n', stream);
}

static void print_plot(FILE *stream, const chart *plot)
{
    bool colours = cli_colours(stream);
    int lines = plot->rows == 1 ? LONE_ROW_LINES : 1;
    print_caption(stream, plot);
    for (size_t row = 0; row < plot->rows; row++) {
        for (int line = lines; line-- > 0;) {
            fputs("  ", stream);
            print_label(stream, plot, row);
            for (size_t column = 0; column < plot->across->places; column++)
                print_cell(stream, plot, &plot->cells[row][column], line, lines, colours);
            fputc('\n', stream);
        }
    }
    print_ticks(stream, plot);
    fputs("  taller is faster  W winner  B baseline  O occupancy API  x rejected  · untried\n\n",
          stream);
}

gridtune_status cli_print_chart(FILE *stream, const gt_winner_record *winner)
{
    chart plot = {0};
    gridtune_status status = collect_axes(&plot, winner);
    if (status == GRIDTUNE_OK)
        lay_out(&plot);
    if (plot.across)
        fill_cells(&plot, winner);
    if (plot.across && plot.best_ms > 0)
        print_plot(stream, &plot);
    for (size_t i = 0; i < plot.axis_count; i++)
        free(plot.axes[i].values);
    gt_heap_free(&plot.heap);
    return status;
}
