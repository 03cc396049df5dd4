/* Compiles and loads the builds of a source, and provides them to a tune. */
#include "kernel/source.h"

#include "base/clock.h"
#include "code/mangled.h"

enum { LONGEST_FUNCTION = 1024, TYPICAL_COMPILE_MS = 200 };

const char *gt_source_label(const gt_source_builds *builds, uint32_t build,
                            char label[GRIDTUNE_MAX_CONFIG_TEXT])
{
    gt_text text = gt_text_in(label, GRIDTUNE_MAX_CONFIG_TEXT);
    gt_places places = gt_build_places(&builds->source.parameters, build);
    gt_write_values(&builds->source.parameters, &places, &text);
    return label;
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
    if (index > 0 && takes_other_arguments(*function, space->variants[0].function.kernel))
        return gt_fail(GRIDTUNE_ERROR_COMPILE,
                       "its arguments differ from the baseline's in number or size");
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

/* A build that fails is no failure of this. */
static gridtune_status finish_job(const gridtune_kernel *kernel, uint32_t index, gt_nvrtc_job *job)
{
    gridtune_status status = job->compiled.bytes ? load(kernel, index, job->compiled)
                             : job->log          ? gt_fail(GRIDTUNE_ERROR_COMPILE, "%s", job->log)
                                                 : gt_no_memory();
    free(job->log);
    if (status != GRIDTUNE_ERROR_COMPILE)
        return status;
    gt_loaded_build failed = {.failure =
                                  gt_heap_string(&kernel->builds->heap, gridtune_last_error())};
    return failed.failure ? publish(kernel->builds, index, failed) : gt_no_memory();
}

static gridtune_status describe_job(const gt_source_builds *builds, uint32_t index, gt_heap *heap,
                                    gt_nvrtc_job *job)
{
    const gt_parameters *parameters = &builds->source.parameters;
    gt_places places = gt_build_places(parameters, index);
    char function[LONGEST_FUNCTION];
    gt_text text = gt_text_in(function, sizeof function);
    uint32_t in_template = gt_write_substituted(parameters, &places, builds->function, &text);
    if (text.length >= text.capacity)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "source.function, with its values, is too long");
    *job = (gt_nvrtc_job){"", gt_heap_string(heap, function), .wants_types = index == 0};
    for (size_t i = 0; i < parameters->count && job->prelude; i++)
        if (!(in_template >> i & 1))
            job->prelude =
                gt_heap_format(heap, "%s#define %s %s\n", job->prelude, parameters->items[i].name,
                               parameters->items[i].texts[places.of[i]]);
    return job->prelude && job->function ? GRIDTUNE_OK : gt_no_memory();
}

static gridtune_status run_jobs(const gridtune_kernel *kernel, const uint32_t *indices,
                                size_t count, gt_heap *heap)
{
    gt_source_builds *builds = kernel->builds;
    if (builds->no_compiler)
        return gt_fail(GRIDTUNE_ERROR_COMPILE, "%s", builds->no_compiler);
    gt_nvrtc_job *jobs = gt_heap_array(heap, count, sizeof *jobs);
    if (!jobs)
        return gt_no_memory();
    for (size_t i = 0; i < count; i++)
        GT_TRY(describe_job(builds, indices[i], heap, &jobs[i]));
    double started_ms = gt_now_ms();
    gt_gpu_range_begin("gridtune compile");
    gt_nvrtc_run(&builds->nvrtc, &builds->input, jobs, count);
    gt_gpu_range_end();
    builds->compile_ms = count == 1 ? gt_now_ms() - started_ms : builds->compile_ms;
    builds->compiles += count;
    gridtune_status status = GRIDTUNE_OK;
    for (size_t i = 0; i < count; i++) {
        gridtune_status own = finish_job(kernel, indices[i], &jobs[i]);
        status = own == GRIDTUNE_OK ? status : own;
    }
    return status;
}

