#include "engine/trials.h"

#include "handle/stored.h"
#include "space/axes.h"
#include "store/record.h"

void gt_report_trials(const gridtune_tune_options *options, const gt_winner_record *winner)
{
    for (size_t i = 0; options->trial && i < winner->trial_count; i++) {
        const gt_trial_record *record = &winner->trials[i];
        gridtune_trial trial = {.struct_size = sizeof trial,
                                .config = record->config,
                                .outcome = gt_name_of(&gt_trial_outcome_names, record->outcome),
                                .reason = record->reason,
                                .time_ms = record->time_ms,
                                .spread = record->spread,
                                .occupancy = record->occupancy,
                                .local_bytes = record->local_bytes,
                                .registers = record->registers,
                                .samples = record->samples,
                                .compared = record->compared};
        options->trial(options->user, &trial);
    }
}

typedef struct wanted_winner {
    const gt_identity *identity;
    const gt_key *key;
    gt_config_text config;
    gt_contents found;
} wanted_winner;

static gridtune_status keep_if_wanted(void *user, const gt_winner_record *winner)
{
    wanted_winner *wanted = user;
    gt_key key = gt_key_of(winner->extent, winner->keys);
    bool is_wanted = memcmp(&key, wanted->key, sizeof key) == 0 &&
                     strcmp(winner->config, wanted->config.text) == 0 &&
                     strcmp(winner->identity.fingerprint, wanted->identity->fingerprint) == 0 &&
                     strcmp(winner->identity.space, wanted->identity->space) == 0 &&
                     strcmp(winner->identity.tag, wanted->identity->tag) == 0;
    return is_wanted ? gt_contents_add_winner(&wanted->found, winner) : GRIDTUNE_OK;
}

gridtune_status gt_report_stored_trials(const gridtune_tune_options *options,
                                        gridtune_kernel *kernel, const gt_key *key,
                                        const gridtune_config *winner)
{
    if (!options->trial || !kernel->is_stored)
        return GRIDTUNE_OK;
    wanted_winner wanted = {.identity = &kernel->identity, .key = key};
    gt_config_write(&kernel->space, winner, &wanted.config);
    gt_cache_query query = {.device = kernel->device->model.name,
                            .device_alias = kernel->device->model.alias,
                            .kernel = kernel->identity.kernel,
                            .kinds = gt_kernel_kinds(kernel),
                            .with_trials = true};
    gt_cache_visitor visitor = {.winner = keep_if_wanted, .user = &wanted};
    gridtune_status status = gt_store_visit(&kernel->tuner->store, GT_WAIT_ONCE, query, &visitor);
    /* The user's own cache is read after the shipped one. */
    if (status == GRIDTUNE_OK && wanted.found.winner_count > 0)
        gt_report_trials(options, &wanted.found.winners[wanted.found.winner_count - 1]);
    gt_contents_free(&wanted.found);
    return status;
}
