#include "kernel/caches.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* A change that is waiting for the lock. */
typedef struct kept_change {
    gt_change change;
    gt_contents records;
} kept_change;

static void warn_once(gridtune *tuner, atomic_bool *has_warned, const char *consequence)
{
    if (!atomic_exchange(has_warned, true))
        gt_log(&tuner->settings.logger, GRIDTUNE_LOG_WARNING, "%s; %s", gridtune_last_error(),
               consequence);
}

static gridtune_status tolerate(gridtune *tuner, gridtune_status status,
                                const gt_cache_client *client, atomic_bool *given_up,
                                const char *consequence)
{
    if (status != GRIDTUNE_ERROR_CACHE || tuner->settings.require_cache)
        return status;
    if (client->timed_out) {
        tuner->caches.is_locked = true;
        warn_once(tuner, &tuner->caches.has_been_locked, "going on, and trying it again later");
    } else {
        warn_once(tuner, given_up, consequence);
    }
    return GRIDTUNE_OK;
}

/* A lock that stays held must not cost its wait at every tune. */
static gt_patience usual_patience(const gridtune *tuner, gt_patience patience)
{
    if (tuner->settings.require_cache)
        return GT_WAIT_IN_LINE;
    return tuner->caches.is_locked ? GT_WAIT_BRIEFLY : patience;
}

static gridtune_status read_shipped(gridtune *tuner, gt_patience patience, gt_cache_reader read,
                                    void *user)
{
    const char *path = tuner->settings.shipped_cache;
    gt_cache_client client = {.patience = usual_patience(tuner, patience)};
    /* Nothing will ever create it, so a missing one is a mistake. */
    gridtune_status status = access(path, F_OK) == 0
                                 ? read(path, &client, user)
                                 : gt_fail(GRIDTUNE_ERROR_CACHE, "%s: %s", path, strerror(errno));
    return tolerate(tuner, status, &client, &tuner->caches.shipped_unreadable,
                    "going on without the shipped cache");
}

gridtune_status gt_caches_read(gridtune *tuner, gt_patience patience, gt_cache_reader read,
                               void *user)
{
    const gt_settings *settings = &tuner->settings;
    gt_cache_use *caches = &tuner->caches;
    if (settings->mode == GRIDTUNE_MODE_OFF)
        return GRIDTUNE_OK;
    if (settings->shipped_cache && !caches->shipped_unreadable)
        GT_TRY(read_shipped(tuner, patience, read, user));
    gt_cache_client client = {.patience = usual_patience(tuner, patience),
                              .kept = &caches->connection};
    gridtune_status status = GRIDTUNE_OK;
    if (settings->cache_problem)
        status = gt_fail(GRIDTUNE_ERROR_CACHE, "%s", settings->cache_problem);
    else if (settings->cache && !caches->unreadable)
        status = read(settings->cache, &client, user);
    /* The write that failed has had the one warning. */
    if (status == GRIDTUNE_ERROR_CACHE && caches->unwritable && !client.timed_out)
        caches->unreadable = true;
    if (status == GRIDTUNE_OK && !caches->waiting)
        caches->is_locked = false;
    return tolerate(tuner, status, &client, &caches->unreadable, "winners stay in memory");
}

typedef struct visit {
    gt_cache_query query;
    const gt_cache_visitor *visitor;
} visit;

static gridtune_status visit_cache(const char *path, gt_cache_client *client, void *user)
{
    visit *asked = user;
    asked->query.client = client;
    return gt_cache_read(path, &asked->query, asked->visitor);
}

gridtune_status gt_caches_visit(gridtune *tuner, gt_patience patience, gt_cache_query query,
                                const gt_cache_visitor *visitor)
{
    return gt_caches_read(tuner, patience, visit_cache, &(visit){query, visitor});
}

