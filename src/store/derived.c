#include "store/derived.h"

#include <time.h>

typedef struct gathering {
    const gt_model *model;
    const gt_identity *wanted;
    gt_contents *found;
    gt_layer layer; /* that is being read */
    size_t shipped; /* how many of those found came from the shipped cache */
} gathering;

static gridtune_status gather_winner(void *user, const gt_winner_record *winner)
{
    gathering *state = user;
    const gt_identity *wanted = state->wanted, *stored = &winner->identity;
    if (strcmp(wanted->kernel, stored->kernel) != 0 || !gt_model_is(state->model, stored->device) ||
        strcmp(wanted->fingerprint, stored->fingerprint) != 0 ||
        strcmp(wanted->tag, stored->tag) != 0 ||
        (wanted->space && strcmp(wanted->space, stored->space) != 0))
        return GRIDTUNE_OK;
    state->shipped += state->layer == GT_SHIPPED;
    return gt_contents_add_winner(state->found, winner);
}

static bool have_one_key(const gt_winner_record *a, const gt_winner_record *b)
{
    gt_key one = gt_key_of(a->extent, a->keys), other = gt_key_of(b->extent, b->keys);
    return memcmp(&one, &other, sizeof one) == 0 &&
           strcmp(a->identity.space, b->identity.space) == 0;
}

static gt_standing standing_at(const gathering *state, size_t index)
{
    return gt_standing_of(&state->found->winners[index],
                          index < state->shipped ? GT_SHIPPED : GT_OWN);
}

/* A winner that loses is marked by having no configuration. */
static gridtune_status keep_prevailing(gt_store *store, const gathering *state)
{
    gt_contents *found = state->found;
    gt_winner_record *all = found->winners;
    for (size_t i = 0; i < found->winner_count; i++)
        for (size_t known = 0; known < i && all[i].config; known++)
            if (all[known].config && have_one_key(&all[known], &all[i]))
                all[gt_prevails(standing_at(state, i), standing_at(state, known)) ? known : i]
                    .config = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < found->winner_count; i++)
        if (all[i].config)
            all[kept++] = all[i];
    found->winner_count = kept;
    return kept ? GRIDTUNE_OK : gt_warn_of_other_device(store, state->model);
}

static void warn_of_bad_code(gt_store *store, const char *kernel)
{
    if (!atomic_exchange(&store->has_lacked_code, true))
        gt_log(store->logger, GRIDTUNE_LOG_WARNING,
               "%s: the cached code is missing or damaged, or was compiled for another GPU, kernel "
               "or configuration, so it is not used; see 'gridtune prune --impossible'",
               kernel);
}

static gridtune_status gather_from(const char *path, gt_layer layer, gt_cache_client *client,
                                   void *user)
{
    gathering *state = user;
    state->layer = layer;
    gt_cache_query query = {.device = state->model->name,
                            .device_alias = state->model->alias,
                            .kernel = state->wanted->kernel,
                            .kinds = 1U << GT_DERIVED,
                            .with_code = true,
                            .client = client};
    return gt_cache_read(path, &query,
                         &(gt_cache_visitor){.winner = gather_winner,
                                             .user = state,
                                             .left_out = &state->found->left_out});
}

gridtune_status gt_store_read_derived(gt_store *store, const gt_model *model,
                                      const gt_identity *identity, gt_contents *found)
{
    gathering state = {model, identity, .found = found};
    GT_TRY(gt_store_read(store, GT_WAIT_IN_LINE, gather_from, &state));
    if (found->left_out)
        warn_of_bad_code(store, identity->kernel);
    return keep_prevailing(store, &state);
}

static gridtune_status preload_from(const char *path, gt_layer layer, gt_cache_client *client,
                                    void *user)
{
    gt_cache_visitor visitor = gt_contents_visitor(&((gt_preloaded *)user)->layers[layer]);
    visitor.fault = NULL;
    return gt_cache_read(
        path, &(gt_cache_query){.kinds = 1U << GT_DERIVED, .with_code = true, .client = client},
        &visitor);
}

