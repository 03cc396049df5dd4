#include "cli/sweep/axis.h"

#include "cli/shared/nvcc_options.h"
#include "cli/shared/size.h"

#include <string.h>

#define invalid(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

gridtune_status cli_add_macro(gt_nvcc_axes *axes, const char *text)
{
    static const char *const taken[] = {"y_split", "grid_multiple", "max_registers",
                                        "launch_bounds"};
    GT_TRY(gt_parameters_add(&axes->macros, text));
    for (size_t i = 0; i < GT_COUNT(taken); i++)
        if (gt_parameter_named(&axes->macros, taken[i], strlen(taken[i])))
            return invalid("%s names an axis of gridtune's; define OTHER, and pass -D%s=OTHER",
                           taken[i], taken[i]);
    return GRIDTUNE_OK;
}

static gridtune_status read_register_cap(const char *text, gt_bounds *limit)
{
    uint64_t cap;
    GT_TRY(gt_evaluate_count(text, (gt_bindings){0}, 16, 255, &cap));
    *limit = (gt_bounds){.max_registers = (unsigned)cap};
    return GRIDTUNE_OK;
}

static gridtune_status read_launch_bound(const char *text, gt_bounds *limit)
{
    cli_size sides;
    if (cli_size_from_text(text, &sides) != GRIDTUNE_OK || sides.dimensions > 2 ||
        sides.extent[0] > 1024 || sides.extent[1] > 32)
        return invalid("a bound is THREADS or THREADSxBLOCKS, up to 1024x32, not '%.64s'", text);
    *limit = (gt_bounds){.max_threads = (unsigned)sides.extent[0],
                         .min_blocks = sides.dimensions == 2 ? (unsigned)sides.extent[1] : 0};
    return GRIDTUNE_OK;
}

static gridtune_status read_limits(gt_heap *heap, const char *list,
                                   gridtune_status (*read)(const char *text, gt_bounds *limit),
                                   gt_nvcc_axes *axes)
{
    const char **texts;
    size_t count = cli_split(heap, list, &texts);
    if (count > CLI_MAX_BUILDS)
        return invalid("there are more than %d values", CLI_MAX_BUILDS);
    gt_bounds *limits = gt_must_array(heap, count + 1, sizeof *limits);
    for (size_t i = 1; i <= count; i++) {
        GT_TRY(read(texts[i - 1], &limits[i]));
        for (size_t earlier = 1; earlier < i; earlier++)
            if (memcmp(&limits[earlier], &limits[i], sizeof *limits) == 0)
                return invalid("the value %.64s is given twice", texts[i - 1]);
    }
    axes->limits = limits;
    axes->limit_count = (uint32_t)count + 1;
    return GRIDTUNE_OK;
}

static int by_descending_cap(const void *a, const void *b)
{
    return (int)((const gt_bounds *)b)->max_registers - (int)((const gt_bounds *)a)->max_registers;
}

gridtune_status cli_read_register_caps(gt_heap *heap, const char *text, gt_nvcc_axes *axes)
{
    GT_TRY(read_limits(heap, text, read_register_cap, axes));
    qsort(axes->limits + 1, axes->limit_count - 1, sizeof *axes->limits, by_descending_cap);
    return GRIDTUNE_OK;
}

gridtune_status cli_read_launch_bounds(gt_heap *heap, const char *text, gt_nvcc_axes *axes)
{
    return read_limits(heap, text, read_launch_bound, axes);
}
