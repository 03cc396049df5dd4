/* Reads an export that a person may have edited: forgiving where only one meaning is possible, and
 * otherwise naming the place and the cause. */
#include "base/text.h"
#include "cli/formats/export.h"
#include "cli/print/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WARNINGS = 5 };

typedef struct reader {
    const char *name;
    FILE *warnings;
    unsigned warning_count;
    char place[512]; /* "winners[2] (saxpy): " */
    gt_heap heap;    /* for the record being read */
    gt_contents *contents;
} reader;

#define invalid(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words != NULL;
}

static bool is_absent(const json_t *json)
{
    return !json || json_is_null(json);
}

static void warn(reader *in, const char *lead, const char *quoted, int length)
{
    if (!in->warnings || in->warning_count++ >= MAX_WARNINGS)
        return;
    char message[GT_MESSAGE_SIZE];
    snprintf(message, sizeof message, "gridtune: warning: '%s': %s%s'%.*s'", in->name, in->place,
             lead, length, quoted);
    cli_put_plain(in->warnings, message);
    fputc('\n', in->warnings);
}

/* A later version may add fields, and people add notes. A mistyped name looks the same. */
static void warn_of_unknown_fields(reader *in, json_t *object, const gt_layout *layout,
                                   const char *const *others)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        bool known = false;
        for (size_t i = 0; i < layout->count && !known; i++)
            known = strcmp(layout->fields[i].name, key) == 0;
        if (!known && !is_among(key, others))
            warn(in, "ignored the field ", key, (int)strlen(key));
    }
}

static bool lists_value(const gt_setting *axis, const gt_setting *setting)
{
    for (const char *at = axis->value, *end = at + axis->value_length; at < end;) {
        size_t length = strcspn(at, ",;");
        if (length == (size_t)setting->value_length && memcmp(at, setting->value, length) == 0)
            return true;
        at += length + 1;
    }
    return false;
}

/* Only a program knows its kernel's space, and it passes over a winner that lies outside. */
static void warn_if_outside_axes(reader *in, const gt_winner_record *winner)
{
    if (!*winner->axes || strcmp(winner->config, winner->baseline_config) == 0)
        return;
    gt_setting setting, axis;
    for (const char *config = winner->config; gt_next_setting(&config, ',', &setting);) {
        bool listed = false;
        for (const char *axes = winner->axes; !listed && gt_next_setting(&axes, ';', &axis);)
            listed = gt_same_axis(&axis, &setting) && lists_value(&axis, &setting);
        if (!listed)
            warn(in, "this winner may never be served: its axes lack ", setting.name,
                 (int)(setting.value - setting.name) + setting.value_length);
    }
}

/* Spaces around the signs of a configuration, and a comma at its end, mean nothing. */
static const char *tidy_config(reader *in, const char *text)
{
    char *tidy = gt_heap_string(&in->heap, text), *end = tidy;
    if (!tidy)
        return NULL;
    for (; *text; text++) {
        bool is_sign = *text == ',' || *text == '=';
        while (is_sign && end > tidy && end[-1] == ' ')
            end--;
        if (*text != ' ' || (end > tidy && end[-1] != ',' && end[-1] != '='))
            *end++ = *text;
    }
    while (end > tidy && (end[-1] == ' ' || end[-1] == ','))
        end--;
    *end = '\0';
    return tidy;
}

static gridtune_status read_text(reader *in, const gt_field *field, const json_t *json,
                                 gt_value *value)
{
    if (!json_is_string(json))
        return invalid("%s must be text in quotes", field->name);
    value->text = json_string_value(json);
    if (field->type == GT_FIELD_CONFIG && !(value->text = tidy_config(in, value->text)))
        return gt_no_memory();
    return GRIDTUNE_OK;
}

