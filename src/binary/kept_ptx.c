#include "binary/kept_ptx.h"

#include "base/hash.h"
#include "binary/sources.h"

#include <pthread.h>

/* Found by content, since another image may come to lie at the same address. */
typedef struct kept_module {
    struct kept_module *next;
    uint64_t hash;
    gt_heap heap;
    gt_ptx_module module;
} kept_module;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kept_module *kept;

static gridtune_status keep(gt_heap *heap, const gt_image_entry *source, uint64_t hash)
{
    gt_span text;
    GT_TRY(gt_image_unpack(heap, source, &text));
    if (text.data == source->stored.data)
        text.data = gt_span_string(heap, text);
    kept_module *added = gt_heap_array(heap, 1, sizeof *added);
    if (!added || !text.data)
        return gt_no_memory();
    GT_TRY(gt_ptx_read(heap, text, &added->module));
    added->next = kept;
    added->hash = hash;
    added->heap = *heap;
    kept = added;
    *heap = (gt_heap){0};
    return GRIDTUNE_OK;
}

gridtune_status gt_kept_ptx(gt_span image, int arch, const gt_ptx_module **module)
{
    gt_image_entry source;
    *module = NULL;
    GT_TRY(gt_own_ptx(image, arch, &source));
    uint64_t hash = gt_hash(source.stored.data, source.stored.size, source.offset);

    gt_heap heap = {0};
    pthread_mutex_lock(&lock);
    const kept_module *found = kept;
    while (found && found->hash != hash)
        found = found->next;
    gridtune_status status = found ? GRIDTUNE_OK : keep(&heap, &source, hash);
    if (status == GRIDTUNE_OK)
        *module = found ? &found->module : &kept->module;
    pthread_mutex_unlock(&lock);
    gt_heap_free(&heap);
    return status;
}
