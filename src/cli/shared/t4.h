/* The T4 results format, which several tuners write, to and from Kernel Tuner's cache format. */
#ifndef GT_CLI_SHARED_T4_H
#define GT_CLI_SHARED_T4_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

bool cli_is_t4(const json_t *document);

/* Gives a cache document with times in milliseconds. Release it whatever the status. */
gridtune_status cli_t4_to_cache(const json_t *t4, json_t **document);

/* NULL if memory is short. */
json_t *cli_t4_of_cache(const json_t *document);

#endif
