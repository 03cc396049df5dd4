/* From a descriptor to a kernel handle: its device, its key and its cached winners. */
#include "kernel/kernel.h"

#include "base/input.h"
#include "kernel/store.h"
#include "space/axes.h"
#include "space/key.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static gridtune_status no_gpu(cudaError_t error)
{
    return gt_fail(GRIDTUNE_ERROR_NO_GPU, "there is no usable GPU: %s", gt_gpu_error_text(error));
}

static gridtune_status add_device(gridtune *tuner, int ordinal, const gt_device **added)
{
    gt_device device = {.next = tuner->devices, .ordinal = ordinal};
    cudaError_t error = gt_gpu_describe_device(ordinal, &device.gpu);
    if (error != cudaSuccess)
        return no_gpu(error);
    /* Whole GiB, because what the driver keeps for itself varies between its versions. */
    const gt_device_limits *limits = &device.gpu.limits;
    snprintf(device.identity, sizeof device.identity, "%s, sm_%d%d, %u SMs, %" PRIu64 " GiB",
             device.gpu.name, limits->major, limits->minor, limits->sm_count,
             (device.gpu.memory_bytes + (1u << 29)) >> 30);
    GT_TRY(gt_store_load_device(tuner, &device));
    gt_device *kept = gt_heap_copy(&tuner->heap, &device, 1, sizeof device);
    if (!kept)
        return gt_no_memory();
    *added = tuner->devices = kept;
    return GRIDTUNE_OK;
}

static gridtune_status find_device(gridtune *tuner, const gt_device **device)
{
    int ordinal;
    cudaError_t error = gt_gpu_current_device(&ordinal);
    if (error != cudaSuccess)
        return no_gpu(error);
    for (*device = tuner->devices; *device; *device = (*device)->next)
        if ((*device)->ordinal == ordinal)
            return GRIDTUNE_OK;
    return add_device(tuner, ordinal, device);
}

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
                       device->identity, gt_gpu_error_text(error));
    return gt_cuda(error, "load its function");
}

/* With its symbol, because two instances of a template may be registered under one name. */
static gridtune_status hash_function(const gridtune_function *function, uint64_t *hash)
{
    uint64_t code;
    const char *symbol;
    GT_TRY(gt_gpu_hash_code(function->host, &code));
    GT_TRY(gt_cuda(gt_gpu_function_name(function->kernel, &symbol), "get its function's name"));
    *hash = gt_gpu_hash(symbol, strlen(symbol), gt_gpu_hash(&code, sizeof code, *hash));
    return GRIDTUNE_OK;
}

static gridtune_status fingerprint(gridtune_kernel *kernel, const char *version, gt_text *text)
{
    kernel->is_stored = true;
    if (version) {
        gt_text_add(text, "version:%s", version);
        return GRIDTUNE_OK;
    }
    uint64_t hash = 0;
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; i < kernel->space.variant_count && status == GRIDTUNE_OK; i++) {
        const gridtune_function *function = &kernel->space.variants[i].function;
        if (!function->host)
            return gt_fail(GRIDTUNE_ERROR_INVALID,
                           "a kernel that is loaded at run time needs desc.version");
        status = hash_function(function, &hash);
    }
    gt_text_add(text, "%016" PRIx64, hash);
    if (status != GRIDTUNE_ERROR_CACHE || kernel->tuner->settings.require_cache)
        return status;
    kernel->is_stored = false;
    gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
           "%s: %s; its winners stay in memory unless desc.version is set", kernel->identity.kernel,
           gridtune_last_error());
    return GRIDTUNE_OK;
}

static const char *space_text(gt_space *space)
{
    gt_text text = gt_text_in(NULL, 0);
    gt_space_key(space, &text);
    char *data = gt_heap_array(&space->heap, text.length + 1, 1);
    if (!data)
        return NULL;
    text = gt_text_in(data, text.length + 1);
    gt_space_key(space, &text);
    return data;
}

static gridtune_status identify(gridtune_kernel *kernel, const gridtune_kernel_desc *desc)
{
    gt_heap *heap = &kernel->space.heap;
    gt_identity *identity = &kernel->identity;
    identity->device = kernel->device->identity;
    identity->space = space_text(&kernel->space);
    identity->kernel = gt_heap_string(heap, desc->name);
    if (!identity->space || !identity->kernel)
        return gt_no_memory();

    char buffer[2 * GRIDTUNE_MAX_NAME + 16];
    gt_text text = gt_text_in(buffer, sizeof buffer);
    GT_TRY(fingerprint(kernel, desc->version, &text));
    identity->fingerprint = gt_heap_string(heap, buffer);

    const char *common = kernel->tuner->settings.tag, *own = desc->tag ? desc->tag : "";
    snprintf(buffer, sizeof buffer, "%s%s%s", common ? common : "", common && *own ? "/" : "", own);
    identity->tag = gt_heap_string(heap, buffer);
    return identity->fingerprint && identity->tag ? GRIDTUNE_OK : gt_no_memory();
}

