#include "cli/options/sweep_suite.h"

#include "base/names.h"
#include "base/text.h"
#include "cache/cache.h"
#include "cli/cli.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_SAMPLES = 16, MOST_SAMPLES = 1000 };

const char cli_sweep_help[] =
    "Usage: gridtune sweep [KERNEL...] [FLAG...]\n"
    "       gridtune sweep FILE.cu ...     (see 'gridtune sweep FILE.cu --help')\n"
    "Tunes built-in kernels, by default all of them, and stores the winners. Each winner is timed\n"
    "again beside the baseline (the first variant, 256 threads, a covering grid), the occupancy\n"
    "API's block and the candidate with the highest occupancy. Its output is checked against a\n"
    "CPU reference, at the tuned size and at an odd one.\n\n"
    "  --size SIZE     4096, 1e6, 64K or 1920x1080; repeat it, or use commas, for several.\n"
    "                  For a 2-D kernel, N means NxN; for a 1-D kernel, WxH means W times H\n"
    "  --effort E      quick, default or exhaustive (the default here)\n"
    "  --budget MS     end each search after this many milliseconds, with the best so far\n"
    "  --seed N        of the search\n"
    "  --cold-l2       evict the L2 cache before each timed launch\n"
    "  --record FILE   also write every candidate's samples, for 'gridtune replay'; it takes\n"
    "                  one kernel and one size\n"
    "  --samples N     of each candidate, for --record (16)\n"
    "  --list          print the kernels and their usual sizes; needs no GPU\n"
    "  --cache FILE    instead of GRIDTUNE_CACHE or the default cache\n"
    "  --json          print JSON instead of a table\n\n"
    "Ctrl-C keeps the best so far. With GRIDTUNE_MODE=cached nothing is tuned or timed: what is\n"
    "served is shown and checked.\n";

static const struct option options[] = {
    {"size", required_argument, NULL, 'n'},    {"effort", required_argument, NULL, 'e'},
    {"budget", required_argument, NULL, 'b'},  {"seed", required_argument, NULL, 's'},
    {"cold-l2", no_argument, NULL, '2'},       {"record", required_argument, NULL, 'r'},
    {"samples", required_argument, NULL, 'a'}, {"list", no_argument, NULL, 'l'},
    {"cache", required_argument, NULL, 'c'},   {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},          {0},
};

bool cli_sweep_names_a_file(int argc, char **argv)
{
    /* The leading '-' hands over operands in order, and leaves argv as it is. */
    bool found = false;
    for (int option = 0; option != -1 && !found;) {
        option = getopt_long(argc, argv, "-:h", options, NULL);
        const char *operand = option == 1 ? optarg : option == -1 ? argv[optind] : NULL;
        const char *extension = operand ? strrchr(operand, '.') : NULL;
        found = extension && strcmp(extension, ".cu") == 0;
    }
    optind = 0;
    return found;
}

static bool add_sizes(cli_sweep_request *request, char *list)
{
    while (list) {
        if (request->size_count == CLI_MAX_SIZES)
            return cli_fail(false, "a sweep takes at most %d sizes", CLI_MAX_SIZES);
        if (!cli_parse_size("--size", strsep(&list, ","), &request->sizes[request->size_count++]))
            return false;
    }
    return true;
}

static bool add_kernel(cli_sweep_request *request, const char *name)
{
    const suite_kernel *kernel = suite_find(name);
    if (!kernel) {
        char names[256];
        gt_text list = gt_text_in(names, sizeof names);
        for (size_t i = 0; i < SUITE_KERNEL_COUNT; i++)
            gt_text_add(&list, "%s%s", i ? ", " : "", suite_kernels[i]->name);
        return cli_fail(false, "there is no built-in kernel '%s'; give a FILE.cu or any of %s",
                        name, names);
    }
    for (size_t i = 0; i < request->kernel_count; i++)
        if (request->kernels[i] == kernel)
            return true;
    request->kernels[request->kernel_count++] = kernel;
    return true;
}

static bool set_variable(const char *name, const char *value)
{
    return setenv(name, value, 1) == 0 || cli_fail(false, "cannot set %s", name);
}

static bool is_a_file_name(const char *flag, const char *value)
{
    return *value || cli_fail(false, "%s needs a file's name", flag);
}

