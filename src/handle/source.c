/* Declares, compiles and loads the builds of a source, and provides them to a tune. */
#include "handle/source.h"
#include "compile/includes.h"

#include "base/clock.h"
#include "base/hash.h"
#include "binary/mangled.h"
#include "compile/jobs.h"
#include "handle/stored_builds.h"

#include <inttypes.h>

enum { TYPICAL_COMPILE_MS = 200, CANCEL_POLL_MS = 10 };

/* "TILE=16,UNROLL=2". Returns `label`. */
static const char *label_of(const gt_source_builds *builds, uint32_t build,
                            char label[GRIDTUNE_MAX_CONFIG_TEXT])
{
    gt_text text = gt_text_in(label, GRIDTUNE_MAX_CONFIG_TEXT);
    gt_places places = gt_build_places(&builds->source.parameters, build);
    gt_write_values(&builds->source.parameters, &places, &text);
    return label;
}

/* ---- Declaring ---- */

gridtune_status gt_source_declare(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                                  const gridtune_source *source)
{
    gt_source_builds *builds = kernel->builds = calloc(1, sizeof *builds);
    if (!builds)
        return gt_no_memory();
    builds->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    size_t jobs = source->jobs ? source->jobs : gt_core_count();
    builds->jobs = jobs < GT_MAX_JOBS ? (unsigned)jobs : GT_MAX_JOBS;
    GT_TRY(gt_source_copy(&builds->heap, desc->name, source, &builds->code));
    GT_TRY(gt_space_declare_source(&kernel->space, &builds->source, desc, source));
    builds->loaded = gt_heap_array(&builds->heap, kernel->space.variant_count, sizeof(void *));
    return builds->loaded ? GRIDTUNE_OK : gt_no_memory();
}

void gt_source_free(gt_source_builds *builds)
{
    if (!builds)
        return;
    for (gt_loaded_build *build = builds->newest; build; build = build->next) {
        gt_gpu_unload(build->library);
        free(build->compiled.bytes);
    }
    gt_parameters_free(&builds->source.parameters);
    gt_heap_free(&builds->heap);
    free(builds);
}

/* A machine with no compiler is served what the latest one made. */
static const char *stored_fingerprint(const gridtune_kernel *kernel, const char *start)
{
    for (size_t i = kernel->rows.count; i-- > 0;) {
        const gt_row *row = kernel->rows.items[i];
        if (row->kind == GT_ROW_WINNER &&
            strncmp(row->identity.fingerprint, start, strlen(start)) == 0)
            return row->identity.fingerprint;
    }
    return start;
}

gridtune_status gt_source_identify(gridtune_kernel *kernel)
{
    gt_source_builds *builds = kernel->builds;
    /* Each winner is stored with the baseline's code, which must suit all that share the hash. */
    char baseline[GRIDTUNE_MAX_CONFIG_TEXT];
    label_of(builds, 0, baseline);
    uint64_t hash = gt_hash(baseline, strlen(baseline), 0);
    hash = gt_hash(builds->code.function, strlen(builds->code.function), hash);
    GT_TRY(gt_hash_source(&builds->code.input, &hash, &builds->is_hashed_whole));
    const char *start =
        gt_heap_format(&builds->heap, GT_SOURCE_FINGERPRINT "%016" PRIx64 " nvrtc ", hash);
    if (!start)
        return gt_no_memory();
    GT_TRY(gt_source_find_compiler(&builds->heap, &builds->code, &builds->source.parameters,
                                   gt_gpu_driver_version(), &kernel->space.device));
    builds->fingerprint = builds->code.no_compiler ? stored_fingerprint(kernel, start)
                                                   : gt_heap_format(&builds->heap, "%s%s", start,
                                                                    builds->code.nvrtc.version);
    return builds->fingerprint ? GRIDTUNE_OK : gt_no_memory();
}

/* ---- Compiling and loading, under the lock ---- */

