/* Reads a Kernel Tuner cache file. T4 results are turned into one first. */
#include "cli/shared/recording.h"

#include "base/error.h"
#include "cli/shared/export.h"
#include "cli/shared/t4.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_BYTES ((size_t)CLI_RECORDING_MAX_MIB << 20)
#define OLD_FAILURE_TIME 1e20 /* what early versions of Kernel Tuner give a failed candidate */

#define malformed(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

/* ---- From Python's text to JSON -------------------------------------------------------------- */

/* Python writes these in derived metrics. Each becomes JSON of the same width that is not a number,
 * so that places in messages stay right. */
static void blank_non_finite(char *text, size_t left)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < GT_COUNT(words); i++) {
        size_t length = strlen(words[i]);
        if (length <= left && memcmp(text, words[i], length) == 0) {
            memset(text, ' ', length);
            text[0] = '[';
            text[1] = ']';
        }
    }
}

/* Returns the new size, which is larger if the run was interrupted between two entries. */
static size_t make_strict(char *text, size_t size)
{
    ptrdiff_t depth = 0;
    size_t last = 0;
    bool quoted = false;
    for (size_t i = 0; i < size; i++) {
        if (!quoted && (text[i] == 'N' || text[i] == 'I' || text[i] == '-'))
            blank_non_finite(text + i, size - i);
        char c = text[i];
        if (c == '"')
            quoted = !quoted;
        else if (quoted)
            i += c == '\\';
        else
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        if (!quoted && (unsigned char)c > ' ')
            last = i;
    }
    if (quoted || depth != 2 || !strchr(",{}", text[last]))
        return size;
    if (text[last] == ',')
        text[last] = ' ';
    text[size] = text[size + 1] = '}';
    return size + CLI_RECORDING_SLACK;
}

static gridtune_status parse_json(char *text, size_t size, json_t **document)
{
    if (size >= 2 && memcmp(text, "\x1f\x8b", 2) == 0)
        return malformed("byte 1: it is compressed; unpack it with gunzip");
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    *document = json_loadb(text + mark, make_strict(text + mark, size - mark),
                           JSON_DECODE_INT_AS_REAL, &error);
    if (!*document)
        return malformed("line %d, column %d: %s", error.line, error.column, error.text);
    return GRIDTUNE_OK;
}

/* ---- Entries --------------------------------------------------------------------------------- */

static bool is_failure(json_t *entry)
{
    static const char *const failures[] = {"ErrorConfig", "InvalidConfig",
                                           "CompilationFailedConfig", "RuntimeFailedConfig"};
    const json_t *time = json_object_get(entry, "time");
    const char *word = json_string_value(time);
    if ((word && strtod(word, NULL) == 0) || json_number_value(time) >= OLD_FAILURE_TIME ||
        json_is_string(json_object_get(entry, "__error__")))
        return true;

    /* Under another objective than time, the word is in that objective's field. */
    const char *name;
    const json_t *value;
    json_object_foreach(entry, name, value)
    {
        for (size_t i = 0; json_is_string(value) && i < GT_COUNT(failures); i++)
            if (strcmp(json_string_value(value), failures[i]) == 0)
                return true;
    }
    return false;
}

static bool is_time(const json_t *value)
{
    return json_number_value(value) >= 1 / OLD_FAILURE_TIME &&
           json_number_value(value) < OLD_FAILURE_TIME;
}

/* An entry without "times" has its mean as its one sample. */
static gridtune_status read_times(const json_t *entry, cli_recorded_candidate *candidate)
{
    const json_t *time = json_object_get(entry, "time");
    const json_t *times = json_object_get(entry, "times");
    if ((time || !times) && !is_time(time))
        return malformed("\"time\" must be a positive number, or a word for a failure");
    size_t count = times ? json_array_size(times) : 1;
    if (count == 0)
        return malformed("\"times\" must be a list of at least one sample");
    candidate->times = malloc(count * sizeof *candidate->times);
    if (!candidate->times)
        return gt_no_memory();
    for (size_t i = 0; i < count; i++) {
        const json_t *sample = times ? json_array_get(times, i) : time;
        if (!is_time(sample))
            return malformed("sample %zu of \"times\" is not a positive number", i + 1);
        candidate->times[i] = json_number_value(sample);
    }
    candidate->time_count = count;
    candidate->true_time = gt_summarize(candidate->times, count).median;
    return GRIDTUNE_OK;
}

/* Where `value` ends at the start of `key`, or NULL if it is not there. */
static const char *skip_value(const char *key, const json_t *value)
{
    if (json_is_string(value)) {
        size_t length = json_string_length(value);
        return strncmp(key, json_string_value(value), length) == 0 ? key + length : NULL;
    }
    char *end;
    return strtod(key, &end) == json_number_value(value) && end != key ? end : NULL;
}