static gridtune_status read_bare_number(const gt_field *field, const json_t *json, gt_value *value)
{
    if (field->type == GT_FIELD_FLAG) {
        value->integer = json_is_true(json) || json_integer_value(json) == 1;
        bool is_false = json_is_false(json) || (json_is_integer(json) && !json_integer_value(json));
        return value->integer || is_false ? GRIDTUNE_OK
                                          : invalid("%s must be true or false", field->name);
    }
    if (!json_is_number(json))
        return invalid("%s must be a number", field->name);
    value->real = json_number_value(json) + 0.0; /* the sum turns -0 into 0 */
    if (json_is_integer(json))
        value->integer = json_integer_value(json);
    else if (value->real == floor(value->real) && fabs(value->real) <= 0x1p53)
        value->integer = (int64_t)value->real;
    else if (field->type != GT_FIELD_REAL)
        return invalid("%s must be a whole number, not %.17g", field->name, value->real);
    return GRIDTUNE_OK;
}

/* It may stand in quotes. */
static gridtune_status read_number(const gt_field *field, const json_t *json, gt_value *value)
{
    if (!json_is_string(json))
        return read_bare_number(field, json, value);
    json_t *unquoted = json_loads(json_string_value(json), JSON_DECODE_ANY, NULL);
    gridtune_status status = read_bare_number(field, unquoted, value);
    if (status != GRIDTUNE_OK && !json_is_number(unquoted))
        gt_set_error("%s, not '%.100s'", gridtune_last_error(), json_string_value(json));
    json_decref(unquoted);
    return status;
}

/* A list may be short, and a list of one may be a plain number. */
static gridtune_status read_field(reader *in, const gt_field *field, const json_t *json,
                                  void *record)
{
    bool is_list = field->count > 1 && json_is_array(json);
    size_t count = is_list ? json_array_size(json) : 1;
    if (count > field->count || (!count && field->least > 0))
        return invalid("%s must have 1 to %u numbers, not %zu", field->name, field->count, count);
    for (unsigned element = 0; element < count; element++) {
        const json_t *item = is_list ? json_array_get(json, element) : json;
        gt_value value = {0};
        GT_TRY(gt_field_is_text(field) ? read_text(in, field, item, &value)
                                       : read_number(field, item, &value));
        GT_TRY(gt_field_set(field, record, element, value));
    }
    return GRIDTUNE_OK;
}

/* `record` comes with the defaults of the fields that may be left out. */
static gridtune_status read_record(reader *in, json_t *object, const gt_layout *layout,
                                   void *record)
{
    static const char *const required[] = {"device", "kernel", "fingerprint", "space",
                                           "extent", "config", "outcome",     NULL};
    static const char *const others[] = {"trials", "superseded", "speedup", NULL};
    if (!json_is_object(object))
        return invalid("it must be an object, in { }");
    warn_of_unknown_fields(in, object, layout, others);
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        const json_t *json = json_object_get(object, field->name);
        if (!is_absent(json))
            GT_TRY(read_field(in, field, json, record));
        else if (is_among(field->name, required))
            return invalid("%s is missing", field->name);
    }
    return GRIDTUNE_OK;
}

static gridtune_status find_list(const json_t *object, const char *key, json_t **list)
{
    *list = json_object_get(object, key);
    return is_absent(*list) || json_is_array(*list) ? GRIDTUNE_OK
                                                    : invalid("%s must be a list, in [ ]", key);
}

static gridtune_status read_trials(reader *in, const json_t *list, gt_winner_record *winner)
{
    size_t count = json_array_size(list), length = strlen(in->place);
    gt_trial_record *trials = gt_heap_array(&in->heap, count, sizeof *trials);
    if (!trials)
        return gt_no_memory();
    for (size_t i = 0; i < count; i++) {
        snprintf(in->place + length, sizeof in->place - length, "trials[%zu]: ", i);
        trials[i] = (gt_trial_record){.config = "", .reason = ""};
        GT_TRY(read_record(in, json_array_get(list, i), &gt_trial_layout, &trials[i]));
        bool is_harmful =
            trials[i].outcome == GT_TRIAL_WRONG || trials[i].outcome == GT_TRIAL_FAULTED;
        /* The baseline is served with or without this winner. */
        if (is_harmful && strcmp(trials[i].config, winner->config) == 0 &&
            strcmp(winner->config, winner->baseline_config) != 0)
            return invalid("this trial found the winner's own config %s",
                           gt_name_of(&gt_trial_outcome_names, trials[i].outcome));
    }
    winner->trials = trials;
    winner->trial_count = count;
    return GRIDTUNE_OK;
}

