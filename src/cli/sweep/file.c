/* gridtune sweep FILE.cu. Functions that return int give an exit status, and have then said why. */
#include "cli/sweep/file.h"

#include "base/clock.h"
#include "base/input.h"
#include "capture/file.h"
#include "cli/commands.h"
#include "cli/shared/interrupt.h"
#include "cli/shared/nvcc_options.h"
#include "cli/shared/recording.h"
#include "cli/shared/tuning.h"
#include "cli/sweep/captured_arguments.h"
#include "engine/baseline.h"
#include "engine/record.h"

/* With no GPU the file is still compiled, to find mistakes in the command. */
static const char arch_without_gpu[] = "sm_90";

static gridtune_status check_signature(void *user, const gt_ptx_entry *entry)
{
    cli_file_sweep *sweep = user;
    if (sweep->options.capture)
        return cli_check_captured_arguments(&sweep->options, entry);
    return cli_arguments_check(sweep->heap, sweep->options.arguments, sweep->options.argument_count,
                               entry);
}

/* --kernel may also be a signature, or lack its namespace. That is not C++, so it finds only what
 * the file instantiates itself. `refusal` is then the log of the attempt. */
static gridtune_status try_instance(gt_nvcc_provider *nvcc, gt_job *job, const char **refusal)
{
    GT_TRY(gt_nvcc_ptx_job(nvcc, 0, job));
    if (!nvcc->instantiates)
        return GRIDTUNE_OK;
    GT_TRY(gt_run_jobs(nvcc->toolchain, job, 1));
    if (job->state != GT_JOB_FAILED)
        return GRIDTUNE_OK;
    *refusal = job->log;
    nvcc->instantiates = false;
    return gt_nvcc_ptx_job(nvcc, 0, job);
}

/* Alone and first, so that a mistake in the command is told once, and early. */
static int compile_baseline(cli_file_sweep *sweep)
{
    gt_nvcc_provider *nvcc = &sweep->nvcc;
    gt_job job;
    int status;
    const char *refusal = "";
    if ((status = cli_exit_status(try_instance(nvcc, &job, &refusal))) ||
        (job.state != GT_JOB_DONE && (status = cli_compile(nvcc->toolchain, &job, 1))))
        return status;
    cli_show_compiler_log(job.log, &sweep->last_log);
    if (gt_nvcc_accept_ptx(nvcc, 0, &job) != GRIDTUNE_OK) {
        if (!nvcc->builds[0].entry)
            cli_show_compiler_log(refusal, &sweep->last_log);
        return cli_fail(CLI_USAGE, "%s", gridtune_last_error());
    }
    status = cli_compile(nvcc->toolchain, &job, 1);
    return status ? status : cli_exit_status(gt_nvcc_accept_cubin(nvcc, 0, &job));
}

/* After the arguments have met the signature, whose messages say more. */
static int check_roles(const cli_file_options *options)
{
    bool checkable = options->desc.flags & (GRIDTUNE_UNCHECKED | GRIDTUNE_FIND_BUFFERS);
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
    sweep->name = options->name ? options->name : options->kernel;
    if (!sweep->name)
        sweep->name = gt_without_template_arguments(sweep->heap, sweep->nvcc.builds[0].entry->name);
    if (gt_check_name("the kernel's name", sweep->name) != GRIDTUNE_OK)
        return cli_fail(CLI_USAGE, "%s; give another with --name", gridtune_last_error());
    return CLI_DONE;
}

static gridtune_status check_toolkit(cli_file_options *options)
{
    if (!options->axes.limits[options->axes.limit_count - 1].max_registers)
        return GRIDTUNE_OK;
    return gt_toolchain_require(&options->toolchain, GT_MAX_REGISTERS_SINCE, "--max-registers");
}

static gridtune_status start_worker(cli_file_sweep *sweep)
{
    gt_capture_file kept;
    const char *path = sweep->options.capture;
    gridtune_status status =
        path ? gt_capture_file_open(&kept, path) : gt_capture_create(&kept.capture);
    sweep->capture = kept.capture;
    GT_TRY(status);
    GT_TRY(gt_worker_create(NULL, &sweep->capture, &sweep->worker));
    return gt_worker_device(sweep->worker, &sweep->device);
}

