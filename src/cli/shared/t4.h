/* The T4 results format, which several tuners write, to and from Kernel Tuner's cache format. */
#ifndef GT_CLI_SHARED_T4_H
#define GT_CLI_SHARED_T4_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

bool cli_is_t4(const json_t *document);

/* Gives a cache document with times in milliseconds. Release it whatever the status. */
gridtune_status cli_t4_to_cache(const json_t *t4, json_t **document);

/* `header` has the fields of a cache document but "cache", which is `entries`. */
gridtune_status cli_t4_print(FILE *file, const json_t *header, json_t *entries);

#endif
