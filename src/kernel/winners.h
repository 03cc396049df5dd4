/* A kernel's winners in memory. Launches read them with no lock, so entries and shapes are only
 * ever added, and live until the tuner closes. Their number is bounded by the keys that were tuned
 * and by the space. */
#ifndef GT_KERNEL_WINNERS_H
#define GT_KERNEL_WINNERS_H

#include "cache/cache.h"
#include "space/bucket.h"
#include "space/geometry.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define GT_GOLDEN_RATIO 0x9e3779b97f4a7c15u /* spreads small integers over the high bits */

/* The part of a key that comes from the call. */
typedef struct gt_key {
    uint64_t buckets; /* a byte for each dimension */
    uint64_t hash;    /* of `keys`; 0 only if they all are */
    int64_t keys[GRIDTUNE_MAX_KEYS];
} gt_key;

/* What is known of a winner, besides its configuration. */
typedef struct gt_finding {
    gridtune_config config;
    gt_winner_state state;
    bool verified;
    gridtune_effort effort; /* GRIDTUNE_EFFORT_UNSET: nothing is known */
    double time_ms, spread, baseline_ms;
    uint64_t candidates;
} gt_finding;

/* The latest search by this process that ran to its end or to its budget. */
typedef struct gt_attempt {
    gridtune_effort effort; /* GRIDTUNE_EFFORT_UNSET: there was none */
    gridtune_outcome outcome;
} gt_attempt;

typedef struct gt_entry {
    gt_key key;
    _Atomic(const gt_shape *) shape; /* what to serve, or NULL */
    atomic_bool keeps_baseline;      /* its search was noisy, so no other size stands in */
    struct gt_entry *next_by_key, *next_by_integers;

    _Atomic(struct gt_sampler *) sampler;
    atomic_bool settled;                 /* online tuning has nothing to do here for now */
    _Atomic uint64_t launches_unchecked; /* since it settled; a lost count does no harm */

    /* Under the table's lock. */
    gt_finding finding;
    gt_attempt attempt;
} gt_entry;

enum { GT_CHAIN_BITS = 6, GT_CHAINS = 1 << GT_CHAIN_BITS };

/* Two buckets an octave, so a factor of 4. */
enum { GT_NEAREST_REACH = 4 };

/* A shape, or NULL for none. It is one word, so that it can be replaced atomically: the lowest bit
 * says that the shape won in another bucket. */
typedef const char *gt_choice;

static inline bool gt_choice_is_nearest(gt_choice choice)
{
    return (uintptr_t)choice & 1;
}

static inline const gt_shape *gt_choice_shape(gt_choice choice)
{
    return (const gt_shape *)(gt_choice_is_nearest(choice) ? choice - 1 : choice);
}

typedef struct gt_winners {
    /* Worked out ahead for the commonest calls: 1-D, with no key-only integers. */
    _Atomic gt_choice by_size[GT_MAX_BUCKET + 1];
    _Atomic(gt_entry *) by_key[GT_CHAINS];
    _Atomic(gt_entry *) by_integers[GT_CHAINS]; /* sizes that can stand in for each other */
    pthread_mutex_t lock;
    gt_heap heap;
    struct gt_kept_shape *shapes;
    struct gt_kept_shape *faults;
} gt_winners;

/* The extent is not empty. */
static inline gt_key gt_key_of(const uint64_t extent[3], const int64_t keys[GRIDTUNE_MAX_KEYS])
{
    gt_key key = {gt_bucket(extent[0]), 0, {keys[0], keys[1], keys[2], keys[3]}};
    key.buckets |= gt_bucket(extent[1]) << 8 | gt_bucket(extent[2]) << 16;
    if (keys[0] | keys[1] | keys[2] | keys[3]) {
        for (int i = 0; i < GRIDTUNE_MAX_KEYS; i++)
            key.hash = (key.hash + (uint64_t)keys[i]) * GT_GOLDEN_RATIO;
        key.hash |= 1;
    }
    return key;
}

