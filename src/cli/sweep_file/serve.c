/* The worker's side of a file sweep. Nothing is freed: the process is killed when it is done. */
#include "cli/sweep_file/worker.h"

#include "gpu/gpu.h"
#include "kernel/kernel.h"
#include "trial/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UPLOAD_CHUNK = 1 << 22 };

typedef struct loaded_build {
    gridtune_function function;
    gridtune_kernel *kernel;
} loaded_build;

static struct {
    gridtune *tuner;
    loaded_build *builds;
    gt_trial *trials; /* by trial */
    gridtune_call call;
    gt_session *session;
} state;

static gridtune_status checked(cudaError_t error, const char *what)
{
    if (error == cudaSuccess)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_CUDA, "cannot %s: %s", what, gt_gpu_error_text(error));
}

static gridtune_status probe(const cli_file_options *options, cli_message *reply)
{
    int ordinal;
    gt_gpu_device device;
    cudaError_t error = gt_gpu_current_device(&ordinal);
    if (error == cudaSuccess)
        error = gt_gpu_describe_device(ordinal, &device);
    if (error != cudaSuccess)
        return gt_fail(GRIDTUNE_ERROR_NO_GPU, "there is no usable GPU: %s",
                       gt_gpu_error_text(error));
    reply->device = device.limits;

    /* The environment beats the options below. Only the tag, a part of the key, may apply here. */
    static const char *const settings[] = {"GRIDTUNE_CACHE", "GRIDTUNE_SHIPPED_CACHE",
                                           "GRIDTUNE_MODE", "GRIDTUNE_PIN",
                                           "GRIDTUNE_REQUIRE_CACHE"};
    for (size_t i = 0; i < GT_COUNT(settings); i++)
        unsetenv(settings[i]);
    gridtune_options tuner_options = GRIDTUNE_OPTIONS_INIT;
    tuner_options.cache = GRIDTUNE_NO_CACHE;
    tuner_options.log_level = GRIDTUNE_LOG_NONE;
    gt_heap *heap = options->toolchain.heap;
    state.builds = gt_must_array(heap, options->build_count, sizeof *state.builds);
    state.trials = gt_must_array(heap, GRIDTUNE_MAX_CANDIDATES, sizeof *state.trials);
    return gridtune_open(&tuner_options, &state.tuner);
}

static gridtune_status register_build(const cli_file_options *options, const cli_message *request,
                                      const char *name, const char *version,
                                      gridtune_kernel **kernel)
{
    gridtune_kernel_desc desc;
    GT_TRY(cli_describe_build(options, request->build, &desc));
    desc.name = name;
    desc.version = version;
    desc.function = state.builds[request->build].function;
    desc.baseline = request->config;
    return gridtune_register(state.tuner, &desc, kernel);
}

static gridtune_status load(const cli_file_options *options, const cli_message *request)
{
    cudaLibrary_t library;
    cudaKernel_t kernel;
    GT_TRY(checked(cudaLibraryLoadFromFile(&library, cli_message_string(request, 0), NULL, NULL, 0,
                                           NULL, NULL, 0),
                   "load the cubin"));
    GT_TRY(checked(cudaLibraryGetKernel(&kernel, library, cli_message_string(request, 1)),
                   "find the kernel in its cubin"));
    loaded_build *build = &state.builds[request->build];
    build->function = gridtune_function_of_kernel(kernel);
    const char *version = gt_must_format(options->toolchain.heap, "%zu", request->build);
    return register_build(options, request, "the kernel", version, &build->kernel);
}

static gridtune_status upload_chunks(const cli_argument *argument, uint64_t seed, FILE *file,
                                     void *staging, char *device)
{
    size_t size = cli_type_size(argument->type);
    for (uint64_t done = 0, count; done < argument->count; done += count) {
        count = argument->count - done < UPLOAD_CHUNK / size ? argument->count - done
                                                             : UPLOAD_CHUNK / size;
        if (argument->fill == CLI_FILL_RANDOM)
            cli_argument_randomize(argument, &seed, staging, count);
        else if (!file || fread(staging, size, count, file) != count)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot read %s", argument->path);
        gt_region from = {staging, count * size, 1, count * size}, to = from;
        to.data = device + done * size;
        GT_TRY(checked(gt_gpu_copy(&to, &from, NULL), "fill a buffer"));
        GT_TRY(checked(gt_gpu_wait(NULL), "fill a buffer"));
    }
    return GRIDTUNE_OK;
}

