#include "engine/layout.h"

#include <stdlib.h>

gridtune_status gt_values_on(const gt_problem *problem, uint32_t build, unsigned axis,
                             gt_heap *heap, gt_values *values)
{
    /* Each variant may add a fixed block, and each build a baseline of its own. */
    size_t room = GRIDTUNE_MAX_AXIS_VALUES + GRIDTUNE_MAX_VARIANTS +
                  (size_t)problem->options.provider->build_count;
    int *items = gt_heap_array(heap, problem->listed < room ? problem->listed : room, sizeof(int));
    if (!items)
        return gt_no_memory();
    *values = (gt_values){items, 0};
    for (uint32_t i = 0; i < problem->listed; i++)
        if (build == GT_ALL_BUILDS || problem->notes[i].build == build)
            gt_insert_value(items, &values->count, gt_axis_value(&problem->trials[i].config, axis));
    return GRIDTUNE_OK;
}

/* `column` is the first candidate's coordinate on this axis. */
static gridtune_status lay_out_shape_axis(gt_problem *problem, unsigned axis,
                                          gt_search_axis *described, uint16_t *column)
{
    const gt_space *space = problem->trials[GT_BASELINE].space;
    gt_values values;
    GT_TRY(gt_values_on(problem, GT_ALL_BUILDS, axis, &problem->heap, &values));
    double *numbers = gt_heap_array(&problem->heap, values.count, sizeof *numbers);
    if (!numbers)
        return gt_no_memory();
    for (size_t i = 0; i < values.count; i++)
        numbers[i] = values.items[i];
    *described = (gt_search_axis){gt_axis_name(space, axis), (uint32_t)values.count,
                                  gt_axis_is_ordered(space, axis) ? numbers : NULL};
    for (size_t c = 0; c < problem->count; c++) {
        int value = gt_axis_value(&problem->trials[c].config, axis);
        const int *found = bsearch(&value, values.items, values.count, sizeof value, gt_order_ints);
        column[c * problem->layout.axis_count] = (uint16_t)(found - values.items);
    }
    return GRIDTUNE_OK;
}

/* With an axis that only follows the builds' own, no candidate would differ from another on one
 * axis alone. */
static bool is_searched(const gt_problem *problem, unsigned axis)
{
    bool is_side = axis >= GT_AXIS_BLOCK_X && axis <= GT_AXIS_BLOCK_Z;
    return gt_axis_exists(problem->trials[GT_BASELINE].space, axis) &&
           !(is_side && problem->options.provider->sets_block);
}

static gridtune_status lay_out_builds(gt_problem *problem)
{
    const gt_provider *provider = problem->options.provider;
    if (!provider->compile)
        return GRIDTUNE_OK;
    uint32_t *of = gt_heap_array(&problem->heap, problem->count, sizeof *of);
    if (!of)
        return gt_no_memory();
    for (uint32_t c = 0; c < problem->count; c++)
        of[c] = problem->notes[c].build;
    problem->layout.builds =
        (gt_search_builds){of, provider->build_count, provider->compile_ms, provider->parallel};
    return GRIDTUNE_OK;
}

gridtune_status gt_lay_out(gt_problem *problem)
{
    const gt_provider *provider = problem->options.provider;
    size_t width = provider->axis_count;
    for (unsigned axis = 0; axis < GT_AXIS_COUNT; axis++)
        width += is_searched(problem, axis);
    gt_search_axis *axes = gt_heap_array(&problem->heap, width, sizeof *axes);
    uint16_t *rows = gt_heap_array(&problem->heap, problem->count * width, sizeof *rows);
    float *promise = gt_heap_array(&problem->heap, problem->count, sizeof *promise);
    if (!axes || !rows || !promise)
        return gt_no_memory();
    gt_search_problem *layout = &problem->layout;
    layout->axes = axes;
    layout->axis_count = width;
    layout->coordinates = rows;
    layout->candidate_count = problem->count;
    layout->promise = promise;

    for (uint32_t c = 0; c < problem->count; c++)
        promise[c] = problem->notes[c].promise;
    size_t a = 0;
    for (; a < provider->axis_count; a++) {
        const gt_build_axis *axis = &provider->axes[a];
        axes[a] = (gt_search_axis){axis->name, axis->count, axis->values};
        for (uint32_t c = 0; c < problem->count; c++)
            rows[c * width + a] = gt_problem_build(problem, c)->coordinates[a];
    }
    for (unsigned axis = 0; axis < GT_AXIS_COUNT; axis++) {
        if (!is_searched(problem, axis))
            continue;
        GT_TRY(lay_out_shape_axis(problem, axis, &axes[a], rows + a));
        a++;
    }
    return lay_out_builds(problem);
}
