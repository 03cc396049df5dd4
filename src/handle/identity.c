#include "handle/identity.h"

#include "base/hash.h"
#include "binary/loaded.h"
#include "handle/source.h"
#include "space/key.h"

#include <inttypes.h>
#include <stdio.h>

#define VERSION "version:"

typedef struct gt_fingerprint_text {
    char text[17];
} gt_fingerprint_text;

bool gt_same_identity(const gt_identity *a, const gt_identity *b)
{
    return !strcmp(a->kernel, b->kernel) && !strcmp(a->fingerprint, b->fingerprint) &&
           !strcmp(a->space, b->space) && !strcmp(a->tag, b->tag) && !strcmp(a->device, b->device);
}

/* GRIDTUNE_ERROR_CACHE if neither the driver nor the binary can tell it. It may lie in `heap`. */
static gridtune_status find_symbol(const gridtune_kernel *kernel, const gridtune_function *function,
                                   gt_heap *heap, const char **symbol)
{
    cudaError_t error = gt_gpu_function_name(function->kernel, symbol);
    if (error != cudaErrorCallRequiresNewerDriver)
        return gt_cuda(error, "get its function's name");
    if (!function->host)
        return gt_fail(GRIDTUNE_ERROR_CACHE, "%s", gt_gpu_error_text(error));
    return gt_loaded_symbol(heap, function->host, gt_arch_of(&kernel->space.device), symbol);
}

typedef enum scope { OWN_CODE, WHOLE_BINARY } scope;

static gridtune_status hash_function(const gridtune_kernel *kernel,
                                     const gridtune_function *function, scope covered,
                                     gt_heap *heap, uint64_t *hash)
{
    uint64_t code;
    const char *symbol;
    GT_TRY(find_symbol(kernel, function, heap, &symbol));
    GT_TRY(covered == OWN_CODE ? gt_loaded_fingerprint(function->host, symbol,
                                                       gt_arch_of(&kernel->space.device), &code)
                               : gt_loaded_binary_hash(function->host, &code));
    *hash = gt_hash(&code, sizeof code, *hash);
    /* Two instances of a template may be registered under one name. */
    if (covered == WHOLE_BINARY)
        *hash = gt_hash(symbol, strlen(symbol), *hash);
    return GRIDTUNE_OK;
}

/* Leaves the text empty if it fails. */
static gridtune_status hash_variants(const gridtune_kernel *kernel, scope covered,
                                     gt_fingerprint_text *digits)
{
    gt_heap heap = {0};
    uint64_t hash = 0;
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; i < kernel->space.variant_count && status == GRIDTUNE_OK; i++)
        status = hash_function(kernel, &kernel->space.variants[i].function, covered, &heap, &hash);
    gt_heap_free(&heap);
    *digits = (gt_fingerprint_text){""};
    if (status == GRIDTUNE_OK)
        snprintf(digits->text, sizeof digits->text, "%016" PRIx64, hash);
    return status;
}

static gridtune_status keep_fingerprint(gridtune_kernel *kernel, const char *text)
{
    kernel->identity.fingerprint = gt_heap_string(&kernel->space.heap, text);
    return kernel->identity.fingerprint ? GRIDTUNE_OK : gt_no_memory();
}

static gridtune_status fingerprint(gridtune_kernel *kernel, const char *version)
{
    kernel->is_stored = !version || strcmp(version, GRIDTUNE_NO_VERSION) != 0;
    if (kernel->builds)
        return keep_fingerprint(kernel, kernel->builds->fingerprint);
    if (version) {
        char text[sizeof VERSION + GRIDTUNE_MAX_NAME];
        snprintf(text, sizeof text, VERSION "%s", version);
        return keep_fingerprint(kernel, text);
    }
    for (size_t i = 0; i < kernel->space.variant_count; i++)
        if (!kernel->space.variants[i].function.host)
            return gt_fail(GRIDTUNE_ERROR_INVALID,
                           "a kernel that is loaded at run time needs desc.version");
    /* A launcher may run any kernel of the binary. The binary's hash also does for code in a format
     * that cannot be taken apart. */
    gt_fingerprint_text digits;
    gridtune_status status =
        kernel->space.launcher ? GRIDTUNE_ERROR_CACHE : hash_variants(kernel, OWN_CODE, &digits);
    if (status == GRIDTUNE_ERROR_CACHE)
        status = hash_variants(kernel, WHOLE_BINARY, &digits);
    GT_TRY(keep_fingerprint(kernel, digits.text));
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
    gt_text text = gt_text_on(&space->heap);
    gt_space_key(space, &text);
    return gt_text_whole(&text);
}

/* The tuner's tag, which outlives the kernel, and then the descriptor's. Either may be NULL. */
static const char *joined_tag(gt_heap *heap, const char *common, const char *own)
{
    if (!own || !*own)
        return common ? common : "";
    char text[2 * GRIDTUNE_MAX_NAME + sizeof "/"];
    snprintf(text, sizeof text, "%s%s%s", common ? common : "", common ? "/" : "", own);
    return gt_heap_string(heap, text);
}

static gridtune_status keep_family(gridtune_kernel *kernel, const char *family)
{
    gt_heap *heap = &kernel->space.heap;
    gridtune_status status =
        family ? GRIDTUNE_OK
               : find_symbol(kernel, &kernel->space.variants[0].function, heap, &family);
    if (status != GRIDTUNE_OK && status != GRIDTUNE_ERROR_CACHE)
        return status;
    kernel->family = status == GRIDTUNE_OK ? gt_heap_string(heap, family) : "";
    return kernel->family ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status gt_kernel_identify(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                                   const char *family)
{
    gt_heap *heap = &kernel->space.heap;
    gt_identity *identity = &kernel->identity;
    identity->device = kernel->device->model.name;
    identity->space = space_text(&kernel->space);
    identity->kernel = gt_heap_string(heap, desc->name);
    identity->tag = joined_tag(heap, kernel->tuner->settings.tag, desc->tag);
    if (!identity->space || !identity->kernel || !identity->tag)
        return gt_no_memory();
    GT_TRY(keep_family(kernel, family));
    return fingerprint(kernel, desc->version);
}
