#include "store/record.h"

#include "base/text.h"
#include "store/code_hash.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT = 1 << 20, MAX_SETTINGS = 64, MAX_THREADS = 1024, MAX_GRID_Y = 65535 };
#define MAX_CONFIG (GRIDTUNE_MAX_CONFIG_TEXT - 1)
#define MAX_REAL INT64_C(1000000000000)
#define END_OF_YEAR_9999 INT64_C(253402300799)

static const char *const kinds[] = {"declared", "source", "derived"};
static const char *const states[] = {"final", "unfinished", "noisy"};
static const char *const efforts[] = {"none", "quick", "default", "exhaustive"};
static const char *const outcomes[] = {"measured", "illegal",        "launch_failed", "wrong",
                                       "faulted",  "compile_failed", "timed_out"};

const gt_names gt_kind_names = GT_NAMES(kinds);
const gt_names gt_state_names = GT_NAMES(states);
const gt_names gt_stored_effort_names = GT_NAMES(efforts);
const gt_names gt_trial_outcome_names = GT_NAMES(outcomes);

#define WINNER(member) #member, offsetof(gt_winner_record, member)
#define OF_CODE(kind, member) offsetof(gt_winner_record, code[kind].member)
#define TRIAL(member) #member, offsetof(gt_trial_record, member)
#define FAULT(member) #member, offsetof(gt_fault_record, member)
#define IDENTITY(member) #member, offsetof(gt_identity, member)

_Static_assert(offsetof(gt_winner_record, identity) == 0 &&
                   offsetof(gt_fault_record, identity) == 0,
               "IDENTITY serves both records");

