/* The profile's rows as this process keeps them up. */
#ifndef GT_RUN_PRELOAD_WATCH_H
#define GT_RUN_PRELOAD_WATCH_H

#include "run/preload/kernels.h"
#include "run/profile.h"

typedef struct gt_watched {
    struct gt_watched *next; /* of its kernel */
    struct gt_watched *next_of_all;
    gt_seen_kernel *kernel;
    gt_profile_row *row;
    uint64_t buckets;
    gt_check check;

    /* For what follows. A launch that finds it taken goes ahead unwatched, as its holder may be
     * waiting for that very launch. */
    pthread_mutex_t lock;
    uint64_t launches, next_capture_at; /* see captures.h */
    uint64_t capture_bytes[GT_CAPTURE_SLOTS], needed_bytes;
    double costliest_ms; /* of the launch that was last captured as such */
    unsigned failures;
    bool has_zeros, has_varied;
} gt_watched;

/* NULL if the profile is full. */
gt_watched *gt_watched_of(gt_seen_kernel *kernel, const gt_launch *launch);

static inline void gt_watched_count(gt_watched *watched, bool was_suited, bool was_served)
{
    watched->row->launches++;
    if (was_suited)
        watched->row->suited++;
    if (was_served)
        watched->row->served++;
}

void gt_watched_set_reason(gt_watched *watched, const char *reason);

/* The row's GPU time so far, and its part of this process's. */
double gt_watched_ms(const gt_watched *watched);
double gt_watched_share(const gt_watched *watched);

/* Reads what has been timed. Call it before any context ends; it also runs at exit. */
void gt_watch_flush(void);

#endif
