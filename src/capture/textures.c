#include "capture/textures.h"

#include "gpu/status.h"
#include "gpu/texture.h"

/* A GT_PART_VARIABLE of this name holds the struct below, and then any array's elements. */
#define TEXTURE_NAME "(texture)"

typedef struct captured_texture {
    uint32_t parameter, offset; /* of its handle */
    gt_gpu_texture texture;
} captured_texture;

/* A handle of 0 is for code that the launch does not run. */
static gridtune_status describe(const gt_scalar *place, const gt_launch *launch,
                                captured_texture *found, bool *exists)
{
    uint64_t handle;
    memcpy(&handle, (const char *)launch->args[place->parameter] + place->offset, sizeof handle);
    *found = (captured_texture){.parameter = place->parameter, .offset = place->offset};
    if ((*exists = handle != 0) && gt_gpu_describe_texture(handle, &found->texture) != cudaSuccess)
        return gt_fail(
            GRIDTUNE_ERROR_ILLEGAL,
            "has a texture that a copy cannot rebuild, such as one with mipmaps or a view");
    return GRIDTUNE_OK;
}

gridtune_status gt_find_textures(gt_capture *capture, gt_reach *reach,
                                 const gt_derivable *derivable, const gt_launch *launch)
{
    for (size_t i = 0; i < derivable->textures.count; i++) {
        captured_texture found;
        bool exists;
        GT_TRY(describe(&derivable->textures.handles[i], launch, &found, &exists));
        capture->needed_bytes += gt_gpu_texture_bytes(&found.texture);
        if (gt_gpu_texture_memory(&found.texture))
            GT_TRY(gt_reach_add_pointer(reach, gt_gpu_texture_memory(&found.texture), "a texture"));
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_capture_textures(gt_capture *capture, const gt_derivable *derivable,
                                    const gt_launch *launch)
{
    for (size_t i = 0; i < derivable->textures.count; i++) {
        captured_texture found;
        bool exists;
        void *contents;
        GT_TRY(describe(&derivable->textures.handles[i], launch, &found, &exists));
        if (!exists)
            continue;
        gt_part part = {.kind = GT_PART_VARIABLE,
                        .bytes = sizeof found + gt_gpu_texture_bytes(&found.texture)};
        GT_TRY(gt_capture_add(capture, &part, TEXTURE_NAME, &contents));
        GT_TRY(gt_cuda(gt_gpu_read_texture(&found.texture, mempcpy(contents, &found, sizeof found),
                                           launch->stream),
                       "copy a texture"));
        GT_TRY(gt_cuda(gt_gpu_wait(launch->stream), "copy a texture"));
    }
    return GRIDTUNE_OK;
}

/* 0 if there is no such argument. */
static uint64_t size_of_argument(const gt_capture *capture, uint32_t parameter)
{
    const gt_part *part;
    for (uint64_t offset = 0; (part = gt_capture_next(capture, &offset));)
        if (part->kind == GT_PART_VALUE && parameter-- == 0)
            return part->bytes;
    return 0;
}

static gridtune_status replay(gt_heap *heap, const gt_capture *capture, const gt_part *part,
                              void **args)
{
    const captured_texture *stored = gt_part_contents(part);
    uint64_t size = part->is_zero || part->bytes < sizeof *stored
                        ? 0
                        : size_of_argument(capture, stored->parameter),
             handle;
    if (!size || (uint64_t)stored->offset + sizeof handle > size ||
        part->bytes - sizeof *stored != gt_gpu_texture_bytes(&stored->texture))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "the capture is damaged: a texture does not fit");
    GT_TRY(gt_cuda(gt_gpu_make_texture(&stored->texture, stored + 1, &handle), "make a texture"));
    char *argument = args[stored->parameter] = gt_heap_copy(heap, args[stored->parameter], size, 1);
    if (!argument)
        return gt_no_memory();
    memcpy(argument + stored->offset, &handle, sizeof handle);
    return GRIDTUNE_OK;
}

gridtune_status gt_replay_textures(gt_heap *heap, const gt_capture *capture, void **args)
{
    const gt_part *part;
    for (uint64_t offset = 0; (part = gt_capture_next(capture, &offset));)
        if (part->kind == GT_PART_VARIABLE && strcmp(gt_part_name(part), TEXTURE_NAME) == 0)
            GT_TRY(replay(heap, capture, part, args));
    return GRIDTUNE_OK;
}
