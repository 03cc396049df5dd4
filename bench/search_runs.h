/* The command line of the benchmarks that replay recordings. */
#ifndef GT_BENCH_SEARCH_RUNS_H
#define GT_BENCH_SEARCH_RUNS_H

#include "cli/shared/cli.h"

typedef struct search_runs {
    gridtune_effort effort;
    unsigned seeds;
    unsigned first_seed;
    char **paths;
    size_t path_count;
} search_runs;

/* Sets what the arguments give over the defaults in `runs`, calls `benchmark`, and returns the exit
 * status. `purpose` is for --help. */
int search_runs_main(int argc, char **argv, const char *purpose, search_runs runs,
                     gridtune_status (*benchmark)(const search_runs *runs));

#endif
