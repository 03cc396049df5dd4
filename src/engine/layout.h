/* A problem's candidates as points on axes: the provider's, then those of the launch shape. */
#ifndef GT_ENGINE_LAYOUT_H
#define GT_ENGINE_LAYOUT_H

#include "engine/problem.h"

#define GT_ALL_BUILDS UINT32_MAX

/* The values that one build's candidates, or all, have on an axis of the launch shape. */
gridtune_status gt_values_on(const gt_problem *problem, uint32_t build, unsigned axis,
                             gt_heap *heap, gt_values *values);

/* Fills in the axes, coordinates and promises of problem->layout. */
gridtune_status gt_lay_out(gt_problem *problem);

#endif
