#include "cli/shared/t4.h"

#include "base/text.h"

#include <float.h>
#include <string.h>
#include <strings.h>

#define malformed(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

enum { LONGEST_KEY = 8192 };

static const char failure[] = "RuntimeFailedConfig";

static const char *text_at(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct converter {
    json_t *names, *entries; /* "tune_params_keys" and "cache" */
    double ms_per_unit;      /* 0 if the metadata has none */
} converter;

bool cli_is_t4(const json_t *document)
{
    return json_object_get(document, "results") && !json_object_get(document, "cache");
}

/* Leaves `ms_per_unit` as it is if no unit is named. */
static gridtune_status read_unit(const json_t *json, double *ms_per_unit)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"seconds", 1e3},       {"s", 1e3},   {"milliseconds", 1},   {"ms", 1},
                 {"miliseconds", 1}, /* as Kernel Tuner spells it */
                 {"microseconds", 1e-3}, {"us", 1e-3}, {"nanoseconds", 1e-6}, {"ns", 1e-6}};
    const char *name = json_string_value(json);
    if (!name || !*name)
        return GRIDTUNE_OK;
    for (size_t i = 0; i < GT_COUNT(units); i++) {
        if (strcasecmp(name, units[i].name) == 0) {
            *ms_per_unit = units[i].ms;
            return GRIDTUNE_OK;
        }
    }
    return malformed("the time unit '%.64s' is none of seconds, milliseconds, microseconds and "
                     "nanoseconds",
                     name);
}

static void add_to_key(gt_text *key, const json_t *value)
{
    if (json_is_string(value)) {
        gt_text_add(key, "%s", json_string_value(value));
    } else if (json_is_number(value)) {
        char digits[GT_REAL_TEXT];
        gt_text_add(key, "%s", gt_real_text(json_number_value(value), digits));
    } else {
        char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
        gt_text_add(key, "%s", text ? text : "");
        free(text);
    }
}

/* A configuration that was run before gets its earlier entry. */
static gridtune_status find_entry(converter *to, json_t *configuration, json_t **entry)
{
    char text[LONGEST_KEY];
    gt_text key = gt_text_in(text, sizeof text);
    for (size_t i = 0; i < json_array_size(to->names); i++) {
        const char *name = json_string_value(json_array_get(to->names, i));
        const json_t *value = json_object_get(configuration, name);
        if (!value)
            return malformed("\"configuration\" has no value for \"%.200s\"", name);
        gt_text_add(&key, "%s", i ? "," : "");
        add_to_key(&key, value);
    }
    if (json_object_size(configuration) != json_array_size(to->names))
        return malformed("\"configuration\" has a parameter that the first result lacks");
    if (key.length >= key.capacity)
        return malformed("\"configuration\" is past the limit of %d bytes", LONGEST_KEY - 1);
    if ((*entry = json_object_get(to->entries, text)))
        return GRIDTUNE_OK;
    *entry = json_copy(configuration);
    if (json_object_set_new(to->entries, text, *entry) != 0 ||
        json_object_set_new(*entry, "times", json_array()) != 0)
        return gt_no_memory();
    return GRIDTUNE_OK;
}

static gridtune_status add_sample(json_t *entry, const json_t *sample, double ms_per_unit)
{
    double ms = json_number_value(sample) * ms_per_unit;
    if (!(ms > 0 && ms <= DBL_MAX))
        return malformed("it is correct, but its time is not a positive number");
    if (json_array_append_new(json_object_get(entry, "times"), json_real(ms)) != 0)
        return gt_no_memory();
    return GRIDTUNE_OK;
}

/* The one that is named time, or else the first that has a unit of time. */
static const json_t *measurement_of_time(const json_t *result)
{
    const json_t *measurements = json_object_get(result, "measurements"), *found = NULL;
    for (size_t i = 0; i < json_array_size(measurements); i++) {
        const json_t *measurement = json_array_get(measurements, i);
        const char *name = text_at(measurement, "name");
        double ms_per_unit = 0;
        if (name && strcmp(name, "time") == 0)
            return measurement;
        if (!found &&
            read_unit(json_object_get(measurement, "unit"), &ms_per_unit) == GRIDTUNE_OK &&
            ms_per_unit > 0)
            found = measurement;
    }
    return found;
}

/* "runtimes" are in the metadata's unit, or else in the measurement's. Without them, the
 * measurement is the one sample. */
static gridtune_status add_samples(json_t *entry, const json_t *result, double stated_ms)
{
    const json_t *runtimes = json_object_get(json_object_get(result, "times"), "runtimes");
    const json_t *measurement = measurement_of_time(result);
    double ms_per_unit = stated_ms > 0 ? stated_ms : 1;
    if (stated_ms == 0 || !json_array_size(runtimes))
        GT_TRY(read_unit(json_object_get(measurement, "unit"), &ms_per_unit));
    for (size_t i = 0; i < json_array_size(runtimes); i++)
        GT_TRY(add_sample(entry, json_array_get(runtimes, i), ms_per_unit));
    if (json_array_size(runtimes))
        return GRIDTUNE_OK;
    return measurement
               ? add_sample(entry, json_object_get(measurement, "value"), ms_per_unit)
               : malformed(
                     "it is correct, but has neither \"runtimes\" nor a measurement named time");
}

