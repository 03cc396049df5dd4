#include "run/preload/process.h"

#include "base/size_limit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

gt_process_state gt_process;

/* It is not kept open, since a program may close or reuse any descriptor. */
static int open_profile(void)
{
    gt_run_path path;
    snprintf(path.text, sizeof path.text, "%.2048s/" GT_PROFILE_NAME, gt_process.folder);
    return open(path.text, O_RDWR | O_CLOEXEC);
}

/* The profile lies beside this library. */
gt_profile *gt_process_map_profile(void)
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

unsigned gt_process_launches_to_pass(const char *symbol)
{
    if (gt_process.profile->has_rows)
        return 0;
    unsigned first = gt_census_first_served(&gt_process.profile->census, gt_span_of(symbol));
    return first ? first - 1 : GT_ALL_LAUNCHES;
}

/* The file is sparse, and a write to it on a full disk would end the program. */
static bool set_aside(const void *place, size_t bytes)
{
    int file = open_profile();
    if (file < 0)
        return false;
    gt_writing writing = gt_begin_writing();
    int error =
        posix_fallocate(file, (const char *)place - (const char *)gt_process.profile, (off_t)bytes);
    gt_end_writing(&writing);
    close(file);
    return !error;
}

gt_profile_row *gt_process_add_row(const char *symbol)
{
    gt_profile *profile = gt_process.profile;
    if (profile->row_count > GT_PROFILE_ROWS || profile->symbol_bytes > GT_PROFILE_SYMBOL_BYTES)
        return NULL;
    size_t index = profile->row_count++, bytes = strlen(symbol) + 1;
    size_t symbol_at = atomic_fetch_add(&profile->symbol_bytes, bytes);
    if (index >= GT_PROFILE_ROWS || symbol_at + bytes > GT_PROFILE_SYMBOL_BYTES ||
        !set_aside(&profile->rows[index], sizeof(gt_profile_row)) ||
        !set_aside(profile->symbols + symbol_at, bytes))
        return NULL;
    memcpy(profile->symbols + symbol_at, symbol, bytes);
    profile->rows[index].symbol_at = symbol_at;
    return &profile->rows[index];
}
