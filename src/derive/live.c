#include "derive/live.h"

#include "capture/launch.h"
#include "derive/tune.h"

/* Unless the program sets a budget: nobody expects a launch to take minutes. */
#define DEFAULT_BUDGET_MS 10000.0

enum { FIRST_WAIT = 4, MAX_TUNES = 3 };

typedef struct live_tune {
    gt_derived_entry *entry;
    const gt_launch *launch;
    gt_code code;
    gt_derived_kernel source;
    gt_capture capture;
    gt_worker *worker;
} live_tune;

/* What has ever been seen to vary stays general, so that tuning again comes to an end. */
static void note_what_varies(gt_conditions *conditions, const gt_derived_entry *entry)
{
    const gt_derived_winner *winner = entry->winner;
    if (!winner)
        return;
    const gt_conditions *earlier = &winner->conditions;
    uint64_t varied = earlier->varying.scalars | entry->changed_scalars;
    conditions->varying.grid = earlier->varying.grid || entry->changed_grid;
    for (size_t i = 0; i < conditions->scalar_count; i++)
        for (size_t e = 0; e < earlier->scalar_count; e++)
            if (varied >> e & 1 &&
                earlier->scalars[e].parameter == conditions->scalars[i].parameter &&
                earlier->scalars[e].offset == conditions->scalars[i].offset)
                conditions->varying.scalars |= (uint64_t)1 << i;
}

static double budget_of(const gridtune_tune_options *options)
{
    return options->budget_ms > 0 ? options->budget_ms : DEFAULT_BUDGET_MS;
}

static gridtune_status tune(live_tune *state, const gridtune_tune_options *options)
{
    gt_original *original = state->entry->original;
    const gt_launch *launch = state->launch;
    gt_derived_kernel *source = &state->source;
    gridtune_status status = gt_original_code(original, &source->heap, &state->code);
    if (status == GRIDTUNE_OK && state->code.parameter_count && !launch->args)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "args is NULL");
    if (status == GRIDTUNE_OK)
        status = gt_derived_kernel_open(source, launch);
    if (status != GRIDTUNE_OK)
        return status == GRIDTUNE_ERROR_NO_MEMORY ? status : GRIDTUNE_ERROR_ILLEGAL;
    note_what_varies(&source->conditions, state->entry);

    GT_TRY(gt_capture_create(&state->capture));
    GT_TRY(gt_worker_create(original->device->gpu.uuid, &state->capture, &state->worker));
    GT_TRY(gt_capture_launch(&state->capture, original->kernel, source->code, &source->derivable,
                             launch, GRIDTUNE_MAX_CAPTURE_BYTES));
    gt_derivation derivation = {.tuner = original->tuner,
                                .identity = original->identity,
                                .source = source,
                                .worker = state->worker,
                                .effort = options->effort,
                                .budget_ms = budget_of(options),
                                .cancel = options->cancel,
                                .user = options->user};
    gt_winner_record record;
    GT_TRY(gt_derive(&derivation, &record));
    if (record.state == GT_NOISY)
        return gt_fail(GRIDTUNE_ERROR_CUDA, "the timings were too noisy (is the GPU busy?)");
    gt_log(&original->tuner->settings.logger, GRIDTUNE_LOG_INFO,
           "%s: derived in %.0f ms: %s takes %.4g ms, the original %.4g ms", original->symbol,
           record.tune_ms, record.config, record.time_ms, record.baseline_ms);
    return gt_derived_adopt(state->entry, &record);
}

/* A search that ran out of time would do so again at every start, unless it now has far more. */
static bool can_improve_on(const gt_winner_record *known, const gridtune_tune_options *options)
{
    return known->effort < options->effort ||
           (known->state != GT_FINAL && 2 * known->tune_ms < budget_of(options));
}

/* Another thread or process may have tuned it in the meantime. */
static bool needs_tuning(gt_derived_entry *entry, const gridtune_tune_options *options)
{
    gridtune_mode mode = entry->original->tuner->settings.mode;
    if (mode == GRIDTUNE_MODE_RETUNE && entry->tunes == 0)
        return true;
    if (!entry->winner)
        gt_derived_reread(entry);
    const gt_derived_winner *winner = entry->winner;
    return !winner || entry->mismatches >= GT_MISMATCHES_TO_DERIVE_AGAIN ||
           (entry->tunes == 0 && can_improve_on(winner->record.winners, options));
}

/* After a failure the wait doubles. A kernel that cannot be derived at all is not tried again. */
static void schedule_next(gt_derived_entry *entry, gridtune_status status)
{
    if (status == GRIDTUNE_OK) {
        entry->launches_to_wait = ++entry->tunes < MAX_TUNES ? GT_UNTIL_MISMATCHES : GT_FOR_EVER;
        return;
    }
    bool is_final = status == GRIDTUNE_ERROR_ILLEGAL || entry->failures > 32;
    entry->launches_to_wait = is_final ? GT_FOR_EVER : (int64_t)FIRST_WAIT << entry->failures++;
    gt_log(&entry->original->tuner->settings.logger, GRIDTUNE_LOG_INFO,
           "%s is launched as it is%s: %s", entry->original->symbol, is_final ? "" : " for now",
           gridtune_last_error());
}

void gt_derive_live(gt_derived_entry *entry, const gt_launch *launch, unsigned flags,
                    const gridtune_tune_options *options)
{
    gt_original *original = entry->original;
    bool capturing;
    if (original->tuner->settings.mode == GRIDTUNE_MODE_CACHED)
        entry->launches_to_wait = GT_FOR_EVER;
    if (entry->launches_to_wait > 0 ||
        gt_gpu_is_capturing(launch->stream, &capturing) != cudaSuccess || capturing)
        return;
    if (!needs_tuning(entry, options)) {
        entry->launches_to_wait = GT_UNTIL_MISMATCHES;
        return;
    }
    live_tune state = {.entry = entry, .launch = launch, .capture = {.file = -1}};
    state.source = (gt_derived_kernel){.symbol = original->symbol,
                                       .code = &state.code,
                                       .device = original->device->gpu.limits,
                                       .flags = flags | GRIDTUNE_FIND_BUFFERS};
    schedule_next(entry, tune(&state, options));
    gt_worker_destroy(state.worker);
    gt_capture_close(&state.capture);
    gt_derived_kernel_free(&state.source);
}
