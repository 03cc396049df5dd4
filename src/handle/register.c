/* From a descriptor to a kernel handle: its device, its key and its cached winners. */
#include "handle/kernel.h"

#include "base/hash.h"
#include "base/input.h"
#include "gpu/helpers.h"
#include "handle/identity.h"
#include "handle/source.h"
#include "handle/stored.h"
#include "handle/stored_builds.h"
#include "handle/tuner.h"
#include "space/axes.h"

#include <stdlib.h>

static gridtune_status describe_variant(const gt_device *device, gt_variant *variant)
{
    cudaError_t error = variant->function.error;
    if (error == cudaSuccess && !variant->function.kernel)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "set its function, with GRIDTUNE_FUNCTION");
    if (error == cudaSuccess)
        error = gt_gpu_describe_function(variant->function.kernel, device->ordinal,
                                         &device->gpu.limits, &variant->limits);
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorDevicesUnavailable ||
        error == cudaErrorUnsupportedPtxVersion)
        return gt_fail(GRIDTUNE_ERROR_NO_GPU, "there is no usable GPU: %s cannot run it: %s",
                       device->model.name, gt_gpu_error_text(error));
    return gt_cuda(error, "load its function");
}

/* A CUkernel outlives a device reset, but takes 2% longer to launch than the CUfunction that it has
 * in one context. So launches use that for as long as its context is current. */
static gridtune_status bind_variants(gridtune_kernel *kernel)
{
    gt_space *space = &kernel->space;
    kernel->bound = gt_heap_array(&space->heap, space->variant_count, sizeof(cudaKernel_t));
    if (!kernel->bound)
        return gt_no_memory();
    for (size_t i = 0; i < space->variant_count; i++) {
        kernel->bound[i] = space->variants[i].function.kernel;
        GT_TRY(gt_cuda(gt_gpu_bind_to_context(&kernel->bound[i]), "load its function"));
    }
    if (kernel->bound[0] != space->variants[0].function.kernel)
        kernel->bound_context = gt_gpu_context_id();
    return GRIDTUNE_OK;
}

/* One that names the kernel must fit it, and beats one that names none. */
static gridtune_status apply_pin_setting(gridtune_kernel *kernel)
{
    /* A pin's leading spaces are not read. */
    const char *name = kernel->identity.kernel + strspn(kernel->identity.kernel, " ");
    gt_pin_setting *chosen = NULL;
    gridtune_config config;
    for (gt_pin_setting *pin = kernel->tuner->settings.pins; pin; pin = pin->next) {
        if (pin->kernel ? strcmp(pin->kernel, name) != 0 : chosen != NULL)
            continue;
        gridtune_status status = gt_config_read(&kernel->space, pin->config, &config);
        if (status == GRIDTUNE_OK && kernel->builds)
            status = gt_source_require(kernel, config.variant);
        if (status == GRIDTUNE_OK)
            status = gt_shape_check(&kernel->space, &config, "it");
        if (status == GRIDTUNE_OK)
            chosen = pin;
        if (pin->kernel) {
            pin->used = true;
            GT_TRY(gt_about("GRIDTUNE_PIN", status));
            break;
        }
    }
    if (!chosen)
        return GRIDTUNE_OK;
    chosen->used = true;
    kernel->pinned_by_setting = true;
    kernel->pin = gt_winners_keep(&kernel->winners, &kernel->space, &config);
    return kernel->pin ? GRIDTUNE_OK : gt_no_memory();
}

static gridtune_status describe(gridtune_kernel *kernel, const char *name,
                                const gt_description *description)
{
    gt_space *space = &kernel->space;
    GT_TRY(description ? gt_described_device(kernel->tuner, description->gpu, &kernel->device)
                       : gt_current_device(kernel->tuner, &kernel->device));
    space->device = kernel->device->gpu.limits;
    space->count_resident = description ? NULL : gt_gpu_count_resident;
    if (kernel->builds)
        GT_TRY(gt_kernel_open_builds(kernel, name));
    for (size_t i = 0; !kernel->builds && i < space->variant_count; i++) {
        if (description)
            space->variants[i].limits = description->limits[i];
        else
            GT_TRY(describe_variant(kernel->device, &space->variants[i]));
    }
    if (!description && !kernel->builds && !space->launcher)
        GT_TRY(bind_variants(kernel));
    /* Loaded during a tune, they would wait for every other stream. A tune reports a failure. */
    gridtune_mode mode = kernel->tuner->settings.mode;
    if (!description && mode != GRIDTUNE_MODE_CACHED && mode != GRIDTUNE_MODE_OFF)
        gt_gpu_load_helpers();
    return GRIDTUNE_OK;
}

