/* Tables and paragraphs that fit the terminal. Elsewhere each row is one line, for grep. */
#ifndef GT_CLI_TABLE_H
#define GT_CLI_TABLE_H

#include "cli/shared/terminal.h"

typedef enum cli_style { CLI_PLAIN, CLI_BOLD, CLI_DIM, CLI_GOOD, CLI_BAD } cli_style;

/* Those of a terminal, or else as many as COLUMNS says; 0 if there is no limit. */
int cli_columns_of(FILE *stream);

/* How much of a row a kernel's label may take. */
int cli_label_width(FILE *stream);

/* Any text is safe to print, here and in cells. */
void cli_paragraph(FILE *stream, cli_style style, const char *format, ...) GT_PRINTF(3, 4);

/* Columns as wide as their cells; the last is wrapped. Start from {.alignment = ...}, an 'l' or 'r'
 * for each column. */
typedef struct cli_table {
    const char *alignment;
    struct cli_table_cell *cells;
    size_t count;
    gt_heap heap;
} cli_table;

/* Cells fill the table row by row, the heading first. */
void cli_cell(cli_table *table, const char *format, ...) GT_PRINTF(2, 3);
void cli_heading(cli_table *table, const char *const *titles);
void cli_colour(cli_table *table, cli_style style); /* the latest cell */

/* Prints the table and frees it. */
void cli_table_print(cli_table *table, FILE *stream);

#endif
