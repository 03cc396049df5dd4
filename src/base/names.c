#include "base/names.h"

#include "base/text.h"

#include <string.h>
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

enum { LONGEST_WORD = 32 };

/* How many letters must be changed, added, dropped or swapped. */
static unsigned typing_distance(const char *a, const char *b)
{
    unsigned char steps[LONGEST_WORD + 1][LONGEST_WORD + 1];
    size_t rows = strnlen(a, LONGEST_WORD), columns = strnlen(b, LONGEST_WORD);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            unsigned least =
                i && j ? steps[i - 1][j - 1] + (unsigned)(a[i - 1] != b[j - 1]) : (unsigned)(i + j);
            least = i && steps[i - 1][j] < least ? steps[i - 1][j] + 1U : least;
            least = j && steps[i][j - 1] < least ? steps[i][j - 1] + 1U : least;
            bool is_swap = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
            least = is_swap && steps[i - 2][j - 2] < least ? steps[i - 2][j - 2] + 1U : least;
            steps[i][j] = (unsigned char)least;
        }
    }
    return steps[rows][columns];
}

void gt_consider_word(gt_nearest *nearest, const char *word)
{
    unsigned distance = typing_distance(nearest->typed, word);
    bool is_near = 3 * (size_t)distance <= strlen(word) + 1 || strstr(nearest->typed, word);
    if (is_near && (!nearest->word || distance < nearest->distance))
        *nearest = (gt_nearest){nearest->typed, word, distance};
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
