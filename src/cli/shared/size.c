#include "cli/shared/size.h"

#include "base/text.h"
#include "cli/shared/cli.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>

enum { LONGEST_SIDE = 40 };

static double unit_of(const char *suffix)
{
    static const char units[] = "KMG";
    if (!suffix[0])
        return 1;
    const char *unit = strchr(units, toupper((unsigned char)suffix[0]));
    return unit && !suffix[1] ? ldexp(1, 10 * (int)(unit - units + 1)) : NAN;
}

/* NaN unless the first `length` bytes are a number with an optional unit. They are copied because
 * strtod would read "0x10" on as hexadecimal. */
static double read_side(const char *text, size_t length)
{
    if (length > LONGEST_SIDE || !isdigit((unsigned char)text[0]))
        return NAN;
    char side[LONGEST_SIDE + 1] = {0};
    memcpy(side, text, length);
    char *suffix;
    double number = strtod(side, &suffix);
    return number * unit_of(suffix);
}

gridtune_status cli_size_from_text(const char *text, cli_size *size)
{
    *size = (cli_size){.extent = {1, 1, 1}};
    double items = 1;
    for (const char *rest = text; size->dimensions < 3; rest++) {
        size_t length = strcspn(rest, "xX");
        double side = read_side(rest, length);
        if (!(side >= 1) || side != floor(side))
            break;
        items *= side;
        if (items > (double)CLI_MAX_ITEMS)
            return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "'%.64s' is past the limit of 2^52 items",
                           text);
        size->extent[size->dimensions++] = (uint64_t)side;
        rest += length;
        if (!*rest)
            return GRIDTUNE_OK;
    }
    return gt_fail(GRIDTUNE_ERROR_INVALID,
                   "'%.64s' is not a size; give up to three whole numbers from 1 up, such as 4096, "
                   "1e6, 64K or 1920x1080",
                   text);
}

static gridtune_status read_expressions(const char *text, gt_bindings scope, cli_size *sides)
{
    *sides = (cli_size){.extent = {1, 1, 1}};
    for (const char *rest = text; sides->dimensions < 3; rest++) {
        size_t length = strcspn(rest, ",");
        char *side = strndup(rest, length);
        uint64_t *extent = &sides->extent[sides->dimensions++];
        gridtune_status status =
            side ? gt_evaluate_count(side, scope, 1, INT_MAX, extent) : gt_no_memory();
        free(side);
        rest += length;
        if (status != GRIDTUNE_OK || !*rest)
            return status;
    }
    return gt_fail(GRIDTUNE_ERROR_INVALID, "'%.64s' has more than three sides", text);
}

gridtune_status cli_sides_from_text(const char *text, gt_bindings scope, cli_size *sides)
{
    if (cli_size_from_text(text, sides) != GRIDTUNE_OK)
        GT_TRY(read_expressions(text, scope, sides));
    double product = 1;
    for (unsigned i = 0; i < sides->dimensions; i++)
        product *= (double)sides->extent[i];
    return product <= INT_MAX ? GRIDTUNE_OK
                              : gt_fail(GRIDTUNE_ERROR_INVALID, "'%.64s' is too large", text);
}

bool cli_take_size(const cli_value *value, void *field)
{
    return cli_accepted(value->flag, cli_size_from_text(value->text, field));
}

bool cli_take_sides(const cli_value *value, void *field)
{
    return cli_accepted(value->flag, cli_sides_from_text(value->text, (gt_bindings){0}, field));
}

bool cli_take_bytes(const cli_value *value, void *field)
{
    uint64_t count;
    if (gt_evaluate_count(value->text, (gt_bindings){0}, 0, INT_MAX, &count) != GRIDTUNE_OK)
        return cli_fail(false, "%s takes bytes from 0 to %d, such as 4096 or 48K, not '%s'",
                        value->flag, INT_MAX, value->text);
    *(size_t *)field = count;
    return true;
}

const char *cli_size_to_text(const cli_size *size, char text[CLI_SIZE_TEXT])
{
    gt_text sides = gt_text_in(text, CLI_SIZE_TEXT);
    for (unsigned i = 0; i < size->dimensions; i++)
        gt_text_add(&sides, "%s%llu", i ? "x" : "", (unsigned long long)size->extent[i]);
    return text;
}
