#include "run/preload/watch.h"

#include "run/preload/process.h"

#include <math.h>
#include <stdlib.h>

static _Atomic(gt_watched *) all_watched;

static gt_watched *find(const gt_seen_kernel *kernel, const gt_launch *launch, uint64_t buckets)
{
    for (gt_watched *watched = kernel->watched; watched; watched = watched->next)
        if (watched->buckets == buckets &&
            memcmp(watched->row->facts.block, launch->block, sizeof launch->block) == 0)
            return watched;
    return NULL;
}

static void describe(gt_profile_row *row, const gt_seen_kernel *kernel, const gt_launch *launch)
{
    memcpy(row->reason, kernel->obstacle, sizeof row->reason);
    row->device = kernel->device->gpu;
    if (kernel->original)
        row->fingerprint = strtoull(kernel->original->identity.fingerprint, NULL, 16);
    memcpy(row->facts.grid, launch->grid, sizeof launch->grid);
    memcpy(row->facts.block, launch->block, sizeof launch->block);
    row->facts.shared_bytes = (uint32_t)launch->shared_bytes;
    row->hint = gt_hints_find(&gt_process.profile->hints,
                              gt_hint_key(kernel->function->symbol, launch->grid, launch->block));
    row->is_ready = true;
}

static gt_watched *create(gt_seen_kernel *kernel, const gt_launch *launch, uint64_t buckets)
{
    gt_watched *watched = calloc(1, sizeof *watched);
    if (!watched || !(watched->row = gt_process_add_row(kernel->function->symbol))) {
        free(watched);
        return NULL;
    }
    describe(watched->row, kernel, launch);
    watched->kernel = kernel;
    watched->buckets = buckets;
    const gt_profile *profile = gt_process.profile;
    gt_check_init(&watched->check, &watched->row->evidence,
                  profile->mode == GT_RUN_TUNE ? GT_CONFIRMING
                  : profile->only_times        ? GT_PROFILING
                                               : GT_MEASURING);
    pthread_mutex_init(&watched->lock, NULL);
    watched->next = kernel->watched;
    watched->next_of_all = all_watched;
    /* After the runtime has registered its own clean-up, so that this runs before that. */
    if (!all_watched)
        atexit(gt_watch_flush);
    all_watched = watched;
    kernel->watched = watched;
    return watched;
}

gt_watched *gt_watched_of(gt_seen_kernel *kernel, const gt_launch *launch)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    uint64_t buckets = gt_derived_buckets(launch->grid, launch->block);
    gt_watched *watched = find(kernel, launch, buckets);
    if (watched)
        return watched;
    /* The launch would load the kernel anyway, and that is no part of its time. */
    int binary, ptx;
    gt_gpu_function_architecture(kernel->handle, &binary, &ptx);
    pthread_mutex_lock(&lock);
    watched = find(kernel, launch, buckets);
    watched = watched ? watched : create(kernel, launch, buckets);
    pthread_mutex_unlock(&lock);
    return watched;
}

void gt_watched_set_reason(gt_watched *watched, const char *reason)
{
    snprintf(watched->row->reason, sizeof watched->row->reason, "%s", reason);
}

/* Launches in graphs are not timed. */
double gt_watched_ms(const gt_watched *watched)
{
    const gt_evidence *times = &watched->row->evidence;
    return (double)watched->row->launches *
           fmax(fmax(gt_mean_ms(&times->original), gt_mean_ms(&times->variant)), GT_LAUNCH_MS);
}

double gt_watched_share(const gt_watched *watched)
{
    double total_ms = 0;
    for (const gt_watched *each = all_watched; each; each = each->next_of_all)
        total_ms += gt_watched_ms(each);
    return total_ms > 0 ? gt_watched_ms(watched) / total_ms : 0;
}

/* If another thread is launching in one, its context is not the one that ends. */
void gt_watch_flush(void)
{
    for (gt_watched *each = all_watched; each && gt_process.profile; each = each->next_of_all)
        gt_check_visit(&each->check, gt_sampler_flush);
}