/* One that names the kernel must fit it, and beats one that names none. */
static gridtune_status apply_pin_setting(gridtune_kernel *kernel)
{
    gt_pin_setting *chosen = NULL;
    gridtune_config config;
    for (gt_pin_setting *pin = kernel->tuner->settings.pins; pin; pin = pin->next) {
        if (pin->kernel ? strcmp(pin->kernel, kernel->identity.kernel) != 0 : chosen != NULL)
            continue;
        gridtune_status status = gt_config_read(&kernel->space, pin->config, &config);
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

static gridtune_status build(gridtune_kernel *kernel, const gridtune_kernel_desc *desc)
{
    const gt_settings *settings = &kernel->tuner->settings;
    gt_space *space = &kernel->space;
    if (desc->version)
        GT_TRY(gt_check_name("desc.version", desc->version));
    if (desc->tag && *desc->tag)
        GT_TRY(gt_check_name("desc.tag", desc->tag));
    GT_TRY(gt_space_declare(space, desc));
    GT_TRY(find_device(kernel->tuner, &kernel->device));
    space->device = kernel->device->gpu.limits;
    for (size_t i = 0; i < space->variant_count; i++)
        GT_TRY(describe_variant(kernel->device, &space->variants[i]));
    GT_TRY(gt_space_settle(space));

    kernel->baseline = gt_shape_of(space, &space->baseline);
    kernel->checks_device = kernel->device->gpu.has_siblings;
    kernel->logs_serving = settings->logger.level >= GRIDTUNE_LOG_INFO;
    kernel->serves_plainly =
        !kernel->logs_serving && !settings->strict && !(desc->flags & GRIDTUNE_BITWISE);
    kernel->learns = settings->mode == GRIDTUNE_MODE_ONLINE &&
                     (desc->flags & (GRIDTUNE_ONLINE | GRIDTUNE_BITWISE)) == GRIDTUNE_ONLINE;
    GT_TRY(identify(kernel, desc));
    kernel->trial_options = (gt_trial_options){.name = kernel->identity.kernel,
                                               .space = space,
                                               .logger = &settings->logger,
                                               .device = kernel->device->ordinal,
                                               .allocator = settings->allocator,
                                               .audit = settings->audit};
    return GRIDTUNE_OK;
}

static bool is_twin(const gridtune_kernel *a, const gridtune_kernel *b)
{
    if (a->device != b->device || !gt_same_identity(&a->identity, &b->identity) ||
        a->space.launcher != b->space.launcher || a->space.prepare != b->space.prepare ||
        a->space.flags != b->space.flags || a->space.variant_count != b->space.variant_count)
        return false;
    for (size_t i = 0; i < a->space.variant_count; i++)
        if (a->space.variants[i].function.kernel != b->space.variants[i].function.kernel)
            return false;
    return true;
}

/* Takes `*fresh` over, unless an earlier registration is the same. */
static gridtune_status enrol(gridtune_kernel **fresh, gridtune_kernel **handle)
{
    gridtune_kernel *kernel = *fresh;
    gridtune *tuner = kernel->tuner;
    for (*handle = tuner->kernels; *handle; *handle = (*handle)->next)
        if (is_twin(*handle, kernel))
            return GRIDTUNE_OK;
    GT_TRY(apply_pin_setting(kernel));
    GT_TRY(gt_store_adopt_loaded(kernel));
    kernel->next = tuner->kernels;
    tuner->kernels = *handle = kernel;
    *fresh = NULL;
    return GRIDTUNE_OK;
}

void gt_kernel_destroy(gridtune_kernel *kernel)
{
    if (!kernel)
        return;
    gt_winners_free(&kernel->winners);
    gt_space_free(&kernel->space);
    free(kernel);
}

gridtune_status gt_kernel_register(gridtune *tuner, const gridtune_kernel_desc *desc,
                                   gridtune_kernel **handle)
{
    GT_TRY(gt_check_name("desc.name", desc->name));
    gridtune_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return gt_no_memory();
    kernel->tuner = tuner;
    gt_winners_init(&kernel->winners);

    pthread_mutex_lock(&tuner->lock);
    gridtune_status status = build(kernel, desc);
    if (status == GRIDTUNE_OK)
        status = enrol(&kernel, handle);
    pthread_mutex_unlock(&tuner->lock);
    gt_kernel_destroy(kernel);
    return status == GRIDTUNE_ERROR_NO_GPU ? status : gt_about(desc->name, status);
}
