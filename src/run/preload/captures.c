#include "run/preload/captures.h"

#include "capture/launch.h"
#include "derive/tune.h"
#include "run/preload/process.h"

#include <unistd.h>

#define NEVER UINT64_MAX

/* Once half of the room is used, the rest is for kernels that have this share of the GPU time. */
#define LEAST_SHARE 0.02

/* Zeros among other data may be a warm-up, but are more often an output. So that is worth another
 * capture only while it is cheap, and more than one only if it is very cheap. */
#define CHEAP_BYTES ((uint64_t)512 << 20)
#define VERY_CHEAP_BYTES ((uint64_t)64 << 20)

/* Attempts are at a row's launches 1, 2, 8, 32, 128 and 512. */
enum { MAX_ATTEMPTS = 6, ATTEMPT_SPACING = 4 };

static void note_what_varies(gt_watched *watched, const gt_launch *launch)
{
    const gt_seen_kernel *kernel = watched->kernel;
    gt_launch_facts *facts = &watched->row->facts;
    facts->varying.grid |= memcmp(facts->grid, launch->grid, sizeof facts->grid) != 0 ||
                           facts->shared_bytes != launch->shared_bytes;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const gt_code_parameter *parameter = &kernel->parameters[i];
        const char *now = launch->args[i];
        char *first = watched->first_arguments + parameter->offset;
        if (watched->launches == 0)
            memcpy(first, now, parameter->size);
        else if (memcmp(first, now, parameter->size) != 0)
            for (size_t at = 0; at < parameter->size; at++)
                if (first[at] != now[at])
                    gt_varying_add(&facts->varying, parameter->offset + at, 1);
    }
}

/* The parent has no limit of time that a search would meet again. */
static bool needs_capture(const gt_watched *watched, const gt_derived_winner *winner)
{
    return watched->row->wants_another_winner || gt_process.profile->captures_all ||
           gt_needs_deriving(winner ? winner->record.winners : NULL, gt_process.profile->effort,
                             INFINITY);
}

static uint64_t room_for(const gt_watched *watched, const gt_code *code)
{
    const gt_profile *profile = gt_process.profile;
    uint64_t limit = profile->capture_limit, used = profile->captured_bytes;
    if (gt_watched_share(watched) < LEAST_SHARE && used > 0)
        limit /= 2;
    return limit > used + code->image.size ? limit - used - code->image.size : 0;
}

static gridtune_status write_capture(const gt_watched *watched, const gt_launch *launch,
                                     const char *path, gt_capture *capture)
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
    gridtune_status status = gt_code_read(&heap, kernel->original->image, symbol,
                                          10 * device->major + device->minor, &code);
    if (status == GRIDTUNE_OK)
        status = gt_derivable_of(&heap, &code, symbol, &derivable);
    if (status != GRIDTUNE_OK)
        status = GRIDTUNE_ERROR_ILLEGAL;
    uint64_t room = status == GRIDTUNE_OK ? room_for(watched, &code) : 0;
    if (status == GRIDTUNE_OK && !room)
        status = gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "there is no room for more captures");
    if (status == GRIDTUNE_OK)
        status = gt_capture_file_create(capture, path, &facts, symbol, code.image);
    if (status == GRIDTUNE_OK)
        status = gt_capture_launch(capture, kernel->handle, &code, &derivable, launch, room);
    gt_heap_free(&heap);
    return status;
}

/* Returns whether a later launch may give a better capture. */
static bool capture(gt_watched *watched, const gt_launch *launch)
{
    gt_profile *profile = gt_process.profile;
    gt_profile_row *row = watched->row;
    gt_capture_slot slot = row->has_capture[GT_FIRST_CAPTURE] ? GT_LATER_CAPTURE : GT_FIRST_CAPTURE;
    gt_run_path path = gt_capture_path(gt_process.folder, (size_t)(row - profile->rows), slot);
    row->has_capture[slot] = false;
    unlink(path.text);
    profile->captured_bytes -= watched->capture_bytes[slot];

    gt_capture made = {.file = -1};
    gridtune_status status = write_capture(watched, launch, path.text, &made);
    gt_capture_close(&made);
    profile->captured_bytes += watched->capture_bytes[slot] = status == GRIDTUNE_OK ? made.size : 0;
    if (slot == GT_FIRST_CAPTURE)
        gt_watched_set_reason(watched, status == GRIDTUNE_OK ? "" : gridtune_last_error());
    if (status != GRIDTUNE_OK) {
        unlink(path.text);
        return status != GRIDTUNE_ERROR_ILLEGAL;
    }
    if (slot == GT_FIRST_CAPTURE)
        row->first_is_all_zero = made.other_regions == 0;
    row->has_capture[slot] = true;
    return made.zero_regions > 0 &&
           made.size <= (slot == GT_FIRST_CAPTURE ? CHEAP_BYTES : VERY_CHEAP_BYTES);
}

void gt_capture_if_due(gt_watched *watched, const gt_derived_entry *entry, const gt_launch *launch)
{
    if (!entry || !gt_run_tunes(gt_process.profile->mode))
        return;
    note_what_varies(watched, launch);
    bool wants_another = gt_derived_wants_another(entry);
    watched->row->wants_another_winner |= wants_another;
    if (wants_another)
        watched->row->served_tuned_at = entry->winner->record.winners->tuned_at;
    if (wants_another || !watched->launches)
        gt_derived_add_varying(entry, watched->kernel->parameters, watched->kernel->parameter_count,
                               &watched->row->facts.varying);
    if (++watched->launches < watched->next_capture_at || !needs_capture(watched, entry->winner))
        return;
    bool tries_again = capture(watched, launch) && ++watched->attempts < MAX_ATTEMPTS;
    uint64_t next =
        watched->attempts == 1 ? watched->launches + 1 : watched->launches * ATTEMPT_SPACING;
    watched->next_capture_at = tries_again ? next : NEVER;
}
