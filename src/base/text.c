#include "base/text.h"

#include <float.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gt_text gt_text_in(char *buffer, size_t capacity)
{
    if (capacity)
        buffer[0] = '\0';
    return (gt_text){buffer, capacity, 0};
}

void gt_text_add(gt_text *text, const char *format, ...)
{
    size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
    va_list args;
    va_start(args, format);
    int added = vsnprintf(room ? text->data + text->length : NULL, room, format, args);
    va_end(args);
    if (added > 0)
        text->length += (size_t)added;
}

void gt_text_put(gt_text *text, const char *string)
{
    size_t length = strlen(string);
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

const char *gt_real_text(double value, char digits[GT_REAL_TEXT])
{
    for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, GT_REAL_TEXT, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    return digits;
}
