#include "compile/nvcc_axes.h"

#include <ctype.h>
#include <string.h>

enum { TYPICAL_COMPILE_MS = 1000, PAST_THE_HIGHEST_CAP = 256 };

/* Whether a list that follows "template <" declares the name, as "int TILE" or "class T" do. */
static bool declares(const char *list, const char *name)
{
    bool follows_a_word = false;
    for (size_t length; *list && !strchr(">{;", *list); list += length ? length : 1) {
        length = gt_identifier_length(list);
        if (follows_a_word && length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
        follows_a_word = length > 0 || (follows_a_word && isspace((unsigned char)*list));
    }
    return false;
}

static bool is_template_parameter(const char *source, const char *name)
{
    while ((source = strstr(source, "template"))) {
        source += strlen("template");
        source += strspn(source, " \t\r\n");
        if (*source == '<' && declares(source + 1, name))
            return true;
    }
    return false;
}

static uint32_t template_arguments(const gt_parameters *macros, const char *kernel,
                                   const char *source)
{
    uint32_t found = 0;
    for (size_t i = 0; kernel && i < macros->count; i++)
        if (strstr(kernel, macros->items[i].name) &&
            is_template_parameter(source, macros->items[i].name))
            found |= UINT32_C(1) << i;
    return found;
}

/* Register caps are ordered, and launch bounds are not. */
static gt_build_axis axis_of_limits(gt_heap *heap, const gt_nvcc_axes *axes)
{
    uint32_t count = axes->limit_count;
    if (!axes->limits[count - 1].max_registers)
        return (gt_build_axis){"launch_bounds", count, NULL};
    double *caps = gt_must_array(heap, count, sizeof *caps);
    for (uint32_t i = 0; i < count; i++)
        caps[count - 1 - i] = i ? axes->limits[i].max_registers : PAST_THE_HIGHEST_CAP;
    return (gt_build_axis){"max_registers", count, caps};
}

static void describe(gt_nvcc_provider *nvcc, const gt_nvcc_axes *axes, const char *kernel,
                     uint32_t index)
{
    gt_heap *heap = nvcc->toolchain->heap;
    gt_places places = gt_nvcc_places(axes, index);
    gt_bounds limit = gt_nvcc_limit(axes, index);
    gt_text label = gt_text_on(heap), prelude = gt_text_on(heap), name = gt_text_on(heap);
    gt_write_values(&axes->macros, &places, &label);
    if (axes->limit_count > 1) {
        gt_text_add(&label, "%s%s=%u", label.length ? "," : "",
                    nvcc->provider.axes[axes->macros.count].name,
                    limit.max_registers ? limit.max_registers : limit.max_threads);
        if (limit.min_blocks)
            gt_text_add(&label, "x%u", limit.min_blocks);
        gt_text_put(&prelude, gt_bounds_prelude(heap, limit));
    }
    gt_write_macros(&axes->macros, &places, nvcc->template_arguments, &prelude);
    if (kernel)
        gt_write_substituted(&axes->macros, &places, kernel, &name);
    nvcc->builds[index] = (gt_nvcc_build){.prelude = gt_must(gt_text_whole(&prelude)),
                                          .kernel = kernel ? gt_must(gt_text_whole(&name)) : NULL,
                                          .max_threads = limit.max_threads};
    nvcc->provider.builds[index].label = gt_must(gt_text_whole(&label));
    nvcc->provider.builds[index].space = &nvcc->builds[index].space;
}

void gt_nvcc_list_builds(gt_nvcc_provider *nvcc, const gt_nvcc_axes *axes, const char *kernel)
{
    const gt_toolchain *toolchain = nvcc->toolchain;
    gt_heap *heap = toolchain->heap;
    nvcc->instantiates = kernel && strchr(kernel, '<');
    nvcc->template_arguments = template_arguments(&axes->macros, kernel, toolchain->source_text);
    nvcc->builds = gt_must_array(heap, gt_nvcc_build_count(axes), sizeof *nvcc->builds);
    nvcc->provider = (gt_provider){.compile = gt_nvcc_compile,
                                   .compile_ms = TYPICAL_COMPILE_MS,
                                   .parallel = toolchain->parallel};
    gt_build_axis limits = axis_of_limits(heap, axes);
    gt_must(gt_provider_lay_out(heap, &axes->macros, limits.count > 1 ? &limits : NULL,
                                &(gt_build){.state = GT_BUILD_PENDING}, &nvcc->provider));
    for (uint32_t i = 0; i < nvcc->provider.build_count; i++)
        describe(nvcc, axes, kernel, i);
}

/* The build that has the macro's first value and is otherwise the same, if the constraints have
 * left it; else the build itself. */
static uint32_t with_first_value(const gt_nvcc_axes *axes, uint32_t build, size_t macro)
{
    const gt_parameters *macros = &axes->macros;
    gt_places places = gt_nvcc_places(axes, build);
    for (places.of[macro] = 0; macros->items[macro].positions[places.of[macro]];)
        places.of[macro]++;
    uint32_t number = 0;
    return gt_build_number(macros, &places, &number) == GRIDTUNE_OK
               ? build - build % macros->build_count + number
               : build;
}

bool gt_nvcc_macro_had_no_effect(const gt_nvcc_provider *nvcc, const gt_nvcc_axes *axes,
                                 size_t macro)
{
    bool compared = false;
    for (uint32_t other = 1; other < nvcc->provider.build_count; other++) {
        uint32_t first = with_first_value(axes, other, macro);
        gt_build_state one = nvcc->provider.builds[first].state;
        gt_build_state two = nvcc->provider.builds[other].state;
        if (one == GT_BUILD_READY ? two == GT_BUILD_FAILED
                                  : one == GT_BUILD_FAILED && two == GT_BUILD_READY)
            return false;
        if (other == first || one != GT_BUILD_READY || two != GT_BUILD_READY)
            continue;
        if (nvcc->builds[first].code_hash != nvcc->builds[other].code_hash)
            return false;
        compared = true;
    }
    return compared;
}
