#include "cli/sweep/suite_print.h"

#include "cli/shared/cli.h"
#include "cli/shared/terminal.h"
#include "cli/sweep/result.h"

#define TUNED_ROW "%-12s %9s %-16s %6s %5s %5s %8s  %8s %7s %7s  %4s %4s %8s  %s\n"
#define SERVED_ROW "%-12s %9s  %-8s  %-6s  %s\n"

enum { CELL = 24 };

static const char *cell(char text[CELL], const char *format, ...) GT_PRINTF(2, 3);
static const char *cell(char text[CELL], const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(text, CELL, format, args);
    va_end(args);
    return text;
}

static const char *config_text(const cli_job *job, int contender,
                               char text[GRIDTUNE_MAX_CONFIG_TEXT])
{
    gridtune_status status = gridtune_config_to_text(job->handle, &job->timings[contender].config,
                                                     text, GRIDTUNE_MAX_CONFIG_TEXT);
    return status == GRIDTUNE_OK ? text : "?";
}

static double speedup_over(const cli_job *job, int contender)
{
    return job->timings[contender].time_ms / job->timings[CLI_WINNER].time_ms;
}

void cli_sweep_print_header(const cli_job_settings *settings)
{
    printf("%s\n\n", settings->device_name);
    if (settings->serve_only) {
        printf(SERVED_ROW, "kernel", "size", "origin", "check", "configuration");
        return;
    }
    printf("%-23s%-46s%-26s%s\n", "", "winner", "speed-up over", "occupancy");
    printf(TUNED_ROW, "kernel", "size", "variant", "block", "grid", "split", "time", "baseline",
           "cold L2", "occ.API", "own", "max", "its time", "check");
}

static void print_tuned_row(const cli_job *job, const char *size, const char *check)
{
    suite_description description;
    suite_describe(job->kernel, &description);
    const gridtune_kernel_desc *desc = &description.desc;
    const gridtune_timing *winner = &job->timings[CLI_WINNER];
    const gridtune_timing *highest = &job->timings[CLI_HIGHEST_OCCUPANCY];
    const gridtune_config *config = &winner->config;

    char block[CELL], grid[CELL], split[CELL], figure[5][CELL];
    double cold = cli_cold_speedup(&job->result);
    if (desc->baseline.block[1])
        cell(block, "%ux%u", config->block[0], config->block[1]);
    else
        cell(block, "%u", config->block[0]);
    printf(TUNED_ROW, job->kernel->name, size,
           desc->variant_count ? desc->variants[config->variant].name : "-", block,
           config->grid_multiple ? cell(grid, "%u/SM", config->grid_multiple) : "cover",
           desc->flags & GRIDTUNE_Y_SPLIT && config->y_split ? cell(split, "%u", config->y_split)
                                                             : "-",
           cli_duration(winner->time_ms).text,
           cell(figure[1], "%.2fx", speedup_over(job, CLI_BASELINE)),
           cold > 0 ? cell(figure[0], "%.2fx", cold) : "-",
           cell(figure[2], "%.2fx", speedup_over(job, CLI_OCCUPANCY_CHOICE)),
           cell(figure[3], "%.0f%%", 100 * winner->occupancy),
           cell(figure[4], "%.0f%%", 100 * highest->occupancy), cli_duration(highest->time_ms).text,
           check);
    const char *note = cli_outcome_note(job->result.outcome);
    if (note)
        printf("%23s(%s)\n", "", note);
}

void cli_sweep_print_row(const cli_job *job, const cli_job_settings *settings)
{
    char size[CLI_SIZE_TEXT], config[GRIDTUNE_MAX_CONFIG_TEXT];
    const char *check = job->matches ? "ok" : "FAILED";
    cli_size_to_text(&job->size, size);
    if (job->measured)
        print_tuned_row(job, size, check);
    else if (job->served && settings->serve_only)
        printf(SERVED_ROW, job->kernel->name, size, gridtune_origin_name(job->origin), check,
               config_text(job, CLI_WINNER, config));
    else
        printf("%-12s %9s  failed\n", job->kernel->name, size);
    fflush(stdout);
}

static json_t *size_json(cli_size size)
{
    return json_pack(size.dimensions == 1 ? "[I]" : "[II]", (json_int_t)size.extent[0],
                     (json_int_t)size.extent[1]);
}

static json_t *rival_json(const cli_job *job, int contender)
{
    char config[GRIDTUNE_MAX_CONFIG_TEXT];
    return json_pack("{ss sf sf}", "config", config_text(job, contender, config), "time_ms",
                     job->timings[contender].time_ms, "occupancy",
                     job->timings[contender].occupancy);
}

static json_t *served_json(const cli_job *job)
{
    char config[GRIDTUNE_MAX_CONFIG_TEXT];
    return cli_with_result(json_pack("{ss ss sb}", "config", config_text(job, CLI_WINNER, config),
                                     "origin", gridtune_origin_name(job->origin),
                                     "matches_reference", job->matches),
                           &job->result);
}

static json_t *measured_json(const cli_job *job)
{
    const gridtune_timing *winner = &job->timings[CLI_WINNER];
    return json_pack(
        "{sf sf sf si sI sf sf so so so}", "time_ms", winner->time_ms, "spread", winner->spread,
        "occupancy", winner->occupancy, "registers", (int)winner->registers, "local_bytes",
        (json_int_t)winner->local_bytes, "speedup", speedup_over(job, CLI_BASELINE),
        "speedup_over_occupancy_api", speedup_over(job, CLI_OCCUPANCY_CHOICE), "baseline",
        rival_json(job, CLI_BASELINE), "occupancy_api", rival_json(job, CLI_OCCUPANCY_CHOICE),
        "highest_occupancy", rival_json(job, CLI_HIGHEST_OCCUPANCY));
}

json_t *cli_sweep_row_json(const cli_job *job, const cli_job_settings *settings)
{
    json_t *row =
        json_pack("{ss so ss ss*}", "kernel", job->kernel->name, "size", size_json(job->size),
                  "device", settings->device_name, "error", job->error[0] ? job->error : NULL);
    if (job->served)
        row = cli_json_merge(row, served_json(job));
    return job->measured ? cli_json_merge(row, measured_json(job)) : row;
}

static json_t *list_json(const suite_kernel *const *kernels, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const suite_kernel *kernel = kernels[i];
        json_t *entry = json_pack("{ss so so ss ss}", "kernel", kernel->name, "size",
                                  size_json(cli_suite_size(kernel, kernel->usual)), "limit",
                                  size_json(cli_suite_size(kernel, kernel->limit)), "unit",
                                  kernel->unit, "summary", kernel->summary);
        if (json_array_append_new(list, entry) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

int cli_sweep_list(const suite_kernel *const *kernels, size_t count, bool json)
{
    if (json)
        return cli_print_json(list_json(kernels, count));
    for (size_t i = 0; i < count; i++) {
        char size[CLI_SIZE_TEXT];
        cli_size usual = cli_suite_size(kernels[i], kernels[i]->usual);
        printf("%-12s %9s %-8s  %s\n", kernels[i]->name, cli_size_to_text(&usual, size),
               kernels[i]->unit, kernels[i]->summary);
    }
    return CLI_DONE;
}
