/* A file sweep's row in the cache, and its recording. */
#include "cli/sweep_file/sweep.h"

#include "cli/formats/recording.h"
#include "space/candidates.h"

#include <string.h>
#include <time.h>

static const char *shape_text(const cli_file_sweep *sweep, const gridtune_config *config)
{
    gt_config_text text;
    const gt_space *space = &sweep->builds[sweep->anchor->build].space;
    return gt_must_format(sweep->heap, "%s", gt_config_write(space, config, &text));
}

/* Only the winning build's: the row knows no compile-time axes. */
static void add_trials(const cli_file_sweep *sweep, gt_winner_record *row)
{
    const cli_build *build = &sweep->builds[sweep->anchor->build];
    gt_trial_record *records = gt_must_array(sweep->heap, build->count, sizeof *records);
    row->trials = records;
    for (uint32_t i = 0; i < build->count; i++) {
        const cli_trial *trial = &sweep->trials[build->first + i];
        row->candidates += trial->outcome != GT_TRIAL_ILLEGAL;
        if (trial->reason || trial->summary.count)
            records[row->trial_count++] =
                (gt_trial_record){.config = shape_text(sweep, &trial->config),
                                  .outcome = trial->outcome,
                                  .reason = trial->reason ? trial->reason : "",
                                  .time_ms = trial->summary.median,
                                  .spread = trial->summary.spread,
                                  .samples = (unsigned)trial->summary.count,
                                  .registers = build->usage.registers,
                                  .local_bytes = build->usage.local_bytes,
                                  .occupancy = trial->occupancy};
    }
}

static gridtune_status add_space(const cli_file_sweep *sweep, gt_winner_record *row)
{
    const gt_space *space = &sweep->builds[sweep->anchor->build].space;
    gridtune_call call = cli_call_of(sweep);
    gridtune_config choice;
    bool chosen = gt_occupancy_choice(space, &call, &choice) == GRIDTUNE_OK;
    row->occupancy_config = chosen ? shape_text(sweep, &choice) : "";
    gt_candidates list;
    gridtune_status status = gt_candidates_list(space, &call, &list);
    if (status == GRIDTUNE_OK) {
        gt_text text =
            gt_text_in(gt_must_array(sweep->heap, CLI_MESSAGE_TEXT, 1), CLI_MESSAGE_TEXT);
        int *values = gt_must_array(sweep->heap, list.count, sizeof *values);
        for (unsigned axis = 0; axis < GT_AXIS_COUNT; axis++) {
            size_t count = 0;
            for (size_t i = 0; gt_axis_exists(space, axis) && i < list.count; i++)
                gt_insert_value(values, &count, gt_axis_value(&list.items[i].config, axis));
            if (count)
                gt_text_add(&text, "%s%s", text.length ? ";" : "", gt_axis_name(space, axis));
            for (size_t i = 0; i < count; i++)
                gt_text_add(&text, "%c%d", i ? ',' : '=', values[i]);
        }
        row->axes = text.data;
    }
    gt_candidates_free(&list);
    return status;
}

/* So that the program does not run into them when it tunes another size. */
static gridtune_status store_faults(const cli_file_sweep *sweep, const gt_winner_record *row)
{
    for (size_t i = 0; i < row->trial_count; i++) {
        const gt_trial_record *trial = &row->trials[i];
        gt_fault_record fault = {row->identity, trial->config, trial->reason, row->tuned_at};
        if (trial->outcome == GT_TRIAL_FAULTED)
            GT_TRY(gt_cache_put_fault(sweep->options.cache, &fault));
    }
    return GRIDTUNE_OK;
}

static gridtune_status store(const cli_file_sweep *sweep, const gt_identity *identity)
{
    const cli_trial *winner = &sweep->trials[sweep->winner];
    gridtune_outcome outcome = sweep->result.outcome;
    gt_winner_record row = {.identity = *identity,
                            .config = shape_text(sweep, &winner->config),
                            .state = outcome == GRIDTUNE_OUTCOME_TUNED   ? GT_FINAL
                                     : outcome == GRIDTUNE_OUTCOME_NOISY ? GT_NOISY
                                                                         : GT_UNFINISHED,
                            .verified = sweep->verifiable,
                            .effort = sweep->options.effort,
                            .time_ms = winner->summary.median,
                            .spread = winner->summary.spread,
                            .baseline_ms = sweep->anchor->summary.median,
                            .tune_ms = sweep->result.elapsed_ms,
                            .tuned_at = time(NULL),
                            .baseline_config = shape_text(sweep, &sweep->anchor->config)};
    memcpy(row.extent, sweep->options.size.extent, sizeof row.extent);
    add_trials(sweep, &row);
    GT_TRY(add_space(sweep, &row));
    GT_TRY(gt_cache_put_winner(sweep->options.cache, &row));
    return store_faults(sweep, &row);
}

int cli_store_winner(const cli_file_sweep *sweep, const gt_identity *identity)
{
    return cli_exit_status(store(sweep, identity));
}

int cli_record_trials(const cli_file_sweep *sweep, const gt_identity *identity)
{
    cli_recorder *recorder = NULL;
    gridtune_status status =
        cli_recorder_create(identity->device, sweep->name, sweep->options.size.extent, &recorder);
    for (uint32_t i = 0; status == GRIDTUNE_OK && i < sweep->trial_count; i++) {
        const cli_trial *trial = &sweep->trials[i];
        gt_config_text text;
        if (trial->reason ? trial->outcome != GT_TRIAL_ILLEGAL : trial->time_count > 0)
            status = cli_recorder_add(recorder, cli_trial_text(sweep, trial, &text),
                                      trial->times_ms, trial->reason ? 0 : trial->time_count);
    }
    if (status == GRIDTUNE_OK)
        status = cli_recorder_write(recorder, sweep->options.record);
    cli_recorder_destroy(recorder);
    return cli_exit_status(status);
}
