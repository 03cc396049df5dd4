#include "store/store.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* A change that is waiting for the lock. */
typedef struct kept_change {
    gt_change change;
    gt_contents records;
} kept_change;

static void warn_once(gt_store *store, atomic_bool *has_warned, const char *consequence)
{
    if (!atomic_exchange(has_warned, true))
        gt_log(store->logger, GRIDTUNE_LOG_WARNING, "%s; %s", gridtune_last_error(), consequence);
}

static gridtune_status tolerate(gt_store *store, gridtune_status status,
                                const gt_cache_client *client, atomic_bool *given_up,
                                const char *consequence)
{
    if (status != GRIDTUNE_ERROR_CACHE || store->require_cache)
        return status;
    if (client->timed_out) {
        store->is_locked = true;
        warn_once(store, &store->has_been_locked, "going on, and trying it again later");
    } else {
        warn_once(store, given_up, consequence);
    }
    return GRIDTUNE_OK;
}

/* A lock that stays held must not cost its wait at every tune. */
static gt_patience usual_patience(const gt_store *store, gt_patience patience)
{
    if (store->require_cache)
        return GT_WAIT_IN_LINE;
    return store->is_locked ? GT_WAIT_BRIEFLY : patience;
}

static gridtune_status read_shipped(gt_store *store, gt_patience patience, gt_cache_reader read,
                                    void *user)
{
    const char *path = store->shipped_cache;
    gt_cache_client client = {.patience = usual_patience(store, patience)};
    /* Nothing will ever create it, so a missing one is a mistake. */
    gridtune_status status = access(path, F_OK) == 0
                                 ? read(path, GT_SHIPPED, &client, user)
                                 : gt_fail(GRIDTUNE_ERROR_CACHE, "%s: %s", path, strerror(errno));
    return tolerate(store, status, &client, &store->shipped_unreadable,
                    "going on without the shipped cache");
}

gridtune_status gt_store_read(gt_store *store, gt_patience patience, gt_cache_reader read,
                              void *user)
{
    if (store->mode == GRIDTUNE_MODE_OFF)
        return GRIDTUNE_OK;
    if (store->shipped_cache && !store->shipped_unreadable)
        GT_TRY(read_shipped(store, patience, read, user));
    gt_cache_client client = {.patience = usual_patience(store, patience),
                              .kept = &store->connection};
    gridtune_status status = GRIDTUNE_OK;
    if (store->cache_problem)
        status = gt_fail(GRIDTUNE_ERROR_CACHE, "%s", store->cache_problem);
    else if (store->cache && !store->unreadable)
        status = read(store->cache, GT_OWN, &client, user);
    /* The write that failed has had the one warning. */
    if (status == GRIDTUNE_ERROR_CACHE && store->unwritable && !client.timed_out)
        store->unreadable = true;
    if (status == GRIDTUNE_OK && !store->waiting)
        store->is_locked = false;
    return tolerate(store, status, &client, &store->unreadable, "winners stay in memory");
}

typedef struct visit {
    gt_cache_query query;
    const gt_cache_visitor *visitor;
} visit;

static gridtune_status visit_cache(const char *path, gt_layer layer, gt_cache_client *client,
                                   void *user)
{
    (void)layer;
    visit *asked = user;
    asked->query.client = client;
    return gt_cache_read(path, &asked->query, asked->visitor);
}

gridtune_status gt_store_visit(gt_store *store, gt_patience patience, gt_cache_query query,
                               const gt_cache_visitor *visitor)
{
    return gt_store_read(store, patience, visit_cache, &(visit){query, visitor});
}

bool gt_store_is_writable(const gt_store *store)
{
    return store->cache && !store->unreadable && !store->unwritable &&
           store->mode != GRIDTUNE_MODE_CACHED && store->mode != GRIDTUNE_MODE_OFF;
}

static void free_changes(gt_change *change)
{
    while (change) {
        kept_change *kept = (kept_change *)change;
        change = change->next;
        gt_contents_free(&kept->records);
        free(kept);
    }
}

/* Changes are taken out of the tuner while they are written, so that no mutex is held meanwhile.
 * They go back before those that other threads have left since. */
