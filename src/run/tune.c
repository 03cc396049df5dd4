#include "run/tune.h"

#include "base/clock.h"
#include "base/text.h"
#include "compile/memory.h"
#include "run/job.h"
#include "store/derived.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The cheapest kernels are left alone: those that together could save less than LEAST_SHARE of the
 * time, or less than LEAST_SHARE_OF_TINY if none of them could save TINY_SHARE. */
#define LEAST_SHARE 0.01
#define LEAST_SHARE_OF_TINY 0.1
#define TINY_SHARE 0.002

/* A kernel waits while one that takes so many times as long is left to the next run. */
#define MUCH_COSTLIER 8.0

/* A kernel gets its share of the budget that is left, within these limits. */
#define LEAST_BUDGET_MS 2000.0
#define MOST_BUDGET_MS 20000.0

/* A close race costs a run, so it is settled only for a kernel with this share of the time. */
#define SHARE_FOR_A_RIVAL 0.05

/* Kernels that are made ready while one is timed. */
enum { AHEAD = 2 };

typedef struct queue {
    gt_groups *groups;
    const gt_run_tuning *tuning;
    gt_tune_job **jobs; /* for each group: NULL, or one that waits for its turn */
    double deadline_ms, total_ms;
} queue;

/* The best capture has rank 0. GT_CAPTURE_SLOTS if there is none of that rank. */
static gt_capture_slot slot_of(const gt_group *group, size_t rank)
{
    const gt_profile_row *total = &group->total;
    bool has_later = total->has_capture[GT_LATER_CAPTURE];
    if (!total->has_capture[GT_FIRST_CAPTURE] || rank > has_later)
        return GT_CAPTURE_SLOTS;
    return has_later && total->prefers_later ? 1 - rank : rank;
}

static void set_capture(gt_groups *groups, gt_group *group, const char *folder,
                        gt_capture_slot slot)
{
    group->capture = gt_must_format(&groups->heap, "%s",
                                    gt_capture_path(folder, group->captured_row, slot).text);
}

void gt_choose_captures(gt_groups *groups, const char *folder)
{
    for (gt_group *group = groups->items; group < groups->items + groups->count; group++) {
        if (group->capture || slot_of(group, 0) == GT_CAPTURE_SLOTS)
            continue;
        set_capture(groups, group, folder, slot_of(group, 0));
        if (gt_capture_file_update(group->capture, &group->total.facts) != GRIDTUNE_OK)
            group->capture = NULL;
    }
}

/* Ranks that share a GPU take turns. The lock is the name of a socket that nothing connects to, so
 * it needs no file and ends with its holder. Returns what to close, or -1 to go on without. */
static int lock_gpu(const gt_gpu_device *gpu, const gt_derivation *tune, double deadline_ms)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    gt_text text = gt_text_in(name.sun_path + 1, sizeof name.sun_path - 1);
    gt_text_add(&text, "gridtune-run-%u-", (unsigned)getuid());
    for (size_t i = 0; i < sizeof gpu->uuid; i++)
        gt_text_add(&text, "%02x", gpu->uuid[i]);
    int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (lock >= 0 && bind(lock, (const struct sockaddr *)&name, sizeof name) != 0 &&
           errno == EADDRINUSE && gt_now_ms() < deadline_ms && !tune->cancel(NULL))
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    return lock;
}

static bool needs_tuning(const gt_group *group, const gt_run_tuning *tuning)
{
    const gt_winner_record *winner = group->winner;
    return gt_needs_deriving(winner, tuning->each.effort, INFINITY) ||
           winner->tuned_at < tuning->retunes_before ||
           (group->total.wants_another_winner && !group->is_new &&
            winner->tuned_at == group->total.served_tuned_at);
}

static bool has_capture(const gt_group *group)
{
    return group->total.has_capture[GT_FIRST_CAPTURE];
}

/* A run that has a hint captures the launch in its middle, or whole allocations. A noisy
 * search is retried too, unless the run before had already left the kernel to be tuned. */
static gt_outlook outlook_after(const gt_group *group, gridtune_status status)
{
    if (status == GT_TOO_NOISY ||
        (status == GRIDTUNE_ERROR_UNINFORMATIVE && group->total.launches != 1))
        return gt_is_to_tune(group->total.hint.outlook) ? GT_GIVEN_UP : GT_TO_TUNE;
    if (status == GRIDTUNE_ERROR_DEVICE_FAULT && group->total.is_narrowed)
        return GT_TO_TUNE_WHOLE;
    return status == GRIDTUNE_ERROR_COMPILE ? GT_TO_TUNE : GT_GIVEN_UP;
}

/* The library's own words for this are about declarations, which nobody has made here. */
static const char *reason_for(gridtune_status status)
{
    if (status == GRIDTUNE_ERROR_UNDECLARED)
        return "its output differs from one run to the next, so a variant cannot be checked";
    return status == GRIDTUNE_ERROR_UNINFORMATIVE
               ? "the captured launch changes no memory or leaves only zeros, so a variant cannot "
                 "be checked"
               : gridtune_last_error();
}