static gridtune_status make_buffer(const cli_argument *argument, uint64_t seed, void *staging,
                                   void **data)
{
    size_t bytes = argument->count * cli_type_size(argument->type);
    cudaError_t error = gt_gpu_allocate(GT_DEVICE_MEMORY, bytes, data);
    if (error != cudaSuccess)
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM, "cannot allocate %zu bytes for --arg '%.200s': %s",
                       bytes, argument->text, gt_gpu_error_text(error));
    if (argument->fill == CLI_FILL_ZEROS)
        return checked(gt_gpu_fill(&(gt_region){*data, bytes, 1, bytes}, 0, NULL), "fill a buffer");
    FILE *file = argument->fill == CLI_FILL_FILE ? fopen(argument->path, "rb") : NULL;
    gridtune_status status = upload_chunks(argument, seed, file, staging, *data);
    if (file)
        fclose(file);
    return status;
}

static gridtune_status make_call(const cli_file_options *options)
{
    gt_heap *heap = options->toolchain.heap;
    void **args = gt_must_array(heap, options->argument_count, sizeof *args), *staging;
    gridtune_buffer *written = gt_must_array(heap, options->argument_count, sizeof *written);
    size_t written_count = 0;
    GT_TRY(checked(gt_gpu_allocate(GT_PINNED_MEMORY, UPLOAD_CHUNK, &staging),
                   "allocate pinned memory"));
    for (size_t i = 0; i < options->argument_count; i++) {
        const cli_argument *argument = &options->arguments[i];
        args[i] = argument->value;
        if (argument->value)
            continue;
        void **data = args[i] = gt_must_array(heap, 1, sizeof *data);
        GT_TRY(make_buffer(argument, options->seed + ((uint64_t)i << 32), staging, data));
        if (argument->role) {
            written[written_count] =
                gridtune_buffer_of(*data, argument->count, argument->type, argument->role);
            written[written_count++].tolerance = argument->tolerance;
        }
    }
    const uint64_t *extent = options->size.extent;
    state.call = gridtune_call_3d(extent[0], extent[1], extent[2], args,
                                  written_count ? written : NULL, written_count, NULL);
    return GRIDTUNE_OK;
}

static gridtune_status run_trial(const cli_message *request, cli_message *reply)
{
    gt_trial *trial = &state.trials[request->trial];
    if (!trial->space)
        *trial = gt_trial_of(&state.builds[request->build].kernel->space, &request->config);
    gridtune_status status = request->task == CLI_VERIFY
                                 ? gt_session_verify(state.session, trial)
                                 : gt_session_sample(state.session, &trial, 1, &reply->time_ms);
    reply->outcome = trial->outcome;
    if (!trial->reason)
        return status;
    cli_message_add(reply, trial->reason);
    return GRIDTUNE_OK;
}

static gridtune_status identify(const cli_file_options *options, const cli_message *request,
                                cli_message *reply)
{
    gridtune_kernel *kernel;
    GT_TRY(register_build(options, request, cli_message_string(request, 0),
                          cli_message_string(request, 1), &kernel));
    const gt_identity *identity = gt_kernel_identity(kernel);
    const char *parts[] = {identity->device, identity->kernel, identity->fingerprint,
                           identity->space, identity->tag};
    for (size_t i = 0; i < GT_COUNT(parts); i++)
        if (!cli_message_add(reply, parts[i]))
            return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "the lists of the space are too long");
    return GRIDTUNE_OK;
}

gridtune_status cli_serve(const cli_file_options *options, const cli_message *request,
                          cli_message *reply)
{
    switch (request->task) {
    case CLI_PROBE:
        return probe(options, reply);
    case CLI_LOAD:
        return load(options, request);
    case CLI_FILL:
        GT_TRY(make_call(options));
        return gt_session_open(&state.builds[0].kernel->trial_options, &state.call, &state.session);
    case CLI_REFERENCE:
        return gt_session_take_reference(state.session, &reply->verifiable);
    case CLI_IDENTIFY:
        return identify(options, request, reply);
    default:
        return run_trial(request, reply);
    }
}
