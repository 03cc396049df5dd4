/* Copying a launch's memory takes far longer than the launch, so a capture must be earned: by the
 * time that the kernel has taken so far, or took in the run before. */
#include "run/preload/captures.h"

#include "base/clock.h"
#include "capture/launch.h"
#include "derive/tune.h"
#include "run/preload/process.h"

#include <math.h>
#include <unistd.h>

#define NEVER UINT64_MAX
#define MIB ((double)(1 << 20))

/* Once half of the room is used, the rest is for kernels that have this share of the GPU time. */
#define LEAST_SHARE 0.02

/* Of a first launch nothing is known, and it may be the only one. Those share this much. */
#define FIRST_LAUNCHES_BYTES (1024 * MIB)

/* A capture may take 50 times as long as the kernel has, and a second one a twentieth. */
#define BYTES_IN_A_MS (2.5 * MIB)
#define FOR_A_CAPTURE 50
#define FOR_ANOTHER 0.05

/* Zeros among other data may be a warm-up, but are more often an output. */
#define BYTES_FOR_ZEROS (64 * MIB)

/* The costliest launch is captured too if it takes so many times as long as the shortest, and again
 * whenever it has doubled. */
#define FAR_COSTLIER 3.0

/* A run is held up for this long, or this share of its time, and by one more capture. */
#define MOST_CAPTURING_MS 2500.0
#define MOST_CAPTURING_SHARE 0.05

enum { MOST_FAILURES = 6, LAUNCHES_WITH_LANDMARKS = 64, LAST_LAUNCH_FOR_ZEROS = 512 };

static gt_seen_pointers seen_pointers;

static void note_what_varies(gt_watched *watched, const gt_launch *launch)
{
    const gt_seen_kernel *kernel = watched->kernel;
    gt_launch_facts *facts = &watched->row->facts;
    facts->varying.grid |= memcmp(facts->grid, launch->grid, sizeof facts->grid) != 0 ||
                           facts->shared_bytes != launch->shared_bytes;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        size_t offset = kernel->parameters[i].offset, size = kernel->parameters[i].size;
        if (offset >= GT_WATCHED_ARGUMENT_BYTES)
            break;
        size =
            size < GT_WATCHED_ARGUMENT_BYTES - offset ? size : GT_WATCHED_ARGUMENT_BYTES - offset;
        char *first = watched->row->first_arguments + offset;
        if (watched->launches == 0)
            memcpy(first, launch->args[i], size);
        watched->has_varied |=
            gt_varying_compare(&facts->varying, offset, first, launch->args[i], size);
    }
}

/* The parent has no limit of time that a search would meet again. */
static bool needs_capture(const gt_watched *watched, const gt_derived_winner *winner)
{
    const gt_hint *hint = &watched->row->hint;
    if (gt_process.profile->captures_all)
        return true;
    if (hint->outlook == GT_GIVEN_UP)
        return false;
    return watched->row->wants_another_winner ||
           gt_needs_deriving(winner ? winner->record.winners : NULL, gt_process.profile->effort,
                             INFINITY);
}

static double bytes_earned(const gt_watched *watched)
{
    const gt_profile *profile = gt_process.profile;
    const gt_profile_row *row = watched->row;
    const gt_hint *hint = &row->hint;
    double spent_bytes = BYTES_IN_A_MS * gt_watched_ms(watched);
    if (hint->outlook == GT_TOO_CHEAP && !profile->captures_all &&
        (watched->launches == 1 || gt_watched_share(watched) < LEAST_SHARE))
        return 0;
    if (row->has_capture[GT_FIRST_CAPTURE]) {
        bool may_warm_up = watched->has_zeros && watched->launches <= LAST_LAUNCH_FOR_ZEROS;
        return fmax(may_warm_up ? BYTES_FOR_ZEROS : 0,
                    row->prefers_later && !row->has_capture[GT_LATER_CAPTURE]
                        ? FOR_A_CAPTURE * spent_bytes
                        : FOR_ANOTHER * spent_bytes * watched->has_varied);
    }
    if (profile->captures_all)
        return INFINITY;
    if (gt_is_to_tune(hint->outlook))
        return watched->launches > 1 || hint->launches <= 2 ? INFINITY : BYTES_FOR_ZEROS;
    return watched->launches > 1 ? FOR_A_CAPTURE * spent_bytes
                                 : FIRST_LAUNCHES_BYTES - (double)profile->captured_bytes;
}

static double room_left(const gt_watched *watched)
{
    const gt_profile *profile = gt_process.profile;
    double limit = (double)profile->capture_limit, used = (double)profile->captured_bytes;
    bool is_minor = fmax(gt_watched_share(watched), watched->row->hint.share) < LEAST_SHARE;
    return (is_minor && used > 0 ? limit / 2 : limit) - used;
}

