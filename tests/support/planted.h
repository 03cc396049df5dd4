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
    uint16_t f16[PLANTED_COUNT]; /* or BF16 */
    float f32[PLANTED_COUNT];
    double f64[PLANTED_COUNT];
} planted_values;

typedef struct planted_case {
    gridtune_type type; /* the structs are always declared as plain values */
    gridtune_role role; /* OUT, or INOUT for a small update */
    planted_values before, right, reordered, wrong;

    /* Halves among many masks have too few neighbours that differ, and an update to a half can be
     * lost in one order only. `reordered` may then be rejected too; `wrong` must always be. */
    bool is_ambiguous;
    char description[256];
} planted_case;

/* Fields of sizes from 1e-6 to 1e12 (in F16, 1e-3 to 1e3), masks and cancellation. The error is 10
 * to 10,000 times the default tolerance, of the element's value or update; for half of the seeds,
 * exactly 10 times. */
void plant_error(uint64_t seed, planted_case *made);

#ifdef __cplusplus
}
#endif
#endif