static inline size_t gt_chain_of(const gt_key *key, uint64_t buckets)
{
    return (key->hash + buckets * GT_GOLDEN_RATIO) >> (64 - GT_CHAIN_BITS);
}

static inline bool gt_same_integers(const gt_key *a, const gt_key *b)
{
    return a->hash == b->hash && (a->hash == 0 || memcmp(a->keys, b->keys, sizeof a->keys) == 0);
}

static inline gt_entry *gt_winners_find(gt_winners *winners, const gt_key *key)
{
    gt_entry *entry = winners->by_key[gt_chain_of(key, key->buckets)];
    while (entry && !(entry->key.buckets == key->buckets && gt_same_integers(&entry->key, key)))
        entry = entry->next_by_key;
    return entry;
}

/* Buckets between two keys, on the dimension where they are furthest apart. */
static inline unsigned gt_key_distance(const gt_key *a, const gt_key *b)
{
    int widest = 0;
    for (uint64_t one = a->buckets, other = b->buckets; one != other; one >>= 8, other >>= 8) {
        int gap = abs((uint8_t)one - (uint8_t)other);
        widest = gap > widest ? gap : widest;
    }
    return (unsigned)widest;
}

/* The winner of the closest bucket within `reach` that has the same integers, or NULL. */
static inline const gt_shape *gt_winners_nearest(gt_winners *winners, const gt_key *key,
                                                 unsigned reach)
{
    const gt_shape *nearest = NULL;
    uint64_t least = (uint64_t)(reach + 1) << 32;
    for (const gt_entry *entry = winners->by_integers[gt_chain_of(key, 0)]; entry;
         entry = entry->next_by_integers) {
        /* The larger size breaks a tie, so that the order of tuning does not matter. */
        uint64_t rank =
            (uint64_t)gt_key_distance(&entry->key, key) << 32 | (uint32_t)~entry->key.buckets;
        const gt_shape *shape = entry->shape;
        if (rank < least && shape && gt_same_integers(&entry->key, key)) {
            least = rank;
            nearest = shape;
        }
    }
    return nearest;
}

static inline gt_choice gt_winners_search(gt_winners *winners, const gt_key *key)
{
    const gt_entry *entry = gt_winners_find(winners, key);
    const gt_shape *shape = entry ? entry->shape : NULL;
    if (shape || (entry && entry->keeps_baseline))
        return (gt_choice)shape;
    shape = gt_winners_nearest(winners, key, GT_NEAREST_REACH);
    return shape ? (gt_choice)shape + 1 : NULL;
}

void gt_winners_init(gt_winners *winners);
void gt_winners_free(gt_winners *winners);

/* These take the lock. Those that return a pointer give NULL when memory is short. */
gt_entry *gt_winners_entry(gt_winners *winners, const gt_key *key);
const gt_shape *gt_winners_keep(gt_winners *winners, const gt_space *space,
                                const gridtune_config *config);

/* Serves the finding from now on, unless it has faulted or the key has one of higher standing. */
gridtune_status gt_winners_offer(gt_winners *winners, const gt_space *space, const gt_key *key,
                                 const gt_finding *finding);

/* Lets the next offer replace the key's finding, whatever its standing. */
void gt_winners_forget(gt_winners *winners, const gt_key *key);

/* `attempt` may be NULL. */
gt_finding gt_winners_finding(gt_winners *winners, const gt_key *key, gt_attempt *attempt);
void gt_winners_note_attempt(gt_winners *winners, const gt_key *key, gt_attempt attempt);

/* It is no longer served, at any size. */
gridtune_status gt_winners_add_fault(gt_winners *winners, const gridtune_config *config);

/* Copies up to `capacity` of the faults, and returns how many. */
size_t gt_winners_faults(gt_winners *winners, gridtune_config *configs, size_t capacity);

#endif
