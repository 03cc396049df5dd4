/* sweep FILE.cu --derive: derived variants of the winning build's winning launch. */
#include "cli/sweep/file.h"

#include "cli/shared/cli.h"
#include "cli/shared/interrupt.h"
#include "derive/serve.h"
#include "derive/tune.h"

/* A buffer's address is not known here, and must not be taken for a constant. */
static void **arguments_of(const cli_file_sweep *sweep)
{
    static uint64_t some_address = (uint64_t)1 << 40;
    const cli_file_options *options = &sweep->options;
    void **args = gt_must_array(sweep->heap, options->argument_count, sizeof *args);
    for (size_t i = 0; i < options->argument_count; i++)
        args[i] = options->arguments[i].value ? options->arguments[i].value : &some_address;
    return args;
}

/* The cubin is stored under its own fingerprint, so a program with the same code is served. */
static gridtune_status open_source(cli_file_sweep *sweep, gt_derivation *derivation)
{
    const gt_trial *winner = &sweep->problem.trials[sweep->loop.winner];
    const gt_image *image = &winner->space->variants[0].image;
    const gt_device_limits *device = &sweep->device.limits;
    gt_span cubin = {image->bytes, image->size};
    int arch = device->major * 10 + device->minor;
    uint64_t hash;
    GT_TRY(gt_code_read(sweep->heap, cubin, image->symbol, arch, &sweep->code));
    GT_TRY(gt_code_fingerprint(cubin, image->symbol, arch, &hash));
    GT_TRY(gt_derived_identity(sweep->heap, sweep->tuner, sweep->cached_device, image->symbol, hash,
                               &derivation->identity));
    sweep->code.ptx = cli_build_of(sweep, sweep->loop.winner)->ptx.text;

    gt_shape shape = gt_shape_of(winner->space, &winner->config);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    gt_shape_plan(winner->space, &shape, &sweep->call, &plan);
    sweep->source = (gt_derived_kernel){.symbol = image->symbol,
                                        .code = &sweep->code,
                                        .device = *device,
                                        .flags = winner->space->flags &
                                                 (GT_TRIAL_FLAGS | GRIDTUNE_FIND_BUFFERS)};
    gt_launch launch = {.grid = {plan.grid.x, plan.grid.y, plan.grid.z},
                        .block = {plan.block.x, plan.block.y, plan.block.z},
                        .shared_bytes = plan.shared_bytes,
                        .args = arguments_of(sweep)};
    return gt_derived_kernel_open(&sweep->source, &launch);
}

int cli_derive_from_winner(cli_file_sweep *sweep)
{
    gt_derivation derivation = {.tuner = sweep->tuner,
                                .source = &sweep->source,
                                .effort = GRIDTUNE_EFFORT_DEFAULT,
                                .budget_ms = sweep->options.budget_ms,
                                .cancel = cli_interrupted};
    gridtune_status status = open_source(sweep, &derivation);
    if (status == GRIDTUNE_ERROR_ILLEGAL)
        return cli_fail(CLI_DONE, "no variant can be derived: %s", gridtune_last_error());
    /* A worker keeps one baseline, and this search has another. */
    gt_worker_destroy(sweep->worker);
    sweep->worker = NULL;
    if (status == GRIDTUNE_OK)
        status = gt_worker_create(sweep->device.uuid, &sweep->capture, &sweep->worker);
    derivation.worker = sweep->worker;
    gt_winner_record record;
    if (status == GRIDTUNE_OK && (status = gt_derive(&derivation, &record)) == GRIDTUNE_OK)
        sweep->derived = record;
    return cli_exit_status(status);
}
