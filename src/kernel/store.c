#include "kernel/store.h"

#include "space/axes.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* A winner or a fault, before any descriptor has given its text a meaning. */
typedef struct gt_stored_row {
    struct gt_stored_row *next;
    gt_identity identity;
    const char *config;
    bool is_fault;
    gt_key key;
    gt_finding finding;
} row;

typedef struct row_reader {
    gridtune_status (*take)(void *user, const row *read);
    void *user;
} row_reader;

void gt_seeds_add(gt_seeds *seeds, const gridtune_config *config, unsigned distance)
{
    size_t place = 0;
    for (; place < seeds->count && seeds->distances[place] <= distance; place++)
        if (gt_config_equal(&seeds->configs[place], config))
            return;
    if (place == GT_MAX_SEEDS)
        return;
    if (seeds->count < GT_MAX_SEEDS)
        seeds->count++;
    for (size_t i = seeds->count - 1; i > place; i--) {
        seeds->configs[i] = seeds->configs[i - 1];
        seeds->distances[i] = seeds->distances[i - 1];
    }
    seeds->configs[place] = *config;
    seeds->distances[place] = distance;
}

bool gt_same_identity(const gt_identity *a, const gt_identity *b)
{
    return !strcmp(a->kernel, b->kernel) && !strcmp(a->fingerprint, b->fingerprint) &&
           !strcmp(a->space, b->space) && !strcmp(a->tag, b->tag) && !strcmp(a->device, b->device);
}

/* `given_up` is set by the first failure, which alone is warned of. */
static gridtune_status tolerate(gridtune *tuner, gridtune_status status, atomic_bool *given_up,
                                const char *consequence)
{
    if (status != GRIDTUNE_ERROR_CACHE || tuner->settings.require_cache)
        return status;
    if (!atomic_exchange(given_up, true))
        gt_log(&tuner->settings.logger, GRIDTUNE_LOG_WARNING, "%s; %s", gridtune_last_error(),
               consequence);
    return GRIDTUNE_OK;
}

static gridtune_status read_winner(void *user, const gt_winner_record *winner)
{
    const row_reader *reader = user;
    row read = {.identity = winner->identity,
                .config = winner->config,
                .key = gt_key_of(winner->extent, winner->keys),
                .finding = {.state = winner->state,
                            .verified = winner->verified,
                            .effort = winner->effort ? winner->effort : GRIDTUNE_EFFORT_DEFAULT,
                            .time_ms = winner->time_ms,
                            .spread = winner->spread,
                            .baseline_ms = winner->baseline_ms,
                            .candidates = winner->candidates}};
    return reader->take(reader->user, &read);
}

static gridtune_status read_fault(void *user, const gt_fault_record *fault)
{
    const row_reader *reader = user;
    return reader->take(
        reader->user,
        &(row){.identity = fault->identity, .config = fault->config, .is_fault = true});
}

static gridtune_status read_shipped(const char *path, const gt_cache_query *query,
                                    const gt_cache_visitor *visitor)
{
    /* Nothing will ever create it, so a missing one is a mistake. */
    if (access(path, F_OK) != 0)
        return gt_fail(GRIDTUNE_ERROR_CACHE, "%s: %s", path, strerror(errno));
    return gt_cache_read(path, query, visitor);
}

/* The shipped cache comes first, so that the user's own wins a tie. */
static gridtune_status read_caches(gridtune *tuner, const gt_cache_query *query, row_reader reader)
{
    const gt_settings *settings = &tuner->settings;
    gt_cache_visitor visitor = {.winner = read_winner, .fault = read_fault, .user = &reader};
    if (settings->mode == GRIDTUNE_MODE_OFF)
        return GRIDTUNE_OK;
    if (settings->shipped_cache && !tuner->shipped_unreadable)
        GT_TRY(tolerate(tuner, read_shipped(settings->shipped_cache, query, &visitor),
                        &tuner->shipped_unreadable, "going on without the shipped cache"));
    gridtune_status status = GRIDTUNE_OK;
    if (settings->cache_problem)
        status = gt_fail(GRIDTUNE_ERROR_CACHE, "%s", settings->cache_problem);
    else if (settings->cache && !tuner->cache_unreadable)
        status = gt_cache_read(settings->cache, query, &visitor);
    if (status == GRIDTUNE_ERROR_CACHE && tuner->cache_unwritable)
        tuner->cache_unreadable = true;
    return tolerate(tuner, status, &tuner->cache_unreadable, "winners stay in memory");
}

typedef struct loading {
    gt_heap *heap;
    row **end;
} loading;

static gridtune_status load_row(void *user, const row *read)
{
    loading *state = user;
    row *copy = gt_heap_copy(state->heap, read, 1, sizeof *read);
    if (!copy)
        return gt_no_memory();
    const char **strings[] = {&copy->identity.device,      &copy->identity.kernel,
                              &copy->identity.fingerprint, &copy->identity.space,
                              &copy->identity.tag,         &copy->config};
    for (size_t i = 0; i < GT_COUNT(strings); i++)
        if (!(*strings[i] = gt_heap_string(state->heap, *strings[i])))
            return gt_no_memory();
    *state->end = copy;
    state->end = &copy->next;
    return GRIDTUNE_OK;
}

gridtune_status gt_store_load_device(gridtune *tuner, gt_device *device)
{
    loading state = {&tuner->heap, &device->rows};
    return read_caches(tuner, &(gt_cache_query){.device = device->identity},
                       (row_reader){load_row, &state});
}

