#include "run/preload/process.h"

#include "base/hash.h"
#include "base/size_limit.h"
#include "derive/serve.h"
#include "handle/tuner.h"
#include "store/derived.h"
#include "store/store.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

gt_process_state gt_process;

enum { MOST_PRELOADED_WINNERS = 256 };

/* For the hash of each stored kernel's name, the number of the launch at which to look it up. A
 * collision only costs a look at the cache. */
static uint16_t first_served[1 << 16];

/* It is not kept open, since a program may close or reuse any descriptor. */
static int open_profile(void)
{
    gt_run_path path;
    snprintf(path.text, sizeof path.text, "%.2048s/" GT_PROFILE_NAME, gt_process.folder);
    return open(path.text, O_RDWR | O_CLOEXEC);
}

/* The profile lies beside this library. */
static gt_profile *map_profile(void)
{
    Dl_info library;
    const char *slash = dladdr(&gt_process, &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (!slash)
        return NULL;
    snprintf(gt_process.folder, sizeof gt_process.folder, "%.*s", (int)(slash - library.dli_fname),
             library.dli_fname);
    int file = open_profile();
    if (file < 0)
        return NULL;
    void *mapped = mmap(NULL, sizeof(gt_profile), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static uint16_t *place_of(const char *symbol)
{
    return &first_served[gt_hash(symbol, strnlen(symbol, GRIDTUNE_MAX_NAME), 0) %
                         GT_COUNT(first_served)];
}

typedef struct census {
    bool wants_all; /* and not only the winners that have a variant */
    size_t wanted, winners, outdated;
} census;

static gridtune_status note_name(void *user, const gt_winner_record *winner)
{
    census *counts = user;
    counts->winners++;
    counts->outdated += gt_has_code(winner) && !gt_is_sound(winner);
    if (!counts->wants_all && !gt_is_servable(winner))
        return GRIDTUNE_OK;
    uint16_t *place = place_of(winner->identity.kernel), first = gt_first_launch_to_serve(winner);
    *place = *place && *place < first ? *place : first;
    counts->wanted++;
    return GRIDTUNE_OK;
}

/* A kernel's first launch may lie in a loop that the program times, so the caches are read now.
 * Large ones would delay the start, and a damaged one is left to the read that warns of it.
 * Returns whether they hold a winner that matters. */
static bool read_caches(const gt_profile *profile)
{
    static gt_preloaded preloaded;
    census counts = {.wants_all = profile->has_rows};
    gt_store_visit(&gt_process.tuner->store, GT_WAIT_ONCE,
                   (gt_cache_query){.kinds = 1U << GT_DERIVED},
                   &(gt_cache_visitor){.winner = note_name, .user = &counts});
    if (counts.outdated && !counts.wanted)
        gt_log(
            &gt_process.tuner->settings.logger, GRIDTUNE_LOG_WARNING,
            "the cache's variants are not served, since an older gridtune made them; tune again");
    if (counts.winners > MOST_PRELOADED_WINNERS)
        return counts.wanted > 0;
    if (!counts.wanted || gt_store_preload_derived(&gt_process.tuner->store, &preloaded))
        gt_process.preloaded = &preloaded;
    return counts.wanted > 0;
}

static void leave(void)
{
    gt_process.profile = NULL;
}

static void start(void)
{
    static const char *const ignored[] = {"GRIDTUNE_MODE", "GRIDTUNE_CACHE",
                                          "GRIDTUNE_REQUIRE_CACHE", NULL};
    gt_profile *profile = map_profile();
    if (!profile)
        return;
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.cache = profile->cache;
    options.mode = profile->mode == GT_RUN_CACHED ? GRIDTUNE_MODE_CACHED
                   : profile->mode == GT_RUN_TUNE ? GRIDTUNE_MODE_TUNE
                                                  : GRIDTUNE_MODE_OFF;
    if (gt_tuner_open(&options, ignored, &gt_process.tuner) != GRIDTUNE_OK ||
        pthread_atfork(NULL, NULL, leave) != 0)
        return;
    /* With nothing to serve or to note, not even the program's modules are followed. */
    if (read_caches(profile) || profile->has_rows)
        gt_process.profile = profile;
}

bool gt_process_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return gt_process.profile != NULL;
}

bool gt_process_has_winner(const char *symbol)
{
    return *place_of(symbol) != 0;
}

unsigned gt_process_launches_to_pass(const char *symbol)
{
    if (gt_process.profile->has_rows)
        return 0;
    unsigned first = *place_of(symbol);
    return first ? first - 1 : GT_ALL_LAUNCHES;
}

unsigned gt_process_launches_before_loading(const gt_winner_record *winner)
{
    return gt_process.profile->has_rows ? 0 : gt_first_launch_to_serve(winner) - 1U;
}

gt_profile_row *gt_process_add_row(void)
{
    gt_profile *profile = gt_process.profile;
    if (profile->row_count > GT_PROFILE_ROWS)
        return NULL;
    int file = open_profile();
    if (file < 0)
        return NULL;
    /* The file is sparse, and a write to it on a full disk would end the program. */
    size_t index = profile->row_count++;
    gt_writing writing = gt_begin_writing();
    bool has_room =
        index < GT_PROFILE_ROWS &&
        posix_fallocate(file, (off_t)(offsetof(gt_profile, rows) + index * sizeof(gt_profile_row)),
                        sizeof(gt_profile_row)) == 0;
    gt_end_writing(&writing);
    close(file);
    return has_room ? &profile->rows[index] : NULL;
}
