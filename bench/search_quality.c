/* Regret and cost of the search, replayed on recorded sweeps. */
#include "base/clock.h"
#include "base/names.h"
#include "cli/shared/recording.h"
#include "search_runs.h"

#include <math.h>
#include <string.h>

/* One a replay, so that a row can be over one file or over all. */
typedef struct run {
    cli_replay_result result;
    double cpu_ms;
} run;

static void print_row(const char *name, const run *runs, size_t count, double *regrets)
{
    double log_regret = 0, log_cost = 0, samples = 0, batches = 0, cpu_ms = 0, n = (double)count;
    for (size_t i = 0; i < count; i++) {
        regrets[i] = runs[i].result.regret;
        log_regret += log(runs[i].result.regret);
        log_cost += log(runs[i].result.cost);
        samples += (double)runs[i].result.samples;
        batches += (double)runs[i].result.batches;
        cpu_ms += runs[i].cpu_ms;
    }
    gt_summarize(regrets, count);
    printf("%-30s %7.4f %7.4f %7.4f %7.3f %8.0f %8.0f %8.2f\n", name, exp(log_regret / n),
           gt_quantile(regrets, count, 0.95), regrets[count - 1], exp(log_cost / n), samples / n,
           batches / n, cpu_ms / n);
}

static gridtune_status replay_file(const char *path, const search_runs *chosen, run *runs)
{
    cli_recording recording;
    GT_TRY(cli_recording_read(path, &recording));
    gridtune_status status = GRIDTUNE_OK;
    for (long long i = 0; i < chosen->seeds && status == GRIDTUNE_OK; i++) {
        cli_replay_options options = {.effort = chosen->effort,
                                      .seed = (uint64_t)(chosen->first_seed + i)};
        double start = gt_now_ms();
        status = cli_recording_replay(&recording, &options, &runs[i].result);
        runs[i].cpu_ms = gt_now_ms() - start;
    }
    cli_recording_free(&recording);
    return status;
}

static gridtune_status replay_files(const search_runs *chosen)
{
    size_t count = chosen->path_count;
    size_t seeds = (size_t)chosen->seeds;
    run *runs = calloc(count * seeds, sizeof *runs);
    double *regrets = calloc(count * seeds, sizeof *regrets);
    gridtune_status status = runs && regrets ? GRIDTUNE_OK : gt_no_memory();
    printf("Replayed at %s effort, %zu seeds a file\n%-30s %7s %7s %7s %7s %8s %8s %8s\n",
           gt_name_of(&gt_effort_names, chosen->effort), seeds, "recording", "regret", "p95",
           "worst", "cost", "samples", "batches", "host ms");
    for (size_t i = 0; i < count && status == GRIDTUNE_OK; i++) {
        status = replay_file(chosen->paths[i], chosen, runs + i * seeds);
        if (status == GRIDTUNE_OK)
            print_row(basename(chosen->paths[i]), runs + i * seeds, seeds, regrets);
    }
    if (status == GRIDTUNE_OK)
        print_row("all", runs, count * seeds, regrets);
    free(runs);
    free(regrets);
    return status;
}

int main(int argc, char **argv)
{
    return search_runs_main(
        argc, argv, "Replays each recording. Regret and cost are geometric means.",
        (search_runs){.effort = GRIDTUNE_EFFORT_DEFAULT, .seeds = 100}, replay_files);
}
