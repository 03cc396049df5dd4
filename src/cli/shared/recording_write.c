/* Writes a sweep as a Kernel Tuner cache file, or as T4 results. */
#include "cli/shared/recording.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/shared/output.h"
#include "cli/shared/t4.h"

#include <string.h>

static const char *const formats[] = {"kernel-tuner", "t4"};
const gt_names cli_record_format_names = GT_NAMES(formats);

struct cli_recorder {
    json_t *document;
};

static json_t *problem_size(const uint64_t extent[3])
{
    size_t dimensions = extent[2] > 1 ? 3 : extent[1] > 1 ? 2 : 1;
    json_t *size = json_array();
    for (size_t i = 0; i < dimensions; i++)
        json_array_append_new(size, json_integer((json_int_t)extent[i]));
    return size;
}

gridtune_status cli_recorder_create(const char *device_name, const char *kernel_name,
                                    const uint64_t extent[3], cli_recorder **recorder)
{
    cli_recorder *made = *recorder = calloc(1, sizeof *made);
    if (!made)
        return gt_no_memory();
    made->document = json_pack("{ss ss so s[] s{} ss s{}}", "device_name", device_name,
                               "kernel_name", kernel_name, "problem_size", problem_size(extent),
                               "tune_params_keys", "tune_params", "objective", "time", "cache");
    if (made->document)
        return GRIDTUNE_OK;
    cli_recorder_destroy(made);
    *recorder = NULL;
    return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot record: a name is not UTF-8, or out of memory");
}

void cli_recorder_destroy(cli_recorder *recorder)
{
    if (!recorder)
        return;
    json_decref(recorder->document);
    free(recorder);
}

/* A variant's name stays a string even if it is all digits, because variants have no order. */
static json_t *value_of(const char *name, const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    return end == text || *end || !strcmp(name, "variant") ? json_string(text)
                                                           : json_integer(number);
}

/* Sets the entry's axis values, and joins them into its key. */
static bool split_config(const char *config, json_t *entry, gt_text *key)
{
    char copy[GRIDTUNE_MAX_CONFIG_TEXT];
    if (snprintf(copy, sizeof copy, "%s", config) >= (int)sizeof copy)
        return false;
    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");
        if (!value || json_object_set_new(entry, name, value_of(name, value)) != 0)
            return false;
        gt_text_add(key, "%s%s", value, rest ? "," : "");
    }
    return true;
}

/* Numbers go in ascending order, and strings in the order that they came. */
static bool list_value(json_t *values, json_t *value)
{
    size_t place = 0;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *listed = json_array_get(values, i);
        if (json_equal(listed, value))
            return true;
        place += json_integer_value(listed) <= json_integer_value(value);
    }
    return json_array_insert(values, place, value) == 0;
}

static bool list_axes(cli_recorder *recorder, json_t *entry)
{
    json_t *names = json_object_get(recorder->document, "tune_params_keys");
    json_t *axes = json_object_get(recorder->document, "tune_params");
    bool first = json_array_size(names) == 0;
    size_t axis = 0;
    const char *name;
    json_t *value;
    json_object_foreach(entry, name, value)
    {
        if (first && (json_array_append_new(names, json_string(name)) != 0 ||
                      json_object_set_new(axes, name, json_array()) != 0))
            return false;
        const char *expected = json_string_value(json_array_get(names, axis++));
        if (!expected || strcmp(expected, name) != 0 ||
            !list_value(json_object_get(axes, name), value))
            return false;
    }
    return axis == json_array_size(names);
}

/* Kernel Tuner's simulation adds up the compile, verification and benchmark times. */
static json_t *measurements(const double *times_ms, size_t count)
{
    json_t *times = json_array();
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += times_ms[i];
        if (times_ms[i] <= 0 || json_array_append_new(times, json_real(times_ms[i])) != 0) {
            json_decref(times);
            return NULL;
        }
    }
    json_t *time = count ? json_real(sum / (double)count) : json_string("RuntimeFailedConfig");
    return json_pack("{so so si si sf si si}", "time", time, "times", times, "compile_time", 0,
                     "verification_time", 0, "benchmark_time", sum, "strategy_time", 0,
                     "framework_time", 0);
}

/* Returns what is wrong, or NULL. */
static const char *add_entry(cli_recorder *recorder, const char *config, json_t *entry,
                             json_t *measured)
{
    char key[GRIDTUNE_MAX_CONFIG_TEXT];
    gt_text key_text = gt_text_in(key, sizeof key);
    if (!measured)
        return "a sample is not a positive time";
    if (!split_config(config, entry, &key_text))
        return "it is not name=value,...";
    if (!list_axes(recorder, entry))
        return "its axes are not those of the first candidate";
    size_t fields = json_object_size(entry) + json_object_size(measured);
    if (json_object_update(entry, measured) != 0 || json_object_size(entry) != fields)
        return "an axis has the name of a field of the format, such as 'time'";
    json_t *cache = json_object_get(recorder->document, "cache");
    return json_object_set(cache, key, entry) == 0 ? NULL : "out of host memory";
}

gridtune_status cli_recorder_add(cli_recorder *recorder, const char *config, const double *times_ms,
                                 size_t count)
{
    json_t *entry = json_object();
    json_t *measured = measurements(times_ms, count);
    const char *fault = add_entry(recorder, config, entry, measured);
    json_decref(entry);
    json_decref(measured);
    return fault ? gt_fail(GRIDTUNE_ERROR_INVALID, "cannot record '%s': %s", config, fault)
                 : GRIDTUNE_OK;
}

/* Kernel Tuner takes a file as complete only if it ends in "}\n}", as an indented one does. */
static gridtune_status print_document(FILE *file, const void *document)
{
    bool printed = json_dumpf(document, file, JSON_INDENT(1) | JSON_REAL_PRECISION(6)) == 0;
    fputc('\n', file);
    return printed ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status cli_recorder_save(const cli_recorder *recorder, cli_record_format format,
                                  const char *path)
{
    json_t *document = format == CLI_RECORD_T4 ? cli_t4_of_cache(recorder->document)
                                               : json_incref(recorder->document);
    gridtune_status status =
        document ? cli_write_file(path, print_document, document) : gt_no_memory();
    json_decref(document);
    return status;
}
