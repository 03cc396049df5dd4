#include "run/preload/kernels.h"

#include "binary/sources.h"
#include "gpu/settings.h"
#include "handle/tuner.h"
#include "run/preload/origin.h"
#include "run/preload/process.h"

#include <cuda.h>
#include <stdlib.h>

static gridtune_status check_for_ptx(const gt_module *module, int arch, int *other_arch)
{
    gt_image_entry running;
    GT_TRY(gt_code_running(module->image, arch, &running));
    if (running.ptx && module->has_jit_options)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "was loaded with options for the driver's compiler");
    return gt_check_for_ptx(module->image, arch, other_arch);
}

/* Libraries have many kernels and no PTX, and finding that out unpacks their code. */
static gridtune_status check_module(gt_module *module, int arch)
{
    if (!module)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "its code was loaded in a way that is not followed");
    const char *obstacle = module->obstacle;
    if (obstacle && module->obstacle_arch == arch)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "%s", obstacle);
    if (module->checked_arch == arch)
        return GRIDTUNE_OK;
    int other_arch = 0;
    gridtune_status status = check_for_ptx(module, arch, &other_arch);
    status = gt_origin_judge(module, status, other_arch != 0);
    module->checked_arch = status == GRIDTUNE_OK ? arch : 0;
    if (status != GRIDTUNE_OK && !obstacle) {
        module->obstacle = strdup(gridtune_last_error());
        module->obstacle_arch = arch;
    }
    return status;
}

static gridtune_status read_code(gt_seen_kernel *kernel, uint64_t *fingerprint)
{
    gt_heap heap = {0};
    gt_code code;
    gt_module *module = kernel->function->module;
    gridtune_status status =
        gt_catalogue_look_up(&module->catalogue, &heap, module->image, kernel->function->symbol,
                             gt_arch_of(&kernel->device->gpu.limits), &code, fingerprint);
    if (status == GRIDTUNE_OK && code.parameter_count > GT_MAX_DERIVED_PARAMETERS)
        status =
            gt_fail(GRIDTUNE_ERROR_ILLEGAL, "has over %d parameters", GT_MAX_DERIVED_PARAMETERS);
    for (size_t i = 0; status == GRIDTUNE_OK && i < code.parameter_count; i++) {
        kernel->parameters[kernel->parameter_count++] = code.parameters[i];
        kernel->argument_bytes = code.parameters[i].offset + code.parameters[i].size;
    }
    kernel->packed_bytes = kernel->argument_bytes;
    gt_heap_free(&heap);
    return status;
}

static gridtune_status find_original(gt_seen_kernel *kernel)
{
    const gt_function *function = kernel->function;
    GT_TRY(check_module(function->module, gt_arch_of(&kernel->device->gpu.limits)));
    if (gt_process.profile->mode == GT_RUN_SURVEY)
        return GRIDTUNE_OK;
    uint64_t fingerprint;
    GT_TRY(read_code(kernel, &fingerprint));
    /* As at a handle's first launch, for this may be another context: see modules.c. */
    cudaKernel_t bound = kernel->handle;
    gt_module_note_use(kernel->handle);
    gt_gpu_bind_to_context(&bound);
    gt_original *original;
    GT_TRY(gt_original_add(gt_process.tuner,
                           &(gt_original){.handle = kernel,
                                          .kernel = kernel->handle,
                                          .image = function->module->image,
                                          .symbol = function->symbol,
                                          .fingerprint = fingerprint,
                                          .surroundings = &gt_process.surroundings,
                                          .parameters = kernel->parameters,
                                          .parameter_count = kernel->parameter_count,
                                          .launches_passed = function->launches_to_pass},
                           &original));
    if (original->is_refused)
        return GRIDTUNE_ERROR_ILLEGAL;
    kernel->original = original;
    return GRIDTUNE_OK;
}

static gt_seen_kernel *find_in(const gt_function *function, uint64_t context)
{
    gt_seen_kernel *kernel = function->kernels;
    while (kernel && kernel->context != context)
        kernel = kernel->next;
    return kernel;
}

