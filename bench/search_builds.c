/* How many builds the search compiles, replayed on recorded sweeps. A round compiles as many builds
 * as run side by side, so the rounds stand for the wall time. */
#include "base/names.h"
#include "cli/shared/recording.h"
#include "search_runs.h"

#include <math.h>
#include <string.h>

#define NEAR_BEST 1.02
#define COMPILE_MS 1000.0

typedef struct tally {
    double builds, rounds;
} tally;

typedef struct watcher {
    const cli_recording *recording;
    gt_search_builds builds;
    bool *compiled;
    tally spent;
    tally until_near; /* zeros until a candidate near the best has been sampled */
} watcher;

static void watch_batch(void *user, gt_search_batch batch, const double *times)
{
    watcher *watch = user;
    const cli_recorded_candidate *candidates = watch->recording->candidates;
    double fresh = 0, fastest = INFINITY;
    for (size_t i = 0; i < batch.count; i++) {
        uint32_t build = watch->builds.of[batch.candidates[i]];
        fresh += !watch->compiled[build];
        watch->compiled[build] = true;
        if (!isnan(times[i]))
            fastest = fmin(fastest, candidates[batch.candidates[i]].true_time);
    }
    watch->spent.builds += fresh;
    watch->spent.rounds += ceil(fresh / watch->builds.parallel);
    if (watch->until_near.builds == 0 &&
        fastest <= NEAR_BEST * candidates[watch->recording->best].true_time)
        watch->until_near = watch->spent;
}

static gridtune_status print_row(const cli_recording *recording, gt_search_builds builds,
                                 const search_runs *chosen, bool *compiled)
{
    tally spent = {0}, until_near = {0};
    double log_regret = 0, near = 0, runs = chosen->seeds;
    for (uint64_t i = 0; i < chosen->seeds; i++) {
        watcher watch = {recording, builds, .compiled = compiled};
        memset(compiled, 0, builds.count * sizeof *compiled);
        cli_replay_options options = {chosen->effort, chosen->first_seed + i, .builds = builds,
                                      .observe = watch_batch, .user = &watch};
        cli_replay_result result;
        GT_TRY(cli_recording_replay(recording, &options, &result));
        log_regret += log(result.regret);
        near += watch.until_near.builds > 0;
        spent.builds += watch.spent.builds;
        spent.rounds += watch.spent.rounds;
        until_near.builds += watch.until_near.builds;
        until_near.rounds += watch.until_near.rounds;
    }
    printf("%8u %5u %7s %7.4f %8.0f %7.1f %8.0f%% %8.0f %7.1f\n", builds.count, builds.parallel,
           builds.cost > 0 ? "yes" : "no", exp(log_regret / runs), spent.builds / runs,
           spent.rounds / runs, 100 * near / runs, until_near.builds / near,
           until_near.rounds / near);
    return GRIDTUNE_OK;
}

static bool differ_in_block_alone(const cli_recording *recording, uint32_t a, uint32_t b)
{
    const uint16_t *rows = recording->coordinates;
    size_t width = recording->axis_count;
    for (size_t axis = 0; axis < width; axis++)
        if (rows[a * width + axis] != rows[b * width + axis] &&
            !strstr(recording->axes[axis].name, "block_size_"))
            return false;
    return true;
}

/* Returns how many builds there are. */
static uint32_t assign_builds(const cli_recording *recording, bool shapes_share, uint32_t *of)
{
    uint32_t count = 0;
    for (uint32_t c = 0; c < recording->candidate_count; c++) {
        uint32_t first = shapes_share ? 0 : c;
        while (!differ_in_block_alone(recording, first, c))
            first++;
        of[c] = first == c ? count++ : of[first];
    }
    return count;
}

static gridtune_status print_rows(const cli_recording *recording, const search_runs *chosen,
                                  uint32_t *of, bool *compiled)
{
    for (int shapes_share = 1; shapes_share >= 0; shapes_share--) {
        uint32_t count = assign_builds(recording, shapes_share, of);
        const gt_search_builds cases[] = {
            {of, count, 0, 16}, {of, count, COMPILE_MS, 16}, {of, count, COMPILE_MS, 2}};
        for (size_t i = 0; i < GT_COUNT(cases); i++)
            GT_TRY(print_row(recording, cases[i], chosen, compiled));
    }
    return GRIDTUNE_OK;
}

static gridtune_status replay_file(const char *path, const search_runs *chosen)
{
    cli_recording recording;
    GT_TRY(cli_recording_read(path, &recording));
    printf("%s, replayed\n%8s %5s %7s %7s %8s %7s %9s %8s %7s\n", path, "builds", "cores",
           "counted", "regret", "compiled", "rounds", "within 2%", "compiled", "rounds");
    uint32_t *of = calloc(recording.candidate_count, sizeof *of);
    bool *compiled = calloc(recording.candidate_count, sizeof *compiled);
    gridtune_status status =
        of && compiled ? print_rows(&recording, chosen, of, compiled) : gt_no_memory();
    free(of);
    free(compiled);
    cli_recording_free(&recording);
    return status;
}

static gridtune_status replay_files(const search_runs *chosen)
{
    for (size_t i = 0; i < chosen->path_count; i++)
        GT_TRY(replay_file(chosen->paths[i], chosen));
    return GRIDTUNE_OK;
}

int main(int argc, char **argv)
{
    return search_runs_main(
        argc, argv,
        "Counts compiles: first with a build that all block sizes share, then with one for each\n"
        "candidate. The last two columns count until a candidate within 2% of the best is sampled.",
        (search_runs){.effort = GRIDTUNE_EFFORT_DEFAULT, .seeds = 30}, replay_files);
}