bool gt_caches_are_writable(const gridtune *tuner)
{
    return tuner->settings.cache && !tuner->caches.unreadable && !tuner->caches.unwritable &&
           tuner->settings.mode != GRIDTUNE_MODE_CACHED &&
           tuner->settings.mode != GRIDTUNE_MODE_OFF;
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
static void put_back(gridtune *tuner, gt_change *changes)
{
    for (gt_change *none = NULL;
         changes && !atomic_compare_exchange_strong(&tuner->caches.waiting, &none, changes);
         none = NULL) {
        gt_change *last = changes;
        while (last->next)
            last = last->next;
        last->next = atomic_exchange(&tuner->caches.waiting, NULL);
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
static gridtune_status write_waiting(gridtune *tuner, gt_change *latest, gt_patience patience)
{
    gt_cache_client client = {.patience = patience, .kept = &tuner->caches.connection};
    gt_change *changes = atomic_exchange(&tuner->caches.waiting, NULL), **end = &changes;
    while (*end)
        end = &(*end)->next;
    *end = latest;
    if (!changes)
        return GRIDTUNE_OK;
    gridtune_status status = gt_cache_write(tuner->settings.cache, changes, &client);
    *end = NULL;
    if (status == GRIDTUNE_OK) {
        tuner->caches.is_locked = false;
        free_changes(changes);
        return GRIDTUNE_OK;
    }
    status =
        tolerate(tuner, status, &client, &tuner->caches.unwritable, "new winners stay in memory");
    gridtune_status copied = latest && client.timed_out ? copy_change(latest, end) : GRIDTUNE_OK;
    put_back(tuner, changes);
    return status == GRIDTUNE_OK ? copied : status;
}

gridtune_status gt_caches_write(gridtune *tuner, gt_change change)
{
    if (!gt_caches_are_writable(tuner))
        return GRIDTUNE_OK;
    /* After a fault the process may end without closing its tuner. */
    return write_waiting(tuner, &change,
                         change.fault ? GT_WAIT_IN_LINE : usual_patience(tuner, GT_WAIT_ONCE));
}

gridtune_status gt_store_flush(gridtune *tuner)
{
    gridtune_status status = write_waiting(tuner, NULL, GT_WAIT_IN_LINE);
    gt_cache_release(&tuner->caches.connection);
    return status;
}

void gt_caches_close(gridtune *tuner)
{
    size_t lost = 0;
    for (const gt_change *change = tuner->caches.waiting; change; change = change->next)
        lost++;
    if (lost)
        gt_log(&tuner->settings.logger, GRIDTUNE_LOG_WARNING,
               "%zu of this program's winners and faults never reached the cache '%s'", lost,
               tuner->settings.cache);
    free_changes(tuner->caches.waiting);
    gt_cache_release(&tuner->caches.connection);
}

typedef struct device_search {
    const gt_device *own;
    bool has_own;
    char other[GT_DEVICE_TEXT];
} device_search;

static gridtune_status note_device(void *user, const gt_winner_record *winner)
{
    device_search *search = user;
    if (gt_device_is(search->own, winner->identity.device))
        search->has_own = true;
    else if (!*search->other)
        snprintf(search->other, sizeof search->other, "%s", winner->identity.device);
    return GRIDTUNE_OK;
}

gridtune_status gt_warn_of_other_device(gridtune *tuner, const gt_device *device)
{
    if (tuner->settings.mode != GRIDTUNE_MODE_CACHED ||
        atomic_exchange(&((gt_device *)device)->has_sought_others, true))
        return GRIDTUNE_OK;
    device_search search = {.own = device};
    GT_TRY(gt_caches_visit(
        tuner, GT_WAIT_ONCE, (gt_cache_query){0},
        &(gt_cache_visitor){.winner = note_device, .derived = note_device, .user = &search}));
    if (!search.has_own && *search.other)
        gt_log(&tuner->settings.logger, GRIDTUNE_LOG_WARNING,
               "the cache has winners for '%s', but none for this GPU, '%s'; tune on this model",
               search.other, device->identity);
    return GRIDTUNE_OK;
}