static int prepare(cli_file_sweep *sweep)
{
    cli_file_options *options = &sweep->options;
    options->toolchain.cancel = cli_interrupted;
    cli_catch_interrupt();
    int status;
    if ((status = cli_check_file_outputs(options)) ||
        (status = cli_exit_status(gt_toolchain_open(&options->toolchain))) ||
        (status = cli_exit_status(check_toolkit(options))) ||
        (status = cli_exit_status(cli_list_builds(options, &sweep->nvcc))))
        return status;
    gridtune_status gpu = start_worker(sweep);
    if (gpu != GRIDTUNE_OK && gpu != GRIDTUNE_ERROR_NO_GPU)
        return cli_exit_status(gpu);
    const char *no_gpu = gt_must_format(sweep->heap, "%s", gridtune_last_error());
    const gt_device_limits *limits = &sweep->device.limits;
    sweep->nvcc.device = *limits;
    sweep->nvcc.arch = options->arch ? options->arch
                       : gpu != GRIDTUNE_OK
                           ? arch_without_gpu
                           : gt_must_format(sweep->heap, "sm_%d%d", limits->major, limits->minor);
    if ((status = compile_baseline(sweep)) || (status = check_roles(options)) ||
        (status = choose_name(sweep)))
        return status;
    return gpu == GRIDTUNE_OK ? CLI_DONE : cli_fail(CLI_NO_GPU, "%s", no_gpu);
}

/* The handle that a program gets from the header of this build and baseline. */
static gridtune_status handle_of(cli_file_sweep *sweep, uint32_t index,
                                 const gridtune_config *baseline, gridtune_kernel **kernel)
{
    const gt_nvcc_build *build = &sweep->nvcc.builds[index];
    gridtune_kernel_desc desc;
    GT_TRY(cli_describe_build(&sweep->options, index, &desc));
    desc.name = sweep->name;
    desc.version = build->version;
    desc.baseline = *baseline;
    gt_description description = {&sweep->device, &build->space.variants[0].limits,
                                  gt_must_format(sweep->heap, "sweep: %s", build->entry->name)};
    return gt_kernel_register_described(sweep->tuner, &desc, &description, kernel);
}

/* The version covers a build's code, so its faults hold whatever the rest of the space was. */
static void recall_faults(cli_file_sweep *sweep, uint32_t index)
{
    gt_build *build = &sweep->nvcc.provider.builds[index];
    const char *version =
        gt_must_format(sweep->heap, "version:%s", sweep->nvcc.builds[index].version);
    gridtune_config *faults = gt_must_array(sweep->heap, sweep->stored.fault_count, sizeof *faults);
    build->faults = faults;
    for (size_t i = 0; i < sweep->stored.fault_count; i++) {
        const gt_fault_record *fault = &sweep->stored.faults[i];
        build->fault_count +=
            strcmp(fault->identity.fingerprint, version) == 0 &&
            gt_config_read(build->space, fault->config, &faults[build->fault_count]) == GRIDTUNE_OK;
    }
}

static void note_compiled(void *user, uint32_t build, const char *log)
{
    cli_file_sweep *sweep = user;
    if (!log) {
        recall_faults(sweep, build);
        return;
    }
    cli_progress_clear(&sweep->progress);
    cli_say("%s does not compile; the sweep goes on without it",
            sweep->nvcc.provider.builds[build].label);
    cli_show_compiler_log(log, &sweep->last_log);
}

