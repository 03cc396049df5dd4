#include "base/input.h"

#include "base/text.h"

#include <string.h>

gridtune_status gt_check_name(const char *what, const char *name)
{
    if (!name || !*name)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s is missing", what);
    if (strnlen(name, GRIDTUNE_MAX_NAME + 1) > GRIDTUNE_MAX_NAME)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "%s is longer than %d bytes", what,
                       GRIDTUNE_MAX_NAME);
    for (size_t at = 0, length; name[at]; at += length) {
        length = gt_utf8_length(name + at);
        if (length == 0 || gt_is_control(name + at))
            return gt_fail(GRIDTUNE_ERROR_INVALID,
                           "%s has a control character, or is not UTF-8, at byte %zu", what, at);
    }
    return GRIDTUNE_OK;
}

/* Every sized struct begins with its size. */
static size_t common_size(const void *theirs, size_t our_size)
{
    size_t their_size = *(const size_t *)theirs;
    return their_size < our_size ? their_size : our_size;
}

void gt_copy_fields_in(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    memcpy(ours, theirs, common_size(theirs, our_size));
    *(size_t *)ours = our_size;
}

void gt_copy_fields_out(void *theirs, const void *ours, size_t our_size)
{
    memcpy((size_t *)theirs + 1, (const size_t *)ours + 1,
           common_size(theirs, our_size) - sizeof(size_t));
}

gridtune_status gt_check_texts(const char *what, const char *const *texts, size_t count)
{
    if (count > GRIDTUNE_MAX_AXIS_VALUES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "%s has %zu entries, and the limit is %d", what,
                       count, GRIDTUNE_MAX_AXIS_VALUES);
    if (texts && !count)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s is given with a count of 0", what);
    for (size_t i = 0; i < count; i++)
        if (!texts || !texts[i])
            return gt_fail(GRIDTUNE_ERROR_INVALID, "%s[%zu] is NULL", what, i);
    return GRIDTUNE_OK;
}
