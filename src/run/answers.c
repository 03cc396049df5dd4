#include "run/answers.h"

#include "base/worker_socket.h"
#include "derive/serve.h"
#include "handle/tuner.h"
#include "run/requests.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MOST_PRELOADED_WINNERS = 256 };

static gridtune_status find_winners(gt_answers *answers, const gt_run_request *request,
                                    const char *symbol, gt_contents *found)
{
    gridtune *tuner = answers->tuner;
    const gt_device *device;
    gt_identity identity;
    GT_TRY(gt_described_device(tuner, &request->device, &device));
    GT_TRY(
        gt_derived_identity(&found->heap, tuner, device, symbol, request->fingerprint, &identity));
    return answers->is_preloaded
               ? gt_store_select_derived(&tuner->store, &answers->preloaded, &device->model,
                                         &identity, found)
               : gt_store_read_derived(&tuner->store, &device->model, &identity, found);
}

static bool reply(int socket, gridtune_status status)
{
    gt_run_reply head = {.status = status};
    if (status != GRIDTUNE_OK)
        snprintf(head.error, sizeof head.error, "%s", gridtune_last_error());
    return gt_send(socket, &head, sizeof head) && status == GRIDTUNE_OK;
}

static void answer(gt_answers *answers, int socket, gt_contents *found)
{
    gt_run_request request;
    gt_span given, unpacked;
    if (!gt_receive(socket, &request, sizeof request) ||
        !gt_receive_span(socket, &found->heap, &given))
        return;
    if (request.kind == GT_ASK_WINNERS) {
        if (reply(socket, find_winners(answers, &request, given.data, found)))
            gt_send_winners(socket, found);
        return;
    }
    gt_image_entry entry = {
        .stored = given, .flags = request.flags, .unpacked_size = request.unpacked_size};
    if (reply(socket, gt_image_unpack(&found->heap, &entry, &unpacked)))
        gt_send_span(socket, unpacked);
}

/* -1 when it is time to stop. */
static int next_request(const gt_answers *answers)
{
    struct pollfd watched[] = {{answers->listener, POLLIN, 0}, {answers->stop, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(watched, GT_COUNT(watched), -1)) < 0 || watched[1].revents)
        return -1;
    return gt_requests_accept(answers->listener);
}

static void *answer_all(void *user)
{
    gt_answers *answers = user;
    for (int socket; (socket = next_request(answers)) >= 0; close(socket)) {
        gt_contents found = {0};
        answer(answers, socket, &found);
        gt_contents_free(&found);
    }
    close(answers->listener);
    return NULL;
}

/* A kernel's first launch may lie in a loop that the program times, so the caches are read now.
 * Large ones would delay the start, and a damaged one is left to the read that warns of it. */
static void read_caches(gt_answers *answers, gt_profile *profile)
{
    gt_census *census = &profile->census;
    gridtune *tuner = answers->tuner;
    gt_census_take(census, &tuner->store);
    if (census->outdated && !census->servable && !profile->has_rows)
        gt_log(
            &tuner->settings.logger, GRIDTUNE_LOG_WARNING,
            "the cache's variants are not served, since an older gridtune made them; tune again");
    answers->is_preloaded =
        !census->winners || (census->winners <= MOST_PRELOADED_WINNERS &&
                             gt_store_preload_derived(&tuner->store, &answers->preloaded));
}

gridtune_status gt_answers_open(gt_answers *answers, const char *folder, gt_profile *profile)
{
    GT_TRY(gt_run_open_tuner(profile, &answers->tuner));
    read_caches(answers, profile);
    if ((answers->listener = gt_requests_listen(folder)) < 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot make a socket in %s: %s", folder,
                       strerror(errno));
    answers->is_listening = true;
    return GRIDTUNE_OK;
}

void gt_answers_start(gt_answers *answers)
{
    if (!answers->is_listening)
        return;
    answers->is_listening = false;
    answers->stop = eventfd(0, EFD_CLOEXEC);
    answers->has_thread =
        answers->stop >= 0 && pthread_create(&answers->thread, NULL, answer_all, answers) == 0;
    if (answers->has_thread)
        return;
    close(answers->listener);
    if (answers->stop >= 0)
        close(answers->stop);
}

void gt_answers_close(gt_answers *answers)
{
    if (answers->has_thread) {
        eventfd_write(answers->stop, 1);
        pthread_join(answers->thread, NULL);
        close(answers->stop);
    }
    if (answers->is_listening)
        close(answers->listener);
    for (size_t layer = 0; layer < GT_COUNT(answers->preloaded.layers); layer++)
        gt_contents_free(&answers->preloaded.layers[layer]);
    if (answers->tuner)
        gt_tuner_free(answers->tuner);
    *answers = (gt_answers){0};
}
