/* Copies a source that a program gave, and works out its fingerprint. */
#include "handle/source.h"

#include "base/hash.h"
#include "base/input.h"
#include "compile/jobs.h"
#include "compile/source_hash.h"
#include "handle/stored_builds.h"

#include <inttypes.h>

/* ---- Declaring ---- */

static bool keep_text(gt_source_builds *builds, const char *text, const char **kept)
{
    return (*kept = gt_heap_string(&builds->heap, text)) != NULL;
}

/* NVRTC takes no byte order mark, which a text keeps from a file that Windows saved. */
static bool keep_code(gt_source_builds *builds, const char *text, const char **kept)
{
    return keep_text(builds, text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), kept);
}

static gridtune_status copy_headers(gt_source_builds *builds, const gridtune_source *source)
{
    gt_nvrtc_input *input = &builds->input;
    size_t count = input->header_count = source->header_count;
    if (count > GRIDTUNE_MAX_AXIS_VALUES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "source.headers has more than %d entries",
                       GRIDTUNE_MAX_AXIS_VALUES);
    input->header_names = gt_heap_array(&builds->heap, count, sizeof(char *));
    input->header_texts = gt_heap_array(&builds->heap, count, sizeof(char *));
    if (!input->header_names || !input->header_texts)
        return gt_no_memory();
    for (size_t i = 0; i < count; i++) {
        if (!source->headers || !source->headers[i].name || !source->headers[i].text)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "source.headers[%zu] lacks a name or a text", i);
        if (!keep_text(builds, source->headers[i].name, &input->header_names[i]) ||
            !keep_code(builds, source->headers[i].text, &input->header_texts[i]))
            return gt_no_memory();
    }
    return GRIDTUNE_OK;
}

static gridtune_status copy_input(gt_source_builds *builds, const char *name,
                                  const gridtune_source *source)
{
    gt_nvrtc_input *input = &builds->input;
    GT_TRY(gt_check_given(source->text));
    GT_TRY(gt_check_name("source.function", source->function));
    GT_TRY(gt_check_texts("source.options", source->options, source->option_count));
    /* With room for the compiler's own and the architecture. */
    input->options = gt_heap_array(
        &builds->heap, source->option_count + GT_COUNT(builds->nvrtc.options) + 1, sizeof(char *));
    char *file_name = gt_heap_format(&builds->heap, "%s.cu", name);
    if (!input->options || !file_name || !keep_code(builds, source->text, &input->text) ||
        !keep_text(builds, source->function, &builds->function))
        return gt_no_memory();
    /* A folder in the name would be searched for headers. */
    for (char *slash = file_name; (slash = strchr(slash, '/'));)
        *slash = '_';
    input->file_name = file_name;
    for (; input->option_count < source->option_count; input->option_count++)
        if (!keep_text(builds, source->options[input->option_count],
                       &input->options[input->option_count]))
            return gt_no_memory();
    return copy_headers(builds, source);
}

gridtune_status gt_source_declare(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                                  const gridtune_source *source)
{
    gt_source_builds *builds = kernel->builds = calloc(1, sizeof *builds);
    if (!builds)
        return gt_no_memory();
    builds->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    size_t jobs = source->jobs ? source->jobs : gt_core_count();
    builds->jobs = jobs < GT_MAX_JOBS ? (unsigned)jobs : GT_MAX_JOBS;
    GT_TRY(copy_input(builds, desc->name, source));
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

/* ---- The compiler and the fingerprint ---- */

static gridtune_status add_own_options(gt_source_builds *builds, const gt_device_limits *device)
{
    gt_nvrtc_input *input = &builds->input;
    bool has_arch = false;
    for (size_t i = 0; i < input->option_count; i++)
        has_arch = has_arch || strstr(input->options[i], "-arch") == input->options[i] ||
                   strstr(input->options[i], "--gpu-architecture") == input->options[i];
    for (size_t i = 0; i < builds->nvrtc.option_count; i++)
        input->options[input->option_count++] = builds->nvrtc.options[i];
    if (!has_arch)
        input->options[input->option_count++] =
            gt_heap_format(&builds->heap, "-arch=sm_%d%d", device->major, device->minor);
    return input->options[input->option_count - 1] ? GRIDTUNE_OK : gt_no_memory();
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
    gt_source_label(builds, 0, baseline);
    uint64_t hash = gt_hash(baseline, strlen(baseline), 0);
    hash = gt_hash(builds->function, strlen(builds->function), hash);
    GT_TRY(gt_hash_source(&builds->input, &hash));
    const char *start =
        gt_heap_format(&builds->heap, GT_SOURCE_FINGERPRINT "%016" PRIx64 " nvrtc ", hash);
    gridtune_status status =
        start ? gt_nvrtc_load(&builds->heap, gt_gpu_driver_version(), &builds->nvrtc)
              : gt_no_memory();
    if (status == GRIDTUNE_ERROR_COMPILE) {
        builds->fingerprint = stored_fingerprint(kernel, start);
        return keep_text(builds, gridtune_last_error(), &builds->no_compiler) ? GRIDTUNE_OK
                                                                              : gt_no_memory();
    }
    GT_TRY(status);
    builds->fingerprint = gt_heap_format(&builds->heap, "%s%s", start, builds->nvrtc.version);
    return builds->fingerprint ? add_own_options(builds, &kernel->space.device) : gt_no_memory();
}
