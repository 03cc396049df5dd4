#include "cli/options/sweep_file.h"

#include "base/input.h"
#include "cli/options/expression.h"
#include "cli/options/source.h"
#include "compile/arch.h"
#include "space/space.h"

#include <limits.h>
#include <string.h>

static const char help[] =
    "Usage: gridtune sweep FILE.cu --kernel NAME --size N --block N --arg ARG... [FLAG...]\n"
    "Tunes a kernel of your own file. Each candidate's output must match the baseline's.\n\n"
    "  --kernel NAME           relax, or 'solver::relax<double, 26>'\n"
    "  --size X[xY[xZ]]        the items that the grid covers\n"
    "  --arg ARG               one for each parameter; numbers may use x, y, z and n = x*y*z\n"
    "      TYPE=VALUE          a scalar: i32=n. Types: i8 to i64, u8 to u64, f16, bf16, f32, f64\n"
    "      struct=FILE         the bytes of a struct\n"
    "      TYPE:LENGTH:ROLE    a buffer: f32:n:out. Roles: in, out, inout, zeroed, scratch. Then\n"
    "                          any of :tolerance=T, :zeros, :random[=LOW,HIGH] and :file=PATH\n"
    "\nWhat is compiled in. The baseline has each macro's first value, and no limit:\n"
    "  --define NAME=A,B,...\n"
    "  --max-registers N,...   or --launch-bounds THREADS[xBLOCKS],...; both replace the file's "
    "own\n"
    "\nHow it is launched. An E is a number, or an expression in the macros such as TILE*4:\n"
    "  --block E[,E[,E]]       the baseline's, or 'any'; with a macro, the only block of its "
    "build\n"
    "  --grid-stride           it loops over x; --grid-multiples N,..., --baseline-grid-multiple "
    "N\n"
    "  --y-split               grid.y slices a loop; --y-splits N,..., --baseline-y-split N\n"
    "  --block-per-item, --whole-blocks, --powers-of-two\n"
    "  --items-per-thread E[,E[,E]], --threads-per-item E, --size-multiple E\n"
    "  --shared E, --shared-per-thread E\n"
    "  --blocks X[xY[xZ]],..., --min-threads N, --max-threads N, --thread-step N\n"
    "  --min-blocks N          resident on each SM\n"
    "  --max-blocks N          in the grid\n"
    "\nHow it is tuned:\n"
    "  --effort LEVEL          quick, default or exhaustive (the default)\n"
    "  --budget MS             stop with the best so far, as Ctrl-C does\n"
    "  --time-limit SECONDS    for one trial (10)\n"
    "  --compile-limit SECONDS for one run of nvcc (600)\n"
    "  --seed N                of the search and the random fills\n"
    "  --cold-l2, --bitwise, --repeatable, --unchecked\n"
    "  --jobs N                compilers at a time; by default one a core\n"
    "  --arch ARCH             sm_90a, say; by default the GPU's\n" CLI_NVCC_HELP "\nResults:\n"
    "  -o, --output FILE.h     the winning macros and launch shape, and a descriptor\n"
    "  --name NAME             in the header and the cache; by default the kernel's\n"
    "  --record FILE.json      every sample, for 'gridtune replay'\n"
    "  --cache FILE, --json\n";

/* Switches carry their gridtune_flag above the characters that stand for the other options. */
#define SWITCH(name, flag)                                                                         \
    {                                                                                              \
        name, no_argument, NULL, (flag) << CHAR_BIT                                                \
    }