static gridtune_status adopt(gridtune_kernel *kernel, const row *read)
{
    if (!kernel->is_stored || !gt_same_identity(&read->identity, &kernel->identity))
        return GRIDTUNE_OK;
    gt_finding finding = read->finding;
    if (gt_config_read(&kernel->space, read->config, &finding.config) != GRIDTUNE_OK ||
        (!read->is_fault && gt_shape_of(&kernel->space, &finding.config).refusal != GT_LEGAL)) {
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_INFO,
               "%s: ignoring the cached '%s', which it cannot launch", kernel->identity.kernel,
               read->config);
        return GRIDTUNE_OK;
    }
    if (read->is_fault)
        return gt_config_equal(&finding.config, &kernel->space.baseline)
                   ? GRIDTUNE_OK
                   : gt_winners_add_fault(&kernel->winners, &finding.config);
    /* Only a program that has vouched for its candidates is served one that nobody checked. */
    if (!finding.verified && !(kernel->space.flags & (GRIDTUNE_ONLINE | GRIDTUNE_UNCHECKED)))
        return GRIDTUNE_OK;
    return gt_winners_offer(&kernel->winners, &kernel->space, &read->key, &finding);
}

static bool is_winner_named(const gridtune_kernel *kernel, const row *read)
{
    return !read->is_fault && strcmp(read->identity.kernel, kernel->identity.kernel) == 0;
}

static void warn_if_outdated(gridtune_kernel *kernel)
{
    for (const row *read = kernel->device->rows; read; read = read->next) {
        if (!is_winner_named(kernel, read) ||
            strcmp(read->identity.tag, kernel->identity.tag) != 0 ||
            gt_same_identity(&read->identity, &kernel->identity) ||
            gt_winners_find(&kernel->winners, &read->key))
            continue;
        bool same_code = strcmp(read->identity.fingerprint, kernel->identity.fingerprint) == 0;
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
               "%s: a cached winner is not served, because %s since it was tuned; tune again",
               kernel->identity.kernel,
               same_code ? "the declared space has changed"
                         : "the device code or desc.version has changed");
        return;
    }
}

gridtune_status gt_store_adopt_loaded(gridtune_kernel *kernel)
{
    for (const row *read = kernel->device->rows; read; read = read->next)
        GT_TRY(adopt(kernel, read));
    if (kernel->tuner->settings.mode == GRIDTUNE_MODE_CACHED)
        warn_if_outdated(kernel);
    return GRIDTUNE_OK;
}

typedef struct rereading {
    gridtune_kernel *kernel;
    const gt_key *key;
    gt_seeds *seeds;
} rereading;

/* Any winner of that name will do, whatever its code, space or size. */
static void seed_from(const rereading *state, const row *read)
{
    gridtune_config config;
    if (is_winner_named(state->kernel, read) &&
        gt_config_read(&state->kernel->space, read->config, &config) == GRIDTUNE_OK)
        gt_seeds_add(state->seeds, &config, gt_key_distance(&read->key, state->key));
}

void gt_store_loaded_seeds(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds)
{
    for (const row *read = kernel->device->rows; read; read = read->next)
        seed_from(&(rereading){kernel, key, seeds}, read);
}

static gridtune_status reread_row(void *user, const row *read)
{
    const rereading *state = user;
    seed_from(state, read);
    /* Other sizes go on being served as they are. */
    bool is_wanted = read->is_fault || memcmp(&read->key, state->key, sizeof read->key) == 0;
    return is_wanted ? adopt(state->kernel, read) : GRIDTUNE_OK;
}

gridtune_status gt_store_reread(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds)
{
    gt_cache_query query = {.device = kernel->identity.device, .kernel = kernel->identity.kernel};
    return read_caches(kernel->tuner, &query,
                       (row_reader){reread_row, &(rereading){kernel, key, seeds}});
}

bool gt_store_is_writable(const gridtune_kernel *kernel)
{
    const gridtune *tuner = kernel->tuner;
    return kernel->is_stored && tuner->settings.cache && !tuner->cache_unreadable &&
           !tuner->cache_unwritable && tuner->settings.mode != GRIDTUNE_MODE_CACHED &&
           tuner->settings.mode != GRIDTUNE_MODE_OFF;
}

static gridtune_status tolerate_write(gridtune *tuner, gridtune_status status)
{
    return tolerate(tuner, status, &tuner->cache_unwritable, "new winners stay in memory");
}

gridtune_status gt_store_put_winner(gridtune_kernel *kernel, gt_winner_record *winner, bool always)
{
    if (!gt_store_is_writable(kernel))
        return GRIDTUNE_OK;
    const char *path = kernel->tuner->settings.cache;
    gt_contents one = {.winners = winner, .winner_count = 1};
    gt_merge_counts counts;
    return tolerate_write(
        kernel->tuner,
        always ? gt_cache_merge(path, &one, &(gt_merge_options){.replace = true}, &counts)
               : gt_cache_put_winner(path, winner));
}

void gt_store_put_fault(gridtune_kernel *kernel, const gridtune_config *config, const char *reason)
{
    char message[GT_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", gridtune_last_error());
    gt_config_text text;
    gt_fault_record fault = {kernel->identity, gt_config_write(&kernel->space, config, &text),
                             reason, time(NULL)};
    gt_winners_add_fault(&kernel->winners, config);
    if (gt_store_is_writable(kernel))
        tolerate_write(kernel->tuner, gt_cache_put_fault(kernel->tuner->settings.cache, &fault));
    gt_set_error("%s", message);
}
