#include "cli/sweep/suite_sweep.h"

#include "cli/shared/interrupt.h"
#include "cli/shared/tuning.h"

#include <stdlib.h>
#include <string.h>

enum { CONTENDER_SAMPLES = 31 };

cli_size cli_suite_size(const suite_kernel *kernel, suite_size size)
{
    return (cli_size){kernel->sides, {size.x, size.y, 1}};
}

static gridtune_status tune(cli_job *job, const gridtune_call *call, cli_progress *progress)
{
    char size[CLI_SIZE_TEXT], label[2 * CLI_SIZE_TEXT];
    snprintf(label, sizeof label, "%s %s", job->kernel->name, cli_size_to_text(&job->size, size));
    return cli_tune(job->handle, call, label, progress, &job->result);
}

static gridtune_status find_served(cli_job *job, const gridtune_call *call)
{
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    GT_TRY(gridtune_lookup(job->handle, call, &plan));
    for (size_t i = 0; i < CLI_CONTENDERS; i++)
        job->timings[i] = (gridtune_timing)GRIDTUNE_TIMING_INIT;
    job->timings[CLI_WINNER].config = *plan.config;
    job->origin = plan.origin;
    job->served = true;
    return GRIDTUNE_OK;
}

/* Measures every candidate. The samples lie in the same allocation, which the caller frees. */
static gridtune_status measure_all(gridtune_kernel *handle, const gridtune_call *call,
                                   unsigned samples, gridtune_timing **timings, size_t *count)
{
    *timings = NULL;
    GT_TRY(gridtune_candidates(handle, call, NULL, 0, count));
    gridtune_config *configs = calloc(*count, sizeof *configs);
    *timings = calloc(*count, sizeof **timings + samples * sizeof(double));
    gridtune_status status = configs && *timings
                                 ? gridtune_candidates(handle, call, configs, *count, count)
                                 : gt_no_memory();
    for (size_t i = 0; status == GRIDTUNE_OK && i < *count; i++)
        (*timings)[i] =
            (gridtune_timing){.struct_size = sizeof **timings,
                              .config = configs[i],
                              .samples_ms = (double *)(*timings + *count) + i * samples};
    free(configs);
    return status == GRIDTUNE_OK ? gridtune_measure(handle, call, *timings, *count, samples)
                                 : status;
}

static unsigned gap(unsigned a, unsigned b)
{
    return a > b ? a - b : b - a;
}

/* Any difference in the variant or the grid outweighs every difference in the block. */
static unsigned distance(const gridtune_config *a, const gridtune_config *b)
{
    unsigned others = 256 * (a->variant != b->variant) + gap(a->y_split, b->y_split) +
                      gap(a->grid_multiple, b->grid_multiple);
    return 2048 * others + gap(a->block[0], b->block[0]) + gap(a->block[1], b->block[1]);
}

/* Many candidates share the highest occupancy. The one most like the winner shows what occupancy
 * itself is worth, where another might be slow for its grid or its variant. */
static gridtune_status find_highest_occupancy(cli_job *job, const gridtune_call *call)
{
    const gridtune_config *winner = &job->timings[CLI_WINNER].config;
    gridtune_timing *all, highest = {.config = *winner};
    size_t count;
    gridtune_status status = measure_all(job->handle, call, 0, &all, &count);
    for (size_t i = 0; status == GRIDTUNE_OK && i < count; i++)
        if (all[i].occupancy > highest.occupancy ||
            (all[i].occupancy == highest.occupancy &&
             distance(&all[i].config, winner) < distance(&highest.config, winner)))
            highest = all[i];
    job->timings[CLI_HIGHEST_OCCUPANCY].config = highest.config;
    free(all);
    return status;
}

