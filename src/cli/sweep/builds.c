#include "cli/sweep/builds.h"

#include "cli/shared/cli.h"

#include <string.h>

const char *cli_kernel_tuner_definitions(const cli_file_options *options, uint32_t build)
{
    gt_heap *heap = options->toolchain.heap;
    const char *text = "";
    unsigned named_sides = 0;
    const gt_parameters *macros = &options->axes.macros;
    gt_places places = gt_nvcc_places(&options->axes, build);
    for (size_t i = 0; i < macros->count; i++) {
        const char *name = macros->items[i].name;
        int side = cli_side_named(name);
        named_sides |= side >= 0 ? 1u << side : 0;
        /* nvcc expands no macro in #pragma unroll. */
        if (strstr(name, "loop_unroll_factor"))
            text = gt_must_format(heap, "%sconstexpr int %s = %s;\n", text, name,
                                  gt_value_text(macros, &places, i));
    }
    gridtune_kernel_desc desc;
    if (!named_sides || cli_describe_build(options, build, &desc) != GRIDTUNE_OK)
        return text;
    for (unsigned d = 0; d < 3; d++)
        if (!(named_sides >> d & 1))
            text = gt_must_format(heap, "%s#define block_size_%c %u\n", text, 'x' + d,
                                  d < desc.dimensions ? desc.baseline.block[d] : 1);
    return gt_must_format(heap, "%s#define kernel_tuner 1\n", text);
}

static gridtune_status declare(const cli_file_options *options, gt_nvcc_provider *nvcc,
                               uint32_t build)
{
    gridtune_kernel_desc desc;
    GT_TRY(cli_describe_build(options, build, &desc));
    if (build && desc.baseline.block[0] == GRIDTUNE_ANY_BLOCK)
        desc.baseline = nvcc->builds[0].space.baseline;
    return gt_space_declare(&nvcc->builds[build].space, &desc);
}

gridtune_status cli_list_builds(cli_file_options *options, gt_nvcc_provider *nvcc)
{
    nvcc->toolchain = &options->toolchain;
    gt_nvcc_list_builds(nvcc, &options->axes, options->kernel);
    nvcc->provider.sets_block = cli_block_is_compiled_in(options);
    for (uint32_t b = 0; b < nvcc->provider.build_count; b++)
        nvcc->builds[b].prelude =
            gt_must_format(options->toolchain.heap, "#define GRIDTUNE_SWEEPING 1\n%s%s",
                           cli_kernel_tuner_definitions(options, b), nvcc->builds[b].prelude);
    return declare(options, nvcc, 0);
}

gridtune_status cli_declare_builds(const cli_file_options *options, gt_nvcc_provider *nvcc)
{
    GT_TRY(gt_space_settle(&nvcc->builds[0].space));
    size_t left_out = 0;
    for (uint32_t b = 1; b < nvcc->provider.build_count; b++) {
        if (declare(options, nvcc, b) == GRIDTUNE_OK) {
            gt_nvcc_set_limits(nvcc, b);
            continue;
        }
        nvcc->provider.builds[b].state = GT_BUILD_LEFT_OUT;
        if (!left_out++)
            cli_say("leaving out %s: %s", nvcc->provider.builds[b].label, gridtune_last_error());
    }
    if (left_out > 1)
        cli_say("leaving out %zu more builds that have no valid launch", left_out - 1);
    return GRIDTUNE_OK;
}

static gridtune_status fill_buffer(const cli_argument *argument, uint64_t seed, gt_capture *capture)
{
    size_t size = cli_type_size(argument->type);
    gt_part part = {.kind = GT_PART_BUFFER,
                    .is_zero = argument->fill == CLI_FILL_ZEROS,
                    .bytes = argument->count * size,
                    .type = argument->type,
                    .role = argument->role,
                    .tolerance = argument->tolerance};
    void *contents;
    GT_TRY(gt_capture_add(capture, &part, "", &contents));
    if (argument->fill == CLI_FILL_RANDOM)
        cli_argument_randomize(argument, &seed, contents, argument->count);
    if (argument->fill != CLI_FILL_FILE)
        return GRIDTUNE_OK;
    FILE *file = fopen(argument->path, "rbe");
    bool is_read = file && fread(contents, size, argument->count, file) == argument->count;
    if (file)
        fclose(file);
    return is_read ? GRIDTUNE_OK
                   : gt_fail(GRIDTUNE_ERROR_INVALID, "cannot read %s", argument->path);
}

gridtune_status cli_fill_arguments(const cli_file_options *options, uint64_t device_bytes,
                                   gt_capture *capture)
{
    for (size_t i = 0; i < options->argument_count; i++) {
        const cli_argument *argument = &options->arguments[i];
        if (argument->value) {
            GT_TRY(gt_capture_add_value(capture, argument->value, argument->size));
            continue;
        }
        if (argument->count > device_bytes / cli_type_size(argument->type))
            return gt_fail(GRIDTUNE_ERROR_NO_ROOM, "--arg '%.200s' is larger than the GPU's memory",
                           argument->text);
        GT_TRY(fill_buffer(argument, options->seed + ((uint64_t)i << 32), capture));
    }
    return GRIDTUNE_OK;
}
