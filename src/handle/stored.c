#include "handle/stored.h"

#include "base/input.h"
#include "handle/identity.h"
#include "handle/source.h"
#include "handle/stored_builds.h"
#include "space/axes.h"
#include "store/rows.h"
#include "store/stamp.h"
#include "verify/elements.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

/* For seeds, these count as that many buckets of distance. */
enum { OTHER_KEYS = 1, OTHER_DEVICE = 4 };

/* Extents in one bucket differ by up to 1.5 on each of three sides. */
enum { BUFFER_RATIO_TO_WARN = 8 };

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

static bool is_own(const gridtune_kernel *kernel, const gt_row *row)
{
    return kernel->is_stored && gt_model_is(&kernel->device->model, row->identity.device) &&
           strcmp(row->identity.space, kernel->identity.space) == 0 &&
           strcmp(row->identity.tag, kernel->identity.tag) == 0 &&
           strcmp(row->identity.fingerprint, kernel->identity.fingerprint) == 0;
}

static bool has_lost_its_faults(const gridtune_kernel *kernel, gt_rows rows, const gt_row *winner)
{
    unsigned stored = 0;
    for (size_t i = 0; stored < winner->narrowed && rows.items[i]->kind == GT_ROW_FAULT; i++)
        stored += rows.items[i]->stored_at <= winner->stored_at && is_own(kernel, rows.items[i]);
    return stored < winner->narrowed;
}

static gridtune_status adopt_winner(gridtune_kernel *kernel, gt_rows rows, const gt_row *row,
                                    const gridtune_config *config)
{
    gt_finding finding = row->finding;
    finding.config = *config;
    /* Only a program that has vouched for its candidates is served one that nobody checked. */
    if (!finding.verified && !(kernel->space.flags & (GRIDTUNE_ONLINE | GRIDTUNE_UNCHECKED)))
        return GRIDTUNE_OK;
    if (finding.state == GT_FINAL && has_lost_its_faults(kernel, rows, row))
        finding.state = GT_UNFINISHED;
    return gt_winners_offer(&kernel->winners, &kernel->space, &row->key, &finding);
}

static gridtune_status adopt(gridtune_kernel *kernel, gt_rows rows, const gt_row *row)
{
    gridtune_config config;
    if (!is_own(kernel, row) || (row->kind == GT_ROW_WINNER && !row->is_sound))
        return GRIDTUNE_OK;
    bool is_usable = gt_config_read(&kernel->space, row->config, &config) == GRIDTUNE_OK;
    if (is_usable && kernel->builds && row->kind == GT_ROW_WINNER)
        GT_TRY(gt_kernel_load_build(kernel, row, config.variant, &is_usable));
    if (!is_usable ||
        (row->kind == GT_ROW_WINNER && gt_shape_of(&kernel->space, &config).refusal != GT_LEGAL)) {
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_INFO,
               "%s: ignoring the cached '%s', which it cannot launch", kernel->identity.kernel,
               row->config);
        return GRIDTUNE_OK;
    }
    if (row->kind == GT_ROW_WINNER)
        return adopt_winner(kernel, rows, row, &config);
    if (gt_config_equal(&config, &kernel->space.baseline))
        return GRIDTUNE_OK;
    if (row->kind == GT_ROW_FAULT)
        return gt_winners_add_fault(&kernel->winners, &config);
    /* A later search has shown that the key's earlier winner, a shipped one perhaps, is wrong. */
    gt_winners_withdraw(&kernel->winners, &row->key, &config);
    return gt_winners_add_wrong(&kernel->winners, &config);
}

static void warn_if_outdated(gridtune_kernel *kernel, gt_rows rows)
{
    for (size_t i = 0; i < rows.count; i++) {
        const gt_row *row = rows.items[i];
        if (row->kind != GT_ROW_WINNER || strcmp(row->identity.tag, kernel->identity.tag) != 0 ||
            gt_winners_find(&kernel->winners, &row->key) || (row->is_sound && is_own(kernel, row)))
            continue;
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
               "%s: a cached winner is not served, because %s since it was tuned; tune again",
               kernel->identity.kernel,
               !row->is_sound ? "gridtune's check of candidates has been corrected"
               : strcmp(row->identity.space, kernel->identity.space) != 0
                   ? "the declared space has changed"
                   : "the device code or desc.version has changed");
        return;
    }
}

static gridtune_status load_device(gridtune *tuner, gt_device *device)
{
    gt_cache_query query = {.device = device->model.name,
                            .device_alias = device->model.alias,
                            .kinds = 1U << GT_DECLARED};
    GT_TRY(gt_rows_read(&tuner->store, GT_WAIT_IN_LINE, query, &tuner->heap, &device->rows));
    device->has_rows = !tuner->store.is_locked;
    return device->has_rows && !device->rows.count
               ? gt_warn_of_other_device(&tuner->store, &device->model)
               : GRIDTUNE_OK;
}

gridtune_status gt_kernel_load(gridtune_kernel *kernel)
{
    /* A kernel from source has read its own rows, to find its baseline's code. */
    if (!kernel->builds) {
        if (!kernel->device->has_rows)
            GT_TRY(load_device(kernel->tuner, (gt_device *)kernel->device));
        kernel->rows = gt_rows_of_kernel(kernel->device->rows, kernel->identity.kernel);
    }
    for (size_t i = 0; i < kernel->rows.count; i++)
        GT_TRY(adopt(kernel, kernel->rows, kernel->rows.items[i]));
    if (kernel->tuner->settings.mode == GRIDTUNE_MODE_CACHED)
        warn_if_outdated(kernel, kernel->rows);
    return GRIDTUNE_OK;
}

