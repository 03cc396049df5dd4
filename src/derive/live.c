#include "derive/live.h"

#include "capture/launch.h"
#include "derive/neighbours.h"
#include "derive/tune.h"

/* For other streams to end their work. It is nothing beside a tune. */
#define PATIENCE_MS 20.0

enum { FIRST_WAIT = 4, MAX_TUNES = 3 };

static gridtune_status read_winners(gridtune *tuner, const gt_device *device, const char *symbol,
                                    uint64_t fingerprint, gt_contents *found)
{
    gt_identity identity;
    GT_TRY(gt_derived_identity(&found->heap, tuner, device, symbol, fingerprint, &identity));
    return gt_store_read_derived(&tuner->store, &device->model, &identity, found);
}

static const gt_surroundings in_the_library = {
    read_winners, .watch.hold_if_idle = gt_gpu_idleness_around, .borrows = true};

gt_original *gt_live_original(gridtune *tuner, const void *handle,
                              const gridtune_function *function)
{
    gt_original *original = NULL, given = {.handle = handle,
                                           .surroundings = &in_the_library,
                                           .kernel = function->kernel,
                                           .host = function->host};
    if (gt_original_add(tuner, &given, &original) != GRIDTUNE_OK)
        return NULL;
    gt_census *census =
        original->image.data && gt_original_is_first(original) ? calloc(1, sizeof *census) : NULL;
    if (census) {
        gt_census_take(census, &tuner->store);
        gt_want_neighbours(&in_the_library, tuner, original->image, census);
    }
    free(census);
    return original;
}

/* A kernel that allows no variant must not wait for a good moment. */
static gridtune_status read_derivable(const gt_original *original, gt_heap *heap, gt_code *code)
{
    const gt_device_limits *device = &original->device->gpu.limits;
    gt_derivable derivable;
    gridtune_status status = gt_original_describe(original, heap, code);
    if (status == GRIDTUNE_OK)
        status = gt_code_read(heap, code->image, original->symbol, gt_arch_of(device), code);
    if (status != GRIDTUNE_OK)
        return status == GRIDTUNE_ERROR_NO_MEMORY ? status : GRIDTUNE_ERROR_ILLEGAL;
    return gt_derivable_of(heap, code, original->symbol, &derivable);
}

/* A tune holds up the launch for seconds, and its worker takes some of the GPU's memory. */
static gridtune_status check_moment(gt_derived_entry *entry, cudaStream_t stream)
{
    uint64_t room;
    GT_TRY(gt_capture_room(&room));
    GT_TRY(gt_capture_await(stream, gt_check_queued_ms(&entry->check)));
    gt_idleness idleness = gt_await_idleness(&in_the_library.watch, stream, PATIENCE_MS);
    if (idleness == GT_CANNOT_TELL && gt_gpu_sees_all_streams())
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL,
                       "the program has made a graph, so only 'gridtune run' "
                       "can tell when it is safe to load a variant");
    return idleness == GT_IDLE ? GRIDTUNE_OK
                               : gt_fail(GRIDTUNE_ERROR_CUDA, "other streams have work");
}

static double budget_of(const gridtune_tune_options *options)
{
    return options->budget_ms > 0 ? options->budget_ms : GT_LIVE_BUDGET_MS;
}

static gridtune_status tune(gt_derived_entry *entry, const gt_launch *launch, unsigned flags,
                            const gridtune_tune_options *options, gt_contents *found)
{
    gt_original *original = entry->original;
    gt_code code;
    GT_TRY(read_derivable(original, &found->heap, &code));
    GT_TRY(check_moment(entry, launch->stream));
    gt_varying varying = {0};
    gt_derived_add_varying(entry, code.parameters, code.parameter_count, &varying);
    GT_TRY(gt_derive(&(gt_derivation){.tuner = original->tuner,
                                      .device = original->device,
                                      .symbol = original->symbol,
                                      .image = code.image,
                                      .identity = &original->identity,
                                      .launch = launch,
                                      .varying = &varying,
                                      .function = original->kernel,
                                      .flags = flags | GRIDTUNE_FIND_BUFFERS,
                                      .effort = options->effort,
                                      .budget_ms = budget_of(options),
                                      .cancel = options->cancel,
                                      .user = options->user},
                     found));
    const gt_winner_record *record = found->winners;
    gt_log(&original->tuner->settings.logger, GRIDTUNE_LOG_INFO,
           "%s: derived in %.0f ms: %s takes %.4g ms, the original %.4g ms", original->symbol,
           record->tune_ms, record->config, record->time_ms, record->baseline_ms);
    return gt_derived_adopt(entry, record);
}

/* Another thread or process may have tuned it in the meantime. */
static bool needs_tuning(gt_derived_entry *entry, const gridtune_tune_options *options)
{
    gridtune_mode mode = entry->original->tuner->settings.mode;
    if (mode == GRIDTUNE_MODE_RETUNE && entry->tunes == 0)
        return true;
    if (!gt_own_winner(entry))
        gt_derived_reread(entry);
    const gt_derived_winner *winner = gt_own_winner(entry);
    return !winner || gt_derived_wants_another(entry) ||
           (entry->tunes == 0 &&
            gt_needs_deriving(winner->record.winners, options->effort, budget_of(options)));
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
        gt_gpu_is_capturing(launch->stream, &capturing) != cudaSuccess || capturing ||
        gt_gpu_is_green(launch->stream))
        return;
    if (!needs_tuning(entry, options)) {
        entry->launches_to_wait = GT_UNTIL_MISMATCHES;
    } else {
        gt_contents found = {0};
        schedule_next(entry, tune(entry, launch, flags, options, &found));
        gt_contents_free(&found);
    }
    gt_derived_hurry(entry, launch->stream);
}
