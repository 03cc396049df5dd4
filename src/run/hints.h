/* What one run of a program tells the next about each kernel, block and size bucket. */
#ifndef GT_RUN_HINTS_H
#define GT_RUN_HINTS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum gt_outlook {
    GT_NOTHING_TO_DO, /* or nothing is known */
    GT_TO_TUNE,
    GT_TO_TUNE_WHOLE, /* its replay strayed outside a narrowed capture */
    GT_TO_CONFIRM,
    GT_TOO_CHEAP,
    GT_GIVEN_UP /* tuning it has failed, and would again */
} gt_outlook;

static inline bool gt_is_to_tune(gt_outlook outlook)
{
    return outlook == GT_TO_TUNE || outlook == GT_TO_TUNE_WHOLE;
}

typedef struct gt_hint {
    uint64_t key;
    uint64_t launches;
    float share; /* of the GPU time */
    gt_outlook outlook;
} gt_hint;

/* It starts as zeros and holds no pointer. Of two with one place, the costlier is kept. */
typedef struct gt_hints {
    gt_hint places[1 << 12][2];
} gt_hints;

uint64_t gt_hint_key(const char *symbol, const uint32_t grid[3], const uint32_t block[3]);

void gt_hints_add(gt_hints *hints, const gt_hint *hint);

/* Zeros if there is none. */
gt_hint gt_hints_find(const gt_hints *hints, uint64_t key);

#endif
