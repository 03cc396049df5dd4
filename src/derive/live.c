#include "derive/live.h"

#include "derive/tune.h"

/* Unless the program sets a budget: nobody expects a launch to take minutes. */
#define DEFAULT_BUDGET_MS 10000.0

enum { FIRST_WAIT = 4, MAX_TUNES = 3 };

static double budget_of(const gridtune_tune_options *options)
{
    return options->budget_ms > 0 ? options->budget_ms : DEFAULT_BUDGET_MS;
}

static gridtune_status tune(gt_derived_entry *entry, const gt_launch *launch, unsigned flags,
                            const gridtune_tune_options *options, gt_contents *found)
{
    gt_original *original = entry->original;
    gt_code code;
    gridtune_status status = gt_original_describe(original, &found->heap, &code);
    if (status != GRIDTUNE_OK)
        return status == GRIDTUNE_ERROR_NO_MEMORY ? status : GRIDTUNE_ERROR_ILLEGAL;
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
    if (!entry->winner)
        gt_derived_reread(entry);
    const gt_derived_winner *winner = entry->winner;
    return !winner || entry->mismatches >= GT_MISMATCHES_TO_DERIVE_AGAIN ||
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
        gt_gpu_is_capturing(launch->stream, &capturing) != cudaSuccess || capturing)
        return;
    if (!needs_tuning(entry, options)) {
        entry->launches_to_wait = GT_UNTIL_MISMATCHES;
        return;
    }
    gt_contents found = {0};
    schedule_next(entry, tune(entry, launch, flags, options, &found));
    gt_contents_free(&found);
}
