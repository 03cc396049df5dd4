/* The words for enumerations, as users type and read them. */
#ifndef GT_BASE_NAMES_H
#define GT_BASE_NAMES_H

#include "base/error.h"

/* Indexed by value; NULL where a value has no word. */
typedef struct gt_names {
    const char *const *words;
    size_t count;
} gt_names;

#define GT_NAMES(array)                                                                            \
    {                                                                                              \
        (array), GT_COUNT(array)                                                                   \
    }

extern const gt_names gt_mode_names, gt_effort_names, gt_log_level_names, gt_type_names,
    gt_role_names;

/* "unknown" for a value that has no word. */
const char *gt_name_of(const gt_names *names, unsigned value);

/* Keeps the word that is nearest to what was typed, if any is near. Set `typed`, and zero the rest.
 */
typedef struct gt_nearest {
    const char *typed, *word;
    unsigned distance;
} gt_nearest;
void gt_consider_word(gt_nearest *nearest, const char *word);

/* On failure the message names `what` and lists the valid words. */
gridtune_status gt_name_parse(const gt_names *names, const char *what, const char *word,
                              int *value);

#endif
