/* The parts of a winner's key that come from the GPU and from the call, and what is known of a
 * winner. */
#ifndef GT_STORE_KEY_H
#define GT_STORE_KEY_H

#include "space/bucket.h"
#include "store/cache.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define GT_DEVICE_TEXT 320

/* A model of GPU. */
typedef struct gt_model {
    char name[GT_DEVICE_TEXT];
    char alias[GT_DEVICE_TEXT]; /* the name that another GPU of this model may have */
    atomic_bool has_sought_others;
} gt_model;

static inline bool gt_model_is(const gt_model *model, const char *name)
{
    return strcmp(model->name, name) == 0 || strcmp(model->alias, name) == 0;
}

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
    gt_cold_times cold;
    uint64_t candidates;
    uint64_t declared_bytes; /* as in a gt_winner_record */
    uint64_t extent[3];      /* likewise */
} gt_finding;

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

static inline bool gt_same_integers(const gt_key *a, const gt_key *b)
{
    return a->hash == b->hash && (a->hash == 0 || memcmp(a->keys, b->keys, sizeof a->keys) == 0);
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

#endif
