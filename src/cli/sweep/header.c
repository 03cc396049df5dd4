/* The header that carries a file sweep's winner into a program. */
#include "cli/sweep/file.h"

#include "cli/shared/cli.h"
#include "cli/shared/header.h"
#include "cli/shared/output.h"
#include "space/blocks.h"

#include <inttypes.h>
#include <string.h>

typedef struct header {
    const cli_file_sweep *sweep;
    const gt_trial *winner;
    uint32_t build;
    const gt_parameters *macros;
    gt_places places;
    const char *prefix;
    gridtune_kernel_desc desc;
} header;

static void write_compiled_in(const header *h, gt_text *out)
{
    const cli_file_options *options = &h->sweep->options;
    gt_text_add(out,
                "\n/* A later sweep of a file that includes this sets these itself. */\n"
                "#ifndef GRIDTUNE_SWEEPING\n%s",
                cli_kernel_tuner_definitions(options, h->build));
    for (size_t i = 0; i < h->macros->count; i++) {
        const char *name = h->macros->items[i].name;
        const char *value = gt_value_text(h->macros, &h->places, i);
        if (h->sweep->nvcc.template_arguments >> i & 1)
            continue;
        /* A kernel built with one value and launched for another would give wrong results. */
        if (!value[strspn(value, "0123456789")])
            gt_text_add(
                out,
                "#if defined(%s) && %s != %s\n"
                "#error \"%s already has another value: include this header before the kernel\"\n"
                "#endif\n",
                name, name, value, name);
        gt_text_add(out, "#define %s %s\n", name, value);
    }
    gt_bounds bounds = gt_nvcc_limit(&options->axes, h->build);
    gt_text_add(out, "#define %s_TUNED_BOUNDS", h->prefix);
    if (bounds.max_registers)
        gt_text_add(out, " __maxnreg__(%u)", bounds.max_registers);
    else if (bounds.min_blocks)
        gt_text_add(out, " __launch_bounds__(%u, %u)", bounds.max_threads, bounds.min_blocks);
    else if (bounds.max_threads)
        gt_text_add(out, " __launch_bounds__(%u)", bounds.max_threads);
    gt_text_add(out, "\n#else\n#define %s_TUNED_BOUNDS\n#endif\n", h->prefix);
}

static void write_shape(const header *h, gt_text *out)
{
    const gridtune_config *config = &h->winner->config;
    const gt_variant *variant = h->winner->space->variants;
    gt_text_add(out,
                "\n/* The launch shape. grid.x is GRID_MULTIPLE times the SM count, and grid.y is\n"
                " * Y_SPLIT; with a 0, that side of the grid covers the extent. */\n");
    for (int d = 0; d < 3; d++)
        gt_text_add(out, "#define %s_BLOCK_%c %u\n", h->prefix, 'X' + d, config->block[d]);
    for (int d = 0; d < 3; d++)
        gt_text_add(out, "#define %s_ITEMS_PER_THREAD_%c %u\n", h->prefix, 'X' + d,
                    variant->items_per_thread[d]);
    gt_text_add(out, "#define %s_GRID_MULTIPLE %u\n", h->prefix, config->grid_multiple);
    gt_text_add(out, "#define %s_Y_SPLIT %u\n", h->prefix,
                h->desc.flags & GRIDTUNE_Y_SPLIT ? config->y_split : 0);
    gt_text_add(out, "#define %s_SHARED_BYTES %zu\n", h->prefix,
                variant->shared_fixed + variant->shared_per_thread * gt_threads(config->block));
    for (size_t i = 0; i < h->macros->count; i++)
        if (h->sweep->nvcc.template_arguments >> i & 1)
            gt_text_add(out, "#define %s_%s %s\n", h->prefix, h->macros->items[i].name,
                        gt_value_text(h->macros, &h->places, i));
    gt_text_add(out, "#define %s_VERSION \"%s\"\n", h->prefix,
                h->sweep->nvcc.builds[h->build].version);
}

static void write_field(gt_text *out, const char *field, uint64_t value)
{
    if (value)
        gt_text_add(out, "    desc.%s = %" PRIu64 ";\n", field, value);
}

static void write_sides(gt_text *out, const char *field, const unsigned sides[3])
{
    for (int d = 0; d < 3; d++)
        if (sides[d] > 1 || (d == 0 && sides[d]))
            gt_text_add(out, "    desc.%s[%d] = %u;\n", field, d, sides[d]);
}

/* `singular` is "block" for the fields blocks and block_count. */
static void write_list(gt_text *out, const char *singular, const unsigned *values, size_t count,
                       size_t width)
{
    if (!count)
        return;
    gt_text_add(out, "    static const unsigned %ss[] = {", singular);
    for (size_t i = 0; i < count * width; i++)
        gt_text_add(out, "%s%u", i ? ", " : "", values[i]);
    gt_text_add(out, "};\n    desc.%ss = %ss;\n    desc.%s_count = %zu;\n", singular, singular,
                singular, count);
}

#define NAMED(flag)                                                                                \
    {                                                                                              \
        flag, #flag                                                                                \
    }

