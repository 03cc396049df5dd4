/* What `gridtune run` and the program's processes share: a private folder with the library, the
 * captures and the profile. The profile is a file that they all map, so what a process has noted
 * survives however it ends. */
#ifndef GT_RUN_PROFILE_H
#define GT_RUN_PROFILE_H

#include "capture/file.h"
#include "derive/census.h"
#include "derive/policy.h"
#include "handle/tuner.h"
#include "run/hints.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#define GT_PROFILE_NAME "profile"

enum { GT_PROFILE_ROWS = 16384, GT_PROFILE_SYMBOL_BYTES = 32 << 20 };

typedef enum gt_run_mode {
    GT_RUN_TUNE,
    GT_RUN_CACHED,
    GT_RUN_SURVEY,
    GT_RUN_RETUNE,
    GT_RUN_OFF
} gt_run_mode;

/* A kernel's first launch has the outputs still unwritten, and a later one is past any warm-up. */
typedef enum gt_capture_slot {
    GT_FIRST_CAPTURE,
    GT_LATER_CAPTURE,
    GT_COSTLIEST_CAPTURE, /* if some arguments make a launch take far longer than others do */
    GT_CAPTURE_SLOTS
} gt_capture_slot;

/* The launches of one kernel with one block and in one size bucket, by one process on one device.
 */
typedef struct gt_profile_row {
    atomic_bool is_ready;
    size_t symbol_at;                 /* in the profile's symbols */
    char reason[GT_CODE_REASON_SIZE]; /* why it has no capture, or cannot be served */
    gt_gpu_device device;
    uint64_t fingerprint; /* 0 if it was not needed */
    gt_launch_facts facts;
    char first_arguments[GT_WATCHED_ARGUMENT_BYTES]; /* packed; zeros unless the run tunes */

    _Atomic uint64_t launches, graph_launches; /* the second are among the first */
    _Atomic uint64_t suited, served;           /* a variant could stand for them, and one did */
    gt_evidence evidence;
    int64_t served_tuned_at; /* tells which winner that is of */

    gt_hint hint;
    bool has_capture[GT_CAPTURE_SLOTS];
    bool prefers_later;        /* the first has only zeros, or other arguments */
    bool is_narrowed;          /* see capture/needed.h */
    bool may_be_captured;      /* in another run, whatever the reason says */
    bool wants_another_winner; /* see gt_derived_wants_another */
} gt_profile_row;

/* How near any launch has come to being served. */
typedef enum gt_nearness {
    GT_NO_DRIVER_USED,
    GT_NO_WINNER_BY_NAME,
    GT_NO_WINNER_FOR_CODE,
    GT_NO_WINNER_FOR_SIZE,
    GT_WINNER_NOT_LOADED,
    GT_WINNER_UNSUITED,
    GT_SERVED
} gt_nearness;

#define GT_BUDGET_RAN_OUT "the budget ran out; run it again, or raise --budget"

typedef struct gt_profile {
    gt_run_mode mode;
    gridtune_effort effort;
    bool has_rows;     /* launches are counted and timed */
    bool only_times;   /* and are served just as they would be otherwise */
    bool captures_all; /* even of kernels that need no tuning */
    char cache[PATH_MAX];
    uint64_t capture_limit; /* for all captures together */
    double capture_budget_ms, began_ms;
    gt_census census; /* at the start */
    gt_hints hints;

    _Atomic gt_nearness nearness;
    _Atomic uint64_t captured_bytes, capturing_us;
    atomic_uint row_count;      /* may pass the limit */
    atomic_size_t symbol_bytes; /* likewise */
    gt_profile_row rows[GT_PROFILE_ROWS];
    char symbols[GT_PROFILE_SYMBOL_BYTES];
} gt_profile;

static inline bool gt_run_tunes(gt_run_mode mode)
{
    return mode == GT_RUN_TUNE || mode == GT_RUN_RETUNE;
}

static inline void gt_note_nearness(gt_profile *profile, gt_nearness nearness)
{
    gt_nearness known = profile->nearness;
    while (known < nearness && !atomic_compare_exchange_weak(&profile->nearness, &known, nearness))
        continue;
}

/* The settings by which the program is served. */
static inline gridtune_status gt_run_open_tuner(const gt_profile *profile, gridtune **tuner)
{
    static const char *const ignored[] = {"GRIDTUNE_MODE", "GRIDTUNE_CACHE",
                                          "GRIDTUNE_REQUIRE_CACHE", NULL};
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.cache = profile->cache;
    options.mode = profile->mode == GT_RUN_CACHED ? GRIDTUNE_MODE_CACHED
                   : profile->mode == GT_RUN_TUNE ? GRIDTUNE_MODE_TUNE
                                                  : GRIDTUNE_MODE_OFF;
    return gt_tuner_open(&options, ignored, tuner);
}

typedef struct gt_run_path {
    char text[PATH_MAX];
} gt_run_path;

static inline gt_run_path gt_capture_path(const char *folder, size_t row, gt_capture_slot slot)
{
    gt_run_path path;
    snprintf(path.text, sizeof path.text, "%.2048s/%zu-%d" GT_CAPTURE_EXTENSION, folder, row, slot);
    return path;
}

#endif
