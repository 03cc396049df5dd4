#include "cli/sweep/file_options.h"

#include "base/input.h"
#include "cli/shared/header.h"
#include "cli/shared/nvcc_options.h"
#include "cli/shared/output.h"
#include "cli/shared/tuning.h"
#include "cli/sweep/captured_arguments.h"
#include "compile/arch.h"
#include "space/space.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool take_one_size(const cli_value *value, void *field)
{
    return ((cli_size *)field)->dimensions ? cli_fail(false, "a file is swept at one --size")
                                           : cli_take_size(value, field);
}

static bool take_argument(const cli_value *value, void *request)
{
    cli_file_options *o = request;
    o->arguments =
        gt_must_grow(o->toolchain.heap, o->arguments, o->argument_count, sizeof *o->arguments);
    o->arguments[o->argument_count++].text = value->text;
    return true;
}

static bool take_macro(const cli_value *value, void *request)
{
    cli_file_options *o = request;
    return cli_accepted(value->flag, cli_add_macro(&o->axes, value->text));
}

static bool take_constraint(const cli_value *value, void *request)
{
    cli_file_options *o = request;
    o->constraints =
        gt_must_grow(o->toolchain.heap, o->constraints, o->constraint_count, sizeof(char *));
    o->constraints[o->constraint_count++] = value->text;
    return true;
}

static bool take_limits(const cli_value *value, cli_file_options *o,
                        gridtune_status (*read)(gt_heap *, const char *, gt_nvcc_axes *))
{
    if (o->axes.limit_count > 1)
        return cli_fail(false, "give one list, of either --max-registers or --launch-bounds");
    return cli_accepted(value->flag, read(o->toolchain.heap, value->text, &o->axes));
}

static bool take_register_caps(const cli_value *value, void *request)
{
    return take_limits(value, request, cli_read_register_caps);
}

static bool take_launch_bounds(const cli_value *value, void *request)
{
    return take_limits(value, request, cli_read_launch_bounds);
}

/* A list also sets the flag that its values need. */
static bool take_list(const cli_value *value, cli_file_options *o, const unsigned **list,
                      size_t *count)
{
    const char **texts;
    *count = cli_split(o->toolchain.heap, value->text, &texts);
    unsigned *values = gt_must_array(o->toolchain.heap, *count, sizeof *values);
    *list = values;
    o->desc.flags |= value->option->bit;
    for (size_t i = 0; i < *count; i++) {
        long long number;
        if (!cli_parse_integer(value->flag, texts[i], 0, USHRT_MAX, &number))
            return false;
        values[i] = (unsigned)number;
    }
    return true;
}

static bool take_grid_multiples(const cli_value *value, void *request)
{
    cli_file_options *o = request;
    return take_list(value, o, &o->desc.grid_multiples, &o->desc.grid_multiple_count);
}

static bool take_y_splits(const cli_value *value, void *request)
{
    cli_file_options *o = request;
    return take_list(value, o, &o->desc.y_splits, &o->desc.y_split_count);
}

#define FIELD(name) CLI_FIELD(cli_file_options, name)
#define COUNT(name) FIELD(name), .most = USHRT_MAX
#define FLAG(flag) FIELD(desc.flags), .bit = (flag)
#define SECONDS(name) CLI_DURATION(cli_file_options, name, CLI_SECONDS), .least = 1