/* Every build gets the same call. A driver before CUDA 12.4 cannot tell. */
static bool takes_other_arguments(cudaKernel_t function, cudaKernel_t baseline)
{
    gt_gpu_parameter own[GT_MAX_KINDS], usual[GT_MAX_KINDS];
    size_t count, usual_count;
    if (gt_gpu_function_parameters(function, own, GT_COUNT(own), &count) != cudaSuccess ||
        gt_gpu_function_parameters(baseline, usual, GT_COUNT(usual), &usual_count) != cudaSuccess)
        return false;
    return count != usual_count ||
           memcmp(own, usual, (count < GT_COUNT(own) ? count : GT_COUNT(own)) * sizeof *own) != 0;
}

/* The same bits are another number to an integer, a float and a bfloat16. Trials may not show that,
 * as with a 0. */
static bool reads_arguments_otherwise(const char *typed_symbol, const gt_loaded_build *baseline)
{
    const char *symbol, *usual_symbol = "";
    gt_compiled_symbols(baseline->compiled, &symbol, &usual_symbol);
    gt_argument_kinds own = gt_argument_kinds_of(typed_symbol);
    gt_argument_kinds usual = gt_argument_kinds_of(usual_symbol);
    for (size_t i = 0; i < own.count && i < usual.count; i++)
        if (own.of[i] && usual.of[i] && own.of[i] != usual.of[i] &&
            (own.of[i] >= GRIDTUNE_ARGUMENT_FLOAT || usual.of[i] >= GRIDTUNE_ARGUMENT_FLOAT))
            return true;
    return false;
}

/* GRIDTUNE_ERROR_COMPILE if the code is to blame. */
static gridtune_status fill_variant(const gridtune_kernel *kernel, uint32_t index,
                                    gt_loaded_build *build)
{
    const gt_space *space = &kernel->space;
    gt_variant variant = gt_variant_of_build(space->source, index);
    cudaKernel_t *function = &variant.function.kernel;
    const char *symbol, *typed;
    if (!gt_compiled_symbols(build->compiled, &symbol, &typed))
        return gt_fail(GRIDTUNE_ERROR_COMPILE, "its code has no symbol");
    cudaError_t error = gt_gpu_load(build->compiled.bytes, &build->library, NULL, 0);
    if (error == cudaSuccess)
        error = gt_gpu_find_kernel(build->library, symbol, function);
    if (error == cudaSuccess)
        error = gt_gpu_describe_function(*function, kernel->device->ordinal, &space->device,
                                         &variant.limits);
    if (gt_gpu_is_fault(error) || error == cudaErrorMemoryAllocation)
        return gt_cuda(error, "load its code");
    if (error != cudaSuccess)
        return gt_fail(GRIDTUNE_ERROR_COMPILE, "its code cannot be loaded: %s",
                       gt_gpu_error_text(error));
    if (index > 0 && (takes_other_arguments(*function, space->variants[0].function.kernel) ||
                      reads_arguments_otherwise(typed, kernel->builds->loaded[0])))
        return gt_fail(GRIDTUNE_ERROR_COMPILE,
                       "its arguments differ from the baseline's in number, size or kind");
    space->variants[index] = variant;
    return GRIDTUNE_OK;
}

static gridtune_status publish(gt_source_builds *builds, uint32_t index, gt_loaded_build build)
{
    build.next = builds->newest;
    gt_loaded_build *kept = gt_heap_copy(&builds->heap, &build, 1, sizeof build);
    if (!kept)
        return gt_no_memory();
    builds->loaded[index] = builds->newest = kept;
    return GRIDTUNE_OK;
}

