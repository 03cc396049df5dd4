#include "handle/winners.h"

#include "store/standing.h"

enum { FIRST_INDEX_BITS = 2 };

/* A configuration that has been served, has faulted or was found wrong. */
typedef struct gt_known_config {
    gt_shape shape; /* until it is first served, only its configuration */
    gt_ready_plan as_exact, as_nearest;
    struct gt_known_config *next;
    bool has_faulted;
    atomic_bool is_wrong;
    _Atomic uint64_t tried_extent[3];
} known_config;

static const known_config *owner_of(const gt_shape *shape)
{
    return (const known_config *)shape;
}

void gt_winners_init(gt_winners *winners)
{
    *winners = (gt_winners){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void gt_winners_free(gt_winners *winners)
{
    gt_heap_free(&winners->heap);
}

/* The slot that holds the key's entry, or else an empty one. */
static _Atomic(gt_entry *) *slot_of(gt_index *index, const gt_key *key, bool by_integers,
                                    gt_entry **entry)
{
    uint64_t hash =
        (key->hash ^ key->hash >> 32 ^ (by_integers ? 0 : key->buckets)) * GT_GOLDEN_RATIO;
    size_t mask = ((size_t)1 << index->bits) - 1;
    for (size_t i = hash >> (64 - index->bits);; i = (i + 1) & mask) {
        _Atomic(gt_entry *) *slot =
            by_integers ? &index->slots[i].by_integers : &index->slots[i].by_key;
        *entry = *slot;
        if (!*entry || ((by_integers || (*entry)->key.buckets == key->buckets) &&
                        gt_same_integers(&(*entry)->key, key)))
            return slot;
    }
}

static inline gt_entry *find(gt_winners *winners, const gt_key *key, bool by_integers)
{
    gt_index *index = winners->index;
    gt_entry *entry = NULL;
    if (index)
        slot_of(index, key, by_integers, &entry);
    return entry;
}

gt_entry *gt_winners_find(gt_winners *winners, const gt_key *key)
{
    return find(winners, key, false);
}

const gt_shape *gt_winners_nearest(gt_winners *winners, const gt_key *key, unsigned reach)
{
    const gt_shape *nearest = NULL;
    uint64_t least = (uint64_t)(reach + 1) << 32;
    for (const gt_entry *entry = find(winners, key, true); entry; entry = entry->next_by_integers) {
        /* The larger size breaks a tie, so that the order of tuning does not matter. */
        uint64_t rank =
            (uint64_t)gt_key_distance(&entry->key, key) << 32 | (uint32_t)~entry->key.buckets;
        const gt_shape *shape = entry->shape;
        if (rank < least && shape && !owner_of(shape)->is_wrong) {
            least = rank;
            nearest = shape;
        }
    }
    return nearest;
}

const gt_ready_plan *gt_winners_ready_plan(const gt_shape *shape, gridtune_origin origin)
{
    const known_config *known = owner_of(shape);
    return origin == GRIDTUNE_ORIGIN_EXACT ? &known->as_exact : &known->as_nearest;
}

uint64_t gt_winners_tried_extent(const gt_shape *shape, int dimension)
{
    return owner_of(shape)->tried_extent[dimension];
}

/* ---- Under the lock ---- */

/* The old index stays, because a launch may be reading it. */
static bool make_room(gt_winners *winners)
{
    const gt_index *old = winners->index;
    if (old && 2 * (winners->entry_count + 1) <= (size_t)1 << old->bits)
        return true;
    unsigned bits = old ? old->bits + 1 : FIRST_INDEX_BITS;
    gt_index *index =
        gt_heap_array(&winners->heap, 1, sizeof *index + (sizeof index->slots[0] << bits));
    if (!index)
        return false;
    index->bits = bits;
    for (gt_entry *entry = winners->entries, *newer; entry; entry = entry->next) {
        *slot_of(index, &entry->key, false, &newer) = entry;
        _Atomic(gt_entry *) *slot = slot_of(index, &entry->key, true, &newer);
        if (!newer)
            *slot = entry;
    }
    winners->index = index;
    return true;
}

static gt_entry *entry_for(gt_winners *winners, const gt_key *key)
{
    gt_entry *entry = find(winners, key, false), *none;
    if (entry || !make_room(winners) || !(entry = gt_heap_array(&winners->heap, 1, sizeof *entry)))
        return entry;
    entry->key = *key;
    entry->next = winners->entries;
    _Atomic(gt_entry *) *by_integers = slot_of(winners->index, key, true, &entry->next_by_integers);
    *by_integers = entry;
    *slot_of(winners->index, key, false, &none) = entry;
    winners->entries = entry;
    winners->entry_count++;
    return entry;
}

static known_config *config_for(gt_winners *winners, const gridtune_config *config)
{
    known_config *known = winners->configs;
    while (known && !gt_config_equal(&known->shape.config, config))
        known = known->next;
    if (known || !(known = gt_heap_array(&winners->heap, 1, sizeof *known)))
        return known;
    known->shape.config = *config;
    known->next = winners->configs;
    return winners->configs = known;
}

static known_config *servable_config_for(gt_winners *winners, const gt_space *space,
                                         const gridtune_config *config)
{
    known_config *known = config_for(winners, config);
    if (known && !known->shape.variant) {
        known->shape = gt_shape_of(space, config);
        known->as_exact = gt_ready_plan_of(&known->shape, GRIDTUNE_ORIGIN_EXACT);
        known->as_nearest = gt_ready_plan_of(&known->shape, GRIDTUNE_ORIGIN_NEAREST);
    }
    return known;
}

/* GRIDTUNE_ONLINE is the program's word for every candidate at every size. */
static void note_extent(known_config *known, const gt_space *space, const uint64_t extent[3])
{
    const uint64_t *items = known->shape.items;
    gt_shape baseline = gt_shape_of(space, &space->baseline);
    unsigned doubts = 0;
    for (int d = 0; d < 3 && items[d] && !(space->flags & GRIDTUNE_ONLINE); d++) {
        if (known->tried_extent[d] % items[d] == 0)
            known->tried_extent[d] = extent[d];
        bool is_untried = known->tried_extent[d] % items[d] == 0;
        doubts |= (unsigned)(is_untried && baseline.items[d] % items[d] != 0) << d;
    }
    known->as_exact.doubts = known->as_nearest.doubts = doubts;
}

/* After any change to what is served. Each time they get a new value, so that a lookup that began
 * before the change fails to fill its memo. */
static void empty_memos(gt_winners *winners)
{
    gt_memo empty = ++winners->changes << GT_MEMO_TAG_BITS;
    for (size_t i = 0; i < GT_MEMOS; i++)
        atomic_store_explicit(&winners->memos[i], empty, memory_order_release);
}

static void withdraw(gt_entry *entry, const gridtune_config *config)
{
    if (!gt_config_equal(&entry->finding.config, config))
        return;
    entry->shape = NULL;
    entry->finding = (gt_finding){0};
}

/* ---- Taking the lock ---- */

gt_entry *gt_winners_entry(gt_winners *winners, const gt_key *key)
{
    pthread_mutex_lock(&winners->lock);
    gt_entry *entry = entry_for(winners, key);
    pthread_mutex_unlock(&winners->lock);
    return entry;
}

const gt_shape *gt_winners_keep(gt_winners *winners, const gt_space *space,
                                const gridtune_config *config)
{
    pthread_mutex_lock(&winners->lock);
    const known_config *known = servable_config_for(winners, space, config);
    pthread_mutex_unlock(&winners->lock);
    return known ? &known->shape : NULL;
}

/* Findings are offered in the order of their layers, and of their times within one. */
static bool prevails(const gt_finding *offered, const gt_finding *known)
{
    return !known->effort ||
           gt_prevails((gt_standing){.verified = offered->verified, .state = offered->state},
                       (gt_standing){.verified = known->verified, .state = known->state});
}

gridtune_status gt_winners_offer(gt_winners *winners, const gt_space *space, const gt_key *key,
                                 const gt_finding *finding)
{
    pthread_mutex_lock(&winners->lock);
    known_config *known = servable_config_for(winners, space, &finding->config);
    gt_entry *entry = known ? entry_for(winners, key) : NULL;
    if (entry && !known->has_faulted && prevails(finding, &entry->finding)) {
        note_extent(known, space, finding->extent);
        entry->keeps_baseline = finding->state == GT_NOISY;
        entry->finding = *finding;
        entry->shape = finding->state == GT_NOISY ? NULL : &known->shape;
        if (key->hash == 0)
            empty_memos(winners);
    }
    pthread_mutex_unlock(&winners->lock);
    return entry ? GRIDTUNE_OK : gt_no_memory();
}

void gt_winners_withdraw(gt_winners *winners, const gt_key *key, const gridtune_config *config)
{
    pthread_mutex_lock(&winners->lock);
    gt_entry *entry = gt_winners_find(winners, key);
    if (entry) {
        withdraw(entry, config);
        empty_memos(winners);
    }
    pthread_mutex_unlock(&winners->lock);
}

void gt_winners_empty_memos(gt_winners *winners)
{
    pthread_mutex_lock(&winners->lock);
    empty_memos(winners);
    pthread_mutex_unlock(&winners->lock);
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
    pthread_mutex_lock(&winners->lock);
    known_config *known = config_for(winners, config);
    if (known && !known->has_faulted) {
        known->has_faulted = true;
        for (gt_entry *entry = winners->entries; entry; entry = entry->next)
            withdraw(entry, config);
        empty_memos(winners);
    }
    pthread_mutex_unlock(&winners->lock);
    return known ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status gt_winners_add_wrong(gt_winners *winners, const gridtune_config *config)
{
    pthread_mutex_lock(&winners->lock);
    known_config *known = config_for(winners, config);
    if (known && !atomic_exchange(&known->is_wrong, true))
        empty_memos(winners);
    pthread_mutex_unlock(&winners->lock);
    return known ? GRIDTUNE_OK : gt_no_memory();
}

size_t gt_winners_fault_count(gt_winners *winners)
{
    size_t count = 0;
    pthread_mutex_lock(&winners->lock);
    for (const known_config *known = winners->configs; known; known = known->next)
        count += known->has_faulted;
    pthread_mutex_unlock(&winners->lock);
    return count;
}

size_t gt_winners_faults(gt_winners *winners, gridtune_config *configs, size_t capacity)
{
    size_t count = 0;
    pthread_mutex_lock(&winners->lock);
    for (const known_config *known = winners->configs; known && count < capacity;
         known = known->next)
        if (known->has_faulted)
            configs[count++] = known->shape.config;
    pthread_mutex_unlock(&winners->lock);
    return count;
}
