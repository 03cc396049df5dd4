/* What the commands that compile a user's file have in common. */
#ifndef GT_CLI_SHARED_NVCC_OPTIONS_H
#define GT_CLI_SHARED_NVCC_OPTIONS_H

#include "cli/shared/options.h"
#include "compile/toolchain.h"

/* The row and the notes for the syntax of a request that has a gt_toolchain named `toolchain`. */
/* clang-format off */
#define CLI_NVCC_OPTION(type)                                                                      \
    {"nvcc", "PATH", "the compiler; by default the one on PATH", CLI_FIELD(type, toolchain.nvcc)}
/* clang-format on */
#define CLI_NVCC_NOTES "-I, -D, -std=, nvcc's other one-dash flags and all after -- go to nvcc.\n"

/* As cli_parse, but nvcc's flags go into the request's toolchain, whose heap must be set. */
int cli_parse_with_nvcc(const cli_syntax *syntax, int argc, char **argv, void *request,
                        gt_toolchain *toolchain, char ***operands);

/* Whether the name ends as CUDA sources and headers do, in either case. */
bool cli_is_source_name(const char *name);

/* Shows what the compiler printed, unless it is `*last`, which it then becomes. */
void cli_show_compiler_log(const char *log, const char **last);

/* Runs the jobs and shows the errors of the first that fails. Returns an exit status. */
int cli_compile(gt_toolchain *toolchain, gt_job *jobs, size_t count);

/* gt_ptx_find with an exit status: a name that picks no one kernel is wrong usage. */
int cli_find_kernel(gt_heap *heap, const gt_ptx *ptx, const char *name, const gt_ptx_entry **entry);

/* Splits at commas. Returns the number of pieces, which may be empty. */
size_t cli_split(gt_heap *heap, const char *text, const char ***pieces);

#endif
