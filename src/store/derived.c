#include "store/derived.h"

#include "store/code_hash.h"
#include "store/store.h"

#include <time.h>

typedef struct gathering {
    const gt_identity *wanted;
    gt_contents *found;
} gathering;

static bool is_wanted(const gt_identity *wanted, const gt_identity *stored)
{
    return strcmp(wanted->fingerprint, stored->fingerprint) == 0 &&
           strcmp(wanted->tag, stored->tag) == 0 &&
           (!wanted->space || strcmp(wanted->space, stored->space) == 0);
}

static gridtune_status gather_winner(void *user, const gt_winner_record *winner)
{
    const gathering *state = user;
    return is_wanted(state->wanted, &winner->identity)
               ? gt_contents_add_winner(state->found, winner)
               : GRIDTUNE_OK;
}

static bool have_one_key(const gt_winner_record *a, const gt_winner_record *b)
{
    gt_key one = gt_key_of(a->extent, a->keys), other = gt_key_of(b->extent, b->keys);
    return memcmp(&one, &other, sizeof one) == 0 &&
           strcmp(a->identity.space, b->identity.space) == 0;
}

/* `later` was read later, and so is the user's own if the other was shipped. */
static bool prevails(const gt_winner_record *later, const gt_winner_record *earlier)
{
    int lead = gt_winner_standing(later->verified, later->state) -
               gt_winner_standing(earlier->verified, earlier->state);
    if (lead != 0)
        return lead > 0;
    return strcmp(later->identity.device, earlier->identity.device) == 0 ||
           later->tuned_at >= earlier->tuned_at;
}

static void keep_prevailing(gt_contents *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->winner_count; i++) {
        gt_winner_record winner = found->winners[i];
        size_t place = 0;
        while (place < kept && !have_one_key(&found->winners[place], &winner))
            place++;
        if (place == kept || prevails(&winner, &found->winners[place]))
            found->winners[place] = winner;
        kept += place == kept;
    }
    found->winner_count = kept;
}

gridtune_status gt_store_read_derived(gt_store *store, const gt_model *model,
                                      const gt_identity *identity, gt_contents *found)
{
    gt_cache_query query = {
        .device = model->name, .device_alias = model->alias, .kernel = identity->kernel};
    gt_cache_visitor visitor = {.derived = gather_winner, .user = &(gathering){identity, found}};
    GT_TRY(gt_store_visit(store, GT_WAIT_IN_LINE, query, &visitor));
    keep_prevailing(found);
    return found->winner_count ? GRIDTUNE_OK : gt_warn_of_other_device(store, model);
}

gridtune_status gt_store_preload_derived(gt_store *store, gt_contents *preloaded)
{
    gt_cache_visitor visitor = gt_contents_visitor(preloaded);
    visitor.winner = NULL;
    visitor.fault = NULL;
    return gt_store_visit(store, GT_WAIT_ONCE, (gt_cache_query){.with_code = true}, &visitor);
}

static bool is_of(const gt_identity *stored, const gt_model *model, const char *kernel)
{
    return strcmp(stored->kernel, kernel) == 0 && gt_model_is(model, stored->device);
}

gridtune_status gt_store_select_derived(gt_store *store, const gt_contents *preloaded,
                                        const gt_model *model, const gt_identity *identity,
                                        gt_contents *found)
{
    gathering state = {identity, found};
    for (size_t i = 0; i < preloaded->winner_count; i++)
        if (is_of(&preloaded->winners[i].identity, model, identity->kernel))
            GT_TRY(gather_winner(&state, &preloaded->winners[i]));
    keep_prevailing(found);
    return found->winner_count ? GRIDTUNE_OK : gt_warn_of_other_device(store, model);
}

typedef struct code_search {
    const gt_winner_record *winner;
    gt_code_kind kind;
    void *bytes;
    size_t size;
} code_search;

static gridtune_status seek_code(const char *path, gt_cache_client *client, void *user)
{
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
    if (status == GRIDTUNE_OK && !atomic_exchange(&store->has_lacked_code, true))
        gt_log(store->logger, GRIDTUNE_LOG_WARNING,
               "%s: the cached code is missing or damaged, or was compiled for another GPU, kernel "
               "or configuration, so the original runs; see 'gridtune prune --impossible'",
               winner->identity.kernel);
    return status;
}

gridtune_status gt_store_put_derived(gt_store *store, const gt_winner_record *winner, bool always)
{
    gt_winner_record named = *winner;
    named.conditions = winner->conditions ? winner->conditions : "";
    gt_code_hash hashes[GT_CODE_KINDS] = {{""}, {""}};
    for (int kind = 0; kind < GT_CODE_KINDS; kind++) {
        gt_stored_code *code = &named.code[kind];
        if (code->bytes)
            hashes[kind] = gt_hash_code(&named, code->bytes, code->size);
        code->hash = hashes[kind].text;
    }
    return gt_store_write(store, (gt_change){.winner = &named, .always = always});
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
    original.tuned_at = time(NULL);
    original.trials = &trial;
    original.trial_count = 1;
    return gt_store_put_derived(store, &original, true);
}
