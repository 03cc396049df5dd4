/* A kernel's winners in memory. Launches read them with no lock, so entries and shapes are only
 * ever added, and live until the tuner closes. Their number is bounded by the keys that were tuned
 * and by the space. */
#ifndef GT_HANDLE_WINNERS_H
#define GT_HANDLE_WINNERS_H

#include "handle/ready.h"
#include "store/key.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* The latest search by this process that ran to its end or to its budget. */
typedef struct gt_attempt {
    gridtune_effort effort; /* GRIDTUNE_EFFORT_UNSET: there was none */
    gridtune_outcome outcome;
} gt_attempt;

typedef struct gt_entry {
    gt_key key;
    _Atomic(const gt_shape *) shape;   /* what to serve, or NULL */
    atomic_bool keeps_baseline;        /* its search was noisy, so no other size stands in */
    struct gt_entry *next;             /* the next older entry */
    struct gt_entry *next_by_integers; /* the next older one that can stand in for it */

    _Atomic(struct gt_sampler *) sampler;
    atomic_bool settled;                 /* online tuning has nothing to do here for now */
    _Atomic uint64_t launches_unchecked; /* since it settled; a lost count does no harm */

    /* Under the table's lock. */
    gt_finding finding;
    gt_attempt attempt;
} gt_entry;

/* Two buckets an octave, so a factor of 4. */
enum { GT_NEAREST_REACH = 4 };

/* A hash table of entries, with linear probing. It is replaced by a larger one when half full. */
typedef struct gt_index {
    unsigned bits;
    struct {
        _Atomic(gt_entry *) by_key;
        _Atomic(gt_entry *) by_integers; /* the newest entry that has them */
    } slots[];
} gt_index;

/* What was last served for a combination of buckets, in calls with no key-only integers: a ready
 * plan's address above 16 bits of tag. It is one word, so that it is read and replaced atomically.
 * An empty one has a tag of 0, and above it the number of changes that the winners have had. */
typedef uint64_t gt_memo;
enum { GT_MEMOS = GT_MAX_BUCKET + 1, GT_MEMO_TAG_BITS = 16 };

/* Added to the tag of a plan with doubts, so that the others pay nothing for that question. */
enum { GT_MEMO_DOUBTS = 1 << 15 };

typedef struct gt_winners {
    _Atomic gt_memo memos[GT_MEMOS];
    _Atomic(gt_index *) index;
    _Atomic(gt_entry *) entries; /* the newest first */

    pthread_mutex_t lock;
    gt_heap heap;
    size_t entry_count;
    uint64_t changes;
    struct gt_known_config *configs;
} gt_winners;

/* Among the buckets that share a tag, each has a memo of its own. Squares and cubes of different
 * sizes have different ones too. */
static inline _Atomic gt_memo *gt_memo_of(gt_winners *winners, size_t x, size_t y, size_t z)
{
    return &winners->memos[(x + 22 * y + 100 * z) % GT_MEMOS];
}

static inline uint16_t gt_memo_tag(size_t y, size_t z)
{
    return (uint16_t)(z << 8 | y << 1 | 1);
}

/* These take no lock, and give NULL if there is none. */
gt_entry *gt_winners_find(gt_winners *winners, const gt_key *key);

/* The winner of the closest bucket within `reach` that has the same integers, and that has not been
 * found wrong at any size. */
const gt_shape *gt_winners_nearest(gt_winners *winners, const gt_key *key, unsigned reach);

/* For a shape that these winners gave, and an origin that is exact or nearest. */
const gt_ready_plan *gt_winners_ready_plan(const gt_shape *shape, gridtune_origin origin);

/* For such a shape: an extent at which it has won, with a ragged edge if any has one. */
uint64_t gt_winners_tried_extent(const gt_shape *shape, int dimension);

void gt_winners_init(gt_winners *winners);
void gt_winners_free(gt_winners *winners);

/* These take the lock. Those that return a pointer give NULL when memory is short. */
gt_entry *gt_winners_entry(gt_winners *winners, const gt_key *key);
const gt_shape *gt_winners_keep(gt_winners *winners, const gt_space *space,
                                const gridtune_config *config);

/* Serves the finding from now on, unless it has faulted or the key has one of higher standing. */
gridtune_status gt_winners_offer(gt_winners *winners, const gt_space *space, const gt_key *key,
                                 const gt_finding *finding);

/* After a change to what is served that was made elsewhere: a pin. */
void gt_winners_empty_memos(gt_winners *winners);

/* Lets the next offer replace the key's finding, whatever its standing. */
void gt_winners_forget(gt_winners *winners, const gt_key *key);

/* If the key's winner has this configuration, the key has no winner any more. */
void gt_winners_withdraw(gt_winners *winners, const gt_key *key, const gridtune_config *config);

/* `attempt` may be NULL. */
gt_finding gt_winners_finding(gt_winners *winners, const gt_key *key, gt_attempt *attempt);
void gt_winners_note_attempt(gt_winners *winners, const gt_key *key, gt_attempt attempt);

/* It is no longer served, at any size. */
gridtune_status gt_winners_add_fault(gt_winners *winners, const gridtune_config *config);

/* It is no longer served as nearest. The sizes at which it won go on being served. */
gridtune_status gt_winners_add_wrong(gt_winners *winners, const gridtune_config *config);

size_t gt_winners_fault_count(gt_winners *winners);

/* Copies up to `capacity` of the faults, and returns how many. */
size_t gt_winners_faults(gt_winners *winners, gridtune_config *configs, size_t capacity);

#endif
