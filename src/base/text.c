#include "base/text.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

gt_text gt_text_in(char *buffer, size_t capacity)
{
    if (capacity)
        buffer[0] = '\0';
    return (gt_text){buffer, capacity, 0, NULL};
}

gt_text gt_text_on(gt_heap *heap)
{
    enum { FIRST_CAPACITY = 256 };
    char *data = gt_heap_array(heap, FIRST_CAPACITY, 1);
    return (gt_text){data, data ? FIRST_CAPACITY : 0, 0, heap};
}

char *gt_text_whole(const gt_text *text)
{
    return text->length < text->capacity ? text->data : NULL;
}

/* Returns whether it has moved. A text that has lost a piece never grows again. */
static bool grow_for(gt_text *text, size_t added)
{
    if (!text->heap || !gt_text_whole(text) || text->length + added < text->capacity)
        return false;
    size_t capacity = 2 * (text->length + added);
    char *data = gt_heap_array(text->heap, capacity, 1);
    if (!data)
        return false;
    text->data = memcpy(data, text->data, text->length);
    text->capacity = capacity;
    return true;
}

void gt_text_add(gt_text *text, const char *format, ...)
{
    int added;
    do {
        size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
        va_list args;
        va_start(args, format);
        added = vsnprintf(room ? text->data + text->length : NULL, room, format, args);
        va_end(args);
    } while (added > 0 && grow_for(text, (size_t)added));
    if (added > 0)
        text->length += (size_t)added;
}

void gt_text_put(gt_text *text, const char *string)
{
    size_t length = strlen(string);
    grow_for(text, length);
    if (text->length < text->capacity) {
        size_t room = text->capacity - text->length - 1;
        *(char *)mempcpy(text->data + text->length, string, length < room ? length : room) = '\0';
    }
    text->length += length;
}

char *gt_trim(char *text)
{
    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    for (char *end = text + strlen(text); end > text && strchr(blanks, end[-1]);)
        *--end = '\0';
    return text;
}

size_t gt_utf8_length(const char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t code = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fu);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

bool gt_is_control(const char *character)
{
    const unsigned char *bytes = (const unsigned char *)character;
    return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

const char *gt_real_text(double value, char digits[GT_REAL_TEXT])
{
    for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, GT_REAL_TEXT, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    return digits;
}

long double gt_read_number(const char *text, char **end)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    *end = (char *)text;
    if (!plain)
        return 0;
    long double number = strtold_l(text, end, plain);
    freelocale(plain);
    return number;
}

double gt_duration_ms(const char *text, double unit_ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"us", 1e-3}, {"ms", 1},    {"s", 1e3},    {"m", 6e4},
                 {"min", 6e4}, {"h", 3.6e6}, {"d", 8.64e7}, {"w", 6.048e8}};
    char *end;
    double number = (double)gt_read_number(text, &end);
    /* No "inf", and no hexadecimal, in which the d of 0x1d would be a digit. */
    if (!strchr("0123456789.", *text) || end == text ||
        strspn(text, "0123456789.eE+-") < (size_t)(end - text))
        return NAN;
    double ms = *end ? NAN : number * unit_ms;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        ms = strcasecmp(end + (*end == ' '), units[i].name) == 0 ? number * units[i].ms : ms;
    return isfinite(ms) ? ms : NAN;
}
