#include "run/requests.h"

#include "base/worker_socket.h"
#include "store/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Either side may be stopped on its own, and the other must then go on. */
static int with_time_limit(int socket)
{
    static const struct timeval limit = {.tv_sec = 10};
    if (socket >= 0) {
        setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    }
    return socket;
}

/* The folder's own path may be too long for an address. */
static int open_socket(const char *folder, bool listens)
{
    int place = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place < 0)
        return -1;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const struct sockaddr *address = (const struct sockaddr *)&name;
    snprintf(name.sun_path, sizeof name.sun_path, "/proc/self/fd/%d/requests", place);
    int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), result = -1;
    if (made >= 0 && listens)
        result = bind(made, address, sizeof name) == 0 ? listen(made, SOMAXCONN) : -1;
    else if (with_time_limit(made) >= 0)
        result = (int)TEMP_FAILURE_RETRY(connect(made, address, sizeof name));
    if (made >= 0 && result != 0)
        close(made);
    close(place);
    return result == 0 ? made : -1;
}

int gt_requests_listen(const char *folder)
{
    return open_socket(folder, true);
}

int gt_requests_accept(int listener)
{
    return with_time_limit((int)TEMP_FAILURE_RETRY(accept4(listener, NULL, NULL, SOCK_CLOEXEC)));
}

int gt_requests_connect(const char *folder)
{
    return open_socket(folder, false);
}

bool gt_send_span(int socket, gt_span span)
{
    return gt_send(socket, &span.size, sizeof span.size) && gt_send(socket, span.data, span.size);
}

bool gt_receive_span(int socket, gt_heap *heap, gt_span *span)
{
    if (!gt_receive(socket, &span->size, sizeof span->size) || span->size == SIZE_MAX)
        return false;
    char *bytes = gt_heap_array(heap, span->size + 1, 1);
    span->data = bytes;
    return bytes && gt_receive(socket, bytes, span->size);
}

/* Winners go as one span, in which each value is a span too. */
static void put(FILE *packed, const void *bytes, size_t size)
{
    fwrite(&size, sizeof size, 1, packed);
    if (size)
        fwrite(bytes, 1, size, packed);
}

static gt_span take(gt_span *packed)
{
    size_t size = 0;
    gt_span value = {0};
    gt_span_read(*packed, 0, &size, sizeof size);
    gt_span_part(*packed, sizeof size, size, &value);
    *packed = gt_span_after(*packed, sizeof size + size);
    return value;
}

static void pack_winner(FILE *packed, const gt_winner_record *winner)
{
    const gt_layout *layout = &gt_winner_layout;
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        for (unsigned element = 0; element < field->count; element++) {
            gt_value value = gt_field_get(field, winner, element);
            if (gt_field_is_text(field))
                put(packed, value.text, strlen(value.text) + 1);
            else
                put(packed, &value, sizeof value);
        }
    }
    for (int kind = 0; kind < GT_CODE_KINDS; kind++)
        put(packed, winner->code[kind].bytes,
            winner->code[kind].bytes ? winner->code[kind].size : 0);
}

static gridtune_status unpack_winner(gt_span *packed, gt_contents *contents)
{
    const gt_layout *layout = &gt_winner_layout;
    gt_winner_record winner = {.kind = GT_DERIVED};
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        for (unsigned element = 0; element < field->count; element++) {
            gt_span bytes = take(packed);
            gt_value value = {.text = bytes.size ? bytes.data : ""};
            if (!gt_field_is_text(field))
                gt_span_read(bytes, 0, &value, sizeof value);
            GT_TRY(gt_field_set(field, &winner, element, value));
        }
    }
    for (int kind = 0; kind < GT_CODE_KINDS; kind++) {
        gt_span code = take(packed);
        winner.code[kind].bytes = code.size ? code.data : NULL;
        winner.code[kind].size = code.size;
    }
    return gt_contents_add_winner(contents, &winner);
}

bool gt_send_winners(int socket, const gt_contents *contents)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *packed = open_memstream(&bytes, &size);
    for (size_t i = 0; packed && i < contents->winner_count; i++)
        pack_winner(packed, &contents->winners[i]);
    bool is_whole = packed && !ferror(packed);
    bool is_sent =
        packed && fclose(packed) == 0 && is_whole && gt_send_span(socket, (gt_span){bytes, size});
    free(bytes);
    return is_sent;
}

bool gt_receive_winners(int socket, gt_contents *contents)
{
    gt_heap heap = {0};
    gt_span packed;
    bool is_whole = gt_receive_span(socket, &heap, &packed);
    while (is_whole && packed.size)
        is_whole = unpack_winner(&packed, contents) == GRIDTUNE_OK;
    gt_heap_free(&heap);
    return is_whole;
}
