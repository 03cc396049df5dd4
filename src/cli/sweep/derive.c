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
int cli_derive_from_winner(cli_file_sweep *sweep)
{
    const gt_trial *winner = &sweep->problem.trials[sweep->loop.winner];
    const gt_image *image = &winner->space->variants[0].image;
    gt_shape shape = gt_shape_of(winner->space, &winner->config);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    gt_shape_plan(winner->space, &shape, &sweep->call, &plan);
    gt_launch launch = {.grid = {plan.grid.x, plan.grid.y, plan.grid.z},
                        .block = {plan.block.x, plan.block.y, plan.block.z},
                        .shared_bytes = plan.shared_bytes,
                        .args = arguments_of(sweep)};
    /* That one holds memory on the GPU, and the search has another baseline. */
    gt_worker_destroy(sweep->worker);
    sweep->worker = NULL;
    gt_derivation derivation = {.tuner = sweep->tuner,
                                .device = sweep->cached_device,
                                .symbol = image->symbol,
                                .image = {image->bytes, image->size},
                                .ptx = cli_build_of(sweep, sweep->loop.winner)->ptx.text,
                                .launch = &launch,
                                .capture = &sweep->capture,
                                .flags =
                                    winner->space->flags & (GT_TRIAL_FLAGS | GRIDTUNE_FIND_BUFFERS),
                                .effort = GRIDTUNE_EFFORT_DEFAULT,
                                .budget_ms = sweep->options.budget_ms,
                                .cancel = cli_interrupted};
    gridtune_status status = gt_derive(&derivation, &sweep->derived);
    if (status == GRIDTUNE_ERROR_ILLEGAL)
        return cli_fail(CLI_DONE, "no variant can be derived: %s", gridtune_last_error());
    return cli_exit_status(status);
}