static gridtune_status build(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                             const gt_description *description, const gridtune_source *source)
{
    const gt_settings *settings = &kernel->tuner->settings;
    gt_space *space = &kernel->space;
    if (desc->version || description)
        GT_TRY(gt_check_name("desc.version", desc->version));
    if (desc->tag && *desc->tag)
        GT_TRY(gt_check_name("desc.tag", desc->tag));
    GT_TRY(source ? gt_source_declare(kernel, desc, source) : gt_space_declare(space, desc));
    GT_TRY(describe(kernel, desc->name, description));
    GT_TRY(gt_space_settle(space));

    kernel->baseline = gt_shape_of(space, &space->baseline);
    kernel->ready_baseline = gt_ready_plan_of(&kernel->baseline, GRIDTUNE_ORIGIN_BASELINE);
    kernel->checks_device = kernel->device->gpu.has_siblings;
    kernel->logs_serving = settings->logger.level >= GRIDTUNE_LOG_INFO;
    kernel->learns = settings->mode == GRIDTUNE_MODE_ONLINE &&
                     (desc->flags & (GRIDTUNE_ONLINE | GRIDTUNE_BITWISE)) == GRIDTUNE_ONLINE;
    GT_TRY(gt_kernel_identify(kernel, desc,
                              description ? description->family
                              : source    ? source->function
                                          : NULL));
    kernel->trial_options = (gt_trial_options){.name = kernel->identity.kernel,
                                               .space = space,
                                               .logger = &settings->logger,
                                               .device = kernel->device->ordinal,
                                               .allocator = settings->allocator,
                                               .audit = settings->audit,
                                               .has_named = &kernel->has_named_undeclared};
    return GRIDTUNE_OK;
}

static bool is_same_kernel(const gridtune_kernel *a, const gridtune_kernel *b)
{
    /* Each registration of a source loads functions of its own. */
    bool has_functions = !a->builds || !b->builds;
    if ((has_functions &&
         a->space.variants[0].function.kernel != b->space.variants[0].function.kernel) ||
        a->device != b->device || !gt_same_identity(&a->identity, &b->identity) ||
        a->space.launcher != b->space.launcher || a->space.prepare != b->space.prepare ||
        a->space.flags != b->space.flags || a->space.variant_count != b->space.variant_count)
        return false;
    for (size_t i = 1; has_functions && i < a->space.variant_count; i++)
        if (a->space.variants[i].function.kernel != b->space.variants[i].function.kernel)
            return false;
    return true;
}

static gridtune_kernel **chain_of(const gridtune_kernel *kernel)
{
    const char *name = kernel->identity.kernel;
    return &kernel->tuner->kernels[gt_hash(name, strlen(name), 0) % GT_KERNEL_CHAINS];
}

/* Takes `*fresh` over, unless an earlier registration is the same. */
static gridtune_status add_to_tuner(gridtune_kernel **fresh, gridtune_kernel **handle)
{
    gridtune_kernel *kernel = *fresh, **chain = chain_of(kernel);
    for (*handle = *chain; *handle; *handle = (*handle)->next) {
        if (is_same_kernel(*handle, kernel)) {
            (*handle)->registrations++;
            return GRIDTUNE_OK;
        }
    }
    GT_TRY(apply_pin_setting(kernel));
    GT_TRY(gt_kernel_load(kernel));
    kernel->registrations = 1;
    kernel->next = *chain;
    *chain = *handle = kernel;
    *fresh = NULL;
    return GRIDTUNE_OK;
}

bool gt_kernel_unregister(gridtune_kernel *kernel)
{
    gridtune *tuner = kernel->tuner;
    pthread_mutex_lock(&tuner->lock);
    bool is_last = --kernel->registrations == 0;
    gridtune_kernel **link = chain_of(kernel);
    while (*link != kernel)
        link = &(*link)->next;
    if (is_last)
        *link = kernel->next;
    pthread_mutex_unlock(&tuner->lock);
    return is_last;
}

void gt_kernel_destroy(gridtune_kernel *kernel)
{
    if (!kernel)
        return;
    gt_winners_free(&kernel->winners);
    gt_space_free(&kernel->space);
    gt_source_free(kernel->builds);
    free(kernel);
}

/* `description` is NULL where CUDA is to be asked. */
static gridtune_status register_any(gridtune *tuner, const gridtune_kernel_desc *desc,
                                    const gt_description *description,
                                    const gridtune_source *source, gridtune_kernel **handle)
{
    GT_TRY(gt_check_name("desc.name", desc->name));
    gridtune_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return gt_no_memory();
    kernel->tuner = tuner;
    gt_winners_init(&kernel->winners);

    gridtune_status status = build(kernel, desc, description, source);
    if (status == GRIDTUNE_OK) {
        pthread_mutex_lock(&tuner->lock);
        status = add_to_tuner(&kernel, handle);
        pthread_mutex_unlock(&tuner->lock);
    }
    gt_kernel_destroy(kernel);
    return status == GRIDTUNE_ERROR_NO_GPU ? status : gt_about(desc->name, status);
}

gridtune_status gt_kernel_register(gridtune *tuner, const gridtune_kernel_desc *desc,
                                   gridtune_kernel **handle)
{
    return register_any(tuner, desc, NULL, NULL, handle);
}

gridtune_status gt_kernel_register_described(gridtune *tuner, const gridtune_kernel_desc *desc,
                                             const gt_description *description,
                                             gridtune_kernel **handle)
{
    return register_any(tuner, desc, description, NULL, handle);
}

gridtune_status gt_kernel_register_source(gridtune *tuner, const gridtune_kernel_desc *desc,
                                          const gridtune_source *source, gridtune_kernel **handle)
{
    return register_any(tuner, desc, NULL, source, handle);
}
