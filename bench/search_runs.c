#include "search_runs.h"

#include "cli/shared/options.h"

static const cli_option options[] = {
    {"effort", "LEVEL", "quick, default or exhaustive", CLI_FIELD(search_runs, effort),
     .words = &gt_effort_names},
    {"seeds", "N", "for each file", CLI_FIELD(search_runs, seeds), .least = 1, .most = 100000},
    {"first-seed", "N", "of those", CLI_FIELD(search_runs, first_seed), .most = INT32_MAX},
    {0}};

int search_runs_main(int argc, char **argv, const char *purpose, search_runs runs,
                     gridtune_status (*benchmark)(const search_runs *runs))
{
    char usage[GT_MESSAGE_SIZE];
    snprintf(usage, sizeof usage,
             "Usage: %s [--effort %s] [--seeds %u] [--first-seed %u] FILE...\n%s\n", argv[0],
             gt_name_of(&gt_effort_names, runs.effort), runs.seeds, runs.first_seed, purpose);
    int parsed =
        cli_parse(&(cli_syntax){argv[0], usage, options, NULL}, argc, argv, &runs, &runs.paths);
    if (parsed != CLI_CONTINUE)
        return parsed;
    while (runs.paths[runs.path_count])
        runs.path_count++;
    if (!runs.path_count)
        return fputs(usage, stderr), CLI_USAGE;
    return cli_exit_status(benchmark(&runs));
}