static gridtune_status write_capture(const gt_watched *watched, const gt_launch *launch,
                                     double most_bytes, const char *path, gt_capture *capture)
{
    const gt_seen_kernel *kernel = watched->kernel;
    gt_launch_facts facts = watched->row->facts;
    memcpy(facts.grid, launch->grid, sizeof facts.grid);
    facts.shared_bytes = (uint32_t)launch->shared_bytes;
    const char *symbol = kernel->function->symbol;
    const gt_device_limits *device = &kernel->device->gpu.limits;
    gt_heap heap = {0};
    gt_code code;
    gt_derivable derivable;
    gridtune_status status =
        gt_code_read(&heap, kernel->original->image, symbol, gt_arch_of(device), &code);
    if (status == GRIDTUNE_OK)
        status = gt_derivable_of(&heap, &code, symbol, &derivable);
    status = status == GRIDTUNE_OK
                 ? gt_capture_file_create(capture, path, &facts, symbol, code.image, code.objects)
                 : GRIDTUNE_ERROR_ILLEGAL;
    if (status == GRIDTUNE_OK)
        status = gt_capture_launch(capture, kernel->handle, &code, &derivable, launch,
                                   watched->row->hint.outlook == GT_TO_TUNE_WHOLE ? NULL
                                                                                  : &seen_pointers,
                                   (uint64_t)most_bytes);
    gt_heap_free(&heap);
    return status;
}

static void explain_size(gt_watched *watched)
{
    gt_profile_row *row = watched->row;
    double bytes = (double)watched->needed_bytes;
    row->may_be_captured = watched->needed_bytes < gt_process.profile->capture_limit;
    snprintf(row->reason, sizeof row->reason, "%s its %.0f MiB%s",
             bytes < room_left(watched) ? "ran too briefly to copy" : "there is no room to copy",
             ceil(bytes / MIB),
             bytes < room_left(watched) ? "" : "; see --capture-limit and TMPDIR");
}

/* The newer of two later captures is kept only if it succeeds. */
static gridtune_status capture(gt_watched *watched, const gt_launch *launch, gt_capture_slot slot,
                               double most_bytes)
{
    gt_profile *profile = gt_process.profile;
    gt_profile_row *row = watched->row;
    size_t index = (size_t)(row - profile->rows);
    gt_run_path draft = gt_capture_path(gt_process.folder, index, GT_CAPTURE_SLOTS);
    gt_capture made = {.file = -1};
    gridtune_status status = write_capture(watched, launch, most_bytes, draft.text, &made);
    gt_capture_close(&made);
    watched->needed_bytes = made.needed_bytes;
    if (status != GRIDTUNE_OK ||
        rename(draft.text, gt_capture_path(gt_process.folder, index, slot).text) != 0) {
        unlink(draft.text);
        return status;
    }
    profile->captured_bytes += made.size - watched->capture_bytes[slot];
    watched->capture_bytes[slot] = made.size;
    row->has_capture[slot] = true;
    if (slot == GT_COSTLIEST_CAPTURE)
        return GRIDTUNE_OK;
    watched->has_zeros = made.zero_regions > 0;
    row->prefers_later |= slot == GT_FIRST_CAPTURE ? made.other_regions == 0 : watched->has_varied;
    row->is_narrowed |= made.is_narrowed;
    return GRIDTUNE_OK;
}

static gridtune_status await_stream(gt_watched *watched, const gt_launch *launch)
{
    return gt_capture_await(launch->stream, gt_check_queued_ms(&watched->check));
}

static gridtune_status timed_capture(gt_watched *watched, const gt_launch *launch,
                                     gt_capture_slot slot, double most_bytes)
{
    GT_TRY(await_stream(watched, launch));
    double began_ms = gt_now_ms();
    gridtune_status status = capture(watched, launch, slot, most_bytes);
    gt_process.profile->capturing_us += (uint64_t)(1000 * (gt_now_ms() - began_ms));
    return status;
}

/* NULL while there is time for captures. */
static const char *why_no_time(void)
{
    const gt_profile *profile = gt_process.profile;
    double ms = (double)profile->capturing_us / 1000, run_ms = gt_now_ms() - profile->began_ms;
    if (ms > profile->capture_budget_ms)
        return GT_BUDGET_RAN_OUT;
    return !profile->captures_all && ms > fmax(MOST_CAPTURING_MS, MOST_CAPTURING_SHARE * run_ms)
               ? "other captures have held this run up for long enough; run it again"
               : NULL;
}

