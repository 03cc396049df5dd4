/* Decides which launches online tuning looks at, and keeps a sampler for each key. */
#include "engine/online/online.h"

#include "base/clock.h"
#include "engine/online/sampler.h"
#include "handle/lookup.h"

/* For each kernel. A sampler holds its whole space, so keys that keep changing must not each get
 * one. */
enum { MAX_SAMPLERS = 256 };

/* A launch of a settled key costs no more than this. */
static bool is_recheck_due(const gridtune_kernel *kernel, gt_entry *entry)
{
    uint64_t interval = kernel->tuner->settings.online_recheck;
    if (interval == 0)
        return false;
    uint64_t launches = atomic_load_explicit(&entry->launches_unchecked, memory_order_relaxed) + 1;
    atomic_store_explicit(&entry->launches_unchecked, launches, memory_order_relaxed);
    return launches >= interval;
}

static gt_sampler *start_sampler(gridtune_kernel *kernel, gt_entry *entry,
                                 const gridtune_call *call)
{
    gridtune_plan served = GRIDTUNE_PLAN_INIT;
    if (gt_lookup(kernel, call, &served) != GRIDTUNE_OK)
        return NULL;
    gt_sampler *sampler, *earlier = NULL;
    if (gt_sampler_create(kernel, entry, call, served.config, &sampler) != GRIDTUNE_OK) {
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING, "%s: cannot tune online: %s",
               kernel->identity.kernel, gridtune_last_error());
        gt_entry_settle(entry);
    } else if (atomic_compare_exchange_strong(&entry->sampler, &earlier, sampler)) {
        kernel->samplers++;
        return sampler;
    }
    gt_sampler_destroy(sampler);
    return earlier;
}

/* NULL if the key needs no sampling: a verified winner is never replaced, and a final one from an
 * earlier run stays until its recheck. */
static gt_sampler *sampler_for(gridtune_kernel *kernel, gt_entry *entry, const gridtune_call *call)
{
    gt_finding known = gt_winners_finding(&kernel->winners, &entry->key, NULL);
    gt_sampler *sampler = entry->sampler;
    bool was_final = !sampler && !entry->settled && known.effort && known.state == GT_FINAL;
    if ((known.verified && known.state != GT_NOISY) || was_final) {
        gt_entry_settle(entry);
        return NULL;
    }
    if (sampler)
        return sampler;
    entry->settled = false;
    return start_sampler(kernel, entry, call);
}

/* Another thread's launch of the same key is served as usual, rather than made to wait. */
static bool try_begin(gt_sampler *sampler, const gridtune_call *call, gridtune_plan *plan)
{
    if (pthread_mutex_trylock(&sampler->lock) != 0)
        return false;
    gt_entry *entry = sampler->entry;
    uint64_t interval = sampler->kernel->tuner->settings.online_recheck;
    if (entry->settled && interval && entry->launches_unchecked >= interval)
        gt_sampler_recheck(sampler);
    bool timed = false;
    if (!entry->settled) {
        /* Asking about an event would break a capture on any other stream. */
        enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        gt_gpu_swap_capture_mode(&mode);
        timed = gt_sampler_begin(sampler, call, plan);
        gt_gpu_swap_capture_mode(&mode);
    }
    pthread_mutex_unlock(&sampler->lock);
    return timed;
}

static bool has_room_for_a_sampler(gridtune_kernel *kernel)
{
    if (kernel->samplers < MAX_SAMPLERS)
        return true;
    if (!atomic_exchange(&kernel->has_too_many_samplers, true))
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
               "%s: %d keys have been tuned online, and no more will be; do the call's keys vary "
               "too finely?",
               kernel->identity.kernel, MAX_SAMPLERS);
    return false;
}

/* When the program launches, only the runtime's pending error tells that the launch failed. An
 * error from before would hide that. */
static bool can_detect_failure(gridtune_kernel *kernel)
{
    cudaError_t pending = gt_pending_error(&kernel->space);
    if (pending != cudaSuccess && !atomic_exchange(&kernel->has_paused, true))
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
               "%s: online tuning pauses while a CUDA error is pending (%s)",
               kernel->identity.kernel, gt_gpu_error_text(pending));
    return pending == cudaSuccess;
}

bool gt_online_begin(gridtune_kernel *kernel, const gridtune_call *call, gridtune_plan *plan,
                     gt_launched_by by)
{
    if (kernel->pin || gt_call_is_empty(call))
        return false;
    gt_key key = gt_key_of(call->extent, call->keys);
    gt_entry *entry = gt_winners_find(&kernel->winners, &key);
    if (entry && entry->settled && !is_recheck_due(kernel, entry))
        return false;
    if ((!entry && !has_room_for_a_sampler(kernel)) ||
        (by == GT_PROGRAM_LAUNCHES && !can_detect_failure(kernel)))
        return false;
    bool capturing;
    if (gt_gpu_is_capturing(call->stream, &capturing) != cudaSuccess || capturing)
        return false;
    if (!entry && !(entry = gt_winners_entry(&kernel->winners, &key)))
        return false;
    gt_sampler *sampler = sampler_for(kernel, entry, call);
    return sampler && try_begin(sampler, call, plan);
}

void gt_online_end(const gridtune_call *call, gridtune_plan *plan, bool launched)
{
    gt_timed_launch_end(plan->ticket, call->stream, launched);
    plan->ticket = NULL;
}

static gridtune_status save(gridtune_kernel *kernel, gt_sampler *sampler)
{
    gt_heap heap = {0};
    gt_winner_record record;
    gridtune_status status = GRIDTUNE_OK;
    pthread_mutex_lock(&sampler->lock);
    bool unsaved = sampler->unsaved;
    if (unsaved)
        status = gt_record_build(&sampler->problem, GT_BASELINE, &sampler->finding,
                                 gt_now_ms() - sampler->started_ms, &heap, &record);
    record.identity = kernel->identity;
    sampler->unsaved = false;
    pthread_mutex_unlock(&sampler->lock);

    if (unsaved && status == GRIDTUNE_OK)
        status = gt_kernel_put_winner(kernel, &record, false);
    if (status != GRIDTUNE_OK) {
        pthread_mutex_lock(&sampler->lock);
        sampler->unsaved = true;
        pthread_mutex_unlock(&sampler->lock);
    }
    gt_heap_free(&heap);
    return status;
}

gridtune_status gt_online_flush(gridtune_kernel *kernel)
{
    for (gt_entry *entry = kernel->winners.entries; kernel->learns && entry; entry = entry->next)
        if (entry->sampler)
            GT_TRY(gt_about(kernel->identity.kernel, save(kernel, entry->sampler)));
    return GRIDTUNE_OK;
}

void gt_online_free(gridtune_kernel *kernel)
{
    for (gt_entry *entry = kernel->winners.entries; kernel->learns && entry; entry = entry->next)
        gt_sampler_destroy(entry->sampler);
}
