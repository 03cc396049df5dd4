#include "run/preload/start.h"

#include "run/preload/ask.h"
#include "run/preload/modules.h"
#include "run/preload/process.h"
#include "run/preload/real.h"
#include "run/preload/streams.h"

static bool prefers_shared(CUfunction handle)
{
    uint64_t context;
    const gt_function *function = gt_function_find(handle, &context);
    return function && function->prefers_shared;
}

static void leave(void)
{
    gt_process.profile = NULL;
}

static void start(void)
{
    gt_profile *profile = gt_process_map_profile();
    if (profile)
        gt_note_nearness(profile, GT_NO_WINNER_BY_NAME);
    /* With nothing to serve or to note, not even the program's modules are followed. */
    if (!profile || (!profile->census.servable && !profile->has_rows) ||
        gt_run_open_tuner(profile, &gt_process.tuner) != GRIDTUNE_OK ||
        pthread_atfork(NULL, NULL, leave) != 0)
        return;
    gt_process.surroundings =
        (gt_surroundings){.read_winners = gt_ask_winners,
                          .watch = {gt_streams_hold_if_idle, gt_streams_release},
                          .delays_loading = !profile->has_rows || profile->only_times,
                          .borrows = profile->mode == GT_RUN_CACHED};
    gt_image_use_decompressor(gt_ask_unpacked);
    gt_driver.prefers_shared = prefers_shared;
    gt_process.profile = profile;
}

bool gt_process_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return gt_process.profile != NULL;
}