/* The cache may have kept an earlier winner, or there may be no cache. */
static void take_winner(gt_groups *groups, gt_group *group, gt_contents *found)
{
    const gt_winner_record *winner = found->winners;
    if (gt_group_reread(groups, group) == GRIDTUNE_OK && group->winner &&
        group->winner->tune_ms != winner->tune_ms)
        return;
    gt_contents earlier = group->stored;
    group->stored = *found;
    *found = earlier;
    group->winner = winner;
    group->is_new = true;
}

static gt_tune_job *start_job(const queue *all, const gt_group *group, gt_capture_slot slot)
{
    const gt_profile_row *total = &group->total;
    gt_derivation tune = all->tuning->each;
    gt_device device = {
        .ordinal = GT_NO_ORDINAL, .gpu = total->device, .model = group->device->model};
    gt_run_path path = gt_capture_path(all->tuning->folder, group->captured_row, slot);
    double ms = gt_group_original_ms(group);
    tune.device = &device;
    tune.path = path.text;
    tune.is_mostly_in_graphs = 2 * total->graph_launches > total->launches;
    tune.launches = total->launches;
    tune.launch_ms = ms / (double)total->launches;
    tune.earlier_winner = slot == GT_COSTLIEST_CAPTURE ? group->winner->config : NULL;
    /* A rival that was found on the typical launch says nothing of the costliest. */
    if (ms < SHARE_FOR_A_RIVAL * all->total_ms || total->has_capture[GT_COSTLIEST_CAPTURE])
        tune.rival = NULL;
    return gt_job_start(&tune, &total->facts, all->deadline_ms);
}

static void note_failure(gt_groups *groups, gt_group *group, gridtune_status status)
{
    group->outlook = outlook_after(group, status);
    group->reason = group->outlook == GT_TO_TUNE_WHOLE
                        ? "it uses more memory than was captured"
                        : gt_must_format(&groups->heap, "%s", reason_for(status));
}

/* With a status of GRIDTUNE_OK, the group has any winner that was found. */
static gridtune_status tune_on(queue *all, gt_group *group, gt_capture_slot slot, double budget_ms)
{
    gt_tune_job **started = &all->jobs[group - all->groups->items];
    gt_contents found = {0};
    gridtune_status status =
        gt_job_finish(*started ? *started : start_job(all, group, slot), budget_ms, &found);
    *started = NULL;
    if (found.winner_count) {
        set_capture(all->groups, group, all->tuning->folder, slot);
        group->reason = NULL;
        group->outlook = GT_NOTHING_TO_DO;
        take_winner(all->groups, group, &found);
    }
    gt_contents_free(&found);
    return status;
}

static void tune_group(queue *all, gt_group *group, double budget_ms)
{
    const gt_run_tuning *tuning = all->tuning;
    tuning->announce(tuning->each.user, &all->groups->heap, group);
    gridtune_status status = tune_on(all, group, slot_of(group, 0), budget_ms);
    if (status != GRIDTUNE_OK)
        note_failure(all->groups, group, status);
    if (status != GRIDTUNE_OK && status != GRIDTUNE_ERROR_ILLEGAL &&
        slot_of(group, 1) != GT_CAPTURE_SLOTS && !tuning->each.cancel(NULL) &&
        (status = tune_on(all, group, slot_of(group, 1), budget_ms)) != GRIDTUNE_OK)
        note_failure(all->groups, group, status);
    if (group->is_new && gt_group_has_variant(group) &&
        group->total.has_capture[GT_COSTLIEST_CAPTURE] && !tuning->each.cancel(NULL))
        tune_on(all, group, GT_COSTLIEST_CAPTURE, budget_ms);
    tuning->announce(tuning->each.user, &all->groups->heap, NULL);
}

static const char *why_stop(const gt_run_tuning *tuning, double deadline_ms)
{
    if (tuning->each.cancel(NULL))
        return "tuning was interrupted";
    return gt_now_ms() >= deadline_ms ? GT_BUDGET_RAN_OUT : NULL;
}

/* The most that a variant could save. Even an empty kernel times at about twice GT_LAUNCH_MS, and
 * of that a variant saves only what overlapping the launches does. */
static double most_saving_ms(const gt_group *group)
{
    double launches = (double)group->total.launches, ms = gt_group_original_ms(group);
    return fmax(ms - 2 * GT_LAUNCH_MS * launches, fmin(ms, GT_OVERLAP_MS * launches));
}

/* Of this group and the cheaper ones. */
static double time_from(const gt_groups *groups, const gt_group *first, bool only_captured)
{
    double ms = 0;
    for (const gt_group *group = first; group < groups->items + groups->count; group++)
        ms += !only_captured || has_capture(group) ? most_saving_ms(group) : 0;
    return ms;
}

