#include "cli/run/tune_capture.h"

#include "capture/file.h"
#include "derive/serve.h"
#include "derive/tune.h"
#include "handle/tuner.h"

typedef struct tuning {
    const cli_capture_tune *given;
    gt_capture_file file;
    gt_code code;
    gt_derived_kernel source;
    gt_derivation derivation;
} tuning;

static gt_varying varying_in(const gt_capture_file *file, const gt_code *code,
                             const gt_conditions *conditions)
{
    gt_varying varying = {.grid = file->facts->grid_varies};
    for (size_t i = 0; i < conditions->scalar_count; i++) {
        const gt_scalar *scalar = &conditions->scalars[i];
        size_t start = code->parameters[scalar->parameter].offset + scalar->offset;
        for (size_t at = start; at < start + scalar->size; at++)
            if (at >= GT_WATCHED_ARGUMENT_BYTES || file->facts->varying[at / 8] >> at % 8 & 1)
                varying.scalars |= (uint64_t)1 << i;
    }
    return varying;
}

static gridtune_status open_source(tuning *state)
{
    const gt_capture_file *file = &state->file;
    gt_derived_kernel *source = &state->source;
    gridtune *tuner = state->given->tuner;
    gt_gpu_device gpu;
    const gt_device *device;
    GT_TRY(gt_worker_device(state->derivation.worker, &gpu));
    GT_TRY(gt_described_device(tuner, &gpu, &device));
    *source = (gt_derived_kernel){.symbol = file->symbol,
                                  .code = &state->code,
                                  .device = gpu.limits,
                                  .flags = GRIDTUNE_FIND_BUFFERS};
    int arch = gpu.limits.major * 10 + gpu.limits.minor;
    uint64_t hash;
    GT_TRY(gt_capture_file_code(file, &source->heap, arch, &state->code));
    GT_TRY(gt_code_fingerprint(file->image, file->symbol, arch, &hash));
    GT_TRY(gt_derived_identity(&source->heap, tuner, device, file->symbol, hash,
                               &state->derivation.identity));
    void *args[GT_MAX_DERIVED_PARAMETERS];
    gt_launch launch = gt_capture_file_launch(file, args);
    GT_TRY(gt_derived_kernel_open(source, &launch));
    source->conditions.varying = varying_in(file, &state->code, &source->conditions);
    source->conditions.launches = state->given->launches;
    return GRIDTUNE_OK;
}

static gridtune_status derive(tuning *state, gt_contents *found)
{
    const cli_capture_tune *given = state->given;
    GT_TRY(gt_capture_file_open(&state->file, given->path));
    state->derivation = (gt_derivation){.tuner = given->tuner,
                                        .source = &state->source,
                                        .effort = given->effort,
                                        .budget_ms = given->budget_ms,
                                        .cancel = given->cancel,
                                        .progress = cli_progress_follow,
                                        .user = given->progress};
    GT_TRY(gt_worker_create(given->uuid, &state->file.capture, &state->derivation.worker));
    GT_TRY(open_source(state));
    gt_winner_record record;
    GT_TRY(gt_derive(&state->derivation, &record));
    if (record.state == GT_NOISY)
        return gt_fail(GRIDTUNE_ERROR_CUDA, "the timings were too noisy (is the GPU busy?)");
    return gt_contents_add_winner(found, &record);
}

gridtune_status cli_tune_capture(const cli_capture_tune *tune, gt_contents *found)
{
    tuning state = {.given = tune};
    gridtune_status status = derive(&state, found);
    cli_progress_clear(tune->progress);
    gt_worker_destroy(state.derivation.worker);
    gt_capture_close(&state.file.capture);
    gt_derived_kernel_free(&state.source);
    return status;
}