static const gt_field winner_fields[] = {
    {IDENTITY(device), GT_FIELD_NAME, 1, 1, MAX_TEXT, NULL},
    {IDENTITY(kernel), GT_FIELD_NAME, 1, 1, MAX_TEXT, NULL},
    {IDENTITY(fingerprint), GT_FIELD_NAME, 1, 1, MAX_TEXT, NULL},
    {IDENTITY(space), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {IDENTITY(tag), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {WINNER(extent), GT_FIELD_INT64, 3, 1, INT64_MAX, NULL},
    {WINNER(keys), GT_FIELD_INT64, GRIDTUNE_MAX_KEYS, INT64_MIN, INT64_MAX, NULL},
    {WINNER(config), GT_FIELD_CONFIG, 1, 1, MAX_CONFIG, NULL},
    {WINNER(state), GT_FIELD_WORD, 1, 0, 0, &gt_state_names},
    {WINNER(verified), GT_FIELD_FLAG, 1, 0, 1, NULL},
    {WINNER(effort), GT_FIELD_WORD, 1, 0, 0, &gt_stored_effort_names},
    {WINNER(time_ms), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {WINNER(spread), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {WINNER(baseline_ms), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {WINNER(tune_ms), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {WINNER(tuned_at), GT_FIELD_INT64, 1, 0, END_OF_YEAR_9999, NULL},
    {WINNER(baseline_config), GT_FIELD_CONFIG, 1, 0, MAX_CONFIG, NULL},
    {WINNER(occupancy_config), GT_FIELD_CONFIG, 1, 0, MAX_CONFIG, NULL},
    {WINNER(axes), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {WINNER(candidates), GT_FIELD_INT64, 1, 0, INT64_MAX, NULL},
    {WINNER(narrowed), GT_FIELD_UNSIGNED, 1, 0, UINT_MAX, NULL},
    {WINNER(declared_bytes), GT_FIELD_INT64, 1, 0, INT64_MAX, NULL},
    {"source", offsetof(gt_winner_record, family), GT_FIELD_PROSE, 1, 0, MAX_TEXT, NULL},
    {WINNER(generation), GT_FIELD_UNSIGNED, 1, 0, UINT_MAX, NULL},
    {"cold_ms", offsetof(gt_winner_record, cold.winner_ms), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {"cold_baseline_ms", offsetof(gt_winner_record, cold.baseline_ms), GT_FIELD_REAL, 1, 0,
     MAX_REAL, NULL},
    /* The rest are CODE_FIELDS, which a declared winner lacks. */
    {"conditions", OF_CODE(GT_SPECIALISED, contract), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {"specialised", OF_CODE(GT_SPECIALISED, hash), GT_FIELD_NAME, 1, 0, GT_HASH_DIGITS, NULL},
    {"general_conditions", OF_CODE(GT_GENERAL, contract), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {"general", OF_CODE(GT_GENERAL, hash), GT_FIELD_NAME, 1, 0, GT_HASH_DIGITS, NULL},
    {WINNER(varying), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {WINNER(launches), GT_FIELD_INT64, 1, 0, INT64_MAX, NULL},
    {WINNER(confirmed_gain), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {WINNER(memory_ms), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {WINNER(takes_any_block), GT_FIELD_FLAG, 1, 0, 1, NULL},
};
enum { CODE_FIELDS = 9 };

static const gt_field trial_fields[] = {
    {TRIAL(config), GT_FIELD_CONFIG, 1, 1, MAX_CONFIG, NULL},
    {TRIAL(outcome), GT_FIELD_WORD, 1, 0, 0, &gt_trial_outcome_names},
    {TRIAL(reason), GT_FIELD_PROSE, 1, 0, MAX_TEXT, NULL},
    {TRIAL(time_ms), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {TRIAL(spread), GT_FIELD_REAL, 1, 0, MAX_REAL, NULL},
    {TRIAL(samples), GT_FIELD_UNSIGNED, 1, 0, UINT_MAX, NULL},
    {TRIAL(registers), GT_FIELD_UNSIGNED, 1, 0, UINT_MAX, NULL},
    {TRIAL(local_bytes), GT_FIELD_INT64, 1, 0, INT64_MAX, NULL},
    {TRIAL(occupancy), GT_FIELD_REAL, 1, 0, 1, NULL},
    {TRIAL(compared), GT_FIELD_FLAG, 1, 0, 1, NULL},
};

static const gt_field fault_fields[] = {
    {IDENTITY(device), GT_FIELD_NAME, 1, 1, MAX_TEXT, NULL},
    {IDENTITY(kernel), GT_FIELD_NAME, 1, 1, MAX_TEXT, NULL},
    {IDENTITY(fingerprint), GT_FIELD_NAME, 1, 1, MAX_TEXT, NULL},
    {IDENTITY(space), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {IDENTITY(tag), GT_FIELD_NAME, 1, 0, MAX_TEXT, NULL},
    {FAULT(config), GT_FIELD_CONFIG, 1, 1, MAX_CONFIG, NULL},
    {FAULT(reason), GT_FIELD_PROSE, 1, 0, MAX_TEXT, NULL},
    {FAULT(faulted_at), GT_FIELD_INT64, 1, 0, END_OF_YEAR_9999, NULL},
};

const gt_layout gt_winner_layout = {winner_fields, GT_COUNT(winner_fields)};
const gt_layout gt_declared_layout = {winner_fields, GT_COUNT(winner_fields) - CODE_FIELDS};
const gt_layout gt_trial_layout = {trial_fields, GT_COUNT(trial_fields)};
const gt_layout gt_fault_layout = {fault_fields, GT_COUNT(fault_fields)};

#define impossible(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

enum { RUN = 16 };

/* With a fixed count and no early exit, the compiler checks all the bytes at once. */
static bool is_printable_run(const char *text)
{
    unsigned char others = 0;
    for (int i = 0; i < RUN; i++)
        others |= (unsigned char)(text[i] - ' ') > '~' - ' ';
    return !others;
}

static bool is_name(const char *text, size_t length)
{
    const char *end = text + length;
    while (end - text >= RUN && is_printable_run(text))
        text += RUN;
    for (;;) {
        while (*text >= ' ' && *text <= '~')
            text++;
        size_t bytes = gt_utf8_length(text);
        if (bytes < 2)
            return text == end;
        text += bytes;
    }
}

bool gt_next_setting(const char **cursor, char separator, gt_setting *setting)
{
    const char *start = *cursor;
    if (!*start)
        return false;
    const char *end = strchrnul(start, separator);
    const char *equals = memchr(start, '=', (size_t)(end - start));
    const char *value = equals ? equals + 1 : end;
    *setting =
        (gt_setting){start, value, (int)((equals ? equals : end) - start), (int)(end - value)};
    *cursor = *end ? end + 1 : end;
    return true;
}

bool gt_setting_is(const gt_setting *setting, const char *name)
{
    return strncmp(setting->name, name, (size_t)setting->name_length) == 0 &&
           name[setting->name_length] == '\0';
}

bool gt_same_axis(const gt_setting *a, const gt_setting *b)
{
    return a->name_length == b->name_length &&
           memcmp(a->name, b->name, (size_t)a->name_length) == 0;
}

static gridtune_status check_config(const char *what, const char *config)
{
    gt_setting setting, earlier[MAX_SETTINGS];
    int count = 0;
    for (const char *cursor = config; gt_next_setting(&cursor, ',', &setting);) {
        if (count == MAX_SETTINGS)
            return impossible("%s is past the limit of %d axes", what, MAX_SETTINGS);
        if (!setting.name_length || !setting.value_length)
            return impossible("%s must read name=value,name=value, not '%.200s'", what, config);
        for (int i = 0; i < count; i++)
            if (gt_same_axis(&earlier[i], &setting))
                return impossible("%s sets %.*s twice", what, setting.name_length, setting.name);
        earlier[count++] = setting;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_check_launchable(const char *config)
{
    static const struct {
        const char *name;
        long long least, most;
        bool is_side;
    } axes[] = {{"block_size_x", 1, MAX_THREADS, true},
                {"block_size_y", 1, MAX_THREADS, true},
                {"block_size_z", 1, MAX_THREADS, true},
                {"grid_multiple", 0, UINT_MAX, false},
                {"y_split", 0, MAX_GRID_Y, false}};
    long long threads = 1;
    gt_setting setting;
    while (gt_next_setting(&config, ',', &setting)) {
        for (size_t i = 0; i < GT_COUNT(axes); i++) {
            if (!gt_setting_is(&setting, axes[i].name))
                continue;
            char *end;
            long long value = strtoll(setting.value, &end, 10);
            if (end != setting.value + setting.value_length || value < axes[i].least ||
                value > axes[i].most)
                return impossible("config: %s must be from %lld to %lld, not '%.*s'", axes[i].name,
                                  axes[i].least, axes[i].most, setting.value_length, setting.value);
            threads *= axes[i].is_side ? value : 1;
            if (threads > MAX_THREADS)
                return impossible("config: a block has at most %d threads", MAX_THREADS);
        }
    }
    return GRIDTUNE_OK;
}

static gridtune_status check_text(const gt_field *field, const char *text)
{
    int64_t length = (int64_t)strlen(text);
    if (length < field->least)
        return impossible("%s is empty", field->name);
    if (length > field->most)
        return impossible("%s has %lld bytes; the limit is %lld", field->name, (long long)length,
                          (long long)field->most);
    if (field->type != GT_FIELD_PROSE && !is_name(text, (size_t)length))
        return impossible("%s has a control character, or is not UTF-8", field->name);
    return field->type == GT_FIELD_CONFIG ? check_config(field->name, text) : GRIDTUNE_OK;
}

/* A word's number is left in `value->integer`. */
static gridtune_status check_value(const gt_field *field, gt_value *value)
{
    long long least = field->least, most = field->most;
    if (field->type == GT_FIELD_WORD) {
        int number;
        GT_TRY(gt_name_parse(field->words, field->name, value->text, &number));
        value->integer = number;
    } else if (gt_field_is_text(field)) {
        return check_text(field, value->text);
    } else if (field->type == GT_FIELD_REAL) {
        if (!(value->real >= (double)least && value->real <= (double)most))
            return impossible("%s must be from %lld to %g, not %g", field->name, least,
                              (double)most, value->real);
    } else if (value->integer < least || value->integer > most) {
        return impossible("%s must be from %lld to %lld, not %lld", field->name, least, most,
                          (long long)value->integer);
    }
    return GRIDTUNE_OK;
}

gt_value gt_field_get(const gt_field *field, const void *record, unsigned element)
{
    const void *place = (const char *)record + field->offset;
    switch (field->type) {
    case GT_FIELD_WORD:
        return (gt_value){.text = gt_name_of(field->words, *(const unsigned *)place)};
    case GT_FIELD_FLAG:
        return (gt_value){.integer = *(const bool *)place};
    case GT_FIELD_UNSIGNED:
        return (gt_value){.integer = *(const unsigned *)place};
    case GT_FIELD_INT64:
        return (gt_value){.integer = ((const int64_t *)place)[element]};
    case GT_FIELD_REAL:
        return (gt_value){.real = *(const double *)place};
    default:
        return (gt_value){.text = *(const char *const *)place ? *(const char *const *)place : ""};
    }
}

gridtune_status gt_field_set(const gt_field *field, void *record, unsigned element, gt_value value)
{
    GT_TRY(check_value(field, &value));
    void *place = (char *)record + field->offset;
    switch (field->type) {
    case GT_FIELD_FLAG:
        *(bool *)place = value.integer;
        break;
    case GT_FIELD_WORD:
    case GT_FIELD_UNSIGNED:
        *(unsigned *)place = (unsigned)value.integer;
        break;
    case GT_FIELD_INT64:
        ((int64_t *)place)[element] = value.integer;
        break;
    case GT_FIELD_REAL:
        *(double *)place = value.real;
        break;
    default:
        *(const char **)place = value.text;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_record_check(const gt_layout *layout, const void *record)
{
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        for (unsigned element = 0; element < field->count; element++) {
            gt_value value = gt_field_get(field, record, element);
            GT_TRY(check_value(field, &value));
        }
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_winner_check(const gt_winner_record *winner)
{
    GT_TRY(gt_record_check(&gt_winner_layout, winner));
    for (int kind = 0; kind < GT_CODE_KINDS; kind++) {
        const gt_stored_code *code = &winner->code[kind];
        if (code->size > GT_MAX_CODE_BYTES)
            return impossible("its code has %zu bytes; the limit is %d", code->size,
                              GT_MAX_CODE_BYTES);
        if ((code->bytes || gt_names_code(winner, kind)) && !gt_code_belongs(winner, code))
            return impossible("its code is missing or damaged, or was compiled for another GPU, "
                              "kernel or configuration");
    }
    return gt_check_launchable(winner->config);
}

bool gt_records_equal(const gt_layout *layout, const void *a, const void *b)
{
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        for (unsigned element = 0; element < field->count; element++) {
            gt_value x = gt_field_get(field, a, element), y = gt_field_get(field, b, element);
            if (gt_field_is_text(field) ? strcmp(x.text, y.text) != 0
                                        : x.integer != y.integer || x.real != y.real)
                return false;
        }
    }
    return true;
}

static void replace_bad_bytes(char *text)
{
    while (*text) {
        size_t length = gt_utf8_length(text);
        if (length)
            text += length;
        else
            *text = '?';
    }
}

gridtune_status gt_record_keep(const gt_layout *layout, void *record, gt_heap *heap)
{
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        if (!gt_field_is_text(field) || field->type == GT_FIELD_WORD)
            continue;
        const char **text = (const char **)((char *)record + field->offset);
        char *copy = gt_heap_string(heap, gt_field_get(field, record, 0).text);
        if (!copy)
            return gt_no_memory();
        if (field->type == GT_FIELD_PROSE)
            replace_bad_bytes(copy);
        *text = copy;
    }
    return GRIDTUNE_OK;
}