/* `rest_ms` is of this group and the cheaper ones. Launches in graphs are not timed. */
static bool is_too_cheap(const gt_group *group, double rest_ms, double total_ms)
{
    return gt_group_original_ms(group) > 0 && !group->total.graph_launches &&
           rest_ms <
               (most_saving_ms(group) < TINY_SHARE * total_ms ? LEAST_SHARE_OF_TINY : LEAST_SHARE) *
                   total_ms;
}

static gt_outlook outlook_of(const gt_group *group, const gt_run_tuning *tuning, bool is_cheap)
{
    const gt_profile_row *total = &group->total;
    bool can_be_captured = has_capture(group) || total->may_be_captured || !total->reason[0];
    if (group->outlook != GT_NOTHING_TO_DO)
        return group->outlook;
    if (total->fingerprint && can_be_captured && needs_tuning(group, tuning)) {
        if (is_cheap)
            return GT_TOO_CHEAP;
        gt_outlook earlier = total->hint.outlook;
        return earlier == GT_GIVEN_UP || earlier == GT_TO_TUNE_WHOLE ? earlier : GT_TO_TUNE;
    }
    bool has_pairs = total->launches - total->graph_launches >= 2 * (uint64_t)GT_LEAST_PAIRS;
    return gt_group_has_variant(group) && group->is_new && has_pairs ? GT_TO_CONFIRM
                                                                     : GT_NOTHING_TO_DO;
}

/* Of the costliest group before this one that is left to the next run for the first time. */
static double most_left_ms(const gt_groups *groups, const gt_group *end,
                           const gt_run_tuning *tuning)
{
    for (const gt_group *group = groups->items; group < end; group++)
        if (!group->is_new && !gt_is_to_tune(group->total.hint.outlook) &&
            gt_is_to_tune(outlook_of(group, tuning, false)))
            return most_saving_ms(group);
    return 0;
}

static bool is_due(const queue *all, const gt_group *group)
{
    return has_capture(group) && needs_tuning(group, all->tuning) &&
           !is_too_cheap(group, time_from(all->groups, group, false), all->total_ms);
}

/* Only while this process has the GPU's lock, since a worker that starts disturbs others' timings.
 */
static void start_ahead(queue *all, const gt_group *next)
{
    const gt_groups *groups = all->groups;
    size_t started = 0;
    for (size_t i = (size_t)(next - groups->items); i < groups->count && started <= AHEAD; i++) {
        const gt_group *group = &groups->items[i];
        if (!all->jobs[i] && is_due(all, group))
            all->jobs[i] = start_job(all, group, slot_of(group, 0));
        started += all->jobs[i] != NULL;
    }
}

static void take_turn(queue *all, gt_group *group)
{
    gt_groups *groups = all->groups;
    const gt_run_tuning *tuning = all->tuning;
    double ms = most_saving_ms(group), rest_ms = time_from(groups, group, true);
    if (ms > 0 && MUCH_COSTLIER * ms < most_left_ms(groups, group, tuning)) {
        group->reason = "waits for costlier kernels; run it again";
        return;
    }
    int lock = lock_gpu(&group->total.device, &tuning->each, all->deadline_ms);
    if (gt_group_reread(groups, group) != GRIDTUNE_OK) {
        group->reason = gt_must_format(&groups->heap, "%s", gridtune_last_error());
    } else if (needs_tuning(group, tuning) &&
               !(group->reason = why_stop(tuning, all->deadline_ms))) {
        double left_ms = fmax(all->deadline_ms - gt_now_ms(), 1);
        double share_ms = ms > 0 ? left_ms * ms / rest_ms : left_ms;
        start_ahead(all, group);
        share_ms = fmin(fmax(share_ms, LEAST_BUDGET_MS), MOST_BUDGET_MS);
        tune_group(all, group, tuning->most_each_ms > 0 ? tuning->most_each_ms : share_ms);
    }
    if (lock >= 0)
        close(lock);
}

void gt_tune_groups(gt_groups *groups, const gt_run_tuning *tuning)
{
    double budget_ms = tuning->each.budget_ms;
    queue all = {groups, tuning, gt_must_array(&groups->heap, groups->count, sizeof(gt_tune_job *)),
                 budget_ms > 0 ? gt_now_ms() + budget_ms : INFINITY,
                 time_from(groups, groups->items, false)};
    for (size_t i = 0; i < groups->count; i++) {
        if (is_due(&all, &groups->items[i]))
            take_turn(&all, &groups->items[i]);
        gt_job_abandon(all.jobs[i]);
    }
}

void gt_look_ahead(gt_groups *groups, const gt_run_tuning *tuning)
{
    double total_ms = time_from(groups, groups->items, false), rest_ms = total_ms;
    for (gt_group *group = groups->items; group < groups->items + groups->count; group++) {
        group->outlook = outlook_of(group, tuning, is_too_cheap(group, rest_ms, total_ms));
        if (group->outlook == GT_TOO_CHEAP)
            group->reason = "takes too little time to be worth tuning";
        rest_ms -= most_saving_ms(group);
    }
}
