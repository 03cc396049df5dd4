/* gridtune sweep FILE.cu: the stages, in order. */
#include "cli/sweep_file/sweep.h"

#include "base/input.h"
#include "cli/formats/header.h"
#include "cli/interrupt.h"

#include <string.h>

/* With no GPU the file is still compiled, to find mistakes in the command. */
static const char arch_without_gpu[] = "sm_90";

static int check_outputs(const cli_file_sweep *sweep)
{
    const cli_file_options *options = &sweep->options;
    const char *source = options->toolchain.source;
    if ((options->output && !cli_check_header(sweep->heap, options->output, source)) ||
        (options->record && !cli_check_output(sweep->heap, options->record, source)))
        return CLI_FAILED;
    return CLI_DONE;
}

static int check_cache(cli_file_sweep *sweep)
{
    char *path;
    int status = cli_exit_status(gt_cache_locate(sweep->options.cache, &path));
    if (status != CLI_DONE)
        return status;
    sweep->options.cache = gt_must_format(sweep->heap, "%s", path);
    free(path);
    return cli_exit_status(gt_cache_read(
        sweep->options.cache, &(gt_cache_query){.kernel = sweep->name}, &(gt_cache_visitor){0}));
}

/* After the arguments have met the signature, whose messages say more. */
static int check_roles(const cli_file_options *options)
{
    bool checkable = options->desc.flags & GRIDTUNE_UNCHECKED;
    for (size_t i = 0; i < options->argument_count; i++)
        checkable |= options->arguments[i].role && options->arguments[i].role != GRIDTUNE_SCRATCH;
    return checkable
               ? CLI_DONE
               : cli_fail(CLI_USAGE, "no --arg is an out, inout or zeroed buffer, so no output "
                                     "can be checked; declare one, or say --unchecked");
}

static int choose_name(cli_file_sweep *sweep)
{
    const cli_file_options *options = &sweep->options;
    sweep->name = options->name ? options->name
                  : options->kernel
                      ? options->kernel
                      : gt_without_template_arguments(sweep->heap, sweep->builds[0].entry->name);
    if (gt_check_name("the kernel's name", sweep->name) != GRIDTUNE_OK)
        return cli_fail(CLI_USAGE, "%s; give another with --name", gridtune_last_error());
    return CLI_DONE;
}

static int prepare(cli_file_sweep *sweep)
{
    cli_file_options *options = &sweep->options;
    sweep->builds = gt_must_array(sweep->heap, options->build_count, sizeof *sweep->builds);
    sweep->message = gt_must_array(sweep->heap, 1, sizeof *sweep->message);
    options->toolchain.cancel = cli_interrupted;
    cli_catch_interrupt();
    int status;
    if ((status = check_outputs(sweep)) ||
        (status = cli_exit_status(gt_toolchain_open(&options->toolchain))))
        return status;
    int gpu = cli_probe_gpu(sweep);
    if (gpu == CLI_FAILED)
        return gpu;
    const char *no_gpu = gt_must_format(sweep->heap, "%s", gridtune_last_error());
    sweep->arch = options->arch       ? options->arch
                  : gpu == CLI_NO_GPU ? arch_without_gpu
                                      : gt_must_format(sweep->heap, "sm_%d%d", sweep->device.major,
                                                       sweep->device.minor);
    if ((status = cli_compile_baseline(sweep)) || (status = check_roles(options)) ||
        (status = choose_name(sweep)))
        return status;
    if (gpu == CLI_NO_GPU)
        return cli_fail(CLI_NO_GPU, "%s", no_gpu);
    status = check_cache(sweep);
    return status ? status : cli_list_trials(sweep);
}

/* Each result is delivered even if another cannot be. */
static int deliver(cli_file_sweep *sweep)
{
    sweep->version = cli_version_of(sweep, sweep->anchor->build);
    gt_identity identity;
    int status = cli_identify(sweep, &identity);
    if (status != CLI_DONE)
        return status;
    status |= cli_store_winner(sweep, &identity);
    if (sweep->options.output)
        status |= cli_write_winner_header(sweep);
    if (sweep->options.record)
        status |= cli_record_trials(sweep, &identity);
    status |= cli_print_sweep(sweep, &identity);
    return status ? CLI_FAILED : CLI_DONE;
}

static int run(cli_file_sweep *sweep)
{
    int status = prepare(sweep);
    if (status != CLI_DONE)
        return status;
    sweep->progress = cli_progress_start(stderr, sweep->name);
    status = cli_search_trials(sweep);
    cli_progress_finish(&sweep->progress, status == CLI_DONE ? &sweep->result : NULL);
    return status == CLI_DONE ? deliver(sweep) : status;
}

int cli_sweep_file(int argc, char **argv)
{
    gt_heap heap = {0};
    cli_file_sweep sweep = {.heap = &heap, .result = GRIDTUNE_RESULT_INIT};
    int status = CLI_USAGE;
    if (cli_read_file_options(&heap, argc, argv, &sweep.options))
        status = sweep.options.help ? CLI_DONE : run(&sweep);
    cli_worker_stop(&sweep.worker);
    if (sweep.search)
        gt_search_destroy(sweep.search);
    for (size_t i = 0; sweep.builds && i < sweep.options.build_count; i++)
        gt_space_free(&sweep.builds[i].space);
    gt_toolchain_close(&sweep.options.toolchain);
    gt_heap_free(&heap);
    return status;
}
