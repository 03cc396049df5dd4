/* The files that commands write: what they may not replace, and how they are replaced whole. */
#ifndef GT_CLI_SHARED_OUTPUT_H
#define GT_CLI_SHARED_OUTPUT_H

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

enum { CLI_MAX_OUTPUTS = 4 };

/* The files of one command. Any entry may be NULL. */
typedef struct cli_files {
    const char *outputs[CLI_MAX_OUTPUTS];
    const char *cache; /* as --cache gave it */
    const char *const *inputs;
    size_t input_count;
} cli_files;

/* Call it before the work. It refuses an output that cannot be written or that, under any name,
 * is a cache (this command's, the environment's, the shipped one or any other), a cache's journal,
 * an input or another output. Reports the cause and returns an exit status. */
int cli_check_outputs(const cli_files *files);

/* Whether standard output has been redirected to this file. */
bool cli_is_stdout(const char *path);

/* Writes a file's contents. It need not check the stream for errors. */
typedef gridtune_status cli_writer(FILE *file, const void *contents);

/* Replaces the file whole or, on any failure, leaves it as it was. A symbolic link is followed, and
 * a pipe or a terminal is written to directly. */
gridtune_status cli_write_file(const char *path, cli_writer *write, const void *contents);
gridtune_status cli_write_text(const char *path, const char *text);

/* As strerror, but it calls a full disk a full disk. */
const char *cli_write_error(int error);

#endif
