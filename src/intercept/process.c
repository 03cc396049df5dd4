#include "intercept/process.h"

#include "code/hash.h"
#include "kernel/caches.h"
#include "kernel/derived.h"
#include "kernel/store_derived.h"
#include "kernel/tuner.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

gt_process_state gt_process;

enum { MOST_WINNERS_IN_SNAPSHOT = 256 };

/* A bit for the hash of each stored kernel's name. A collision only costs a look at the cache. */
enum { NAME_BITS = 1 << 18 };
static uint8_t stored_names[NAME_BITS / 8];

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

static size_t bit_of(const char *symbol)
{
    return gt_hash(symbol, strnlen(symbol, GRIDTUNE_MAX_NAME), 0) % NAME_BITS;
}

typedef struct census {
    bool wants_all; /* and not only the winners that have a variant */
    size_t wanted, winners;
} census;

static gridtune_status note_name(void *user, const gt_winner_record *winner)
{
    census *counts = user;
    counts->winners++;
    if (!counts->wants_all && !gt_derived_has_code(winner))
        return GRIDTUNE_OK;
    size_t bit = bit_of(winner->identity.kernel);
    stored_names[bit / 8] |= 1U << bit % 8;
    counts->wanted++;
    return GRIDTUNE_OK;
}

/* A kernel's first launch may lie in a loop that the program times, so the caches are read now.
 * Large ones would delay the start, and a damaged one is left to the read that warns of it. */
static void read_caches(const gt_profile *profile)
{
    static gt_contents snapshot;
    census counts = {.wants_all = profile->has_rows};
    gt_caches_visit(gt_process.tuner, GT_WAIT_ONCE, (gt_cache_query){0},
                    &(gt_cache_visitor){.derived = note_name, .user = &counts});
    if (counts.winners > MOST_WINNERS_IN_SNAPSHOT)
        return;
    if (!counts.wanted || (gt_store_snapshot_derived(gt_process.tuner, &snapshot) == GRIDTUNE_OK &&
                           !snapshot.left_out))
        gt_process.snapshot = &snapshot;
    else
        gt_contents_free(&snapshot);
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
    read_caches(profile);
    gt_process.profile = profile;
}

bool gt_process_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return gt_process.profile != NULL;
}

bool gt_process_knows(const char *symbol)
{
    size_t bit = bit_of(symbol);
    return stored_names[bit / 8] >> bit % 8 & 1;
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
    bool has_room =
        index < GT_PROFILE_ROWS &&
        posix_fallocate(file, (off_t)(offsetof(gt_profile, rows) + index * sizeof(gt_profile_row)),
                        sizeof(gt_profile_row)) == 0;
    close(file);
    return has_room ? &profile->rows[index] : NULL;
}