static gridtune_status read_winner(reader *in, json_t *object)
{
    gt_winner_record winner = {.identity.tag = "",
                               .extent = {1, 1, 1},
                               .config = "",
                               .effort = GRIDTUNE_EFFORT_DEFAULT,
                               .baseline_config = "",
                               .occupancy_config = "",
                               .axes = ""};
    json_t *trials;
    GT_TRY(read_record(in, object, &gt_winner_layout, &winner));
    GT_TRY(gt_check_launchable(winner.config));
    warn_if_outside_axes(in, &winner);
    GT_TRY(find_list(object, "trials", &trials));
    GT_TRY(read_trials(in, trials, &winner));
    return gt_contents_add_winner(in->contents, &winner);
}

static gridtune_status read_fault(reader *in, json_t *object)
{
    gt_fault_record fault = {.identity.tag = "", .reason = ""};
    GT_TRY(read_record(in, object, &gt_fault_layout, &fault));
    return gt_contents_add_fault(in->contents, &fault);
}

static gridtune_status read_list(reader *in, const json_t *root, const char *key,
                                 gridtune_status (*read_entry)(reader *, json_t *))
{
    json_t *list;
    in->place[0] = '\0';
    GT_TRY(find_list(root, key, &list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        const char *kernel = json_string_value(json_object_get(entry, "kernel"));
        gt_text place = gt_text_in(in->place, sizeof in->place);
        gt_text_add(&place, "%s[%zu]", key, i);
        if (kernel)
            gt_text_add(&place, " (%.255s)", kernel);
        gt_text_add(&place, ": ");
        gt_heap_free(&in->heap);
        GT_TRY(read_entry(in, entry));
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_root(reader *in, json_t *root)
{
    static const char *const fields[] = {"format", "version", "winners", "faults", NULL};
    static const gt_field version_field = {.name = "version", .type = GT_FIELD_INT64};
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, CLI_EXPORT_FORMAT) != 0)
        return invalid(
            "it is not from 'gridtune export': \"format\": \"%s\" is missing%s", CLI_EXPORT_FORMAT,
            json_object_get(root, "tune_params") ? "; for a recorded sweep, use replay" : "");
    gt_value version = {0};
    GT_TRY(read_number(&version_field, json_object_get(root, "version"), &version));
    if (version.integer != CLI_EXPORT_VERSION)
        return invalid("it has format version %lld, and this gridtune reads version %d",
                       (long long)version.integer, CLI_EXPORT_VERSION);
    if (!json_object_get(root, "winners"))
        return invalid("winners is missing");
    warn_of_unknown_fields(in, root, &(gt_layout){0}, fields);
    GT_TRY(read_list(in, root, "winners", read_winner));
    return read_list(in, root, "faults", read_fault);
}

static gridtune_status parse(const char *text, size_t size, json_t **root)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};
    if (!size)
        return invalid("it is empty");
    if (memchr(text, '\0', size))
        return invalid("it is neither a gridtune cache nor JSON in UTF-8");
    size_t parts = 0;
    for (size_t i = 0; i < size; i++)
        parts += text[i] == '{' || text[i] == '[';
    if (parts > CLI_MAX_EXPORT_PARTS)
        return invalid("it is past the limit of %d objects and lists", CLI_MAX_EXPORT_PARTS);

    size_t skipped = sizeof byte_order_mark;
    if (size < skipped || memcmp(text, byte_order_mark, skipped) != 0)
        skipped = 0;
    json_error_t error;
    *root = json_loadb(text + skipped, size - skipped, JSON_REJECT_DUPLICATES, &error);
    if (!*root)
        return invalid("line %d, column %d: not valid JSON: %s", error.line, error.column,
                       error.text);
    return GRIDTUNE_OK;
}

gridtune_status cli_read_export(const char *name, const char *text, size_t size, FILE *warnings,
                                gt_contents *contents)
{
    reader in = {.name = name, .warnings = warnings, .contents = contents};
    json_t *root = NULL;
    gridtune_status status = parse(text, size, &root);
    if (status == GRIDTUNE_OK)
        status = read_root(&in, root);
    if (status != GRIDTUNE_OK)
        gt_set_error("cannot import '%s': %s%s", name, in.place, gridtune_last_error());
    json_decref(root);
    gt_heap_free(&in.heap);
    return status;
}