/* Takes the code over. */
static gridtune_status load(const gridtune_kernel *kernel, uint32_t index, gt_compiled compiled)
{
    /* Another thread may be capturing a stream. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    gt_gpu_swap_capture_mode(&mode);
    gt_loaded_build build = {.compiled = compiled};
    gridtune_status status = fill_variant(kernel, index, &build);
    if (status == GRIDTUNE_OK)
        status = publish(kernel->builds, index, build);
    if (status != GRIDTUNE_OK) {
        gt_gpu_unload(build.library);
        free(compiled.bytes);
    }
    gt_gpu_swap_capture_mode(&mode);
    return status;
}

/* Takes the result over. A build that fails is no failure of this. */
static gridtune_status finish_job(const gridtune_kernel *kernel, uint32_t index,
                                  gt_nvrtc_result result)
{
    kernel->builds->compiles++;
    gridtune_status status = result.compiled.bytes ? load(kernel, index, result.compiled)
                             : result.log ? gt_fail(GRIDTUNE_ERROR_COMPILE, "%s", result.log)
                                          : gt_no_memory();
    free(result.log);
    if (status != GRIDTUNE_ERROR_COMPILE)
        return status;
    gt_loaded_build failed = {.failure =
                                  gt_heap_string(&kernel->builds->heap, gridtune_last_error())};
    return failed.failure ? publish(kernel->builds, index, failed) : gt_no_memory();
}

static gridtune_status compile_here(const gridtune_kernel *kernel, uint32_t index)
{
    gt_source_builds *builds = kernel->builds;
    gt_heap heap = {0};
    gt_nvrtc_job job;
    gridtune_status status =
        gt_source_job(&heap, &builds->code, &builds->source.parameters, index, &job);
    if (status == GRIDTUNE_OK) {
        double started_ms = gt_now_ms();
        gt_gpu_range_begin("gridtune compile");
        gt_nvrtc_result result = gt_nvrtc_compile(&job);
        gt_gpu_range_end();
        builds->compile_ms = gt_now_ms() - started_ms;
        status = finish_job(kernel, index, result);
    }
    gt_heap_free(&heap);
    return status;
}

/* Where no worker can run, as in some sandboxes, this process compiles. */
static gridtune_status start_compiling(const gridtune_kernel *kernel, uint32_t index)
{
    gt_source_builds *builds = kernel->builds;
    gt_heap heap = {0};
    gt_nvrtc_job job;
    gridtune_status status =
        gt_source_job(&heap, &builds->code, &builds->source.parameters, index, &job);
    if (status == GRIDTUNE_OK && !gt_nvrtc_workers_start(&builds->workers, index, &job))
        status = compile_here(kernel, index);
    gt_heap_free(&heap);
    return status;
}

/* Loads every build that a worker has finished, after waiting this long for the first. */
static gridtune_status collect(const gridtune_kernel *kernel, int limit_ms)
{
    uint32_t index;
    gt_nvrtc_result result;
    for (; gt_nvrtc_workers_collect(&kernel->builds->workers, limit_ms, &index, &result);
         limit_ms = 0) {
        /* A callback may have pinned it in the meantime. */
        if (kernel->builds->loaded[index]) {
            free(result.compiled.bytes);
            free(result.log);
        } else {
            GT_TRY(result.compiled.bytes || result.log ? finish_job(kernel, index, result)
                                                       : compile_here(kernel, index));
        }
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_source_adopt(const gridtune_kernel *kernel, uint32_t build, gt_compiled compiled)
{
    gridtune_status status = GRIDTUNE_OK;
    pthread_mutex_lock(&kernel->builds->lock);
    if (kernel->builds->loaded[build])
        free(compiled.bytes);
    else
        status = load(kernel, build, compiled);
    pthread_mutex_unlock(&kernel->builds->lock);
    return status == GRIDTUNE_ERROR_COMPILE ? GRIDTUNE_OK : status;
}

gridtune_status gt_source_require(const gridtune_kernel *kernel, uint32_t build)
{
    gt_source_builds *builds = kernel->builds;
    if (!builds->loaded[build]) {
        GT_TRY(gt_check_device(kernel->device->ordinal));
        pthread_mutex_lock(&builds->lock);
        gridtune_status status = builds->loaded[build] ? GRIDTUNE_OK : compile_here(kernel, build);
        pthread_mutex_unlock(&builds->lock);
        GT_TRY(status);
    }
    const gt_loaded_build *loaded = builds->loaded[build];
    if (!loaded->failure)
        return GRIDTUNE_OK;
    char label[GRIDTUNE_MAX_CONFIG_TEXT];
    return gt_fail(GRIDTUNE_ERROR_COMPILE, "%.400s cannot be built:\n%s",
                   *label_of(builds, build, label) ? label : "it", loaded->failure);
}

/* ---- For a tune ---- */

void gt_source_lock(const gridtune_kernel *kernel)
{
    gt_source_builds *builds = kernel->builds;
    if (!builds)
        return;
    pthread_mutex_lock(&builds->lock);
    builds->lock_depth++;
    /* Until a build is compiled, the baseline's registers are the best guess at its own. */
    const gt_space *space = &kernel->space;
    gt_function_limits guess = {.registers = space->variants[0].limits.registers,
                                .max_threads = GT_MAX_THREADS,
                                .max_dynamic_shared = space->device.shared_per_block_optin,
                                .shared_carveout = -1};
    for (uint32_t i = 0; !builds->are_variants_filled && i < space->variant_count; i++) {
        if (gt_build_is_ready(builds, i))
            continue;
        space->variants[i] = gt_variant_of_build(space->source, i);
        space->variants[i].limits = guess;
    }
    builds->are_variants_filled = true;
}

void gt_source_unlock(const gridtune_kernel *kernel)
{
    gt_source_builds *builds = kernel->builds;
    if (!builds)
        return;
    if (--builds->lock_depth == 0)
        gt_nvrtc_workers_stop(&builds->workers);
    pthread_mutex_unlock(&builds->lock);
}

typedef struct source_provider {
    gt_provider provider;
    const gridtune_kernel *kernel;
} source_provider;

/* Returns whether any of them has ended. */
static bool update_states(gt_provider *provider, const uint32_t *indices, size_t count)
{
    const gt_source_builds *builds = ((source_provider *)provider)->kernel->builds;
    bool has_ended = false;
    for (size_t i = 0; i < count; i++) {
        const gt_loaded_build *loaded = builds->loaded[indices[i]];
        if (!loaded)
            continue;
        provider->builds[indices[i]].failure = loaded->failure;
        provider->builds[indices[i]].state = loaded->failure ? GT_BUILD_FAILED : GT_BUILD_READY;
        has_ended = true;
    }
    return has_ended;
}

static gridtune_status provide(gt_provider *provider, const uint32_t *indices, size_t count,
                               int (*cancel)(void *user), void *user)
{
    const gridtune_kernel *kernel = ((source_provider *)provider)->kernel;
    for (size_t i = 0; i < count && !cancel(user); i++)
        if (!kernel->builds->loaded[indices[i]])
            GT_TRY(start_compiling(kernel, indices[i]));
    gridtune_status status = GRIDTUNE_OK;
    gt_gpu_range_begin("gridtune compile");
    while (status == GRIDTUNE_OK && !update_states(provider, indices, count) && !cancel(user))
        status = collect(kernel, CANCEL_POLL_MS);
    gt_gpu_range_end();
    return status;
}

gt_provider *gt_source_provider(gt_heap *heap, const gridtune_kernel *kernel,
                                const gt_build *common)
{
    const gt_source_builds *own = kernel->builds;
    source_provider *made = gt_heap_array(heap, 1, sizeof *made);
    if (!made)
        return NULL;
    made->kernel = kernel;
    made->provider =
        (gt_provider){.builds_are_variants = true,
                      .compile = provide,
                      .parallel = own->jobs,
                      .compile_ms = own->compile_ms > 0 ? own->compile_ms : TYPICAL_COMPILE_MS};
    gt_build *builds =
        gt_provider_lay_out(heap, &own->source.parameters, NULL, common, &made->provider);
    for (uint32_t i = 0; i < made->provider.build_count; i++)
        builds[i].state = gt_build_is_ready(own, i) ? GT_BUILD_READY : GT_BUILD_PENDING;
    return builds ? &made->provider : NULL;
}
