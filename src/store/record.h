/* The fields of each kind of record and the values that they can have. The database and the export
 * format are both driven by these tables, so that they cannot disagree. */
#ifndef GT_STORE_RECORD_H
#define GT_STORE_RECORD_H

#include "base/heap.h"
#include "base/names.h"
#include "store/cache.h"

typedef enum gt_field_type {
    GT_FIELD_NAME,   /* UTF-8 without control characters */
    GT_FIELD_CONFIG, /* a name of the form "name=value,..." */
    GT_FIELD_PROSE,  /* any text */
    GT_FIELD_WORD,   /* an enumeration, written as one of `words` */
    GT_FIELD_FLAG,
    GT_FIELD_UNSIGNED,
    GT_FIELD_INT64,
    GT_FIELD_REAL
} gt_field_type;

typedef struct gt_field {
    const char *name;
    size_t offset;
    gt_field_type type;
    unsigned count;      /* of GT_FIELD_INT64 elements; otherwise 1 */
    int64_t least, most; /* of a number, or of a text's bytes */
    const gt_names *words;
} gt_field;

typedef struct gt_layout {
    const gt_field *fields;
    size_t count;
} gt_layout;

/* A winner's has all but its kind, stamp and trials. A declared winner uses only the first fields.
 */
extern const gt_layout gt_winner_layout, gt_declared_layout, gt_trial_layout, gt_fault_layout;
extern const gt_names gt_kind_names, gt_state_names, gt_trial_outcome_names, gt_stored_effort_names;

static inline const gt_layout *gt_layout_of(const gt_winner_record *winner)
{
    return winner->kind == GT_DECLARED ? &gt_declared_layout : &gt_winner_layout;
}

/* Text and words are `text`, GT_FIELD_REAL is `real`, and the rest are `integer`. */
typedef struct gt_value {
    const char *text;
    int64_t integer;
    double real;
} gt_value;

static inline bool gt_field_is_text(const gt_field *field)
{
    return field->type <= GT_FIELD_WORD;
}

/* NULL text is given as "". */
gt_value gt_field_get(const gt_field *field, const void *record, unsigned element);

/* Text is not copied. An impossible value is GRIDTUNE_ERROR_INVALID, here and below, with a message
 * that names the field. */
gridtune_status gt_field_set(const gt_field *field, void *record, unsigned element, gt_value value);

gridtune_status gt_record_check(const gt_layout *layout, const void *record);

/* No GPU could launch a configuration that fails this. Rejected trials may. */
gridtune_status gt_check_launchable(const char *config);

/* The two checks above, and that a derived winner has the code that it names. */
gridtune_status gt_winner_check(const gt_winner_record *winner);

bool gt_records_equal(const gt_layout *layout, const void *a, const void *b);

/* Points the record's text at copies in the heap, with bytes that are not UTF-8 made '?'. */
gridtune_status gt_record_keep(const gt_layout *layout, void *record, gt_heap *heap);

/* One "name=value" of a list. Neither part ends in a NUL. */
typedef struct gt_setting {
    const char *name, *value;
    int name_length, value_length;
} gt_setting;

/* Takes the setting at `*cursor` and steps past the separator after it. False at the end. */
bool gt_next_setting(const char **cursor, char separator, gt_setting *setting);

bool gt_setting_is(const gt_setting *setting, const char *name);
bool gt_same_axis(const gt_setting *a, const gt_setting *b);

#endif