static gridtune_status check_values(const cli_recording *recording, const char *key,
                                    const json_t *entry)
{
    for (size_t axis = 0; axis < recording->axis_count; axis++) {
        const char *name = recording->axes[axis].name;
        const json_t *value = json_object_get(entry, name);
        if (!value)
            return malformed("it has no value for \"%.200s\"", name);
        /* Python's spelling of other values, such as True or (1, 2), is taken on trust. */
        if (!json_is_string(value) && !json_is_number(value))
            key = NULL;
        if (!key)
            continue;
        key = skip_value(key, value);
        if (!key || *key++ != (axis + 1 < recording->axis_count ? ',' : '\0'))
            return malformed("the key does not match its value for \"%.200s\"", name);
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_entry(const cli_recording *recording, const char *key, json_t *entry,
                                  cli_recorded_candidate *candidate)
{
    *candidate = (cli_recorded_candidate){.key = key, .entry = entry};
    if (!json_is_object(entry))
        return malformed("it must be an object");
    GT_TRY(check_values(recording, key, entry));
    if (is_failure(entry))
        return GRIDTUNE_OK;
    if (strcmp(recording->objective, "time") != 0 && !json_object_get(entry, "time") &&
        !json_object_get(entry, "times"))
        return malformed(
            "it has no \"time\", and gridtune cannot search by the objective \"%.200s\"",
            recording->objective);
    return read_times(entry, candidate);
}

static gridtune_status read_entries(cli_recording *recording)
{
    json_t *cache = json_object_get(recording->document, "cache");
    size_t count = json_object_size(cache);
    if (count == 0)
        return malformed("top level: \"cache\" must be an object with at least one entry");
    if (count > GRIDTUNE_MAX_CANDIDATES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "\"cache\" has %zu entries, and the limit is %d",
                       count, GRIDTUNE_MAX_CANDIDATES);
    cli_recorded_candidate *all = recording->candidates = calloc(count, sizeof *all);
    if (!all)
        return gt_no_memory();

    recording->best = GT_NO_CANDIDATE;
    const char *key;
    json_t *entry;
    json_object_foreach(cache, key, entry)
    {
        uint32_t c = recording->candidate_count++;
        gridtune_status status = read_entry(recording, key, entry, &all[c]);
        if (status != GRIDTUNE_OK)
            return gt_fail(status, "cache entry \"%.200s\": %s", key, gridtune_last_error());
        recording->pass_time += all[c].true_time;
        if (all[c].time_count && (recording->best == GT_NO_CANDIDATE ||
                                  all[c].true_time < all[recording->best].true_time))
            recording->best = c;
    }
    if (recording->best == GT_NO_CANDIDATE)
        return malformed("\"cache\": every candidate failed, so there is nothing to replay");
    return GRIDTUNE_OK;
}

/* ---- Axes ------------------------------------------------------------------------------------ */

typedef struct axis_values {
    const json_t *values[GRIDTUNE_MAX_AXIS_VALUES]; /* in the order that they appear */
    uint32_t count;
} axis_values;

/* Starts at the previous entry's value, because sweeps mostly repeat it or take the next. */
static uint32_t find_value(const axis_values *seen, const json_t *value, uint32_t previous)
{
    for (uint32_t step = 0; step < seen->count; step++) {
        uint32_t index = (previous + step) % seen->count;
        if (json_equal(seen->values[index], value))
            return index;
    }
    return seen->count;
}

/* Sorts an axis of numbers. Any other is left unordered. */
static gridtune_status order_axis(cli_recording *recording, size_t axis, const axis_values *seen)
{
    uint16_t rank[GRIDTUNE_MAX_AXIS_VALUES] = {0};
    for (uint32_t i = 0; i < seen->count; i++)
        if (!json_is_number(seen->values[i]))
            return GRIDTUNE_OK;
    double *values = calloc(seen->count + 1, sizeof *values);
    if (!values)
        return gt_no_memory();
    for (uint32_t i = 0; i < seen->count; i++) {
        double value = json_number_value(seen->values[i]);
        for (uint32_t other = 0; other < seen->count; other++)
            rank[i] += json_number_value(seen->values[other]) < value;
        values[rank[i]] = value;
    }
    recording->axes[axis].values = values;
    for (size_t c = 0; c < recording->candidate_count; c++) {
        uint16_t *coordinate = &recording->coordinates[c * recording->axis_count + axis];
        *coordinate = rank[*coordinate];
    }
    return GRIDTUNE_OK;
}

/* The values come from the entries: a resumed run may add some that "tune_params" lacks. */
static gridtune_status read_axis(cli_recording *recording, size_t axis)
{
    const char *name = recording->axes[axis].name;
    axis_values seen = {0};
    uint32_t index = 0;
    for (size_t c = 0; c < recording->candidate_count; c++) {
        const json_t *value = json_object_get(recording->candidates[c].entry, name);
        index = find_value(&seen, value, index);
        if (index == GRIDTUNE_MAX_AXIS_VALUES)
            return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                           "\"cache\": \"%.200s\" has more values than the limit of %d", name,
                           GRIDTUNE_MAX_AXIS_VALUES);
        if (index == seen.count)
            seen.values[seen.count++] = value;
        recording->coordinates[c * recording->axis_count + axis] = (uint16_t)index;
    }
    recording->axes[axis].count = seen.count;
    return order_axis(recording, axis, &seen);
}

/* ---- The whole file -------------------------------------------------------------------------- */

static gridtune_status read_header(cli_recording *recording)
{
    json_t *names;
    json_t *axes;
    json_error_t error;
    if (!json_is_object(recording->document))
        return malformed("top level: a recording is an object, not a list");
    const char *format = json_string_value(json_object_get(recording->document, "format"));
    if (format && strcmp(format, CLI_EXPORT_FORMAT) == 0)
        return malformed("it is an export of winners, which 'gridtune import' reads; replay takes "
                         "what 'gridtune sweep --record' writes");
    if (json_unpack_ex(recording->document, &error, 0, "{so so}", "tune_params_keys", &names,
                       "tune_params", &axes) != 0)
        return malformed("top level: neither a Kernel Tuner cache file nor T4 results: %s",
                         error.text);
    recording->device_name = json_string_value(json_object_get(recording->document, "device_name"));
    recording->kernel_name = json_string_value(json_object_get(recording->document, "kernel_name"));
    if (!recording->device_name || !recording->kernel_name)
        return malformed("top level: \"%s\" must be a string",
                         recording->device_name ? "kernel_name" : "device_name");
    const char *objective = json_string_value(json_object_get(recording->document, "objective"));
    recording->objective = objective ? objective : "time";

    size_t count = json_array_size(names);
    if (count == 0 || count > GT_SEARCH_MAX_AXES)
        return malformed("top level: \"tune_params_keys\" must be a list of 1 to %d names",
                         GT_SEARCH_MAX_AXES);
    for (size_t axis = 0; axis < count; axis++) {
        const char *name = json_string_value(json_array_get(names, axis));
        if (!name)
            return malformed("\"tune_params_keys\": item %zu is not a string", axis + 1);
        if (!json_is_array(json_object_get(axes, name)))
            return malformed("\"tune_params\": there is no list of values for \"%.200s\"", name);
        recording->axes[recording->axis_count++].name = name;
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_document(char *text, size_t size, cli_recording *recording)
{
    GT_TRY(parse_json(text, size, &recording->document));
    if (cli_is_t4(recording->document)) {
        json_t *t4 = recording->document;
        gridtune_status status = cli_t4_to_cache(t4, &recording->document);
        json_decref(t4);
        GT_TRY(status);
    }
    GT_TRY(read_header(recording));
    GT_TRY(read_entries(recording));
    recording->coordinates =
        calloc(recording->candidate_count, recording->axis_count * sizeof(uint16_t));
    if (!recording->coordinates)
        return gt_no_memory();
    for (size_t axis = 0; axis < recording->axis_count; axis++)
        GT_TRY(read_axis(recording, axis));
    return GRIDTUNE_OK;
}

gridtune_status cli_recording_parse(char *text, size_t size, cli_recording *recording)
{
    *recording = (cli_recording){0};
    gridtune_status status = read_document(text, size, recording);
    if (status != GRIDTUNE_OK)
        cli_recording_free(recording);
    return status;
}

/* Pipes too, whose size is known only at their end. The caller frees `*text` in any case. */
static gridtune_status read_stream(FILE *file, char **text, size_t *size)
{
    struct stat found;
    bool too_large = fstat(fileno(file), &found) == 0 && (size_t)found.st_size > MAX_BYTES;
    for (size_t capacity = 1 << 16; !too_large; capacity *= 2) {
        char *grown = realloc(*text, capacity + CLI_RECORDING_SLACK + 1);
        if (!grown)
            return gt_no_memory();
        *text = grown;
        *size += fread(grown + *size, 1, capacity + 1 - *size, file);
        if (ferror(file))
            return malformed("cannot read it: %s", strerror(errno));
        if (*size <= capacity)
            return GRIDTUNE_OK;
        too_large = *size > MAX_BYTES;
    }
    return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "it is larger than the limit of %d MiB",
                   CLI_RECORDING_MAX_MIB);
}

gridtune_status cli_recording_read(const char *path, cli_recording *recording)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return malformed("%s: cannot open it: %s", path, strerror(errno));
    char *text = NULL;
    size_t size = 0;
    gridtune_status status = read_stream(file, &text, &size);
    if (status == GRIDTUNE_OK)
        status = cli_recording_parse(text, size, recording);
    free(text);
    fclose(file);
    return status == GRIDTUNE_OK ? status : gt_fail(status, "%s: %s", path, gridtune_last_error());
}

void cli_recording_free(cli_recording *recording)
{
    for (size_t axis = 0; axis < recording->axis_count; axis++)
        free((void *)recording->axes[axis].values);
    for (size_t c = 0; c < recording->candidate_count; c++)
        free(recording->candidates[c].times);
    free(recording->candidates);
    free(recording->coordinates);
    json_decref(recording->document);
    *recording = (cli_recording){0};
}
