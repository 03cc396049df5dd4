/* What the subcommands share: exit statuses, messages and JSON. */
#ifndef GT_CLI_SHARED_CLI_H
#define GT_CLI_SHARED_CLI_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_USAGE = 2, CLI_NO_GPU = 3 };

/* Prints "gridtune: " and the message on stderr. */
void cli_say(const char *format, ...) GT_PRINTF(1, 2);

/* Says the message and yields the exit status. */
#define cli_fail(exit_status, ...) (cli_say(__VA_ARGS__), (exit_status))

/* CLI_DONE for GRIDTUNE_OK. Otherwise says gridtune_last_error() and gives the exit status. */
int cli_exit_status(gridtune_status status);

/* As getenv, but without the line end that a script from Windows leaves. NULL if it is empty. */
const char *cli_getenv(const char *name);

/* Moves the members of `fields` into `object`, which it returns. If either is NULL, or memory runs
 * out, it releases both and returns NULL. */
json_t *cli_json_merge(json_t *object, json_t *fields);

/* Prints the value on stdout and releases it. NULL, from a failed json_pack, is a failure. */
int cli_print_json(json_t *value);

/* Whether to colour `stream`: it is a terminal, and NO_COLOR is not set. */
bool cli_colours(FILE *stream);

#endif
