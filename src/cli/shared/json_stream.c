#include "cli/shared/json_stream.h"

#include <errno.h>
#include <string.h>

static void advance(cli_json_stream *stream)
{
    if (stream->next == '\n') {
        stream->line++;
        stream->column = 0;
    } else if ((stream->next & 0xc0) != 0x80) {
        stream->column++;
    }
    stream->next = getc_unlocked(stream->file);
}

cli_json_stream cli_json_start(FILE *file)
{
    cli_json_stream stream = {file, getc(file), 1, 0};
    for (const char *mark = "\xef\xbb\xbf"; *mark && stream.next == (unsigned char)*mark; mark++)
        stream.next = getc(file);
    return stream;
}

static bool is_space(int byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

int cli_json_peek(cli_json_stream *stream)
{
    while (is_space(stream->next))
        advance(stream);
    return stream->next;
}

static gridtune_status refuse(const cli_json_stream *stream, size_t column, const char *cause)
{
    if (ferror(stream->file))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s", strerror(errno));
    return gt_fail(GRIDTUNE_ERROR_INVALID, "line %zu, column %zu: not valid JSON: %s", stream->line,
                   column, cause);
}

static gridtune_status refuse_next(const cli_json_stream *stream, const char *cause)
{
    return refuse(stream, stream->column + 1, stream->next == EOF ? "it ends too soon" : cause);
}

static bool take(cli_json_stream *stream, int wanted)
{
    bool found = cli_json_peek(stream) == wanted;
    if (found)
        advance(stream);
    return found;
}

/* One value's bytes on their way to Jansson, which must be given none past its end. */
typedef struct feed {
    cli_json_stream *stream;
    bool is_word; /* a number, true, false or null, whose end only the next byte shows */
    bool quoted, escaped;
    size_t bytes, parts;
} feed;

static bool is_past_limit(const feed *fed)
{
    return fed->bytes > (size_t)CLI_JSON_MAX_VALUE_MIB << 20 ||
           fed->parts > CLI_JSON_MAX_VALUE_PARTS;
}

static size_t give_byte(void *buffer, size_t capacity, void *user)
{
    (void)capacity;
    feed *fed = user;
    int byte = fed->stream->next;
    bool ends_word = byte == ',' || byte == '}' || byte == ']' || is_space(byte);
    if (byte == EOF || is_past_limit(fed) || (fed->is_word && fed->bytes && ends_word))
        return 0;
    fed->quoted ^= byte == '"' && !fed->escaped;
    fed->escaped = fed->quoted && byte == '\\' && !fed->escaped;
    fed->parts += !fed->quoted && (byte == ',' || byte == '{' || byte == '[');
    fed->bytes++;
    *(unsigned char *)buffer = (unsigned char)byte;
    advance(fed->stream);
    return 1;
}

gridtune_status cli_json_read_value(cli_json_stream *stream, json_t **value)
{
    int first = cli_json_peek(stream);
    feed fed = {stream, .is_word = first != '{' && first != '[' && first != '"'};
    size_t flags =
        JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | (fed.is_word ? 0 : JSON_DISABLE_EOF_CHECK);
    json_error_t error;
    *value = json_load_callback(give_byte, &fed, flags, &error);
    if (*value)
        return GRIDTUNE_OK;
    if (is_past_limit(&fed))
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                       "line %zu: one value is past the limit of %d MiB or %d parts", stream->line,
                       CLI_JSON_MAX_VALUE_MIB, CLI_JSON_MAX_VALUE_PARTS);
    return error.line < 0 ? gt_no_memory() : refuse(stream, stream->column, error.text);
}

/* Adds the key to `seen`, which then owns it. */
static gridtune_status read_key(cli_json_stream *stream, json_t *seen, const char **key)
{
    if (cli_json_peek(stream) != '"')
        return refuse_next(stream, "a name in quotes is expected");
    if (json_object_size(seen) == CLI_JSON_MAX_VALUE_PARTS)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                       "line %zu: an object is past the limit of %d names", stream->line,
                       CLI_JSON_MAX_VALUE_PARTS);
    json_t *string;
    GT_TRY(cli_json_read_value(stream, &string));
    *key = json_string_value(string);
    bool is_repeated = json_object_get(seen, *key) != NULL;
    if (json_object_set_new(seen, *key, string) != 0)
        return gt_no_memory();
    if (is_repeated)
        return refuse(stream, stream->column, "duplicate object key");
    return take(stream, ':') ? GRIDTUNE_OK : refuse_next(stream, "':' is expected");
}

static gridtune_status read_members(cli_json_stream *stream, json_t *seen,
                                    cli_json_member_reader *read, void *user)
{
    do {
        const char *key = NULL;
        GT_TRY(read_key(stream, seen, &key));
        GT_TRY(read(user, key));
    } while (take(stream, ','));
    return take(stream, '}') ? GRIDTUNE_OK : refuse_next(stream, "',' or '}' is expected");
}

gridtune_status cli_json_read_object(cli_json_stream *stream, cli_json_member_reader *read,
                                     void *user)
{
    take(stream, '{');
    if (take(stream, '}'))
        return GRIDTUNE_OK;
    json_t *seen = json_object();
    gridtune_status status = read_members(stream, seen, read, user);
    json_decref(seen);
    return status;
}

gridtune_status cli_json_read_list(cli_json_stream *stream, cli_json_item_reader *read, void *user)
{
    take(stream, '[');
    if (take(stream, ']'))
        return GRIDTUNE_OK;
    size_t index = 0;
    do
        GT_TRY(read(user, index++));
    while (take(stream, ','));
    return take(stream, ']') ? GRIDTUNE_OK : refuse_next(stream, "',' or ']' is expected");
}

gridtune_status cli_json_read_end(cli_json_stream *stream)
{
    if (cli_json_peek(stream) == EOF && !ferror(stream->file))
        return GRIDTUNE_OK;
    return refuse_next(stream, "there is more after its end");
}
