/* The public calls about configurations and spaces. None of them launches a kernel. */
#include "handle/lookup.h"

#include "base/input.h"
#include "handle/source.h"
#include "space/candidates.h"

gridtune_status gridtune_pin(gridtune_kernel *kernel, const gridtune_config *config)
{
    GT_TRY(gt_check_given(kernel));
    const gt_shape *pin = NULL;
    if (config) {
        gt_shape shape;
        GT_TRY(gt_kernel_shape(kernel, config, &shape));
        GT_TRY(gt_about(kernel->identity.kernel,
                        gt_shape_check(&kernel->space, &shape.config, "the pin")));
        if (!(pin = gt_winners_keep(&kernel->winners, &kernel->space, &shape.config)))
            return gt_no_memory();
    }
    if (!kernel->pinned_by_setting && atomic_exchange(&kernel->pin, pin) != pin)
        gt_winners_empty_memos(&kernel->winners);
    return GRIDTUNE_OK;
}

gridtune_status gridtune_config_to_text(const gridtune_kernel *kernel,
                                        const gridtune_config *config, char *text, size_t capacity)
{
    gridtune_config normal;
    GT_TRY(gt_check_given(text));
    gt_text copy = gt_text_in(text, capacity);
    GT_TRY(gt_kernel_admit(kernel, config, &normal));
    gt_config_text whole;
    gt_text_add(&copy, "%s", gt_config_write(&kernel->space, &normal, &whole));
    if (copy.length >= capacity)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "the text needs %zu bytes, and has %zu",
                       copy.length + 1, capacity);
    return GRIDTUNE_OK;
}

gridtune_status gridtune_config_from_text(const gridtune_kernel *kernel, const char *text,
                                          gridtune_config *config)
{
    GT_TRY(gt_check_given(kernel));
    GT_TRY(gt_check_given(text));
    GT_TRY(gt_check_given(config));
    return gt_about(kernel->identity.kernel, gt_config_read(&kernel->space, text, config));
}

const char *gridtune_config_parameter(const gridtune_kernel *kernel, const gridtune_config *config,
                                      const char *name)
{
    if (!kernel || !kernel->builds || !config || !name ||
        config->variant >= kernel->space.variant_count)
        return NULL;
    const gt_parameters *parameters = &kernel->space.source->parameters;
    const gt_parameter_values *parameter = gt_parameter_named(parameters, name, strlen(name));
    gt_places places = gt_build_places(parameters, config->variant);
    return parameter ? parameter->texts[places.of[parameter - parameters->items]] : NULL;
}

gridtune_status gridtune_largest_block(const gridtune_kernel *kernel, unsigned variant,
                                       unsigned resident_blocks, size_t shared_bytes,
                                       unsigned *threads)
{
    GT_TRY(gt_check_given(kernel));
    GT_TRY(gt_check_given(threads));
    const gt_space *space = &kernel->space;
    if (variant >= space->variant_count)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s: there is no variant %u; it has %zu",
                       kernel->identity.kernel, variant, space->variant_count);
    if (kernel->builds)
        GT_TRY(gt_about(kernel->identity.kernel, gt_source_require(kernel, variant)));
    const gt_variant *own = &space->variants[variant];
    *threads = shared_bytes > own->limits.max_dynamic_shared
                   ? 0
                   : gt_largest_resident_block(
                         &space->device, &own->limits, resident_blocks ? resident_blocks : 1,
                         own->shared_fixed + shared_bytes, own->shared_per_thread);
    return GRIDTUNE_OK;
}

gridtune_status gridtune_baseline(const gridtune_kernel *kernel, gridtune_config *config)
{
    GT_TRY(gt_check_given(kernel));
    GT_TRY(gt_check_given(config));
    *config = kernel->space.baseline;
    return GRIDTUNE_OK;
}

gridtune_status gridtune_occupancy_choice(const gridtune_kernel *kernel, const gridtune_call *call,
                                          gridtune_config *config)
{
    GT_TRY(gt_check_call(kernel, call));
    GT_TRY(gt_check_given(config));
    return gt_about(
        kernel->identity.kernel,
        gt_occupancy_choice(&kernel->space, gt_call_is_empty(call) ? NULL : call, config));
}

gridtune_status gridtune_candidates(const gridtune_kernel *kernel, const gridtune_call *call,
                                    gridtune_config *configs, size_t capacity, size_t *count)
{
    GT_TRY(gt_check_call(kernel, call));
    GT_TRY(gt_check_given(count));
    if (capacity)
        GT_TRY(gt_check_given(configs));
    *count = 0;
    if (gt_call_is_empty(call))
        return GRIDTUNE_OK;
    gt_candidates list;
    gt_source_lock(kernel);
    gridtune_status status = gt_candidates_list(&kernel->space, call, &list);
    gt_source_unlock(kernel);
    for (size_t i = 0; status == GRIDTUNE_OK && i < list.count; i++) {
        if (list.items[i].refusal != GT_LEGAL)
            continue;
        if (*count < capacity)
            configs[*count] = list.items[i].config;
        ++*count;
    }
    gt_candidates_free(&list);
    return status;
}
