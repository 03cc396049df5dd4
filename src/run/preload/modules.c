#include "run/preload/modules.h"

#include "derive/neighbours.h"
#include "handle/winners.h"
#include "run/preload/process.h"

#include <stdlib.h>

/* Few enough that a kernel's first launch seldom touches a new page. */
enum { CHAINS = 1 << 10 };

typedef struct meaning {
    struct meaning *next;
    const void *handle;
    atomic_uint launches_to_pass;
    atomic_bool is_launched;
    uint64_t context;
    gt_module *module;
    gt_function *function; /* NULL if the handle is the module's own */
} meaning;

static _Atomic(meaning *) chains[CHAINS];

static _Atomic(meaning *) *chain_of(const void *handle)
{
    return &chains[((uintptr_t)handle * GT_GOLDEN_RATIO >> 32) % CHAINS];
}

static meaning *newest(const void *handle)
{
    meaning *found = *chain_of(handle);
    while (found && found->handle != handle)
        found = found->next;
    return found;
}

static const meaning *find(const void *handle)
{
    const meaning *found = newest(handle);
    return found && !(found->module && found->module->is_unloaded) ? found : NULL;
}

static bool add(meaning given)
{
    meaning *added = malloc(sizeof *added);
    if (!added)
        return false;
    _Atomic(meaning *) *chain = chain_of(given.handle);
    *added = given;
    added->launches_to_pass = given.function ? given.function->launches_to_pass : 0;
    added->next = *chain;
    while (!atomic_compare_exchange_weak(chain, &added->next, added))
        continue;
    return true;
}

gt_module *gt_module_add(const void *handle, uint64_t context, gt_span image, bool is_kept,
                         bool has_jit_options)
{
    gt_module *module = malloc(sizeof *module);
    char *copy = is_kept ? NULL : malloc(image.size + 1);
    if (module && (is_kept || copy)) {
        image.data = is_kept ? image.data : memcpy(copy, image.data, image.size);
        *module =
            (gt_module){.image = image, .owns_image = !is_kept, .has_jit_options = has_jit_options};
        if (add((meaning){.handle = handle, .context = context, .module = module}))
            return module;
    }
    free(module);
    free(copy);
    return NULL;
}

void gt_module_remove(const void *handle)
{
    const meaning *found = find(handle);
    if (!found || found->function || atomic_exchange(&found->module->is_unloaded, true))
        return;
    gt_catalogue_free(&found->module->catalogue);
    if (found->module->owns_image)
        free((void *)found->module->image.data);
}

gt_function *gt_function_add(const void *handle, uint64_t context, const void *module,
                             const char *symbol)
{
    const meaning *owner = module ? find(module) : NULL, *known = find(handle);
    if (owner && (owner->function || (owner->context && owner->context != context)))
        owner = NULL;
    meaning added = {.handle = handle, .context = context, .module = owner ? owner->module : NULL};
    /* Some programs ask for a function before each launch. */
    if (known && known->function && known->context == context && known->module == added.module &&
        strcmp(known->function->symbol, symbol) == 0)
        return known->function;
    size_t size = strlen(symbol) + 1;
    if (!(added.function = calloc(1, sizeof(gt_function) + size)))
        return NULL;
    added.function->module = added.module;
    added.function->launches_to_pass = gt_process_launches_to_pass(symbol);
    memcpy(added.function->symbol, symbol, size);
    if (add(added))
        return added.function;
    free(added.function);
    return NULL;
}

void gt_handle_alias(const void *handle, uint64_t context, const void *same_as)
{
    const meaning *source = find(same_as), *known = find(handle);
    if (!source || source->context != GT_ANY_CONTEXT)
        return;
    if (!known || known->context != context || known->module != source->module ||
        known->function != source->function)
        add((meaning){.handle = handle,
                      .context = context,
                      .module = source->module,
                      .function = source->function});
}

void gt_module_note_use(const void *handle)
{
    const meaning *found = find(handle);
    gt_module *module = found ? found->module : NULL;
    uint64_t context = gt_gpu_context_id(), bit = (uint64_t)1 << context % 64;
    if (module && context && !(atomic_fetch_or(&module->used_in, bit) & bit))
        gt_want_neighbours(&gt_process.surroundings, gt_process.tuner, module->image,
                           &gt_process.profile->census);
}

/* The launch is about to load the kernel's module, which waits for all work. Done first, that
 * leaves the context idle for the variants. */
__attribute__((cold)) static void note_first_launch(meaning *launched)
{
    launched->is_launched = true;
    gt_module_note_use(launched->handle);
    cudaKernel_t kernel = (cudaKernel_t)launched->handle;
    if (launched->context == GT_ANY_CONTEXT && gt_code_is_wanted() && gt_gpu_context_id())
        gt_gpu_bind_to_context(&kernel);
}

/* A launch that follows work on the host misses the processor's caches at each pointer, so this
 * reads nothing but the chain. */
bool gt_handle_passes(const void *handle)
{
    meaning *found = newest(handle);
    if (found && !found->is_launched)
        note_first_launch(found);
    return found && gt_count_down(&found->launches_to_pass);
}

gt_function *gt_function_find(const void *handle, uint64_t *context)
{
    const meaning *found = find(handle);
    *context = found ? found->context : GT_ANY_CONTEXT;
    return found ? found->function : NULL;
}
