/* Builds text piece by piece, in the caller's buffer or on a heap. */
#ifndef GT_BASE_TEXT_H
#define GT_BASE_TEXT_H

#include "base/error.h"
#include "base/heap.h"

#include <stdbool.h>

/* Like snprintf, `length` counts what did not fit too: the text is whole if length < capacity. */
typedef struct gt_text {
    char *data;
    size_t capacity;
    size_t length;
    gt_heap *heap; /* on which it grows, or NULL */
} gt_text;

gt_text gt_text_in(char *buffer, size_t capacity);
gt_text gt_text_on(gt_heap *heap);

/* The text, or NULL if it is not whole. On a heap, that means that memory was short. */
char *gt_text_whole(const gt_text *text);

void gt_text_add(gt_text *text, const char *format, ...) GT_PRINTF(2, 3);

/* Adds a string as it is, several times faster than "%s" does. */
void gt_text_put(gt_text *text, const char *string);

/* Cuts the blanks off both ends, in place. */
char *gt_trim(char *text);

/* The bytes in the UTF-8 character at `text`, or 0 if it is malformed. The C library's decoder
 * depends on the program's locale, so it cannot be used. */
size_t gt_utf8_length(const char *text);

/* Whether a well-formed character is one of Unicode's controls: below U+0020, or U+007F to U+009F.
 */
bool gt_is_control(const char *character);

/* strtold in the C locale, since the program's own may have a decimal comma. */
long double gt_read_number(const char *text, char **end);

/* "500ms", "10s", "2m", "1.5h", "90d" or "2w" in milliseconds, whatever the locale. A bare number
 * counts in `unit_ms`. NaN if the text is none of those. */
double gt_duration_ms(const char *text, double unit_ms);

enum { GT_REAL_TEXT = 32 };

/* The fewest digits that read back as the same number. Returns `digits`. */
const char *gt_real_text(double value, char digits[GT_REAL_TEXT]);

#endif
