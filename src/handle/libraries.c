#include "handle/libraries.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct kept_library {
    struct kept_library *older;
    const void *owner;
    gt_gpu_library *library;
    size_t size;
    char image[];
} kept_library;

static _Atomic(kept_library *) newest;

/* There is no lock, so two threads may load one image at once. That only wastes a little memory. */
static gridtune_status load(const void *owner, const void *image, size_t size,
                            gt_gpu_library **library)
{
    kept_library *kept = malloc(sizeof *kept + size);
    if (!kept)
        return gt_no_memory();
    gridtune_status status = gt_cuda(gt_gpu_load(image, library, NULL, 0), "load its code");
    if (status != GRIDTUNE_OK) {
        free(kept);
        return status;
    }
    *kept = (kept_library){newest, owner, *library, size};
    memcpy(kept->image, image, size);
    while (!atomic_compare_exchange_weak(&newest, &kept->older, kept))
        continue;
    return GRIDTUNE_OK;
}

gridtune_status gt_library_of(const void *owner, const void *image, size_t size,
                              gt_gpu_library **library)
{
    for (const kept_library *kept = newest; kept; kept = kept->older) {
        if (kept->owner == owner && kept->size == size && memcmp(kept->image, image, size) == 0) {
            *library = kept->library;
            return GRIDTUNE_OK;
        }
    }
    return load(owner, image, size, library);
}
