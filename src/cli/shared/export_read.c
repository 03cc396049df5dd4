/* Reads an export that a person may have edited: forgiving where only one meaning is possible, and
 * otherwise naming the place and the cause. */
#include "base/span.h"
#include "base/text.h"
#include "cli/shared/export.h"
#include "cli/shared/json_stream.h"
#include "cli/shared/terminal.h"
#include "store/migration.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WARNINGS = 5 };

typedef struct reader {
    const char *name;
    FILE *warnings;
    unsigned warning_count;
    cli_json_stream stream;
    bool has_format, has_version, has_winners;
    gt_contents *contents;

    /* The entry being read. */
    const char *list;
    size_t index;
    char place[512]; /* "winners[2] (saxpy): " */
    json_t *fields;  /* all but its trials */
    gt_trial_record *trials;
    size_t trial_count, trial_capacity;
    gt_heap heap;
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
    const char *const others[] = {"name",
                                  "superseded",
                                  "speedup",
                                  "cold_speedup",
                                  "derived",
                                  cli_code_field(GT_SPECIALISED),
                                  cli_code_field(GT_GENERAL),
                                  NULL};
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

/* ---- Entries --------------------------------------------------------------------------------- */

/* `trial` is its index, or -1 for the entry itself. */
static void set_place(reader *in, ptrdiff_t trial)
{
    const char *kernel = json_string_value(json_object_get(in->fields, "kernel"));
    gt_text place = gt_text_in(in->place, sizeof in->place);
    gt_text_add(&place, "%s[%zu]", in->list, in->index);
    if (kernel)
        gt_text_add(&place, " (%.255s)", kernel);
    gt_text_add(&place, ": ");
    if (trial >= 0)
        gt_text_add(&place, "trials[%td]: ", trial);
}

/* A list may be null. */
static gridtune_status read_list(reader *in, const char *key, cli_json_item_reader *read_item)
{
    if (cli_json_peek(&in->stream) == '[')
        return cli_json_read_list(&in->stream, read_item, in);
    json_t *other;
    GT_TRY(cli_json_read_value(&in->stream, &other));
    bool is_null = json_is_null(other);
    json_decref(other);
    return is_null ? GRIDTUNE_OK : invalid("%s must be a list, in [ ]", key);
}

static gridtune_status read_trial(void *user, size_t index)
{
    reader *in = user;
    set_place(in, (ptrdiff_t)index);
    gt_trial_record *trials = gt_with_room(in->trials, index, &in->trial_capacity, sizeof *trials);
    if (!trials)
        return gt_no_memory();
    in->trials = trials;
    trials[index] = (gt_trial_record){.config = "", .reason = ""};
    json_t *object;
    GT_TRY(cli_json_read_value(&in->stream, &object));
    gridtune_status status = read_record(in, object, &gt_trial_layout, &trials[index]);
    if (status == GRIDTUNE_OK)
        status = gt_record_keep(&gt_trial_layout, &trials[index], &in->heap);
    json_decref(object);
    in->trial_count++;
    return status;
}

static gridtune_status read_member_of_entry(void *user, const char *key)
{
    reader *in = user;
    if (strcmp(key, "trials") == 0) {
        GT_TRY(read_list(in, key, read_trial));
    } else {
        json_t *value;
        GT_TRY(cli_json_read_value(&in->stream, &value));
        if (json_object_set_new(in->fields, key, value) != 0)
            return gt_no_memory();
    }
    set_place(in, -1);
    return GRIDTUNE_OK;
}

/* Reads the entry's fields into `record`, and any trials into the reader. */
static gridtune_status read_entry(reader *in, size_t index, const gt_layout *layout, void *record)
{
    gt_heap_free(&in->heap);
    json_object_clear(in->fields);
    in->trial_count = 0;
    in->index = index;
    set_place(in, -1);
    if (cli_json_peek(&in->stream) != '{') {
        json_t *other;
        GT_TRY(cli_json_read_value(&in->stream, &other));
        json_decref(other);
        return invalid("it must be an object, in { }");
    }
    GT_TRY(cli_json_read_object(&in->stream, read_member_of_entry, in));
    return read_record(in, in->fields, layout, record);
}

static gridtune_status check_trials(reader *in, const gt_winner_record *winner)
{
    /* The baseline is served with or without this winner. */
    if (strcmp(winner->config, winner->baseline_config) == 0)
        return GRIDTUNE_OK;
    for (size_t i = 0; i < winner->trial_count; i++) {
        const gt_trial_record *trial = &winner->trials[i];
        bool is_harmful = trial->outcome == GT_TRIAL_WRONG || trial->outcome == GT_TRIAL_FAULTED;
        if (is_harmful && strcmp(trial->config, winner->config) == 0) {
            set_place(in, (ptrdiff_t)i);
            return invalid("this trial found the winner's own config %s",
                           gt_name_of(&gt_trial_outcome_names, trial->outcome));
        }
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_code(reader *in, const char *key, gt_stored_code *code)
{
    const json_t *json = json_object_get(in->fields, key);
    if (is_absent(json))
        return GRIDTUNE_OK;
    const char *digits = json_string_value(json);
    size_t length = json_string_length(json);
    if (!digits || length % 2 || strspn(digits, "0123456789abcdefABCDEF") != length)
        return invalid("%s must be pairs of hexadecimal digits, in quotes", key);
    unsigned char *bytes = gt_heap_array(&in->heap, length / 2, 1);
    if (!bytes)
        return gt_no_memory();
    for (size_t i = 0; i < length; i += 2)
        bytes[i / 2] = (unsigned char)strtoul((char[]){digits[i], digits[i + 1], '\0'}, NULL, 16);
    code->bytes = bytes;
    code->size = length / 2;
    return GRIDTUNE_OK;
}

static gridtune_status read_winner(void *user, size_t index)
{
    reader *in = user;
    bool is_derived = strcmp(in->list, "derived") == 0;
    gt_winner_record winner = {.identity.tag = "",
                               .extent = {1, 1, 1},
                               .config = "",
                               .effort = GRIDTUNE_EFFORT_DEFAULT,
                               .baseline_config = "",
                               .occupancy_config = "",
                               .axes = "",
                               .kind = is_derived ? GT_DERIVED : GT_DECLARED};
    GT_TRY(read_entry(in, index, gt_layout_of(&winner), &winner));
    if (!is_derived &&
        (json_object_get(in->fields, "conditions") || json_object_get(in->fields, "general") ||
         json_object_get(in->fields, "specialised")))
        return invalid("it is a derived winner, so it belongs in the list \"derived\"");
    if (is_derived &&
        gt_span_starts(gt_span_of(winner.identity.fingerprint), GT_SOURCE_FINGERPRINT))
        winner.kind = GT_FROM_SOURCE;
    if (is_absent(json_object_get(in->fields, "generation")))
        gt_upgrade_winner(&winner);
    for (gt_code_kind kind = 0; is_derived && kind < GT_CODE_KINDS; kind++)
        GT_TRY(read_code(in, cli_code_field(kind), &winner.code[kind]));
    winner.trials = in->trials;
    winner.trial_count = in->trial_count;
    GT_TRY(gt_winner_check(&winner));
    warn_if_outside_axes(in, &winner);
    GT_TRY(check_trials(in, &winner));
    return gt_contents_add_winner(in->contents, &winner);
}

static gridtune_status read_fault(void *user, size_t index)
{
    reader *in = user;
    gt_fault_record fault = {.identity.tag = "", .reason = ""};
    GT_TRY(read_entry(in, index, &gt_fault_layout, &fault));
    return gt_contents_add_fault(in->contents, &fault);
}

/* ---- The whole file -------------------------------------------------------------------------- */

static gridtune_status refuse_as_foreign(const char *hint)
{
    return invalid("it is not from 'gridtune export': \"format\": \"%s\" is missing%s",
                   CLI_EXPORT_FORMAT, hint);
}

static gridtune_status read_setting(reader *in, const char *key, const json_t *json)
{
    static const gt_field version_field = {.name = "version", .type = GT_FIELD_INT64};
    if (strcmp(key, "format") == 0) {
        const char *format = json_string_value(json);
        in->has_format = format && strcmp(format, CLI_EXPORT_FORMAT) == 0;
        return in->has_format ? GRIDTUNE_OK : refuse_as_foreign("");
    }
    if (strcmp(key, "version") == 0) {
        gt_value version = {0};
        GT_TRY(read_number(&version_field, json, &version));
        if (version.integer < 1 || version.integer > CLI_EXPORT_VERSION)
            return invalid("it has format version %lld, and this gridtune reads up to version %d",
                           (long long)version.integer, CLI_EXPORT_VERSION);
        in->has_version = true;
    } else if (in->has_format) {
        warn(in, "ignored the field ", key, (int)strlen(key));
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_member_of_root(void *user, const char *key)
{
    static const struct {
        const char *key;
        cli_json_item_reader *read;
    } lists[] = {{"winners", read_winner}, {"derived", read_winner}, {"faults", read_fault}};
    static const char *const of_recordings[] = {"tune_params", "cache", "results", NULL};
    reader *in = user;
    if (!in->has_format && is_among(key, of_recordings))
        return refuse_as_foreign("; for a recorded sweep, use replay");
    in->has_winners |= strcmp(key, "winners") == 0;
    for (size_t i = 0; i < GT_COUNT(lists); i++) {
        if (strcmp(key, lists[i].key) != 0)
            continue;
        in->list = lists[i].key;
        GT_TRY(read_list(in, key, lists[i].read));
        in->place[0] = '\0';
        return GRIDTUNE_OK;
    }
    json_t *value;
    GT_TRY(cli_json_read_value(&in->stream, &value));
    gridtune_status status = read_setting(in, key, value);
    json_decref(value);
    return status;
}

static gridtune_status read_root(reader *in)
{
    int first = cli_json_peek(&in->stream);
    if (first == EOF)
        return invalid("it is empty");
    if (first == '[')
        return refuse_as_foreign("");
    if (first != '{')
        return invalid("it is neither a gridtune cache nor JSON in UTF-8");
    GT_TRY(cli_json_read_object(&in->stream, read_member_of_root, in));
    GT_TRY(cli_json_read_end(&in->stream));
    if (!in->has_format)
        return refuse_as_foreign("");
    if (!in->has_version || !in->has_winners)
        return invalid("%s is missing", in->has_version ? "winners" : "version");
    return GRIDTUNE_OK;
}

gridtune_status cli_read_export(const char *name, FILE *file, FILE *warnings, gt_contents *contents)
{
    reader in = {.name = name,
                 .warnings = warnings,
                 .stream = cli_json_start(file),
                 .contents = contents,
                 .fields = json_object()};
    gridtune_status status = in.fields ? read_root(&in) : gt_no_memory();
    if (status != GRIDTUNE_OK)
        gt_set_error("cannot import '%s': %s%s", name, in.place, gridtune_last_error());
    json_decref(in.fields);
    free(in.trials);
    gt_heap_free(&in.heap);
    return status;
}
