#include "base/names.h"

#include "base/text.h"

#include <strings.h>

static const char *const modes[] = {"tune", "cached", "online", "retune", "off"};
static const char *const efforts[] = {NULL, "quick", "default", "exhaustive"};
static const char *const log_levels[] = {NULL, "none", "error", "warning", "info", "debug"};
static const char *const types[] = {NULL,  "i8",  "u8",  "i16",  "u16", "i32", "u32",
                                    "i64", "u64", "f16", "bf16", "f32", "f64"};
static const char *const roles[] = {NULL, "out", "inout", "zeroed", "scratch"};
static const char *const origins[] = {"baseline", "exact", "nearest", "pinned", "trial"};
static const char *const outcomes[] = {"skipped", "cached", "tuned", "unfinished", "noisy"};

const gt_names gt_mode_names = GT_NAMES(modes);
const gt_names gt_effort_names = GT_NAMES(efforts);
const gt_names gt_log_level_names = GT_NAMES(log_levels);
const gt_names gt_type_names = GT_NAMES(types);
const gt_names gt_role_names = GT_NAMES(roles);

const char *gt_name_of(const gt_names *names, unsigned value)
{
    return value < names->count && names->words[value] ? names->words[value] : "unknown";
}

gridtune_status gt_name_parse(const gt_names *names, const char *what, const char *word, int *value)
{
    for (size_t i = 0; i < names->count; i++) {
        if (names->words[i] && strcasecmp(names->words[i], word) == 0) {
            *value = (int)i;
            return GRIDTUNE_OK;
        }
    }
    char choices[GT_MESSAGE_SIZE / 2];
    gt_text list = gt_text_in(choices, sizeof choices);
    for (size_t i = 0; i < names->count; i++)
        if (names->words[i])
            gt_text_add(&list, "%s%s", list.length ? ", " : "", names->words[i]);
    return gt_fail(GRIDTUNE_ERROR_INVALID, "%s cannot be '%s'; the choices are %s", what, word,
                   choices);
}

const char *gridtune_origin_name(gridtune_origin origin)
{
    return gt_name_of(&(gt_names)GT_NAMES(origins), origin);
}

const char *gridtune_outcome_name(gridtune_outcome outcome)
{
    return gt_name_of(&(gt_names)GT_NAMES(outcomes), outcome);
}
