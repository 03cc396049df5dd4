/* The values of the flags that add a compile-time axis. */
#ifndef GT_CLI_SWEEP_AXIS_H
#define GT_CLI_SWEEP_AXIS_H

#include "compile/nvcc_axes.h"

enum { CLI_MAX_BUILDS = 4096 };

/* "UNROLL=1,2,4" */
gridtune_status cli_add_macro(gt_nvcc_axes *axes, const char *text);

/* "32,64" and "256x2,1024". Either replaces the limits. */
gridtune_status cli_read_register_caps(gt_heap *heap, const char *text, gt_nvcc_axes *axes);
gridtune_status cli_read_launch_bounds(gt_heap *heap, const char *text, gt_nvcc_axes *axes);

#endif
