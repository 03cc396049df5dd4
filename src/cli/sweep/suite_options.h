/* The command line of the built-in sweep. */
#ifndef GT_CLI_SWEEP_SUITE_OPTIONS_H
#define GT_CLI_SWEEP_SUITE_OPTIONS_H

#include "cli/sweep/suite_sweep.h"

enum { CLI_MAX_SIZES = 64 };

typedef struct cli_sweep_request {
    const suite_kernel *kernels[SUITE_KERNEL_COUNT];
    size_t kernel_count;
    cli_size sizes[CLI_MAX_SIZES]; /* as typed */
    size_t size_count;             /* 0 for each kernel's usual size */
    bool list, json, cold_l2;
    gridtune_options options;
    cli_job_settings settings;
} cli_sweep_request;

extern const cli_syntax cli_sweep_syntax;

/* Whether the words, which end in NULL, name a source file and so are for the file sweep. */
bool cli_sweep_names_a_file(char *const *words);

/* Returns as cli_parse does. */
int cli_sweep_parse(int argc, char **argv, cli_sweep_request *request);

/* The kernel's `index`th size. One number is a square's side to a 2-D kernel, and a 1-D kernel
 * takes the product of the sides. */
suite_size cli_sweep_size(const cli_sweep_request *request, const suite_kernel *kernel,
                          size_t index);

#endif
