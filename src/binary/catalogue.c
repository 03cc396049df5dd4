#include "binary/catalogue.h"

#include "base/hash.h"
#include "binary/cubin.h"
#include "binary/fingerprint.h"
#include "binary/sources.h"

#include <stdlib.h>

typedef struct gt_catalogued {
    uint64_t name, fingerprint;
} gt_catalogued;

void gt_catalogue_free(gt_catalogue *catalogue)
{
    free(catalogue->kernels);
    gt_heap_free(&catalogue->heap);
    *catalogue = (gt_catalogue){0};
}

static gridtune_status add_kernel(gt_span symbol, uint64_t fingerprint, void *user)
{
    gt_catalogue *catalogue = user;
    gt_catalogued *all =
        gt_with_room(catalogue->kernels, catalogue->count, &catalogue->capacity, sizeof *all);
    if (!all)
        return gt_no_memory();
    catalogue->kernels = all;
    all[catalogue->count++] = (gt_catalogued){gt_hash(symbol.data, symbol.size, 0), fingerprint};
    return GRIDTUNE_OK;
}

/* The fingerprints of PTX cover its options, which only the image has. */
static gridtune_status read_image(gt_catalogue *catalogue, gt_span image, int arch)
{
    gt_image_entry entry;
    gt_catalogue_free(catalogue);
    GT_TRY(gt_code_running(image, arch, &entry));
    GT_TRY(gt_unpack_preferring_cubin(&catalogue->heap, image, &entry, &catalogue->code));
    GT_TRY(gt_fingerprint_image(entry.ptx ? image : catalogue->code, arch, add_kernel, catalogue));
    catalogue->arch = arch;
    return GRIDTUNE_OK;
}

gridtune_status gt_catalogue_look_up(gt_catalogue *catalogue, gt_heap *heap, gt_span image,
                                     const char *symbol, int arch, gt_code *code, uint64_t *hash)
{
    if (catalogue->arch != arch)
        GT_TRY(read_image(catalogue, image, arch));
    uint64_t name = gt_hash(symbol, strlen(symbol), 0);
    *hash = 0;
    for (size_t i = 0; i < catalogue->count; i++)
        *hash += catalogue->kernels[i].name == name ? catalogue->kernels[i].fingerprint : 0;
    return gt_code_describe(heap, catalogue->code, symbol, arch, code);
}
