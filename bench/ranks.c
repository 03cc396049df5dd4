/* Simulates tuning on 1 to 1,024 ranks over recorded sweeps. As in gridtune_mpi.h, a batch is dealt
 * round-robin and lasts as long as its busiest rank, and the first rank runs the final alone. */
#include "base/names.h"
#include "cli/shared/recording.h"
#include "search_runs.h"

#include <math.h>
#include <string.h>

static const size_t team_sizes[] = {1, 2, 4, 8, 16, 64, 256, 1024};
#define TEAMS GT_COUNT(team_sizes)

/* Where 8 ranks are in team_sizes. */
#define EIGHT 3

static double busiest_rank_ms(const double *times, size_t count, size_t ranks)
{
    double busiest = 0;
    for (size_t rank = 0; rank < ranks && rank < count; rank++) {
        double sum = 0;
        for (size_t i = rank; i < count; i += ranks)
            sum += isnan(times[i]) ? 0 : times[i];
        busiest = fmax(busiest, sum);
    }
    return busiest;
}

static void add_batch(void *user, gt_search_batch batch, const double *times)
{
    double *elapsed_ms = user;
    for (size_t team = 0; team < TEAMS; team++)
        elapsed_ms[team] +=
            busiest_rank_ms(times, batch.count, batch.racing ? 1 : team_sizes[team]);
}

/* `log_ms` is a sum over `count` runs. */
static void print_row(const char *name, const double *log_ms, double count)
{
    printf("%-28s", name);
    for (size_t team = 0; team < TEAMS; team++)
        printf(" %9.3f", exp(log_ms[team] / count));
    printf(" %8.2fx\n", exp((log_ms[0] - log_ms[EIGHT]) / count));
}

static gridtune_status simulate_file(const char *path, const search_runs *chosen,
                                     double *all_log_ms)
{
    cli_recording recording;
    GT_TRY(cli_recording_read(path, &recording));
    double log_ms[TEAMS] = {0};
    gridtune_status status = GRIDTUNE_OK;
    for (long long seed = 0; seed < chosen->seeds && status == GRIDTUNE_OK; seed++) {
        double elapsed_ms[TEAMS] = {0};
        cli_replay_options options = {.effort = chosen->effort,
                                      .seed = (uint64_t)(chosen->first_seed + seed),
                                      .observe = add_batch,
                                      .user = elapsed_ms};
        cli_replay_result result;
        status = cli_recording_replay(&recording, &options, &result);
        for (size_t team = 0; team < TEAMS; team++) {
            log_ms[team] += log(elapsed_ms[team]);
            all_log_ms[team] += log(elapsed_ms[team]);
        }
    }
    if (status == GRIDTUNE_OK)
        print_row(basename(path), log_ms, (double)chosen->seeds);
    cli_recording_free(&recording);
    return status;
}

static gridtune_status simulate(const search_runs *chosen)
{
    printf("SIMULATED from recorded sweeps: ms of kernel time on the critical path, at %s effort,\n"
           "without the exchanges between ranks. Geometric means over %u seeds.\n%-28s",
           gt_name_of(&gt_effort_names, chosen->effort), chosen->seeds, "ranks");
    for (size_t team = 0; team < TEAMS; team++)
        printf(" %9zu", team_sizes[team]);
    printf(" %9s\n", "8 vs 1");

    double log_ms[TEAMS] = {0};
    for (size_t i = 0; i < chosen->path_count; i++)
        GT_TRY(simulate_file(chosen->paths[i], chosen, log_ms));
    print_row("all", log_ms, (double)chosen->path_count * (double)chosen->seeds);
    return GRIDTUNE_OK;
}

int main(int argc, char **argv)
{
    return search_runs_main(
        argc, argv, "Simulates the critical path of a tune on 1 to 1,024 ranks.",
        (search_runs){.effort = GRIDTUNE_EFFORT_EXHAUSTIVE, .seeds = 20}, simulate);
}
