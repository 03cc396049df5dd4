#include "binary/sources.h"

#include "binary/cubin.h"
#include "binary/host_binary.h"

#include <stdio.h>

gridtune_status gt_advise_machine_code(int arch)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID,
                   "has no machine code for sm_%d, so the driver links it at each start; build "
                   "with NVCC_APPEND_FLAGS='-gencode arch=compute_%d,code=[sm_%d,compute_%d]'",
                   arch, arch, arch, arch);
}

gridtune_status gt_code_running(gt_span image, int arch, gt_image_entry *running)
{
    if (gt_image_running(image, arch, running))
        return GRIDTUNE_OK;
    return gt_objects_of(image).size
               ? gt_advise_machine_code(arch)
               : gt_fail(GRIDTUNE_ERROR_INVALID, "it has no device code for sm_%d", arch);
}

gt_span gt_objects_of(gt_span image)
{
    gt_span objects = gt_image_objects(image);
    return objects.size ? objects : gt_host_objects(image);
}

static gridtune_status read_cubin(gt_heap *heap, const gt_elf *cubin, gt_sources *sources)
{
    gt_span bytes = cubin ? cubin->file : (gt_span){0};
    if (!bytes.size)
        GT_TRY(gt_image_unpack(heap, &sources->running, &bytes));
    GT_TRY(gt_cubin_open(bytes, &sources->cubin));
    sources->source_arch = gt_cubin_source_arch(&sources->cubin);
    return GRIDTUNE_OK;
}

gridtune_status gt_sources_open(gt_heap *heap, gt_span image, int arch, const gt_elf *cubin,
                                gt_sources *sources)
{
    *sources = (gt_sources){GT_OWN_PTX, image, .itself = {.heap = heap, .arch = arch}};
    GT_TRY(gt_code_running(image, arch, &sources->running));
    sources->own = sources->running;
    if (sources->running.ptx)
        return GRIDTUNE_OK;
    GT_TRY(read_cubin(heap, cubin, sources));
    const char *suffix = sources->running.suffix;
    if (!sources->source_arch ||
        !gt_image_nearest_ptx(image, sources->source_arch, suffix, &sources->own))
        sources->kind = GT_PTX_OF_OBJECTS;
    else if (!gt_image_is_for(&sources->own, sources->source_arch, suffix) ||
             sources->cubin.header.e_type == ET_REL)
        sources->kind = GT_PTX_TO_LINK;
    return GRIDTUNE_OK;
}

static gridtune_status no_ptx(const gt_sources *sources, bool has_lto)
{
    if (has_lto)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "has no PTX, as the device link has compiled it; build without -dlto");
    if (!sources->source_arch)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "has a cubin that does not name its PTX");
    return gt_advise_ptx("has no PTX", sources->source_arch, sources->running.suffix);
}

gridtune_status gt_sources_link(gt_heap *heap, gt_sources *sources, gt_objects *objects,
                                gt_span symbol, gt_linked *linked)
{
    gt_objects *itself = &sources->itself;
    if (sources->kind == GT_PTX_TO_LINK && !itself->first)
        GT_TRY(gt_objects_add_unpacked(itself, sources->image, &sources->running, &sources->cubin));
    objects = itself->first ? itself : objects;
    if (!objects->first)
        return no_ptx(sources, objects->has_lto);
    if (!sources->symbols.sorted)
        GT_TRY(gt_symbols_read(itself->heap, &sources->cubin, &sources->symbols));
    GT_TRY(gt_link(heap, objects, &sources->symbols, symbol, linked));
    return linked->ptx ? GRIDTUNE_OK : no_ptx(sources, objects->has_lto);
}

gridtune_status gt_own_ptx(gt_span image, int arch, gt_image_entry *entry)
{
    gt_heap heap = {0};
    gt_sources sources;
    gridtune_status status = gt_sources_open(&heap, image, arch, NULL, &sources);
    if (status == GRIDTUNE_OK && sources.kind != GT_OWN_PTX)
        status = no_ptx(&sources, false);
    *entry = sources.own;
    gt_heap_free(&heap);
    return status;
}

typedef struct survey {
    const gt_sources *sources;
    bool has_own, has_lto;
    int other_arch;
} survey;

static gridtune_status survey_image(gt_span image, void *user)
{
    survey *found = user;
    const gt_sources *sources = found->sources;
    gt_image_entry entry;
    found->has_lto |= gt_image_has_lto(image);
    if (!gt_image_nearest_ptx(image, sources->source_arch, sources->running.suffix, &entry))
        return GRIDTUNE_OK;
    found->has_own |= gt_image_is_for(&entry, sources->source_arch, sources->running.suffix);
    found->other_arch = found->other_arch ? found->other_arch : entry.arch;
    return GRIDTUNE_OK;
}

static gridtune_status survey_sources(const gt_sources *sources, int *other_arch)
{
    survey found = {.sources = sources};
    GT_TRY(sources->kind == GT_PTX_TO_LINK
               ? survey_image(sources->image, &found)
               : gt_section_images(gt_objects_of(sources->image), survey_image, &found));
    *other_arch = found.has_own ? 0 : found.other_arch;
    return found.has_own || found.other_arch ? GRIDTUNE_OK : no_ptx(sources, found.has_lto);
}

gridtune_status gt_check_for_ptx(gt_span image, int arch, int *other_arch)
{
    gt_heap heap = {0};
    gt_sources sources;
    *other_arch = 0;
    gridtune_status status = gt_sources_open(&heap, image, arch, NULL, &sources);
    if (status == GRIDTUNE_OK && sources.kind != GT_OWN_PTX)
        status = survey_sources(&sources, other_arch);
    gt_heap_free(&heap);
    return status;
}
