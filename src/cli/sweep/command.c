/* gridtune sweep: tunes the built-in kernels, or hands a source file on. */
#include "cli/commands.h"
#include "cli/shared/interrupt.h"
#include "cli/shared/tuning.h"
#include "cli/sweep/captured_arguments.h"
#include "cli/sweep/suite_options.h"
#include "cli/sweep/suite_print.h"

static gridtune_status register_kernels(gridtune *tuner, const cli_sweep_request *request,
                                        gridtune_kernel **handles)
{
    for (size_t i = 0; i < request->kernel_count; i++) {
        suite_description description;
        suite_describe(request->kernels[i], &description);
        if (request->cold_l2)
            description.desc.flags |= GRIDTUNE_COLD_L2;
        GT_TRY(gridtune_register(tuner, &description.desc, &handles[i]));
    }
    return GRIDTUNE_OK;
}

static gridtune_status find_device(struct cudaDeviceProp *properties)
{
    int device;
    cudaError_t error = cudaGetDevice(&device);
    if (error == cudaSuccess)
        error = cudaGetDeviceProperties(properties, device);
    if (error != cudaSuccess)
        return gt_fail(GRIDTUNE_ERROR_NO_GPU, "there is no usable GPU: %s",
                       cudaGetErrorString(error));
    return GRIDTUNE_OK;
}

/* Adds to `rows`, or prints if there are none. False if the job failed. */
static bool report(const cli_job *job, const cli_job_settings *settings, json_t *rows)
{
    char size[CLI_SIZE_TEXT];
    if (!rows)
        cli_sweep_print_row(job, settings);
    else if (json_array_append_new(rows, cli_sweep_row_json(job, settings)) != 0)
        return cli_fail(false, "cannot make JSON for %s", job->kernel->name);
    return !job->error[0] || cli_fail(false, "%s %s: %s", job->kernel->name,
                                      cli_size_to_text(&job->size, size), job->error);
}

static int run_jobs(const cli_sweep_request *request, gridtune_kernel **handles)
{
    json_t *rows = request->json ? json_array() : NULL;
    if (!request->json)
        cli_sweep_print_header(&request->settings);
    fflush(stdout);

    size_t sizes = request->size_count ? request->size_count : 1;
    bool go_on = true, all_well = true;
    cli_catch_interrupt();
    for (size_t i = 0; go_on && i < request->kernel_count * sizes; i++) {
        cli_job job = {.kernel = request->kernels[i / sizes], .handle = handles[i / sizes]};
        job.size = cli_suite_size(job.kernel, cli_sweep_size(request, job.kernel, i % sizes));
        go_on = cli_job_run(&job, &request->settings) && !cli_interrupted(NULL);
        all_well &= report(&job, &request->settings, rows);
    }
    if (cli_interrupted(NULL))
        all_well = cli_fail(false, "interrupted; the best so far is kept");
    if (request->json)
        all_well &= cli_print_json(rows) == CLI_DONE;
    return all_well ? CLI_DONE : CLI_FAILED;
}

static int sweep(cli_sweep_request request)
{
    gridtune *tuner;
    gridtune_kernel *handles[SUITE_KERNEL_COUNT] = {0};
    struct cudaDeviceProp device;
    cli_progress progress = cli_progress_start(stderr, "");
    request.settings.progress = &progress;
    request.settings.device_name = device.name;
    /* Opening reads the environment and nothing else. */
    if (cli_open_tuner(request.options, false, &progress, &tuner) != GRIDTUNE_OK)
        return cli_fail(CLI_USAGE, "%s", gridtune_last_error());
    int status = cli_exit_status(register_kernels(tuner, &request, handles));
    if (status == CLI_DONE)
        status = cli_exit_status(find_device(&device));
    if (status == CLI_DONE)
        status = run_jobs(&request, handles);
    gridtune_close(tuner);
    return status;
}

static bool names_only_captures(char *const *words)
{
    bool has_capture = false;
    for (; *words; words++) {
        if (cli_option_awaiting_value(&cli_sweep_capture_syntax, *words) && words[1])
            words++;
        else if (cli_is_capture_name(*words))
            has_capture = true;
        else if (**words != '-')
            return false;
    }
    return has_capture;
}

int cli_sweep(int argc, char **argv)
{
    if (names_only_captures(argv + 1))
        return cli_sweep_capture(argc, argv);
    if (cli_sweep_names_a_file(argv + 1))
        return cli_sweep_file(argc, argv);
    cli_sweep_request request;
    int parsed = cli_sweep_parse(argc, argv, &request);
    if (parsed != CLI_CONTINUE)
        return parsed;
    if (request.list)
        return cli_sweep_list(request.kernels, request.kernel_count, request.json);
    return sweep(request);
}