/* The search's own time for its winner is the least of many noisy ones, so it flatters. */
static gridtune_status measure_contenders(cli_job *job, const gridtune_call *call)
{
    gridtune_timing *timings = job->timings;
    GT_TRY(gridtune_baseline(job->handle, &timings[CLI_BASELINE].config));
    GT_TRY(gridtune_occupancy_choice(job->handle, call, &timings[CLI_OCCUPANCY_CHOICE].config));
    GT_TRY(find_highest_occupancy(job, call));
    GT_TRY(gridtune_measure(job->handle, call, timings, CLI_CONTENDERS, CONTENDER_SAMPLES));
    for (size_t i = 0; i < CLI_CONTENDERS; i++) {
        if (timings[i].status != GRIDTUNE_OK)
            return gt_fail(timings[i].status, "cannot measure the winner and its rivals: %s",
                           gridtune_status_meaning(timings[i].status));
        if (distance(&timings[i].config, &timings[CLI_WINNER].config) == 0)
            timings[i] = timings[CLI_WINNER];
    }
    job->measured = true;
    return GRIDTUNE_OK;
}

static gridtune_status record_one(cli_recorder *recorder, const gridtune_kernel *handle,
                                  const gridtune_timing *timing, unsigned samples)
{
    char config[GRIDTUNE_MAX_CONFIG_TEXT];
    GT_TRY(gridtune_config_to_text(handle, &timing->config, config, sizeof config));
    return cli_recorder_add(recorder, config, timing->samples_ms,
                            timing->status == GRIDTUNE_OK ? samples : 0);
}

static gridtune_status record(const cli_job *job, const gridtune_call *call,
                              const cli_job_settings *settings)
{
    cli_recorder *recorder;
    GT_TRY(
        cli_recorder_create(settings->device_name, job->kernel->name, job->size.extent, &recorder));
    gridtune_timing *all;
    size_t count;
    gridtune_status status = measure_all(job->handle, call, settings->samples, &all, &count);
    for (size_t i = 0; status == GRIDTUNE_OK && i < count; i++)
        status = record_one(recorder, job->handle, &all[i], settings->samples);
    if (status == GRIDTUNE_OK)
        status = cli_recorder_save(recorder, settings->record_format, settings->record);
    free(all);
    cli_recorder_destroy(recorder);
    return status;
}

static bool matches_reference(cli_job *job, suite_problem *problem)
{
    suite_problem odd;
    char size[CLI_SIZE_TEXT];
    if (!suite_check(problem, job->handle, NULL)) {
        snprintf(job->error, sizeof job->error, "the winner failed its check: %s", problem->error);
        return false;
    }
    bool matches = suite_problem_make(&odd, job->kernel, job->kernel->odd) &&
                   suite_check(&odd, job->handle, &job->timings[CLI_WINNER].config);
    cli_size odd_size = cli_suite_size(job->kernel, job->kernel->odd);
    if (!matches)
        snprintf(job->error, sizeof job->error, "the winner failed its check at size %s: %s",
                 cli_size_to_text(&odd_size, size), odd.error);
    suite_problem_free(&odd);
    return matches;
}

static gridtune_status run_on(cli_job *job, suite_problem *problem,
                              const cli_job_settings *settings)
{
    GT_TRY(tune(job, &problem->call, settings->progress));
    GT_TRY(find_served(job, &problem->call));
    /* Before the check, in which the GPU waits for the CPU and slows down. */
    if (!settings->serve_only)
        GT_TRY(measure_contenders(job, &problem->call));
    job->matches = matches_reference(job, problem);
    if (settings->record && job->matches && !cli_interrupted(NULL))
        GT_TRY(record(job, &problem->call, settings));
    return GRIDTUNE_OK;
}

bool cli_job_run(cli_job *job, const cli_job_settings *settings)
{
    suite_problem problem;
    gridtune_status status = GRIDTUNE_OK;
    suite_size size = {job->size.extent[0], job->size.extent[1]};
    if (suite_problem_make(&problem, job->kernel, size))
        status = run_on(job, &problem, settings);
    else
        snprintf(job->error, sizeof job->error, "%s", problem.error);
    if (status != GRIDTUNE_OK)
        snprintf(job->error, sizeof job->error, "%s", gridtune_last_error());
    suite_problem_free(&problem);
    return status != GRIDTUNE_ERROR_DEVICE_FAULT && status != GRIDTUNE_ERROR_CACHE;
}
