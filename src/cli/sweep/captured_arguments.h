/* A kept capture among the operands of a file sweep, in place of --arg. */
#ifndef GT_CLI_SWEEP_CAPTURED_ARGUMENTS_H
#define GT_CLI_SWEEP_CAPTURED_ARGUMENTS_H

#include "cli/sweep/file_options.h"

bool cli_is_capture_name(const char *word);

/* Takes any capture out of `files`, and from it the arguments and whichever of the kernel, size,
 * block and shared memory were not given. Reports a failure itself. */
bool cli_take_capture(cli_file_options *options, char **files);

gridtune_status cli_check_captured_arguments(const cli_file_options *options,
                                             const gt_ptx_entry *entry);

#endif
