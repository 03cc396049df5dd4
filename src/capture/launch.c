#include "capture/launch.h"

#include "base/clock.h"
#include "capture/textures.h"
#include "gpu/settings.h"
#include "gpu/status.h"

#include <stdatomic.h>

#define WAIT_LIMIT_MS 1000.0
enum { MOST_WAITS_IN_VAIN = 3 };

/* A worker holds the memory as it was, the baseline's output and a candidate's. */
enum { COPIES_IN_A_WORKER = 3 };

/* A flag or a result. More of the host's memory is taken only if an argument points to it. */
enum { LITTLE_HOST_BYTES = 1 << 20 };

gridtune_status gt_capture_await(cudaStream_t stream, double queued_ms)
{
    static atomic_uint waits_in_vain;
    double deadline =
        gt_now_ms() + (waits_in_vain < MOST_WAITS_IN_VAIN ? WAIT_LIMIT_MS + queued_ms : 0);
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&mode);
    cudaError_t error;
    while ((error = gt_gpu_stream_query(stream)) == cudaErrorNotReady && gt_now_ms() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    gt_gpu_swap_capture_mode(&mode);
    if (error != cudaErrorNotReady)
        return gt_cuda(error, "wait for the stream");
    waits_in_vain++;
    return gt_fail(GRIDTUNE_ERROR_CUDA, "its stream stayed busy, so it was not captured");
}

gridtune_status gt_capture_room(uint64_t *bytes)
{
    uint64_t free_bytes, context_bytes;
    GT_TRY(gt_cuda(gt_gpu_read_room(&free_bytes, &context_bytes), "ask for the GPU's free memory"));
    if (free_bytes / 4 <= context_bytes)
        return gt_fail(
            GRIDTUNE_ERROR_NO_ROOM,
            "only %.0f MiB of the GPU are free, which is too little to share with a worker",
            (double)free_bytes / (1 << 20));
    *bytes = (free_bytes / 4 - context_bytes) / COPIES_IN_A_WORKER;
    return GRIDTUNE_OK;
}

static gridtune_status add_named(gt_capture *capture, const char *name, const void *value,
                                 size_t bytes)
{
    void *contents;
    GT_TRY(gt_capture_add(capture, &(gt_part){.kind = GT_PART_VARIABLE, .bytes = bytes}, name,
                          &contents));
    memcpy(contents, value, bytes);
    return GRIDTUNE_OK;
}

static gridtune_status add_settings(gt_capture *capture, cudaKernel_t kernel,
                                    const gt_launch *launch)
{
    gt_gpu_settings settings;
    GT_TRY(gt_cuda(gt_gpu_read_settings(kernel, &settings), "read its settings"));
    GT_TRY(add_named(capture, GT_SETTINGS_NAME, &settings, sizeof settings));
    return launch->attributes ? add_named(capture, GT_ATTRIBUTES_NAME, launch->attributes,
                                          sizeof *launch->attributes)
                              : GRIDTUNE_OK;
}

static gridtune_status find_memory(gt_reach *reach, cudaKernel_t kernel, const gt_code *code,
                                   void *const *args, cudaStream_t stream)
{
    if (!args && code->parameter_count)
        return gt_no_memory();
    GT_TRY(gt_reach_add_code(reach, kernel, code));
    GT_TRY(gt_reach_add_arguments(reach, args, reach->parameters, reach->parameter_count));
    return gt_reach_follow(reach, GT_REACH_MAX_READS, stream);
}

static bool is_elsewhere(const gt_reached *region)
{
    return !region->variable && (region->kind == GT_ALLOCATION_FOREIGN ||
                                 (region->kind == GT_ALLOCATION_HOST && !region->has_argument &&
                                  region->bytes > LITTLE_HOST_BYTES));
}

static gridtune_status copy_region(gt_capture *capture, const gt_reached *region,
                                   const char *variable, cudaStream_t stream)
{
    gt_part part = {.kind = variable ? GT_PART_VARIABLE : GT_PART_REGION,
                    .bytes = region->bytes,
                    .address = (uintptr_t)region->base,
                    .is_constant = region->is_constant};
    gt_region from = {region->base, region->bytes, 1, region->bytes}, to = from;
    GT_TRY(gt_capture_add(capture, &part, variable ? variable : region->origin.name, &to.data));
    GT_TRY(gt_cuda(gt_gpu_copy(&to, &from, stream), "copy its memory"));
    GT_TRY(gt_cuda(gt_gpu_wait(stream), "copy its memory"));
    gt_capture_drop_zeros(capture);
    return GRIDTUNE_OK;
}

