#include "derive/serve.h"

#include "derive/shapes.h"
#include "gpu/overlap.h"
#include "handle/libraries.h"
#include "store/derived.h"

#define NO_THREADS UINT64_MAX

static uint64_t buckets_of(const uint64_t extent[3])
{
    return gt_bucket(extent[0]) | gt_bucket(extent[1]) << 8 | gt_bucket(extent[2]) << 16;
}

/* ---- Loading ---- */

static gridtune_status load_function(const gt_original *original, gt_stored_code code,
                                     gt_loaded_variant *variant)
{
    cudaKernel_t *kernel = &variant->space.variants[0].function.kernel;
    gt_gpu_library *library;
    GT_TRY(gt_library_of(original->kernel, code.bytes, code.size, &library));
    GT_TRY(gt_cuda(gt_gpu_find_kernel(library, original->symbol, kernel), "find it"));
    if (original->context)
        GT_TRY(gt_cuda(gt_gpu_bind_to_context(kernel), "load it"));
    return gt_cuda(gt_gpu_copy_attributes(*kernel, original->kernel), "set its attributes");
}

static gridtune_status load_variant(gt_original *original, gt_derived_winner *winner,
                                    gt_code_kind kind, gt_stored_code code)
{
    gt_loaded_variant *variant = gt_heap_array(&original->heap, 1, sizeof *variant);
    if (!variant)
        return gt_no_memory();
    GT_TRY(gt_contract_read(&original->heap, code.contract, &variant->contract));
    uint32_t parameters = variant->contract.parameter_count;
    if (parameters > GT_MAX_DERIVED_PARAMETERS ||
        (winner->variants[0] && parameters != winner->parameter_count))
        return gt_fail(GRIDTUNE_ERROR_CACHE, "its contract has an impossible number of parameters");
    winner->parameter_count = parameters;
    gridtune_status status = gt_contract_space(&variant->space, &variant->contract, NULL, 0,
                                               &original->device->gpu.limits);
    if (status == GRIDTUNE_OK)
        status = load_function(original, code, variant);
    if (status != GRIDTUNE_OK) {
        gt_space_free(&variant->space);
        return status;
    }
    variant->shape = gt_shape_of(&variant->space, &variant->space.baseline);
    winner->variants[kind] = variant;
    return GRIDTUNE_OK;
}

static gridtune_status load_variants(gt_original *original, gt_derived_winner *winner)
{
    const gt_winner_record *record = winner->record.winners;
    if (gt_has_code(record) && !gt_is_sound(record) &&
        original->tuner->settings.mode == GRIDTUNE_MODE_CACHED)
        return gt_fail(GRIDTUNE_ERROR_CACHE, "an older gridtune made it; tune again");
    for (int kind = 0; gt_is_sound(record) && kind < GT_CODE_KINDS; kind++) {
        void *read = NULL;
        gt_stored_code code = record->code[kind];
        if (!code.bytes) {
            GT_TRY(gt_store_read_code(&original->tuner->store, record, kind, &read, &code.size));
            code.bytes = read;
        }
        gridtune_status status =
            code.bytes ? load_variant(original, winner, kind, code) : GRIDTUNE_OK;
        free(read);
        GT_TRY(status);
    }
    return GRIDTUNE_OK;
}

static void log_winner(const gt_original *original, const gt_derived_winner *winner,
                       gridtune_status status)
{
    const gt_logger *logger = &original->tuner->settings.logger;
    if (status != GRIDTUNE_OK)
        gt_log(logger, GRIDTUNE_LOG_WARNING,
               "%s: the original runs in place of a derived variant: %s", original->symbol,
               gridtune_last_error());
    else if (winner->variants[GT_SPECIALISED] || winner->variants[GT_GENERAL])
        gt_log(logger, GRIDTUNE_LOG_INFO, "%s: serving %s", original->symbol,
               winner->record.winners->config);
}

