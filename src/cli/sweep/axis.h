/* Compile-time axes: macros, and one list of register caps or launch bounds. */
#ifndef GT_CLI_SWEEP_AXIS_H
#define GT_CLI_SWEEP_AXIS_H

#include "compile/toolchain.h"

enum { CLI_MAX_MACROS = GRIDTUNE_MAX_PARAMETERS, CLI_MAX_BUILDS = 4096 };

typedef struct cli_axis_value {
    const char *text;
    double number;    /* NaN if it is a word */
    gt_bounds bounds; /* zeros for a macro */
} cli_axis_value;

/* The values are in the order given. */
typedef struct cli_axis {
    const char *name;
    cli_axis_value *values;
    size_t count;
    const char *text; /* of a macro, as it was given */
} cli_axis;

/* "UNROLL=1,2,4" */
gridtune_status cli_axis_of_macro(gt_heap *heap, const char *text, cli_axis *axis);

/* "32,64" and "256x2,1024". Both get a first value 0, which is no limit. */
gridtune_status cli_axis_of_register_caps(gt_heap *heap, const char *text, cli_axis *axis);
gridtune_status cli_axis_of_launch_bounds(gt_heap *heap, const char *text, cli_axis *axis);

#endif
