#include "run/preload/ask.h"

#include "base/worker_socket.h"
#include "run/preload/process.h"
#include "run/requests.h"

#include <unistd.h>

static gridtune_status check_answered(bool is_answered)
{
    return is_answered ? GRIDTUNE_OK : gt_fail(GRIDTUNE_ERROR_CACHE, "gridtune run did not answer");
}

/* Close the socket whatever the status, unless it is -1. */
static gridtune_status ask(const gt_run_request *request, gt_span given, int *socket)
{
    gt_run_reply reply = {0};
    *socket = gt_requests_connect(gt_process.folder);
    GT_TRY(check_answered(*socket >= 0 && gt_send(*socket, request, sizeof *request) &&
                          gt_send_span(*socket, given) &&
                          gt_receive(*socket, &reply, sizeof reply)));
    return reply.status == GRIDTUNE_OK ? GRIDTUNE_OK : gt_fail(reply.status, "%s", reply.error);
}

gridtune_status gt_ask_winners(gridtune *tuner, const gt_device *device, const char *symbol,
                               uint64_t fingerprint, gt_contents *found)
{
    (void)tuner;
    int socket;
    gt_run_request request = {GT_ASK_WINNERS, device->gpu, .fingerprint = fingerprint};
    gridtune_status status = ask(&request, gt_span_of(symbol), &socket);
    if (status == GRIDTUNE_OK)
        status = check_answered(gt_receive_winners(socket, found));
    if (socket >= 0)
        close(socket);
    return status;
}

gridtune_status gt_ask_unpacked(gt_heap *heap, const gt_image_entry *entry, gt_span *contents)
{
    int socket;
    gt_run_request request = {GT_ASK_UNPACKED, .flags = entry->flags,
                              .unpacked_size = entry->unpacked_size};
    gridtune_status status = ask(&request, entry->stored, &socket);
    if (status == GRIDTUNE_OK)
        status = check_answered(gt_receive_span(socket, heap, contents));
    if (socket >= 0)
        close(socket);
    return status;
}