static bool take_option(cli_sweep_request *request, int option)
{
    gridtune_effort effort;
    long long whole;
    double number;
    switch (option) {
    case 'n':
        return add_sizes(request, optarg);
    case 'e':
        return cli_parse_effort(optarg, &effort) && set_variable("GRIDTUNE_EFFORT", optarg);
    case 'b':
        return cli_parse_number("--budget", optarg, 0, 1e9, &number) &&
               set_variable("GRIDTUNE_BUDGET_MS", optarg);
    case 's':
        return cli_parse_integer("--seed", optarg, 0, LLONG_MAX, &whole) &&
               set_variable("GRIDTUNE_SEED", optarg);
    case 'c':
        return is_a_file_name("--cache", optarg) && set_variable("GRIDTUNE_CACHE", optarg);
    case 'r':
        request->settings.record = optarg;
        return is_a_file_name("--record", optarg);
    case 'a':
        if (!cli_parse_integer("--samples", optarg, 1, MOST_SAMPLES, &whole))
            return false;
        request->settings.samples = (unsigned)whole;
        return true;
    default:
        request->cold_l2 |= option == '2';
        request->list |= option == 'l';
        request->json |= option == 'j';
        request->help |= option == 'h';
        return option != '?';
    }
}

suite_size cli_sweep_size(const cli_sweep_request *request, const suite_kernel *kernel,
                          size_t index)
{
    if (request->size_count == 0)
        return kernel->usual;
    const cli_size *size = &request->sizes[index];
    if (kernel->sides == 1)
        return (suite_size){size->extent[0] * size->extent[1] * size->extent[2], 1};
    return (suite_size){size->extent[0], size->extent[size->dimensions > 1]};
}

static bool check_size(const cli_sweep_request *request, const suite_kernel *kernel, size_t index)
{
    char text[2][CLI_SIZE_TEXT];
    if (kernel->sides == 2 && request->sizes[index].extent[2] > 1)
        return cli_fail(false, "%s takes a size of one or two sides, not %s", kernel->name,
                        cli_size_to_text(&request->sizes[index], text[0]));
    suite_size size = cli_sweep_size(request, kernel, index);
    cli_size asked = cli_suite_size(kernel, size), limit = cli_suite_size(kernel, kernel->limit);
    return suite_within_limit(kernel, size) ||
           cli_fail(false, "%s takes at most %s %s, not %s", kernel->name,
                    cli_size_to_text(&limit, text[0]), kernel->unit,
                    cli_size_to_text(&asked, text[1]));
}

static bool read_mode(cli_job_settings *settings)
{
    const char *word = getenv("GRIDTUNE_MODE");
    int mode = GRIDTUNE_MODE_RETUNE;
    if (word && *word && gt_name_parse(&gt_mode_names, "GRIDTUNE_MODE", word, &mode) != GRIDTUNE_OK)
        return cli_fail(false, "%s", gridtune_last_error());
    settings->serve_only = mode == GRIDTUNE_MODE_CACHED || mode == GRIDTUNE_MODE_OFF;
    return true;
}

/* If the cache has no place, registering says so. */
static bool spares_cache(const char *record)
{
    char *cache;
    bool spares = gt_cache_locate(NULL, &cache) != GRIDTUNE_OK || cli_spares_cache(record, cache);
    free(cache);
    return spares;
}

static bool check_recording(cli_sweep_request *request)
{
    cli_job_settings *settings = &request->settings;
    if (!settings->record)
        return !settings->samples || cli_fail(false, "--samples goes with --record");
    if (request->kernel_count > 1 || request->size_count > 1)
        return cli_fail(false, "--record takes one kernel and one size");
    if (settings->serve_only)
        return cli_fail(false, "--record runs trials, which this GRIDTUNE_MODE forbids");
    if (!settings->samples)
        settings->samples = USUAL_SAMPLES;
    return spares_cache(settings->record);
}

bool cli_sweep_parse(int argc, char **argv, cli_sweep_request *request)
{
    *request = (cli_sweep_request){0};
    for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;)
        if (!take_option(request, option))
            return false;
    if (request->help)
        return true;
    for (int i = optind; i < argc; i++)
        if (!add_kernel(request, argv[i]))
            return false;
    for (size_t i = 0; optind == argc && i < SUITE_KERNEL_COUNT; i++)
        request->kernels[request->kernel_count++] = suite_kernels[i];
    for (size_t k = 0; k < request->kernel_count; k++)
        for (size_t i = 0; i < request->size_count; i++)
            if (!check_size(request, request->kernels[k], i))
                return false;
    return read_mode(&request->settings) && check_recording(request);
}
