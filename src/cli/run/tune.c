#include "cli/run/tune.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/shared/cli.h"
#include "compile/memory.h"
#include "store/derived.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The cheapest kernels, which together have less than this share of the time, are left alone. */
#define LEAST_SHARE 0.01

/* Less would not pay for choosing the variant at each launch, unless that launch overlaps. */
#define LEAST_SAVING_MS 0.001

/* A kernel gets its share of the budget that is left, within these limits. */
#define LEAST_BUDGET_MS 2000.0
#define MOST_BUDGET_MS 20000.0

static const char *path_of(cli_shapes *shapes, const cli_shape *shape, const char *folder,
                           size_t rank)
{
    const gt_profile_row *total = &shape->total;
    bool has_later = total->has_capture[GT_LATER_CAPTURE];
    if (!total->has_capture[GT_FIRST_CAPTURE] || rank > has_later)
        return NULL;
    gt_capture_slot slot = has_later && total->first_is_all_zero ? 1 - rank : rank;
    gt_run_path path = gt_capture_path(folder, shape->captured_row, slot);
    return gt_capture_file_update(path.text, &total->facts) == GRIDTUNE_OK
               ? gt_must_format(&shapes->heap, "%s", path.text)
               : NULL;
}

void cli_choose_captures(cli_shapes *shapes, const char *folder)
{
    for (cli_shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++)
        shape->capture = path_of(shapes, shape, folder, 0);
}

/* Ranks that share a GPU take turns. The lock is the name of a socket that nothing connects to, so
 * it needs no file and ends with its holder. Returns what to close, or -1 to go on without. */
static int lock_gpu(const gt_gpu_device *gpu, const cli_capture_tune *tune, double deadline_ms)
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

static bool needs_tuning(const cli_shape *shape, const cli_run_tuning *tuning)
{
    const gt_winner_record *winner = shape->winner;
    return shape->capture &&
           (!winner || winner->state != GT_FINAL || winner->tuned_at < tuning->retunes_before ||
            (shape->total.has_other_constants && winner->tuned_at == shape->total.served_tuned_at));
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

static bool saves_too_little(const cli_shape *shape)
{
    bool is_mostly_in_graphs = 2 * shape->total.graph_launches > shape->total.launches;
    double saving_ms = shape->winner->baseline_ms - shape->winner->time_ms;
    return (!shape->conditions.overlaps || is_mostly_in_graphs) &&
           saving_ms - cli_shape_overlap_ms(shape) < LEAST_SAVING_MS;
}

/* The cache may have kept an earlier winner, or there may be no cache. */
static void take_winner(cli_shapes *shapes, cli_shape *shape, gt_contents *found)
{
    const gt_winner_record *winner = found->winners;
    if (cli_shape_reread(shapes, shape) == GRIDTUNE_OK && shape->winner &&
        shape->winner->tune_ms != winner->tune_ms)
        return;
    gt_contents earlier = shape->stored;
    shape->stored = *found;
    *found = earlier;
    shape->winner = gt_conditions_read(&shapes->heap, winner->code[GT_GENERAL].contract,
                                       &shape->conditions) == GRIDTUNE_OK
                        ? winner
                        : NULL;
    shape->is_new = true;
    if (cli_shape_has_variant(shape) && saves_too_little(shape) &&
        gt_store_withdraw_derived(&shapes->tuner->store, winner,
                                  "the best variant saves under 1 us a launch") == GRIDTUNE_OK)
        cli_shape_reread(shapes, shape);
}

static void tune_shape(cli_shapes *shapes, cli_shape *shape, const cli_run_tuning *tuning,
                       double budget_ms)
{
    cli_capture_tune tune = tuning->each;
    tune.uuid = shape->total.device.uuid;
    tune.budget_ms = budget_ms;
    tune.launches = shape->total.launches;
    *tune.progress = cli_progress_start(stderr, cli_short_name(&shapes->heap, shape->name));
    if (!tune.progress->terminal)
        cli_say("tuning %s", tune.progress->label);
    gt_contents found = {0};
    for (size_t rank = 0; !found.winner_count && (rank == 0 || !tune.cancel(NULL)) &&
                          (tune.path = path_of(shapes, shape, tuning->folder, rank));
         rank++) {
        gridtune_status status = cli_tune_capture(&tune, &found);
        if (status != GRIDTUNE_OK)
            shape->reason = gt_must_format(&shapes->heap, "%s", reason_for(status));
    }
    if (found.winner_count) {
        shape->capture = tune.path;
        shape->reason = NULL;
        take_winner(shapes, shape, &found);
    }
    gt_contents_free(&found);
}

static const char *why_stop(const cli_run_tuning *tuning, double deadline_ms)
{
    if (tuning->each.cancel(NULL))
        return "tuning was interrupted";
    return gt_now_ms() >= deadline_ms ? "the budget ran out; run it again, or raise --budget"
                                      : NULL;
}

/* Of this shape and the cheaper ones. */
static double time_from(const cli_shapes *shapes, const cli_shape *first, bool only_captured)
{
    double ms = 0;
    for (const cli_shape *shape = first; shape < shapes->items + shapes->count; shape++)
        ms += !only_captured || shape->capture ? cli_shape_original_ms(shape) : 0;
    return ms;
}

void cli_tune_shapes(cli_shapes *shapes, const cli_run_tuning *tuning)
{
    double budget_ms = tuning->each.budget_ms;
    double deadline_ms = budget_ms > 0 ? gt_now_ms() + budget_ms : INFINITY;
    double total_ms = time_from(shapes, shapes->items, false);
    for (cli_shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++) {
        if (!needs_tuning(shape, tuning))
            continue;
        double ms = cli_shape_original_ms(shape), rest_ms = time_from(shapes, shape, true);
        if (ms > 0 && !shape->total.graph_launches && rest_ms < LEAST_SHARE * total_ms) {
            shape->reason = "takes too little time to be worth tuning";
            continue;
        }
        int lock = lock_gpu(&shape->total.device, &tuning->each, deadline_ms);
        if (cli_shape_reread(shapes, shape) != GRIDTUNE_OK) {
            shape->reason = gt_must_format(&shapes->heap, "%s", gridtune_last_error());
        } else if (needs_tuning(shape, tuning) &&
                   !(shape->reason = why_stop(tuning, deadline_ms))) {
            double left_ms = fmax(deadline_ms - gt_now_ms(), 1);
            double share_ms = ms > 0 ? left_ms * ms / rest_ms : left_ms;
            tune_shape(shapes, shape, tuning,
                       fmin(left_ms, fmin(fmax(share_ms, LEAST_BUDGET_MS), MOST_BUDGET_MS)));
        }
        if (lock >= 0)
            close(lock);
    }
}
