/* Steps through the outer objects and lists of a JSON file, and has Jansson read the values inside
 * them one at a time. So a file of any length is read in little memory. */
#ifndef GT_CLI_SHARED_JSON_STREAM_H
#define GT_CLI_SHARED_JSON_STREAM_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Of one value. Its parts, the objects, lists and their items, cost far more memory than bytes. */
enum { CLI_JSON_MAX_VALUE_MIB = 256, CLI_JSON_MAX_VALUE_PARTS = 100000 };

typedef struct cli_json_stream {
    FILE *file;
    int next;            /* the next byte, or EOF */
    size_t line, column; /* of the last character taken */
} cli_json_stream;

/* Skips a byte order mark. */
cli_json_stream cli_json_start(FILE *file);

/* The next byte that is not white space, or EOF. It is not taken. */
int cli_json_peek(cli_json_stream *stream);

/* Each of these must read exactly one value from the stream. */
typedef gridtune_status cli_json_member_reader(void *user, const char *key);
typedef gridtune_status cli_json_item_reader(void *user, size_t index);

/* The stream is at a '{', or a '['. A key that comes twice is refused. */
gridtune_status cli_json_read_object(cli_json_stream *stream, cli_json_member_reader *read,
                                     void *user);
gridtune_status cli_json_read_list(cli_json_stream *stream, cli_json_item_reader *read, void *user);

/* Any value, whole. The caller releases it. */
gridtune_status cli_json_read_value(cli_json_stream *stream, json_t **value);

/* Refuses anything but white space. */
gridtune_status cli_json_read_end(cli_json_stream *stream);

#endif