static unsigned seed_distance(const gt_key *a, const gt_key *b)
{
    return gt_key_distance(a, b) + (gt_same_integers(a, b) ? 0 : OTHER_KEYS);
}

/* Any winner of that name will do, whatever its code or space. */
static void seed_from(const gridtune_kernel *kernel, gt_rows rows, const gt_key *key,
                      gt_seeds *seeds)
{
    /* Of many that are equally close, the first few are enough. */
    unsigned reads_at[GT_MAX_BUCKET + OTHER_KEYS + OTHER_DEVICE + 1] = {0};
    for (size_t i = rows.count; i-- > 0;) {
        const gt_row *row = rows.items[i];
        if (row->kind != GT_ROW_WINNER || row->finding.state == GT_NOISY)
            continue;
        unsigned distance =
            seed_distance(&row->key, key) +
            (gt_model_is(&kernel->device->model, row->identity.device) ? 0 : OTHER_DEVICE);
        gridtune_config config;
        if (reads_at[distance]++ < 4 * GT_MAX_SEEDS &&
            gt_config_read(&kernel->space, row->config, &config) == GRIDTUNE_OK)
            gt_seeds_add(seeds, &config, distance);
    }
}

void gt_kernel_loaded_seeds(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds)
{
    const gt_entry *entry = kernel->winners.entries;
    for (int i = 0; entry && i < GT_MAX_SEEDS; i++, entry = entry->next) {
        const gt_shape *shape = entry->shape;
        if (shape)
            gt_seeds_add(seeds, &shape->config, seed_distance(&entry->key, key));
    }
    seed_from(kernel, kernel->rows, key, seeds);
}

/* Other sizes go on being served as they are, unless it is with something that was found wrong. */
static gridtune_status adopt_for_key(gridtune_kernel *kernel, gt_rows rows, const gt_key *key)
{
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i]->kind != GT_ROW_WINNER || rows.items[i]->key.buckets == key->buckets)
            GT_TRY(adopt(kernel, rows, rows.items[i]));
    return GRIDTUNE_OK;
}

gridtune_status gt_kernel_reread(gridtune_kernel *kernel, const gt_key *key, gt_seeds *seeds)
{
    gt_heap heap = {0};
    gt_rows rows;
    gt_cache_query query = {
        .kernel = kernel->identity.kernel, .keys = key->keys, .kinds = gt_kernel_kinds(kernel)};
    gridtune_status status = gt_rows_read(&kernel->tuner->store, GT_WAIT_ONCE, query, &heap, &rows);
    if (status == GRIDTUNE_OK)
        status = adopt_for_key(kernel, rows, key);
    if (kernel->tuner->settings.mode != GRIDTUNE_MODE_CACHED) {
        seed_from(kernel, rows, key, seeds);
        gt_kernel_loaded_seeds(kernel, key, seeds);
    }
    gt_heap_free(&heap);
    return status;
}

bool gt_kernel_is_writable(const gridtune_kernel *kernel)
{
    return kernel->is_stored && gt_store_is_writable(&kernel->tuner->store);
}

gridtune_status gt_kernel_put_winner(gridtune_kernel *kernel, gt_winner_record *winner, bool always)
{
    if (!kernel->is_stored)
        return GRIDTUNE_OK;
    winner->family = kernel->family;
    winner->kind = kernel->builds ? GT_FROM_SOURCE : GT_DECLARED;
    if (winner->narrowed)
        winner->narrowed = (unsigned)gt_winners_fault_count(&kernel->winners);
    if (kernel->builds)
        return gt_kernel_put_with_builds(kernel, winner, always);
    gt_stamp stamp = gt_stamp_of_loaded(kernel->space.variants[0].function.host);
    gt_winner_record stamped = *winner;
    stamped.stamp = stamp.text;
    return gt_store_write(&kernel->tuner->store, (gt_change){.winner = &stamped, .always = always});
}

void gt_kernel_put_fault(gridtune_kernel *kernel, const gridtune_config *config, const char *reason)
{
    char message[GT_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", gridtune_last_error());
    gt_config_text text;
    gt_fault_record fault = {kernel->identity, gt_config_write(&kernel->space, config, &text),
                             reason, time(NULL)};
    gt_winners_add_fault(&kernel->winners, config);
    if (kernel->is_stored)
        gt_store_write(&kernel->tuner->store, (gt_change){.fault = &fault});
    gt_set_error("%s", message);
}

uint64_t gt_declared_bytes(const gridtune_call *call)
{
    if (!call->buffer_count || call->buffer_count > GRIDTUNE_MAX_BUFFERS ||
        !gt_is_sized(call->buffers))
        return 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < call->buffer_count; i++) {
        gridtune_buffer buffer;
        gt_copy_in(&buffer, gt_element(call->buffers, i));
        uint64_t size = buffer.field_count ? buffer.element_size : gt_type_size(buffer.type);
        bytes += buffer.count * size * (buffer.rows > 1 ? buffer.rows : 1);
    }
    return bytes <= INT64_MAX ? bytes : 0;
}

void gt_warn_of_other_buffers(gridtune_kernel *kernel, const gridtune_call *call,
                              const gt_finding *known)
{
    uint64_t then = known->declared_bytes, now = gt_declared_bytes(call);
    uint64_t larger = then > now ? then : now, smaller = then > now ? now : then;
    if (!smaller || larger / smaller < BUFFER_RATIO_TO_WARN ||
        atomic_exchange(&kernel->has_other_buffers, true))
        return;
    gt_log(
        gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
        "%s: this call's buffers are %.0f times %s than those its winner was tuned with (%" PRIu64
        " bytes against %" PRIu64 "), at the same extent; if the work depends on another size, "
        "put that in the call's keys",
        kernel->identity.kernel, (double)larger / (double)smaller,
        now < then ? "smaller" : "larger", now, then);
}