static const cli_option table[] = {
    {"kernel", "NAME", "relax, or 'solver::relax<double, 26>'", FIELD(kernel)},
    {"size", "X[xY[xZ]]", "the items that the grid covers",
     CLI_PARSED(cli_file_options, size, take_one_size)},
    {"arg", "ARG", "one for each parameter; see below", .parse = take_argument},

    CLI_HEADING("What is compiled in. The baseline has each macro's first value, and no limit:"),
    {"define", "NAME=A,B,...", "a macro and its values", .parse = take_macro},
    {"constraint", "E", "that the macros must meet, such as 'TILE % UNROLL == 0'",
     .parse = take_constraint},
    {"max-registers", "N,...", "of a thread; replaces the file's own limits",
     .parse = take_register_caps},
    {"launch-bounds", "THREADS[xBLOCKS],...", "likewise, instead of --max-registers",
     .parse = take_launch_bounds},
    {"derive", NULL, "rewrite the kernel's PTX for other blocks, grids and registers",
     FIELD(derive)},
    CLI_UNPROVED_OPTION,

    CLI_HEADING("How it is launched. An E is a number, or an expression in the macros such as "
                "TILE*4:"),
    {"block", "E[,E[,E]]", "the baseline's, or 'any'; with a macro, the only block of its build",
     FIELD(block)},
    {"blocks", "X[xY[xZ]],...", "try only these", FIELD(blocks)},
    {"grid-stride", NULL, "it loops over x", FLAG(GRIDTUNE_GRID_STRIDE)},
    {"grid-multiples", "N,...", "blocks for each SM to try", .parse = take_grid_multiples,
     .bit = GRIDTUNE_GRID_STRIDE},
    {"baseline-grid-multiple", "N", "the baseline's; by default its grid covers the size",
     COUNT(desc.baseline.grid_multiple)},
    {"y-split", NULL, "grid.y slices a loop", FLAG(GRIDTUNE_Y_SPLIT)},
    {"y-splits", "N,...", "slices to try", .parse = take_y_splits, .bit = GRIDTUNE_Y_SPLIT},
    {"baseline-y-split", "N", "the baseline's slices (1)", COUNT(desc.baseline.y_split)},
    {"block-per-item", NULL, "a whole block works on each item", FLAG(GRIDTUNE_BLOCK_PER_ITEM)},
    {"whole-blocks", NULL, "it has no bounds check, so a block must divide the size",
     FLAG(GRIDTUNE_WHOLE_BLOCKS)},
    {"powers-of-two", NULL, "it needs such blocks", FLAG(GRIDTUNE_POWERS_OF_TWO)},
    {"items-per-thread", "E[,E[,E]]", "that one thread covers", FIELD(items_per_thread)},
    {"threads-per-item", "E", "that share one item", FIELD(threads_per_item)},
    {"size-multiple", "E", "a build is legal only if this divides the size", FIELD(size_multiple)},
    {"shared", "E", "bytes of dynamic shared memory for a block", FIELD(shared)},
    {"shared-per-thread", "E", "and for each of its threads", FIELD(shared_per_thread)},
    {"min-threads", "N", "in a block", COUNT(desc.min_threads)},
    {"max-threads", "N", "in a block", COUNT(desc.max_threads)},
    {"thread-step", "N", "between the blocks that are tried", COUNT(desc.thread_step)},
    {"min-blocks", "N", "resident on each SM", COUNT(desc.min_resident_blocks)},
    {"max-blocks", "N", "in the grid", FIELD(desc.max_blocks)},

    CLI_HEADING("How it is tuned:"),
    CLI_TUNING_OPTIONS(cli_file_options, ),
    {"time-limit", "TIME", "for one trial (10s); a bare number is seconds", SECONDS(time_limit_ms)},
    {"compile-limit", "TIME", "for one run of nvcc (10m); likewise", SECONDS(toolchain.limit_ms)},
    {"cold-l2", NULL, "evict the L2 cache before each timed launch", FLAG(GRIDTUNE_COLD_L2)},
    {"bitwise", NULL, "outputs must match the baseline's bit for bit", FLAG(GRIDTUNE_BITWISE)},
    {"repeatable", NULL, "it may run again on its own output, with no restore between",
     FLAG(GRIDTUNE_REPEATABLE)},
    {"unchecked", NULL, "tune even if no output can be compared", FLAG(GRIDTUNE_UNCHECKED)},
    {"jobs", "N", "compilers at a time; by default one a core", COUNT(toolchain.parallel)},
    {"arch", "ARCH", "sm_90a, say; by default the GPU's", FIELD(arch)},
    CLI_NVCC_OPTION(cli_file_options),

    CLI_HEADING("Results:"),
    {"output", "FILE.h", "the winning macros and launch shape, and a descriptor", FIELD(output),
     .letter = 'o'},
    {"name", "NAME", "in the header and the cache; by default the kernel's", FIELD(name)},
    {"record", "FILE.json", "every sample, for 'gridtune replay'", FIELD(record)},
    CLI_RECORD_FORMAT_OPTION(FIELD(record_format)),
    {"json", NULL, "print JSON instead of a table", FIELD(json)},
    {0}};

const cli_syntax cli_sweep_file_syntax = {
    "sweep",
    "Usage: gridtune sweep FILE.cu --kernel NAME --size N --block N --arg ARG... [FLAG...]\n"
    "       gridtune sweep FILE.cu FILE.capture [FLAG...]\n"
    "Tunes a kernel of your own file. Each candidate's output must match the baseline's. The\n"
    "file may have any name with a dot or a slash.\n",
    table,
    "An ARG is one of these. Its numbers may use x, y, z and n = x*y*z.\n"
    "  TYPE=VALUE        a scalar: i32=n. Types: i8 to i64, u8 to u64,\n"
    "                    f16, bf16, f32, f64\n"
    "  struct=FILE       the bytes of a struct that holds no pointer\n"
    "  TYPE:LENGTH:ROLE  a buffer: f32:n:out. Roles: in, out, inout, zeroed,\n"
    "                    scratch. Then any of :tolerance=T, :zeros,\n"
    "                    :random[=LOW,HIGH] and :file=PATH\n"
    "\n" CLI_NVCC_NOTES};

