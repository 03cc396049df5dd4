/* gridtune_try_derived: a launch that is adopted in one line. */
#include "derive/live.h"
#include "handle/tuner.h"
#include "store/store.h"
#include "trial/device_lock.h"

#include <unistd.h>

static gridtune *process_tuner;
static pid_t opened_by;

/* Nothing closes this tuner, and winners that met a locked cache are still to be written. */
__attribute__((destructor)) static void flush_process_tuner(void)
{
    if (process_tuner && opened_by == getpid())
        gt_store_flush(&process_tuner->store);
}

static void open_process_tuner(void)
{
    opened_by = getpid();
    gt_tuner_open(NULL, NULL, &process_tuner);
}

/* NULL if the environment's settings are invalid, which has then been logged. */
static gridtune *default_tuner(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_process_tuner);
    return process_tuner;
}

__attribute__((cold)) static gt_original *add(gridtune *tuner, const void *global_function,
                                              gridtune_function (*function_of)(const void *))
{
    gridtune_function function = function_of(global_function);
    return function.error == cudaSuccess ? gt_live_original(tuner, global_function, &function)
                                         : NULL;
}

/* A launch does not wait for another thread's tune. */
__attribute__((cold)) static void tune(gt_derived_entry *entry, const gt_launch *launch)
{
    const gt_original *original = entry->original;
    if (!gt_device_trylock(original->device->ordinal))
        return;
    const gt_settings *settings = &original->tuner->settings;
    gt_derive_live(
        entry, launch, 0,
        &(gridtune_tune_options){.effort = settings->effort, .budget_ms = settings->budget_ms});
    gt_device_unlock(original->device->ordinal);
}

int gridtune_try_derived(gridtune *tuner, const void *global_function,
                         gridtune_function (*function_of)(const void *global_function), dim3 grid,
                         dim3 block, void **args, size_t shared_bytes, cudaStream_t stream)
{
    tuner = tuner ? tuner : default_tuner();
    if (!tuner || tuner->settings.mode == GRIDTUNE_MODE_OFF || !global_function || !function_of)
        return 0;
    gt_original *original = gt_original_find(tuner, global_function);
    if (!original && !(original = add(tuner, global_function, function_of)))
        return 0;
    gt_launch launch = {
        {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes, args, stream, NULL};
    gt_derived_entry *entry = gt_derived_entry_of(original, &launch);
    if (entry && tuner->settings.strict && !entry->winner &&
        !atomic_exchange(&entry->was_missed, true))
        gt_log(&tuner->settings.logger, GRIDTUNE_LOG_ERROR,
               "%s: no winner is cached for this block and size, and strict is set",
               original->symbol);
    if (entry && entry->could_repay_tuning && gt_derive_may_be_due(entry))
        tune(entry, &launch);
    return entry && gt_derived_launch(entry, &launch);
}