bool gt_store_preload_derived(gt_store *store, gt_preloaded *preloaded)
{
    gt_contents *layers = preloaded->layers;
    if (gt_store_read(store, GT_WAIT_ONCE, preload_from, preloaded) == GRIDTUNE_OK &&
        !layers[GT_SHIPPED].left_out && !layers[GT_OWN].left_out)
        return true;
    gt_contents_free(&layers[GT_SHIPPED]);
    gt_contents_free(&layers[GT_OWN]);
    return false;
}

gridtune_status gt_store_select_derived(gt_store *store, const gt_preloaded *preloaded,
                                        const gt_model *model, const gt_identity *identity,
                                        gt_contents *found)
{
    gathering state = {model, identity, .found = found};
    for (state.layer = GT_SHIPPED; state.layer <= GT_OWN; state.layer++)
        for (size_t i = 0; i < preloaded->layers[state.layer].winner_count; i++)
            GT_TRY(gather_winner(&state, &preloaded->layers[state.layer].winners[i]));
    return keep_prevailing(store, &state);
}

typedef struct code_search {
    const gt_winner_record *winner;
    gt_code_kind kind;
    void *bytes;
    size_t size;
} code_search;

static gridtune_status seek_code(const char *path, gt_layer layer, gt_cache_client *client,
                                 void *user)
{
    (void)layer;
    code_search *search = user;
    if (search->bytes)
        return GRIDTUNE_OK;
    return gt_cache_read_code(path, search->winner, search->kind, client, &search->bytes,
                              &search->size);
}

gridtune_status gt_store_read_code(gt_store *store, const gt_winner_record *winner,
                                   gt_code_kind kind, void **bytes, size_t *size)
{
    code_search search = {.winner = winner, .kind = kind};
    bool is_named = gt_names_code(winner, kind);
    gridtune_status status =
        is_named ? gt_store_read(store, GT_WAIT_IN_LINE, seek_code, &search) : GRIDTUNE_OK;
    *bytes = search.bytes;
    *size = search.size;
    if (search.bytes || !is_named)
        return GRIDTUNE_OK;
    if (status == GRIDTUNE_OK)
        warn_of_bad_code(store, winner->identity.kernel);
    return status;
}

gridtune_status gt_store_put_with_code(gt_store *store, const gt_winner_record *winner, bool always)
{
    gt_winner_record named = *winner;
    gt_code_hash hashes[GT_CODE_KINDS] = {{""}, {""}};
    for (int kind = 0; kind < GT_CODE_KINDS; kind++) {
        gt_stored_code *code = &named.code[kind];
        if (code->bytes)
            hashes[kind] = gt_hash_code(&named, code);
        code->hash = hashes[kind].text;
    }
    return gt_store_write(store, (gt_change){.winner = &named, .always = always});
}

gridtune_status gt_store_confirm_derived(gt_store *store, const gt_winner_record *winner,
                                         double gain)
{
    gt_winner_record record = *winner;
    record.confirmed_gain = gain;
    return gt_store_put_with_code(store, &record, true);
}

gridtune_status gt_store_withdraw_derived(gt_store *store, const gt_winner_record *winner,
                                          const char *reason)
{
    /* The one trial tells a reader what was withdrawn, and why. */
    gt_trial_record trial = {
        .config = winner->config, .reason = reason, .time_ms = winner->time_ms, .compared = true};
    gt_winner_record original = *winner;
    memset(original.code, 0, sizeof original.code);
    original.config = winner->baseline_config;
    original.time_ms = winner->baseline_ms;
    original.state = winner->state == GT_UNFINISHED ? GT_UNFINISHED : GT_FINAL;
    original.confirmed_gain = 0;
    original.tuned_at = time(NULL);
    original.trials = &trial;
    original.trial_count = 1;
    return gt_store_put_with_code(store, &original, true);
}
