#include "cli/sweep/builds.h"

#include "cli/shared/cli.h"
#include "space/expression.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TYPICAL_COMPILE_MS = 1000 };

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

bool cli_is_template_parameter(const cli_file_options *options, size_t macro)
{
    const char *name = options->axes[macro].name, *at = options->toolchain.source_text;
    if (!options->kernel || !strstr(options->kernel, name))
        return false;
    while ((at = strstr(at, "template"))) {
        at += strlen("template");
        at += strspn(at, " \t\r\n");
        if (*at == '<' && declares(at + 1, name))
            return true;
    }
    return false;
}

const char *cli_kernel_tuner_definitions(const cli_file_options *options, size_t build)
{
    gt_heap *heap = options->toolchain.heap;
    const char *text = "";
    unsigned named_sides = 0;
    for (size_t i = 0; i < options->macro_count; i++) {
        const char *name = options->axes[i].name;
        int side = cli_side_named(name);
        named_sides |= side >= 0 ? 1u << side : 0;
        /* nvcc expands no macro in #pragma unroll. */
        if (strstr(name, "loop_unroll_factor"))
            text = gt_must_format(heap, "%sconstexpr int %s = %s;\n", text, name,
                                  cli_value_of(options, build, i)->text);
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

static const char *prelude_of(const cli_file_options *options, size_t build)
{
    gt_heap *heap = options->toolchain.heap;
    const char *text = gt_must_format(heap, "#define GRIDTUNE_SWEEPING 1\n%s%s",
                                      options->axis_count > options->macro_count
                                          ? gt_bounds_prelude(heap, cli_bounds_of(options, build))
                                          : "",
                                      cli_kernel_tuner_definitions(options, build));
    for (size_t i = 0; i < options->macro_count; i++)
        if (!cli_is_template_parameter(options, i))
            text = gt_must_format(heap, "%s#define %s %s\n", text, options->axes[i].name,
                                  cli_value_of(options, build, i)->text);
    return text;
}

/* --kernel with the build's values for its macros: "relax<float, UNROLL>". */
static const char *kernel_name_of(const cli_file_options *options, size_t build)
{
    gt_heap *heap = options->toolchain.heap;
    const char *name = options->kernel ? "" : NULL;
    for (const char *at = options->kernel; at && *at;) {
        size_t length = gt_identifier_length(at) ? gt_identifier_length(at) : 1;
        const char *word = gt_must_copy(heap, at, length), *replacement = word;
        for (size_t i = 0; i < options->macro_count; i++)
            if (strcmp(options->axes[i].name, word) == 0)
                replacement = cli_value_of(options, build, i)->text;
        name = gt_must_format(heap, "%s%s", name, replacement);
        at += length;
    }
    return name;
}

static const char *label_of(const cli_file_options *options, size_t build)
{
    const char *label = "";
    for (size_t i = 0; i < options->axis_count; i++)
        label = gt_must_format(options->toolchain.heap, "%s%s%s=%s", label, i ? "," : "",
                               options->axes[i].name, cli_value_of(options, build, i)->text);
    return label;
}

/* An axis of distinct numbers is ordered by them. `places` gets each value's place on it. */
static gt_build_axis search_axis(gt_heap *heap, const cli_axis *axis, uint16_t *places)
{
    double *values = gt_must_array(heap, axis->count, sizeof *values);
    bool ordered = true;
    for (size_t i = 0; i < axis->count; i++) {
        double number = axis->values[i].number;
        places[i] = 0;
        for (size_t other = 0; other < axis->count; other++) {
            places[i] += axis->values[other].number < number;
            ordered = ordered && (axis->values[other].number == number) == (other == i);
        }
        values[places[i]] = number;
    }
    for (size_t i = 0; !ordered && i < axis->count; i++)
        places[i] = (uint16_t)i;
    return (gt_build_axis){axis->name, (uint32_t)axis->count, ordered ? values : NULL};
}

static void lay_out(const cli_file_options *options, gt_provider *provider)
{
    gt_heap *heap = options->toolchain.heap;
    size_t width = options->axis_count;
    gt_build_axis *axes = gt_must_array(heap, width, sizeof *axes);
    uint16_t *rows = gt_must_array(heap, options->build_count * width, sizeof *rows);
    for (size_t a = 0; a < width; a++) {
        uint16_t *places = gt_must_array(heap, options->axes[a].count, sizeof *places);
        axes[a] = search_axis(heap, &options->axes[a], places);
        for (size_t b = 0; b < options->build_count; b++)
            rows[b * width + a] = places[cli_value_index(options, b, a)];
    }
    for (size_t b = 0; b < options->build_count; b++)
        provider->builds[b].coordinates = rows + b * width;
    provider->axes = axes;
    provider->axis_count = width;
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
    gt_heap *heap = options->toolchain.heap;
    size_t count = options->build_count;
    nvcc->toolchain = &options->toolchain;
    nvcc->builds = gt_must_array(heap, count, sizeof *nvcc->builds);
    nvcc->provider = (gt_provider){
        .builds = gt_must_array(heap, count, sizeof(gt_build)),
        .build_count = (uint32_t)count,
        .sets_block = cli_block_is_compiled_in(options),
        .compile = gt_nvcc_compile,
        .compile_ms = TYPICAL_COMPILE_MS,
        .parallel = options->toolchain.parallel ? options->toolchain.parallel : gt_core_count()};
    for (size_t b = 0; b < count; b++) {
        nvcc->builds[b] = (gt_nvcc_build){.prelude = prelude_of(options, b),
                                          .kernel = kernel_name_of(options, b),
                                          .max_threads = cli_bounds_of(options, b).max_threads};
        nvcc->provider.builds[b] = (gt_build){.label = label_of(options, b),
                                              .state = GT_BUILD_PENDING,
                                              .space = &nvcc->builds[b].space};
    }
    nvcc->instantiates = options->kernel && strchr(options->kernel, '<');
    lay_out(options, &nvcc->provider);
    return declare(options, nvcc, 0);
}

gridtune_status cli_declare_builds(const cli_file_options *options, gt_nvcc_provider *nvcc)
{
    GT_TRY(gt_space_settle(&nvcc->builds[0].space));
    size_t left_out = 0;
    for (uint32_t b = 1; b < options->build_count; b++) {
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

bool cli_macro_had_no_effect(const cli_file_options *options, const gt_nvcc_provider *nvcc,
                             size_t axis)
{
    uint64_t stride = 1;
    for (size_t i = 0; i < axis; i++)
        stride *= options->axes[i].count;
    bool compared = false;
    for (size_t other = 1; other < options->build_count; other++) {
        if (nvcc->provider.builds[other].state == GT_BUILD_PENDING)
            continue;
        /* These two differ in this macro alone, if the constraints have left the first. */
        uint64_t wanted =
            options->combinations[other] - stride * cli_value_index(options, other, axis);
        size_t first = other;
        for (size_t b = 0; b < options->build_count; b++)
            first = options->combinations[b] == wanted ? b : first;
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