/* Under the lock. A winner that cannot be loaded is still the answer, so it is warned of once. */
static gridtune_status adopt(gt_derived_entry *entry, const gt_winner_record *record)
{
    gt_original *original = entry->original;
    gt_derived_winner *winner = gt_heap_array(&original->heap, 1, sizeof *winner);
    if (!winner)
        return gt_no_memory();
    winner->older = original->winners;
    original->winners = winner;
    GT_TRY(gt_contents_add_winner(&winner->record, record));
    winner->varying = gt_varying_read(record->varying);

    /* Loading code would otherwise break another thread's capture. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&mode);
    log_winner(original, winner, load_variants(original, winner));
    gt_gpu_swap_capture_mode(&mode);
    entry->winner = winner;
    entry->mismatches = entry->changed_scalars = 0;
    entry->changed_grid = false;
    return GRIDTUNE_OK;
}

gridtune_status gt_derived_adopt(gt_derived_entry *entry, const gt_winner_record *record)
{
    pthread_mutex_lock(&entry->original->lock);
    gridtune_status status = adopt(entry, record);
    pthread_mutex_unlock(&entry->original->lock);
    return status;
}

const gt_winner_record *gt_derived_winner_in(const gt_contents *stored, const uint32_t block[3],
                                             uint64_t buckets)
{
    gt_derived_space space = gt_derived_space_of(block);
    for (size_t i = 0; i < stored->winner_count; i++)
        if (strcmp(stored->winners[i].identity.space, space.text) == 0 &&
            buckets_of(stored->winners[i].extent) == buckets)
            return &stored->winners[i];
    return NULL;
}

void gt_derived_add_varying(const gt_derived_entry *entry, const gt_code_parameter *parameters,
                            size_t parameter_count, gt_varying *varying)
{
    const gt_derived_winner *winner = entry->winner;
    const gt_loaded_variant *variant = winner ? winner->variants[GT_SPECIALISED] : NULL;
    if (winner)
        gt_varying_merge(varying, &winner->varying);
    varying->grid |= entry->changed_grid;
    for (size_t i = 0; variant && i < variant->contract.constant_count; i++) {
        const gt_scalar *scalar = &variant->contract.constants[i];
        if (entry->changed_scalars >> i & 1 && scalar->parameter < parameter_count)
            gt_varying_add(varying, parameters[scalar->parameter].offset + scalar->offset,
                           scalar->size);
    }
}

static gridtune_status adopt_stored(gt_derived_entry *entry)
{
    const gt_winner_record *record =
        gt_derived_winner_in(&entry->original->stored, entry->block, entry->buckets);
    return record ? adopt(entry, record) : GRIDTUNE_OK;
}

gridtune_status gt_derived_reread(gt_derived_entry *entry)
{
    gt_original *original = entry->original;
    pthread_mutex_lock(&original->lock);
    gt_contents_free(&original->stored);
    gridtune_status status = gt_store_read_derived(
        &original->tuner->store, &original->device->model, &original->identity, &original->stored);
    if (status == GRIDTUNE_OK && !entry->winner)
        status = adopt_stored(entry);
    pthread_mutex_unlock(&original->lock);
    return status;
}

static gt_derived_entry *find_entry(gt_original *original, const uint32_t block[3],
                                    uint64_t buckets)
{
    gt_derived_entry *entry = original->entries;
    while (entry && !(entry->buckets == buckets && gt_same_sides(entry->block, block)))
        entry = entry->next;
    return entry;
}

__attribute__((cold)) static gt_derived_entry *add_entry(gt_original *original,
                                                         const uint32_t block[3], uint64_t buckets)
{
    pthread_mutex_lock(&original->lock);
    gt_derived_entry *entry = find_entry(original, block, buckets);
    if (!entry && original->entry_count < GT_MAX_DERIVED_ENTRIES &&
        (entry = gt_heap_array(&original->heap, 1, sizeof *entry))) {
        *entry = (gt_derived_entry){.next = original->entries,
                                    .original = original,
                                    .block = {block[0], block[1], block[2]},
                                    .buckets = buckets};
        adopt_stored(entry);
        original->entries = entry;
        original->entry_count++;
    }
    pthread_mutex_unlock(&original->lock);
    return entry;
}

uint64_t gt_derived_buckets(const uint32_t grid[3], const uint32_t block[3])
{
    uint64_t extent[3];
    gt_launch_extent(grid, block, extent);
    return extent[0] && extent[1] && extent[2] ? buckets_of(extent) : NO_THREADS;
}

__attribute__((cold)) static const gt_winner_record *
winner_to_load(gt_original *original, const uint32_t block[3], uint64_t buckets)
{
    pthread_mutex_lock(&original->lock);
    const gt_winner_record *record = original->entry_count < GT_MAX_DERIVED_ENTRIES
                                         ? gt_derived_winner_in(&original->stored, block, buckets)
                                         : NULL;
    record = gt_is_servable(record) ? record : NULL;
    pthread_mutex_unlock(&original->lock);
    return record;
}

gt_derived_entry *gt_derived_entry_if_loaded(gt_original *original, const gt_launch *launch,
                                             const gt_winner_record **unloaded)
{
    uint64_t buckets = gt_derived_buckets(launch->grid, launch->block);
    if (original->is_refused || buckets == NO_THREADS)
        return NULL;
    gt_derived_entry *entry = find_entry(original, launch->block, buckets);
    if (entry || (unloaded && (*unloaded = winner_to_load(original, launch->block, buckets))))
        return entry;
    return add_entry(original, launch->block, buckets);
}

gt_derived_entry *gt_derived_entry_of(gt_original *original, const gt_launch *launch)
{
    return gt_derived_entry_if_loaded(original, launch, NULL);
}

/* ---- Serving ---- */

__attribute__((cold)) static const gt_addresses *
find_addresses(gt_original *original, gt_loaded_variant *variant, uint64_t context)
{
    const gt_contract *contract = &variant->contract;
    pthread_mutex_lock(&original->lock);
    gt_addresses *found =
        gt_heap_array(&original->heap, 1 + contract->variable_count, sizeof found->values[0]);
    pthread_mutex_unlock(&original->lock);
    for (size_t i = 0; found && i < contract->variable_count; i++) {
        void *data = NULL;
        size_t bytes;
        if (gt_gpu_find_variable(original->kernel, contract->variables[i], &data, &bytes) !=
            cudaSuccess)
            found->values[0] = 0;
        else if (i == 0 || found->values[0])
            found->values[i] = (uintptr_t)data;
    }
    if (found) {
        found->context = context;
        variant->addresses = found;
    }
    return found;
}

/* NULL if a variable is missing, which is noted as a first address of 0. */
static void *addresses_of(gt_original *original, gt_loaded_variant *variant)
{
    uint64_t context = original->context ? original->context : gt_gpu_context_id();
    const gt_addresses *known = variant->addresses;
    if (context && (!known || known->context != context))
        known = find_addresses(original, variant, context);
    return context && known && known->values[0] ? (void *)known->values : NULL;
}

static bool suits(const gt_loaded_variant *variant, const gt_launch *launch)
{
    return variant && gt_contract_holds(&variant->contract, launch->grid, launch->block,
                                        launch->shared_bytes, launch->args);
}

static void note_mismatch(gt_derived_entry *entry, const gt_contract *contract,
                          const gt_launch *launch)
{
    uint64_t changed = atomic_load_explicit(&entry->changed_scalars, memory_order_relaxed);
    for (size_t i = 0; launch->args && i < contract->constant_count; i++)
        changed |= (uint64_t)!gt_scalar_holds(&contract->constants[i], launch->args) << i;
    atomic_store_explicit(&entry->changed_scalars, changed, memory_order_relaxed);
    if (!gt_contract_takes_grid(contract, launch->grid, launch->shared_bytes))
        atomic_store_explicit(&entry->changed_grid, true, memory_order_relaxed);
    atomic_store_explicit(&entry->mismatches, entry->mismatches + 1, memory_order_relaxed);
}

static gt_loaded_variant *choose(gt_derived_entry *entry, const gt_derived_winner *winner,
                                 const gt_launch *launch)
{
    gt_loaded_variant *variant = winner->variants[GT_SPECIALISED];
    if (suits(variant, launch))
        return variant;
    if (variant)
        note_mismatch(entry, &variant->contract, launch);
    variant = winner->variants[GT_GENERAL];
    return suits(variant, launch) ? variant : NULL;
}

bool gt_derived_plan_of(gt_derived_entry *entry, const gt_launch *launch, gt_derived_plan *derived)
{
    const gt_derived_winner *winner = entry->winner;
    gt_loaded_variant *variant =
        winner && (launch->args || !winner->parameter_count) ? choose(entry, winner, launch) : NULL;
    if (!variant)
        return false;
    size_t count = winner->parameter_count;
    for (size_t i = 0; i < count; i++)
        derived->args[i] = launch->args[i];
    derived->args[count] = (void *)launch->grid;
    derived->overlaps = variant->contract.overlaps;
    if (variant->contract.variable_count &&
        !(derived->args[count + 1] = addresses_of(entry->original, variant)))
        return false;
    gridtune_call call = {.args = derived->args, .shared_bytes = launch->shared_bytes};
    gt_launch_extent(launch->grid, launch->block, call.extent);
    return gt_shape_cover(&variant->shape, &call, &derived->plan) == GT_LEGAL;
}

cudaError_t gt_derived_launch_plan(const gt_derived_plan *derived, cudaStream_t stream,
                                   const cudaLaunchAttribute *attributes, size_t attribute_count)
{
    if (derived->overlaps && attribute_count == 0)
        return gt_gpu_launch_overlapping(&derived->plan, stream);
    return gt_gpu_launch(&derived->plan, &(gridtune_call){.stream = stream,
                                                          .attributes = attributes,
                                                          .attribute_count = attribute_count});
}

/* The legacy stream never is, which saves asking. */
static bool may_be_captured(cudaStream_t stream)
{
    bool capturing = false;
    return stream && (gt_gpu_is_capturing(stream, &capturing) != cudaSuccess || capturing);
}

/* A graph gets the original, since the program may change the node's arguments or grid later. */
bool gt_derived_launch(gt_derived_entry *entry, const gt_launch *launch)
{
    gt_derived_plan derived;
    return gt_derived_plan_of(entry, launch, &derived) && !may_be_captured(launch->stream) &&
           gt_derived_launch_plan(&derived, launch->stream, NULL, 0) == cudaSuccess;
}
