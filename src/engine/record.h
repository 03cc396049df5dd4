/* What a search leaves for the table of winners and for the cache. */
#ifndef GT_ENGINE_RECORD_H
#define GT_ENGINE_RECORD_H

#include "engine/problem.h"

gt_finding gt_problem_finding(const gt_problem *problem, uint32_t winner, gt_winner_state state,
                              bool verified);

/* Sets the fields of a result that describe its winner. */
void gt_result_describe(gridtune_result *result, const gt_finding *finding);

/* The finding with every trial so far; the caller sets the identity. It points into `heap` and the
 * problem.
 *
 * The record covers the build of `baseline`, and gives that candidate as its baseline, so that it
 * suits a program that is compiled like the build. Builds that are variants of one space count as
 * one, here and below. */
gridtune_status gt_record_build(const gt_problem *problem, uint32_t baseline,
                                const gt_finding *finding, double elapsed_ms, gt_heap *heap,
                                gt_winner_record *record);

/* Likewise for all builds, with each one's label in its configurations. It has the trials of an
 * `earlier` problem too, with the same axes, where `problem` has not tried them again. */
gridtune_status gt_record_builds(const gt_problem *problem, const gt_problem *earlier,
                                 uint32_t winner, const gt_finding *finding, double elapsed_ms,
                                 gt_heap *heap, gt_winner_record *record);

/* Stores the build's candidates that faulted themselves, and none that was skipped, as faults of a
 * handle with the build's space. */
void gt_store_faults_of(const gt_problem *problem, uint32_t build, gridtune_kernel *kernel);

#endif
