#include "kernel/winners.h"

struct gt_kept_shape {
    struct gt_kept_shape *next;
    gt_shape shape;
};

void gt_winners_init(gt_winners *winners)
{
    *winners = (gt_winners){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void gt_winners_free(gt_winners *winners)
{
    gt_heap_free(&winners->heap);
}

gt_entry *gt_winners_entry(gt_winners *winners, const gt_key *key)
{
    pthread_mutex_lock(&winners->lock);
    gt_entry *entry = gt_winners_find(winners, key);
    if (!entry && (entry = gt_heap_array(&winners->heap, 1, sizeof *entry))) {
        _Atomic(gt_entry *) *by_key = &winners->by_key[gt_chain_of(key, key->buckets)];
        _Atomic(gt_entry *) *by_integers = &winners->by_integers[gt_chain_of(key, 0)];
        entry->key = *key;
        entry->next_by_key = *by_key;
        entry->next_by_integers = *by_integers;
        *by_key = entry;
        *by_integers = entry;
    }
    pthread_mutex_unlock(&winners->lock);
    return entry;
}

static struct gt_kept_shape *find_in(struct gt_kept_shape *kept, const gridtune_config *config)
{
    while (kept && !gt_config_equal(&kept->shape.config, config))
        kept = kept->next;
    return kept;
}

static const gt_shape *keep_in(gt_winners *winners, struct gt_kept_shape **list,
                               const gt_shape *shape)
{
    pthread_mutex_lock(&winners->lock);
    struct gt_kept_shape *kept = find_in(*list, &shape->config);
    if (!kept && (kept = gt_heap_array(&winners->heap, 1, sizeof *kept))) {
        *kept = (struct gt_kept_shape){*list, *shape};
        *list = kept;
    }
    pthread_mutex_unlock(&winners->lock);
    return kept ? &kept->shape : NULL;
}

const gt_shape *gt_winners_keep(gt_winners *winners, const gt_space *space,
                                const gridtune_config *config)
{
    gt_shape shape = gt_shape_of(space, config);
    return keep_in(winners, &winners->shapes, &shape);
}

/* Under the lock, after an entry's shape has changed. */
static void update_sizes_near(gt_winners *winners, const gt_key *changed)
{
    int centre = (uint8_t)changed->buckets;
    for (int bucket = centre - GT_NEAREST_REACH; bucket <= centre + GT_NEAREST_REACH; bucket++)
        if (bucket >= 0 && bucket <= GT_MAX_BUCKET)
            winners->by_size[bucket] =
                gt_winners_search(winners, &(gt_key){.buckets = (uint64_t)bucket});
}

gridtune_status gt_winners_offer(gt_winners *winners, const gt_space *space, const gt_key *key,
                                 const gt_finding *finding)
{
    const gt_shape *shape = gt_winners_keep(winners, space, &finding->config);
    gt_entry *entry = gt_winners_entry(winners, key);
    if (!shape || !entry)
        return gt_no_memory();
    pthread_mutex_lock(&winners->lock);
    const gt_finding *known = &entry->finding;
    bool prevails = !known->effort || gt_winner_standing(finding->verified, finding->state) >=
                                          gt_winner_standing(known->verified, known->state);
    if (prevails && !find_in(winners->faults, &finding->config)) {
        entry->keeps_baseline = finding->state == GT_NOISY;
        entry->finding = *finding;
        entry->shape = finding->state == GT_NOISY ? NULL : shape;
        update_sizes_near(winners, key);
    }
    pthread_mutex_unlock(&winners->lock);
    return GRIDTUNE_OK;
}

void gt_winners_forget(gt_winners *winners, const gt_key *key)
{
    pthread_mutex_lock(&winners->lock);
    gt_entry *entry = gt_winners_find(winners, key);
    if (entry)
        entry->finding = (gt_finding){0};
    pthread_mutex_unlock(&winners->lock);
}

gt_finding gt_winners_finding(gt_winners *winners, const gt_key *key, gt_attempt *attempt)
{
    pthread_mutex_lock(&winners->lock);
    const gt_entry *entry = gt_winners_find(winners, key);
    gt_finding finding = entry ? entry->finding : (gt_finding){0};
    if (attempt)
        *attempt = entry ? entry->attempt : (gt_attempt){0};
    pthread_mutex_unlock(&winners->lock);
    return finding;
}

void gt_winners_note_attempt(gt_winners *winners, const gt_key *key, gt_attempt attempt)
{
    pthread_mutex_lock(&winners->lock);
    gt_entry *entry = gt_winners_find(winners, key);
    if (entry)
        entry->attempt = attempt;
    pthread_mutex_unlock(&winners->lock);
}

gridtune_status gt_winners_add_fault(gt_winners *winners, const gridtune_config *config)
{
    bool kept = keep_in(winners, &winners->faults, &(gt_shape){.config = *config});
    pthread_mutex_lock(&winners->lock);
    for (size_t chain = 0; chain < GT_CHAINS; chain++) {
        for (gt_entry *entry = winners->by_key[chain]; entry; entry = entry->next_by_key) {
            if (gt_config_equal(&entry->finding.config, config)) {
                entry->shape = NULL;
                update_sizes_near(winners, &entry->key);
                entry->finding = (gt_finding){0};
            }
        }
    }
    pthread_mutex_unlock(&winners->lock);
    return kept ? GRIDTUNE_OK : gt_no_memory();
}

size_t gt_winners_faults(gt_winners *winners, gridtune_config *configs, size_t capacity)
{
    size_t count = 0;
    pthread_mutex_lock(&winners->lock);
    for (struct gt_kept_shape *kept = winners->faults; kept && count < capacity; kept = kept->next)
        configs[count++] = kept->shape.config;
    pthread_mutex_unlock(&winners->lock);
    return count;
}