static gridtune_status open_problem(cli_file_sweep *sweep)
{
    const cli_file_options *options = &sweep->options;
    gridtune_options settings = GRIDTUNE_OPTIONS_INIT;
    settings.cache = options->cache;
    gridtune_kernel *first;
    GT_TRY(cli_open_tuner(settings, false, &sweep->progress, &sweep->tuner));
    GT_TRY(cli_declare_builds(options, &sweep->nvcc));
    GT_TRY(handle_of(sweep, 0, &sweep->nvcc.builds[0].space.baseline, &first));
    sweep->cached_device = first->device;
    sweep->device_name = first->identity.device;
    if (sweep->tuner->settings.cache)
        GT_TRY(gt_cache_load(sweep->tuner->settings.cache,
                             &(gt_cache_query){.device = sweep->device_name, .kernel = sweep->name},
                             &sweep->stored));
    recall_faults(sweep, 0);

    const uint64_t *extent = options->size.extent;
    sweep->call = gridtune_call_3d(extent[0], extent[1], extent[2], NULL, NULL, 0, NULL);
    gt_key key = gt_key_of(extent, sweep->call.keys);
    gt_problem_options problem = {.name = sweep->name,
                                  .logger = gt_kernel_logger(first),
                                  .provider = &sweep->nvcc.provider,
                                  .effort = options->effort,
                                  .seed = options->seed,
                                  .survives_faults = true};
    GT_TRY(gt_kernel_reread(first, &key, &problem.seeds));
    return gt_problem_open(&sweep->problem, &problem, &sweep->call);
}

static void show_progress(void *user, const gt_loop *loop)
{
    cli_file_sweep *sweep = user;
    cli_progress_follow(&sweep->progress, loop);
}

static void keep_sample(void *user, uint32_t candidate, double time_ms)
{
    cli_file_sweep *sweep = user;
    cli_samples *samples = &sweep->samples[candidate];
    samples->times_ms =
        gt_must_grow(sweep->heap, samples->times_ms, samples->count, sizeof(double));
    samples->times_ms[samples->count++] = time_ms;
}

static gridtune_status search(cli_file_sweep *sweep)
{
    const cli_file_options *options = &sweep->options;
    gt_problem *problem = &sweep->problem;
    GT_TRY(open_problem(sweep));
    if (!options->capture)
        GT_TRY(cli_fill_arguments(options, sweep->device.memory_bytes, &sweep->capture));
    sweep->samples = gt_must_array(sweep->heap, problem->count, sizeof *sweep->samples);
    sweep->loop =
        (gt_loop){.problem = problem,
                  .runner = gt_worker_runner(sweep->worker, &sweep->call, options->time_limit_ms),
                  .call = &sweep->call,
                  .started_ms = gt_now_ms(),
                  .budget_ms = options->budget_ms,
                  .verifies_all = true,
                  .cancel = cli_interrupted,
                  .progress = show_progress,
                  .sampled = options->record ? keep_sample : NULL,
                  .user = sweep};
    GT_TRY(gt_loop_run(&sweep->loop));

    uint32_t winner = sweep->loop.winner;
    uint32_t usual = gt_problem_find(problem, problem->notes[winner].build,
                                     &problem->trials[winner].space->baseline);
    GT_TRY(gt_loop_measure(&sweep->loop, GT_BASELINE));
    if (usual != GT_NO_CANDIDATE)
        GT_TRY(gt_loop_measure(&sweep->loop, usual));
    sweep->header_baseline =
        usual != GT_NO_CANDIDATE && gt_problem_is_open(problem, usual) ? usual : winner;
    gt_cold_times cold;
    GT_TRY(gt_time_cold(&sweep->loop, GT_BASELINE, &cold));
    sweep->header_cold = cold;
    if (sweep->header_baseline != GT_BASELINE)
        GT_TRY(gt_time_cold(&sweep->loop, sweep->header_baseline, &sweep->header_cold));
    sweep->result = gt_loop_result(&sweep->loop);
    sweep->result.cold_ms = cold.winner_ms;
    sweep->result.cold_baseline_ms = cold.baseline_ms;
    return GRIDTUNE_OK;
}

