/* The command line of a file sweep, and the descriptor that it gives for each build. */
#ifndef GT_CLI_SWEEP_FILE_OPTIONS_H
#define GT_CLI_SWEEP_FILE_OPTIONS_H

#include "cli/shared/recording.h"
#include "cli/shared/size.h"
#include "cli/sweep/argument.h"
#include "cli/sweep/axis.h"

typedef struct cli_file_options {
    gt_toolchain toolchain;
    const char *kernel, *name, *arch, *output, *cache, *record;
    cli_record_format record_format;
    cli_size size;
    cli_argument *arguments;
    size_t argument_count;
    const char *capture; /* NULL, or the file that they and their memory come from */

    gt_nvcc_axes axes; /* the caller frees its macros */
    const char **constraints;
    size_t constraint_count;

    /* What every build has in common, and the expressions that may differ. */
    gridtune_kernel_desc desc;
    const char *block, *blocks, *items_per_thread, *threads_per_item, *shared, *shared_per_thread,
        *size_multiple;

    gridtune_effort effort;
    uint64_t seed;
    double budget_ms, time_limit_ms;
    bool derive, json, help;
} cli_file_options;

extern const cli_syntax cli_sweep_file_syntax;

/* Reports wrong usage itself, and returns false. Prints the help if that is asked for. */
bool cli_read_file_options(gt_heap *heap, int argc, char **argv, cli_file_options *options);

/* cli_check_outputs for -o and --record. Returns an exit status. */
int cli_check_file_outputs(const cli_file_options *options);

/* Whether --block names a macro. */
bool cli_block_is_compiled_in(const cli_file_options *options);

/* The side of the block that a macro such as block_size_x stands for, or -1. */
int cli_side_named(const char *macro);

/* All of a build's descriptor but its name, function and version. */
gridtune_status cli_describe_build(const cli_file_options *options, uint32_t build,
                                   gridtune_kernel_desc *desc);

#endif
