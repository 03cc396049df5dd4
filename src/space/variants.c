/* Works out a build's variant from the source's expressions. */
#include "space/source.h"

/* The constraints keep every expression within an int. */
static unsigned value_or(const gt_expression *expression, const gt_variable *variables,
                         unsigned otherwise)
{
    return expression ? (unsigned)gt_expression_value(expression, variables, true) : otherwise;
}

gt_variant gt_variant_of_build(const gt_source_space *source, uint32_t build)
{
    const gt_parameters *parameters = &source->parameters;
    gt_places places = gt_build_places(parameters, build);
    gt_variable values[GRIDTUNE_MAX_PARAMETERS];
    for (size_t i = 0; i < parameters->count; i++) {
        const double *numbers = parameters->items[i].numbers;
        values[i].value = numbers ? numbers[places.of[i]] : 0;
    }
    gt_variant variant = source->common;
    for (int d = 0; d < 3; d++) {
        variant.fixed_block[d] = value_or(source->block[d], values, source->block[0] != NULL);
        variant.items_per_thread[d] =
            value_or(source->items_per_thread[d], values, variant.items_per_thread[d]);
    }
    variant.shared_fixed = value_or(source->shared_bytes, values, (unsigned)variant.shared_fixed);
    return variant;
}

gt_variant gt_declared_variant(const gt_space *space, unsigned index)
{
    return space->source ? gt_variant_of_build(space->source, index) : space->variants[index];
}
