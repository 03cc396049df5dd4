/* A tuner's table of the kernels that may get derived variants. */
#include "derive/serve.h"

#include "binary/loaded.h"
#include "handle/tuner.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

static _Atomic(gt_original *) *chain_of(gridtune *tuner, const void *handle)
{
    return &tuner->originals[((uintptr_t)handle * GT_GOLDEN_RATIO >> 32) % GT_ORIGINAL_CHAINS];
}

/* This gives the thread a context if it has none, as the launch would. */
static uint64_t current_context(void)
{
    gt_gpu_context context = {.id = gt_gpu_context_id()};
    if (!context.id)
        gt_gpu_stream_context(NULL, &context);
    return context.id;
}

gt_original *gt_original_find(gridtune *tuner, const void *handle)
{
    uint64_t context = current_context();
    gt_original *original = *chain_of(tuner, handle);
    while (original && (original->handle != handle || original->context != context))
        original = original->next;
    return original;
}

bool gt_original_is_first(const gt_original *original)
{
    for (size_t i = 0; i < GT_ORIGINAL_CHAINS; i++)
        for (const gt_original *other = original->tuner->originals[i]; other; other = other->next)
            if (other != original && other->image.data == original->image.data &&
                other->context == original->context)
                return false;
    return true;
}

gridtune_status gt_original_describe(const gt_original *original, gt_heap *heap, gt_code *code)
{
    int arch = gt_arch_of(&original->device->gpu.limits);
    return original->host ? gt_loaded_describe(heap, original->host, original->symbol, arch, code)
                          : gt_code_describe(heap, original->image, original->symbol, arch, code);
}

gridtune_status gt_derived_identity(gt_heap *heap, const gridtune *tuner, const gt_device *device,
                                    const char *symbol, uint64_t fingerprint, gt_identity *identity)
{
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, fingerprint);
    *identity = (gt_identity){.device = device->model.name,
                              .kernel = gt_heap_string(heap, symbol),
                              .fingerprint = gt_heap_string(heap, digits),
                              .tag = tuner->settings.tag ? tuner->settings.tag : ""};
    return identity->kernel && identity->fingerprint ? GRIDTUNE_OK : gt_no_memory();
}

gt_derived_space gt_derived_space_of(const uint32_t block[3], bool is_unproved)
{
    gt_derived_space space;
    snprintf(space.text, sizeof space.text, "derived from a block of %ux%ux%u%s", block[0],
             block[1], block[2], is_unproved ? ", unproved" : "");
    return space;
}

static gridtune_status find_symbol(gt_original *original)
{
    const char *symbol;
    cudaError_t error = gt_gpu_function_name(original->kernel, &symbol);
    if (error == cudaErrorCallRequiresNewerDriver && original->host)
        return gt_loaded_symbol(&original->heap, original->host,
                                gt_arch_of(&original->device->gpu.limits), &original->symbol);
    GT_TRY(gt_cuda(error, "get its name"));
    original->symbol = gt_heap_string(&original->heap, symbol);
    return original->symbol ? GRIDTUNE_OK : gt_no_memory();
}

/* Tuning says why, if there is none. */
static void find_image(gt_original *original)
{
    gt_heap heap = {0};
    gt_code code;
    if (gt_original_describe(original, &heap, &code) == GRIDTUNE_OK)
        original->image = code.image;
    gt_heap_free(&heap);
}

static gridtune_status identify(gt_original *original)
{
    if (!original->kernel || (!original->host && !original->image.data))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "its device code is not in a binary");
    if (!original->symbol)
        GT_TRY(find_symbol(original));
    int arch = gt_arch_of(&original->device->gpu.limits);
    uint64_t *hash = &original->fingerprint;
    if (!*hash)
        GT_TRY(original->host ? gt_loaded_fingerprint(original->host, original->symbol, arch, hash)
                              : gt_code_fingerprint(original->image, original->symbol, arch, hash));
    if (original->host)
        find_image(original);
    GT_TRY(gt_derived_identity(&original->heap, original->tuner, original->device, original->symbol,
                               *hash, &original->identity));
    return original->surroundings->read_winners(original->tuner, original->device, original->symbol,
                                                *hash, &original->stored);
}

/* If its library were unloaded, another kernel could come to have this address. */
static void keep_loaded(const void *host)
{
    Dl_info info;
    void *library = host && dladdr(host, &info)
                        ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)
                        : NULL;
    if (library)
        dlclose(library);
}

gridtune_status gt_original_add(gridtune *tuner, const gt_original *given, gt_original **added)
{
    const gt_device *device;
    GT_TRY(gt_current_device(tuner, &device));
    gt_original *original = *added = malloc(sizeof *original);
    if (!original)
        return gt_no_memory();
    *original = (gt_original){.handle = given->handle,
                              .device = device,
                              .tuner = tuner,
                              .kernel = given->kernel,
                              .host = given->host,
                              .image = given->image,
                              .symbol = given->symbol,
                              .fingerprint = given->fingerprint,
                              .surroundings = given->surroundings,
                              .parameters = given->parameters,
                              .parameter_count = given->parameter_count,
                              .launches_passed = given->launches_passed,
                              .context = current_context(),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    keep_loaded(original->host);
    if (identify(original) != GRIDTUNE_OK) {
        original->is_refused = true;
        gt_log(&tuner->settings.logger, GRIDTUNE_LOG_INFO, "%s is launched as it is: %s",
               original->symbol ? original->symbol : "a kernel", gridtune_last_error());
    }
    /* If two threads add one kernel, the later hides the earlier, which does no harm. */
    _Atomic(gt_original *) *chain = chain_of(tuner, original->handle);
    original->next = *chain;
    while (!atomic_compare_exchange_weak(chain, &original->next, original))
        continue;
    return GRIDTUNE_OK;
}

/* The events of another context are left to it, since it may have ended. */
static void destroy(gt_original *original)
{
    for (gt_derived_entry *entry = original->entries; entry; entry = entry->next)
        if (entry->check.sampler.samples->start && original->context == gt_gpu_context_id())
            gt_check_visit(&entry->check, gt_sampler_flush);
    for (gt_derived_winner *winner = original->winners; winner; winner = winner->older) {
        gt_contents_free(&winner->record);
        for (int kind = 0; kind < GT_CODE_KINDS; kind++)
            if (winner->variants[kind])
                gt_space_free(&winner->variants[kind]->space);
    }
    gt_contents_free(&original->stored);
    gt_heap_free(&original->heap);
    free(original);
}

void gt_originals_free(gridtune *tuner)
{
    for (size_t i = 0; i < GT_ORIGINAL_CHAINS; i++) {
        for (gt_original *original = tuner->originals[i], *next; original; original = next) {
            next = original->next;
            destroy(original);
        }
    }
}