static gridtune_status read_result(converter *to, const json_t *result)
{
    json_t *entry, *configuration = json_object_get(result, "configuration");
    const json_t *correctness = json_object_get(result, "correctness");
    const char *invalidity = text_at(result, "invalidity");
    if (!json_is_object(configuration) || !invalidity)
        return malformed("it needs a \"configuration\" in { } and an \"invalidity\" in quotes");
    GT_TRY(find_entry(to, configuration, &entry));
    bool is_wrong = json_is_false(correctness) ||
                    (json_is_number(correctness) && json_number_value(correctness) == 0);
    if (strcasecmp(invalidity, "correct") == 0 && !is_wrong)
        return add_samples(entry, result, to->ms_per_unit);
    return json_object_set_new(entry, "time", json_string(failure)) ? gt_no_memory() : GRIDTUNE_OK;
}

/* The first result names the parameters. */
static gridtune_status read_names(converter *to, json_t *configuration, json_t *axes)
{
    for (void *at = json_object_iter(configuration); at;
         at = json_object_iter_next(configuration, at)) {
        const char *name = json_object_iter_key(at);
        if (!strcmp(name, "time") || !strcmp(name, "times"))
            return malformed("results[0]: a parameter cannot be named \"%s\"", name);
        if (json_array_append_new(to->names, json_string(name)) != 0 ||
            json_object_set_new(axes, name, json_array()) != 0)
            return gt_no_memory();
    }
    return json_array_size(to->names)
               ? GRIDTUNE_OK
               : malformed("\"results\" must be a list whose first item has a \"configuration\"");
}

gridtune_status cli_t4_to_cache(const json_t *t4, json_t **document)
{
    const json_t *metadata = json_object_get(t4, "metadata");
    const json_t *results = json_object_get(t4, "results"), *first = json_array_get(results, 0);
    const char *device = text_at(metadata, "device_name");
    device = device ? device : text_at(metadata, "device");
    const char *kernel = text_at(metadata, "kernel_name");
    const char *objective =
        json_string_value(json_array_get(json_object_get(first, "objectives"), 0));
    const char *timed = text_at(measurement_of_time(first), "name");
    objective = objective && timed && strcmp(objective, timed) == 0 ? NULL : objective;
    *document =
        json_pack("{ss ss ss s[] s{} s{}}", "device_name", device ? device : "an unnamed GPU",
                  "kernel_name", kernel ? kernel : "an unnamed kernel", "objective",
                  objective ? objective : "time", "tune_params_keys", "tune_params", "cache");
    if (!*document)
        return gt_no_memory();
    converter to = {json_object_get(*document, "tune_params_keys"),
                    json_object_get(*document, "cache"), 0};
    GT_TRY(read_unit(json_object_get(metadata, "timeunit"), &to.ms_per_unit));
    GT_TRY(read_names(&to, json_object_get(first, "configuration"),
                      json_object_get(*document, "tune_params")));
    for (size_t i = 0; i < json_array_size(results); i++) {
        gridtune_status status = read_result(&to, json_array_get(results, i));
        if (status != GRIDTUNE_OK)
            return gt_fail(status, "results[%zu]: %s", i, gridtune_last_error());
    }
    return GRIDTUNE_OK;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static json_t *result_of(const json_t *names, const json_t *entry)
{
    json_t *configuration = json_object(), *time = json_object_get(entry, "time");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (json_object_set(configuration, name, json_object_get(entry, name)) != 0) {
            json_decref(configuration);
            return NULL;
        }
    }
    bool correct = json_is_number(time);
    return json_pack("{so s{si si si si sO} ss si s[{ss sO ss}] s[s]}", "configuration",
                     configuration, "times", "compilation", 0, "framework", 0, "search_algorithm",
                     0, "validation", 0, "runtimes", json_object_get(entry, "times"), "invalidity",
                     correct ? "correct" : "runtime", "correctness", correct, "measurements",
                     "name", "time", "value", time, "unit", "ms", "objectives", "time");
}

json_t *cli_t4_of_cache(const json_t *document)
{
    json_t *results = json_array(), *entries = json_object_get(document, "cache");
    const json_t *names = json_object_get(document, "tune_params_keys");
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
        if (json_array_append_new(results, result_of(names, json_object_iter_value(at))) != 0) {
            json_decref(results);
            return NULL;
        }
    }
    return json_pack("{ss s{ss sO sO sO} so}", "schema_version", "1.0.0", "metadata", "timeunit",
                     "milliseconds", "device_name", json_object_get(document, "device_name"),
                     "kernel_name", json_object_get(document, "kernel_name"), "problem_size",
                     json_object_get(document, "problem_size"), "results", results);
}