static void capture_if_costliest(gt_watched *watched, const gt_launch *launch)
{
    const gt_seen_kernel *kernel = watched->kernel;
    gt_launch_sampler *sampler = &watched->check.sampler;
    uint64_t label = gt_launch_signature(launch, kernel->parameters, kernel->parameter_count);
    sampler->label = label;
    double ms = sampler->longest_ms;
    if (label != sampler->longest_label || ms < FAR_COSTLIER * sampler->shortest_ms ||
        ms < 2 * watched->costliest_ms || !watched->row->has_capture[GT_FIRST_CAPTURE] ||
        why_no_time())
        return;
    double most_bytes =
        fmin(FOR_A_CAPTURE * BYTES_IN_A_MS * gt_watched_ms(watched), room_left(watched));
    if (most_bytes < (double)watched->needed_bytes)
        return;
    watched->costliest_ms = ms;
    timed_capture(watched, launch, GT_COSTLIEST_CAPTURE, most_bytes);
}

/* Returns whether it is worth trying again. */
static bool try_capture(gt_watched *watched, const gt_launch *launch)
{
    gt_profile_row *row = watched->row;
    bool has_one = row->has_capture[GT_FIRST_CAPTURE];
    const char *no_time = why_no_time();
    if (no_time) {
        row->may_be_captured = true;
        gt_watched_set_reason(watched, has_one ? "" : no_time);
        return false;
    }
    /* A host that is far ahead has not seen any of the kernel's times yet. */
    gt_check_visit(&watched->check, gt_sampler_read);
    if (!has_one && watched->launches > 2 && row->evidence.original.count < 2 &&
        !row->graph_launches && row->hint.outlook == GT_NOTHING_TO_DO &&
        await_stream(watched, launch) == GRIDTUNE_OK)
        gt_check_visit(&watched->check, gt_sampler_read);
    double most_bytes = fmax(fmin(bytes_earned(watched), room_left(watched)), 0);
    /* Pointers seen since may have narrowed a pool. */
    bool may_fit = most_bytes >= (double)watched->needed_bytes ||
                   (!has_one && watched->needed_bytes > GT_POOL_BYTES && most_bytes > 0);
    if (!may_fit || (most_bytes == 0 && (has_one || row->hint.outlook == GT_TOO_CHEAP)))
        return true;
    gridtune_status status =
        timed_capture(watched, launch, has_one ? GT_LATER_CAPTURE : GT_FIRST_CAPTURE, most_bytes);
    row->may_be_captured = false;
    if (!has_one && status == GRIDTUNE_ERROR_TOO_LARGE)
        explain_size(watched);
    else if (!has_one)
        gt_watched_set_reason(watched, status == GRIDTUNE_OK ? "" : gridtune_last_error());
    return status == GRIDTUNE_OK || status == GRIDTUNE_ERROR_TOO_LARGE ||
           (status != GRIDTUNE_ERROR_ILLEGAL && ++watched->failures < MOST_FAILURES);
}

/* The launch in the middle of the run is the likeliest to be typical. */
static uint64_t next_attempt(const gt_watched *watched)
{
    const gt_profile_row *row = watched->row;
    uint64_t middle = gt_is_to_tune(row->hint.outlook) ? row->hint.launches / 2 : 0;
    uint64_t next = watched->launches * (row->has_capture[GT_LATER_CAPTURE] ? 4 : 2);
    return next < middle ? middle : next;
}

void gt_capture_if_due(gt_watched *watched, const gt_derived_entry *entry, const gt_launch *launch)
{
    if (!entry || !gt_run_tunes(gt_process.profile->mode))
        return;
    const gt_seen_kernel *kernel = watched->kernel;
    note_what_varies(watched, launch);
    if (watched->launches < LAUNCHES_WITH_LANDMARKS)
        gt_seen_pointers_add(&seen_pointers, launch->args, kernel->parameters,
                             kernel->parameter_count);
    bool wants_another = gt_derived_wants_another(entry);
    watched->row->wants_another_winner |= wants_another;
    if (wants_another)
        watched->row->served_tuned_at = entry->winner->record.winners->tuned_at;
    if (wants_another || !watched->launches)
        gt_derived_add_varying(entry, kernel->parameters, kernel->parameter_count,
                               &watched->row->facts.varying);
    if (watched->has_varied && needs_capture(watched, entry->winner))
        capture_if_costliest(watched, launch);
    if (++watched->launches >= watched->next_capture_at && needs_capture(watched, entry->winner))
        watched->next_capture_at = try_capture(watched, launch) ? next_attempt(watched) : NEVER;
}