static gridtune_status store(cli_file_sweep *sweep)
{
    gt_problem *problem = &sweep->problem;
    uint32_t baseline = sweep->header_baseline, winning = problem->notes[baseline].build;
    gridtune_kernel *kernel;
    for (uint32_t b = 0; b < sweep->nvcc.provider.build_count; b++)
        if (b != winning && sweep->nvcc.provider.builds[b].state == GT_BUILD_READY &&
            problem->ranges[b].first < problem->ranges[b].end &&
            handle_of(sweep, b, &problem->trials[problem->ranges[b].first].config, &kernel) ==
                GRIDTUNE_OK)
            gt_store_faults_of(problem, b, kernel);
    GT_TRY(handle_of(sweep, winning, &problem->trials[baseline].config, &kernel));
    gt_store_faults_of(problem, winning, kernel);

    gt_finding finding = gt_loop_finding(&sweep->loop);
    finding.baseline_ms = gt_search_summary(problem->search, baseline).median;
    finding.cold = sweep->header_cold;
    gt_winner_record record;
    GT_TRY(gt_record_build(problem, baseline, &finding, sweep->result.elapsed_ms, sweep->heap,
                           &record));
    record.identity = kernel->identity;
    return gt_kernel_put_winner(kernel, &record, false);
}

static gridtune_status record_samples(const cli_file_sweep *sweep)
{
    const gt_problem *problem = &sweep->problem;
    cli_recorder *recorder = NULL;
    gridtune_status status =
        cli_recorder_create(sweep->device_name, sweep->name, problem->extent, &recorder);
    for (uint32_t i = 0; status == GRIDTUNE_OK && i < problem->count; i++) {
        size_t count = gt_problem_is_open(problem, i) ? sweep->samples[i].count : 0;
        gt_config_text text;
        if (count > 0 || problem->trials[i].outcome > GT_TRIAL_ILLEGAL)
            status = cli_recorder_add(recorder, gt_problem_text(problem, i, &text),
                                      sweep->samples[i].times_ms, count);
    }
    if (status == GRIDTUNE_OK)
        status = cli_recorder_save(recorder, sweep->options.record_format, sweep->options.record);
    cli_recorder_destroy(recorder);
    return status;
}

static int run(cli_file_sweep *sweep)
{
    int status = prepare(sweep);
    if (status != CLI_DONE)
        return status;
    sweep->progress = cli_progress_start(stderr, sweep->name);
    gridtune_status searched = search(sweep);
    cli_progress_finish(&sweep->progress, searched == GRIDTUNE_OK ? &sweep->result : NULL);
    if (searched != GRIDTUNE_OK)
        return cli_exit_status(searched);

    /* Each result is delivered even if another cannot be. */
    status = cli_exit_status(store(sweep));
    if (sweep->options.derive && !sweep->loop.cancelled)
        status |= cli_derive_from_winner(sweep);
    if (sweep->options.output)
        status |= cli_write_winner_header(sweep);
    if (sweep->options.record)
        status |= cli_exit_status(record_samples(sweep));
    status |= cli_print_file_sweep(sweep);
    return status ? CLI_FAILED : CLI_DONE;
}

int cli_sweep_file(int argc, char **argv)
{
    gt_heap heap = {0};
    cli_file_sweep sweep = {.heap = &heap,
                            .nvcc = {.check = check_signature, .compiled = note_compiled},
                            .capture = {.file = -1}};
    sweep.nvcc.user = &sweep;
    int status = CLI_USAGE;
    if (cli_read_file_options(&heap, argc, argv, &sweep.options))
        status = sweep.options.help ? CLI_DONE : run(&sweep);
    gt_worker_destroy(sweep.worker);
    gt_capture_close(&sweep.capture);
    gt_problem_free(&sweep.problem);
    gt_contents_free(&sweep.derived);
    gt_contents_free(&sweep.stored);
    gridtune_close(sweep.tuner);
    for (uint32_t b = 0; b < sweep.nvcc.provider.build_count; b++)
        gt_space_free(&sweep.nvcc.builds[b].space);
    gt_parameters_free(&sweep.options.axes.macros);
    gt_toolchain_close(&sweep.options.toolchain);
    gt_heap_free(&heap);
    return status;
}