static bool list_builds(cli_file_options *o)
{
    gt_parameters *macros = &o->axes.macros;
    for (size_t i = 0; i < o->constraint_count; i++)
        if (!cli_accepted("--constraint", gt_parameters_constrain(macros, o->constraints[i])))
            return false;
    gridtune_status status = gt_parameters_list_builds(macros);
    if (status == GRIDTUNE_OK ? gt_nvcc_build_count(&o->axes) > CLI_MAX_BUILDS
                              : status == GRIDTUNE_ERROR_TOO_LARGE && !o->constraint_count)
        return cli_fail(
            false,
            "the compile-time axes make more than %d builds; narrow one, or add a --constraint",
            CLI_MAX_BUILDS);
    return cli_accepted("--constraint", status);
}

static bool read_arguments(cli_file_options *o)
{
    for (cli_argument *argument = o->arguments; argument < o->arguments + o->argument_count;
         argument++) {
        if (cli_argument_parse(o->toolchain.heap, argument->text, o->size.extent, argument) !=
            GRIDTUNE_OK)
            return cli_fail(false, "%s", gridtune_last_error());
    }
    return true;
}

static bool check_baseline(const cli_file_options *o)
{
    gridtune_kernel_desc desc;
    gt_space space = {0};
    bool valid = cli_describe_build(o, 0, &desc) == GRIDTUNE_OK &&
                 gt_space_declare(&space, &desc) == GRIDTUNE_OK;
    gt_space_free(&space);
    if (valid && desc.dimensions != o->size.dimensions)
        cli_say("warning: --size is %u-dimensional, but --block is %u-dimensional; the missing "
                "sides are 1",
                o->size.dimensions, desc.dimensions);
    return valid || cli_fail(false, "%s", gridtune_last_error());
}

static bool check_whole(cli_file_options *o)
{
    gt_arch arch;
    if (!o->size.dimensions)
        return cli_fail(false, "a file sweep needs --size; see 'gridtune sweep FILE.cu --help'");
    if (!o->block)
        return cli_fail(false, "a file sweep needs --block: the block that the program launches "
                               "today, or 'any' if every block is correct");
    if (o->desc.baseline.grid_multiple && !(o->desc.flags & GRIDTUNE_GRID_STRIDE))
        return cli_fail(false, "--baseline-grid-multiple needs --grid-stride");
    if (o->desc.baseline.y_split > 1 && !(o->desc.flags & GRIDTUNE_Y_SPLIT))
        return cli_fail(false, "--baseline-y-split needs --y-split");
    if (o->record_format && !o->record)
        return cli_fail(false, "--record-format goes with --record");
    if (o->name && !cli_accepted("--name", gt_check_name("the name", o->name)))
        return false;
    if (o->arch && !cli_accepted("--arch", gt_arch_parse(o->arch, &arch)))
        return false;
    if (o->arch)
        o->arch = gt_must_format(o->toolchain.heap, "%s", arch.name);
    return list_builds(o) && (o->capture || read_arguments(o)) && check_baseline(o);
}

bool cli_read_file_options(gt_heap *heap, int argc, char **argv, cli_file_options *options)
{
    *options = (cli_file_options){
        .toolchain = {.heap = heap, .limit_ms = 600e3},
        .axes = {.limits = gt_must_array(heap, 1, sizeof(gt_bounds)), .limit_count = 1},
        .desc = GRIDTUNE_KERNEL_DESC_INIT,
        .effort = GRIDTUNE_EFFORT_EXHAUSTIVE,
        .time_limit_ms = 10e3};
    char **files;
    int status = cli_parse_with_nvcc(&cli_sweep_file_syntax, argc, argv, options,
                                     &options->toolchain, &files);
    if (status != CLI_CONTINUE)
        return options->help = status == CLI_DONE;
    if (!cli_take_capture(options, files))
        return false;
    if (!files[0] || files[1])
        return cli_fail(false,
                        "a file sweep takes one FILE.cu, and names its kernel with --kernel");
    options->toolchain.source = files[0];
    return check_whole(options) && cli_may_run_trials("a sweep of a file");
}

int cli_check_file_outputs(const cli_file_options *options)
{
    const gt_toolchain *toolchain = &options->toolchain;
    size_t count = 0, most = 2 + toolchain->flag_count + options->argument_count;
    const char **inputs = gt_must_array(toolchain->heap, most, sizeof *inputs);
    inputs[count++] = toolchain->source;
    inputs[count++] = options->capture;
    for (size_t i = 0; i < toolchain->flag_count; i++)
        inputs[count++] = toolchain->flags[i]; /* the FILE of -include FILE, say */
    for (size_t i = 0; i < options->argument_count; i++)
        inputs[count++] = options->arguments[i].path;
    int status = cli_check_outputs(
        &(cli_files){{options->output, options->record}, options->cache, inputs, count});
    if (status != CLI_DONE)
        return status;
    /* Which headers the source includes is not known yet, so every source file is spared. */
    if (options->record && cli_is_source_name(options->record) && !access(options->record, F_OK))
        return cli_fail(CLI_FAILED, "--record %s would overwrite a source file", options->record);
    if (options->output && !cli_may_replace_header(toolchain->heap, options->output))
        return CLI_FAILED;
    return CLI_DONE;
}