static void write_flags(gt_text *out, unsigned flags)
{
    static const struct {
        unsigned flag;
        const char *name;
    } names[] = {NAMED(GRIDTUNE_GRID_STRIDE),    NAMED(GRIDTUNE_Y_SPLIT),
                 NAMED(GRIDTUNE_BLOCK_PER_ITEM), NAMED(GRIDTUNE_WHOLE_BLOCKS),
                 NAMED(GRIDTUNE_POWERS_OF_TWO),  NAMED(GRIDTUNE_REPEATABLE),
                 NAMED(GRIDTUNE_BITWISE),        NAMED(GRIDTUNE_UNCHECKED),
                 NAMED(GRIDTUNE_COLD_L2),        NAMED(GRIDTUNE_WARM_L2)};
    for (size_t i = 0; i < GT_COUNT(names); i++)
        if (flags & names[i].flag)
            gt_text_add(out, "    desc.flags |= %s;\n", names[i].name);
}

/* The name must reach the cache byte for byte. */
static void write_literal(gt_text *out, const char *text)
{
    gt_text_add(out, "\"");
    for (; *text; text++)
        gt_text_add(out, strchr("\"\\?", *text) ? "\\%c" : "%c", *text);
    gt_text_add(out, "\"");
}

static void write_descriptor(const header *h, gt_text *out)
{
    const gridtune_kernel_desc *desc = &h->desc;
    gt_text_add(out,
                "\n#ifdef GRIDTUNE_H\n"
                "static inline gridtune_kernel_desc %s_desc(gridtune_function function)\n{\n"
                "    gridtune_kernel_desc desc = GRIDTUNE_KERNEL_DESC_INIT;\n"
                "    desc.function = function;\n    desc.version = %s_VERSION;\n    desc.name = ",
                h->prefix, h->prefix);
    write_literal(out, h->sweep->name);
    gt_text_add(out, ";\n");
    write_flags(out, desc->flags);
    write_field(out, "dimensions", desc->dimensions);
    write_sides(out, "baseline.block", desc->baseline.block);
    write_field(out, "baseline.grid_multiple", desc->baseline.grid_multiple);
    write_field(out, "baseline.y_split",
                desc->flags & GRIDTUNE_Y_SPLIT ? desc->baseline.y_split : 0);
    write_sides(out, "items_per_thread", desc->items_per_thread);
    write_field(out, "threads_per_item", desc->threads_per_item);
    write_field(out, "shared_fixed", desc->shared_fixed);
    write_field(out, "shared_per_thread", desc->shared_per_thread);
    write_field(out, "size_multiple", desc->size_multiple);
    write_field(out, "max_blocks", desc->max_blocks);
    write_field(out, "min_threads", desc->min_threads);
    write_field(out, "max_threads", desc->max_threads);
    write_field(out, "thread_step", desc->thread_step);
    write_field(out, "min_resident_blocks", desc->min_resident_blocks);
    write_list(out, "block", desc->blocks, desc->block_count, desc->dimensions);
    write_list(out, "grid_multiple", desc->grid_multiples, desc->grid_multiple_count, 1);
    write_list(out, "y_split", desc->y_splits, desc->y_split_count, 1);
    gt_text_add(out,
                "    return desc;\n}\n#define %s_DESC(...) "
                "%s_desc(GRIDTUNE_FUNCTION(__VA_ARGS__))\n#endif\n",
                h->prefix, h->prefix);
}

static void write_header(const header *h, gt_text *out)
{
    const cli_file_sweep *sweep = h->sweep;
    char size[CLI_SIZE_TEXT];
    gt_text_add(
        out,
        "/* Made from %s by gridtune sweep, for %s at size %s on %s.\n"
        " *\n"
        " * Include it before the kernel, and write %s_TUNED_BOUNDS after __global__ void.\n"
        " * The cached winner is served to: gridtune_kernel_desc desc = %s_DESC(kernel); */\n"
        "#pragma once\n\n"
        "#if __has_include(<gridtune.h>)\n#include <gridtune.h>\n#endif\n",
        cli_harmless_text(sweep->heap, basename(sweep->options.toolchain.source)),
        cli_harmless_text(sweep->heap, sweep->name), cli_size_to_text(&sweep->options.size, size),
        sweep->nvcc.arch, h->prefix, h->prefix);
    write_shape(h, out);
    write_descriptor(h, out);
    /* Last, so that a macro with a name such as `desc` cannot change the lines above. */
    write_compiled_in(h, out);
}

int cli_write_winner_header(const cli_file_sweep *sweep)
{
    const gt_problem *problem = &sweep->problem;
    header h = {.sweep = sweep,
                .winner = &problem->trials[sweep->loop.winner],
                .build = problem->notes[sweep->loop.winner].build,
                .macros = &sweep->options.axes.macros,
                .prefix = cli_macro_name(sweep->heap, sweep->name)};
    h.places = gt_nvcc_places(&sweep->options.axes, h.build);
    if (cli_describe_build(&sweep->options, h.build, &h.desc) != GRIDTUNE_OK)
        return cli_fail(CLI_FAILED, "%s", gridtune_last_error());
    h.desc.baseline = problem->trials[sweep->header_baseline].config;
    gt_text out = gt_text_on(sweep->heap);
    write_header(&h, &out);
    return cli_exit_status(cli_write_text(sweep->options.output, gt_must(gt_text_whole(&out))));
}
