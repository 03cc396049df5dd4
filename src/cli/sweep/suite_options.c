#include "cli/sweep/suite_options.h"

#include "base/text.h"
#include "cli/shared/nvcc_options.h"
#include "cli/shared/output.h"
#include "cli/shared/tuning.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_SAMPLES = 16, MOST_SAMPLES = 1000 };

static bool take_sizes(const cli_value *value, void *field)
{
    cli_sweep_request *request = field;
    gt_heap heap = {0};
    const char **sizes;
    size_t count = cli_split(&heap, value->text, &sizes);
    bool valid = request->size_count + count <= CLI_MAX_SIZES ||
                 cli_fail(false, "a sweep takes at most %d sizes", CLI_MAX_SIZES);
    for (size_t i = 0; valid && i < count; i++)
        valid = cli_accepted(value->flag,
                             cli_size_from_text(sizes[i], &request->sizes[request->size_count++]));
    gt_heap_free(&heap);
    return valid;
}

#define FIELD(name) CLI_FIELD(cli_sweep_request, name)

static const cli_option options[] = {
    {"size", "SIZE",
     "4096, 1e6, 64K or 1920x1080; repeat it, or use commas, for several. For a 2-D kernel, N "
     "means NxN; for a 1-D kernel, WxH means W times H",
     .parse = take_sizes},
    CLI_TUNING_OPTIONS(cli_sweep_request, options.),
    {"cold-l2", NULL, "evict the L2 cache before each timed launch", FIELD(cold_l2)},
    {"record", "FILE",
     "also write every candidate's samples, for 'gridtune replay'; it takes one kernel and one "
     "size",
     FIELD(settings.record)},
    CLI_RECORD_FORMAT_OPTION(FIELD(settings.record_format)),
    {"samples", "N", "of each candidate, for --record (16)", FIELD(settings.samples), .least = 1,
     .most = MOST_SAMPLES},
    {"list", NULL, "print the kernels and their usual sizes; needs no GPU", FIELD(list)},
    {"json", NULL, "print JSON instead of a table", FIELD(json)},
    {0}};

const cli_syntax cli_sweep_syntax = {
    "sweep",
    "Usage: gridtune sweep [KERNEL...] [FLAG...]\n"
    "       gridtune sweep FILE.cu ...     (see 'gridtune sweep FILE.cu --help')\n"
    "Tunes built-in kernels, by default all of them, and stores the winners. Each winner is timed\n"
    "again beside the baseline (the first variant, 256 threads, a covering grid), the occupancy\n"
    "API's block and the candidate with the highest occupancy. Its output is checked against a\n"
    "CPU reference, at the tuned size and at an odd one.\n",
    options,
    "Ctrl-C keeps the best so far. With GRIDTUNE_MODE=cached nothing is tuned or timed: what is\n"
    "served is shown and checked.\n"};

/* No built-in kernel has a name with a dot or a slash, and a number is no file's name. */
static bool looks_like_a_file(const char *word)
{
    char *end;
    strtod(word, &end);
    return cli_is_source_name(word) || (*end && strpbrk(word, "./"));
}

bool cli_sweep_names_a_file(char *const *words)
{
    for (; *words; words++) {
        if (cli_option_awaiting_value(&cli_sweep_syntax, *words) && words[1])
            words++;
        else if (**words != '-' && looks_like_a_file(*words))
            return true;
    }
    return false;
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

static bool check_recording(cli_sweep_request *request)
{
    cli_job_settings *settings = &request->settings;
    if (!settings->record)
        return (!settings->samples && !settings->record_format) ||
               cli_fail(false, "%s goes with --record",
                        settings->samples ? "--samples" : "--record-format");
    if (request->kernel_count > 1 || request->size_count > 1)
        return cli_fail(false, "--record takes one kernel and one size");
    if (settings->serve_only)
        return cli_fail(false, "--record runs trials, which this GRIDTUNE_MODE forbids");
    if (!settings->samples)
        settings->samples = USUAL_SAMPLES;
    return true;
}

static bool check_request(cli_sweep_request *request, char **kernels)
{
    for (size_t i = 0; !*kernels && i < SUITE_KERNEL_COUNT; i++)
        request->kernels[request->kernel_count++] = suite_kernels[i];
    for (; *kernels; kernels++)
        if (!add_kernel(request, *kernels))
            return false;
    for (size_t k = 0; k < request->kernel_count; k++)
        for (size_t i = 0; i < request->size_count; i++)
            if (!check_size(request, request->kernels[k], i))
                return false;
    return cli_read_mode(&request->settings.serve_only) && check_recording(request);
}

int cli_sweep_parse(int argc, char **argv, cli_sweep_request *request)
{
    *request = (cli_sweep_request){.options = GRIDTUNE_OPTIONS_INIT};
    request->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    char **kernels;
    int status = cli_parse(&cli_sweep_syntax, argc, argv, request, &kernels);
    if (status != CLI_CONTINUE)
        return status;
    if (!check_request(request, kernels))
        return CLI_USAGE;
    status = cli_check_outputs(
        &(cli_files){.outputs = {request->settings.record}, .cache = request->options.cache});
    return status == CLI_DONE ? CLI_CONTINUE : status;
}
