#include "space/source.h"

#include "base/input.h"
#include "space/axes.h"

#include <limits.h>
#include <string.h>

#define invalid(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

static gridtune_status in_field(const char *field, gridtune_status status)
{
    return status == GRIDTUNE_OK ? status : gt_fail(status, "%s: %s", field, gridtune_last_error());
}

/* A key is one line. */
static gridtune_status add_rule(gt_source_space *source, const char *field, const char *text)
{
    char *rules = gt_heap_format(&source->parameters.heap, "%s; %s %s", source->rules, field, text);
    if (!rules)
        return gt_no_memory();
    for (char *at = rules; (at = strpbrk(at, "\t\r\n"));)
        *at = ' ';
    source->rules = rules;
    return GRIDTUNE_OK;
}

static gridtune_status constrain(gt_source_space *source, const char *text)
{
    return text ? gt_parameters_constrain(&source->parameters, text) : gt_no_memory();
}

/* Values that take the expression out of its range make no build. */
static gridtune_status read_bounded(gt_source_space *source, const char *field, const char *text,
                                    int least, int most, const gt_expression **expression)
{
    if (!text)
        return GRIDTUNE_OK;
    gt_heap *heap = &source->parameters.heap;
    GT_TRY(in_field(field, gt_parameters_read_expression(&source->parameters, text, expression)));
    GT_TRY(constrain(source, gt_heap_format(heap, "(%s) >= %d", text, least)));
    GT_TRY(constrain(source, gt_heap_format(heap, "(%s) <= %d", text, most)));
    return add_rule(source, field, text);
}

static gridtune_status read_launch(gt_source_space *source, const gridtune_source *given)
{
    static const char *const sides[] = {"block[0]", "block[1]", "block[2]"};
    static const char *const items[] = {"items_per_thread[0]", "items_per_thread[1]",
                                        "items_per_thread[2]"};
    const char *const *block = given->block;
    if (!block[0] && (block[1] || block[2]))
        return invalid("source.block has no expression for x");
    for (int d = 0; d < 3; d++) {
        GT_TRY(read_bounded(source, sides[d], block[d], 1, GT_MAX_THREADS, &source->block[d]));
        GT_TRY(read_bounded(source, items[d], given->items_per_thread[d], 1, INT_MAX,
                            &source->items_per_thread[d]));
    }
    if (block[0])
        GT_TRY(constrain(source, gt_heap_format(&source->parameters.heap, "(%s)*(%s)*(%s) <= %u",
                                                block[0], block[1] ? block[1] : "1",
                                                block[2] ? block[2] : "1", GT_MAX_THREADS)));
    return read_bounded(source, "shared_bytes", given->shared_bytes, 0, GT_MAX_SHARED_BYTES,
                        &source->shared_bytes);
}

static gridtune_status read_builds(gt_source_space *source, const gridtune_source *given)
{
    gt_parameters *parameters = &source->parameters;
    GT_TRY(gt_check_texts("source.parameters", given->parameters, given->parameter_count));
    GT_TRY(gt_check_texts("source.constraints", given->constraints, given->constraint_count));
    for (size_t i = 0; i < given->parameter_count; i++)
        GT_TRY(in_field("a parameter", gt_parameters_add(parameters, given->parameters[i])));
    for (size_t i = 0; i < given->constraint_count; i++) {
        GT_TRY(in_field("a constraint", constrain(source, given->constraints[i])));
        GT_TRY(add_rule(source, "where", given->constraints[i]));
    }
    GT_TRY(read_launch(source, given));
    return gt_parameters_list_builds(parameters);
}

static gridtune_status choose_baseline(gt_parameters *parameters, const char *text)
{
    char *rest = gt_heap_string(&parameters->heap, text);
    if (!rest)
        return gt_no_memory();
    gt_places places = gt_build_places(parameters, 0);
    while (rest) {
        char *value = strsep(&rest, ",");
        const char *name = gt_trim(strsep(&value, "="));
        const gt_parameter_values *parameter = gt_parameter_named(parameters, name, strlen(name));
        if (!parameter || !value)
            return invalid("it takes PARAMETER=VALUE,..., not '%.64s'", name);
        GT_TRY(gt_parameters_set(parameters, parameter, gt_trim(value), &places));
    }
    uint32_t build = 0;
    GT_TRY(gt_build_number(parameters, &places, &build));
    gt_make_baseline(parameters, build);
    return GRIDTUNE_OK;
}

static gridtune_status check_descriptor(const gridtune_kernel_desc *desc, bool sets_block)
{
    if (desc->function.kernel || desc->function.host || desc->variants || desc->axes ||
        desc->version || desc->baseline.variant)
        return invalid("a kernel from source has no desc.function, variants, axes or version");
    if (desc->flags & (GRIDTUNE_ONLINE | GRIDTUNE_DERIVE))
        return invalid("a kernel from source cannot have GRIDTUNE_ONLINE or GRIDTUNE_DERIVE");
    if (sets_block && (desc->baseline.block[0] || desc->blocks))
        return invalid("source.block leaves no desc.baseline.block or desc.blocks to choose");
    return GRIDTUNE_OK;
}

static gridtune_status check_names(const gt_space *space)
{
    for (unsigned axis = 0; axis < GT_AXIS_USER; axis++) {
        const char *name = gt_axis_name(space, axis);
        if (gt_axis_exists(space, axis) &&
            gt_parameter_named(&space->source->parameters, name, strlen(name)))
            return invalid("the parameter %s has the name of an axis of the launch; rename it, or "
                           "if it is a side of the block, give it in source.block",
                           name);
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_space_declare_source(gt_space *space, gt_source_space *source,
                                        const gridtune_kernel_desc *desc,
                                        const gridtune_source *given)
{
    source->rules = "";
    GT_TRY(check_descriptor(desc, given->block[0] != NULL));
    GT_TRY(read_builds(source, given));
    if (given->baseline)
        GT_TRY(in_field("source.baseline", choose_baseline(&source->parameters, given->baseline)));

    gridtune_kernel_desc own = *desc;
    if (source->block[0]) {
        gt_variant first = gt_variant_of_build(source, 0);
        memcpy(own.baseline.block, first.fixed_block, sizeof own.baseline.block);
        if (!own.dimensions)
            own.dimensions = source->block[2] ? 3 : source->block[1] ? 2 : 1;
    }
    GT_TRY(gt_space_declare(space, &own));
    source->common = space->variants[0];
    space->source = source;
    /* The pages of this array stay untouched until a tune. */
    space->variants =
        gt_heap_array(&space->heap, source->parameters.build_count, sizeof(gt_variant));
    if (!space->variants)
        return gt_no_memory();
    space->variant_count = source->parameters.build_count;
    space->variants[0] = gt_variant_of_build(source, 0);
    GT_TRY(check_names(space));
    return gt_space_check_size(space);
}
