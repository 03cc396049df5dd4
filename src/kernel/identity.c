#include "kernel/identity.h"

#include "space/key.h"

#include <inttypes.h>
#include <stdio.h>

bool gt_same_identity(const gt_identity *a, const gt_identity *b)
{
    return !strcmp(a->kernel, b->kernel) && !strcmp(a->fingerprint, b->fingerprint) &&
           !strcmp(a->space, b->space) && !strcmp(a->tag, b->tag) && !strcmp(a->device, b->device);
}

gt_binary_fingerprint gt_binary_fingerprint_of(const gridtune_kernel *kernel)
{
    (void)kernel;
    return (gt_binary_fingerprint){""};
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

/* A driver that cannot name functions leaves the source unknown. */
static const char *symbol_of(const gridtune_kernel *kernel)
{
    const char *symbol;
    cudaKernel_t function = kernel->space.variants[0].function.kernel;
    return gt_gpu_function_name(function, &symbol) == cudaSuccess ? symbol : "";
}

gridtune_status gt_kernel_identify(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                                   const char *source)
{
    gt_heap *heap = &kernel->space.heap;
    gt_identity *identity = &kernel->identity;
    identity->device = kernel->device->identity;
    identity->space = space_text(&kernel->space);
    identity->kernel = gt_heap_string(heap, desc->name);
    kernel->source = gt_heap_string(heap, source ? source : symbol_of(kernel));
    if (!identity->space || !identity->kernel || !kernel->source)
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
