#include "compile/nvrtc_message.h"

#include "base/worker_socket.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Followed by the texts below, the headers' names, their texts and the options. */
typedef struct job_head {
    size_t header_count, option_count;
} job_head;

enum { LIBRARY, FILE_NAME, TEXT, PRELUDE, FUNCTION, TEXTS };

/* Followed by the code, or else the log with its NUL. */
typedef struct result_head {
    size_t size, is_code;
} result_head;

static bool send_texts(int socket, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(texts[i]);
        if (!gt_send(socket, &size, sizeof size) || !gt_send(socket, texts[i], size))
            return false;
    }
    return true;
}

static const char **receive_texts(gt_heap *heap, size_t count)
{
    const char **texts = gt_heap_array(heap, count, sizeof *texts);
    for (size_t i = 0, size; texts && i < count; i++) {
        char *text = NULL;
        if (!gt_receive(GT_WORKER_SOCKET, &size, sizeof size) ||
            !(text = gt_heap_array(heap, size + 1, 1)) || !gt_receive(GT_WORKER_SOCKET, text, size))
            return NULL;
        texts[i] = text;
    }
    return texts;
}

bool gt_nvrtc_send_job(int socket, const gt_nvrtc_job *job)
{
    const gt_nvrtc_input *input = job->input;
    job_head head = {input->header_count, input->option_count};
    const char *texts[TEXTS] = {job->nvrtc->path, input->file_name, input->text, job->prelude,
                                job->function};
    return gt_send(socket, &head, sizeof head) && send_texts(socket, texts, TEXTS) &&
           send_texts(socket, input->header_names, input->header_count) &&
           send_texts(socket, input->header_texts, input->header_count) &&
           send_texts(socket, input->options, input->option_count);
}

bool gt_nvrtc_receive_result(int socket, gt_nvrtc_result *result)
{
    result_head head;
    char *bytes = gt_receive(socket, &head, sizeof head) ? malloc(head.size) : NULL;
    if (!bytes || !gt_receive(socket, bytes, head.size)) {
        free(bytes);
        return false;
    }
    *result = head.is_code ? (gt_nvrtc_result){.compiled = {bytes, head.size}}
                           : (gt_nvrtc_result){.log = bytes};
    return true;
}

/* Takes the result over. */
static bool send_result(gt_nvrtc_result result)
{
    char *bytes = result.log ? result.log : result.compiled.bytes;
    result_head head = {result.log ? strlen(bytes) + 1 : result.compiled.size, !result.log};
    bool is_sent = bytes && gt_send(GT_WORKER_SOCKET, &head, sizeof head) &&
                   gt_send(GT_WORKER_SOCKET, bytes, head.size);
    free(bytes);
    return is_sent;
}

static bool answer_job(gt_heap *heap)
{
    job_head head;
    if (!gt_receive(GT_WORKER_SOCKET, &head, sizeof head))
        return false;
    const char **texts = receive_texts(heap, TEXTS + 2 * head.header_count + head.option_count);
    gt_nvrtc nvrtc;
    if (!texts || gt_nvrtc_load_file(heap, texts[LIBRARY], &nvrtc) != GRIDTUNE_OK)
        return false;
    gt_nvrtc_input input = {.file_name = texts[FILE_NAME],
                            .text = texts[TEXT],
                            .header_names = texts + TEXTS,
                            .header_texts = texts + TEXTS + head.header_count,
                            .options = texts + TEXTS + 2 * head.header_count,
                            .header_count = head.header_count,
                            .option_count = head.option_count};
    gt_nvrtc_job job = {&nvrtc, &input, texts[PRELUDE], texts[FUNCTION]};
    return send_result(gt_nvrtc_compile(&job));
}

void gt_nvrtc_serve(void)
{
    /* Memory that went back to the system after each compile would have to be faulted in again. */
    enum { KEPT_BYTES = 256 << 20, LARGEST_FROM_THE_HEAP = 32 << 20 };
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    mallopt(M_MMAP_THRESHOLD, LARGEST_FROM_THE_HEAP);
    for (bool goes_on = true; goes_on;) {
        gt_heap heap = {0};
        goes_on = answer_job(&heap);
        gt_heap_free(&heap);
    }
}