static bool is_only_written(const gt_reached *region, const gt_derivable *derivable,
                            void *const *args)
{
    bool is_written = false;
    for (size_t i = 0; i < derivable->pointer_count; i++) {
        const gt_pointer_use *use = &derivable->pointers[i];
        uintptr_t pointer;
        memcpy(&pointer, (const char *)args[use->parameter] + use->offset, sizeof pointer);
        if (pointer - (uintptr_t)region->base >= region->bytes)
            continue;
        if (use->is_read)
            return false;
        is_written |= use->is_written;
    }
    for (const gt_reach_pointer *pointer = region->pointers; pointer; pointer = pointer->next)
        if (pointer->origin.is_indirect)
            return false;
    return is_written && !region->variable && !derivable->textures.count;
}

/* A word in memory may only look like a pointer. If the kernel does follow one to memory that is
 * left out, it faults in the worker, and is not tuned. Zeros take room only in that worker. */
static gridtune_status check_memory(gt_capture *capture, const gt_reach *reach,
                                    const gt_derivable *derivable, const gt_launch *launch,
                                    uint64_t most_bytes)
{
    for (const gt_reached *region = reach->regions; region < reach->regions + reach->count;
         region++) {
        if (is_elsewhere(region) && region->has_argument)
            return gt_fail(GRIDTUNE_ERROR_ILLEGAL,
                           "%s points to memory of another device or process", region->origin.name);
        if (!is_elsewhere(region) &&
            (capture->is_in_memory || !is_only_written(region, derivable, launch->args)))
            capture->needed_bytes += region->bytes;
    }
    if (capture->needed_bytes > most_bytes)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "it uses %.0f MiB, and the limit is %.0f MiB",
                       (double)capture->needed_bytes / (1 << 20), (double)most_bytes / (1 << 20));
    return GRIDTUNE_OK;
}

static gridtune_status add_zeros(gt_capture *capture, const gt_reached *region)
{
    gt_part part = {.kind = GT_PART_REGION,
                    .is_zero = true,
                    .bytes = region->bytes,
                    .address = (uintptr_t)region->base};
    void *none;
    return gt_capture_add(capture, &part, region->origin.name, &none);
}

static gridtune_status copy_all(gt_capture *capture, const gt_reach *reach, const gt_code *code,
                                const gt_derivable *derivable, const gt_launch *launch)
{
    for (size_t i = 0; i < code->parameter_count; i++)
        GT_TRY(gt_capture_add_value(capture, launch->args[i], code->parameters[i].size));
    for (const gt_reached *region = reach->regions; region < reach->regions + reach->count;
         region++) {
        if (region->variable)
            GT_TRY(copy_region(capture, region, region->variable, launch->stream));
        /* The worker's variables lie elsewhere, so a pointer to one needs a copy of its own. */
        if (region->variable ? region->pointer_count > 1 : !is_elsewhere(region))
            GT_TRY(is_only_written(region, derivable, launch->args)
                       ? add_zeros(capture, region)
                       : copy_region(capture, region, NULL, launch->stream));
    }
    return gt_capture_textures(capture, derivable, launch);
}

gridtune_status gt_capture_launch(gt_capture *capture, cudaKernel_t kernel, const gt_code *code,
                                  const gt_derivable *derivable, const gt_launch *launch,
                                  const gt_seen_pointers *seen_pointers, uint64_t most_bytes)
{
    uint64_t room = most_bytes;
    if (capture->is_in_memory)
        GT_TRY(gt_capture_room(&room));
    GT_TRY(gt_capture_await(launch->stream, 0));
    GT_TRY(add_settings(capture, kernel, launch));
    /* Waiting would otherwise break a graph capture on any other stream. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&mode);
    gt_reach reach = {0};
    void **args = seen_pointers ? gt_loaded_arguments(&reach.heap, code, derivable, launch->args,
                                                      &capture->is_narrowed)
                                : launch->args;
    capture->needed_bytes = capture->is_in_memory ? 0 : code->image.size;
    gridtune_status status = gt_find_textures(capture, &reach, derivable, launch);
    if (status == GRIDTUNE_OK)
        status = find_memory(&reach, kernel, code, args, launch->stream);
    if (status == GRIDTUNE_OK && seen_pointers)
        status = gt_narrow_pools(&reach, seen_pointers, launch, &capture->is_narrowed);
    if (status == GRIDTUNE_OK)
        status =
            check_memory(capture, &reach, derivable, launch, room < most_bytes ? room : most_bytes);
    if (status == GRIDTUNE_OK)
        status = copy_all(capture, &reach, code, derivable, launch);
    gt_reach_free(&reach);
    gt_gpu_swap_capture_mode(&mode);
    return status;
}
