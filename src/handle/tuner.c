#include "handle/tuner.h"

#include "base/input.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

gridtune_status gt_tuner_open(const gridtune_options *options, const char *const *ignored,
                              gridtune **tuner)
{
    GT_TRY(gt_check_given(tuner));
    *tuner = NULL;
    gt_settings settings;
    gridtune_status status = gt_settings_read(&settings, options, ignored);
    if (status == GRIDTUNE_OK && !(*tuner = malloc(sizeof **tuner)))
        status = gt_no_memory();
    if (status == GRIDTUNE_OK)
        **tuner = (gridtune){.settings = settings,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .store = {.logger = &(*tuner)->settings.logger,
                                       .mode = settings.mode,
                                       .cache = settings.cache,
                                       .shipped_cache = settings.shipped_cache,
                                       .cache_problem = settings.cache_problem,
                                       .require_cache = settings.require_cache}};
    else
        gt_heap_free(&settings.heap);
    return gt_logged(&settings.logger, status);
}

void gt_tuner_free(gridtune *tuner)
{
    gt_store_close(&tuner->store);
    gt_heap_free(&tuner->heap);
    gt_heap_free(&tuner->settings.heap);
    free(tuner);
}

static void write_identity(const gt_gpu_device *gpu, uint64_t gibibytes,
                           char identity[GT_DEVICE_TEXT])
{
    snprintf(identity, GT_DEVICE_TEXT, "%s, sm_%d%d, %u SMs, %" PRIu64 " GiB", gpu->name,
             gpu->limits.major, gpu->limits.minor, gpu->limits.sm_count, gibibytes);
}

/* What the driver keeps for itself varies, so that one model reports 39.39 or 39.56 GiB. The key
 * has the closest whole number, and the alias has the one on the other side. */
static void name_device(gt_device *device)
{
    uint64_t below = device->gpu.memory_bytes >> 30;
    bool rounds_up = device->gpu.memory_bytes >> 29 & 1;
    write_identity(&device->gpu, below + rounds_up, device->model.name);
    write_identity(&device->gpu, below + !rounds_up, device->model.alias);
}

static gridtune_status keep_device(gridtune *tuner, gt_device *device, const gt_device **kept)
{
    device->next = tuner->devices;
    gt_device *copy = gt_heap_copy(&tuner->heap, device, 1, sizeof *device);
    if (!copy)
        return gt_no_memory();
    *kept = tuner->devices = copy;
    return GRIDTUNE_OK;
}

static gridtune_status no_gpu(cudaError_t error)
{
    return gt_fail(GRIDTUNE_ERROR_NO_GPU, "there is no usable GPU: %s", gt_gpu_error_text(error));
}

static gridtune_status find_current(gridtune *tuner, const gt_device **device)
{
    int ordinal;
    cudaError_t error = gt_gpu_current_device(&ordinal);
    if (error != cudaSuccess)
        return no_gpu(error);
    for (*device = tuner->devices; *device; *device = (*device)->next)
        if ((*device)->ordinal == ordinal)
            return GRIDTUNE_OK;
    gt_device fresh = {.ordinal = ordinal};
    error = gt_gpu_describe_device(ordinal, &fresh.gpu);
    if (error != cudaSuccess)
        return no_gpu(error);
    name_device(&fresh);
    return keep_device(tuner, &fresh, device);
}

gridtune_status gt_current_device(gridtune *tuner, const gt_device **device)
{
    pthread_mutex_lock(&tuner->lock);
    gridtune_status status = find_current(tuner, device);
    pthread_mutex_unlock(&tuner->lock);
    return status;
}

gridtune_status gt_described_device(gridtune *tuner, const gt_gpu_device *gpu,
                                    const gt_device **device)
{
    gt_device fresh = {.ordinal = GT_NO_ORDINAL, .gpu = *gpu};
    name_device(&fresh);
    pthread_mutex_lock(&tuner->lock);
    *device = tuner->devices;
    while (*device && ((*device)->ordinal != GT_NO_ORDINAL ||
                       strcmp((*device)->model.name, fresh.model.name) != 0))
        *device = (*device)->next;
    gridtune_status status = *device ? GRIDTUNE_OK : keep_device(tuner, &fresh, device);
    pthread_mutex_unlock(&tuner->lock);
    return status;
}
