/* Stands in for a GPU: answers the search from a recording, and scores what it finds. */
#include "cli/shared/recording.h"

#include "base/error.h"
#include "base/random.h"

#include <math.h>

typedef struct player {
    const cli_recording *recording;
    gt_search *search;
    uint64_t random;
    bool *visited;
    double *times; /* of the current batch */
    cli_replay_result result;
} player;

static double launch(player *play, uint32_t candidate)
{
    const cli_recorded_candidate *recorded = &play->recording->candidates[candidate];
    play->result.visited += !play->visited[candidate];
    play->visited[candidate] = true;
    if (recorded->time_count == 0) {
        gt_search_reject(play->search, candidate);
        return NAN;
    }
    double time = recorded->times[gt_random_below(&play->random, (uint32_t)recorded->time_count)];
    gt_search_tell(play->search, candidate, time);
    play->result.samples++;
    play->result.spent_ms += time;
    return time;
}

static gridtune_status run_search(player *play, const cli_replay_options *options)
{
    for (gt_search_batch batch; (batch = gt_search_ask(play->search)).count;) {
        double *times = realloc(play->times, batch.count * sizeof *times);
        if (!times)
            return gt_no_memory();
        play->times = times;
        for (size_t i = 0; i < batch.count; i++)
            times[i] = launch(play, batch.candidates[i]);
        play->result.batches++;
        if (options->observe)
            options->observe(options->user, batch, times);
    }
    const cli_recording *recording = play->recording;
    play->result.verdict = gt_search_verdict(play->search);
    play->result.regret = recording->candidates[play->result.verdict.winner].true_time /
                          recording->candidates[recording->best].true_time;
    play->result.cost = play->result.spent_ms / recording->pass_time;
    return GRIDTUNE_OK;
}

gridtune_status cli_recording_replay(const cli_recording *recording,
                                     const cli_replay_options *options, cli_replay_result *result)
{
    gt_search_problem problem = {
        .axes = recording->axes,
        .axis_count = recording->axis_count,
        .coordinates = recording->coordinates,
        .candidate_count = recording->candidate_count,
        .baseline = GT_NO_CANDIDATE,
        .seeds = options->seeds,
        .seed_count = options->seed_count,
        .builds = options->builds,
        .effort = options->effort,
        .seed = options->seed,
    };
    /* The draws must not follow the search's own random numbers. */
    player play = {.recording = recording, .random = ~options->seed};
    play.visited = calloc(recording->candidate_count, sizeof *play.visited);
    gridtune_status status =
        play.visited ? gt_search_create(&problem, &play.search) : gt_no_memory();
    if (status == GRIDTUNE_OK)
        status = run_search(&play, options);
    *result = play.result;
    gt_search_destroy(play.search);
    free(play.visited);
    free(play.times);
    return status;
}