static const struct option flags[] = {{"kernel", required_argument, NULL, 'k'},
                                      {"size", required_argument, NULL, 's'},
                                      {"arg", required_argument, NULL, 'a'},
                                      {"define", required_argument, NULL, 'd'},
                                      {"max-registers", required_argument, NULL, 'r'},
                                      {"launch-bounds", required_argument, NULL, 'l'},
                                      {"block", required_argument, NULL, 'b'},
                                      {"blocks", required_argument, NULL, 'B'},
                                      SWITCH("grid-stride", GRIDTUNE_GRID_STRIDE),
                                      {"grid-multiples", required_argument, NULL, 'G'},
                                      {"baseline-grid-multiple", required_argument, NULL, 'g'},
                                      SWITCH("y-split", GRIDTUNE_Y_SPLIT),
                                      {"y-splits", required_argument, NULL, 'Y'},
                                      {"baseline-y-split", required_argument, NULL, 'y'},
                                      SWITCH("block-per-item", GRIDTUNE_BLOCK_PER_ITEM),
                                      SWITCH("whole-blocks", GRIDTUNE_WHOLE_BLOCKS),
                                      SWITCH("powers-of-two", GRIDTUNE_POWERS_OF_TWO),
                                      {"items-per-thread", required_argument, NULL, 'i'},
                                      {"threads-per-item", required_argument, NULL, 't'},
                                      {"size-multiple", required_argument, NULL, 'm'},
                                      {"shared", required_argument, NULL, 'S'},
                                      {"shared-per-thread", required_argument, NULL, 'P'},
                                      {"min-threads", required_argument, NULL, '<'},
                                      {"max-threads", required_argument, NULL, '>'},
                                      {"thread-step", required_argument, NULL, '%'},
                                      {"min-blocks", required_argument, NULL, '['},
                                      {"max-blocks", required_argument, NULL, ']'},
                                      {"effort", required_argument, NULL, 'e'},
                                      {"budget", required_argument, NULL, 'u'},
                                      {"time-limit", required_argument, NULL, 'T'},
                                      {"compile-limit", required_argument, NULL, 'C'},
                                      {"seed", required_argument, NULL, 'z'},
                                      SWITCH("cold-l2", GRIDTUNE_COLD_L2),
                                      SWITCH("bitwise", GRIDTUNE_BITWISE),
                                      SWITCH("repeatable", GRIDTUNE_REPEATABLE),
                                      SWITCH("unchecked", GRIDTUNE_UNCHECKED),
                                      {"jobs", required_argument, NULL, 'J'},
                                      {"arch", required_argument, NULL, 'A'},
                                      {"nvcc", required_argument, NULL, 'N'},
                                      {"output", required_argument, NULL, 'o'},
                                      {"name", required_argument, NULL, 'n'},
                                      {"record", required_argument, NULL, 'R'},
                                      {"cache", required_argument, NULL, 'c'},
                                      {"json", no_argument, NULL, 'j'},
                                      {"help", no_argument, NULL, 'h'},
                                      {0}};

static const char *flag_name(gt_heap *heap, int option)
{
    const struct option *flag = flags;
    while (flag->name && flag->val != option)
        flag++;
    return gt_must_format(heap, "--%s", flag->name ? flag->name : "");
}

static bool accepted(const char *flag, gridtune_status status)
{
    return status == GRIDTUNE_OK || cli_fail(false, "%s: %s", flag, gridtune_last_error());
}

static const char **text_field(cli_file_options *o, int option)
{
    const char **fields[] = {&o->kernel,
                             &o->block,
                             &o->blocks,
                             &o->items_per_thread,
                             &o->threads_per_item,
                             &o->size_multiple,
                             &o->shared,
                             &o->shared_per_thread,
                             &o->toolchain.nvcc,
                             &o->output,
                             &o->name,
                             &o->record,
                             &o->cache,
                             &o->arch};
    static const char letters[] = "kbBitmSPNonRcA";
    const char *letter = strchr(letters, option);
    return letter ? fields[letter - letters] : NULL;
}

static unsigned *count_field(cli_file_options *o, int option)
{
    gridtune_kernel_desc *desc = &o->desc;
    unsigned *fields[] = {&desc->baseline.grid_multiple,
                          &desc->baseline.y_split,
                          &desc->min_threads,
                          &desc->max_threads,
                          &desc->thread_step,
                          &desc->min_resident_blocks,
                          &o->toolchain.parallel};
    static const char letters[] = "gy<>%[J";
    const char *letter = strchr(letters, option);
    return letter ? fields[letter - letters] : NULL;
}

static bool take_list(gt_heap *heap, const char *flag, const unsigned **list, size_t *count)
{
    const char **texts;
    *count = cli_split(heap, optarg, &texts);
    unsigned *values = gt_must_array(heap, *count, sizeof *values);
    *list = values;
    for (size_t i = 0; i < *count; i++) {
        long long value;
        if (!cli_parse_integer(flag, texts[i], 0, USHRT_MAX, &value))
            return false;
        values[i] = (unsigned)value;
    }
    return true;
}

static bool take_seconds(const char *flag, double *ms)
{
    bool taken = cli_parse_number(flag, optarg, 0.001, 1e6, ms);
    *ms *= 1e3;
    return taken;
}

static bool take_wide(const char *flag, uint64_t *field)
{
    long long value;
    bool taken = cli_parse_integer(flag, optarg, 0, LLONG_MAX, &value);
    *field = (uint64_t)value;
    return taken;
}

static bool take_macro(cli_file_options *o, const char *flag)
{
    if (o->macro_count == CLI_MAX_MACROS)
        return cli_fail(false, "%s may be given at most %d times", flag, CLI_MAX_MACROS);
    cli_axis *axis = &o->axes[o->macro_count++];
    if (!accepted(flag, cli_axis_of_macro(o->toolchain.heap, optarg, axis)))
        return false;
    for (const cli_axis *earlier = o->axes; earlier < axis; earlier++)
        if (strcmp(earlier->name, axis->name) == 0)
            return cli_fail(false, "%s %s is given twice", flag, axis->name);
    return true;
}

