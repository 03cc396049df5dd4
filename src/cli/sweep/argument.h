/* A kernel's arguments, as --arg describes them. */
#ifndef GT_CLI_SWEEP_ARGUMENT_H
#define GT_CLI_SWEEP_ARGUMENT_H

#include "compile/ptx.h"

#include <stdbool.h>

typedef enum cli_fill { CLI_FILL_ZEROS, CLI_FILL_RANDOM, CLI_FILL_FILE } cli_fill;

typedef struct cli_argument {
    const char *text;
    gridtune_type type; /* 0 for a struct */
    size_t size;        /* of the parameter */
    void *value;        /* its bytes; NULL for a buffer */

    uint64_t count;
    gridtune_role role; /* 0 if the kernel only reads it */
    double tolerance;
    cli_fill fill;
    double low, high;
    const char *path; /* of a fill or a struct, or NULL */
} cli_argument;

/* TYPE=VALUE, struct=FILE, or TYPE:LENGTH:ROLE and then any of :tolerance=T, :zeros,
 * :random[=LOW,HIGH] and, last, :file=PATH. Numbers may use x, y, z and n, their product. */
gridtune_status cli_argument_parse(gt_heap *heap, const char *text, const uint64_t extent[3],
                                   cli_argument *argument);

/* Against the number and sizes of the kernel's parameters, and their types where those are plain.
 */
gridtune_status cli_arguments_check(gt_heap *heap, const cli_argument *arguments, size_t count,
                                    const gt_ptx_entry *entry);

size_t cli_type_size(gridtune_type type);

/* Writes the next `count` elements of a random fill. */
void cli_argument_randomize(const cli_argument *argument, uint64_t *state, void *elements,
                            size_t count);

#endif
