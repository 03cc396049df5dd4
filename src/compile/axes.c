#include "compile/axes.h"

#include <string.h>

void gt_write_macros(const gt_parameters *parameters, const gt_places *places,
                     uint32_t template_arguments, gt_text *text)
{
    for (size_t i = 0; i < parameters->count; i++)
        if (!(template_arguments >> i & 1))
            gt_text_add(text, "#define %s %s\n", parameters->items[i].name,
                        gt_value_text(parameters, places, i));
}

gt_build *gt_provider_lay_out(gt_heap *heap, const gt_parameters *parameters,
                              const gt_build_axis *last, const gt_build *common,
                              gt_provider *provider)
{
    size_t own = parameters->count, width = own + (last != NULL);
    uint32_t count = parameters->build_count * (last ? last->count : 1);
    gt_build *builds = gt_heap_array(heap, count, sizeof *builds);
    gt_build_axis *axes = gt_heap_array(heap, width, sizeof *axes);
    uint16_t *row = gt_heap_array(heap, count * width, sizeof *row);
    if (!builds || !axes || !row)
        return NULL;
    for (size_t i = 0; i < own; i++) {
        const gt_parameter_values *parameter = &parameters->items[i];
        axes[i] = (gt_build_axis){parameter->name, (uint32_t)parameter->count, parameter->numbers};
    }
    if (last)
        axes[own] = *last;
    for (uint32_t i = 0; i < count; i++, row += width) {
        gt_places places = gt_build_places(parameters, i % parameters->build_count);
        builds[i] = *common;
        builds[i].coordinates = memcpy(row, places.of, own * sizeof *row);
        if (last)
            row[own] = (uint16_t)(last->count - 1 - i / parameters->build_count);
    }
    provider->builds = builds;
    provider->build_count = count;
    provider->axes = axes;
    provider->axis_count = width;
    return builds;
}