/* The axis waits in the last place until the macros are all known. */
static bool take_bounds(cli_file_options *o, const char *flag, int option)
{
    cli_axis *axis = &o->axes[CLI_MAX_MACROS];
    if (axis->count)
        return cli_fail(false, "give one list, of either --max-registers or --launch-bounds");
    return accepted(flag, (option == 'r' ? cli_axis_of_register_caps : cli_axis_of_launch_bounds)(
                              o->toolchain.heap, optarg, axis));
}

static bool take_other(cli_file_options *o, const char *flag, int option)
{
    gt_heap *heap = o->toolchain.heap;
    switch (option) {
    case 'a':
        o->arguments = gt_must_grow(heap, o->arguments, o->argument_count, sizeof *o->arguments);
        o->arguments[o->argument_count++].text = optarg;
        return true;
    case 's':
        if (o->size.dimensions)
            return cli_fail(false, "a file is swept at one --size");
        return cli_parse_size(flag, optarg, &o->size);
    case 'd':
        return take_macro(o, flag);
    case 'r':
    case 'l':
        return take_bounds(o, flag, option);
    case 'G':
        o->desc.flags |= GRIDTUNE_GRID_STRIDE;
        return take_list(heap, flag, &o->desc.grid_multiples, &o->desc.grid_multiple_count);
    case 'Y':
        o->desc.flags |= GRIDTUNE_Y_SPLIT;
        return take_list(heap, flag, &o->desc.y_splits, &o->desc.y_split_count);
    case ']':
        return take_wide(flag, &o->desc.max_blocks);
    case 'z':
        return take_wide(flag, &o->seed);
    case 'e':
        return cli_parse_effort(optarg, &o->effort);
    case 'u':
        return cli_parse_number(flag, optarg, 0, 1e12, &o->budget_ms);
    case 'T':
        return take_seconds(flag, &o->time_limit_ms);
    case 'C':
        return take_seconds(flag, &o->toolchain.limit_ms);
    case 'j':
        return o->json = true;
    case 'h':
        return o->help = true;
    default:
        return false;
    }
}

static bool take_option(cli_file_options *o, int option)
{
    if (option > UCHAR_MAX) {
        o->desc.flags |= (unsigned)option >> CHAR_BIT;
        return true;
    }
    const char *flag = flag_name(o->toolchain.heap, option), **text = text_field(o, option);
    if (text) {
        *text = optarg;
        return *optarg || cli_fail(false, "%s needs a value", flag);
    }
    unsigned *count = count_field(o, option);
    if (!count)
        return take_other(o, flag, option);
    long long value;
    bool taken = cli_parse_integer(flag, optarg, 0, USHRT_MAX, &value);
    *count = (unsigned)value;
    return taken;
}

/* As for the built-in kernels, a flag beats its variable. */
static bool take_variable(cli_file_options *o, const char *name, int option)
{
    optarg = getenv(name);
    return !optarg || !*optarg || take_other(o, name, option);
}

static bool count_builds(cli_file_options *o)
{
    o->axis_count = o->macro_count;
    if (o->axes[CLI_MAX_MACROS].count)
        o->axes[o->axis_count++] = o->axes[CLI_MAX_MACROS];
    o->build_count = 1;
    for (size_t i = 0; i < o->axis_count; i++) {
        o->build_count *= o->axes[i].count;
        if (o->build_count > CLI_MAX_BUILDS)
            return cli_fail(false, "the compile-time axes make more than %d builds",
                            CLI_MAX_BUILDS);
    }
    return true;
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
    if (o->name && !accepted("--name", gt_check_name("the name", o->name)))
        return false;
    if (o->arch && !accepted("--arch", gt_arch_parse(o->arch, &arch)))
        return false;
    if (o->arch)
        o->arch = gt_must_format(o->toolchain.heap, "%s", arch.name);
    return count_builds(o) && read_arguments(o) && check_baseline(o);
}

bool cli_read_file_options(gt_heap *heap, int argc, char **argv, cli_file_options *options)
{
    *options = (cli_file_options){.toolchain = {.heap = heap, .limit_ms = 600e3},
                                  .desc = GRIDTUNE_KERNEL_DESC_INIT,
                                  .effort = GRIDTUNE_EFFORT_EXHAUSTIVE,
                                  .time_limit_ms = 10e3};
    if (!cli_take_nvcc_flags(&argc, argv, flags, &options->toolchain) ||
        !take_variable(options, "GRIDTUNE_EFFORT", 'e') ||
        !take_variable(options, "GRIDTUNE_BUDGET_MS", 'u') ||
        !take_variable(options, "GRIDTUNE_SEED", 'z'))
        return false;
    optind = 0;
    for (int option; (option = cli_next_option(argc, argv, ":ho:", flags)) != -1;)
        if (!take_option(options, option))
            return false;
    if (options->help)
        return fputs(help, stdout), true;
    if (optind + 1 != argc)
        return cli_fail(false,
                        "a file sweep takes one FILE.cu, and names its kernel with --kernel");
    options->toolchain.source = argv[optind];
    return check_whole(options);
}