/* Those of at most GT_MAX_JOBS builds that are pending. */
static gridtune_status compile(const gridtune_kernel *kernel, const uint32_t *indices, size_t count)
{
    uint32_t pending[GT_MAX_JOBS];
    size_t pending_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!kernel->builds->loaded[indices[i]])
            pending[pending_count++] = indices[i];
    gt_heap heap = {0};
    gridtune_status status =
        pending_count ? run_jobs(kernel, pending, pending_count, &heap) : GRIDTUNE_OK;
    gt_heap_free(&heap);
    return status;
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
        gridtune_status status = compile(kernel, &build, 1);
        pthread_mutex_unlock(&builds->lock);
        GT_TRY(status);
    }
    const gt_loaded_build *loaded = builds->loaded[build];
    if (!loaded->failure)
        return GRIDTUNE_OK;
    char label[GRIDTUNE_MAX_CONFIG_TEXT];
    return gt_fail(GRIDTUNE_ERROR_COMPILE, "%.400s cannot be built:\n%s",
                   *gt_source_label(builds, build, label) ? label : "it", loaded->failure);
}

/* ---- For a tune ---- */

void gt_source_lock(const gridtune_kernel *kernel)
{
    gt_source_builds *builds = kernel->builds;
    if (!builds)
        return;
    pthread_mutex_lock(&builds->lock);
    /* Until a build is compiled, the baseline's registers are the best guess at what is resident.
     */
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
    if (kernel->builds)
        pthread_mutex_unlock(&kernel->builds->lock);
}

typedef struct source_provider {
    gt_provider provider;
    const gridtune_kernel *kernel;
} source_provider;

static gridtune_status provide(gt_provider *provider, const uint32_t *indices, size_t count,
                               int (*cancel)(void *user), void *user)
{
    const gridtune_kernel *kernel = ((source_provider *)provider)->kernel;
    if (cancel && cancel(user))
        return GRIDTUNE_OK;
    GT_TRY(compile(kernel, indices, count));
    for (size_t i = 0; i < count; i++) {
        gt_build *build = &provider->builds[indices[i]];
        build->failure = kernel->builds->loaded[indices[i]]->failure;
        build->state = build->failure ? GT_BUILD_FAILED : GT_BUILD_READY;
    }
    return GRIDTUNE_OK;
}

gt_provider *gt_source_provider(gt_heap *heap, const gridtune_kernel *kernel,
                                const gt_build *common)
{
    const gt_source_builds *own = kernel->builds;
    const gt_parameters *parameters = &own->source.parameters;
    size_t count = parameters->build_count, width = parameters->count;
    source_provider *made = gt_heap_array(heap, 1, sizeof *made);
    gt_build *builds = gt_heap_array(heap, count, sizeof *builds);
    gt_build_axis *axes = gt_heap_array(heap, width, sizeof *axes);
    uint16_t *rows = gt_heap_array(heap, count * width, sizeof *rows);
    if (!made || !builds || !axes || !rows)
        return NULL;
    for (size_t i = 0; i < width; i++) {
        const gt_parameter_values *parameter = &parameters->items[i];
        axes[i] = (gt_build_axis){parameter->name, (uint32_t)parameter->count, parameter->numbers};
    }
    for (uint32_t i = 0; i < count; i++) {
        gt_places places = gt_build_places(parameters, i);
        builds[i] = *common;
        builds[i].coordinates = memcpy(rows + i * width, places.of, width * sizeof *rows);
        builds[i].state = gt_build_is_ready(own, i) ? GT_BUILD_READY : GT_BUILD_PENDING;
    }
    made->kernel = kernel;
    made->provider =
        (gt_provider){.builds = builds,
                      .build_count = (uint32_t)count,
                      .axes = axes,
                      .axis_count = width,
                      .builds_are_variants = true,
                      .compile = provide,
                      .parallel = own->jobs,
                      .compile_ms = own->compile_ms > 0 ? own->compile_ms : TYPICAL_COMPILE_MS};
    return &made->provider;
}
