/* Builds text piece by piece in the caller's buffer. */
#ifndef GT_BASE_TEXT_H
#define GT_BASE_TEXT_H

#include "base/error.h"

/* Like snprintf, `length` counts what did not fit too: the text is whole if length < capacity. */
typedef struct gt_text {
    char *data;
    size_t capacity;
    size_t length;
} gt_text;

/* With NULL and 0 the text is only measured. */
gt_text gt_text_in(char *buffer, size_t capacity);
void gt_text_add(gt_text *text, const char *format, ...) GT_PRINTF(2, 3);

/* Adds a string as it is, several times faster than "%s" does. */
void gt_text_put(gt_text *text, const char *string);

/* Cuts the blanks off both ends, in place. */
char *gt_trim(char *text);

enum { GT_REAL_TEXT = 32 };

/* The fewest digits that read back as the same number. Returns `digits`. */
const char *gt_real_text(double value, char digits[GT_REAL_TEXT]);

#endif