static void put_back(gt_store *store, gt_change *changes)
{
    for (gt_change *none = NULL;
         changes && !atomic_compare_exchange_strong(&store->waiting, &none, changes); none = NULL) {
        gt_change *last = changes;
        while (last->next)
            last = last->next;
        last->next = atomic_exchange(&store->waiting, NULL);
    }
}

static gridtune_status copy_change(const gt_change *change, gt_change **copy)
{
    kept_change *kept = calloc(1, sizeof *kept);
    if (!kept)
        return gt_no_memory();
    gt_contents *records = &kept->records;
    gridtune_status status = change->winner ? gt_contents_add_winner(records, change->winner)
                                            : gt_contents_add_fault(records, change->fault);
    kept->change = (gt_change){NULL, records->winners, records->faults, change->always};
    if (status == GRIDTUNE_OK)
        *copy = &kept->change;
    else
        free_changes(&kept->change);
    return status;
}

/* Writes the waiting changes and then `latest`, which may be NULL. */
static gridtune_status write_waiting(gt_store *store, gt_change *latest, gt_patience patience)
{
    gt_cache_client client = {.patience = patience, .kept = &store->connection};
    gt_change *changes = atomic_exchange(&store->waiting, NULL), **end = &changes;
    while (*end)
        end = &(*end)->next;
    *end = latest;
    if (!changes)
        return GRIDTUNE_OK;
    gridtune_status status = gt_cache_write(store->cache, changes, &client);
    *end = NULL;
    if (status == GRIDTUNE_OK) {
        store->is_locked = false;
        free_changes(changes);
        return GRIDTUNE_OK;
    }
    status = tolerate(store, status, &client, &store->unwritable, "new winners stay in memory");
    gridtune_status copied = latest && client.timed_out ? copy_change(latest, end) : GRIDTUNE_OK;
    put_back(store, changes);
    return status == GRIDTUNE_OK ? copied : status;
}

gridtune_status gt_store_write(gt_store *store, gt_change change)
{
    if (!gt_store_is_writable(store))
        return GRIDTUNE_OK;
    /* After a fault the process may end without closing its tuner. */
    return write_waiting(store, &change,
                         change.fault ? GT_WAIT_IN_LINE : usual_patience(store, GT_WAIT_ONCE));
}

gridtune_status gt_store_flush(gt_store *store)
{
    gridtune_status status = write_waiting(store, NULL, GT_WAIT_IN_LINE);
    gt_cache_release(&store->connection);
    return status;
}

void gt_store_close(gt_store *store)
{
    size_t lost = 0;
    for (const gt_change *change = store->waiting; change; change = change->next)
        lost++;
    if (lost)
        gt_log(store->logger, GRIDTUNE_LOG_WARNING,
               "%zu of this program's winners and faults never reached the cache '%s'", lost,
               store->cache);
    free_changes(store->waiting);
    gt_cache_release(&store->connection);
}

typedef struct device_search {
    const gt_model *own;
    bool has_own;
    char other[GT_DEVICE_TEXT];
} device_search;

static gridtune_status note_device(void *user, const gt_winner_record *winner)
{
    device_search *search = user;
    if (gt_model_is(search->own, winner->identity.device))
        search->has_own = true;
    else if (!*search->other)
        snprintf(search->other, sizeof search->other, "%s", winner->identity.device);
    return GRIDTUNE_OK;
}

gridtune_status gt_warn_of_other_device(gt_store *store, const gt_model *model)
{
    if (store->mode != GRIDTUNE_MODE_CACHED ||
        atomic_exchange(&((gt_model *)model)->has_sought_others, true))
        return GRIDTUNE_OK;
    device_search search = {.own = model};
    GT_TRY(gt_store_visit(store, GT_WAIT_ONCE, (gt_cache_query){0},
                          &(gt_cache_visitor){.winner = note_device, .user = &search}));
    if (!search.has_own && *search.other)
        gt_log(store->logger, GRIDTUNE_LOG_WARNING,
               "the cache has winners for '%s', but none for this GPU, '%s'; tune on this model",
               search.other, model->name);
    return GRIDTUNE_OK;
}
