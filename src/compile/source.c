#include "compile/source.h"

#include "base/input.h"
#include "compile/toolkit_headers.h"

#include <string.h>

enum { LONGEST_FUNCTION = 1024 };

static bool keep_text(gt_heap *heap, const char *text, const char **kept)
{
    return (*kept = gt_heap_string(heap, text)) != NULL;
}

/* NVRTC takes no byte order mark, which a text keeps from a file that Windows saved. */
static bool keep_code(gt_heap *heap, const char *text, const char **kept)
{
    return keep_text(heap, text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), kept);
}

static gridtune_status copy_headers(gt_heap *heap, const gridtune_source *source,
                                    gt_nvrtc_input *input)
{
    size_t count = input->header_count = source->header_count;
    if (count > GRIDTUNE_MAX_AXIS_VALUES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "source.headers has more than %d entries",
                       GRIDTUNE_MAX_AXIS_VALUES);
    input->header_names = gt_heap_array(heap, count, sizeof(char *));
    input->header_texts = gt_heap_array(heap, count, sizeof(char *));
    if (!input->header_names || !input->header_texts)
        return gt_no_memory();
    for (size_t i = 0; i < count; i++) {
        if (!source->headers || !source->headers[i].name || !source->headers[i].text)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "source.headers[%zu] lacks a name or a text", i);
        if (!keep_text(heap, source->headers[i].name, &input->header_names[i]) ||
            !keep_code(heap, source->headers[i].text, &input->header_texts[i]))
            return gt_no_memory();
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_source_copy(gt_heap *heap, const char *name, const gridtune_source *source,
                               gt_source_code *code)
{
    gt_nvrtc_input *input = &code->input;
    GT_TRY(gt_check_given(source->text));
    GT_TRY(gt_check_name("source.function", source->function));
    GT_TRY(gt_check_texts("source.options", source->options, source->option_count));
    /* With room for the compiler's own and the architecture. */
    input->options = gt_heap_array(heap, source->option_count + GT_COUNT(code->nvrtc.options) + 1,
                                   sizeof(char *));
    char *file_name = gt_heap_format(heap, "%s.cu", name);
    if (!input->options || !file_name || !keep_code(heap, source->text, &input->text) ||
        !keep_text(heap, source->function, &code->function))
        return gt_no_memory();
    /* A folder in the name would be searched for headers. */
    for (char *slash = file_name; (slash = strchr(slash, '/'));)
        *slash = '_';
    input->file_name = file_name;
    for (; input->option_count < source->option_count; input->option_count++)
        if (!keep_text(heap, source->options[input->option_count],
                       &input->options[input->option_count]))
            return gt_no_memory();
    return copy_headers(heap, source, input);
}

static gridtune_status add_own_options(gt_heap *heap, gt_source_code *code,
                                       const gt_device_limits *device)
{
    gt_nvrtc_input *input = &code->input;
    bool has_arch = false;
    for (size_t i = 0; i < input->option_count; i++)
        has_arch = has_arch || strstr(input->options[i], "-arch") == input->options[i] ||
                   strstr(input->options[i], "--gpu-architecture") == input->options[i];
    for (size_t i = 0; i < code->nvrtc.option_count; i++)
        input->options[input->option_count++] = code->nvrtc.options[i];
    if (!has_arch)
        input->options[input->option_count++] =
            gt_heap_format(heap, "-arch=sm_%d%d", device->major, device->minor);
    return input->options[input->option_count - 1] ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status gt_source_find_compiler(gt_heap *heap, gt_source_code *code,
                                        const gt_parameters *parameters, int driver_version,
                                        const gt_device_limits *device)
{
    gridtune_status status = gt_nvrtc_load(heap, driver_version, &code->nvrtc);
    if (status == GRIDTUNE_ERROR_COMPILE)
        return keep_text(heap, gridtune_last_error(), &code->no_compiler) ? GRIDTUNE_OK
                                                                          : gt_no_memory();
    GT_TRY(status);
    GT_TRY(gt_shield_toolkit_headers(heap, &code->input, &code->nvrtc, parameters));
    return add_own_options(heap, code, device);
}

gridtune_status gt_source_job(gt_heap *heap, const gt_source_code *code,
                              const gt_parameters *parameters, uint32_t build, gt_nvrtc_job *job)
{
    if (code->no_compiler)
        return gt_fail(GRIDTUNE_ERROR_COMPILE, "%s", code->no_compiler);
    gt_places places = gt_build_places(parameters, build);
    gt_text function = gt_text_on(heap), prelude = gt_text_on(heap);
    uint32_t in_template = gt_write_substituted(parameters, &places, code->function, &function);
    if (function.length >= LONGEST_FUNCTION)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "source.function, with its values, is too long");
    gt_write_macros(parameters, &places, in_template, &prelude);
    gt_write_macro_copies(parameters, &places, in_template, &prelude);
    *job = (gt_nvrtc_job){&code->nvrtc, &code->input, gt_text_whole(&prelude),
                          gt_text_whole(&function)};
    return job->prelude && job->function ? GRIDTUNE_OK : gt_no_memory();
}