static gt_seen_kernel *create(gt_function *function, const void *handle, uint64_t context)
{
    gt_seen_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel || gt_current_device(gt_process.tuner, &kernel->device) != GRIDTUNE_OK) {
        free(kernel);
        return NULL;
    }
    kernel->next = function->kernels;
    kernel->context = context;
    kernel->function = function;
    kernel->handle = (cudaKernel_t)handle;
    kernel->mirrored_changes = function->attribute_changes;
    if (find_original(kernel) != GRIDTUNE_OK)
        snprintf(kernel->obstacle, sizeof kernel->obstacle, "%s", gridtune_last_error());
    function->kernels = kernel;
    return kernel;
}

__attribute__((cold)) static gt_seen_kernel *add(gt_function *function, const void *handle,
                                                 uint64_t context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    gt_seen_kernel *kernel = find_in(function, context);
    kernel = kernel ? kernel : create(function, handle, context);
    pthread_mutex_unlock(&lock);
    return kernel;
}

gt_seen_kernel *gt_seen_kernel_of(const void *handle)
{
    uint64_t valid_in;
    gt_function *function = gt_function_find(handle, &valid_in);
    if (!function || function->launches_to_pass == GT_ALL_LAUNCHES)
        return NULL;
    uint64_t context = gt_gpu_context_id();
    if (!context || (valid_in != GT_ANY_CONTEXT && valid_in != context))
        return NULL;
    gt_seen_kernel *kernel = find_in(function, context);
    return kernel ? kernel : add(function, handle, context);
}

gt_seen_kernel *gt_seen_kernel_adopt(const void *handle)
{
    uint64_t context = gt_gpu_context_id(), valid_in;
    const char *symbol = "(unnamed)";
    if (!context || (gt_function_find(handle, &valid_in) && valid_in == GT_ANY_CONTEXT))
        return NULL;
    gt_gpu_function_name((cudaKernel_t)handle, &symbol);
    gt_function_add(handle, context, NULL, symbol);
    return gt_seen_kernel_of(handle);
}

size_t gt_unpack_arguments(const gt_seen_kernel *kernel, void **extra,
                           void *args[GT_MAX_DERIVED_PARAMETERS])
{
    char *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
        if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            size = extra[1];
        else
            return 0;
    }
    if (!buffer || !size || *size < kernel->argument_bytes)
        return 0;
    for (size_t i = 0; i < kernel->parameter_count; i++)
        args[i] = buffer + kernel->parameters[i].offset;
    return *size;
}

__attribute__((cold)) static void mirror_attributes(gt_seen_kernel *kernel)
{
    kernel->mirrored_changes = kernel->function->attribute_changes;
    for (const gt_derived_entry *entry = kernel->original->entries; entry; entry = entry->next) {
        const gt_derived_winner *winner = entry->winner;
        for (int kind = 0; winner && kind < GT_CODE_KINDS; kind++)
            if (winner->variants[kind])
                gt_gpu_copy_attributes(winner->variants[kind]->space.variants[0].function.kernel,
                                       kernel->handle);
    }
}

gt_derived_entry *gt_seen_entry(gt_seen_kernel *kernel, const gt_launch *launch, bool is_in_graph)
{
    if (kernel->mirrored_changes != kernel->function->attribute_changes)
        mirror_attributes(kernel);
    gt_derived_entry *entry = gt_derived_entry_of(kernel->original, launch);
    if (entry && is_in_graph)
        gt_derived_hurry(entry, NULL);
    return entry;
}

static gt_nearness nearness_of(const gt_derived_entry *entry)
{
    const gt_derived_winner *winner = entry->winner;
    if (!winner)
        return entry->original->stored.winner_count ? GT_NO_WINNER_FOR_SIZE : GT_NO_WINNER_FOR_CODE;
    if (!gt_is_servable(winner->record.winners))
        return GT_NO_WINNER_FOR_SIZE;
    return winner->state == GT_LOADED ? GT_WINNER_UNSUITED : GT_WINNER_NOT_LOADED;
}

bool gt_seen_plan(const gt_seen_kernel *kernel, gt_derived_entry *entry, const gt_launch *launch,
                  gt_derived_plan *plan)
{
    const gt_derived_winner *winner = entry ? entry->winner : NULL;
    bool is_suited = winner && winner->state == GT_LOADED &&
                     winner->parameter_count == kernel->parameter_count &&
                     gt_derived_plan_of(entry, launch, plan);
    if (entry && !gt_process.has_served) {
        gt_note_nearness(gt_process.profile, is_suited ? GT_SERVED : nearness_of(entry));
        if (is_suited)
            gt_process.has_served = true;
    }
    return is_suited;
}
