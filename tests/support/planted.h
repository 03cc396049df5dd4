/* Seeded outputs for testing the comparison: each value is a sum, which one candidate takes in
 * another order and another gets wrong in a single place. */
#ifndef GT_TESTS_PLANTED_H
#define GT_TESTS_PLANTED_H

#include <gridtune.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PLANTED_COUNT = 3000 };

typedef union planted_values {
    float f32[PLANTED_COUNT];
    double f64[PLANTED_COUNT];
} planted_values;

typedef struct planted_case {
    gridtune_type type; /* F32 or F64; the structs are always declared as plain values */
    gridtune_role role; /* OUT, or INOUT for a small update */
    planted_values before, right, reordered, wrong;

    /* Sizes vary at random within a field, so a small element's error may be no more than a large
     * neighbour's rounding. Only against `right` itself can `wrong` then be told from cancellation.
     */
    bool sizes_vary;
    char description[256];
} planted_case;

/* Fields of sizes from 1e-6 to 1e12, masks and cancellation. The error is 10 to 10,000 times the
 * default tolerance, of the element's value or update; for half of the seeds, exactly 10 times. */
void plant_error(uint64_t seed, planted_case *made);

#ifdef __cplusplus
}
#endif
#endif
